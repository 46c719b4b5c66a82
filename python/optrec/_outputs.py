"""The estimator's methods that make maps, pictures, reports and code."""

import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from optrec import _native
from optrec._cells import Column, Floats
from optrec._errors import SettingError, warn
from optrec._fitted import Fitted
from optrec._settings import grid_request, thread_count, threshold_of
from optrec._table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import Dataset

Interval: TypeAlias = Literal["function", "measurement"]
AnyPath: TypeAlias = str | os.PathLike[str]


class GridOptions(TypedDict, total=False):
    """The keywords of `Regressor.grid`, which are the flags of `optrec grid`."""

    shape: int | Sequence[int] | None
    step: float | Sequence[float] | None
    domain: str | ArrayLike | None
    axes: str | Sequence[str] | None
    at: Mapping[str, Any] | None
    mask: Any
    crs: str | int | None
    target: str | None
    interval: Interval | None
    threshold: float | None
    bounds: bool
    gradient: bool


class Outputs:
    """The part of `Regressor` that turns a fit into something to hand on."""

    threads: int | None

    if TYPE_CHECKING:

        def _fitted(self) -> Fitted: ...
        def _table(self, query: Table, *others: Column) -> dict[str, Any]: ...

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

    def grid(self, **options: Unpack[GridOptions]) -> "Dataset":
        """The value and its bounds on a regular grid, north up, as an xarray data set.

        Parameters
        ----------
        shape : int or sequence of int, optional
            The nodes along each axis, east first; by default about 250.
        step : float or sequence of float, optional
            Instead, the distance between nodes: days for a date, and hours for a time.
        domain : str or sequence of (low, high), optional
            The ends of each axis, which are nodes; by default the model's.
        axes : sequence of str, optional
            The inputs that run east, north and further; by default the first ones.
        at : mapping, optional
            Where to hold other inputs; by default at their median, or their commonest label.
        mask : "hull", path, mapping or object with `__geo_interface__`, optional
            Results are NaN outside the convex hull of the sites, or outside the polygons of this GeoJSON.
        crs : str or int, optional
            The coordinate system that the axes are in, such as "EPSG:32633"; by default EPSG:4326 for `lonlat`.
        target : str, optional
            Only this target, if the model has several.
        interval : {"function", "measurement"}, optional
            What the bounds are for, as in `predict_interval`.
        threshold : float, optional
            Adds `verdict` (1 above, -1 below, 0 undecided), and `chance_above` if the bounds are calibrated.
        bounds : bool, default=True
            False gives the value only, which is quicker.
        gradient : bool, default=False
            Adds the slope along each input.

        Examples
        --------
        >>> import optrec
        >>> model = optrec.Regressor("thin-plate", noise="none").fit([[0, 0], [2, 0], [0, 1]], [0, 2, 10])
        >>> model.grid(shape=(3, 2), bounds=False)["value"].to_numpy().round().astype(int)
        array([[10, 11, 12],
               [ 0,  1,  2]])
        """
        xarray, request = _needed("xarray", "grid"), _request(None, options)
        described, nodes, bands = _native.grid(self._fitted().models, request, thread_count(self.threads))
        coordinates: dict[str, Any] = {}
        for axis, (values, is_days) in zip(described["axes"], nodes, strict=True):
            attributes = _attributes(axis, but=("units", "calendar") if is_days else ())
            coordinates[axis["name"]] = (axis["name"], _moments(values) if is_days else values, attributes)
        names, counts = list(coordinates)[::-1], [len(values) for values, _ in nodes[::-1]]
        if described["crs"]:
            coordinates[described["crs"]["name"]] = ((), 0.0, _attributes(described["crs"]))
        named = zip(described["bands"], bands, strict=True)
        variables = {band["name"]: (names, values.reshape(counts), _attributes(band)) for band, values in named}
        dataset: Dataset = xarray.Dataset(variables, coordinates, _attributes(described))
        return dataset

    def write_grid(self, path: AnyPath, *, band: str | None = None, **options: Unpack[GridOptions]) -> None:
        """Write the same grid as .tif, .nc, .asc, .png, .csv, .tsv or .parquet, a few rows at a time.

        `band` names the one result to write. By default .asc and .png hold the verdict if there is one, or else the
        value, and the other forms hold all.
        """
        request, threads = _request(band, options), thread_count(self.threads)
        for loss in _native.write_grid(self._fitted().models, Path(path).absolute(), request, threads):
            warn(loss)

    def plot(self, target: str | None = None, *, figure: "Figure | None" = None) -> "Figure":
        """Draw the report's main picture with matplotlib, in a new figure or in this empty one.

        That is the curve with its band, or maps of the value and its uncertainty, or the effect of each input.
        """
        _needed("matplotlib", "plot")
        from optrec._plot import draw

        return draw(_native.picture(self._fitted().models, target, thread_count(self.threads)), figure)

    def report(self, path: AnyPath, X: Any = None, y: Any = None, *, noise_level: ArrayLike | None = None) -> None:
        """Write the page of `optrec report`. X and y are test rows to score, as `evaluate` takes them."""
        fitted, test = self._fitted(), None
        if X is not None:
            query = fitted.query(X)
            test = self._table(query, *fitted.level_columns(query, noise_level), *fitted.target_columns(query, y))
        elif y is not None:
            raise SettingError("test targets y need their inputs X")
        _native.write_report(fitted.models, Path(path).absolute(), test, thread_count(self.threads))

    def export(self, path: AnyPath, *, prefix: str = "optrec", bounds: bool = True, target: str | None = None) -> None:
        """Write the model as C99 that allocates nothing: PREFIX_predict, PREFIX_bounds and PREFIX_in_domain.

        Its bounds may be wider than those of `predict_interval`. `target` is needed if there are several.
        """
        models, threads = self._fitted().models, thread_count(self.threads)
        _native.export(models, Path(path).absolute(), prefix, bool(bounds), target, threads)

    def _judge(
        self, X: Any, threshold: float, interval: Interval | None, noise_level: ArrayLike | None
    ) -> list[tuple[Floats, Floats | None]]:
        fitted = self._fitted()
        query = fitted.query(X)
        table, limit = self._table(query, *fitted.level_columns(query, noise_level)), threshold_of(threshold)
        fitted.warn_if_uncalibrated(table, interval, thread_count(self.threads))
        return _native.judge(fitted.models, table, limit, interval, thread_count(self.threads))


def _moments(days: ArrayLike) -> NDArray[np.datetime64]:
    """Days from the start of 1970, to the nearest second."""
    return np.round(np.multiply(days, 86400)).astype(np.int64).astype("datetime64[s]")


def _needed(package: str, extra: str) -> Any:
    try:
        return import_module(package)
    except ImportError as cause:
        raise ImportError(f"this needs {package}, which optrec's extra [{extra}] installs") from cause


def _attributes(variable: Mapping[str, Any], but: Sequence[str] = ()) -> dict[str, Any]:
    pairs = ((key, value) for key, value in variable["attributes"] if key not in but)
    return {key: value[0] if isinstance(value, list) and len(value) == 1 else value for key, value in pairs}


def _request(band: str | None, options: GridOptions) -> dict[str, Any]:
    if unknown := sorted(options.keys() - GridOptions.__annotations__):
        raise TypeError(f"a grid has no option {unknown[0]!r}, only {', '.join(GridOptions.__annotations__)}")
    return grid_request({**options, "band": band})
