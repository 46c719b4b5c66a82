"""The estimator's methods that study a fit as a whole."""

from pathlib import Path
from typing import Any

from optrec import _native
from optrec._arguments import AnyPath, finite_number, thread_count
from optrec._base import Base
from optrec._report import Report


class Analyses(Base):
    """The part of `Regressor` that is `optrec study` of a model.

    Each method needs `target` if there are several, and writes its picture as a web page to `plot`.
    """

    def variogram(self, *, target: str | None = None, plot: AnyPath | None = None) -> Report:
        """The data's semivariance by distance and direction beside the model's, with its nugget, sill and range."""
        return self._study("variogram", None, target, None, plot)

    def sensitivity(self, measure: Any = None, *, target: str | None = None, plot: AnyPath | None = None) -> Report:
        """The `first` and `total` Sobol index of each of the `inputs`, each as a value, a lower and an upper bound.

        The inputs are independent: uniform on the domain, or each like its column of the rows `measure`.

        >>> import numpy as np
        >>> import optrec
        >>> X = np.random.default_rng(0).random((30, 2))
        >>> found = optrec.Regressor(domain=[(0, 1), (0, 1)]).fit(X, X[:, 0] + 2 * X[:, 1]).sensitivity()
        >>> [round(value, 2) for value, lower, upper in found.first]
        [0.2, 0.8]
        """
        return self._study("sensitivity", measure, target, None, plot)

    def propagate(
        self,
        measure: Any = None,
        *,
        threshold: float | None = None,
        target: str | None = None,
        plot: AnyPath | None = None,
    ) -> Report:
        """The function's `mean`, `sd` and `quantiles` over the rows `measure`, or else over the domain.

        With a threshold it also has the `chance_above`. Each is a value, a lower and an upper bound.

        >>> import numpy as np
        >>> import optrec
        >>> X = np.linspace(0, 1, 30)[:, None]
        >>> found = optrec.Regressor().fit(X, X[:, 0] ** 2).propagate(threshold=0.25)
        >>> round(found.mean[0], 2), round(found.chance_above[0], 2)
        (0.33, 0.5)
        """
        limit = None if threshold is None else finite_number("threshold", threshold)
        return self._study("propagate", measure, target, limit, plot)

    def _study(self, name: str, measure: Any, target: str | None, limit: float | None, plot: AnyPath | None) -> Report:
        fitted, path = self._fitted(), None if plot is None else Path(plot).absolute()
        rows = None if measure is None else self._table(fitted.query(measure, takes_inputs_alone=True))
        return Report(
            *_native.study_model(fitted.models, (name, target, limit), rows, path, thread_count(self.threads))
        )
