"""A whole campaign: measure, fit, and choose again."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from sklearn.base import clone

from optrec._arguments import AnyPath, Domain, finite_number, whole_number
from optrec._cells import Floats
from optrec._design import suggest
from optrec._errors import ContradictionError, DataError, SettingError, warn
from optrec._journal import Journal
from optrec._regressor import Regressor
from optrec._settings import settings_of

# The budget of a campaign that states only a tolerance.
_USUAL_BUDGET = 1000


@dataclass
class Campaign:
    """What `learn` found.

    Attributes
    ----------
    model : Regressor or None
        The last fit. Unless the campaign was cut short, it holds every value.
    X, y : ndarray
        The sites that gave a value, in the order of their evaluation, and those values.
    failed : ndarray
        The sites that gave none.
    stopped : {"tolerance", "budget", "interrupted", "error"}
        Why it ended.
    half_width : float
        The largest half-width of the model's bounds on the function, as a search finds it.
    errors : list of Exception
        What the function raised, and last what ended the campaign if it stopped for an error.
    """

    model: Regressor | None
    X: Floats = field(repr=False)
    y: Floats = field(repr=False)
    failed: Floats = field(repr=False)
    stopped: Literal["tolerance", "budget", "interrupted", "error"] = "budget"
    half_width: float = math.inf
    errors: list[Exception] = field(default_factory=list, repr=False)


def learn(
    f: Callable[[Floats], Any],
    domain: Domain,
    *,
    tolerance: float | None = None,
    budget: int | None = None,
    model: Regressor | None = None,
    first: int | None = None,
    batch: int | None = None,
    journal: AnyPath | None = None,
) -> Campaign:
    """Sample a costly function where that helps most, until its bounds are narrow enough or the budget is spent.

    A run that raises an exception, or gives no finite number, has failed: the campaign goes on, and gives up the places
    that are nearer to it than to a run that succeeded. Ctrl-C, or a fit that is refused, ends it with a warning, and
    every evaluation is in the result.

    Parameters
    ----------
    f : callable
        Takes one site, as an array with a number for each input, and returns a number.
    domain : str or sequence of (low, high)
        The range of each input.
    tolerance : float, optional
        The largest half-width of the bounds on the function to stop at. It promises what the model's `basis_` does.
    budget : int, optional
        The most evaluations, with those that failed and those in the journal. It is 1,000 if there is a tolerance.
    model : Regressor, optional
        What is known of the function, and the seed. It is copied, and is by default `Regressor()`.
    first : int, optional
        The size of the first design; by default 4 for each input and 4 more, and at most half of the budget.
    batch : int, optional
        The evaluations between two fits; by default 1, and one more for each 50 so far.
    journal : path, optional
        A CSV file that gets each evaluation as soon as it ends, so that even a crash loses none. If the file exists,
        the campaign goes on from it.

    Examples
    --------
    >>> campaign = learn(lambda x: np.sin(3 * x[0]) + x[1] ** 2, [(0, 1), (0, 1)], tolerance=0.01)
    >>> campaign.stopped, len(campaign.y) < 40, campaign.model.predict([[0.5, 0.5]]).round(2)
    ('tolerance', True, array([1.25]))
    """
    if not callable(f):
        raise SettingError(f"f must be a function of one site, not {f!r}")
    if tolerance is None and budget is None:
        raise SettingError("state a tolerance, a budget or both, so that the campaign ends")
    if tolerance is not None and finite_number("tolerance", tolerance) <= 0:
        raise SettingError(f"tolerance must be positive, not {tolerance!r}")
    budget = _USUAL_BUDGET if budget is None else whole_number("budget", budget, least=1)
    batch = None if batch is None else whole_number("batch", batch, least=1)
    model = clone(Regressor() if model is None else model).set_params(domain=domain)
    centre = suggest(1, domain)
    if centre.dtype != float:
        raise SettingError("learn takes a domain of numbers: for dates, call `Regressor.suggest` in a loop of your own")
    # Settings that cannot work are refused before any evaluation is spent.
    with suppress(ContradictionError):
        clone(model).fit(centre, [0.0])
    law, _, level = settings_of(model)["noise"].partition(":")
    if tolerance is not None and model.radius is not None and law in ("max", "rms") and tolerance <= float(level):
        raise SettingError(f"a tolerance of {tolerance} is out of reach, since the noise alone leaves {level}")
    dimension = centre.shape[1]
    first = min(4 * dimension + 4, (budget + 1) // 2) if first is None else whole_number("first", first, least=1)
    run = _Run(f, model, Journal(journal, dimension))
    try:
        run.start(min(first, budget), domain)
        run.go_on(tolerance, budget, batch)
    except KeyboardInterrupt:
        run.result.stopped = "interrupted"
    except Exception as error:
        if not run.gathered().y.size:
            raise
        run.result.stopped = "error"
        run.result.errors.append(error)
    campaign = run.gathered()
    _remark(campaign, tolerance)
    return campaign


class _Run:
    def __init__(self, f: Callable[[Floats], Any], model: Regressor, journal: Journal) -> None:
        self.f, self.model, self.journal = f, model, journal
        self.result = Campaign(None, np.empty(0), np.empty(0), np.empty(0), errors=journal.errors)

    def gathered(self) -> Campaign:
        """The result, with every evaluation so far."""
        (sites, values), result = self.journal.arrays(), self.result
        has_value = ~np.isnan(values[:, 0])
        result.X, result.y, result.failed = sites[has_value], values[has_value, 0], sites[~has_value]
        return result

    def start(self, count: int, domain: Domain) -> None:
        design = suggest(count, domain, seed=self.model.seed, threads=self.model.threads)
        self.journal.evaluate(self.f, self.journal.lacks(design.tolist()))
        if not self.gathered().y.size:
            cause = next(iter(self.result.errors), None)
            raise DataError(f"the function gave no finite number at any of the first {count} sites") from cause

    def go_on(self, tolerance: float | None, budget: int, batch: int | None) -> None:
        while True:
            result, spent = self.gathered(), len(self.journal.rows)
            result.model = model = clone(self.model).fit(result.X, result.y)
            count = min(batch or 1 + spent // 50, budget - spent)
            plan = model.plan(max(count, 1), failed=result.failed)
            result.half_width = plan.before["found"]
            if tolerance is not None and result.half_width <= tolerance and model.basis_ != "uncalibrated":
                # A search may miss the widest place, so with a radius the tolerance is proved.
                plan = model.plan(until=tolerance, failed=result.failed) if plan.is_worst_case else plan
                if not plan.is_worst_case or not len(plan.sites):
                    result.stopped = "tolerance"
                    return
            if count <= 0:
                return
            self.journal.evaluate(self.f, plan.sites[:count].tolist())


def _remark(campaign: Campaign, tolerance: float | None) -> None:
    spent = len(campaign.y) + len(campaign.failed)
    if len(campaign.failed):
        warn(f"{len(campaign.failed)} of {spent} evaluations failed: see the campaign's `failed` and `errors`")
    if campaign.stopped == "interrupted":
        warn(f"the campaign was interrupted: its result holds the {spent} evaluations that had ended")
    elif campaign.stopped == "error":
        warn(f"the campaign stopped after {spent} evaluations, which its result holds: {campaign.errors[-1]}")
    elif campaign.stopped == "budget" and tolerance is not None:
        warn(f"the budget of {spent} evaluations ran out at a half-width of about {campaign.half_width:.4g}")
