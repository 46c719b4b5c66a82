"""A bound on each input's slope, or on the derivatives of one order."""

from math import factorial

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from scipy.spatial.distance import cdist
from scipy.stats import foldnorm
from sklearn.preprocessing import PolynomialFeatures
from test_export import compiled, widening

import optrec
from optrec import Lipschitz, RadiusTooSmallError, Regressor, SettingError


def wave(X):
    """Its derivatives of order k have a norm of at most 2 ** k."""
    return np.sin(2 * X.sum(axis=1) / np.sqrt(X.shape[1]) - 1.4)


def bounded(order, noise="none", **settings):
    return Regressor(f"sobolev:order={order},p=inf", noise=noise, **{"radius": 2**order, "domain": (0, 1)} | settings)


def assert_holds(model, query, truth):
    lower, upper = model.predict_interval(query)
    assert ((lower <= truth) & (truth <= upper) & np.isfinite(upper - lower)).all()
    return upper - lower


def taylor_range(X, y, site, order, noise):
    """The values at a site of the polynomials that every row allows as the Taylor polynomial there."""
    terms = PolynomialFeatures(order - 1).fit_transform(X - site)
    slack = (2 * np.linalg.norm(X - site, axis=1)) ** order / factorial(order) + noise
    rows = {"A_ub": np.r_[terms, -terms], "b_ub": np.r_[y + slack, slack - y], "bounds": (None, None)}
    return [sign * linprog(sign * np.eye(terms.shape[1])[0], **rows).fun for sign in (1, -1)]


def test_slopes_give_the_cones_of_a_weighted_city_block(rng, tmp_path):
    sides, slopes = np.array([1, 600, 0.02]), np.array([3, 0.002, 50])
    X, query = rng.random((60, 3)) * sides, rng.random((30, 3)) * sides
    y = np.sin(3 * X[:, 0]) + abs(X[:, 1] - 250) / 500 + 50 * X[:, 2]
    Regressor(Lipschitz(slopes=slopes), radius=1, noise="max:0.01").fit(X, y).save(tmp_path / "f.optrec")
    model, reach = optrec.load(tmp_path / "f.optrec"), cdist(query * slopes, X * slopes, "cityblock") + 0.01
    exact = [(y - reach).max(axis=1), (y + reach).min(axis=1)]
    np.testing.assert_allclose(model.predict_interval(query), exact, atol=1e-9)
    assert widening(model, compiled(model, tmp_path), query) < 1.001


def test_the_summary_gives_each_slope_in_its_own_unit():
    table = pd.DataFrame({"load": [0, 1], "heat": [0, 100], "sag": [0, 1]})
    summary = Regressor("lipschitz:slopes=3/0.01", radius=2, noise="none", target="sag").fit(table).summary()
    assert summary["least_norm"] == pytest.approx(1 / 4)
    assert "at most 6 for each unit of load and 0.02 for each unit of heat" in " ".join(str(summary).split())


@pytest.mark.parametrize(
    ("model_class", "words"),
    [
        ("lipschitz:slopes=1/2/3", "3 slopes for 2 inputs"),
        ("lipschitz:slopes=1/-1", "positive"),
        ("lipschitz:slopes=1/1,exponent=0.5", "not both"),
        ("sobolev:order=5,p=inf", "up to 4"),
        ("sobolev:order=3,p=2", "needs p=inf"),
    ],
)
def test_a_faulty_class_is_refused(model_class, words):
    with pytest.raises(SettingError, match=words):
        Regressor(model_class, radius=1, noise="none", domain=(0, 1)).fit([[0, 0], [1, 1]], [0, 0])


@pytest.mark.parametrize(
    ("order", "inputs", "noise"), [(2, 2, 0), (2, 6, 0.01), (3, 1, 0), (3, 3, 0.001), (4, 2, 0), (4, 2, 0.01)]
)
def test_bounds_are_those_of_the_linear_program(rng, tmp_path, order, inputs, noise):
    X, query = rng.random((30 * inputs - 20, inputs)), rng.random((5, inputs))
    y = wave(X) + rng.uniform(-noise, noise, len(X))
    bounded(order, f"max:{noise}" if noise else "none").fit(X, y).save(tmp_path / "f.optrec")
    model = optrec.load(tmp_path / "f.optrec")
    exact = np.transpose([taylor_range(X, y, site, order, noise) for site in query])
    np.testing.assert_allclose(model.predict_interval(query), exact, atol=1e-6)
    np.testing.assert_allclose(model.predict(query), exact.mean(axis=0), atol=1e-6)
    assert_holds(model, query, wave(query))


@pytest.mark.parametrize("order", [2, 3, 4])
def test_a_function_whose_derivative_is_the_radius_throughout_is_held(rng, order):
    X, query = rng.random((60, 2)), np.r_[rng.random((40, 2)), [[0, 0], [0, 1], [1, 1]]]
    y, truth = ((2 * sites @ [0.6, 0.8]) ** order / factorial(order) for sites in (X, query))
    model = bounded(order, "max:1e-12").fit(X, y)
    assert_holds(model, query, truth)
    assert 0 < model.summary()["least_norm"] <= 2**order


@pytest.mark.parametrize("order", [2, 3, 4])
def test_bounds_shrink_as_that_power_of_the_spacing(order):
    def width(cells):
        X = np.indices((cells + 1, cells + 1)).reshape(2, -1).T / cells
        return assert_holds(bounded(order).fit(X, np.zeros(len(X))), [[0.5 + 0.5 / cells] * 2], 0)

    assert width(8) / width(16) == pytest.approx(2**order, rel=0.01)


@pytest.mark.parametrize(("start", "side"), [(1e6, 1), (0, 1e-8), (-1e9, 1e8)])
def test_bounds_do_not_depend_on_the_origin_or_the_unit(rng, start, side):
    X, query = rng.random((50, 2)), rng.random((10, 2))
    moved = bounded(3, radius=8 / side**3, domain=(start, start + side)).fit(start + side * X, wave(X))
    plain = bounded(3).fit(X, wave(X)).predict_interval(query)
    np.testing.assert_allclose(moved.predict_interval(start + side * query), plain, atol=1e-6)


def test_noise_in_root_mean_square_may_all_lie_in_one_row(rng):
    X = rng.random((64, 2))
    query, y = np.r_[X[:1], 0.99 * X[:1]], wave(X) + 0.0799 * (np.arange(64) == 0)
    assert_holds(bounded(3, "rms:0.01").fit(X, y), query, wave(query))


def test_gaussian_noise_in_repeated_rows_is_averaged():
    """The mean of the four corners has a bias of at most 0.01 at the centre, and a deviation of 0.01."""
    X = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (25, 1))
    upper = bounded(2, "sd:0.1", radius=0.04).fit(X, np.zeros(100)).predict_interval([[0.5, 0.5]])[1]
    np.testing.assert_allclose(upper, 0.01 * foldnorm(1).ppf(0.95), rtol=0.01)


@pytest.mark.parametrize("noise", ["none", "max:0.01", "rms:0.01"])
def test_data_that_bend_too_much_are_refused(rng, noise):
    X = rng.random((60, 2))
    with pytest.raises(RadiusTooSmallError):
        bounded(2, noise, radius=0.01).fit(X, wave(X))


@pytest.mark.parametrize("X", [[[0.5, 0.5]], [[0, 0], [1, 0.5]], np.linspace([0, 0], [1, 1], 9)])
def test_rows_that_leave_a_plane_free_give_infinite_bounds(X):
    assert np.isinf(bounded(2).fit(X, np.zeros(len(X))).predict_interval([[0.2, 0.9]])).all()


def measurements(rng, kinds, count):
    """Rows of these kinds, and what each gives for the wave."""
    kind, start, rate = np.resize(kinds, count), 0.8 * rng.random((count, 2)), np.sqrt(2)
    sides = np.isin(kind, ["mean", "line"])[:, None] * rng.uniform(0.05, 0.2, (count, 2))
    table = pd.DataFrame(np.c_[start, np.where(sides, start + sides, np.nan)], columns=["a", "b", "a_to", "b_to"])
    phase, turns = rate * (start + sides / 2).sum(axis=1) - 1.4, rate * sides / (2 * np.pi)
    damping = np.where(kind == "line", np.sinc(turns.sum(axis=1)), np.sinc(turns).prod(axis=1))
    return table.assign(kind=kind), np.where(
        np.isin(kind, ["d:a", "d:b"]), rate * np.cos(phase), damping * np.sin(phase)
    )


@pytest.mark.parametrize("order", [2, 4])
@pytest.mark.parametrize("kinds", [["value"], ["mean"], ["value", "d:a", "d:b", "mean", "line"]])
def test_slopes_and_means_serve_as_data_and_as_queries(rng, order, kinds):
    model = bounded(order, "max:1e-9", kind="kind").fit(*measurements(rng, kinds, 60))
    widths = assert_holds(model, *measurements(rng, ["value", "d:a", "d:b", "mean", "line"], 20))
    assert np.median(widths) < 0.3


def test_limits_of_detection_are_used_as_inequalities(rng):
    X, query = rng.random((80, 2)), rng.random((30, 2))
    y = [str(value) if value > -0.4 else "<-0.4" for value in wave(X)]
    model = bounded(3).fit(X, y)
    assert_holds(model, query, wave(query))
    assert (model.predict_interval(X[wave(X) <= -0.4])[1] <= -0.4 + 1e-9).all()


@pytest.mark.parametrize("shape", [{"range": (0, 1)}, {"increasing": ["x1", "x2"]}, {"convex": True}])
def test_a_shape_narrows_the_bounds(rng, shape):
    X, query = rng.random((20, 2)), np.r_[rng.random((10, 2)), [[0, 0], [1, 1]]]
    y, truth = ((sites**2).mean(axis=1) for sites in (X, query))
    plain, shaped = (assert_holds(bounded(2, "max:1e-9", **own).fit(X, y), query, truth) for own in ({}, shape))
    assert (shaped <= plain + 1e-9).all()
    assert shaped.sum() < 0.95 * plain.sum()


@pytest.mark.parametrize(("order", "inputs", "noise"), [(2, 2, "none"), (3, 3, "max:0.01"), (4, 2, "none")])
def test_c_has_the_same_bounds(rng, tmp_path, order, inputs, noise):
    X = rng.random((80, inputs))
    model = bounded(order, noise).fit(X, wave(X))
    assert widening(model, compiled(model, tmp_path), rng.random((20, inputs))) < 1.1


@pytest.mark.parametrize(
    ("model", "goal"),
    [(Regressor("lipschitz:slopes=1.5/1.5", radius=1, noise="none", domain=(0, 1)), 0.2), (bounded(2), 0.2)],
)
def test_suggested_sites_bring_the_bounds_down_as_promised(rng, model, goal):
    X, query = rng.random((10, 2)), np.indices((21, 21)).reshape(2, -1).T / 20
    X = np.r_[X, model.fit(X, wave(X)).suggest(until=goal)]
    assert assert_holds(model.set_params(noise="max:1e-12").fit(X, wave(X)), query, wave(query)).max() <= 2 * goal
