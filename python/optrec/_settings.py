"""An estimator's parameters as the library's settings, and back."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from optrec import _native
from optrec._arguments import column_names, domain_text, finite_number, side_text, whole_number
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
    return side_text(*("" if end is None else end for end in ends))


def _flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise SettingError(f"{name} is True or False, not {value!r}")
    return bool(value)


def _inputs(name: str, value: Any) -> list[str]:
    return [] if isinstance(value, list | tuple) and not value else column_names(name, value)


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
    "family": ("family", _spec),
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
        "exposure": schema.get("exposure"),
        "lonlat": places[0] if places else None,
        "periodic": {kind["name"]: kind["period"] for kind in schema["inputs"] if kind["type"] == "cycle"} or None,
        "categories": categories_in(schema) or None,
        "missing": schema["missing"] or None,
    }


def categories_in(schema: Mapping[str, Any]) -> list[str]:
    return [kind["name"] for kind in schema["inputs"] if kind["type"] == "category"]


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
