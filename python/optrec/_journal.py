"""The evaluations of a costly function, kept in a file as they come."""

import csv
import io
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from optrec._arguments import AnyPath
from optrec._cells import Floats
from optrec._errors import CellError, DataError
from optrec._table import unnamed

# What runs a function on some sites, as `map` or an executor's `map` does.
Workers: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


class Journal:
    """Rows of a site and its results, which are NaN for a failure. The file is a table that `optrec fit` reads.

    The results are y and then each constraint's value. An input with `labels` is held as the place of its label.
    `errors` has what the function raised.
    """

    def __init__(
        self, path: AnyPath | None, dimension: int, constraints: int = 0, labels: Mapping[int, Sequence[str]] = {}
    ) -> None:
        self.rows: list[list[float]] = []
        self.errors: list[Exception] = []
        self._names, self._dimension = [*unnamed(dimension), "y", *(f"g{k + 1}" for k in range(constraints))], dimension
        # A spreadsheet would run such text as a formula.
        self._labels = {k: ["'" * own.startswith(tuple("=+-@")) + own for own in words] for k, words in labels.items()}
        # The function may change the working directory.
        self._path = None if path is None else Path(path).absolute()
        if self._path is not None:
            text = self._path.read_text("utf-8-sig", "replace") if self._path.exists() else ""
            self._read(text)
            # This also shows that the file can be written, before any evaluation is at stake.
            self._append([self._names] if not text.strip() else [] if text.endswith("\n") else [[]])
        self._written = len(self.rows)

    def arrays(self) -> tuple[Floats, Floats]:
        """The sites, and the results of each."""
        rows = np.reshape(self.rows, (-1, len(self._names)))
        return rows[:, : self._dimension], rows[:, self._dimension :]

    def lacks(self, design: list[list[float]]) -> list[list[float]]:
        """The sites that are still needed to have as many as a first design."""
        done = set(map(tuple, self.arrays()[0].tolist()))
        return [[*site] for site in dict.fromkeys(map(tuple, design)) if site not in done][
            : max(len(design) - len(self.rows), 0)
        ]

    def evaluate(
        self,
        f: Callable[[Any], Any],
        sites: list[list[float]],
        form: Callable[[list[float]], Any] = np.array,
        workers: Workers = map,
    ) -> None:
        """Runs a function on each site, in this form, and keeps what comes of it."""
        attempt = partial(_attempt, f, len(self._names) - self._dimension)
        for site, (results, error) in zip(sites, workers(attempt, list(map(form, sites))), strict=True):
            self.errors += [] if error is None else [error]
            self._add([*site, *results])

    def _add(self, row: list[float]) -> None:
        """Failures wait for a first success: until then the fault may be the function's, and not the site's."""
        self.rows.append(row)
        if any(not math.isnan(own[self._dimension]) for own in self.rows):
            self._append([list(map(self._cell, range(len(own)), own)) for own in self.rows[self._written :]])
            self._written = len(self.rows)

    def _cell(self, column: int, number: float) -> str:
        return (
            self._labels[column][int(number)] if column in self._labels else "" if math.isnan(number) else repr(number)
        )

    def _append(self, rows: list[list[str]]) -> None:
        if self._path is not None:
            with self._path.open("a", encoding="utf-8", newline="") as file:
                csv.writer(file, lineterminator="\n").writerows(rows)
                file.flush()
                os.fsync(file.fileno())

    def _read(self, text: str) -> None:
        header, *rows = [row for row in csv.reader(io.StringIO(text)) if any(map(str.strip, row))] or [self._names]
        if [name.strip() for name in header] != self._names:
            raise DataError(f"{self._path} is no journal of this domain: its first line is not {','.join(self._names)}")
        for index, row in enumerate(rows):
            if len(row) != len(header):
                raise DataError(f"{self._path}: row {index + 1} has {len(row)} cells, not {len(header)}")
            self.rows.append([self._number(index, column, cell) for column, cell in enumerate(row)])

    def _number(self, index: int, column: int, cell: str) -> float:
        if column in self._labels:
            if cell not in self._labels[column]:
                raise CellError.at(index, self._names[column], f"{cell!r} in {self._path} is no label of the domain")
            return float(self._labels[column].index(cell))
        if column >= self._dimension and cell.strip().lower() in ("", "na", "nan"):
            return math.nan
        try:
            number = float(cell)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise CellError.at(index, self._names[column], f"{cell!r} in {self._path} is not a finite number")
        return number


def _attempt(f: Callable[[Any], Any], count: int, site: Any) -> tuple[list[float], Exception | None]:
    """So many results of one run, with NaN for what is not finite, and what it raised."""
    try:
        given = f(site)
        results = np.hstack(given, dtype=float) if isinstance(given, tuple) else np.ravel(np.asarray(given, float))
        if results.size != count and not (results.size == 1 and not np.isfinite(results[0])):
            raise ValueError(f"the function returned {results.size} numbers, not {count}")
    except Exception as error:
        return [math.nan] * count, error
    return np.resize(np.where(np.isfinite(results), results, np.nan), count).tolist(), None
