"""Joint draws and covariances, against scikit-learn's Gaussian process and the model's own bounds."""

import io

import numpy as np
import pandas as pd
import pytest
from conftest import truth
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import optrec
from optrec import Regressor

pytestmark = pytest.mark.filterwarnings("ignore:these bounds are uncalibrated")


def correlation(covariance):
    return covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))


def test_correlations_are_those_of_kriging(noisy):
    X, y, query = noisy
    model = Regressor("matern:nu=1.5,length=0.5,trend=none", noise="none").fit(X, truth(X))
    peer = GaussianProcessRegressor(kernels.Matern(0.5, nu=1.5), optimizer=None).fit(X, y)
    value, covariance = model.predict(query, return_cov=True)
    np.testing.assert_allclose(value, model.predict(query))
    np.testing.assert_allclose(correlation(covariance), correlation(peer.predict(query, return_cov=True)[1]), atol=1e-4)
    np.testing.assert_allclose(np.corrcoef(model.sample_y(query, 6000)), correlation(covariance), atol=0.12)


@pytest.mark.parametrize("interval", ["function", "measurement"])
def test_the_diagonal_of_a_covariance_is_the_square_of_the_deviation(noisy, interval):
    X, y, query = noisy
    model = Regressor().fit(X, np.c_[y, X[:, 0] * y])
    covariance = model.predict(query, return_cov=True, interval=interval)[1]
    assert covariance.shape == (25, 25, 2)
    np.testing.assert_allclose(np.diagonal(covariance).T, model.predict(query, True, interval=interval)[1] ** 2)
    assert np.linalg.eigvalsh(covariance[:, :, 0]).min() > -1e-12
    assert model.sample_y(query, 3).shape == (25, 2, 3)


@pytest.mark.parametrize("interval", ["function", "measurement"])
@pytest.mark.parametrize(("rows", "transform"), [(100, "none"), (100, "log"), (6000, "none")])
def test_draws_agree_with_the_bounds_at_each_point(rng, rows, transform, interval):
    X, query = rng.random((rows, 2)), rng.random((20, 2))
    model = Regressor(target_transform=transform).fit(X, np.exp(truth(X) + 0.1 * rng.normal(size=rows)))
    draws, (lower, upper) = (
        model.sample_y(query, 2000, interval=interval),
        model.predict_interval(query, interval=interval),
    )
    assert np.mean((lower[:, None] <= draws) & (draws <= upper[:, None])) == pytest.approx(0.95, abs=0.02)


def test_a_draw_is_one_function_however_it_is_asked_for(noisy, command):
    X, y, query = noisy
    model = Regressor(seed=5).fit(X, y)
    draws = model.sample_y(query, 4, random_state=5)
    np.testing.assert_allclose(model.sample_y(query[:6:-1], 2, random_state=5), draws[:6:-1, :2], atol=1e-8)
    assert not np.allclose(model.sample_y(query, 4, random_state=np.random.RandomState(1)), draws)
    model.save("f.optrec")
    pd.DataFrame(query, columns=["x1", "x2"]).to_csv("q.csv", index=False)
    table = pd.read_csv(io.StringIO(command("simulate f.optrec q.csv -n 4 --seed 5")))
    np.testing.assert_allclose(table.filter(like="draw_"), draws, atol=1e-8)
    grid = model.grid(shape=(3, 2), draws=2, bounds=False)
    nodes = [[east, north] for north in grid.x2.to_numpy() for east in grid.x1.to_numpy()]
    np.testing.assert_allclose(grid.draw_2.to_numpy().ravel(), model.sample_y(nodes, 2, 5)[:, 1], atol=1e-8)


def test_a_model_with_a_radius_says_why_it_has_no_draws(noisy):
    X, y, query = noisy
    with pytest.raises(optrec.Error, match="no joint law"):
        Regressor("lipschitz", radius=5, noise="max:0.05").fit(X, y).sample_y(query)
