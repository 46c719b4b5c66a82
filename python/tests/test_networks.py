"""Networks, through their typed specs."""

import pickle

import numpy as np
import pytest

from optrec import Affine, LeastSquares, Rbf, Regressor, Relu, SettingError, Sigmoid, Variation

X = np.linspace(-1, 1, 41)[:, None]


def test_the_variation_norm_of_a_kink_is_its_change_of_slope():
    model = Regressor(Variation(), radius=2.5, noise="none").fit(X, np.abs(X[:, 0]))
    lower, upper = model.predict_interval([[0.33]])
    assert model.summary().least_norm == pytest.approx(2)
    assert lower[0] <= 0.33 <= upper[0] < lower[0] + 0.02


@pytest.mark.parametrize("space", [Relu(3), Sigmoid(3), Affine("bump", 3), Rbf("polynomial", 3, degree=5)], ids=str)
def test_a_typed_space_is_fitted_within_its_bound_and_pickles(space):
    model = Regressor(space=space, loss=LeastSquares(bound=0.5)).fit(X, np.sin(2 * X[:, 0]))
    assert model.summary().space.endswith("width=3")
    assert 0.45 < np.abs(model.predict(X)).max() <= 0.5
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_a_bad_key_is_refused_when_the_spec_is_made():
    with pytest.raises(SettingError, match="width must be"):
        Relu(width=0)
    with pytest.raises(SettingError, match="bound must be"):
        LeastSquares(bound=-1)
