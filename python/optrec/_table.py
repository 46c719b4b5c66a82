"""Arrays and frames as named columns."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias

import narwhals as nw
import numpy as np
from sklearn.utils import check_array

from optrec import _native
from optrec._cells import Column, Source, read_column
from optrec._errors import CellError, DataError
from optrec._functional import Functional

_MOST_LISTED = 30

# What the columns are called: nothing, 0, 1 and so on as pandas does by default, text, or other values such as tuples.
Naming: TypeAlias = Literal["none", "positions", "text", "values"]


@dataclass(frozen=True)
class Table:
    """Columns by name. Each is converted only when it is asked for, so one that plays no part may hold anything.

    `labels` are those of a frame whose columns have no text for names.
    If the rows came as `Functional`s, `kinds` has their texts, and the columns only say where each starts.
    """

    what: str
    names: list[str]
    sources: list[Source]
    rows: int
    is_named: bool
    kinds: list[str] | None = None
    labels: list[Any] | None = None

    @property
    def naming(self) -> Naming:
        if self.labels is None:
            return "text" if self.is_named else "none"
        return "values" if self.is_named else "positions"

    @property
    def library(self) -> str:
        """The name of the library whose frame it was, or "" if it was none."""
        first = self.sources[0]
        return str(first.implementation) if isinstance(first, nw.Series) else ""

    def renamed(self, names: Iterable[str]) -> Self:
        return replace(self, names=list(names))

    def find(self, name: str) -> int | None:
        """The place of a column. Letter case and stray spaces count only where they tell two apart."""
        return self.names.index(name) if name in self.names else _native.find_column(self.names, name)

    def place(self, name: str) -> int:
        place = self.find(name)
        if place is None:
            shown = [f'"{other}"' for other in self.names[:_MOST_LISTED]] + ["..."] * (len(self.names) > _MOST_LISTED)
            raise DataError(f'{self.what} has no column "{name}": its columns are {", ".join(shown)}')
        return place

    def column(self, name: str, *, is_category: bool = False) -> Column:
        return read_column(name, self.sources[self.place(name)], is_category=is_category)

    def kind_columns(self, kind: str | None, inputs: Sequence[str]) -> list[Column]:
        """The column that says what each row measures, and then the far ends of these inputs; or none of them."""
        if self.kinds is not None:
            return [Column(apart(["kind"], self.names)[0], "text", self.kinds)]
        if kind is None or self.find(kind) is None:
            return []
        ends = (f"{name.strip()}_to" for name in inputs)
        return [self.column(name) for name in (kind, *ends) if self.find(name) is not None]


def apart(names: list[str], taken: list[str]) -> list[str]:
    """A model finds its columns by name, so a target "y" beside an input "y" becomes "y_"."""
    while any(_native.find_column([other], name) is not None for name in names for other in taken):
        names = [f"{name}_" for name in names]
    return names


def unnamed(count: int) -> list[str]:
    """The names that the columns of an array get."""
    return [f"x{k + 1}" for k in range(count)]


def read_table(data: Any, what: str = "X", *, least_rows: int = 0) -> Table:
    """A frame, a structured array, `Functional`s, or anything that NumPy reads as a matrix."""
    table = _from_functionals(data, what) or _from_frame(data, what) or _from_array(data, what, least_rows)
    if not table.names:
        raise DataError(f"{what} has no columns")
    return table


def read_beside(data: Any, what: str, rows: int) -> tuple[Table, bool]:
    """Columns that go with so many rows of X, and whether they came as a vector. `what` names unnamed ones."""
    series = nw.from_native(data, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        is_named = isinstance(series.name, str) and series.name != ""
        table, is_vector = Table(what, [series.name], [series], len(series), is_named), True
    elif frame := _from_frame(data, what):
        table, is_vector = frame, False
    else:
        array = data if isinstance(data, np.ma.MaskedArray) else np.asarray(data)
        if array.ndim not in (1, 2):
            raise DataError(
                f"{what} needs an entry for each row, in 1 or 2 dimensions, but has the shape {array.shape}"
            )
        is_vector = array.ndim == 1 and not array.dtype.names
        table = _from_array(array[:, None] if is_vector else array, what, least_rows=0)
    if table.rows != rows or not table.names:
        raise DataError(f"{what} has {table.rows} rows and {len(table.names)} columns, but X has {rows} rows")
    if not table.is_named:
        table = table.renamed([what] if len(table.names) == 1 else (f"{what}{k + 1}" for k in range(len(table.names))))
    return table, is_vector


def read_vector(data: Any, what: str, rows: int, *, is_category: bool = False) -> Column:
    """One entry for each row, or the same for all."""
    table, is_vector = read_beside(np.full(rows, data) if np.isscalar(data) else data, what, rows)
    if not is_vector:
        raise DataError(f"{what} needs one number for each row, but has 2 dimensions")
    return read_column(what, table.sources[0], is_category=is_category)


def _from_functionals(data: Any, what: str) -> Table | None:
    rows = [data] if isinstance(data, Functional) else data
    is_vector = isinstance(rows, list | tuple) or (getattr(rows, "ndim", 0) == 1 and rows.dtype == object)
    first = next((row for row in rows if isinstance(row, Functional)), None) if is_vector else None
    if first is None:
        return None
    for index, row in enumerate(rows):
        if not isinstance(row, Functional):
            raise CellError.at(index, what, f"{row!r} is no Functional, as other rows are: use Functional.value")
        if len(row.site) != len(first.site):
            raise CellError.at(index, what, f"{row} does not have {len(first.site)} inputs, as the first row does")
    starts = np.array([row.site for row in rows])
    return Table(what, unnamed(len(first.site)), list(starts.T), len(starts), False, list(map(str, rows)))


def _from_frame(data: Any, what: str) -> Table | None:
    if isinstance(data, np.ndarray):
        return None
    if nw.dependencies.is_pandas_like_dataframe(data):
        for name, count in Counter(map(str, data.columns)).items():
            if count > 1:
                raise DataError(f'{what} has {count} columns named "{name}": give each a name of its own')
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise DataError(f"{what} is a lazy frame: collect it first")
    if not isinstance(frame, nw.DataFrame):
        return None
    names, count = [str(label) for label in frame.columns], len(frame.columns)
    labels = None if any(isinstance(label, str) for label in frame.columns) else list(frame.columns)
    is_named = labels is None or names != [str(place) for place in range(count)]
    sources: list[Source] = list(frame.iter_columns())
    return Table(what, names if is_named else unnamed(count), sources, len(frame), is_named, labels=labels)


def _from_array(data: Any, what: str, least_rows: int) -> Table:
    if isinstance(data, np.ndarray) and data.dtype.names and data.ndim == 1:
        return Table(what, list(data.dtype.names), [data[name] for name in data.dtype.names], len(data), True)
    # `check_array` words its refusals as scikit-learn's users expect them, but is slow, and would drop a mask.
    is_plain = type(data) in (np.ndarray, np.ma.MaskedArray) and data.ndim == 2 and data.size > 0
    if not is_plain or data.dtype.kind == "c":
        data = check_array(data, dtype=None, ensure_all_finite=False, ensure_min_samples=least_rows, input_name=what)
    return Table(what, unnamed(data.shape[1]), list(data.T), len(data), False)
