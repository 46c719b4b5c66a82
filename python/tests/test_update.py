"""Rows that are added to a fit, slopes as an array, and the short way for a few rows."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import truth

import optrec
from optrec import Regressor

MATERN = "matern:nu=2.5,length=0.7,trend=constant"


@pytest.mark.parametrize("stated", [{"noise": "none"}, {"noise": "max:0.05", "radius": 20}], ids=str)
def test_an_update_of_a_stated_kernel_is_the_fit_of_all_rows(noisy, stated):
    X, _, query = noisy
    model, whole = (Regressor(MATERN, **stated).fit(X[:rows], truth(X[:rows])) for rows in (70, 80))
    before = copy.copy(model)
    assert model.update(X[70:75], truth(X[70:75])).update(X[75:], truth(X[75:])) is model
    np.testing.assert_allclose(model.predict(query), whole.predict(query), atol=1e-6)
    assert (model.summary().samples, before.summary().samples) == (80, 70)


def test_updates_lower_the_error_and_stay_calibrated(rng):
    X = pd.DataFrame(rng.random((2400, 2)), columns=["a", "b"])
    y, query = truth(X) + 0.1 * rng.normal(size=2400), X[400:]
    model = Regressor().fit(X[:40], y[:40], sample_weight=np.r_[2, np.ones(39)])
    before = np.std(model.predict(query) - truth(query))
    for first in range(40, 400, 10):
        model.update(X[first : first + 10], y[first : first + 10])
    model = pickle.loads(pickle.dumps(model))
    lower, upper = model.predict_interval(query)
    assert np.std(model.predict(query) - truth(query)) < 0.6 * before
    assert np.mean((lower <= y[400:]) & (y[400:] <= upper)) == pytest.approx(0.95, abs=0.03)


def test_a_refused_update_leaves_the_model_whole():
    model = Regressor("lipschitz", radius=1, noise="none").fit([[0], [1]], [0, 1])
    with pytest.raises(optrec.RadiusTooSmallError):
        model.update([[2]], [9])
    assert model.summary().samples == 2


def slopes(X):
    return np.c_[3 * np.cos(3 * X[:, 0]), 2 * X[:, 1]]


def test_gradients_are_matched_and_help(rng):
    X, query = rng.random((8, 2)), rng.random((200, 2))
    known = slopes(X)
    known[0, 1] = np.nan
    model, plain = Regressor().fit(X, truth(X), gradients=known), Regressor().fit(X, truth(X))
    np.testing.assert_allclose(model.predict_gradient(X[1:]), known[1:], atol=0.01)
    assert np.std(model.predict(query) - truth(query)) < 0.3 * np.std(plain.predict(query) - truth(query))
    both = Regressor().fit(X, np.c_[truth(X), -truth(X)], gradients=np.stack([known, -known], axis=1))
    np.testing.assert_allclose(both.predict(query)[:, 1], -model.predict(query), atol=0.02)
    with pytest.raises(optrec.DataError, match=r"shape \(8, 1\)"):
        Regressor().fit(X, truth(X), gradients=known[:, :1])


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, pl.DataFrame], ids=["array", "pandas", "polars"])
def test_a_few_rows_get_what_many_do(noisy, rng, form):
    X, y, _ = noisy
    named = (lambda rows: rows) if form is np.asarray else (lambda rows: form({"a": rows[:, 0], "b": rows[:, 1]}))
    model, query = Regressor().fit(named(X), np.exp(y)), rng.uniform(0.1, 0.9, (2000, 2))
    query[3, 0] = np.nan
    for rows in slice(1), slice(3), slice(5):
        for ask in model.predict, model.predict_gradient, lambda rows: np.transpose(model.predict_interval(rows)):
            np.testing.assert_allclose(ask(named(query[rows])), ask(named(query))[rows], rtol=1e-7)
    if form is not np.asarray:
        np.testing.assert_allclose(model.predict(named(query[:1])[["b", "a"]]), model.predict(named(query[:1])))
    assert pickle.loads(pickle.dumps(model)).predict(named(query[:1])) == model.predict(named(query[:1]))


def test_a_mistake_in_a_new_row_is_named_and_left_out(noisy):
    X, y, query = noisy
    with pytest.warns(optrec.OptrecWarning, match="rows 81, .* left out"):
        model = Regressor(outliers="auto").fit(X, y).update([[0.5, 0.5]], [1000])
    np.testing.assert_allclose(model.predict(query), truth(query), atol=0.06)


@pytest.mark.parametrize("step", [1, 100])
def test_a_model_of_few_rows_is_outgrown(noisy, step):
    X, y, query = noisy
    model = Regressor().fit(X[:1], y[:1])
    for first in range(1, 80, step):
        model.update(X[first : first + step], y[first : first + step])
    np.testing.assert_allclose(model.predict(query), truth(query), atol=0.06)


def test_a_frame_of_gradients_is_read_by_name(rng):
    X = pd.DataFrame(rng.random((8, 2)), columns=["a", "b"])
    known = pd.DataFrame(slopes(X.to_numpy()), columns=["d_a", "b"])
    model = Regressor().fit(X, truth(X), gradients=known[["b", "d_a"]])
    np.testing.assert_allclose(model.predict_gradient(X), known, atol=0.01)
