"""The evaluations of a campaign, kept in a file as they come."""

import csv
import math
import os
from pathlib import Path

from optrec._arguments import AnyPath
from optrec._errors import CellError, DataError
from optrec._table import unnamed


class Journal:
    """Rows of a site and its value, which is NaN for a failure. The file is a table that `optrec fit` reads."""

    def __init__(self, path: AnyPath | None, dimension: int) -> None:
        self.rows: list[list[float]] = []
        # The function may change the working directory.
        self._path, self._names = None if path is None else Path(path).absolute(), [*unnamed(dimension), "y"]
        if self._path is not None:
            text = self._path.read_text("utf-8-sig", "replace") if self._path.exists() else ""
            self._read(text)
            # This also shows that the file can be written, before any evaluation is at stake.
            self._append(",".join(self._names) + "\n" if not text.strip() else "" if text.endswith("\n") else "\n")
        self._written = len(self.rows)

    def add(self, site: list[float], value: float) -> None:
        """Failures wait for a first success: until then the fault may be the function's, and not the site's."""
        self.rows.append([*site, value])
        if any(not math.isnan(row[-1]) for row in self.rows):
            cells = (["" if math.isnan(x) else repr(x) for x in row] for row in self.rows[self._written :])
            self._append("".join(",".join(row) + "\n" for row in cells))
            self._written = len(self.rows)

    def _append(self, text: str) -> None:
        if self._path is not None:
            with self._path.open("a", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())

    def _read(self, text: str) -> None:
        header, *rows = [row for row in csv.reader(text.splitlines()) if any(map(str.strip, row))] or [self._names]
        if [name.strip() for name in header] != self._names:
            raise DataError(f"{self._path} is no journal of this domain: its first line is not {','.join(self._names)}")
        for index, row in enumerate(rows):
            if len(row) != len(header):
                raise DataError(f"{self._path}: row {index + 1} has {len(row)} cells, not {len(header)}")
            self.rows.append([self._number(index, name, cell) for name, cell in zip(self._names, row, strict=True)])

    def _number(self, index: int, name: str, cell: str) -> float:
        if name == "y" and cell.strip().lower() in ("", "na", "nan"):
            return math.nan
        try:
            number = float(cell)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise CellError.at(index, name, f"{cell!r} in {self._path} is not a finite number")
        return number
