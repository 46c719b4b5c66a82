"""Counts, rates and chances."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import poisson

import optrec
from optrec import Regressor


def rate(X):
    return np.exp(1 + np.sin(5 * X.x))


def table(rng, rows):
    return pd.DataFrame({"x": rng.random(rows), "years": np.exp(rng.normal(size=rows))})


@pytest.mark.parametrize("rows", [400, 12_000])
@pytest.mark.parametrize("spread", [0, 0.5])
def test_a_rate_is_found_and_new_counts_are_held(rng, rows, spread):
    X, query = table(rng, rows), table(rng, 2000)
    y, new = (
        rng.poisson(own.years * rate(own) * rng.lognormal(-(spread**2) / 2, spread, len(own))) for own in (X, query)
    )
    model = Regressor(family="poisson", exposure="years").fit(X, y)
    assert model.inputs_ == ["x"]
    assert np.mean(np.abs(model.predict(query[["x"]]) / rate(query) - 1)) < 2.5 / np.sqrt(rows)
    np.testing.assert_allclose(model.predict(query), query.years * model.predict(query[["x"]]))
    assert model.summary().overdispersion == pytest.approx(spread, abs=0.13)
    lower, upper = model.predict_interval(query)
    assert lower.min() >= 0
    assert 0.93 < np.mean((lower <= new) & (new <= upper)) < 0.995


def test_a_constant_rate_has_the_law_of_poisson(rng):
    model = Regressor(family="poisson").fit(rng.random((3000, 1)), rng.poisson(20, 3000))
    np.testing.assert_allclose(np.ravel(model.predict_interval([[0.5]])), poisson.interval(0.95, 20), atol=1)
    draws = model.sample_y([[0.5]], 4000, interval="measurement")
    assert (draws % 1 == 0).all()
    assert draws.var() == pytest.approx(20, rel=0.15)


def test_yes_and_no_give_a_chance(rng):
    X, query = rng.random((1500, 1)), np.linspace(0, 1, 50)[:, None]
    y = rng.random(1500) < expit(12 * X[:, 0] - 6)
    model = Regressor().fit(X, y)
    assert model.summary().family == "binomial"
    np.testing.assert_allclose(model.predict(query), expit(12 * query[:, 0] - 6), atol=0.08)
    assert Regressor(family="gaussian").fit(X[:50], y[:50]).summary().get("family") != "binomial"


def test_successes_among_trials_give_a_share_and_load_again(rng, scratch):
    X = pd.DataFrame({"x": rng.random(200), "trials": rng.integers(5, 40, 200)})
    y = rng.binomial(X.trials, 0.2 + 0.6 * X.x)
    Regressor(family="binomial", exposure="trials").fit(X, y).save("f.optrec")
    model, query = optrec.load("f.optrec"), pd.DataFrame({"x": [0.5], "trials": [100]})
    assert model.predict(query)[0] == pytest.approx(50, abs=4)
    assert model.fit(X, y).predict(query)[0] == pytest.approx(50, abs=4)


@pytest.mark.parametrize(
    ("family", "count", "years", "column"),
    [("poisson", -1, 1, "y"), ("poisson", 1, -2, "years"), ("binomial", 5, 3, "y")],
)
def test_an_impossible_count_is_named(family, count, years, column):
    X = pd.DataFrame({"x": [0, 1, 2, 3.0], "years": [4, 4, years, 4]})
    with pytest.raises(optrec.CellError) as refusal:
        Regressor(family=family, exposure="years").fit(X, [1, 2, count, 0])
    assert (refusal.value.row, refusal.value.column) == (3, column)


def test_counts_are_not_scored_without_their_exposure(rng):
    X = table(rng, 50)
    y = rng.poisson(X.years)
    with pytest.raises(optrec.DataError, match='needs the column "years"'):
        Regressor(family="poisson", exposure="years").fit(X, y).evaluate(X[["x"]], y)


@pytest.mark.parametrize(
    "factor",
    [
        lambda rng, n: 2.0 * (rng.random(n) < 0.5),
        lambda rng, n: rng.gamma(0.3, 1 / 0.3, n),
        lambda rng, n: rng.lognormal(-0.5, 1, n),
    ],
)
def test_the_value_is_the_mean_whatever_the_law_of_the_counts(rng, factor):
    x = rng.random((1000, 1))
    y = rng.poisson(25 * np.exp(x[:, 0]) * factor(rng, 1000))
    assert Regressor("matern", family="poisson").fit(x, y).predict(x).mean() == pytest.approx(y.mean(), rel=0.06)


@pytest.mark.parametrize("seed", range(4))
def test_rare_events_keep_their_rate(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((1200, 2))
    y = rng.random(1200) < 0.01 * np.exp(2 * np.sin(5 * X[:, 0]) * X[:, 1])
    assert Regressor().fit(X, 1 * y).predict(rng.random((1000, 2))).mean() == pytest.approx(y.mean(), rel=0.25)


def test_a_gap_widens_the_bounds_of_its_own_row(rng):
    X = pd.DataFrame({"x": rng.random(2000), "y": rng.random(2000), "trials": 500})
    y, has_gap = rng.binomial(500, 1 / (1 + np.exp(2 - 4 * X.x - X.y))), rng.random(2000) < 0.1
    X.loc[has_gap, "x"] = np.nan
    lower, upper = Regressor(family="binomial", exposure="trials").fit(X[:500], y[:500]).predict_interval(X)
    assert ((lower <= y) & (y <= upper))[has_gap].mean() > 0.9
    assert np.median((upper - lower)[~has_gap]) < 50


def test_huge_counts_have_the_bounds_of_poisson(rng):
    x = rng.random((200, 1))
    lower, upper = Regressor("matern", family="poisson").fit(x, rng.poisson(1e8, 200)).predict_interval([[0.5]])
    assert upper - lower == pytest.approx(3.92e4, rel=0.25)
