"""Settings as typed objects. Each only writes its spec: the library reads it, and judges it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, ClassVar, Literal

from optrec import _native
from optrec._errors import SettingError


def spec_text(value: object) -> str:
    """A value as a spec writes it: a number with every digit, and a list as 0.3/0.5."""
    if isinstance(value, Real) and not isinstance(value, Integral):
        return repr(float(value))
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return "/".join(map(spec_text, value))
    return str(value)


@dataclass(frozen=True, repr=False)
class _Spec:
    _setting: ClassVar[str]
    _name: ClassVar[str]

    def __post_init__(self) -> None:
        for key, value in self._stated().items():
            if isinstance(value, Iterable) and not isinstance(value, str):
                object.__setattr__(self, key, tuple(value))  # So that specs compare and hash.
        _native.read_settings({self._setting: str(self)})

    def _stated(self) -> dict[str, object]:
        names = (key.name for key in sorted(fields(self), key=lambda key: bool(key.kw_only)))
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in self._stated().items())})"


class _Keyed(_Spec):
    def __str__(self) -> str:
        keys = ",".join(f"{key}={spec_text(value)}" for key, value in self._stated().items())
        return f"{self._name}:{keys}" if keys else self._name


@dataclass(frozen=True, repr=False)
class ModelClass(_Keyed):
    """What is known of the function. `str` gives the spec, and a key left as None is estimated or chosen.

    `a | b` is the `Union` of two classes, in which each has its own `radius`.
    """

    _setting = "class"
    radius: float | None = field(default=None, kw_only=True)

    def __or__(self, other: "str | ModelClass") -> "Union":
        return Union(self, other)

    def __ror__(self, other: str) -> "Union":
        return Union(other, self)

    def _tables(self) -> list[Any]:
        """Its tables of functions that are in memory."""
        return []


@dataclass(frozen=True, repr=False)
class Matern(ModelClass):
    """The native space of a Matérn kernel with k(x, x) = 1, scaled as scikit-learn's `Matern`.

    `nu` is 0.5, 1.5, 2.5, 3.5 or `math.inf`, the Gaussian kernel. `length` is one number, or one for each input, in
    the inputs' own units. The `trend` costs no norm.

    >>> str(Matern(nu=1.5, length=[0.3, 0.5]))
    'matern:nu=1.5,length=0.3/0.5'
    """

    _name = "matern"
    nu: float | None = None
    length: float | Sequence[float] | None = None
    trend: Literal["none", "constant", "linear"] | None = None


@dataclass(frozen=True, repr=False)
class ThinPlate(ModelClass):
    """Functions of one to three inputs, normed by the root of their bending energy over the whole space.

    >>> str(ThinPlate())
    'thin-plate'
    """

    _name = "thin-plate"


@dataclass(frozen=True, repr=False)
class Lipschitz(ModelClass):
    """Functions with |f(a) - f(b)| ≤ radius · |a - b| ** exponent, in Euclidean distance.

    With `slopes`, the slope along each input is at most the radius times its own figure.

    >>> str(Lipschitz(exponent=0.5)), str(Lipschitz(slopes=[3, 0.002]))
    ('lipschitz:exponent=0.5', 'lipschitz:slopes=3/0.002')
    """

    _name = "lipschitz"
    exponent: float | None = None
    slopes: Sequence[float] | None = None


@dataclass(frozen=True, repr=False)
class Sobolev(ModelClass):
    """Functions normed by the L_p norm, over the domain, of their derivatives of this `order`.

    The order is 1 or 2, or up to 4 with p infinite, which takes any number of inputs.
    `norm="full"` adds the lower orders and the function itself.

    >>> str(Sobolev(order=1, p=2))
    'sobolev:order=1,p=2'
    """

    _name = "sobolev"
    order: int | None = None
    p: float | None = None
    norm: Literal["semi", "full"] | None = None


@dataclass(frozen=True, repr=False)
class Besov(ModelClass):
    """Functions normed by their multilevel spline coefficients, with the domain mapped to the unit cube.

    >>> str(Besov(order=1.5, p=1, q=1))
    'besov:order=1.5,p=1,q=1'
    """

    _name = "besov"
    order: float | None = None
    p: float | None = None
    q: float | None = None


@dataclass(frozen=True, repr=False)
class Variation(ModelClass):
    """ReLU networks of any width, normed by the sum of their outer weights, with inner weights of length 1.

    >>> str(Variation())
    'variation'
    """

    _name = "variation"


class _Tabled(ModelClass):
    """A class whose key `_key` is a table of functions, or the path of one."""

    _key: ClassVar[str] = "file"

    def _stated(self) -> dict[str, object]:
        stated = super()._stated()
        if self._key in stated:
            stated[self._key] = _native.IN_MEMORY if self._tables() else os.fspath(getattr(self, self._key))
        return stated

    def _tables(self) -> list[Any]:
        table = getattr(self, self._key)
        return [] if isinstance(table, str | os.PathLike | None) else [table]

    def __eq__(self, other: object) -> bool:
        """Tables in memory are the same only if they are one object."""
        if not isinstance(other, _Tabled):
            return NotImplemented
        return str(self) == str(other) and [*map(id, self._tables())] == [*map(id, other._tables())]

    def __hash__(self) -> int:
        return hash(str(self))


@dataclass(frozen=True, repr=False, eq=False)
class Near(_Tabled):
    """Any functions, normed by their distance from the polynomials of a `degree` or from the span of a `basis`.

    The first is the largest distance over the domain, and the second the root mean square over the rows of the basis,
    which is a table as for `Hull`.

    >>> str(Near(degree=3)), str(Near(basis="modes.csv"))
    ('near:degree=3', 'near:basis=modes.csv')
    """

    _name = "near"
    _key = "basis"
    degree: int | None = None
    basis: Any = None


@dataclass(frozen=True, repr=False, eq=False)
class Set(_Tabled):
    """The function is one of those in a table, which is as for `Hull`. It takes no radius.

    >>> str(Set("runs.csv"))
    'set:file=runs.csv'
    """

    _name = "set"
    file: Any


@dataclass(frozen=True, repr=False, eq=False)
class Hull(_Tabled):
    """The function is a weighted mean of those in a table. It takes no radius.

    `file` is a path, a frame or an array: the input columns, then a column for each function. Sites and queries are
    among its rows.

    >>> import optrec
    >>> runs = [[0, 0.0, 4.0], [1, 1.0, 9.0]]
    >>> optrec.Regressor(Hull(runs), noise="none").fit([[0]], [1]).predict([[1]]).round(4)
    array([3.])
    """

    _name = "hull"
    file: Any


@dataclass(frozen=True, repr=False, init=False)
class Union(ModelClass):
    """The function lies in at least one of these classes. A list of classes means the same.

    >>> str(Lipschitz(radius=2) | ThinPlate(radius=9))
    'lipschitz:radius=2 | thin-plate:radius=9'
    """

    members: tuple[str | ModelClass, ...] = ()

    def __init__(self, *members: str | ModelClass) -> None:
        if not members or not all(isinstance(member, str | ModelClass) for member in members):
            raise SettingError(f"a union takes one or more classes, each a spec or a ModelClass, not {members!r}")
        each = (member.members if isinstance(member, Union) else [member] for member in members)
        object.__setattr__(self, "members", tuple(member for some in each for member in some))
        self.__post_init__()

    def _tables(self) -> list[Any]:
        return [table for member in self.members if isinstance(member, ModelClass) for table in member._tables()]

    def __str__(self) -> str:
        return " | ".join(map(str, self.members))

    def __repr__(self) -> str:
        return f"Union({', '.join(map(repr, self.members))})"


class Space(_Keyed):
    """Where a fit is sought. `str` gives the spec, and a `width` left as None is chosen."""

    _setting = "space"


@dataclass(frozen=True, repr=False)
class Relu(Space):
    """Sums of max(a · x + b, 0).

    >>> str(Relu(width=20))
    'relu:width=20'
    """

    _name = "relu"
    width: int | None = None


@dataclass(frozen=True, repr=False)
class Sigmoid(Space):
    """Sums of 1 / (1 + exp(-(a · x + b))).

    >>> str(Sigmoid())
    'sigmoid'
    """

    _name = "sigmoid"
    width: int | None = None


@dataclass(frozen=True, repr=False)
class Affine(Space):
    """Sums of φ(A x + b), each with a square matrix of its own. The `generator` φ is Gaussian unless stated.

    >>> str(Affine("bump", width=8))
    'affine:generator=bump,width=8'
    """

    _name = "affine"
    generator: Literal["gaussian", "rational", "logistic", "bump"] | None = None
    width: int | None = None


@dataclass(frozen=True, repr=False)
class Rbf(Space):
    """Sums of radial terms with free centres and sizes. Only the polynomial `generator` has a `degree`.

    >>> str(Rbf("polynomial", degree=5))
    'rbf:generator=polynomial,degree=5'
    """

    _name = "rbf"
    generator: Literal["gaussian", "rational", "logistic", "bump", "polynomial"] | None = None
    width: int | None = None
    degree: int | None = None


class Loss(_Keyed):
    """What a fit minimises. `str` gives the spec."""

    _setting = "loss"


@dataclass(frozen=True, repr=False)
class LeastSquares(Loss):
    """Maiorov's estimator: the network with the least misfit.

    Its values stay within ±`bound` and its parameters within ±`weights`. A `smoothness` r sets its width to
    m ** (d / (2 r + d)) for m rows of d inputs.

    >>> str(LeastSquares(bound=1, smoothness=2))
    'least-squares:bound=1,smoothness=2'
    """

    _name = "least-squares"
    bound: float | None = None
    weights: float | None = None
    smoothness: float | None = None


@dataclass(frozen=True, repr=False)
class Distance(Loss):
    """`tau` times the misfit, plus the largest distance from the class. It needs a radius, or a class that takes none.

    >>> str(Distance(tau=0.5))
    'distance:tau=0.5'
    """

    _name = "distance"
    tau: float | None = None


class Noise(_Spec):
    """What is known of the errors. `str` gives the spec. A `level` is a number, or the name of a column of them."""

    _setting = "noise"

    def __post_init__(self) -> None:
        if any(isinstance(level, Iterable) and not isinstance(level, str) for level in self._stated().values()):
            raise SettingError('a level for each row is named, as in SdNoise("error"), and given to fit as noise_level')
        super().__post_init__()

    def __str__(self) -> str:
        return ":".join([self._name, *map(spec_text, self._stated().values())])


@dataclass(frozen=True, repr=False)
class NoNoise(Noise):
    """The values are exact.

    >>> str(NoNoise())
    'none'
    """

    _name = "none"


@dataclass(frozen=True, repr=False)
class MaxNoise(Noise):
    """No error is larger than its level.

    >>> str(MaxNoise(0.1))
    'max:0.1'
    """

    _name = "max"
    level: float | str


@dataclass(frozen=True, repr=False)
class RmsNoise(Noise):
    """The errors, each divided by its level, have a root mean square of at most 1.

    >>> str(RmsNoise(0.1))
    'rms:0.1'
    """

    _name = "rms"
    level: float | str


@dataclass(frozen=True, repr=False)
class SdNoise(Noise):
    """The errors are independent and Gaussian, with their levels as standard deviations.

    >>> str(SdNoise("error"))
    'sd:error'
    """

    _name = "sd"
    level: float | str
