"""The search for an optimum, by `minimize` and by `suggest`."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import optrec
from optrec import Regressor, minimize

BOX = [(0, 1), (0, 1)]


def bowl(x):
    return (x[0] - 0.3) ** 2 + 2 * (x[1] - 0.6) ** 2


def camel(x):
    a, b = x
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2


@pytest.mark.parametrize("batch", [1, 4])
def test_the_least_of_six_wells_is_found(batch):
    with ThreadPoolExecutor(2) as pool:
        found = minimize(camel, [(-3, 3), (-2, 2)], budget=50, batch=batch, workers=pool.map)
    assert found.fun == camel(found.x) == pytest.approx(-1.031628, abs=2e-3)
    assert (found.nfev, len(np.unique(found.X, axis=0)), found.stopped, found.gap) == (50, 50, "budget", np.inf)


@pytest.mark.filterwarnings("ignore:.*runs raised an error")
@pytest.mark.parametrize("failure", [lambda: np.nan, lambda: 1e10, lambda: 1 / 0], ids=["nan", "huge", "raised"])
def test_failed_runs_are_avoided_and_a_constraint_binds(failure):
    def run(x):
        if x[0] <= 0.6:
            return bowl(x), x[1] - 0.5
        return failure(), 0

    found = minimize(run, BOX, budget=30, constraints=1)
    assert found.success
    assert found.fun == pytest.approx(0.02, abs=5e-4)
    assert 0 < len(found.failed) <= 7


def test_whole_numbers_and_labels_go_through_a_journal(scratch):
    costs, calls = {"steel": 1, "=oak, dry": 0, "7": 2}, []

    def run(x):
        calls.append(x)
        return (x[0] - 0.4) ** 2 + (x[1] - 7) ** 2 / 20 + costs[x[2]]

    domain = [(0, 1), range(2, 13), list(costs)]
    minimize(run, domain, budget=12, journal="runs.csv")
    found = minimize(run, domain, budget=35, journal="runs.csv")
    assert len(calls) == found.nfev == 35
    assert list(found.x) == [pytest.approx(0.4, abs=0.02), 7, "=oak, dry"]
    assert set(pd.read_csv("runs.csv").x3) == {"steel", "'=oak, dry", "7"}


def test_a_small_domain_is_exhausted():
    found = minimize(lambda x: x[0] - x[1], [range(3), range(-1, 1)])
    assert (found.stopped, found.nfev, list(found.x)) == ("exhausted", 6, [0, 0])


def test_a_proved_gap_ends_the_search_and_holds():
    def wave(x):
        return np.sin(9 * x[0]) + x[0]

    found = minimize(wave, [(0, 2)], budget=200, tolerance=0.05, model=Regressor("lipschitz", radius=10, noise="none"))
    assert found.stopped == "tolerance"
    assert 0 <= found.fun - wave([np.linspace(0, 2, 100_001)]).min() + 1e-8 <= found.gap <= 0.05


def test_a_faulty_function_or_setting_is_refused_early():
    with pytest.raises(optrec.DataError, match="any of 6 sites") as refusal:
        minimize(lambda x: (1, 2), BOX)
    assert "returned 2 numbers, not 1" in str(refusal.value.__cause__)
    with pytest.raises(optrec.SettingError, match="radius"):
        minimize(pytest.fail, BOX, model=Regressor(), tolerance=0.1)
    with pytest.warns(optrec.OptrecWarning, match="no run kept to the constraints"):
        assert not minimize(lambda x: (bowl(x), 1 + x[0]), BOX, budget=10, constraints=1).success


def test_the_command_seeks_a_maximum_by_hand(rng, command):
    runs = pd.DataFrame(rng.random((8, 2)), columns=["a", "b"])
    for _ in range(6):
        runs.assign(gain=-bowl([runs.a, runs.b]), load=runs.b).to_csv("runs.csv", index=False)
        command("fit runs.csv --target gain,load --domain 0:1,0:1 -o f.optrec")
        sites = pd.read_csv(io.StringIO(command("suggest f.optrec -n 2 --maximize --subject-to load<=0.5")))
        np.testing.assert_allclose(optrec.load("f.optrec").suggest(2, maximize=True, subject_to="load<=0.5"), sites)
        runs = pd.concat([runs, sites])
    assert bowl([runs.a, runs.b])[runs.b <= 0.5].min() == pytest.approx(0.02, abs=1e-3)


def test_pending_runs_are_not_repeated(rng):
    X = rng.random((10, 2))
    model = Regressor(domain=BOX).fit(X, np.sin(7 * X).sum(axis=1))
    first = model.suggest(1, minimize=True)
    assert np.linalg.norm(model.suggest(1, minimize=True, pending=first) - first) > 1e-3


def test_a_batch_keeps_apart_even_where_the_least_value_is_plain(rng):
    X = rng.random((25, 2))
    sites = Regressor(domain=BOX).fit(X, X.sum(axis=1) + 0.01 * rng.normal(size=25)).suggest(5, minimize=True)
    assert pdist(sites).min() > 0.01
    assert sites.sum(axis=1).min() < 0.05


def test_rows_of_a_coarser_target_are_no_failures_and_a_marker_is_no_maximum(rng):
    X = rng.random((60, 2))
    y = np.c_[np.where(np.arange(60) < 15, 2 * bowl(X.T), np.nan), bowl(X.T)]
    assert Regressor().fit(X, y).plan(1, minimize=True, target="y1").failed == 0
    plan = Regressor("matern", missing="NA").fit(X, np.r_[1e10, y[1:, 1]]).plan(1, maximize=True)
    assert (plan.failed, plan.best) == (1, y[1:, 1].max())


def test_round_values_are_no_failures():
    found = minimize(lambda x: 1000.0 * abs(x[0] - 3), [range(8)], budget=8)
    assert (found.stopped, len(found.failed), found.fun) == ("exhausted", 0, 0)


def test_the_best_run_lies_in_the_domain(scratch):
    first = minimize(lambda x: x[0], [(0, 10)], budget=6, journal="runs.csv")
    assert minimize(lambda x: x[0], [(5, 10)], budget=12, journal="runs.csv").fun == pytest.approx(5, abs=0.01)
    assert Regressor().fit(first.X, first.y).plan(1, minimize=True, domain=[(5, 10)]).best >= 5


def test_an_assumed_radius_proves_no_gap():
    with pytest.raises(optrec.SettingError, match="a number for its radius"):
        minimize(pytest.fail, BOX, model=Regressor("lipschitz", radius="2x", noise="none"), tolerance=0.1)


@pytest.mark.parametrize("rule", ["y2<=0", "y2>=0"])
def test_a_site_that_broke_a_constraint_once_is_not_the_best(rule):
    x = np.r_[0, np.linspace(0, 1, 11)]
    margin = np.r_[-1, np.ones(11)] * (1 if ">" in rule else -1)
    model = Regressor("matern").fit(x[:, None], np.c_[x, margin])
    assert model.plan(1, minimize=True, target="y1", subject_to=rule).best == pytest.approx(0.1)


@pytest.mark.parametrize("failure", [np.nan, 1e10])
def test_a_run_that_fails_only_in_a_constraint_is_avoided(failure):
    found = minimize(lambda x: (x.sum(), failure if x[0] < 0.3 else 0.5 - x[1]), BOX, budget=40, constraints=1)
    assert found.fun < 0.9
    assert 0 < len(found.failed) < 25


def test_a_penalty_does_not_spoil_the_fit(rng):
    X = rng.random((25, 2))
    with pytest.warns(optrec.OptrecWarning, match="4 of the 25 rows .* failed run"):
        model = Regressor().fit(X, np.r_[[1e10] * 4, bowl(X[4:].T)])
    assert model.predict([[0.3, 0.6]])[0] == pytest.approx(0, abs=0.01)
    assert (model.summary().penalty, model.plan(1, minimize=True).failed) == (1e10, 4)
