"""Gathers X, y and the weights into the one table that the library learns from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optrec import _native
from optrec._arguments import column_names, periods, place_names
from optrec._cells import Column, Floats
from optrec._errors import CellError, DataError, SettingError
from optrec._holdout import group_column, splits_of
from optrec._settings import kind_of
from optrec._table import Table, apart, read_beside, read_vector

# The name under which a model keeps its weights, as noise levels.
WEIGHT_LEVELS = "1/sqrt(sample_weight)"


@dataclass
class Samples:
    """The columns of a fit, and the fields of the library's `Selection`, which give each its part."""

    columns: list[Column]
    parts: dict[str, Any]
    noise: str
    is_vector: bool
    kind: str | None
    is_used: NDArray[np.bool_] | bool = True

    @property
    def weightless(self) -> int:
        """How many rows have the weight 0."""
        return int(np.logical_not(self.is_used).sum())

    def weigh(self, sample_weight: Any, rows: int) -> None:
        """Make a row of weight w count as w copies of it."""
        _, kind, weights = read_vector(sample_weight, "sample_weight", rows)
        if kind not in ("numbers", "booleans") or isinstance(weights, list):
            raise DataError(f"sample_weight must hold numbers, not {kind}")
        if faults := np.flatnonzero(~np.isfinite(weights) | (weights < 0)).tolist():
            raise CellError.at(faults[0], "sample_weight", f"{weights[faults[0]]} is negative or not finite")
        is_used = weights > 0
        if not is_used.any():
            raise DataError("every sample_weight is zero, so there are no rows to learn from")
        # A gap leaves the row out, and keeps the numbers by which errors name the other rows.
        self.columns = [c.blanked(~is_used) if c.name in self.parts["targets"] else c for c in self.columns]
        self.is_used = is_used
        # Copies of a row say no more about a bound on each error than the row does.
        if (weights[is_used] == 1).all() or self.noise == "none" or self.noise.startswith("max:"):
            return
        if self.noise != "auto":
            raise SettingError(
                f'sample_weight and the noise "{self.noise}" both say how noisy a row is: drop the weights, and give '
                'each row its own level, as with noise="sd:error" and fit(X, y, noise_level=errors)'
            )
        self.columns.append(Column(WEIGHT_LEVELS, "numbers", np.where(is_used, weights, 1) ** -0.5))
        self.noise, self.parts["levels"] = f"auto:{WEIGHT_LEVELS}", WEIGHT_LEVELS

    def add_slopes(self, gradients: Any, table: Table) -> None:
        """Add a row for each slope that is known, at the site of the row that it came with."""
        if self.kind is not None:
            raise SettingError("gradients go with rows of values: where rows have kinds, give slopes as rows too")
        targets, parts = self.parts["targets"], self.parts
        if parts["lonlat"] or parts["periodic"]:
            raise SettingError("gradients take neither lonlat nor periodic")
        others = [*targets, *parts["group"], parts["levels"], parts["exposure"]]
        labelled = [*parts["categories"], *(own.name for own in self.columns if own.kind == "labels")]
        inputs = [name for name in parts["inputs"] or table.names if name not in others + labelled]
        shape = (table.rows, len(inputs)) if self.is_vector else (table.rows, len(targets), len(inputs))
        is_clear = inputs == sorted(inputs, key=table.place)
        if hasattr(gradients, "columns") and self.is_vector:
            given = read_beside(gradients, "gradients", table.rows)[0]
            if given.naming == "text" and table.is_named:
                inputs = [
                    table.names[table.place(own if table.find(own) is not None else own.removeprefix("d_"))]
                    for own in given.names
                ]
                shape, is_clear = (table.rows, len(inputs)), True
        if not is_clear:
            raise SettingError("gradients could follow the order of X or that of inputs: put those in one order")
        try:
            slopes: Floats = np.ma.filled(np.ma.asarray(gradients, dtype=float), np.nan)
        except (TypeError, ValueError) as error:
            raise DataError(f"gradients must hold numbers: {error}") from None
        if slopes.shape != shape and not (len(inputs) == 1 and slopes.shape == shape[:-1]):
            raise DataError(f"gradients has the shape {slopes.shape}, but slopes along {inputs} have {shape}")
        slopes = slopes.reshape(table.rows, len(targets), len(inputs))
        for row, _, axis in np.argwhere(np.isinf(slopes))[:1].tolist():
            raise CellError.at(row, "gradients", f"the slope along {inputs[axis]} is infinite")
        rows, axes = np.nonzero(~np.isnan(slopes).all(axis=1) & np.reshape(self.is_used, (-1, 1)))
        order = np.r_[np.arange(table.rows), rows]
        own = dict(zip(targets, slopes[rows, :, axes].T, strict=True))
        self.columns = [c.followed_by(own[c.name]) if c.name in own else c.at(order) for c in self.columns]
        self.kind = apart(["kind"], [*table.names, *targets])[0]
        self.columns.append(Column(self.kind, "text", ["value"] * table.rows + [f"d:{inputs[k]}" for k in axes]))
        parts["splits"] = [marks[order] for marks in parts["splits"]]


def gather(estimator: Any, table: Table, y: Any, noise: str, noise_level: Any, groups: Any) -> Samples:
    """The columns that the estimator's parameters give a part. One that comes beside X replaces its namesake in X."""
    inputs, targets, categories, group, forecast, exposure = (
        column_names(name, getattr(estimator, name))
        for name in ("inputs", "target", "categories", "group", "forecast", "exposure")
    )
    lonlat = place_names(estimator.lonlat)
    for name, own in ("forecast", forecast), ("exposure", exposure):
        if len(own) > 1:
            raise SettingError(f"{name} names one column of X, not {own!r}")
    levels, is_vector = _native.level_column(noise), len(targets) == 1
    kind, beside = kind_of(estimator), table.kind_columns(None, [])
    if beside:
        kind, inputs = beside[0].name, table.names
    if y is not None:
        given, is_vector = read_beside(y, "y", table.rows)
        if targets and len(targets) != len(given.names):
            raise SettingError(f"target names {len(targets)} columns, but y has {len(given.names)}")
        targets = targets or apart(given.names, [*table.names, *(column.name for column in beside), levels or ""])
        beside += map(given.renamed(targets).column, targets)
    if noise_level is not None:
        if levels is None:
            raise SettingError(f'noise_level needs a noise that names it, such as "sd:error", not "{noise}"')
        beside.append(read_vector(noise_level, "noise_level", table.rows)._replace(name=levels))
    others = [*lonlat, *categories, *targets, *group, *forecast, *exposure, *filter(None, [levels, kind])]
    held, splits = _left_out(estimator.cv, y, groups, table.rows)
    if (held or splits) and (group or forecast):
        raise SettingError(
            "group and forecast name columns that say which rows are left out, so they take no groups or cv"
        )
    if held:
        beside, group = [*beside, held], [held.name]

    outside = [column.name for column in beside]
    others += [column.name for column in table.kind_columns(kind, inputs)]
    named = [table.names[table.place(name)] for name in [*inputs, *others] if name not in outside]
    labelled = {table.names[table.place(name)] for name in categories}
    used = [name for name in dict.fromkeys(named if inputs else table.names) if name not in outside]
    columns = [table.column(name, is_category=name in labelled) for name in used] + beside
    if y is None:
        targets = [table.names[table.place(name)] for name in targets]
    parts = {
        "targets": targets,
        "inputs": inputs or None,
        "levels": levels,
        "exposure": next(iter(exposure), None),
        "lonlat": lonlat or None,
        "categories": categories,
        "periodic": periods(estimator.periodic),
        "group": group,
        "forecast": next(iter(forecast), None),
        "splits": splits,
    }
    return Samples(columns, parts, noise, is_vector, kind)


def _left_out(cv: Any, y: Any, groups: Any, rows: int) -> tuple[Column | None, list[Floats]]:
    """The column of groups, or else the splits, by which rows are left out together; or neither."""
    held = None if groups is None else group_column(groups, rows)
    found = held if cv is None else splits_of(cv, y, groups, rows)
    return (None, found) if isinstance(found, list) else (found, [])
