"""The estimator's methods that answer a query row by row."""

from statistics import NormalDist
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from optrec._arguments import thread_count, whole_number
from optrec._base import Base
from optrec._cells import Floats
from optrec._errors import SettingError
from optrec._fitted import Interval


class Predictions(Base):
    """The part of `Regressor` that gives values, bounds, slopes and draws."""

    @overload
    def predict(self, X: Any) -> Floats: ...
    @overload
    def predict(self, X: Any, return_std: Literal[False]) -> Floats: ...
    @overload
    def predict(
        self, X: Any, return_std: Literal[True], *, interval: Interval | None = None
    ) -> tuple[Floats, Floats]: ...
    @overload
    def predict(
        self, X: Any, *, return_cov: Literal[True], interval: Interval | None = None
    ) -> tuple[Floats, Floats]: ...
    def predict(
        self, X: Any, return_std: bool = False, return_cov: bool = False, *, interval: Interval | None = None
    ) -> Floats | tuple[Floats, Floats]:
        """The fitted function at each row of X, in the shape of y.

        `return_std` serves code that was written for a Gaussian process: value ± z · std just holds the bounds of
        `predict_interval`, where z is the normal quantile for `level`, 1.96 by default. It promises nothing more.

        `return_cov` gives the covariance of rows by rows, with a last axis for the targets if y had one. Like
        `sample_y`, it is of the function unless `interval` is "measurement". For one `interval`, its diagonal is std².

        >>> import optrec
        >>> model = optrec.Regressor("thin-plate", noise="none").fit([[0], [1], [2]], [0, 1, 0])
        >>> model.predict([[0.5], [1]]).round(4)
        array([0.6875, 1.    ])
        """
        fitted = self._fitted()
        if return_std and return_cov:
            raise SettingError("ask for at most one of return_std and return_cov")
        if return_cov:
            return self._covariance(self._levelled(X), interval)
        if return_std:
            value, lower, upper = self._bounds(X, interval)
            return value, self._deviation(value, lower, upper)
        if (values := fitted.quickly("values", X)) is not None:
            return values  # type: ignore[no-any-return]
        return fitted.shaped(fitted.models.values(self._exposed(X), thread_count(self.threads)))

    def predict_interval(
        self, X: Any, *, interval: Interval | None = None, noise_level: ArrayLike | None = None, joint: bool = False
    ) -> tuple[Floats, Floats]:
        """The lower and upper bounds at each row of X. They are infinite where nothing can be said.

        They are for the function if there is a radius and for a new measurement if not, unless `interval` asks for the
        other. `basis` says what they promise. If the noise has a level for each row, that of a new measurement is
        `noise_level`, or else the column of X, or else one like those of the fit. With `joint` they hold all of a
        row's targets at once, such as the points of a curve.

        >>> import optrec
        >>> model = optrec.Regressor("thin-plate", radius=3, noise="none").fit([[0], [1], [2]], [0, 1, 0])
        >>> lower, upper = model.predict_interval([[0.5], [1]])
        >>> lower.round(2), upper.round(2)
        (array([0.48, 1.  ]), array([0.9, 1. ]))
        """
        return self.predict_bounded(X, interval=interval, noise_level=noise_level, joint=joint)[1:]

    def predict_bounded(
        self, X: Any, *, interval: Interval | None = None, noise_level: ArrayLike | None = None, joint: bool = False
    ) -> tuple[Floats, Floats, Floats]:
        """The values of `predict` and the two bounds of `predict_interval`, at the cost of the bounds alone."""
        value, lower, upper = self._bounds(X, interval, noise_level, bool(joint))
        return value, lower, upper

    def predict_gradient(self, X: Any) -> Floats:
        """The fitted function's slopes: an array of rows by inputs, or of rows by targets by inputs.

        They are per day of a date, per hour of a time and per degree of `lonlat`. The inputs are in the order of
        `inputs_`, and a category has no column.

        >>> import optrec
        >>> model = optrec.Regressor("thin-plate", noise="none").fit([[0], [1], [2]], [0, 2, 4])
        >>> model.predict_gradient([[0.5]]).round(6)
        array([[2.]])
        """
        fitted = self._fitted()
        if (gradients := fitted.quickly("gradients", X)) is not None:
            return gradients  # type: ignore[no-any-return]
        table = self._exposed(X)
        slopes, rows = fitted.models.slopes(table, thread_count(self.threads)), len(table["columns"][0].cells)
        return fitted.shaped([np.reshape(columns, (len(columns), rows)).T for columns in slopes])

    def sample_y(
        self,
        X: Any,
        n_samples: int = 1,
        random_state: int | np.random.RandomState | None = 0,
        *,
        interval: Interval | None = None,
        noise_level: ArrayLike | None = None,
    ) -> Floats:
        """Joint draws of the function: an array of rows by draws, or of rows by targets by draws.

        They agree with the function's bounds at each row, or with `interval="measurement"` with those of a new
        measurement. For one seed each draw is one function, whatever rows are asked about. A model with a radius has
        no joint law, and is refused.

        >>> import optrec
        >>> X = np.linspace(0, 5, 30)[:, None]
        >>> optrec.Regressor().fit(X, np.sin(X[:, 0])).sample_y([[1], [2]], 100).mean(axis=1).round(2)
        array([0.84, 0.91])
        """
        fitted, count = self._fitted(), whole_number("n_samples", n_samples, least=1)
        is_seed = not isinstance(random_state, np.random.RandomState | None)
        seed = random_state if is_seed else check_random_state(random_state).randint(2**31)
        asked, table = (count, whole_number("random_state", seed)), self._levelled(X, noise_level)
        draws = fitted.models.draws(table, asked, interval, thread_count(self.threads))
        return fitted.shaped([np.stack(columns, axis=1) for columns in draws])

    def basis(self, interval: Interval | None = None, *, at: Any = None) -> str | list[str]:
        """What the bounds of this kind promise, or those for the query `at`.

        Rows left out cannot check a kind of measurement that the data lack, so a query of one is "uncalibrated".

        >>> import optrec
        >>> model = optrec.Regressor("thin-plate", radius=3, noise="rms:0.1").fit([[0], [1], [2]], [0, 1, 0])
        >>> model.basis("function"), model.basis("measurement")
        ('guaranteed', 'confidence')
        """
        fitted = self._fitted()
        if at is None:
            bases = fitted.models.bases(interval)
        else:
            bases = fitted.bases(self._table(fitted.query(at)), interval, thread_count(self.threads))
        return bases[0] if self._fit.is_vector else bases

    def _exposed(self, X: Any) -> dict[str, Any]:
        """A query for values, which depend on an exposure but not on a noise level."""
        return self._levelled(X) if self._fit.has_exposure else self._table(self._fit.query(X))

    def _bounds(
        self, X: Any, interval: Interval | None, noise_level: ArrayLike | None = None, joint: bool = False
    ) -> list[Floats]:
        fitted = self._fitted()
        if interval is None and noise_level is None and (bounds := fitted.quickly("bounds", X)) is not None:
            return bounds  # type: ignore[no-any-return]
        table, threads = self._levelled(X, noise_level), thread_count(self.threads)
        results = fitted.models.bounds(table, interval, joint, threads)
        fitted.warn_if_uncalibrated(table, interval, threads)
        return [fitted.shaped(targets) for targets in zip(*results, strict=True)]

    def _deviation(self, value: Floats, lower: Floats, upper: Floats) -> Floats:
        return np.maximum(upper - value, value - lower) / NormalDist().inv_cdf((1 + self._fit.level) / 2)

    def _covariance(self, table: dict[str, Any], interval: Interval | None) -> tuple[Floats, Floats]:
        models, threads = self._fit.models, thread_count(self.threads)
        matrices, of_function = models.correlations(table, threads), models.bounds(table, "function", False, threads)
        asked = of_function if interval is None else models.bounds(table, interval, False, threads)
        for place, (function, own) in enumerate(zip(of_function, asked, strict=True)):
            deviation = self._deviation(*own)
            shared = np.minimum(self._deviation(*function), deviation)
            matrices[place] = matrices[place].reshape(len(shared), len(shared)) * np.outer(shared, shared)
            np.fill_diagonal(matrices[place], deviation**2)
        values = self._fit.shaped([value for value, _, _ in asked])
        return values, matrices[0] if self._fit.is_vector else np.stack(matrices, axis=2)
