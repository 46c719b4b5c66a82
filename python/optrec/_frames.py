"""The library's columns as the array or the frame that a user expects."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray


def rows_of(candidates: Any, rows: list[int]) -> Any:
    frame = nw.from_native(candidates, eager_only=True, pass_through=True)
    return frame[rows, :].to_native() if isinstance(frame, nw.DataFrame) else np.asanyarray(candidates)[rows]


def as_table(columns: list[tuple[str, str, Any]], library: str | None) -> Any:
    """A matrix if there is no library. Otherwise as `as_frame`."""
    arrays = {name: _as_array(kind, cells) for name, kind, cells in columns}
    if library is None:
        is_numeric = all(array.dtype.kind in "bif" for array in arrays.values())
        return np.stack([array.astype(float) if is_numeric else _objects(array) for array in arrays.values()], axis=1)
    return as_frame(arrays, library)


def as_frame(columns: Mapping[str, Any], library: str) -> Any:
    """A frame of this library. If it is "", that of one that is installed, or else a record array."""
    backend: Any = library or next(filter(find_spec, ["pandas", "polars"]), None)
    if backend is None:
        arrays = {name: np.asarray(cells) for name, cells in columns.items()}
        return np.rec.fromarrays(list(arrays.values()), dtype=[(name, array.dtype) for name, array in arrays.items()])
    return nw.from_dict(columns, backend=backend).to_native()


def _objects(array: NDArray[Any]) -> NDArray[np.object_]:
    """NumPy would turn a duration in nanoseconds into their count."""
    return np.array(list(array), dtype=object) if array.dtype == "m8[ns]" else array.astype(object)


def _as_array(kind: str, cells: Any) -> NDArray[Any]:
    if kind == "booleans":
        return np.asarray(cells, dtype=bool)
    if kind == "durations":
        is_fine = not np.allclose(cells, np.round(cells, 6), rtol=1e-15, atol=0)
        return np.asarray(np.round(cells * (1e9 if is_fine else 1e6))).astype("m8[ns]" if is_fine else "m8[us]")
    if kind == "times":
        return np.datetime64(0, "us") + np.asarray(cells, dtype=np.int64) * np.timedelta64(1, "s")
    if kind == "labels" and set(cells) <= {"False", "True"}:
        return np.array([cell == "True" for cell in cells], dtype=bool)
    # Labels are kept as text, so those that were numbers are given back as numbers.
    for number in (int, float) if kind == "labels" else ():
        try:
            if all(repr(number(cell)).removesuffix(".0") == cell for cell in cells):
                return np.array([number(cell) for cell in cells])
        except ValueError:
            continue
    return np.asarray(cells, dtype=float if kind == "numbers" else str)
