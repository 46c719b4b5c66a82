"""One column of an array or a frame, as one of the kinds of cells that the library reads."""

import datetime
from typing import Any, Literal, NamedTuple, TypeAlias

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from optrec._errors import CellError, DataError
from optrec._functional import Functional

Floats: TypeAlias = NDArray[np.float64]
Source: TypeAlias = "NDArray[Any] | nw.Series[Any]"


class Column(NamedTuple):
    """Numbers, booleans, or times or durations in seconds, with NaN for a gap; or text, or labels, with "" for a gap.

    The library works out whether text is numbers, dates, a category or identifiers, as it does for a file.
    """

    name: str
    kind: Literal["numbers", "booleans", "times", "durations", "text", "labels"]
    cells: Floats | list[str]

    def blanked(self, gaps: NDArray[np.bool_]) -> "Column":
        """The column with these rows made gaps."""
        if isinstance(self.cells, list):
            return self._replace(cells=["" if gap else cell for cell, gap in zip(self.cells, gaps, strict=True)])
        return self._replace(cells=np.where(gaps, np.nan, self.cells))

    def at(self, rows: NDArray[np.intp]) -> "Column":
        """The column of these rows."""
        cells = self.cells
        return self._replace(cells=[cells[row] for row in rows] if isinstance(cells, list) else cells[rows])

    def followed_by(self, numbers: Floats) -> "Column":
        """The column with more rows, which hold numbers."""
        if isinstance(self.cells, list):
            return self._replace(cells=self.cells + list(map(_text, numbers.tolist())))
        return self._replace(cells=np.concatenate([self.cells, numbers]))


def read_column(name: str, source: Source, *, is_category: bool = False) -> Column:
    """The column that a series or a vector holds. True and False are 1 and 0, unless they are a category's labels."""
    if source.dtype.is_nested() if isinstance(source, nw.Series) else source.ndim != 1:
        raise DataError(f'the column "{name}" has several values in a cell: give each a column of its own')
    if isinstance(source, np.ma.MaskedArray):
        return _from_vector(name, np.ma.getdata(source), is_category).blanked(np.ma.getmaskarray(source))
    if isinstance(source, np.ndarray):
        return _from_vector(name, source, is_category)
    if source.dtype in (nw.Categorical, nw.Enum) or (is_category and source.dtype.is_integer()):
        return Column(name, "labels", list(map(str, source.to_list()))).blanked(source.is_null().to_numpy())
    if source.dtype.is_numeric():
        return _from_vector(name, source.cast(nw.Float64).to_numpy(), is_category)
    if source.dtype == nw.Boolean:
        return _from_vector(name, source.fill_null(False).to_numpy(), is_category).blanked(source.is_null().to_numpy())
    return _from_vector(name, source.to_numpy(), is_category)


def _from_vector(name: str, cells: NDArray[Any], is_category: bool) -> Column:
    match cells.dtype.kind:
        # A code may have more digits than a float holds.
        case "b" | "i" | "u" if is_category:
            return Column(name, "labels", [str(cell) for cell in cells.tolist()])
        case "b":
            return Column(name, "booleans", cells.astype(np.float64))
        case "i" | "u" | "f":
            return Column(name, "numbers", np.require(cells, np.float64, ["C_CONTIGUOUS", "ALIGNED"]))
        case "M":
            return Column(name, "times", (cells - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
        case "m":
            return Column(name, "durations", _seconds(cells))
        case "O" | "S" | "T" | "U":
            return _from_objects(name, cells.tolist(), is_category)
    raise DataError(f'the column "{name}" holds {cells.dtype}, which is neither real numbers, dates nor text')


def _seconds(durations: NDArray[np.timedelta64]) -> Floats:
    """They are rounded in the steps in which the library rounds a file's, so both give the same number."""
    gaps, zero = np.isnat(durations), np.timedelta64(0, "m")
    minutes, rest = np.divmod(np.abs(np.where(gaps, zero, durations)), np.timedelta64(1, "m"))
    whole, part = np.divmod(rest.astype("m8[ns]").astype(np.int64), 10**9)
    return np.where(gaps, np.nan, np.where(durations < zero, -1, 1) * (minutes * 60.0 + (whole + part / 1e9)))


def _from_objects(name: str, cells: list[Any], is_category: bool) -> Column:
    plain = [_cell(index, name, cell, is_category) for index, cell in enumerate(cells)]
    if any(isinstance(cell, str) for cell in plain):
        return Column(name, "text", [_text(cell) for cell in plain])
    numbers = np.array(plain, dtype=np.float64)
    gaps = np.isnan(numbers)
    types = {type(cell) for cell, gap in zip(cells, gaps.tolist(), strict=True) if not gap}
    if types and all(issubclass(kind, datetime.timedelta | np.timedelta64) for kind in types):
        ticks = [np.timedelta64("NaT", "m") if gap else _ticks(cell) for cell, gap in zip(cells, gaps, strict=True)]
        return Column(name, "durations", _seconds(np.array(ticks)))
    return Column(name, "booleans" if types and types <= {bool, np.bool_} else "numbers", numbers)


def _ticks(duration: Any) -> Any:
    """NumPy alone would drop the nanoseconds of pandas."""
    return duration.to_timedelta64() if hasattr(duration, "to_timedelta64") else np.timedelta64(duration)


def _cell(index: int, name: str, cell: Any, is_category: bool) -> float | str:
    """A Python object as a number, with NaN for a gap, or else as text."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, Functional):
        return str(cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return np.nan
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    if type(cell).__name__ == "Period":
        return str(cell.start_time.isoformat())
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return float(_ticks(cell) / np.timedelta64(1, "h"))
    if isinstance(cell, np.datetime64) or (is_category and isinstance(cell, int | np.integer | np.bool_)):
        return str(cell)
    try:
        return float(cell)
    except OverflowError:
        raise CellError.at(index, name, "the number is too large") from None
    except TypeError as error:
        raise TypeError(str(CellError.at(index, name, str(error)))) from None


def _text(cell: float | str) -> str:
    if isinstance(cell, str):
        return cell
    return "" if np.isnan(cell) else repr(cell).removesuffix(".0")
