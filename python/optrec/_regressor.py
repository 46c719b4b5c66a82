"""The scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags, estimator_html_repr

from optrec import _native
from optrec._analyses import Analyses
from optrec._arguments import AnyPath, Domain, column_names, sizes, thread_count
from optrec._cells import Floats
from optrec._design import Design
from optrec._errors import DataError, SettingError, warn
from optrec._fitted import Fitted
from optrec._grids import Grids
from optrec._holdout import GROUPS
from optrec._outputs import Outputs
from optrec._predictions import Predictions
from optrec._report import Report, as_html
from optrec._samples import WEIGHT_LEVELS, Samples, gather
from optrec._settings import (
    functions_of,
    notation_of,
    parameters_of,
    settings_of,
)
from optrec._specs import Loss, ModelClass, Noise, Space
from optrec._table import Table, read_table


class Regressor(Predictions, Analyses, Design, Grids, Outputs, MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Learns a function from samples, with bounds on how wrong the fit can be.

    X is an array, or a pandas or Polars frame of numbers, dates and categories. The default uses rows with a gap
    (NaN or null), and answers queries with a gap or a new label. A stated class leaves such rows out, with a warning,
    and gives NaN for such queries. The columns of an array are named x1, x2 and so on.
    X can also be a list of `Functional`s: means, slopes and sums of them. A cell of y such as "<50" is a limit of
    detection, and counts as that inequality.

    Parameters
    ----------
    model_class : str, ModelClass or list of them, default="auto"
        What is known of the function, such as "matern:nu=1.5" or `ThinPlate()`. Keys left out are estimated. With a
        list the function lies in one of them, each with its own radius.
    radius : float or str, optional
        A bound on the class's norm, in the data's own units, which makes the bounds proofs. "2x" is twice the least
        norm that the data allow, which is an assumption. It needs `noise`.
    noise : str or Noise, default="auto"
        "auto" (estimated), "none" (exact values), "max:L" (each error), "rms:L" (their root mean square) or "sd:L"
        (independent and Gaussian). L is a number, or names a column of X.
    domain : str, sequence of (low, high), path or GeoJSON, optional
        The box of interest. A side that is None, and by default every side, is that of the data. Polygons in the
        first two inputs come as a GeoJSON file, a mapping, or an object with `__geo_interface__`.
    range : str or (low, high), optional
        The least and greatest value that the function can take. Either may be None.
    increasing, decreasing : str or sequence of str, optional
        Inputs along which the function never falls, and never rises.
    convex, concave : bool, default=False
        Whether the function is convex, or concave. The fit has every stated shape throughout the domain.
    space : str or Space, optional
        Where to seek the fit, such as "spline:degree=3,cells=20"; by default one that is near optimal.
    loss : str or Loss, optional
        What to minimise, such as "penalty:mu=0.1"; by default one that is near optimal.
    outliers : {"keep", "auto", "downweight"}, optional
        What the default does with rows far from the others, which a warning names. Unless told otherwise it keeps
        them; "auto" leaves out gross errors, and "downweight" every unlikely row.
    target_transform : {"none", "sqrt", "log"}, optional
        The scale that the default fits the target on; by default it is chosen. A prediction stays the mean.
    family : {"gaussian", "poisson", "binomial"}, optional
        The law of the target: an amount, a count, or successes among trials. By default a target of 0 and 1 is
        binomial, and any other is an amount. A prediction is the mean.
    exposure : str, optional
        The column of X with each count's exposure, or its number of trials. A query that lacks it asks for the rate.
    group : str or sequence of str, optional
        Columns of X that name each row's group, to choose and calibrate for new groups. See `groups` of `fit` too.
    forecast : str, optional
        A column of X, to choose and calibrate for rows that are later in it.
    cv : int, scikit-learn splitter or iterable of (train, test), optional
        The splits to choose and calibrate by, instead of rows left out singly.
    inputs : sequence of str, optional
        The columns of X to predict from; by default all that have no other part, less identifiers and empty ones.
        If X is `Functional`s, names for the coordinates of their sites.
    kind : str, optional
        The column of X that says what each row measures: "value", "d:INPUT" (a slope), "mean" (over a box), "line"
        (along a segment) or a `Functional`. The columns INPUT_to hold the far corner or end. A query that lacks the
        column asks for values.
    target : str or sequence of str, optional
        The columns of X to predict, if `fit` is given no y. Otherwise, names for the columns of y.
    lonlat : (str, str), optional
        The columns of longitude and latitude in degrees, which are then one place on the globe.
    periodic : mapping of str to float, optional
        Inputs or targets that wrap, each with its period, such as {"hour": 24}. Such a target's value lies in its
        first period, with the bounds around it.
    categories : sequence of str, optional
        Columns whose cells are labels, even if they are numbers or never repeat.
    missing : float, str or sequence of them, optional
        More marks for a gap, such as -9999.
    decimal : {"point", "comma"}, optional
        The decimal mark of numbers that come as text, where they leave it open.
    dates : {"dmy", "mdy", "ymd"}, optional
        The order of dates that come as text, where they leave it open.
    level : float, default=0.95
        The probability that bounds which are not guaranteed should hold with.
    seed : int, default=0
        Seeds every random choice.
    threads : int, optional
        The most threads to use; by default OMP_NUM_THREADS, or one for each core.

    Attributes
    ----------
    basis_ : str, or list of str for a y of two dimensions
        What the bounds promise: "guaranteed", "confidence", "assumed", "calibrated" or "uncalibrated".
    inputs_ : list of str
        The columns that the function depends on.
    targets_ : list of str
        The names of the targets.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, if those were text. A frame that is asked about is then read by name, in any order.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.random((200, 2))
    >>> y = np.sin(3 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.05, 200)
    >>> model = Regressor().fit(X, y)
    >>> model.predict([[0.5, 0.5]]).round(1)
    array([1.5])
    >>> np.round(model.predict_interval([[0.5, 0.5]]), 1).ravel()
    array([1.4, 1.6])
    """

    def __init__(
        self,
        model_class: str | ModelClass | Sequence[str | ModelClass] = "auto",
        *,
        radius: float | str | None = None,
        noise: str | Noise = "auto",
        domain: Domain | None = None,
        range: str | tuple[float | None, float | None] | None = None,
        increasing: str | Sequence[str] | None = None,
        decreasing: str | Sequence[str] | None = None,
        convex: bool = False,
        concave: bool = False,
        space: str | Space | None = None,
        loss: str | Loss | None = None,
        outliers: Literal["auto", "keep", "downweight"] | None = None,
        target_transform: Literal["none", "sqrt", "log"] | None = None,
        family: Literal["gaussian", "poisson", "binomial"] | None = None,
        exposure: str | None = None,
        group: str | Sequence[str] | None = None,
        forecast: str | None = None,
        cv: Any = None,
        inputs: Sequence[str] | None = None,
        kind: str | None = None,
        target: str | Sequence[str] | None = None,
        lonlat: Sequence[str] | None = None,
        periodic: Mapping[str, float] | None = None,
        categories: str | Sequence[str] | None = None,
        missing: float | str | Sequence[float | str] | None = None,
        decimal: Literal["point", "comma"] | None = None,
        dates: Literal["dmy", "mdy", "ymd"] | None = None,
        level: float = 0.95,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.model_class = model_class
        self.radius = radius
        self.noise = noise
        self.domain = domain
        self.range = range
        self.increasing = increasing
        self.decreasing = decreasing
        self.convex = convex
        self.concave = concave
        self.space = space
        self.loss = loss
        self.outliers = outliers
        # scikit-learn takes whatever has an attribute `transform` for a transformer.
        self.target_transform = target_transform
        self.family = family
        self.exposure = exposure
        self.group = group
        self.forecast = forecast
        self.cv = cv
        self.inputs = inputs
        self.kind = kind
        self.target = target
        self.lonlat = lonlat
        self.periodic = periodic
        self.categories = categories
        self.missing = missing
        self.decimal = decimal
        self.dates = dates
        self.level = level
        self.seed = seed
        self.threads = threads

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        noise_level: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        gradients: ArrayLike | None = None,
    ) -> Self:
        """Learn y from X. The columns of a y of two dimensions may have gaps, and inform each other where that pays.

        A `sample_weight` of 0 leaves the row out. Where the noise is estimated, a weight of w counts as w copies of the
        row. `noise_level` holds the column that `noise` names, if X does not. `groups` has a label for each row: the
        fit is then chosen and calibrated for new groups, or by `cv`, which is given them. `gradients` has the slopes at
        each row, in the shape that `predict_gradient` gives, with NaN where one is not known; a frame has them under
        the names of the inputs.

        >>> errors = [0.01, 0.01, 50, 0.01]
        >>> model = Regressor(noise="sd:error").fit([[0], [1], [2], [3]], [0, 1, 9, 3], noise_level=errors)
        >>> model.predict([[2]]).round()
        array([2.])
        """
        threads = thread_count(self.threads)
        table, samples, problem = self._problem(X, y, sample_weight, noise_level, groups, gradients)
        return self._learned(_native.Models.fit(*problem, threads), table, samples)

    def update(self, X: Any, y: Any = None, *, noise_level: ArrayLike | None = None) -> Self:
        """Add rows to the fit without a new search for its kernel. What it missed at them joins the calibration.

        Only a model that the rows have outgrown, or that one of them lies far outside of, is sought anew.

        >>> model = Regressor("thin-plate", noise="none").fit([[0], [1], [2]], [0, 1, 0])
        >>> model.update([[3]], [5]).predict([[3]]).round(6)
        array([5.])
        """
        is_weighted = self._fitted().level_column == WEIGHT_LEVELS
        table = self._test_table(X, y, 1.0 if is_weighted and noise_level is None else noise_level)
        models = self._fit.models.updated(table, thread_count(self.threads))
        outliers = [[row for row in rows if row > self._fit.rows] for rows in models.outliers()]
        self._fit = self._fit.grown(models, len(table["columns"][0].cells))
        self.basis_ = self.basis()
        for summary, rows in zip(models.facts(), outliers, strict=True) if any(outliers) else ():
            self._warn_of_outliers(summary, rows)
        return self

    def _learned(self, models: _native.Models, table: Table, samples: Samples) -> Self:
        """Take on the models of a `_problem`, and warn of what they left out."""
        self._adopt(Fitted(models, samples.is_vector, table))
        summaries = models.facts()
        for unused in summaries[0]["unused_columns"]:
            if unused["name"] not in summaries[0]["group"]:
                warn(f'left out the column "{unused["name"]}" ({unused["reason"]}): choose the columns with `inputs`')
        is_shared = any(summary.get("informed_by") for summary in summaries)

        lacking: dict[tuple[int, float | None], list[str]] = {}
        for summary in summaries:
            # Each of several targets may have been measured at rows of its own.
            if (gaps := summary["left_out"] - samples.weightless) and (summary.get("penalty") or not is_shared):
                lacking.setdefault((gaps, summary.get("penalty")), []).append(summary["target"])
        for (gaps, penalty), (name, *others) in lacking.items():
            more = f" and {len(others)} more" if others else ""
            failed = f", or for {penalty:g} or more, which is taken for a failed run" if penalty else ""
            warn(f'left out {gaps} of the {table.rows} rows of "{name}"{more} for a gap{failed}')
        for summary in summaries:
            self._warn_of_outliers(summary, summary["outliers"])
        return self

    @staticmethod
    def _warn_of_outliers(summary: dict[str, Any], rows: list[int]) -> None:
        if rows:
            named = ", ".join(map(str, rows[:10])) + (f" and {len(rows) - 10} more" if len(rows) > 10 else "")
            fate = "left out" if "outliers=" in summary["class"] else 'kept; outliers="auto" leaves them out'
            warn(f'"{summary["target"]}" has outliers in the rows {named}, counted from 1. They were {fate}')

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Scikit-learn's R². Targets go by name if y has theirs, and those that wrap are compared as angles."""
        predicted, targets = np.asarray(self.predict(X)), self._fitted().targets
        if set(getattr(y, "columns", ())) == set(targets):
            y = y[list(targets)]
        periods = [(self.periodic or {}).get(name) for name in targets]
        if any(periods):
            y, predicted = (np.array(own, dtype=float).reshape(-1, len(targets)) for own in (y, predicted))
            for measured, values, period in zip(y.T, predicted.T, periods, strict=True):
                if period:
                    errors = (measured - values + period / 2) % period - period / 2
                    centre = np.angle(np.exp(2j * np.pi * measured / period).mean()) * period / (2 * np.pi)
                    measured[:] = (measured - centre + period / 2) % period
                    values[:] = measured - errors
        return float(r2_score(y, predicted, sample_weight=sample_weight))

    def evaluate(self, X: Any, y: Any = None, *, noise_level: ArrayLike | None = None) -> Report:
        """The scores of `optrec score` on rows whose targets are known. With no y, X holds them by name.

        `score` is scikit-learn's R².

        >>> model = Regressor("thin-plate", radius=3, noise="none").fit([[0], [1], [2]], [0, 1, 0])
        >>> scores = model.evaluate([[0.5], [1.5]], [0.75, 2])
        >>> round(scores.mae, 4), scores.coverage
        (0.6875, 0.5)
        """
        table = self._test_table(X, y, noise_level)
        return Report(*self._fit.models.score(table, thread_count(self.threads)))

    def certify(self, norm: str = "sup", *, inflate: ArrayLike = (), measure: Any = None) -> Report:
        """The certificate of `optrec certify`, for a model with a radius. `norm` is "sup", "l2" or any "lQ".

        Its `optimal_error` brackets the least worst-case error that any method can have on these data, and `error`
        bounds this model's. They promise what its `basis` does, and are estimates if `sampled` is true. Each size in
        `inflate` adds the bracket for data that may be further off by that much, in root mean square. With
        `measure`, the norm is a mean over those rows. "h1" and "w1,Q" add the error of the gradient.

        >>> model = Regressor("lipschitz", radius=2, noise="none").fit([[0], [1]], [0, 1])
        >>> np.round(model.certify("sup").optimal_error, 1)
        array([0.5, 0.5])
        """
        fitted = self._fitted()
        rows = None if measure is None else self._table(fitted.query(measure))
        return Report(*fitted.models.certify(str(norm), sizes("inflate", inflate), rows, thread_count(self.threads)))

    def witness(self, X: Any, norm: str = "sup") -> tuple[Floats, Floats]:
        """At each row of X, two functions of the class that fit the data and lie far apart in this norm.

        No method can be near both, which gives the lower end of `certify`.

        >>> model = Regressor("lipschitz", radius=2, noise="none").fit([[0], [1]], [0, 1])
        >>> low, high = model.witness([[0], [0.5]])
        >>> (high - low).round(3)
        array([0., 1.])
        """
        fitted = self._fitted()
        pairs = fitted.models.witnesses(self._table(fitted.query(X)), str(norm), thread_count(self.threads))
        low, high = map(fitted.shaped, zip(*pairs, strict=True))
        return low, high

    def weights(self, X: Any) -> Floats:
        """For each row of X, a weight for each row of the fit, such that the value is the weighted sum of y.

        The array is of queries by rows, or of queries by targets by rows. A row that was left out has the weight 0.
        Only a kernel fit that is linear in y, once its class is known, has weights.

        >>> Regressor("thin-plate", noise="none").fit([[0], [1]], [5, 7]).weights([[0.25]]).round(6)
        array([[0.75, 0.25]])
        """
        fitted = self._fitted()
        weights = fitted.models.weights(self._table(fitted.query(X)), thread_count(self.threads))
        return fitted.shaped([flat.reshape(-1, fitted.rows) for flat in weights])

    def coefficients(self, target: str | None = None) -> Floats:
        """The coefficients of the fitted function in its space, `summary().space`, less any trend.

        Those of a kernel sum or an envelope belong to `centres`. `target` is needed if there are several.

        >>> model = Regressor("matern:nu=0.5,length=1,trend=none", noise="none").fit([[0], [50]], [2, 3])
        >>> model.coefficients().round(6), model.centres().ravel()
        (array([2., 3.]), array([ 0., 50.]))
        """
        return self._fitted().models.expansion(target)[0]

    def centres(self, target: str | None = None) -> Floats | None:
        """The site of each of the `coefficients`, in the model's coordinates; None for a spline or a wavelet sum."""
        _, centres = self._fitted().models.expansion(target)
        return None if centres is None else centres[0].reshape(-1, centres[1])

    def summary(self) -> Report:
        """What was read, what was assumed or estimated, and what the bounds promise, as `optrec show` gives it.

        >>> Regressor("thin-plate", radius=3, noise="none").fit([[0], [1], [2]], [0, 1, 0]).summary()
        Read      3 rows, to predict y from x1.
        ...
        Bounds    guaranteed. ...
        """
        return Report(*self._fitted().models.summary())

    def save(self, path: AnyPath) -> None:
        """Write the model file, which `load` and the command read. An earlier file survives any failure."""
        self._fitted().models.save(Path(path).absolute())

    def _problem(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None,
        noise_level: ArrayLike | None,
        groups: Any = None,
        gradients: Any = None,
    ) -> tuple[Table, Samples, tuple[dict[str, Any], dict[str, Any], dict[str, Any]]]:
        """X, its samples, and the table, parts and settings that the library learns from."""
        settings, notation = settings_of(self), notation_of(self)
        if y is None and self.target is None:
            raise DataError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        table = read_table(X, least_rows=1)
        if table.kinds is not None and (names := column_names("inputs", self.inputs)):
            if len(names) != len(table.names):
                raise SettingError(f"inputs has {len(names)} names, but the sites of X have {len(table.names)} inputs")
            table = table.renamed(names)
        samples = gather(self, table, y, settings["noise"], noise_level, groups)
        if sample_weight is not None:
            samples.weigh(sample_weight, table.rows)
        if gradients is not None:
            samples.add_slopes(gradients, table)
        settings["noise"] = samples.noise
        functions = (read_table(given, "the class's table") for given in functions_of(self))
        tables = [{"columns": list(map(one.column, one.names)), **notation} for one in functions]
        layout = {"columns": table.names, "naming": table.naming}
        data = {"columns": samples.columns, "kind": samples.kind, "layout": layout, **notation}
        return table, samples, (data, samples.parts | {"functions": tables}, settings)

    def _adopt(self, fitted: Fitted) -> None:
        self._fit = fitted
        self.n_features_in_, self.inputs_, self.targets_ = len(fitted.columns), [*fitted.inputs], [*fitted.targets]
        vars(self).pop("feature_names_in_", None)
        if fitted.naming == "text":
            self.feature_names_in_ = np.array(fitted.columns, dtype=object)
        self.basis_ = self.basis()

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.allow_nan = True
        return tags

    def _html_repr(self) -> str:
        """What scikit-learn shows in a notebook."""
        if not self.__sklearn_is_fitted__():
            return str(estimator_html_repr(self))
        return as_html(f"{self!r}\n\n{self.summary()}")


def load(path: AnyPath) -> Regressor:
    """Read a model file that `Regressor.save` or `optrec fit` wrote. It holds data and no code, unlike a pickle.

    The estimator has the parameters of that fit, with the domain written out.

    >>> Regressor("thin-plate", noise="none").fit([[0], [1], [2]], [0, 1, 0]).save("f.optrec")
    >>> load("f.optrec").predict([[1]]).round(6)
    array([1.])
    """
    models = _native.Models.load(Path(path).absolute())
    first, *others = models.facts()
    estimator = Regressor(**parameters_of(first["stated"], models.schema()))
    estimator.group, estimator.forecast = [name for name in first["group"] if name != GROUPS] or None, first["forecast"]
    wrapping = {own["target"]: own["period"] for own in (first, *others) if own["period"]}
    estimator.periodic = {**(estimator.periodic or {}), **wrapping} or None
    if estimator.noise in (f"auto:{WEIGHT_LEVELS}", f"auto:{estimator.exposure}"):
        estimator.noise = "auto"
    estimator._adopt(Fitted(models, not others))
    return estimator
