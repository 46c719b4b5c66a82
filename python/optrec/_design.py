"""Where to measure next: a request in the library's terms, and its sites in the user's."""

import narwhals as nw

from optrec._table import Table


class Design:
    """The part of `Regressor` that says where to measure next."""


def library_of(table: Table) -> str:
    """The name of the library whose frame a table was, or "" if it was none."""
    first = table.sources[0]
    return str(first.implementation) if isinstance(first, nw.Series) else ""
