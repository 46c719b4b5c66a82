"""The estimator among scikit-learn's own."""

import numpy as np
import pandas as pd
import pytest
from conftest import truth
from sklearn.base import clone
from sklearn.ensemble import BaggingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from optrec import Matern, Regressor


@pytest.mark.filterwarnings("ignore::optrec.OptrecWarning")
@parametrize_with_checks([Regressor()])
def test_the_estimator_suite(estimator, check):
    check(estimator)


def test_a_pipeline_passes_on_its_names_and_return_std(noisy):
    X, y, query = noisy
    X, query = pd.DataFrame(X, columns=["a", "b"]), pd.DataFrame(query, columns=["a", "b"])
    pipeline = make_pipeline(StandardScaler(), Regressor()).set_output(transform="pandas").fit(X, y)
    value, std = pipeline.predict(query, return_std=True)
    assert pipeline[-1].inputs_ == ["a", "b"]
    assert (abs(value - truth(query)) < 2 * std).all()


def test_a_search_in_two_processes_tells_classes_apart(noisy):
    X, y, _ = noisy
    grid = {"model_class": ["matern:nu=0.5,length=0.001", Matern(nu=2.5)]}
    search = GridSearchCV(Regressor(), grid, cv=3, n_jobs=2, error_score="raise").fit(X, y)
    assert search.best_params_ == {"model_class": Matern(nu=2.5)}
    assert search.best_score_ > 0.98


def test_a_column_of_levels_is_split_with_its_rows(noisy):
    X, y, _ = noisy
    scores = cross_val_score(Regressor(noise="sd:error"), X, y, params={"noise_level": np.full(80, 0.03)})
    assert scores.min() > 0.98


def test_bagging_can_weigh_exact_rows(noisy):
    X, _, query = noisy
    bag = BaggingRegressor(Regressor(noise="none"), n_estimators=2, random_state=0).fit(X, truth(X))
    np.testing.assert_allclose(bag.predict(query), truth(query), atol=0.01)


def test_an_exact_fit_is_scikit_learns_gaussian_process(noisy):
    X, y, query = noisy
    theirs = GaussianProcessRegressor(kernels.Matern([0.3, 0.5], "fixed", nu=1.5), alpha=1e-13).fit(X, y)
    ours = Regressor(Matern(nu=1.5, length=[0.3, 0.5], trend="none"), radius=100, noise="none").fit(X, y)
    value, deviation = theirs.predict(query, return_std=True)
    lower, upper = ours.predict_interval(query)
    np.testing.assert_allclose(ours.predict(query), value, atol=1e-6)
    # The worst case is the process's deviation times the norm that the data leave unspent.
    np.testing.assert_allclose((upper - lower) / 2, deviation * np.sqrt(100**2 - y @ theirs.alpha_), rtol=1e-4)


def test_a_clone_keeps_typed_specs_and_forgets_the_fit(noisy):
    X, y, query = noisy
    copy = clone(Regressor(Matern(length=[1, 2])).fit(X, y))
    assert repr(copy) == "Regressor(model_class=Matern(length=(1, 2)))"
    for call in (copy.summary, copy.basis, lambda: copy.predict_interval(query), lambda: copy.save("unwritten")):
        with pytest.raises(NotFittedError):
            call()
