"""Where to measure next: a request in the library's terms, and its sites in the user's."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any, TypedDict, Unpack

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from optrec import _native
from optrec._arguments import Domain, column_names, domain_text, finite_number, place_names, thread_count, whole_number
from optrec._base import Base
from optrec._errors import SettingError
from optrec._report import Report
from optrec._table import read_table


class SuggestOptions(TypedDict, total=False):
    """The keywords of `Regressor.suggest`, which are the flags of `optrec suggest`."""

    until: float | None
    candidates: Any
    pending: Any
    failed: Any
    domain: Domain | None
    target: str | None


class Plan(Report):
    """Suggested `sites`, and what they will do to the bounds. It prints as the command's remark does.

    `before`, `after` and `with_pending` each describe the half-width of the function's bounds over the domain: the
    largest that a search `found`, a bound on it that is `proved` or else None, and the `typical` one. `rows` holds the
    place of each site among the candidates, counted from 0.
    """

    def __init__(self, suggested: Any, candidates: Any, library: str | None) -> None:
        columns, (fields, words) = suggested
        super().__init__(fields, words)
        self.sites = _as_table(columns, library) if candidates is None else _rows_of(candidates, fields["rows"])


class Design(Base):
    """The part of `Regressor` that says where to measure next."""

    def suggest(self, n: int | None = None, **options: Unpack[SuggestOptions]) -> Any:
        """The n sites whose measurement narrows the bounds most, as `optrec suggest` gives them.

        They lower the largest half-width if the model has a radius, and the mean error if not. Each allows for the
        others, and none repeats a site that is measured, pending or failed. They come as X did, in an array or a frame,
        with a column for each input. `plan` also says what they will do to the bounds.

        Parameters
        ----------
        n : int, optional
            How many sites.
        until : float, optional
            In place of n: enough sites to bring the largest half-width down to this, whatever they show. It needs a
            radius.
        candidates : array or frame, optional
            Rows to choose among. Those chosen are returned with all their columns.
        pending : array or frame, optional
            Sites that are under way or have failed. The batch keeps away from them, and no promise counts on them.
        failed : array or frame, optional
            Sites that cannot be measured. Places nearer to one of them than to a measured site are given up.
        domain : str, sequence of (low, high), path or GeoJSON, optional
            The box or the polygons in which the error matters; by default the model's.
        target : str, optional
            Whose bounds to narrow, if there are several targets.

        Examples
        --------
        >>> import optrec
        >>> model = optrec.Regressor("lipschitz", radius=1, noise="none").fit([[0], [3]], [0, 0])
        >>> np.sort(model.suggest(2), axis=0).round(1)
        array([[1.],
               [2.]])
        """
        return self.plan(n, **options).sites

    def plan(self, n: int | None = None, **options: Unpack[SuggestOptions]) -> Plan:
        """The `sites` of `suggest`, with the half-width of the bounds `before` and `after` they are measured.

        >>> import optrec
        >>> plan = optrec.Regressor("lipschitz", radius=1, noise="none").fit([[0], [3]], [0, 0]).plan(until=0.2)
        >>> len(plan.sites), plan.after["proved"] <= 0.2
        (7, True)
        """
        if unknown := sorted(options.keys() - SuggestOptions.__optional_keys__):
            raise TypeError(f"suggest takes no keyword {unknown[0]!r}")
        fitted, candidates = self._fitted(), options.get("candidates")

        def read(sites: Any) -> dict[str, Any]:
            # An array that was suggested has only the inputs, even if X had other columns.
            return self._table(fitted.query(sites, takes_inputs_alone=True))

        lists = [candidates, options.get("pending"), options.get("failed")]
        asked = _request(n, options.get("until"), lists, read, options.get("domain"), self.seed)
        suggested = _native.suggest(fitted.models, options.get("target"), asked, thread_count(self.threads))
        columns, report = suggested
        if not fitted.is_named and len(columns) == len(fitted.columns):
            # An array has no names, so its columns must lie as the model will read them.
            columns = sorted(columns, key=lambda column: fitted.columns.index(column[0]))
        plan = Plan((columns, report), candidates, fitted.library if fitted.is_named else None)
        if fitted.naming == "values" and fitted.labels and candidates is None:
            plan.sites.columns = [fitted.labels[name] for name, *_ in columns]
        return plan


def _request(
    n: int | None, until: float | None, lists: Sequence[Any], read: Callable[[Any], object], domain: Any, seed: int
) -> dict[str, Any]:
    """The library's request. `lists` are the candidates and the sites pending and failed, which `read` makes tables."""
    if (n is None) == (until is None):
        raise SettingError("state either n, the number of sites, or until, the half-width that they are to reach")
    candidates, *aside = lists
    # A list of runs under way is often empty, and then has no columns either.
    aside = [None if sites is None or len(sites) == 0 else sites for sites in aside]
    return {
        "count": 0 if n is None else whole_number("n", n, least=1),
        "until": None if until is None else finite_number("until", until),
        "tables": tuple(None if sites is None else read(sites) for sites in (candidates, *aside)),
        "domain": None if domain is None else domain_text("domain", domain),
        "seed": whole_number("seed", seed),
    }


def suggest(
    n: int,
    domain: Any = None,
    *,
    candidates: Any = None,
    pending: Any = None,
    inputs: Sequence[str] | None = None,
    lonlat: Sequence[str] | None = None,
    categories: str | Sequence[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Any:
    """A first design: n sites spread evenly over a domain, or n rows of the candidates, and away from those pending.

    In a domain it is a Latin hypercube whose closest sites are moved apart. It is an array, or a frame if `inputs` or
    `lonlat` names the sides. Once the sites are measured, `Regressor.suggest` says where to go on.

    >>> np.sort(suggest(4, [(0, 8), (0, 1)])[:, 0])
    array([1., 3., 5., 7.])
    """
    names, place = column_names("inputs", inputs), place_names(lonlat)
    labelled = column_names("categories", categories)

    def read(sites: Any) -> dict[str, Any]:
        table = read_table(sites)
        if not table.is_named and candidates is None and len(names or place) == len(table.names):
            table = table.renamed(names or place)
        used = dict.fromkeys([*names, *place, *labelled]) if names else table.names
        columns = [table.column(name, is_category=name in labelled) for name in used]
        return {"columns": columns, "missing": [], "decimal": None, "dates": None}

    parts = {"targets": [], "inputs": names or None, "levels": None, "lonlat": place or None, "categories": labelled}
    asked = _request(n, None, [candidates, pending, None], read, domain, seed)
    suggested = _native.first_design(parts, asked, thread_count(threads))
    return Plan(suggested, candidates, "" if names or place else None).sites


def _rows_of(candidates: Any, rows: list[int]) -> Any:
    frame = nw.from_native(candidates, eager_only=True, pass_through=True)
    return frame[rows, :].to_native() if isinstance(frame, nw.DataFrame) else np.asanyarray(candidates)[rows]


def _as_table(columns: list[tuple[str, str, Any]], library: str | None) -> Any:
    """A matrix if there is no library. If it is "", a frame of one that is installed, or else a record array."""
    arrays = {name: _as_array(kind, cells) for name, kind, cells in columns}
    if library is None:
        is_numeric = all(array.dtype.kind in "bif" for array in arrays.values())
        return np.stack([array.astype(float) if is_numeric else _objects(array) for array in arrays.values()], axis=1)
    backend: Any = library or next(filter(find_spec, ["pandas", "polars"]), None)
    if backend is None:
        return np.rec.fromarrays(list(arrays.values()), dtype=[(name, array.dtype) for name, array in arrays.items()])
    return nw.from_dict(arrays, backend=backend).to_native()


def _objects(array: NDArray[Any]) -> NDArray[np.object_]:
    """NumPy would turn a duration in nanoseconds into their count."""
    return np.array(list(array), dtype=object) if array.dtype == "m8[ns]" else array.astype(object)


def _as_array(kind: str, cells: Any) -> NDArray[Any]:
    if kind == "booleans":
        return np.asarray(cells, dtype=bool)
    if kind == "durations":
        is_fine = not np.allclose(cells, np.round(cells, 6), rtol=1e-15, atol=0)
        return np.asarray(np.round(cells * (1e9 if is_fine else 1e6))).astype("m8[ns]" if is_fine else "m8[us]")
    if kind == "times":
        return np.datetime64(0, "us") + np.asarray(cells, dtype=np.int64) * np.timedelta64(1, "s")
    if kind == "labels" and set(cells) <= {"False", "True"}:
        return np.array([cell == "True" for cell in cells], dtype=bool)
    # Labels are kept as text, so those that were numbers are given back as numbers.
    for number in (int, float) if kind == "labels" else ():
        try:
            if all(repr(number(cell)).removesuffix(".0") == cell for cell in cells):
                return np.array([number(cell) for cell in cells])
        except ValueError:
            continue
    return np.asarray(cells, dtype=float if kind == "numbers" else str)
