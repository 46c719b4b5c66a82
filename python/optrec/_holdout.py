"""The rows that a fit leaves out together: `groups=` and `cv=`, as the library takes them."""

from itertools import islice
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from optrec._cells import Column, Floats
from optrec._errors import DataError, SettingError
from optrec._native import MOST_SPLITS
from optrec._table import read_vector

# The name under which a model keeps groups that were no column of X.
GROUPS = "`groups`"


def group_column(groups: Any, rows: int) -> Column:
    """Labels, which are never taken for an input."""
    _, _, cells = read_vector(groups, "groups", rows, is_category=True)
    labels = cells if isinstance(cells, list) else ["" if np.isnan(cell) else repr(cell) for cell in cells.tolist()]
    return Column(GROUPS, "labels", labels)


def splits_of(cv: Any, y: Any, groups: Any, rows: int) -> list[Floats] | Column:
    """For each split, 1 where a row is fitted and -1 where it is left out. Very many that part the rows are groups."""
    try:
        splits = iter(check_cv(cv).split(np.zeros((rows, 1)), y, groups))
        first = list(islice(splits, MOST_SPLITS + 1))
        if len(first) <= MOST_SPLITS:
            return [_marks(kept, held, rows) for kept, held in first] or [np.zeros(rows)]
        labels = np.full(rows, -1)
        for label, (kept, held) in enumerate(split for some in (first, splits) for split in some):
            if not _marks(kept, held, rows).all() or (labels[held] >= 0).any():
                raise ValueError(f"more than {MOST_SPLITS} splits must leave out each row once, and fit all the others")
            labels[held] = label
    except IndexError as error:
        raise DataError(f"cv names a row that X lacks: {error}") from None
    except (TypeError, ValueError) as error:
        raise SettingError(f"cv cannot split these rows: {error}") from None
    return Column(GROUPS, "labels", list(map(str, labels)))


def _marks(kept: Any, held: Any, rows: int) -> Floats:
    marks = np.zeros(rows)
    marks[kept] = 1
    if marks[held].any():
        raise ValueError("a split fits a row that it also leaves out")
    marks[held] = -1
    return marks
