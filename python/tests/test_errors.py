"""Bad input gets an exception that names its cause and carries its figures."""

import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import optrec
from optrec import CellError, DataError, Regressor, SettingError

X, Y = [[0], [1], [2]], [0, 1, 0]


def refusal(kind, estimator, *data):
    """The error as a worker process hands it back."""
    with pytest.raises(kind) as caught:
        estimator.fit(*data)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), vars(copy)) == (kind, str(caught.value), vars(caught.value))
    return copy


def test_a_radius_that_is_too_small_gives_one_that_fits():
    model = Regressor("thin-plate", radius=1, noise="none")
    error = refusal(optrec.RadiusTooSmallError, model, X, Y)
    # The natural spline through these points has the bending energy 6.
    assert error.least_radius <= math.sqrt(6) == pytest.approx(error.least_radius)
    assert (error.radius, error.target) == (1, None)
    assert model.set_params(radius=1.001 * error.enough_radius).fit(X, Y).basis_ == "guaranteed"


def test_the_target_at_fault_is_named():
    Ys = pd.DataFrame({"flat": [1, 1, 1], "bent": Y})
    error = refusal(optrec.RadiusTooSmallError, Regressor("thin-plate", radius=1, noise="none"), X, Ys)
    assert (error.target, error.least_radius) == ("bent", pytest.approx(math.sqrt(6)))


def test_rows_that_clash_keep_their_numbers_past_a_weightless_row():
    error = refusal(optrec.ClashError, Regressor(noise="max:0.1"), [[5], [0], [1], [0]], [9, 1, 0, 2], [0, 1, 1, 1])
    assert (error.rows, error.values, error.least_noise) == ([2, 4], [1, 2], pytest.approx(0.5))


def test_too_little_noise_gives_the_least():
    error = refusal(optrec.NoiseTooSmallError, Regressor(noise="rms:0.1"), [[0], [0], [1], [1]], [0, 2, 0, 2])
    assert (error.factor, error.least_noise) == pytest.approx((10, 1))


def test_a_limit_of_size_is_given():
    error = refusal(optrec.TooLargeError, Regressor("matern"), np.eye(3, 700), Y)
    assert error.count == 700 > error.limit


@pytest.mark.parametrize(
    ("data", "row", "column"),
    [
        (([[0], [np.inf], [2]], Y), 2, "x1"),
        ((X, pd.Series([0, 1, -1e200], name="depth")), 3, "depth"),
        ((pd.DataFrame({"a": ["1", "2", "oops"]}), Y), 3, "a"),
        (([[0], [10**400], [2]], Y), 2, "x1"),
        ((X, ["low", "high", "low"]), 1, "y"),
        ((X, Y, [1, -1, 1]), 2, "sample_weight"),
        ((X, Y, [1, 1, np.nan]), 3, "sample_weight"),
    ],
)
def test_a_bad_cell_is_located(data, row, column):
    error = refusal(CellError, Regressor(), *data)
    assert (error.row, error.column) == (row, column)
    assert f'row {row}, column "{column}"' in str(error)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ((X, [0, 1]), "y has 2 rows"),
        ((X, np.zeros((3, 1, 1))), r"shape \(3, 1, 1\)"),
        ((X, np.zeros((3, 0))), r"0 feature\(s\)"),
        ((X, [np.nan] * 3), "no rows to learn from"),
        ((X, Y, ["a", "b", "c"]), "sample_weight must hold numbers"),
        ((pd.DataFrame(np.eye(3), columns=["a", "b", "a"]), Y), '2 columns named "a"'),
        ((pd.DataFrame({"a": [1j, 2, 3]}), Y), '"a" holds complex'),
        ((pd.DataFrame(index=range(3)), Y), "no columns"),
        ((pd.DataFrame({"a": []}), []), "no rows"),
        ((pl.DataFrame({"a": X}), Y), "several values in a cell"),
        ((pl.LazyFrame({"a": Y}), Y), "collect"),
    ],
)
def test_bad_data_are_refused_with_the_cause(data, cause):
    with pytest.raises(ValueError, match=cause):
        Regressor().fit(*data)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"model_class": "mattern"}, 'no class "mattern"'),
        ({"model_class": "matern:lenght=1"}, "no key lenght"),
        ({"model_class": ["matern", "thin-plate"]}, "each class of a union needs a radius"),
        ({"model_class": []}, "one or more classes"),
        ({"noise": ["none", "auto"]}, "one spec"),
        ({"range": 3}, "a pair"),
        ({"range": (1, 0)}, "upwards"),
        ({"convex": "yes"}, "True or False"),
        ({"increasing": 0}, "x1, x2"),
        ({"kind": ["a"]}, "names one column"),
        ({"model_class": optrec.Matern(length=[1, 2])}, "2 lengths for 1 input"),
        ({"radius": 2}, "needs the noise"),
        ({"radius": -1, "noise": "none"}, "radius is a number from 0"),
        ({"radius": math.nan, "noise": "none"}, "radius is a number from 0"),
        ({"noise": 0.1}, "max:L"),
        ({"domain": [(1, 0)]}, "upwards"),
        ({"domain": [(0, 1, 2)]}, "a pair"),
        ({"domain": 3}, "a pair"),
        ({"level": 95}, "probability"),
        ({"level": "high"}, "level must be a finite number"),
        ({"seed": -1}, "seed must be a whole number"),
        ({"threads": 0}, "threads must be a whole number of at least 1"),
        ({"inputs": [0]}, "x1, x2"),
        ({"target": ["a", "b"]}, "target names 2 columns, but y has 1"),
        ({"lonlat": "x1"}, "two columns"),
        ({"dates": "dym"}, "dmy"),
    ],
)
def test_a_bad_parameter_is_refused_with_the_cause(parameters, cause):
    with pytest.raises(SettingError, match=cause):
        Regressor(**parameters).fit(X, Y)


def test_a_bad_query_is_refused_with_the_cause():
    model = Regressor("thin-plate", radius=3, noise="none").fit(X, Y)
    with pytest.raises(SettingError, match="function, measurement"):
        model.predict_interval(X, interval="mean")
    with pytest.raises(SettingError, match="a level for each row"):
        model.predict_interval(X, noise_level=1)
    with pytest.raises(DataError, match="y has 2 columns"):
        model.evaluate(X, np.ones((3, 2)))


def test_a_refused_fit_leaves_the_earlier_one_whole():
    model = Regressor("thin-plate", noise="none").fit(X, Y)
    refusal(CellError, model, pd.DataFrame({"a": Y, "b": [np.inf] * 3}), Y)
    np.testing.assert_allclose(model.predict(X), Y, atol=1e-9)


def test_a_users_dashes_are_not_taken_for_a_flag():
    error = refusal(DataError, Regressor(inputs=["--class"]), X, Y)
    assert not hasattr(error, "__notes__")
