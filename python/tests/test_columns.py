"""A column of a query is the one that it was in the fit, in an array or a frame, and after a save too."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest

import optrec
from optrec import DataError, Regressor

KERNEL = "matern:nu=1.5,length=9,trend=constant"


def copies(model):
    model.save("f.optrec")
    return optrec.load("f.optrec"), pickle.loads(pickle.dumps(optrec.load("f.optrec")))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("names", [None, ["c", "b", "a"], ["x3", "x1", "x2"]])
@pytest.mark.parametrize(("parameter", "places"), [("inputs", [2, 0, 1]), ("inputs", [2, 0]), ("lonlat", [2, 0])])
def test_an_array_lies_as_the_data_did(command, rng, names, parameter, places):
    X = rng.random((30, 3))
    chosen = [(names or ["x1", "x2", "x3"])[place] for place in places]
    data, y = X if names is None else pd.DataFrame(X, columns=names), 5 * X[:, 0] + X[:, 2] ** 2
    model = Regressor(KERNEL, noise="none", **{parameter: chosen}).fit(data, y)
    for other in copies(model):
        np.testing.assert_allclose(other.predict(X), y, atol=1e-4)
        np.testing.assert_array_equal(other.predict_gradient(X), model.predict_gradient(data))
        assert (other.n_features_in_, list(getattr(other, "feature_names_in_", []))) == (3, names or [])
    np.save("q.npy", X)
    np.testing.assert_allclose(pd.read_csv(io.StringIO(command("predict f.optrec q.npy"))).value, y, atol=1e-4)


def test_a_suggested_array_lies_as_it_will_be_read(scratch, rng):
    X = rng.random((20, 2)) + np.array([0, 100])
    model = Regressor(KERNEL, inputs=["x2", "x1"]).fit(X, X[:, 0])
    for other in (model, *copies(model)):
        sites = other.suggest(3, pending=other.suggest(2))
        np.testing.assert_allclose(sites, [[0.5, 100.5]] * 3, atol=0.5)


@pytest.mark.parametrize("labels", [[10, 20], [1, 0], [0, 1], [("a", 1), ("a", 2)], [0.5, 1.5]], ids=str)
def test_a_frame_is_read_by_labels_of_any_type(scratch, noisy, labels):
    X, y, query = noisy
    frame, asked = (pd.DataFrame(cells, columns=pd.Index(labels)) for cells in (X, query))
    model, expected = Regressor(KERNEL).fit(frame, y), Regressor(KERNEL).fit(X, y).predict(query)
    for other in (model, *copies(model)):
        for form in (asked, asked[labels[::-1]], query):
            np.testing.assert_array_equal(other.predict(form), expected)
        with pytest.raises(DataError, match="has no column"):
            other.predict(asked.set_axis([7, 8], axis=1))
    assert list(pd.DataFrame(model.suggest(1)).columns) == labels


def test_the_command_knows_a_header_of_numbers_by_the_model(command, noisy):
    X, y, query = noisy
    model = Regressor(KERNEL).fit(pd.DataFrame(X, columns=[10, 20]), y)
    model.save("f.optrec")
    pd.DataFrame(query, columns=[10, 20])[[20, 10]].to_csv("q.csv", index=False)
    np.testing.assert_allclose(pd.read_csv(io.StringIO(command("predict f.optrec q.csv"))).value, model.predict(query))


def test_labels_name_inputs_and_targets(noisy):
    X, y, _ = noisy
    frame, Y = pd.DataFrame(X, columns=[10, 20]), pd.DataFrame({3: y, 4: -y})
    model = Regressor(KERNEL, inputs=["20"]).fit(frame, Y)
    assert (model.inputs_, model.targets_) == (["20"], ["3", "4"])
    assert model.evaluate(frame, Y[[4, 3]]) == model.evaluate(frame[[20]], Y.to_numpy())
