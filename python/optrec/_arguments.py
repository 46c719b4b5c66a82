"""Checks an argument, and gives it in the form that the library takes. `name` is what a refusal calls it."""

import json
import os
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from optrec import _native
from optrec._errors import SettingError
from optrec._specs import spec_text

AnyPath: TypeAlias = str | os.PathLike[str]


class Geometry(Protocol):
    """What Shapely and GeoPandas give."""

    @property
    def __geo_interface__(self) -> Mapping[str, Any]: ...


Domain: TypeAlias = AnyPath | ArrayLike | Mapping[str, Any] | Geometry


def side_text(low: object, high: object) -> str:
    return f"{spec_text(low)}:{spec_text(high)}"


def geojson_text(geojson: Mapping[str, Any]) -> str:
    """Coordinates may be arrays, and properties anything, which then counts as its text."""
    return json.dumps(dict(geojson), default=lambda cell: cell.tolist() if hasattr(cell, "tolist") else str(cell))


def domain_text(name: str, value: Any) -> str:
    value = getattr(value, "__geo_interface__", value)
    if isinstance(value, Mapping):
        return _native.read_domain(geojson_text(value))
    if isinstance(value, str | os.PathLike):
        text = os.fspath(value)
        return _native.read_domain(text) if "json" in text.lower() else text
    try:
        is_one_pair = not any(side is None or np.ndim(side) for side in value)
        return ",".join("*" if side is None else side_text(*side) for side in ([value] if is_one_pair else value))
    except (TypeError, ValueError):
        raise SettingError(f"{name} is a pair (low, high) for each input, not {value!r}") from None


def finite_number(name: str, value: object) -> float:
    if not isinstance(value, Real) or not np.isfinite(float(value)):
        raise SettingError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def whole_number(name: str, value: object, least: int = 0) -> int:
    if not isinstance(value, Integral) or not least <= int(value) < 2**64:
        raise SettingError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def column_names(name: str, value: str | Sequence[str] | None) -> list[str]:
    """A parameter that names columns, as a list."""
    if value is None:
        return []
    names = [value] if isinstance(value, str) or not np.iterable(value) else list(value)
    if not names or not all(isinstance(column, str) for column in names):
        raise SettingError(
            f"{name} takes names of columns as text, which in an array are x1, x2 and so on, not {value!r}"
        )
    return [str(column) for column in names]


def periods(periodic: object) -> list[tuple[str, float]]:
    if not isinstance(periodic, Mapping | None):
        raise SettingError(f"periodic maps columns to their periods, such as {{'hour': 24}}, not {periodic!r}")
    return [(str(name), finite_number("periodic", period)) for name, period in (periodic or {}).items()]


def place_names(lonlat: Sequence[str] | None) -> list[str]:
    """The columns of longitude and latitude, or none."""
    names = column_names("lonlat", lonlat)
    if names and len(names) != 2:
        raise SettingError(f"lonlat names two columns, longitude and then latitude, not {lonlat!r}")
    return names


def sizes(name: str, value: Any) -> NDArray[np.float64]:
    """An argument that is a number or a list of them, as a vector."""
    listed = value if np.iterable(value) and not isinstance(value, str) else [value]
    return np.array([finite_number(name, size) for size in listed], dtype=np.float64)


def thread_count(threads: int | None) -> int | None:
    """The most threads to use. joblib and Dask share the cores among their workers through OMP_NUM_THREADS."""
    if threads is not None:
        return whole_number("threads", threads, least=1)
    share = os.environ.get("OMP_NUM_THREADS", "")
    return int(share) or None if share.isdecimal() and len(share) < 10 else None
