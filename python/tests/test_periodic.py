"""Inputs and targets that wrap."""

import numpy as np
import pandas as pd
import pytest
from test_export import compiled

import optrec
from optrec import Regressor, SettingError


def test_an_hour_wraps_in_values_slopes_and_suggestions(rng, tmp_path):
    hours, at = rng.uniform(2, 21, (120, 1)), np.array([[0], [24], [-0.5], [47.5], [6]])
    Regressor(periodic={"x1": 24}, noise="none").fit(hours, np.cos(hours[:, 0] * np.pi / 12)).save(tmp_path / "m")
    model = optrec.load(tmp_path / "m")
    assert model.periodic == {"x1": 24}
    np.testing.assert_allclose(model.predict(at), np.cos(at[:, 0] * np.pi / 12), atol=5e-3)
    np.testing.assert_allclose(model.predict_gradient(at), -np.pi / 12 * np.sin(at * np.pi / 12), atol=5e-3)
    assert not 2 < model.suggest(1)[0, 0] < 21


def test_times_of_day_wrap_in_hours():
    table = pd.DataFrame({"t": [f"{hour}:30" for hour in range(23)], "y": np.cos((np.arange(23) + 0.5) * np.pi / 12)})
    model = Regressor(periodic={"t": 24}, target="y", noise="none").fit(table)
    assert model.predict(pd.DataFrame({"t": ["23:30"]}))[0] == pytest.approx(table.y[0], abs=1e-2)


def test_c_wraps_an_input_too(rng, tmp_path):
    hours, at = rng.uniform(0, 24, (40, 1)), rng.uniform(-50, 50, (20, 1))
    model = Regressor("matern", periodic={"x1": 24}, noise="sd:0.1").fit(hours, np.sin(hours[:, 0] * np.pi / 6))
    np.testing.assert_allclose(compiled(model, tmp_path)(at)[0], model.predict(at), atol=1e-7)


@pytest.mark.parametrize(("turn", "inputs"), [(100, 4), (1100, 1), (500, 2)])
def test_a_bearing_is_followed_through_north(rng, tmp_path, turn, inputs):
    X, query = rng.random((300, inputs)), rng.uniform(0.05, 0.95, (400, inputs))
    y, fresh = ((320 + turn * x[:, 0] + 8 * rng.normal(size=len(x))) % 360 for x in (X, query))
    Regressor(periodic={"y": 360}).fit(X, y).save(tmp_path / "m")
    model = optrec.load(tmp_path / "m")
    value, (lower, upper), scores = model.predict(query), model.predict_interval(query), model.evaluate(query, fresh)
    assert model.periodic == {"y": 360}
    assert ((value >= 0) & (value < 360) & (lower < value) & (value < upper)).all()
    assert np.abs((value - 320 - turn * query[:, 0] + 180) % 360 - 180).max() < 6
    assert scores.rmse < 9.5
    assert scores.coverage > 0.9


def test_what_has_no_meaning_on_a_circle_is_refused(rng):
    X, y = rng.random((30, 1)), rng.uniform(0, 50, 30)
    for cause, attempt in {
        "no radius": lambda: Regressor("lipschitz", radius=9, noise="none", periodic={"y": 360}).fit(X, y),
        "flat space": lambda: Regressor("lipschitz", periodic={"x1": 1}).fit(X, y),
        "positive": lambda: Regressor(periodic={"x1": 0}).fit(X, y),
        "threshold": lambda: Regressor(periodic={"y": 360}).fit(X, y).verdict(X, 3),
    }.items():
        with pytest.raises(SettingError, match=cause):
            attempt()
