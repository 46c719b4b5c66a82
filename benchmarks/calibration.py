#!/usr/bin/env python3
"""Measures how often the default's 95% bounds hold a new measurement, over many designs, noise laws and sizes.

    pip install .
    python benchmarks/calibration.py [CASE ...]

Each case is drawn several times, at each of its sizes in turn, with a new truth: a random Matérn field whose
smoothness and lengths are random too. Nothing is stated but a column of groups. `mean` and `least` are the coverage
over those draws.
`width` is the median over them of the mean width, in root mean square errors: Gaussian errors of one size need 3.9.
`error` is the median ratio of the error to the one that the summary expects, between the levels if it gives that.
"""

import argparse
import warnings
from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import optrec

Array = NDArray[np.float64]
Rng = np.random.Generator
QUERIES = 400


def field(rng: Rng, inputs: int) -> Callable[[Array], Array]:
    nu, lengths = rng.choice([0.5, 1.5, 2.5, 8]), np.sqrt(inputs) * np.exp(rng.uniform(-2, 0, (inputs, 1)))
    waves = rng.normal(size=(inputs, 400)) / np.sqrt(rng.chisquare(2 * nu, 400) / (2 * nu)) / lengths
    phases = rng.uniform(0, 2 * np.pi, 400)
    return lambda x: np.cos(x @ waves + phases).sum(axis=1) / np.sqrt(200)


def lattice(levels: int, inputs: int) -> Array:
    return np.array(list(product(np.linspace(0, 1, levels), repeat=inputs)))


def stations(rng: Rng, rows: int, count: int) -> Array:
    return np.c_[
        np.repeat(rng.random((count, 2)), rows // count, axis=0), np.tile(np.linspace(0, 1, rows // count), count)
    ]


def lines(rng: Rng, rows: int, angle: float) -> Array:
    x = np.c_[np.round(10 * rng.uniform(-0.8, 0.8, 3 * rows)) / 10, rng.uniform(-0.8, 0.8, 3 * rows)] * [1.3, 1]
    x = 0.5 + x @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    return x[((x >= 0) & (x <= 1)).all(axis=1)][:rows]


def filling(rng: Rng, x: Array) -> Array:
    return rng.uniform(x.min(axis=0), x.max(axis=0), (QUERIES, x.shape[1]))


def beyond(rng: Rng, x: Array) -> Array:
    return np.c_[rng.uniform(1, 1.2, QUERIES), filling(rng, x)[:, 1:]]


# The rows for a size, and the queries for those rows.
DESIGNS: dict[str, tuple[Callable[[Rng, int], Array], Callable[[Rng, Array], Array]]] = {
    "scattered 1": (lambda rng, n: rng.random((n, 1)), filling),
    "scattered 2": (lambda rng, n: rng.random((n, 2)), filling),
    "scattered 6": (lambda rng, n: rng.random((n, 6)), filling),
    "two levels": (lambda rng, n: lattice(2, int(np.log2(min(n, 200)))), filling),
    "three levels": (lambda rng, n: lattice(3, min(int(np.log(n) / np.log(3)), 5)), filling),
    "five levels": (lambda rng, n: lattice(5, 2 + (n > 100)), filling),
    "grid": (lambda rng, n: lattice(int(np.sqrt(n)), 2), filling),
    "one factor": (lambda rng, n: np.c_[rng.integers(0, 4, n) / 3, rng.random((n, 2))], filling),
    "boreholes": (lambda rng, n: stations(rng, n, 12), filling),
    "stations": (
        lambda rng, n: stations(rng, 2 * n, n // 6) + rng.normal(0, 1e-4, (2 * n // (n // 6) * (n // 6), 3)),
        filling,
    ),
    "lines": (lambda rng, n: lines(rng, 2 * n, 0), filling),
    "oblique lines": (lambda rng, n: lines(rng, 2 * n, 0.5), filling),
    "clusters": (lambda rng, n: rng.random((10, 2))[np.arange(n) % 10] + rng.normal(0, 0.015, (n, 2)), filling),
    "beyond 1": (lambda rng, n: rng.random((n, 1)), beyond),
    "beyond 3": (lambda rng, n: rng.random((n, 3)), beyond),
}
# A measurement of the truth.
LAWS: dict[str, Callable[[Rng, Array], Array]] = {
    "exact": lambda rng, f: f,
    "gaussian": lambda rng, f: f + 0.1 * rng.normal(size=len(f)),
    "mostly noise": lambda rng, f: 0.1 * f + rng.normal(size=len(f)),
    "student": lambda rng, f: f + 0.1 * rng.standard_t(2.5, len(f)),
    "lognormal": lambda rng, f: np.exp(f + 0.4 * rng.normal(size=len(f))),
    "waiting times": lambda rng, f: rng.exponential(np.exp(0.1 * f)),
    "rare counts": lambda rng, f: rng.poisson(0.2 * np.exp(0.3 * f)),
    "counts": lambda rng, f: rng.poisson(3 * np.exp(0.7 * f)),
    "yes or no": lambda rng, f: rng.random(len(f)) < 1 / (1 + np.exp(1.5 - 0.4 * f)),
    "rain": lambda rng, f: np.maximum(f + 0.5 * rng.normal(size=len(f)), 0) ** 2,
    "surges": lambda rng, f: f + 0.1 * rng.normal(size=len(f)) + 10 * (rng.random(len(f)) < 0.03),
}
TRENDS: dict[str, Callable[[Rng, Array], Array]] = {
    "growth": lambda rng, t: np.exp(rng.uniform(1, 3) * t),
    "drift": lambda rng, t: np.interp(t, np.linspace(0, 1.2, 360), rng.normal(0.3, 1, 360).cumsum() / 30),
}


def draw(rng: Rng, design: str, law: str, rows: int) -> tuple[pd.DataFrame, Array, dict]:
    """The rows and then the queries, their targets, and the estimator's parameters."""
    if design == "new groups":
        count, x = rng.choice([8, 15, 40]), rng.random((rows + QUERIES, 3))
        group = np.r_[rng.integers(0, count, rows), count + np.arange(QUERIES) // 2]
        x[:, 0], offsets = rng.random(group.max() + 1)[group], rng.normal(0, rng.choice([0.1, 0.5]), group.max() + 1)
        y = LAWS[law](rng, field(rng, 3)(x) + offsets[group] * (1 + rng.normal(size=len(offsets))[group] * x[:, 1]))
        return pd.DataFrame(x, columns=list("abc")).assign(group=group), y, {"group": "group"}
    sites, queries = DESIGNS[design]
    x = sites(rng, rows)
    x = np.r_[x, queries(rng, x)]
    y = LAWS["gaussian"](rng, TRENDS[law](rng, x[:, 0])) if law in TRENDS else LAWS[law](rng, field(rng, x.shape[1])(x))
    return pd.DataFrame(x).add_prefix("x"), 1.0 * y, {}


def measure(rng: Rng, design: str, law: str, rows: int) -> list[float]:
    X, y, parameters = draw(rng, design, law, rows)
    model, fresh = optrec.Regressor(**parameters).fit(X[:-QUERIES], y[:-QUERIES]), y[-QUERIES:]
    (lower, upper), summary = model.predict_interval(X[-QUERIES:]), model.summary()
    error = np.sqrt(np.mean((model.predict(X[-QUERIES:]) - fresh) ** 2))
    expected = summary.get("expected_error_between") or summary["expected_error"]
    return [np.mean((lower <= fresh) & (fresh <= upper)), np.mean(upper - lower) / error, error / expected]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", help="parts of their names; all if none is given")
    parser.add_argument("--sizes", default="60,200,600", help="rows")
    parser.add_argument("--draws", type=int, default=24)
    parser.add_argument("--seed", type=int, default=21)
    options = parser.parse_args()
    sizes = [int(size) for size in options.sizes.split(",")]
    warnings.simplefilter("ignore")
    cases = [("scattered 2", law) for law in LAWS] + [("beyond 1", trend) for trend in TRENDS]
    cases += [(design, law) for design in DESIGNS if design != "scattered 2" for law in ("exact", "gaussian")]
    print(f"{'':30} mean  least  width  error")
    for place, (design, law) in enumerate([*cases, ("new groups", "gaussian")]):
        if any(part in f"{design}, {law}" for part in options.cases or [""]):
            rngs = (np.random.default_rng([options.seed, place, k]) for k in range(options.draws))
            held, width, error = np.transpose(
                [measure(rng, design, law, sizes[k % len(sizes)]) for k, rng in enumerate(rngs)]
            )
            figures = f"{held.mean():.3f} {held.min():6.2f} {np.median(width):6.1f} {np.median(error):6.2f}"
            print(f"{f'{design}, {law}':29} {figures}", flush=True)


if __name__ == "__main__":
    main()
