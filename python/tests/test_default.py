"""The default's choices, as parameters of the estimator."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, LeaveOneOut, ShuffleSplit, TimeSeriesSplit

import optrec
from optrec import Regressor


@pytest.fixture
def wells(rng):
    """Four rows from each of 15 wells, whose offsets have the deviation 0.3, and their errors 0.01."""
    well = np.repeat(np.arange(15), 4)
    x = rng.random(15)[well] + rng.normal(0, 1e-3, 60)
    y = x + rng.normal(0, 0.3, 15)[well] + rng.normal(0, 0.01, 60)
    return pd.DataFrame({"x": x, "well": well}), y


def test_groups_come_beside_x_in_x_or_by_a_splitter(wells, tmp_path):
    X, y = wells
    beside = Regressor().fit(X[["x"]], y, groups=X.well)
    within = Regressor(group="well").fit(X, y)
    split = Regressor(cv=GroupKFold(5)).fit(X[["x"]], y, groups=X.well)
    assert Regressor().fit(X[["x"]], y).summary().expected_error < 0.15
    assert all(0.18 < model.summary().expected_error < 0.5 for model in (beside, within, split))
    assert beside.inputs_ == within.inputs_ == ["x"]
    for model, group in ((beside, None), (within, ["well"])):
        model.save(tmp_path / "f.optrec")
        assert optrec.load(tmp_path / "f.optrec").group == group


def test_later_rows_are_harder_than_rows_between(rng):
    X, y = np.arange(80.0)[:, None], rng.normal(size=80).cumsum() - 50
    between = Regressor(cv=LeaveOneOut()).fit(X, y).summary().expected_error
    for later in (Regressor(forecast="x1"), Regressor(cv=TimeSeriesSplit(4))):
        assert later.fit(X, y).summary().expected_error > 1.5 * between


@pytest.mark.parametrize(
    ("parameters", "groups", "words"),
    [
        ({"cv": [([0, 1], [1, 2])]}, None, "also leaves out"),
        ({"cv": [([0, 1], [60])]}, None, "row that X lacks"),
        ({"cv": []}, None, "no split"),
        ({"cv": ShuffleSplit(51)}, None, "more than 50 splits"),
        ({"cv": GroupKFold()}, None, "groups"),
        ({"forecast": "x"}, np.arange(60), "take no groups or cv"),
        ({}, np.arange(59), "59"),
        ({"target_transform": "cube"}, None, "none, sqrt, log"),
    ],
)
def test_what_cannot_be_left_out_is_refused(wells, parameters, groups, words):
    with pytest.raises(optrec.Error, match=words):
        Regressor(**parameters).fit(*wells, groups=groups)


def test_outliers_and_the_transform_can_be_overruled(noisy):
    X, y, query = noisy
    y[4] = 70
    for policy, fate in ((None, "kept"), ("auto", "left out")):
        with pytest.warns(UserWarning, match=f"outliers in the rows 5, counted from 1. They were {fate}"):
            model = Regressor(outliers=policy).fit(X, y)
        assert model.summary().outliers == [5]
        assert (model.predict(X[4:5])[0] > 60) == (policy is None)
    logged = Regressor(target_transform="log").fit(X[5:], y[5:] + 1)
    assert logged.summary().transform == "log"
    assert (logged.predict_interval(query)[0] > 0).all()


def test_queries_beyond_what_was_checked_are_counted(noisy):
    X, y, query = noisy
    with pytest.warns(UserWarning, match="a guess for 2 of these rows"):
        Regressor().fit(X, y).predict_interval(np.r_[query, query[:2] + 5])


@pytest.mark.parametrize("rows", [4000, 12_000, 50_000])
def test_heavy_noise_is_averaged_over_all_the_rows(rng, rows):
    """A curve of about seven degrees of freedom has an error of √7 deviations of the mean."""
    X, query = rng.random((rows, 1)), rng.random((1000, 1))
    model = Regressor("matern").fit(X, np.exp(1 + np.sin(5 * X[:, 0])) + 2 * rng.normal(size=rows))
    assert np.std(model.predict(query) - np.exp(1 + np.sin(5 * query[:, 0]))) < 4.5 * 2 / np.sqrt(rows)
