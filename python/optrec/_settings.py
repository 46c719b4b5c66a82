"""An estimator's parameters as the library's settings, and back."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optrec import _native
from optrec._errors import SettingError
from optrec._specs import ModelClass, Union, spec_text


def _spec(name: str, value: object) -> str:
    if isinstance(value, list | tuple | np.ndarray):
        raise SettingError(f"{name} takes one spec, not a list of {len(value)}")
    return spec_text(value)


def as_class(value: Any) -> Any:
    """A class as it was given, or the union of a list of them."""
    return Union(*value) if isinstance(value, list | tuple) else value


def _class(name: str, value: object) -> str:
    return _spec(name, as_class(value))


def _range(name: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    if not np.iterable(value) or len(ends := list(value)) != 2:
        raise SettingError(f"{name} is a pair (low, high), of which either may be None, not {value!r}")
    return _side(*("" if end is None else end for end in ends))


def _flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise SettingError(f"{name} is True or False, not {value!r}")
    return bool(value)


def _inputs(name: str, value: Any) -> list[str]:
    return [] if isinstance(value, list | tuple) and not value else column_names(name, value)


def _side(low: object, high: object) -> str:
    return f"{spec_text(low)}:{spec_text(high)}"


def domain_text(name: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    try:
        is_one_pair = not any(side is None or np.ndim(side) for side in value)
        return ",".join("*" if side is None else _side(*side) for side in ([value] if is_one_pair else value))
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


# For each parameter, the field of the library's `Settings`, and how to write it. A new setting needs a line here.
_SETTINGS: dict[str, tuple[str, Callable[[str, Any], object]]] = {
    "model_class": ("class", _class),
    "radius": ("radius", _spec),
    "noise": ("noise", _spec),
    "domain": ("domain", domain_text),
    "range": ("range", _range),
    "increasing": ("increasing", _inputs),
    "decreasing": ("decreasing", _inputs),
    "convex": ("convex", _flag),
    "concave": ("concave", _flag),
    "space": ("space", _spec),
    "loss": ("loss", _spec),
    "outliers": ("outliers", _spec),
    "target_transform": ("transform", _spec),
    "level": ("level", finite_number),
    "seed": ("seed", whole_number),
}


def settings_of(estimator: object) -> dict[str, Any]:
    """Every setting as the library writes it. A parameter that is None has the library's default."""
    given = ((name, getattr(estimator, name), *how) for name, how in _SETTINGS.items())
    return _native.read_settings({key: write(name, value) for name, value, key, write in given if value is not None})


def parameters_of(settings: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that give a model's settings, and read a table as its schema does."""
    places = [tuple(kind["names"]) for kind in schema["inputs"] if kind["type"] == "place"]
    return {name: settings[key] for name, (key, _) in _SETTINGS.items() if settings.get(key, []) != []} | {
        "kind": schema["kind"],
        "lonlat": places[0] if places else None,
        "categories": categories_in(schema) or None,
        "missing": schema["missing"] or None,
    }


def categories_in(schema: Mapping[str, Any]) -> list[str]:
    return [kind["name"] for kind in schema["inputs"] if kind["type"] == "category"]


def column_names(name: str, value: str | Sequence[str] | None) -> list[str]:
    """A parameter that names columns, as a list."""
    if value is None:
        return []
    names = [value] if isinstance(value, str) or not np.iterable(value) else list(value)
    if not names or not all(isinstance(column, str) for column in names):
        raise SettingError(f"{name} takes names of columns, which in an array are x1, x2 and so on, not {value!r}")
    return [str(column) for column in names]


def kind_of(estimator: Any) -> str | None:
    """The column of kinds that an estimator names."""
    if not isinstance(estimator.kind, str | None):
        raise SettingError(f"kind names one column of X, not {estimator.kind!r}")
    return estimator.kind


def functions_of(estimator: Any) -> list[Any]:
    """The tables of functions that its class holds in memory, in the order of its spec."""
    model_class = as_class(estimator.model_class)
    return model_class._tables() if isinstance(model_class, ModelClass) else []


def notation_of(estimator: Any) -> dict[str, Any]:
    """How cells of text are written, and what marks a gap."""
    missing = estimator.missing
    marks = [] if missing is None else missing if np.iterable(missing) and not isinstance(missing, str) else [missing]
    words = {name: getattr(estimator, name) for name in ("decimal", "dates")}
    return {"missing": list(map(spec_text, marks))} | {name: word and str(word) for name, word in words.items()}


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


def grid_request(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a grid, as the library takes them."""
    given = {name: value for name, value in options.items() if value is not None}
    mask = getattr(given.get("mask"), "__geo_interface__", given.get("mask"))
    return {
        "axes": column_names("axes", given.get("axes")),
        "shape": [whole_number("shape", count) for count in np.ravel(given.get("shape", ()))],
        "step": sizes("step", given.get("step", ())).tolist(),
        "domain": domain_text("domain", given["domain"]) if "domain" in given else None,
        "at": [(str(name), spec_text(value)) for name, value in dict(given.get("at", {})).items()],
        "mask": None if isinstance(mask, Mapping) else mask,
        "geojson": json.dumps(dict(mask), default=str) if isinstance(mask, Mapping) else None,
        "crs": str(given["crs"]) if "crs" in given else None,
        "band": given.get("band"),
        "target": given.get("target"),
        "interval": given.get("interval"),
        "threshold": threshold_of(given["threshold"]) if "threshold" in given else None,
        "bounds": bool(given.get("bounds", True)),
        "gradient": bool(given.get("gradient", False)),
    }


def threshold_of(value: object) -> float:
    return finite_number("threshold", value)
