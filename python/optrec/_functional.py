"""Linear measurements as values. Each only writes its text: the library reads it, and does the mathematics."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

from optrec._errors import DataError

Point = tuple[float, ...]


class _Term(NamedTuple):
    name: str
    ends: tuple[Point, ...]
    weight: float = 1.0

    def __str__(self) -> str:
        places = ":".join("/".join(map(_text, end)) for end in self.ends)
        factor = "" if abs(self.weight) == 1 else f"{_text(abs(self.weight))}*"
        return f"{'-' if self.weight < 0 else '+'} {factor}{self.name}({places})"


@dataclass(frozen=True, repr=False)
class Functional:
    """A linear measurement of the function: a value, a slope, a mean, or any weighted sum of those.

    A list of them can stand for X, as data and as a query. They add, subtract, and multiply or divide by numbers. A
    site is a number for each input, in the order of the inputs; a lone number will do for one input.

    >>> import optrec
    >>> cells = [Functional.mean(a, a + 1) for a in range(4)]
    >>> model = optrec.Regressor("thin-plate", noise="none").fit(cells, [1, 3, 5, 7])
    >>> rise = Functional.value(3) - Functional.value(0.5)
    >>> model.predict([rise, Functional.slope(2, axis=0), 4 * Functional.mean(0, 4)]).round(6)
    array([ 5.,  2., 16.])
    >>> print(rise / 2)
    0.5*value(3) - 0.5*value(0.5)
    """

    _terms: tuple[_Term, ...]

    # So that a NumPy number on the left leaves the product to this class.
    __array_ufunc__ = None

    @classmethod
    def value(cls, site: Any) -> "Functional":
        """The value at a site."""
        return cls._of("value", site)

    @classmethod
    def slope(cls, site: Any, axis: int) -> "Functional":
        """The slope at a site along the input in this place, counted from 0."""
        point = _point(site)
        if not isinstance(axis, Integral) or not 0 <= axis < len(point):
            raise DataError(f"axis is the place of an input, from 0 to {len(point) - 1}, not {axis!r}")
        return cls._of(f"d{axis + 1}", point)

    @classmethod
    def mean(cls, corner: Any, opposite: Any) -> "Functional":
        """The mean over the box with these opposite corners. A side may have no width."""
        return cls._of("mean", corner, opposite)

    @classmethod
    def line(cls, start: Any, end: Any) -> "Functional":
        """The mean along the segment with these ends."""
        return cls._of("line", start, end)

    @classmethod
    def _of(cls, name: str, *ends: Any) -> "Functional":
        return cls((_Term(name, tuple(map(_point, ends))),))

    def __post_init__(self) -> None:
        if len(counts := {len(end) for term in self._terms for end in term.ends}) != 1:
            raise DataError(f"the sites of one measurement need the same number of inputs, not {sorted(counts)}")

    @property
    def site(self) -> Point:
        """Where its first term starts."""
        return self._terms[0].ends[0]

    def __add__(self, other: "Functional") -> "Functional":
        return Functional(self._terms + other._terms) if isinstance(other, Functional) else NotImplemented

    def __radd__(self, other: int) -> "Functional":
        """`sum` starts from 0."""
        return self if other == 0 else NotImplemented

    def __sub__(self, other: "Functional") -> "Functional":
        return self + -other if isinstance(other, Functional) else NotImplemented

    def __neg__(self) -> "Functional":
        return self * -1

    def __mul__(self, factor: float) -> "Functional":
        if not isinstance(factor, Real):
            return NotImplemented
        return self._weighted(term.weight * float(factor) for term in self._terms)

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "Functional":
        if not isinstance(divisor, Real):
            return NotImplemented
        return self._weighted(term.weight / float(divisor) for term in self._terms)

    def _weighted(self, weights: Iterable[float]) -> "Functional":
        terms = tuple(term._replace(weight=weight) for term, weight in zip(self._terms, weights, strict=True))
        if not all(math.isfinite(term.weight) for term in terms):
            raise DataError(f"the weights of {self} must stay finite")
        return Functional(terms)

    def __str__(self) -> str:
        """The text that a column of kinds can hold."""
        text = " ".join(map(str, self._terms))
        return text[2:] if text[0] == "+" else f"-{text[2:]}"

    def __repr__(self) -> str:
        return f"<Functional {self}>"


def _point(site: Any) -> Point:
    numbers = tuple(site) if isinstance(site, Iterable) and getattr(site, "shape", None) != () else (site,)
    if not numbers or not all(isinstance(x, Real) and math.isfinite(x) for x in numbers):
        raise DataError(f"a site is a finite number for each input, not {site!r}")
    return tuple(map(float, numbers))


def _text(number: float) -> str:
    return repr(number).removesuffix(".0")
