"""Certificates, witnesses, and the numbers inside a fit."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import kernels

import optrec
from optrec import Besov, DataError, Lipschitz, Matern, OptrecWarning, Regressor, SettingError, Sobolev

X = np.linspace(0, 1, 5)[:, None]
GRID = np.linspace(0, 1, 801)[:, None]


@pytest.fixture
def flat():
    """Zero at steps of 1/4, with slopes of at most 2: the functions that fit fill teeth of height 1/4."""
    return Regressor(Lipschitz(), radius=2, noise="none").fit(X, np.zeros(5))


@pytest.mark.parametrize(("norm", "optimal"), [("sup", 1 / 4), ("l1", 1 / 8), ("l2", 1 / math.sqrt(48))])
def test_a_certificate_brackets_a_known_error(flat, norm, optimal):
    certificate = flat.certify(norm)
    low, high = certificate.optimal_error
    assert 0.95 * optimal <= low <= optimal <= high <= certificate.error <= 1.05 * optimal
    assert (certificate.norm, certificate.basis, certificate.sampled) == (norm, "guaranteed", False)


def test_inflated_data_leave_more_room(flat):
    plain, wider = (entry["optimal_error"] for entry in flat.certify(inflate=[0, 0.1]).inflated)
    assert plain[1] < wider[0] <= wider[1]
    assert flat.certify(inflate=0.1).inflated[0]["optimal_error"] == wider


def test_witnesses_fit_and_give_the_lower_end(flat):
    pair = np.array(flat.witness(GRID))
    np.testing.assert_allclose(pair[:, ::200], 0, atol=1e-9)
    assert abs(np.diff(pair)).max() <= 2 / 800 + 1e-9
    assert (pair[1] - pair[0]).max() / 2 == pytest.approx(flat.certify().optimal_error[0], rel=0.01)


@pytest.mark.parametrize("model_class", [Lipschitz(0.5), Sobolev(1, 3), Sobolev(2, 2, "full"), Besov(1.5, 2, math.inf)])
def test_each_typed_class_is_the_commands(scratch, command, model_class):
    data = pd.DataFrame({"x": X[:, 0], "y": np.sin(3 * X[:, 0])})
    data.to_csv("data.csv", index=False)
    command(f"fit data.csv -o theirs.optrec --class {model_class} --radius 2x --noise max:0.01")
    Regressor(model_class, radius="2x", noise="max:0.01", target="y").fit(data).save("ours.optrec")
    assert (scratch / "ours.optrec").read_bytes() == (scratch / "theirs.optrec").read_bytes()


def test_a_certificate_is_the_commands(flat, command):
    flat.save("f.optrec")
    certificate = flat.certify("l2", inflate=[0.1])
    assert str(certificate) == command("certify f.optrec --norm l2 --inflate 0.1").rstrip()
    assert json.loads(json.dumps(dict(certificate))) == json.loads(
        command("certify f.optrec --norm l2 --inflate 0.1 --json")
    )


def test_each_target_has_its_own_certificate_and_witnesses(flat):
    both = Regressor(Lipschitz(), radius=2, noise="none").fit(X, np.c_[np.zeros(5), X])
    first, second = both.certify().targets
    assert first == dict(flat.certify())
    assert second["optimal_error"] == pytest.approx((1 / 8, 1 / 8), rel=0.05)
    np.testing.assert_array_equal(np.array(both.witness(GRID))[..., 0], flat.witness(GRID))


def test_there_is_no_certificate_without_a_radius(flat):
    estimated = Regressor().fit(X, X[:, 0])
    for call in (estimated.certify, lambda: estimated.witness(GRID)):
        with pytest.raises(optrec.Error, match="no radius"):
            call()
    for arguments, cause in [
        ({"norm": "max"}, "a norm is sup"),
        ({"inflate": -1}, "0 or more"),
        ({"inflate": "a"}, "inflate"),
    ]:
        with pytest.raises(SettingError, match=cause):
            flat.certify(**arguments)


def test_a_stated_space_and_loss_are_used_and_kept(scratch):
    stated = {"space": "spline:degree=3,cells=4", "loss": "penalty:mu=0,alpha=1,beta=1"}
    model = Regressor(Sobolev(2, 2), **stated).fit(GRID, GRID[:, 0] ** 3)
    np.testing.assert_allclose(model.predict(X), X[:, 0] ** 3, atol=1e-6)
    assert (len(model.coefficients()), model.centres()) == (7, None)
    model.save("f.optrec")
    assert optrec.load("f.optrec").get_params().items() >= stated.items()


def test_coefficients_rebuild_the_function(noisy):
    X, y, query = noisy
    model = Regressor(Matern(1.5, 0.4, "none"), target=["a", "b"]).fit(X, np.c_[y, y**2])
    rebuilt = kernels.Matern(0.4, nu=1.5)(query, model.centres("b")) @ model.coefficients("b")
    np.testing.assert_allclose(rebuilt, model.predict(query)[:, 1], atol=1e-9)
    with pytest.raises(SettingError, match="several targets"):
        model.coefficients()


def test_weights_rebuild_the_values_from_the_rows_as_given(noisy):
    X, y, query = noisy
    Y = np.c_[y, y**2]
    Y[3, 1], query[0, 0] = np.nan, np.nan
    with pytest.warns(OptrecWarning, match="gap"):
        model = Regressor(Matern(1.5)).fit(X, Y, sample_weight=np.arange(80) % 4)
    weights = model.weights(query)
    np.testing.assert_allclose(np.einsum("qtr,rt->qt", weights, np.nan_to_num(Y)), model.predict(query), atol=1e-8)
    assert not weights[1:, :, ::4].any()
    assert model.weights(query[:0]).shape == (0, 2, 80)


def test_a_fit_that_is_not_linear_has_no_weights(flat):
    with pytest.raises(DataError, match="no weights"):
        flat.weights(GRID)
