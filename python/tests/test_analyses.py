"""Sobol indices, the law of a function's values, and runs near a threshold, against closed forms."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, qmc

from optrec import Regressor


def assert_holds(triples, exact, slack, width):
    value, lower, upper = np.reshape(triples, (-1, 3)).T
    np.testing.assert_allclose(value, exact, atol=width / 2)
    assert ((lower - slack <= exact) & (exact <= upper + slack) & (upper - lower < width)).all()


def test_the_indices_of_a_product(rng, command):
    """Each factor of x₁x₂ has 3/7 of its variance alone, and 4/7 with their interaction."""
    X = rng.random((60, 3))
    model = Regressor(domain=[(0, 1)] * 3).fit(X, X[:, 0] * X[:, 1])
    found = model.sensitivity(plot="s.html")
    assert_holds(found.first + found.total, np.array([3, 3, 0, 4, 4, 0]) / 7, 0.002, 0.03)
    model.save("f.optrec")
    assert json.loads(command("study sensitivity f.optrec --json")) == dict(found)
    assert "<svg" in Path("s.html").read_text(encoding="utf-8")


def test_indices_follow_a_measure_and_their_bounds_the_noise(rng):
    X = pd.DataFrame({"a": rng.uniform(-3, 3, 80), "kind": ["p", "q"] * 40})
    law = pd.DataFrame({"a": norm.ppf(np.arange(0.5, 1000) / 1000, scale=0.5), "kind": ["p", "q"] * 500})
    y = X.a + 2 * (X.kind == "q")
    assert_holds(Regressor().fit(X, y).sensitivity(law).first, [0.2, 0.8], 0.002, 0.03)
    noisy = Regressor().fit(X, y + rng.normal(size=80)).sensitivity(law).first
    assert noisy[0][2] - noisy[0][1] > 0.08


@pytest.mark.parametrize("stated", [{}, {"model_class": "thin-plate", "radius": 0.01, "noise": "none"}], ids=str)
def test_a_normal_law_passes_through_a_plane(rng, stated):
    X, law = rng.uniform(-4, 4, (40, 2)), norm.ppf(qmc.Sobol(2, rng=rng).random(4096))
    values = law @ [3, 4] + 1
    found = Regressor(**stated).fit(X, X @ [3, 4] + 1).propagate(law, threshold=6)
    assert_holds(
        [found.mean, found.sd, found.chance_above], [values.mean(), values.std(), np.mean(values > 6)], 1e-3, 0.05
    )
    assert_holds(found.quantiles, np.quantile(values, found.shares, method="inverted_cdf"), 1e-3, 0.05)
    assert found.chance_above[0] == pytest.approx(norm.sf(1), abs=0.003)


def test_runs_go_where_the_side_of_a_threshold_is_open(rng):
    X = rng.uniform(-1, 1, (12, 2))
    for _ in range(3):
        plan = Regressor(domain=[(-1, 1)] * 2).fit(X, np.sqrt(1 + (X**2).sum(axis=1))).plan(5, threshold=1.5**0.5)
        X = np.r_[X, plan.sites]
    assert np.median(np.abs(np.hypot(*plan.sites.T) - np.sqrt(0.5))) < 0.05
    assert plan.undecided < 0.2
