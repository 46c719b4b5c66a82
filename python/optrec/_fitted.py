"""A fitted model with the layout of its X and y, which queries are read by and answers are given in."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from optrec import _native
from optrec._cells import Column, Floats
from optrec._errors import DataError, SettingError, warn
from optrec._settings import categories_in
from optrec._table import Naming, Table, read_beside, read_table, read_vector

Interval: TypeAlias = Literal["function", "measurement"]

# Past so many rows a list or a frame is not worth converting to see whether it has a quick answer.
_FEW_ROWS = 100


class Fitted:
    """`columns` are those of X, and `naming` says what it called them. `is_vector` says that y had one dimension.

    `X` is its table, unless the model comes from a file.
    """

    def __init__(self, models: _native.Models, is_vector: bool, X: Table | None = None) -> None:
        layout: dict[str, Any] = models.layout() if X is None else {"columns": X.names, "naming": X.naming}
        self.columns: list[str] = layout["columns"]
        self.naming: Naming = layout["naming"]
        self.models, self.is_vector, self.is_loaded = models, is_vector, X is None
        # The library whose frame X was, and the labels that are no text by their names.
        self.library = "" if X is None else X.library
        self.labels = dict(zip(X.names, X.labels, strict=True)) if X and X.labels else {}
        first, *_ = summaries = models.facts()
        self.inputs: list[str] = first["inputs"]
        self.targets: list[str] = [summary["target"] for summary in summaries]
        self.rows: int = first["samples"] + first["left_out"]
        self.level: float = first["level"]
        self.level_column = _native.level_column(first["stated"]["noise"])
        self._categories = categories_in(schema := models.schema())
        self.kind: str | None = schema["kind"]
        self.has_exposure = "exposure" in schema

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_quick"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle of the first release knew only whether the columns had names."""
        naming = "text" if state.pop("is_named", False) else "none"
        usual = {"naming": naming, "is_loaded": False, "labels": {}, "has_exposure": False}
        vars(self).update(usual | {"level_column": state.pop("_level_column", None)} | state)

    def grown(self, models: _native.Models, rows: int) -> Self:
        """The same layout for models that have so many more rows."""
        other = copy.copy(self)
        other.models, other.rows = models, self.rows + rows
        return other

    @cached_property
    def _quick(self) -> _native.Quick | None:
        return _native.Quick.of(self.models) if self.is_vector and self.columns == self.inputs else None

    def quickly(self, question: Literal["values", "bounds", "gradients"], X: Any) -> Any:
        """The answer for a few rows of plain numbers that lie as in the fit, or None if they need a table."""
        if self._quick is None:
            return None
        if self.naming != "none":
            is_alike = type(X).__name__ == "DataFrame" and type(X).__module__.startswith(("pandas", "polars"))
            if not (is_alike and X.shape[0] <= _FEW_ROWS and list(X.columns) == self.columns):
                return None
            X = X.to_numpy()
        elif type(X) is list and len(X) <= _FEW_ROWS and all(type(row) is np.ndarray for row in X):
            X = np.array(X) if len({row.shape for row in X}) == 1 else None
        return getattr(self._quick, question)(X) if type(X) is np.ndarray else None

    @property
    def is_named(self) -> bool:
        return self.naming in ("text", "values")

    def query(self, X: Any, *, takes_inputs_alone: bool = False) -> Table:
        """X under the model's names. Columns without names are taken to lie as they did in the fit.

        A model from a file also takes just its inputs, in their order, since it may know of no other columns.
        """
        query, count = read_table(X), len(self.columns)
        if query.labels is not None and self.naming == "positions" and query.is_named:
            return query.renamed(f"x{int(name) + 1}" if name.isdecimal() else name for name in query.names)
        by_name = query if query.labels is None else query.renamed(map(str, query.labels))
        if query.naming != "none" and None not in map(by_name.find, self.inputs):
            return by_name
        if query.is_named and self.is_named:
            return query
        if query.kinds is not None and len(query.names) != len(self.inputs):
            raise DataError(f"the sites of X have {len(query.names)} inputs, but the model's are {self.inputs}")
        if query.kinds is not None:
            # The text of each row holds its sites, in days or hours where an input is a date or a time.
            return replace(query, names=self.inputs, sources=[np.full(query.rows, np.nan)] * len(self.inputs))
        if not query.is_named and len(query.names) != count:
            if len(query.names) == len(self.inputs) and (takes_inputs_alone or self.is_loaded):
                return query.renamed(self.inputs)
            # The command's model of x1 and x3 does not know how many columns its array had.
            if self.is_loaded and self.is_named and None not in map(query.find, self.inputs):
                return query
        # These are scikit-learn's words, which its checks and its users' warning filters match.
        if len(query.names) != count:
            raise DataError(f"X has {len(query.names)} features, but Regressor is expecting {count} features as input")
        if query.naming == "text":
            warn("X has feature names, but Regressor was fitted without feature names", UserWarning)
        elif self.naming == "text":
            message = "X does not have valid feature names, but Regressor was fitted with feature names"
            warn(message, UserWarning)
        return query.renamed(self.columns)

    def input_columns(self, query: Table) -> list[Column]:
        return [query.column(name, is_category=name in self._categories) for name in self.inputs]

    def level_columns(self, query: Table, noise_level: Any) -> list[Column]:
        """The column of the noise levels of new measurements, if there is one."""
        name = self.level_column
        if noise_level is None:
            return [] if name is None or query.find(name) is None else [query.column(name)]
        if name is None:
            raise SettingError("noise_level needs a model whose noise has a level for each row")
        return [read_vector(noise_level, "noise_level", query.rows)._replace(name=name)]

    def target_columns(self, query: Table, y: Any) -> list[Column]:
        """The targets in y, by name if it has theirs and else in order. With no y, those in the query."""
        known = query if y is None else read_beside(y, "y", query.rows)[0]
        if y is not None and not (known.is_named and None not in map(known.find, self.targets)):
            if len(known.names) != len(self.targets):
                raise DataError(f"y has {len(known.names)} columns, but the model's targets are {self.targets}")
            known = known.renamed(self.targets)
        return [known.column(name) for name in self.targets]

    def bases(self, table: dict[str, Any], interval: str | None, threads: int | None) -> list[str]:
        """What each target's bounds promise for a table as the library takes it."""
        if self.kind is None and table["kind"] is None:
            return self.models.bases(interval)
        return self.models.bases_at(table, interval, threads)

    def warn_of_new_labels(self, table: dict[str, Any]) -> None:
        for remark in self.models.new_labels(table) if self._categories else ():
            warn(remark)

    def warn_if_uncalibrated(self, table: dict[str, Any], interval: str | None, threads: int | None) -> None:
        if "uncalibrated" in self.bases(table, interval, threads):
            warn("these bounds are uncalibrated: the model's own, which rows left out could not check")
        elif beyond := max(self.models.unchecked(table, threads)):
            warn(f"the bounds are a guess for {beyond} of these rows, beyond anything that rows left out could check")

    def shaped(self, targets: Sequence[Floats]) -> Floats:
        """Each target's answers, with the targets along the second axis if y had one."""
        return targets[0] if self.is_vector else np.stack(targets, axis=1)
