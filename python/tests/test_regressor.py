"""What a fitted estimator answers."""

import html
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from conftest import truth
from scipy.interpolate import CubicSpline, RBFInterpolator

from optrec import DataError, Matern, MaxNoise, OptrecWarning, Regressor, SettingError

KERNEL = Matern(nu=1.5, length=0.4, trend="none")


def kernel(A, B):
    distances = np.sqrt(3) * np.linalg.norm(A[:, None] - B[None], axis=2) / 0.4
    return (1 + distances) * np.exp(-distances)


def test_guaranteed_bounds_hold_a_function_of_the_class(rng):
    centres, weights, X, query = rng.random((9, 2)), rng.normal(size=9), rng.random((50, 2)), rng.random((300, 2))
    norm, y = np.sqrt(weights @ kernel(centres, centres) @ weights), kernel(X, centres) @ weights
    model = Regressor(KERNEL, radius=1.001 * norm, noise=MaxNoise(0.01)).fit(X, y + rng.uniform(-0.01, 0.01, 50))
    (lower, upper), exact = model.predict_interval(query), kernel(query, centres) @ weights
    assert model.basis_ == "guaranteed"
    assert ((lower <= exact) & (exact <= upper)).all()
    assert np.median(upper - lower) < 0.1 * np.ptp(exact)
    wider = model.predict_interval(query, interval="measurement")
    np.testing.assert_allclose(wider, [lower - 0.01, upper + 0.01], atol=1e-12)


def test_calibrated_bounds_cover_new_measurements(rng):
    X = rng.random((2300, 2))
    y = truth(X) + rng.normal(0, 0.1, 2300)
    model = Regressor(level=0.8).fit(X[:300], y[:300])
    (lower, upper), scores = model.predict_interval(X[300:]), model.evaluate(X[300:], y[300:])
    assert scores.coverage == pytest.approx(np.mean((lower <= y[300:]) & (y[300:] <= upper)))
    assert scores.coverage == pytest.approx(0.8, abs=0.07)
    assert scores.rmse == pytest.approx(np.sqrt(np.mean((model.predict(X[300:]) - y[300:]) ** 2)))


def test_bounds_that_nothing_checked_come_with_a_warning(noisy):
    X, y, query = noisy
    model = Regressor().fit(X, y)
    assert (model.basis_, model.basis("function")) == ("calibrated", "uncalibrated")
    with pytest.warns(OptrecWarning, match="uncalibrated") as caught:
        model.predict_interval(query, interval="function")
    assert caught[0].filename == __file__
    with pytest.warns(OptrecWarning, match="uncalibrated"):
        Regressor().fit(X[:8], y[:8]).predict(query, return_std=True)


@pytest.mark.parametrize("stated", [{}, {"model_class": KERNEL, "radius": 9, "noise": "max:0.05"}])
def test_the_deviation_just_holds_the_bounds(noisy, stated):
    X, y, query = noisy
    model = Regressor(level=0.9, **stated).fit(X, y)
    (value, std), (lower, upper) = model.predict(query, return_std=True), model.predict_interval(query)
    np.testing.assert_array_equal(value, model.predict(query))
    np.testing.assert_allclose(
        np.minimum(lower - (value - 1.644854 * std), value + 1.644854 * std - upper), 0, atol=1e-6
    )


def test_an_exact_thin_plate_is_scipys(noisy):
    X, y, query = noisy
    model, x = Regressor("thin-plate", noise="none"), np.linspace(0, 1, 80)
    np.testing.assert_allclose(model.fit(X, y).predict(query), RBFInterpolator(X, y)(query), atol=1e-7)
    spline = CubicSpline(x, y, bc_type="natural")
    np.testing.assert_allclose(model.fit(x[:, None], y).predict(query[:, :1]), spline(query[:, 0]), atol=1e-6)


def test_slopes_match_differences(noisy):
    X, y, query = noisy
    model = Regressor(KERNEL).fit(X, y)
    steps = [(model.predict(query + step) - model.predict(query - step)) / 2e-5 for step in 1e-5 * np.eye(2)]
    np.testing.assert_allclose(model.predict_gradient(query), np.transpose(steps), atol=1e-5)


def test_each_target_is_fitted_as_if_alone(noisy):
    X, y, query = noisy
    Y = np.c_[y, 1e6 * y[::-1], X[:, 0] + y]
    Y[10:, 2] = np.nan
    with pytest.warns(OptrecWarning, match='70 of the 80 rows of "y3"'):
        together = Regressor().fit(X, Y)
    assert (together.targets_, together.basis_) == (["y1", "y2", "y3"], ["calibrated", "calibrated", "uncalibrated"])
    assert [scores["rows"] for scores in together.evaluate(X, Y).targets] == [80, 80, 10]
    with pytest.warns(OptrecWarning, match="uncalibrated"):
        bounds = np.array(together.predict_interval(query))
    for k in range(2):
        alone = Regressor().fit(X, Y[:, k])
        np.testing.assert_array_equal(bounds[..., k], alone.predict_interval(query))
        np.testing.assert_array_equal(together.predict_gradient(query)[:, k], alone.predict_gradient(query))


@pytest.mark.parametrize("shape", [(), (1,), (3,)])
@pytest.mark.parametrize("rows", [0, 1, 5])
def test_answers_have_the_shape_of_y(noisy, shape, rows):
    X, y, query = noisy
    model, query = Regressor(KERNEL).fit(X, np.multiply.outer(y, np.ones(shape))), query[:rows]
    answers = [model.predict(query), *model.predict(query, return_std=True), *model.predict_interval(query)]
    assert {answer.shape for answer in answers} == {(rows, *shape)}
    assert all(answer.flags.writeable and answer.flags.aligned for answer in answers)
    assert model.predict_gradient(query).shape == (rows, *shape, 2)


def test_a_long_query_keeps_its_order_and_its_row_numbers(noisy):
    X, y, query = noisy
    model, long = Regressor(KERNEL).fit(X, y), np.tile(query, (6000, 1))
    np.testing.assert_allclose(model.predict(long), np.tile(model.predict(query), 6000), atol=1e-12)
    np.testing.assert_allclose(model.predict_gradient(long)[-25:], model.predict_gradient(query), atol=1e-12)
    long[139_999, 1] = np.inf
    with pytest.raises(DataError, match='row 140000, column "x2"'):
        model.predict(long)


@pytest.mark.parametrize(("noise", "most_copies"), [("auto", 3), ("max:0.05", 1)])
def test_whole_weights_are_copies(noisy, rng, noise, most_copies):
    X, y, query = noisy
    weights = rng.integers(0, 4, 80)
    copies = np.minimum(weights, most_copies)
    weighted = Regressor(noise=noise).fit(X, y, sample_weight=weights)
    copied = Regressor(noise=noise).fit(X.repeat(copies, axis=0), y.repeat(copies))
    np.testing.assert_allclose(weighted.predict(query), copied.predict(query), atol=1e-6)


def test_the_scale_of_weights_does_not_matter(noisy, rng):
    X, y, query = noisy
    weights = rng.uniform(0.2, 3, 80)
    one, other = (Regressor().fit(X, y, sample_weight=w).predict_interval(query) for w in (weights, weights / 1000))
    np.testing.assert_allclose(one, other, atol=1e-6)


def test_weights_do_not_overrule_a_stated_noise(noisy):
    X, y, _ = noisy
    assert Regressor(noise="sd:0.03").fit(X, y, sample_weight=np.arange(80) < 50).summary().samples == 50
    with pytest.raises(SettingError, match="noise_level"):
        Regressor(noise="sd:0.03").fit(X, y, sample_weight=np.arange(80))


def test_levels_come_from_a_column_or_beside_the_table(noisy):
    X, y, query = noisy
    levels, stated = np.linspace(0.05, 0.2, 80), {"model_class": KERNEL, "radius": 9}
    beside = Regressor(noise="max:error", **stated).fit(X, y, noise_level=levels)
    within = Regressor(noise="max:x1", **stated).fit(np.c_[levels, X], y)
    lower, upper = beside.predict_interval(query)
    for level, bounds in [
        (0.2, beside.predict_interval(query, interval="measurement")),
        (3, beside.predict_interval(query, interval="measurement", noise_level=3)),
        (5, within.predict_interval(np.c_[np.full(25, 5), query], interval="measurement")),
    ]:
        np.testing.assert_allclose(bounds, [lower - level, upper + level], atol=1e-9)


def test_a_notebook_shows_the_summary_and_names_stay_text(noisy):
    X, y, _ = noisy
    name = "<script>alert(1)</script>"
    model = Regressor(inputs=[name]).fit(pd.DataFrame(X, columns=[name, "b"]), y)
    for page in (model._repr_html_(), model._repr_mimebundle_()["text/html"], model.summary()._repr_html_()):
        assert re.findall(r"<(/?\w+)", page) == ["pre", "/pre"]
        assert str(model.summary()) in html.unescape(page)
    assert name not in Regressor(inputs=[name])._repr_html_()


def test_a_report_is_a_mapping_with_attributes(noisy):
    X, y, _ = noisy
    summary = Regressor().fit(X, y).summary()
    assert summary.samples == dict(summary)["samples"] == 80
    assert not hasattr(summary, "smaples")
    assert pickle.loads(pickle.dumps(summary)) == summary


def test_the_score_takes_targets_by_name_and_as_angles(rng):
    X = pd.DataFrame({"a": rng.random(50)})
    y = pd.DataFrame({"bearing": (340 + 50 * X.a) % 360, "speed": 100 + X.a})
    model = Regressor("thin-plate", periodic={"bearing": 360}).fit(X, y)
    off = y.assign(bearing=y.bearing + 365)[["speed", "bearing"]]
    assert model.score(X, off) == pytest.approx(1 - 25 / np.var(50 * X.a) / 2, abs=1e-3)


def test_gradients_in_an_unclear_order_are_refused(rng):
    X = rng.random((9, 2))
    with pytest.raises(SettingError, match="one order"):
        Regressor(inputs=["x2", "x1"]).fit(X, X[:, 0], gradients=np.tile([1, 0], (9, 1)))
