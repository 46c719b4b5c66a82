"""The estimator's methods that give a fit on a regular grid, or over polygons."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from optrec import _native
from optrec._arguments import (
    AnyPath,
    Domain,
    column_names,
    domain_text,
    finite_number,
    geojson_text,
    sizes,
    thread_count,
    whole_number,
)
from optrec._base import Base, needed
from optrec._errors import warn
from optrec._fitted import Interval
from optrec._frames import as_frame
from optrec._specs import spec_text
from optrec._table import apart

if TYPE_CHECKING:
    from xarray import Dataset


# Rasters whose bands have the names of inputs, or one for each input by its name.
Covariates: TypeAlias = AnyPath | Sequence[AnyPath] | Mapping[str, AnyPath]


class GridOptions(TypedDict, total=False):
    """The keywords of `Regressor.grid`, which are the flags of `optrec grid`."""

    shape: int | Sequence[int] | None
    step: float | Sequence[float] | None
    domain: Domain | None
    axes: str | Sequence[str] | None
    at: Mapping[str, Any] | None
    mask: Any
    covariates: Covariates | None
    draws: int | None
    crs: str | int | None
    target: str | None
    interval: Interval | None
    threshold: float | None
    bounds: bool
    gradient: bool
    joint: bool


class Grids(Base):
    """The part of `Regressor` that makes maps."""

    def grid(self, **options: Unpack[GridOptions]) -> "Dataset":
        """The value and its bounds on a regular grid, north up, as an xarray data set.

        Parameters
        ----------
        shape : int or sequence of int, optional
            The nodes along each axis, east first; by default about 250.
        step : float or sequence of float, optional
            Instead, the distance between nodes: days for a date, and hours for a time.
        domain : str, sequence of (low, high), path or GeoJSON, optional
            The ends of each axis, which are nodes; by default the model's. Nodes outside polygons have no value.
        axes : sequence of str, optional
            The inputs that run east, north and further; by default the first ones.
        at : mapping, optional
            Where to hold other inputs; by default at their median, or their commonest label.
        mask : "hull", path, mapping or object with `__geo_interface__`, optional
            Results are NaN outside the convex hull of the sites, or outside the polygons of this GeoJSON.
        covariates : path, sequence of paths or mapping of str to path, optional
            Rasters that give the nodes and the coordinate system. Their bands give the inputs that they are named
            after, or that the mapping names.
        draws : int, optional
            Adds so many joint draws, as `sample_y` gives them for the estimator's seed.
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
        joint : bool, default=False
            Widens the bounds to hold all targets at once.

        Examples
        --------
        >>> import optrec
        >>> model = optrec.Regressor("thin-plate", noise="none").fit([[0, 0], [2, 0], [0, 1]], [0, 2, 10])
        >>> model.grid(shape=(3, 2), bounds=False)["value"].to_numpy().round().astype(int)
        array([[10, 11, 12],
               [ 0,  1,  2]])
        """
        xarray, request = needed("xarray", "grid"), _request(None, options, self.seed)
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
        request, threads = _request(band, options, self.seed), thread_count(self.threads)
        for loss in _native.write_grid(self._fitted().models, Path(path).absolute(), request, threads):
            warn(loss)

    def predict_zones(self, zones: Any, *, threshold: float | None = None, covariates: Covariates | None = None) -> Any:
        """A frame with a row for each polygon: its properties, its `area`, and the function's mean over it with bounds.

        `zones` is a GeoJSON file, a mapping, or an object with `__geo_interface__`. A `threshold` adds the share of
        each that lies above it. Inputs other than the first two come from `covariates`, as in `grid`, or from a zone's
        properties. The bounds are proofs if the model has a radius.

        >>> import optrec
        >>> model = optrec.Regressor("thin-plate", noise="none").fit([[0, 0], [3, 0], [0, 3], [3, 3]], [0, 3, 0, 3])
        >>> found = model.predict_zones({"type": "Polygon", "coordinates": [[[0, 0], [3, 0], [0, 3], [0, 0]]]})
        >>> float(found["area"][0]), round(float(found["value"][0]), 2)
        (4.5, 1.0)
        """
        fitted, shapes = self._fitted(), getattr(zones, "__geo_interface__", zones)
        text = geojson_text(shapes) if isinstance(shapes, Mapping) else Path(zones).read_text("utf-8-sig")
        limit = None if threshold is None else finite_number("threshold", threshold)
        results = dict(_native.over_zones(fitted.models, text, limit, _rasters(covariates), thread_count(self.threads)))
        whole = json.loads(text)
        properties = [own.get("properties") or {} for own in whole.get("features", [whole])]
        names = dict.fromkeys(name for own in properties for name in own)
        columns = {apart([name], [*results])[0]: [own.get(name) for own in properties] for name in names}
        return as_frame(columns | results, fitted.library)


def _rasters(covariates: Covariates | None) -> list[tuple[str | None, Path]]:
    if isinstance(covariates, Mapping):
        return [(str(name), Path(path).absolute()) for name, path in covariates.items()]
    paths = [covariates] if isinstance(covariates, str | os.PathLike) else covariates or []
    return [(None, Path(path).absolute()) for path in paths]


def _moments(days: ArrayLike) -> NDArray[np.datetime64]:
    """Days from the start of 1970, to the nearest second."""
    return np.round(np.multiply(days, 86400)).astype(np.int64).astype("datetime64[s]")


def _attributes(variable: Mapping[str, Any], but: Sequence[str] = ()) -> dict[str, Any]:
    pairs = ((key, value) for key, value in variable["attributes"] if key not in but)
    return {key: value[0] if isinstance(value, list) and len(value) == 1 else value for key, value in pairs}


def _request(band: str | None, options: GridOptions, seed: int) -> dict[str, Any]:
    """The options of a grid, as the library takes them."""
    if unknown := sorted(options.keys() - GridOptions.__annotations__):
        raise TypeError(f"a grid has no option {unknown[0]!r}, only {', '.join(GridOptions.__annotations__)}")
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    mask = getattr(given.get("mask"), "__geo_interface__", given.get("mask"))
    return {
        "axes": column_names("axes", given.get("axes")),
        "shape": [whole_number("shape", count) for count in np.ravel(given.get("shape", ()))],
        "step": sizes("step", given.get("step", ())).tolist(),
        "domain": domain_text("domain", given["domain"]) if "domain" in given else None,
        "at": [(str(name), spec_text(value)) for name, value in dict(given.get("at", {})).items()],
        "mask": None if isinstance(mask, Mapping) else mask,
        "geojson": geojson_text(mask) if isinstance(mask, Mapping) else None,
        "covariates": _rasters(given.get("covariates")),
        "draws": (whole_number("draws", given["draws"]), whole_number("seed", seed)) if "draws" in given else None,
        "crs": str(given["crs"]) if "crs" in given else None,
        "band": band,
        "target": given.get("target"),
        "interval": given.get("interval"),
        "threshold": finite_number("threshold", given["threshold"]) if "threshold" in given else None,
        "bounds": bool(given.get("bounds", True)),
        "gradient": bool(given.get("gradient", False)),
        "joint": bool(given.get("joint", False)),
    }
