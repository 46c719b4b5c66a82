"""A result that reads as words and as figures."""

import html
from collections.abc import Iterator, Mapping
from typing import Any


class Report(Mapping[str, Any]):
    """A summary, a set of scores or a certificate.

    It prints as the command prints it. Its keys, which are attributes too, are those of the command's `--json`.

    >>> import optrec
    >>> summary = optrec.Regressor("thin-plate", noise="none").fit([[0], [1], [2]], [0, 1, 0]).summary()
    >>> summary.samples, summary["class"]
    (3, 'thin-plate')
    """

    def __init__(self, fields: dict[str, Any], words: str) -> None:
        self._fields, self._words = fields, words.rstrip("\n")

    def __getitem__(self, key: str) -> Any:
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __getattr__(self, name: str) -> Any:
        # Unpickling asks for private names before there are any fields.
        if name.startswith("_") or name not in self._fields:
            raise AttributeError(f"this report has no {name!r}")
        return self._fields[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields]

    def __repr__(self) -> str:
        return self._words

    def _repr_html_(self) -> str:
        return as_html(self._words)


def as_html(text: str) -> str:
    """Text for a notebook to show as it is. MathJax leaves `pre` alone, so a $ in a column's name stays one."""
    return f'<pre style="white-space: pre-wrap">{html.escape(text)}</pre>'
