"""Suggestions in the user's own kind of table, studies, and whole campaigns."""

import io
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import truth

import optrec
from optrec import OptrecWarning, Regressor

SQUARE = [(0, 1), (0, 1)]


def smooth(site):
    return truth([site])[0]


def test_sites_come_back_as_the_data_came(noisy, command):
    X, y, _ = noisy
    model = Regressor().fit(X, y)
    model.save("f.optrec")
    np.testing.assert_array_equal(
        model.suggest(3, pending=[]), pd.read_csv(io.StringIO(command("suggest f.optrec -n 3")))
    )
    days = pd.date_range("2024-01-01", periods=80, freq="5D")
    columns = {"a": X[:, 0], "day": days.to_numpy(), "lot": np.arange(80) % 3, "soil": ["clay", "sand"] * 40}
    for library in (pd, pl):
        data = library.DataFrame(columns)
        model = pickle.loads(pickle.dumps(Regressor("matern:nu=1.5", categories="lot").fit(data, y)))
        sites = model.suggest(4)
        assert library.concat([data, sites]).shape == (84, 4)
        assert list(sites.dtypes) == list(data.dtypes)
        assert not set(sites["a"]) & set(model.suggest(4, pending=sites)["a"])


def test_candidates_come_back_whole(noisy):
    X, y, _ = noisy
    model = Regressor().fit(pd.DataFrame(X / 2, columns=["a", "b"]), y)
    wells = pd.DataFrame({"name": ["old", "far", "near"], "b": [X[0, 1] / 2, 1, 0.2], "a": [X[0, 0] / 2, 1, 0.2]})
    plan = model.plan(1, candidates=wells.set_axis([7, 8, 9]))
    pd.testing.assert_frame_equal(plan.sites, wells[1:2].set_axis([8]))
    assert plan.rows == [1]
    assert plan.after["typical"] < plan.before["typical"]
    assert optrec.suggest(2, candidates=np.arange(10.0)[:, None]).tolist() in ([[2], [7]], [[7], [2]])
    with pytest.raises(optrec.SettingError, match="either n"):
        model.suggest()
    with pytest.raises(TypeError, match="candidate"):
        model.suggest(1, candidate=wells)


def test_studies_agree_with_the_command(noisy, command):
    X, y, _ = noisy
    pd.DataFrame(X, columns=["x1", "x2"]).assign(y=y).to_csv("data.csv", index=False)
    ours = optrec.study_learning(X, y, model=Regressor("thin-plate", seed=2), sizes=[10, 40], repeats=3, error=0.1)
    flags = "--class thin-plate --seed 2 --sizes 10,40 --repeats 3 --error 0.1"
    assert str(ours) == command(f"study learning data.csv {flags}").rstrip()
    ours = optrec.study_widths(optrec.Lipschitz(), 2, SQUARE, 4, repeats=5)
    flags = "--class lipschitz --radius 2 --domain 0:1,0:1 --sizes 4 --repeats 5 --json"
    assert json.loads(json.dumps(dict(ours))) == json.loads(command(f"study widths {flags}"))


def test_a_campaign_meets_its_tolerance(rng):
    query = rng.random((2000, 2))
    campaign = optrec.learn(smooth, SQUARE, tolerance=0.005)
    assert campaign.stopped == "tolerance"
    assert np.abs(campaign.model.predict(query) - truth(query)).max() < 0.01
    known = Regressor("lipschitz", radius=4, noise="none")
    campaign = optrec.learn(smooth, SQUARE, tolerance=0.5, model=known, batch=4)
    lower, upper = campaign.model.predict_interval(query)
    assert campaign.stopped == "tolerance"
    assert (upper - lower).max() <= 1
    with pytest.warns(OptrecWarning, match="budget of 14"):
        assert len(optrec.learn(smooth, SQUARE, tolerance=1e-9, budget=14, batch=5).y) == 14


def test_a_campaign_steers_clear_of_failures():
    def fragile(site):
        if site[0] > 0.85:
            raise RuntimeError("diverged")
        return np.nan if site[0] > 0.6 else np.sin(9 * site[0] * site[1])

    with pytest.warns(OptrecWarning, match="of 50 evaluations failed"):
        campaign = optrec.learn(fragile, SQUARE, budget=50, batch=2)
    assert len(campaign.y) + len(campaign.failed) == 50
    # Sites that ignored the failures would put 20 there.
    assert len(campaign.failed) <= 13
    assert str(campaign.errors[0]) == "diverged"


def test_an_interrupt_or_a_refusal_loses_no_evaluation():
    seen = []

    def impatient(site):
        if len(seen) == 14:
            raise KeyboardInterrupt
        seen.append(site)
        return smooth(site)

    with pytest.warns(OptrecWarning, match="interrupted"):
        campaign = optrec.learn(impatient, SQUARE, budget=40)
    np.testing.assert_array_equal(campaign.X, seen)
    with pytest.warns(OptrecWarning, match="contradict"):
        campaign = optrec.learn(smooth, SQUARE, budget=40, model=Regressor("lipschitz", radius=0.1, noise="none"))
    assert (campaign.stopped, len(campaign.y)) == ("error", 12)


def test_a_journal_outlives_a_crash_and_is_taken_up_again(scratch):
    crash = (
        "import itertools, os, optrec; calls = itertools.count();"
        "optrec.learn(lambda x: os._exit(9) if next(calls) == 5 else x.sum(), '0:1,0:1', budget=30, journal='j.csv')"
    )
    assert subprocess.run([sys.executable, "-c", crash], check=False).returncode == 9
    seen = []
    campaign = optrec.learn(lambda x: seen.append(x) or x.sum(), SQUARE, budget=30, batch=9, journal="j.csv")
    assert (len(seen), len(np.unique(campaign.X, axis=0))) == (25, 30)
    np.testing.assert_array_equal(np.loadtxt("j.csv", delimiter=",", skiprows=1), np.c_[campaign.X, campaign.y])


def test_mistakes_cost_no_evaluation_and_spoil_no_file(scratch):
    Path("notes.csv").write_text("a,b\n1,2")
    for options, words in [
        ({}, "tolerance, a budget"),
        ({"budget": 9, "model": Regressor(radius=1)}, "noise"),
        ({"tolerance": 0.1, "model": Regressor("lipschitz", radius=1, noise="max:0.2")}, "out of reach"),
        ({"budget": 9, "journal": "notes.csv"}, "no journal"),
    ]:
        with pytest.raises(optrec.Error, match=words):
            optrec.learn(lambda x: pytest.fail("evaluated"), SQUARE, **options)
    assert Path("notes.csv").read_text() == "a,b\n1,2"
    with pytest.raises(optrec.DataError, match="no finite number") as caught:
        optrec.learn(lambda x: x.typo, SQUARE, budget=9, journal="j.csv")
    assert isinstance(caught.value.__cause__, AttributeError)
    assert Path("j.csv").read_text() == "x1,x2,y\n"
