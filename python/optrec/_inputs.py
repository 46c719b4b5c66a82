"""The inputs of a function that is being minimised: amounts, whole numbers and labels."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from optrec._arguments import domain_text
from optrec._cells import Column, Floats
from optrec._design import suggest
from optrec._errors import SettingError
from optrec._table import unnamed


class Inputs:
    """A side of a domain is a pair of ends, a `range` of whole numbers, or labels. A site holds a label's place."""

    def __init__(self, domain: Any) -> None:
        sides = list(domain) if isinstance(domain, list | tuple) else []
        self.choices = {k: side for k, side in enumerate(sides) if isinstance(side, range) or _are_labels(side)}
        for k, side in self.choices.items():
            if isinstance(side, range) and (side.step != 1 or len(side) < 2):
                raise SettingError(f"x{k + 1} takes a range of two or more whole numbers in steps of 1, not {side!r}")
            if not isinstance(side, range) and len({own.strip().lower() for own in side} - {""}) != len(side):
                raise SettingError(f"the labels of x{k + 1} must differ by more than case, and not be empty: {side!r}")
        self.labels = {k: list(side) for k, side in self.choices.items() if not isinstance(side, range)}
        self.whole = [f"x{k + 1}" for k in self.choices if k not in self.labels]
        places = {k: range(len(side)) if k in self.labels else side for k, side in self.choices.items()}
        # Rounding down a site of this box gives each choice an equal share.
        self._box = [(places[k].start, places[k].stop) if k in places else side for k, side in enumerate(sides)]
        self._box = self._box if places else domain
        ends = [None if k in self.labels else (own[0], own[-1]) for k, own in enumerate(sides)] if places else domain
        self.domain = domain_text("domain", ends)
        centre = suggest(1, self._box)
        if centre.dtype != float:
            raise SettingError("minimize takes no dates: for those, call `Regressor.suggest` in a loop of your own")
        self.names = unnamed(centre.shape[1])
        self.size = math.prod(map(len, places.values())) if len(places) == len(self.names) else math.inf

    def design(self, count: int, seed: int) -> list[list[float]]:
        """A Latin hypercube."""
        sites = suggest(count, self._box, seed=seed)
        sites[:, list(self.choices)] //= 1
        return sites.tolist()  # type: ignore[no-any-return]

    def holds(self, sites: Floats) -> Any:
        """Whether each site lies in the domain, if that is a box."""
        inside = np.ones(len(sites), dtype=bool)
        for cells, side in zip(sites.T, self.domain.split(","), strict=False):
            with suppress(ValueError):
                low, high = map(float, side.split(":"))
                inside &= (low <= cells) & (cells <= high)
        return inside

    def form(self, site: list[float]) -> Any:
        """A site as the function takes it: an array of numbers, or of objects if it has a label."""
        if not self.labels:
            return np.array(site)
        cells = {k: self.labels[k][int(site[k])] if k in self.labels else int(site[k]) for k in self.choices}
        return np.array([cells.get(k, x) for k, x in enumerate(site)], dtype=object)

    def forms(self, sites: Floats) -> Any:
        return np.reshape(list(map(self.form, sites.tolist())), sites.shape)

    def table(self, sites: Floats) -> dict[str, Any]:
        """Sites as the library takes a table, where a label's place is its text."""
        columns = [
            Column(name, "labels", [str(int(x)) for x in cells]) if k in self.labels else Column(name, "numbers", cells)
            for k, (name, cells) in enumerate(zip(self.names, np.ascontiguousarray(sites.T), strict=True))
        ]
        return {"columns": columns, "missing": [], "decimal": None, "dates": None}

    def sample(self) -> dict[str, Any]:
        """A table that shows the type and the labels of each input."""
        rows = np.arange(max([2, *map(len, self.labels.values())]), dtype=float)[:, None]
        return self.table(rows % [len(self.labels.get(k, rows)) for k in range(len(self.names))])


def _are_labels(side: object) -> bool:
    return isinstance(side, list | tuple) and bool(side) and all(isinstance(own, str) for own in side)
