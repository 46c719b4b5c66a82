"""Targets that inform each other, and curves."""

import pickle

import numpy as np
import pandas as pd
import pytest

from optrec import OptrecWarning, Regressor, SettingError


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def fine(x):
    return (6 * x - 2) ** 2 * np.sin(12 * x - 4)


def test_a_coarse_simulation_informs_a_few_fine_runs():
    """The example of Forrester, Sóbester and Keane (2007)."""
    x, query = np.linspace(0, 1, 29), np.linspace(0, 1, 100)
    y = np.c_[np.where(np.arange(29) % 4 == 0, fine(x), np.nan), fine(x) / 2 + 10 * x - 10]
    model = pickle.loads(pickle.dumps(Regressor().fit(x[:, None], y)))
    alone = Regressor().fit(x[::4, None], y[::4, 0])
    assert model.summary().targets[0]["informed_by"] == ["y2"]
    assert rmse(model.predict(query[:, None])[:, 0], fine(query)) < 0.2 * rmse(
        alone.predict(query[:, None]), fine(query)
    )


@pytest.mark.filterwarnings("ignore:left out 40 of")
def test_an_unrelated_target_changes_nothing(noisy, rng):
    X, y, query = noisy
    y = np.c_[np.where(np.arange(80) < 40, y, np.nan), rng.normal(size=80)]
    np.testing.assert_allclose(
        Regressor().fit(X, y).predict(query)[:, 0], Regressor().fit(X[:40], y[:40, 0]).predict(query)
    )


def curves(X, points):
    t = np.linspace(0, 1, points)
    return np.exp(-X[:, :1] * t) * np.sin((5 + 3 * X[:, 1:]) * t + 1)


@pytest.mark.filterwarnings("ignore:the bounds are a guess")
@pytest.mark.parametrize(("rows", "points", "noise"), [(30, 100, 0), (100, 100, 0.01), (100, 5, 0.01)])
def test_joint_bounds_hold_whole_curves(rng, rows, points, noise):
    held = []
    for _ in range(4):
        X, query = rng.random((rows, 2)), rng.random((200, 2))
        y, new = (curves(own, points) + noise * rng.normal(size=(len(own), points)) for own in (X, query))
        model = Regressor().fit(X, y)
        assert rmse(model.predict(query), curves(query, points)) < 0.005
        lower, upper = model.predict_interval(query, joint=True)
        held.append(((lower <= new) & (new <= upper)).all(axis=1).mean())
    assert np.mean(held) > 0.89


def test_a_grid_has_joint_bounds_too(rng):
    X = rng.random((40, 2))
    model = Regressor("matern", domain=(0, 1)).fit(X, curves(X, 3) + 0.01 * rng.normal(size=(40, 3)))
    upper = model.predict_interval([[0, 1]], joint=True)[1]
    assert model.grid(shape=2, joint=True)["y2_upper"][0, 0] == pytest.approx(upper[0, 1])


def test_joint_bounds_claim_only_what_is_proved(rng):
    X = rng.random((20, 1))
    model = Regressor("lipschitz", radius=9, noise="rms:0.1").fit(X, X * np.arange(4))
    np.testing.assert_array_equal(
        model.predict_interval(X, interval="function", joint=True), model.predict_interval(X, interval="function")
    )
    with pytest.raises(SettingError, match=r"0\.9875"):
        model.predict_interval(X, interval="measurement", joint=True)


def test_a_curve_is_kept_as_its_modes(rng):
    X, query = rng.random((40, 2)), rng.random((5, 2))
    model = Regressor().fit(X, curves(X, 500))
    assert model.summary().targets[0]["modes"] < 20
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(query), model.predict(query))
    step = np.array([1e-5, 0])
    slopes = (curves(query + step, 500) - curves(query - step, 500)) / 2e-5
    np.testing.assert_allclose(model.predict_gradient(query)[:, :, 0], slopes, atol=0.02)


@pytest.mark.filterwarnings("ignore:these bounds are uncalibrated")
def test_a_noisy_curve_has_bounds_for_the_function_and_noise_of_its_own_at_each_point(rng):
    X, query = rng.random((60, 2)), rng.random((100, 2))
    truth, exact = (
        np.exp(-np.outer(1 + 20 * own[:, 0], np.linspace(0, 1, 40))) * (1 + own[:, 1:]) for own in (X, query)
    )
    model = Regressor().fit(X, truth + 0.02 * rng.normal(size=truth.shape))
    lower, upper = model.predict_interval(query, interval="function")
    assert np.mean((lower <= exact) & (exact <= upper)) > 0.88
    assert np.corrcoef(model.sample_y([[0.5, 0.5]], 300, interval="measurement")[0, -2:])[0, 1] < 0.5


def test_a_source_does_not_show_the_future_to_a_forecast(rng):
    walk = rng.normal(size=200).cumsum()
    table = pd.DataFrame({"t": np.arange(200), "cheap": walk, "dear": np.where(np.arange(200) % 4, np.nan, 2 * walk)})
    with pytest.warns(OptrecWarning, match="left out 150"):
        both = Regressor(target=["cheap", "dear"], forecast="t").fit(table)
    assert both.summary().targets[1]["expected_error"] > 2


@pytest.mark.parametrize("seed", range(3))
def test_a_source_carries_a_target_to_where_that_was_not_measured(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((300, 2))
    low = np.sin(8 * X[:, 0]) * np.cos(5 * X[:, 1])
    y = np.c_[low, np.where(X[:, 0] < 0.5, 2 * low + 3, np.nan)] + rng.normal(0, [0.01, 0.02], (300, 2))
    assert rmse(Regressor().fit(X, y).predict(X)[:, 1], 2 * low + 3) < 0.2


def test_a_positive_curve_stays_so_in_every_way_of_asking(rng):
    X = rng.random((260, 2))
    y = np.exp(3 * X[:, :1] - np.linspace(0, 1, 40) * (2 + 8 * X[:, 1:]) + 0.05 * rng.normal(size=(260, 40)))
    model = pickle.loads(pickle.dumps(Regressor().fit(X[:60], y[:60])))
    value, lower, upper = model.predict_bounded(X[60:])
    assert model.summary().targets[-1]["modes"] > 0
    assert value.min() == lower[:, 20:].min() == 0
    assert ((lower <= y[60:]) & (y[60:] <= upper)).mean() > 0.9
    # A gap in one row sends each target its own way.
    alone = model.predict_bounded(np.r_[X[60:], [[np.nan, 0]]])
    np.testing.assert_allclose(np.array(alone)[:, :-1], [value, lower, upper], atol=1e-9)
