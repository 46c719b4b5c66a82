"""Where to measure next: a request in the library's terms, and its sites in the user's."""

from collections.abc import Callable, Sequence
from typing import Any, TypedDict, Unpack

from optrec import _native
from optrec._arguments import Domain, column_names, domain_text, finite_number, place_names, thread_count, whole_number
from optrec._base import Base
from optrec._errors import SettingError
from optrec._frames import as_table, rows_of
from optrec._report import Report
from optrec._table import read_table


class SuggestOptions(TypedDict, total=False):
    """The keywords of `Regressor.suggest`, which are the flags of `optrec suggest`."""

    until: float | None
    candidates: Any
    pending: Any
    failed: Any
    domain: Domain | None
    mask: Domain | None
    target: str | None
    minimize: bool
    maximize: bool
    subject_to: str | Sequence[str] | None
    whole: str | Sequence[str] | None
    runs_left: int | None
    threshold: float | None


class Plan(Report):
    """Suggested `sites`, and what they will do to the bounds. It prints as the command's remark does.

    `before`, `after` and `with_pending` each describe the half-width of the function's bounds over the domain: the
    largest that a search `found`, a bound on it that is `proved` or else None, and the `typical` one. `rows` holds the
    place of each site among the candidates, counted from 0. A search for an optimum has instead the `best` value so
    far, the runs that `failed` and, with a radius, the proved `gap`. One for a threshold has the share `undecided`.
    """

    def __init__(self, suggested: Any, candidates: Any, library: str | None) -> None:
        columns, (fields, words) = suggested
        super().__init__(fields, words)
        self.sites = as_table(columns, library) if candidates is None else rows_of(candidates, fields["rows"])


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
        mask : "hull", path or GeoJSON, optional
            In place of a domain: the convex hull of the sites, or polygons.
        target : str, optional
            Whose bounds to narrow, or whose optimum to seek, if there are several targets.
        minimize, maximize : bool, default=False
            Seek the least, or the greatest, value instead. Rows with no value of the target count as failed runs.
        subject_to : str or sequence of str, optional
            Bounds on other targets that the optimum must keep to, such as "stress<=250".
        whole : str or sequence of str, optional
            Inputs that take whole numbers only, in such a search.
        runs_left : int, optional
            The runs that such a search has left, with these. The last ones stay near the best.
        threshold : float, optional
            Settle instead which side of this limit the function lies on, over the domain or the candidates.

        Examples
        --------
        >>> import numpy as np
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
        mask, domain = options.get("mask"), options.get("domain")
        if mask is not None and domain is not None:
            raise SettingError("state either a domain or a mask")
        is_in_hull = isinstance(mask, str) and mask == "hull"
        asked = request(n, options.get("until"), lists, read, domain if is_in_hull or mask is None else mask, self.seed)
        asked["goal"] = goal(options, is_in_hull=is_in_hull)
        suggested = _native.suggest(fitted.models, options.get("target"), asked, thread_count(self.threads))
        columns, report = suggested
        if not fitted.is_named and len(columns) == len(fitted.columns):
            # An array has no names, so its columns must lie as the model will read them.
            columns = sorted(columns, key=lambda column: fitted.columns.index(column[0]))
        plan = Plan((columns, report), candidates, fitted.library if fitted.is_named else None)
        if fitted.naming == "values" and fitted.labels and candidates is None:
            plan.sites.columns = [fitted.labels[name] for name, *_ in columns]
        return plan


def goal(options: SuggestOptions, *, is_in_hull: bool = False) -> dict[str, Any]:
    """What the sites are for, as the library takes it."""
    given: dict[str, Any] = {name: own for name, own in options.items() if own is not None and own is not False}
    if len(aims := given.keys() & {"minimize", "maximize", "threshold"}) > 1:
        raise SettingError(f"state only one of {' and '.join(sorted(aims))}")
    is_search = bool(aims - {"threshold"})
    if not is_search and (needless := sorted(given.keys() & {"subject_to", "whole", "runs_left"})):
        raise SettingError(f"{needless[0]} goes with minimize or maximize")
    return {
        "is_maximum": "maximize" in aims if is_search else None,
        "subject_to": column_names("subject_to", given.get("subject_to") or None),
        "whole": column_names("whole", given.get("whole") or None),
        "runs_left": whole_number("runs_left", given["runs_left"]) if "runs_left" in given else None,
        "threshold": finite_number("threshold", given["threshold"]) if "threshold" in given else None,
        "is_in_hull": is_in_hull,
    }


def request(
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

    >>> import numpy as np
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
    asked = request(n, None, [candidates, pending, None], read, domain, seed)
    suggested = _native.first_design(parts, asked, thread_count(threads))
    return Plan(suggested, candidates, "" if names or place else None).sites
