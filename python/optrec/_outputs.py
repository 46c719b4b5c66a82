"""The estimator's methods that make verdicts, pictures, reports and code."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from optrec import _native
from optrec._arguments import AnyPath, finite_number, thread_count
from optrec._base import Base, needed
from optrec._cells import Floats
from optrec._errors import SettingError
from optrec._fitted import Interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Outputs(Base):
    """The part of `Regressor` that turns a fit into something to hand on."""

    def verdict(
        self, X: Any, threshold: float, *, interval: Interval | None = None, noise_level: ArrayLike | None = None
    ) -> NDArray[np.str_]:
        """At each row of X, whether the bounds lie "above" a limit, "below" it, or leave it "undecided".

        A verdict promises what the bounds of `predict_interval` do. A row with a gap gets "".

        >>> import optrec
        >>> model = optrec.Regressor("lipschitz", radius=2, noise="none").fit([[0], [4]], [-2, 2])
        >>> model.verdict([[0.5], [2], [3.5]], threshold=0).tolist()
        ['below', 'undecided', 'above']
        """
        codes = self._fitted().shaped([codes for codes, _ in self._judge(X, threshold, interval, noise_level)])
        return np.select([codes < 0, codes == 0, codes > 0], ["below", "undecided", "above"], "")

    def holds_to(self, X: Any, threshold: float) -> Floats:
        """At each row of X, the radius up to which the function is proved to lie on the value's side of a limit.

        It needs a class and bounded noise, but no radius. Set it beside the summary's `least_norm`: it is 0 where
        nothing is proved even for that.

        >>> import optrec
        >>> model = optrec.Regressor("lipschitz", noise="none").fit([[0], [4]], [-2, 2])
        >>> model.holds_to([[0.5], [3]], threshold=0).round(1)
        array([4., 2.])
        """
        fitted, limit = self._fitted(), finite_number("threshold", threshold)
        return fitted.shaped(fitted.models.holds_to(self._table(fitted.query(X)), limit, thread_count(self.threads)))

    def chance_above(
        self, X: Any, threshold: float, *, interval: Interval | None = None, noise_level: ArrayLike | None = None
    ) -> Floats:
        """At each row of X, the chance that a new measurement exceeds a limit, estimated from the rows left out.

        Only calibrated bounds give chances.
        """
        fitted = self._fitted()
        bases = fitted.bases(self._table(fitted.query(X)), interval, thread_count(self.threads))
        if others := sorted(set(bases) - {"calibrated"}):
            raise SettingError(f"only calibrated bounds give chances, and these are {others[0]}: ask for a `verdict`")
        judged = self._judge(X, threshold, interval, noise_level)
        return fitted.shaped([chances for _, chances in judged if chances is not None])

    def plot(self, target: str | None = None, *, figure: "Figure | None" = None) -> "Figure":
        """Draw the report's main picture with matplotlib, in a new figure or in this empty one.

        That is the curve with its band, or maps of the value and its uncertainty, or the effect of each input.
        """
        needed("matplotlib", "plot")
        from optrec._plot import draw

        return draw(_native.picture(self._fitted().models, target, thread_count(self.threads)), figure)

    def report(self, path: AnyPath, X: Any = None, y: Any = None, *, noise_level: ArrayLike | None = None) -> None:
        """Write the page of `optrec report`. X and y are test rows to score, as `evaluate` takes them."""
        models = self._fitted().models
        if X is None and y is not None:
            raise SettingError("test targets y need their inputs X")
        test = None if X is None else self._test_table(X, y, noise_level)
        _native.write_report(models, Path(path).absolute(), test, thread_count(self.threads))

    def export(self, path: AnyPath, *, prefix: str = "optrec", bounds: bool = True, target: str | None = None) -> None:
        """Write the model as C99 that allocates nothing: PREFIX_predict, _gradient, _bounds and _in_domain.

        Its bounds may be wider than those of `predict_interval`. `target` is needed if there are several.
        """
        models, threads = self._fitted().models, thread_count(self.threads)
        _native.export(models, Path(path).absolute(), prefix, bool(bounds), target, threads)

    def _judge(
        self, X: Any, threshold: float, interval: Interval | None, noise_level: ArrayLike | None
    ) -> list[tuple[Floats, Floats | None]]:
        fitted, table, limit = self._fitted(), self._levelled(X, noise_level), finite_number("threshold", threshold)
        fitted.warn_if_uncalibrated(table, interval, thread_count(self.threads))
        return _native.judge(fitted.models, table, limit, interval, thread_count(self.threads))
