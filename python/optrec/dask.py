"""Fits and predictions on Dask arrays and frames. `pip install optrec[dask]` adds what this needs.

Each task uses one thread, so that Dask shares out the cores. No task keeps anything that it cannot make again, so a run
survives the loss of a worker.
"""

import copy
import warnings
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.base import compute
from dask.delayed import delayed

from optrec import _native
from optrec._arguments import thread_count, whole_number
from optrec._cells import Floats
from optrec._errors import CellError, DataError
from optrec._fitted import Interval
from optrec._regressor import Regressor

__all__ = ["fit", "predict", "predict_interval"]


def fit(
    estimator: Regressor,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    noise_level: Any = None,
    groups: Any = None,
    rows: int = 500_000,
) -> Regressor:
    """As `estimator.fit`, for a kernel class, with the work shared among Dask's workers.

    The table is cut into overlapping regions of up to about `rows` rows, however it was partitioned. Each region is one
    task, and their fits are blended into one model. A model keeps its rows, so this process must have room for them.
    """
    size, threads = whole_number("rows", rows), thread_count(estimator.threads)
    table, samples, problem = estimator._problem(*compute(X, y, sample_weight, noise_level, groups, traverse=False))
    regions = _native.Regions(*problem, size, threads)
    tasks = [[delayed(_fit_region)(_sent(piece)) for piece in pieces] for pieces in regions.pieces()]
    with warnings.catch_warnings():
        # Rows that were scattered to a worker would be lost with it, so they travel in the graph.
        warnings.filterwarnings("ignore", "Sending large graph")
        (fitted,) = compute(tasks)
    return estimator._learned(regions.join(fitted, threads), table, samples)


def predict(model: Regressor, X: da.Array | dd.DataFrame) -> Any:
    """`model.predict`, lazily: an array for an array, and for a frame a series, or a column for each target."""
    return _lazily(model, X, False, None)[0]


def predict_interval(
    model: Regressor, X: da.Array | dd.DataFrame, *, interval: Interval | None = None
) -> tuple[Any, Any]:
    """`model.predict_interval`, lazily. Compute both bounds in one call, and they share their work."""
    lower, upper = _lazily(model, X, True, interval)
    return lower, upper


def _fit_region(piece: Any) -> _native.Models:
    # Arrays that came over the wire lie anywhere in its buffer, and copies of them are aligned.
    return _native.Regions.fit(copy.deepcopy(piece), 1)


def _sent(value: object) -> Any:
    """A value that is in the graph once, however many tasks use it."""
    return delayed(value, traverse=False)


def _lazily(model: Regressor, X: Any, is_bounded: bool, interval: Interval | None) -> list[Any]:
    if not isinstance(X, da.Array | dd.DataFrame) or X.ndim != 2:
        raise DataError("X must be a Dask frame, or a Dask array of rows by inputs")
    fitted, single = model._fitted(), copy.copy(model)
    single.threads = 1
    asked, count = (_sent(single), is_bounded, interval), len(fitted.targets)
    ends = [slice(end * count, (end + 1) * count) for end in range(1 + is_bounded)]
    # An empty query has the columns checked at once.
    if isinstance(X, dd.DataFrame):
        empty = _answer_frame(X._meta, [0], single, is_bounded, interval)
        counts = X.map_partitions(_count_frame, meta=(None, "int64"), clear_divisions=True).cumsum()
        frame = X.map_partitions(_answer_frame, counts, *asked, meta=empty)
        frames = [frame[list(empty.columns[end])] for end in ends]
        frames = [end.rename(columns=dict(zip(end.columns, fitted.targets, strict=True))) for end in frames]
        return [end[fitted.targets[0]] if fitted.is_vector else end for end in frames]
    empty = _answer(np.empty((0, X.shape[1])), [0], single, is_bounded, interval)
    whole = X.rechunk({1: -1})
    counts = whole.map_blocks(_count, chunks=(1, 1), dtype=int).cumsum(axis=0)
    array = whole.map_blocks(_answer, counts, *asked, chunks=(whole.chunks[0], empty.shape[1:]), meta=empty)
    return [array[:, end.start if fitted.is_vector else end] for end in ends]


def _count(block: Any) -> Any:
    return np.array([[len(block)]])


def _count_frame(block: pd.DataFrame) -> Any:
    return pd.Series([len(block)])


def _answer(block: Any, end: Any, model: Regressor, is_bounded: bool, interval: Interval | None) -> Floats:
    """A column for each target, and the same again for the upper bounds. `end` has the number of the last row."""
    try:
        return np.column_stack(
            model.predict_interval(block, interval=interval) if is_bounded else [model.predict(block)]
        )
    except CellError as error:
        row = error.row + np.asarray(end).item() - len(block)
        raise CellError(str(error).replace(f"row {error.row}", f"row {row}", 1), row=row, column=error.column) from None


def _answer_frame(
    block: pd.DataFrame, end: Any, model: Regressor, is_bounded: bool, interval: Interval | None
) -> pd.DataFrame:
    return pd.DataFrame(_answer(block, end, model, is_bounded, interval), index=block.index).add_prefix("answer ")
