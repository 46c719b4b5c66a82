"""How many measurements are enough."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optrec import _native
from optrec._arguments import domain_text, finite_number, thread_count, whole_number
from optrec._regressor import Regressor
from optrec._report import Report
from optrec._specs import ModelClass, spec_text


def study_widths(
    model_class: str | ModelClass,
    radius: float,
    domain: str | ArrayLike,
    sizes: int | Iterable[int],
    *,
    norm: str = "sup",
    repeats: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Report:
    """The least worst-case error that each number of exact measurements allows, as `optrec study widths` gives it.

    For each size, `gelfand` brackets it for any linear measurements, and `sampling` for values. The `measurements` and
    the `sites` attain their upper ends. `average` estimates it for values at random sites, with its `standard_error`.

    >>> np.round(study_widths("lipschitz", 1, (0, 1), [5, 10]).sampling, 6)
    array([[0.1 , 0.1 ],
           [0.05, 0.05]])
    """
    study = {
        "class": spec_text(model_class),
        "radius": finite_number("radius", radius),
        "domain": domain_text("domain", domain),
        "norm": str(norm),
        "sizes": _sizes(sizes),
        "repeats": _repeats(repeats),
        "seed": whole_number("seed", seed),
    }
    return Report(*_native.study_widths(study, thread_count(threads)))


def study_learning(
    X: Any,
    y: Any = None,
    *,
    model: Regressor | None = None,
    sizes: int | Iterable[int] = (),
    repeats: int | None = None,
    error: float | None = None,
    sample_weight: ArrayLike | None = None,
    noise_level: ArrayLike | None = None,
) -> Report:
    """The error of `model` against the number of samples, on random parts of X and y, as `optrec study learning`.

    For each size it has the mean `rmse`, its `quantiles` and all the `errors`, and `rate` is the exponent of the size.
    With `error`, it has the share of fits that exceed it as `failure`, and a forecast of the `samples_needed` with its
    `samples_range`. The model is left as it was, and is by default `Regressor()`.

    >>> X = np.random.default_rng(0).random((300, 1))
    >>> model = Regressor("thin-plate", noise="none")
    >>> study = study_learning(X, np.sin(9 * X[:, 0]), model=model, sizes=[10, 40], error=0.01)
    >>> study.failure[0], study.rate < -2
    (1.0, True)
    """
    model = Regressor() if model is None else model
    study = (_sizes(sizes), _repeats(repeats), None if error is None else finite_number("error", error))
    *_, problem = model._problem(X, y, sample_weight, noise_level)
    return Report(*_native.study_learning(*problem, study, thread_count(model.threads)))


def _sizes(sizes: Any) -> list[int]:
    return [whole_number("a size", size, least=1) for size in (sizes if np.iterable(sizes) else [sizes])]


def _repeats(repeats: int | None) -> int | None:
    return None if repeats is None else whole_number("repeats", repeats)
