"""How far a verdict holds, the function's extremes, and errors in a measure or with the gradient."""

import io

import numpy as np
import pandas as pd
import pytest
from conftest import truth
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import kernels

from optrec import DataError, Regressor, SettingError

MATERN = "matern:nu=2.5,length=0.5,trend=none"


def assert_just_below(found, exact, share=0.01):
    assert ((1 - share) * exact <= found).all()
    assert (found <= (1 + 1e-9) * exact).all()


def kriging(X, y, query):
    """The interpolant, its norm, and the covariance that is left at the query."""
    kernel = kernels.Matern(0.5, nu=2.5)
    weights = np.linalg.solve(kernel(X), kernel(X, query))
    return y @ weights, np.sqrt(y @ np.linalg.solve(kernel(X), y)), kernel(query) - kernel(query, X) @ weights


@pytest.mark.parametrize("radius", [None, "2x", 50])
def test_a_lipschitz_verdict_holds_as_far_as_its_best_row_reaches(noisy, radius):
    X, y, query = noisy
    model = Regressor("lipschitz", radius=radius, noise="max:0.05").fit(X, y)
    exact, found = ((abs(y - 1) - 0.05) / cdist(query, X)).max(axis=1), model.holds_to(query, 1)
    least = model.summary()["least_norm"]
    assert (exact > 1.01 * least).sum() > 10
    assert_just_below(found[exact > 1.01 * least], exact[exact > 1.01 * least])
    assert (found[exact < least] == 0).all()


def test_a_kernel_verdict_holds_until_the_power_function_reaches_the_threshold(rng):
    X, query = rng.random((15, 2)), rng.random((20, 2))
    value, least, covariance = kriging(X, truth(X), query)
    exact = np.hypot(least, (value - 3) / np.sqrt(covariance.diagonal()))
    assert_just_below(Regressor(MATERN, noise="none").fit(X, truth(X)).holds_to(query, 3), exact)


@pytest.mark.parametrize(("noise", "radius"), [("none", None), ("max:0.01", "2x"), ("rms:0.01", None)])
@pytest.mark.parametrize(
    "model_class",
    [
        "thin-plate",
        "sobolev:order=3,p=inf",
        "sobolev:order=2,p=2",
        "besov:order=2,p=2,q=2",
        "variation",
        "near:degree=3",
    ],
)
def test_a_fit_with_that_radius_gives_the_verdict_and_a_larger_one_does_not(model_class, noise, radius):
    rng = np.random.default_rng(3)
    X, query = rng.random((12, 1)), [[0.65]]
    y = truth(np.c_[X, X]) + (noise != "none") * rng.uniform(-0.01, 0.01, 12)
    model = Regressor(model_class, radius=radius, noise=noise, domain=(0, 1))
    (found,) = model.fit(X, y).holds_to(query, 0.9)
    assert 0 < found < np.inf
    verdicts = [model.set_params(radius=share * found).fit(X, y).verdict(query, 0.9)[0] for share in (0.999, 1.1)]
    assert verdicts == ["above", "undecided"]


def test_a_row_settles_its_own_site_and_nothing_is_proved_beyond_the_domain():
    model = Regressor("sobolev:order=2,p=2", noise="none", domain=(0, 2)).fit([[0], [1], [2]], [1, 2, 1])
    np.testing.assert_array_equal(model.holds_to([[1], [3], [np.nan]], 0), [np.inf, 0, np.nan])


@pytest.mark.parametrize("model", [Regressor(noise="none"), Regressor("lipschitz", radius=9, noise="sd:0.05")])
def test_it_needs_a_class_and_bounded_noise(noisy, model):
    X, y, query = noisy
    with pytest.raises(SettingError, match="holds_to needs"):
        model.fit(X, y).holds_to(query, 1)


def test_the_command_writes_it_beside_the_verdict(scratch, command):
    (scratch / "data.csv").write_text("x,y\n0,-2\n4,2\n")
    (scratch / "query.csv").write_text("x\n0.5\n3\n")
    command("fit data.csv -o f.optrec --class lipschitz --radius 3 --noise none")
    table = pd.read_csv(io.StringIO(command("predict f.optrec query.csv --threshold 0")))
    assert table.verdict.tolist() == ["below", "undecided"]
    assert_just_below(table.holds_to, np.array([4, 2]))


@pytest.mark.parametrize("noise", ["none", "rms:0.5"])
def test_the_summary_does_not_explain_a_norm_of_zero(noise):
    summary = Regressor("lipschitz", noise=noise).fit([[0], [1], [2]], [1, 1, 1]).summary()
    assert "A norm of 0 " not in " ".join(str(summary).split())


def test_extremes_and_other_radii_are_those_of_the_tents():
    certificate = Regressor("lipschitz", radius=3, noise="none").fit([[0], [1]], [0, 1]).certify()
    for (low, high), (least, most) in ((certificate.maximum, (1, 2)), (certificate.minimum, (-1, 0))):
        assert least - 0.02 <= low <= least
        assert most <= high <= most + 0.02
    assert [entry["radius"] for entry in certificate.by_radius] == [1.5, 3, 6, 12]
    for entry in certificate.by_radius:
        assert_just_below(np.array((entry["radius"] - 1) / 2), entry["error"], 0.02)


@pytest.mark.parametrize(
    ("model_class", "radius"),
    [(MATERN, 6), ("lipschitz:slopes=3/2", 1), ("sobolev:order=3,p=inf", 27), ("near:degree=3", 0.1)],
)
def test_extremes_hold_the_truth_and_are_near_those_of_the_bounds(rng, model_class, radius):
    X, nodes = rng.random((40, 2)), np.indices((31, 31)).reshape(2, -1).T / 30
    model = Regressor(model_class, radius=radius, noise="none", domain=(0, 1)).fit(X, truth(X))
    certificate, (lower, upper) = model.certify(), model.predict_interval(nodes)
    assert truth(X).max() - 1e-6 <= certificate.maximum[0] <= 2 <= upper.max() <= certificate.maximum[1]
    assert certificate.minimum[0] <= lower.min() <= 0 <= certificate.minimum[1] <= truth(X).min() + 1e-6
    assert certificate.maximum[1] - certificate.minimum[0] < 1.05 * (upper.max() - lower.min())


def test_extremes_keep_within_a_stated_range():
    certificate = Regressor("lipschitz", radius=3, noise="none", range=(0, 1.5)).fit([[0], [1]], [0, 1]).certify()
    np.testing.assert_allclose([certificate.minimum, certificate.maximum], [[0, 0], [1, 1.5]], atol=1e-6)


@pytest.mark.parametrize(("norm", "exponent"), [("l1", 1), ("l2", 2), ("sup", np.inf)])
def test_a_measure_gives_the_lipschitz_error_exactly_in_many_inputs(rng, norm, exponent):
    X, measure = rng.random((40, 9)), rng.random((100, 9))
    y, reach = np.linalg.norm(X, axis=1), 1.2 * cdist(measure, X)
    exact = np.linalg.norm((y + reach).min(axis=1) - (y - reach).max(axis=1), exponent) / 2 / 100 ** (1 / exponent)
    certificate = Regressor("lipschitz", radius=1.2, noise="none").fit(X, y).certify(norm, measure=measure)
    low, high = certificate.optimal_error
    assert 0.999 * exact <= low <= exact <= high <= 1.001 * exact
    assert not certificate.sampled


def test_a_kernels_error_in_a_measure_is_from_the_largest_eigenvalue(rng):
    X, measure = rng.random((15, 2)), rng.random((50, 2))
    _, least, covariance = kriging(X, truth(X), measure)
    exact = np.sqrt((6**2 - least**2) * np.linalg.eigvalsh(covariance)[-1] / 50)
    low, high = Regressor(MATERN, radius=6, noise="none").fit(X, truth(X)).certify("l2", measure=measure).optimal_error
    assert 0.98 * exact <= low <= exact <= high <= 1.02 * exact


@pytest.mark.parametrize(("row", "words"), [([2.0], "row 2 of the measure lies outside"), ([np.nan], "row 2 .* gap")])
def test_a_faulty_row_of_a_measure_is_named(row, words):
    model = Regressor("sobolev:order=1,p=2", radius=3, noise="none", domain=(0, 1)).fit([[0], [1]], [0, 1])
    with pytest.raises(DataError, match=words):
        model.certify("l2", measure=[[0.5], row])


def test_the_error_in_h1_counts_the_slope():
    """One row at 0 leaves the variances 1 - k² of the value and -k''(0) - k'² of the slope."""
    rate = np.sqrt(5) / 0.5
    z = rate * 0.3
    k, slope = (1 + z + z**2 / 3) * np.exp(-z), -rate * z * (1 + z) / 3 * np.exp(-z)
    covariance = np.array([[1 - k**2, -k * slope], [-k * slope, rate**2 / 3 - slope**2]])
    model = Regressor(MATERN, radius=2, noise="none", domain=(0, 1)).fit([[0]], [0])
    low, high = model.certify("h1", measure=[[0.3]]).optimal_error
    assert 0 < low <= 2 * np.sqrt(np.linalg.eigvalsh(covariance)[-1]) <= high <= 2.001 * np.sqrt(covariance.trace())
    assert model.certify("w1,2", measure=[[0.3]]).optimal_error == (low, high)


def test_a_class_without_slopes_has_no_error_in_h1():
    with pytest.raises(SettingError, match="no slope"):
        Regressor("variation", radius=3, noise="none").fit([[0], [1]], [0, 1]).certify("h1")
