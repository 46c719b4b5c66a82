"""What the parts of `Regressor` share."""

from importlib import import_module
from typing import Any

from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from optrec._cells import Column
from optrec._fitted import Fitted
from optrec._settings import kind_of, notation_of
from optrec._table import Table


class Base:
    """Holds the fit, and turns a query into the table that the library takes."""

    seed: int
    threads: int | None
    _fit: Fitted

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def _fitted(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call `fit` first")
        return self._fit

    def _table(self, query: Table, *others: Column) -> dict[str, Any]:
        """A query's inputs, its kinds and these other columns, as the library takes a table."""
        kinds = query.kind_columns(kind_of(self) or self._fit.kind, self._fit.inputs)
        columns = [*self._fit.input_columns(query), *kinds, *others]
        table = {"columns": columns, "kind": kinds[0].name if kinds else None, **notation_of(self)}
        self._fit.warn_of_new_labels(table)
        return table

    def _levelled(self, X: Any, noise_level: ArrayLike | None = None) -> dict[str, Any]:
        """The same with the noise level or the exposure of each row, if it has one."""
        query = self._fitted().query(X)
        return self._table(query, *self._fit.level_columns(query, noise_level))

    def _test_table(self, X: Any, y: Any, noise_level: ArrayLike | None) -> dict[str, Any]:
        """The same for rows whose targets are known."""
        fitted = self._fitted()
        query = fitted.query(X)
        return self._table(query, *fitted.level_columns(query, noise_level), *fitted.target_columns(query, y))


def needed(package: str, extra: str) -> Any:
    """A package that one of optrec's extras installs."""
    try:
        return import_module(package)
    except ImportError as cause:
        raise ImportError(f"this needs {package}, which optrec's extra [{extra}] installs") from cause
