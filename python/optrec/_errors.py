"""Why a problem, a query or a model is refused. Rows are counted from 1, as the command counts them."""

import re
import sys
import warnings
from pathlib import Path


class Error(ValueError):
    """Anything that optrec refuses. The figures in its message are attributes too, and survive pickling.

    `target` names the one at fault, if there are several.
    """

    target: str | None = None

    def __init__(self, message: str, **figures: object) -> None:
        super().__init__(message)
        vars(self).update(figures)
        # The library words its remedies for the command. What is in quotes is the user's own text.
        flags = re.findall(r'"(?:[^"\\]|\\.)*"|--([a-z]+)', message)
        for flag in dict.fromkeys(filter(None, flags)):
            self.add_note(f"In Python, --{flag} is the parameter {'model_class' if flag == 'class' else flag}.")


class SettingError(Error):
    """A parameter is misspelt, out of range, or does not go with the others."""


class DataError(Error):
    """The samples or the query cannot be used."""


class CellError(DataError):
    """One cell cannot be used. `row` and `column` say which."""

    row: int
    column: str

    @classmethod
    def at(cls, index: int, column: str, fault: str) -> "CellError":
        """The error for a row that is counted from 0."""
        return cls(f'row {index + 1}, column "{column}": {fault}', row=index + 1, column=column)


class TooLargeError(DataError):
    """The problem has a `count` of something that is past its `limit`."""

    count: int
    limit: int


class ContradictionError(DataError):
    """The data are proved to contradict the stated class, radius or noise."""


class RadiusTooSmallError(ContradictionError):
    """No function within the stated `radius` fits the data.

    None does below `least_radius`, which is proved. One was found at `enough_radius`, unless that is None.

    >>> import optrec
    >>> try:
    ...     optrec.Regressor("thin-plate", radius=1, noise="none").fit([[0], [1], [2]], [0, 1, 0])
    ... except optrec.RadiusTooSmallError as error:
    ...     print(f"{error.least_radius:.3f}")
    2.449
    """

    radius: float
    least_radius: float
    enough_radius: float | None


class ClashError(ContradictionError):
    """Two `rows` at one site have `values` further apart than the noise allows. They need `max:least_noise`."""

    rows: list[int]
    values: list[float]
    least_noise: float


class NoiseTooSmallError(ContradictionError):
    """Rows that share sites, such as `row`, scatter more than the noise allows.

    Its levels must be `factor` times as large. If there is only one level, that makes it `least_noise`.
    """

    row: int
    factor: float
    least_noise: float | None


class NumericalError(Error):
    """The equations cannot be solved in floating point."""


class OutOfMemoryError(Error, MemoryError):
    """There is no room for the bytes that the next step `needed`."""

    needed: int


class ModelFileError(Error):
    """A file is no model, is damaged, or comes from a later optrec."""


class OptrecWarning(UserWarning):
    """Something was left out of a fit, or bounds promise less than may be expected."""


def warn(message: str, category: type[Warning] = OptrecWarning) -> None:
    """Issue a warning from the line that called into this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
