"""The whole search for the least value of a costly function."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from sklearn.base import clone

from optrec import _native
from optrec._arguments import AnyPath, finite_number, thread_count, whole_number
from optrec._cells import Floats
from optrec._design import goal, request
from optrec._errors import ContradictionError, DataError, SettingError, warn
from optrec._inputs import Inputs
from optrec._journal import Journal, Workers
from optrec._regressor import Regressor
from optrec._settings import settings_of

Stopped = Literal["budget", "tolerance", "exhausted", "interrupted", "error"]


@dataclass
class Optimum:
    """What `minimize` found.

    Attributes
    ----------
    x, fun : ndarray and float
        The best run that keeps to the constraints, and its value. If none does, the one that comes nearest.
    success : bool
        Whether it keeps to them.
    nfev : int
        The runs, with those that failed and those of the journal.
    gap : float
        With a model that has a radius, a proved bound on how far the function at `x` lies above its least value.
        Otherwise it is infinite.
    stopped : {"budget", "tolerance", "exhausted", "interrupted", "error"}
        Why it ended. A domain of whole numbers and labels is exhausted once every site has been run.
    X, y, constraints : ndarray
        The sites that gave a value, in the order of their runs; those values; and a column for each constraint.
    failed : ndarray
        The sites that gave none.
    errors : list of Exception
        What the function raised, and last what ended the search if it stopped for an error.
    """

    x: Any
    fun: float
    success: bool
    nfev: int
    gap: float
    stopped: Stopped
    X: Any = field(repr=False)
    y: Floats = field(repr=False)
    constraints: Floats = field(repr=False)
    failed: Any = field(repr=False)
    errors: list[Exception] = field(repr=False)


def minimize(
    f: Callable[[Any], Any],
    domain: Any,
    *,
    budget: int | None = None,
    constraints: int = 0,
    model: Regressor | None = None,
    tolerance: float | None = None,
    first: int | None = None,
    batch: int = 1,
    workers: Workers = map,
    journal: AnyPath | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Optimum:
    """Seek the least value of a costly function in few runs, by Bayesian optimisation.

    A run has failed if it raises an exception, or gives NaN or a huge round value such as 1e10. The search goes on, and
    keeps away from it. Ctrl-C ends it with a warning, and every run is in the result.

    Parameters
    ----------
    f : callable
        Takes one site as an array. It returns a number, and then the value of each constraint.
    domain : str, sequence of sides, path or GeoJSON
        Each side is a pair (low, high), a `range` of whole numbers, or a list of labels as text.
    budget : int, optional
        The most runs, with those that failed and those in the journal; by default 20 for each input and 20 more.
    constraints : int, default=0
        How many more values f returns. None of them may exceed 0 at the optimum.
    model : Regressor, optional
        A class, a radius and a bound on the noise, which prove the `gap` to the least value. It takes no constraints
        and no labels.
    tolerance : float, optional
        The proved gap to stop at.
    first : int, optional
        The size of the first design; by default 2 for each input and 2 more, and at most half of the budget.
    batch : int, default=1
        How many runs are chosen at once.
    workers : callable, default=map
        Runs a batch, as the `map` of an executor or a pool does.
    journal : path, optional
        A CSV file that gets each run as it ends. If the file exists, the search goes on from it.
    seed : int, default=0
        Seeds every random choice.
    threads : int, optional
        The most threads to choose sites with.

    Examples
    --------
    >>> found = minimize(lambda x: ((x[0] - 1) ** 2 + x[1] ** 2, 0.5 - x[1]), [(-2, 2), (-2, 2)], constraints=1)
    >>> found.x.round(2), round(found.fun, 2)
    (array([1. , 0.5]), 0.25)
    """
    if not callable(f):
        raise SettingError(f"f must be a function of one site, not {f!r}")
    inputs, batch = Inputs(domain), whole_number("batch", batch, least=1)
    dimension, constraints = len(inputs.names), whole_number("constraints", constraints)
    budget = 20 * dimension + 20 if budget is None else whole_number("budget", budget, least=1)
    first = min(2 * dimension + 2, (budget + 1) // 2) if first is None else whole_number("first", first, least=1)
    design = inputs.design(min(first, budget), seed)
    if tolerance is not None and (model is None or finite_number("tolerance", tolerance) <= 0):
        raise SettingError("a tolerance is a positive gap to be proved, which needs a model with a class and a radius")
    if model is not None:
        model = _prover(model, inputs, constraints, design[0])
        model.seed, model.threads = seed, threads
    runs = Journal(journal, dimension, constraints, inputs.labels)
    search = _Search(inputs, runs, model, whole_number("seed", seed), thread_count(threads))
    stopped: Stopped = "budget" if budget < inputs.size else "exhausted"
    try:
        runs.evaluate(f, runs.lacks(design), inputs.form, workers)
        # A function that always raises has a fault, which more runs will not mend.
        while len(runs.errors) < len(runs.rows):
            left = int(min(budget, inputs.size)) - len(runs.rows)
            sites = search.next_sites(min(batch, left), left)
            if tolerance is not None and search.gap <= tolerance:
                stopped = "tolerance"
            if stopped == "tolerance" or left <= 0:
                break
            runs.evaluate(f, sites, inputs.form, workers)
    except KeyboardInterrupt:
        stopped = "interrupted"
    except Exception as error:
        stopped, search.gap = "error", math.inf
        runs.errors.append(error)
    return _remarked(search.result(stopped), tolerance)


def _prover(model: Regressor, inputs: Inputs, constraints: int, site: list[float]) -> Regressor:
    """A copy for this domain. Settings that cannot work are refused before any run is spent."""
    if constraints or inputs.labels:
        raise SettingError("a model proves the gap only where there are no constraints and no labels")
    model = clone(model).set_params(domain=inputs.domain)
    with suppress(ContradictionError):
        if clone(model).fit([site], [0.0]).basis_ != "guaranteed":
            raise SettingError("a model proves the gap, so it needs a class, a number for its radius and bounded noise")
    return model


class _Search:
    def __init__(self, inputs: Inputs, runs: Journal, model: Regressor | None, seed: int, threads: int | None) -> None:
        self.inputs, self.runs, self.model, self.seed, self.threads = inputs, runs, model, seed, threads
        self.gap = math.inf

    def parted(self) -> tuple[Floats, Floats, Any]:
        """The sites, their results with NaN for each that marks a failure, and whether each has none."""
        sites, results = self.runs.arrays()
        for column in results.T:
            column[np.array(_native.failures(np.ascontiguousarray(column)), dtype=bool)] = np.nan
        return sites, results, ~np.isnan(results).any(axis=1)

    def next_sites(self, count: int, left: int) -> list[list[float]]:
        """So many sites, which may be none. This also brings the gap up to date."""
        (sites, results, is_good), inputs = self.parted(), self.inputs
        options: Any = {"minimize": True, "whole": inputs.whole, "runs_left": max(left, 1)}
        if self.model is not None and is_good.any():
            if len(sites) >= inputs.size:
                self.gap = 0.0 if is_good.all() and settings_of(self.model)["noise"] == "none" else math.inf
                return []
            model = clone(self.model).fit(sites[is_good], results[is_good, 0])
            plan = model.plan(max(count, 1), failed=sites[~is_good], **options)
            self.gap = math.inf if plan.gap is None else plan.gap
            return plan.sites[: max(count, 0)].tolist()  # type: ignore[no-any-return]
        if count <= 0:
            return []
        asked = request(count, None, [None] * 3, inputs.table, None, self.seed)
        asked |= {"domain": inputs.domain, "goal": goal(options)}
        outcomes = list(np.ascontiguousarray(results.T))
        columns, _ = _native.seek((inputs.sample(), inputs.table(sites)), outcomes, asked, self.threads)
        return np.transpose([np.asarray(cells, dtype=float) for _, _, cells in columns]).tolist()  # type: ignore[no-any-return]

    def result(self, stopped: Stopped) -> Optimum:
        (sites, results, is_good), errors = self.parted(), self.runs.errors
        if not is_good.any():
            if stopped == "interrupted":
                raise KeyboardInterrupt
            cause = errors[-1 if stopped == "error" else 0] if errors else None
            raise DataError(f"the function gave no finite number at any of {len(sites)} sites") from cause
        X, y, values = self.inputs.forms(sites[is_good]), results[is_good, 0], results[is_good, 1:]
        excess = np.maximum(values, 0).sum(axis=1)
        # A journal may come from a wider domain.
        excess[~self.inputs.holds(sites[is_good])] = np.inf
        best, failed = np.lexsort((y, excess))[0], self.inputs.forms(sites[~is_good])
        found = X[best].copy(), float(y[best]), bool(excess[best] == 0)
        return Optimum(*found, len(sites), self.gap, stopped, X, y, values, failed, errors)


def _remarked(found: Optimum, tolerance: float | None) -> Optimum:
    if found.stopped == "interrupted":
        warn(f"the search was interrupted: its result holds the {found.nfev} runs that had ended")
    elif found.stopped == "error":
        warn(f"the search stopped after {found.nfev} runs, which its result holds: {found.errors[-1]}")
    elif found.errors:
        warn(f"{len(found.errors)} of {found.nfev} runs raised an error, the first {found.errors[0]!r}: see `errors`")
    if not found.success:
        warn("no run kept to the constraints and the domain: the result is the one that came nearest")
    elif found.stopped == "budget" and tolerance is not None:
        warn(f"the budget of {found.nfev} runs ran out before the gap was proved to be within the tolerance")
    return found
