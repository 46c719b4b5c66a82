"""Means, slopes and limits as data; shapes; and classes that are no balls."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import optrec
from optrec import Functional, Hull, Regressor

RUNS = pd.DataFrame({"x": [0.0, 1, 2], "flat": [0.0, 0, 0], "rise": [1.0, 4, 9], "dip": [2.0, 1, 3]})


def at(*places):
    return pd.DataFrame({"x": places})


def assert_bounds(model, query, lower, upper, tolerance=1e-5):
    found = model.predict_interval(query)
    np.testing.assert_allclose(found, [lower, upper], rtol=0, atol=tolerance)
    assert (found[0] <= np.add(lower, 1e-14)).all()
    assert (found[1] >= np.subtract(upper, 1e-14)).all()


@pytest.fixture
def survey():
    """One row of each kind, for the plane 1 + 2 east - north."""
    columns = {"east": [0, 1, 0, 0.5, 0.2], "north": [0, 0, 0, 0.5, 1], "how": ["value", "d:north", "mean", "line", ""]}
    ends = {"east_to": [None, None, 1, 1, None], "north_to": [None, None, 0.5, 1, None]}
    return pd.DataFrame(columns | ends | {"y": [1, -1, 1.75, 1.75, 0.4]})


SURVEY = [
    Functional.value([0, 0]),
    Functional.slope([1, 0], 1),
    Functional.mean([0, 0], [1, 0.5]),
    Functional.line([0.5, 0.5], [1, 1]),
    Functional.value([0.2, 1]),
]
PLANE = {"model_class": "matern:nu=2.5,length=1,trend=linear", "radius": 1, "noise": "none"}


def test_a_column_of_kinds_gives_the_model_of_the_command(survey, scratch, command):
    survey.to_csv("data.csv", index=False)
    command(
        "fit data.csv -o theirs.optrec --kind how --class matern:nu=2.5,length=1,trend=linear --radius 1 --noise none"
    )
    for inputs in (None, ["east", "north"]):
        Regressor(**PLANE, kind="how", inputs=inputs, target="y").fit(survey).save("ours.optrec")
        assert (scratch / "ours.optrec").read_bytes() == (scratch / "theirs.optrec").read_bytes()
    loaded = optrec.load("theirs.optrec")
    assert loaded.kind == "how"
    printed = pd.read_csv(io.StringIO(command("predict theirs.optrec data.csv")), dtype=str)
    for query in (survey, pl.DataFrame(survey.replace(np.nan, None).to_dict("list"), strict=False), SURVEY):
        np.testing.assert_array_equal(loaded.predict(query), printed["value"].map(float))
    np.testing.assert_allclose(loaded.predict(survey[["east", "north"]]), [1, 3, 1, 1.5, 0.4], atol=1e-6)
    assert loaded.evaluate(survey).rmse < 1e-6


def test_functionals_are_the_same_data_as_a_column_of_kinds(survey):
    theirs = Regressor(**PLANE, kind="how", target="y").fit(survey)
    query = [SURVEY[2] - SURVEY[0], Functional.slope([0.3, 0.3], 0)]
    for rows in (SURVEY, tuple(SURVEY), np.array(SURVEY), pd.Series(SURVEY)):
        ours = Regressor(**PLANE).fit(rows, survey["y"])
        np.testing.assert_array_equal(ours.predict_interval(query), theirs.predict_interval(query))
    assert (ours.n_features_in_, ours.summary().kinds) == (2, {"slope": 1, "mean": 1, "line": 1})
    np.testing.assert_allclose(ours.predict([[2, 1]]), [4], atol=1e-6)
    in_a_cell = pd.DataFrame({"east": 0, "north": 0, "how": query})
    np.testing.assert_allclose(theirs.predict(in_a_cell), [0.75, 2], atol=1e-6)

    named = Regressor(**PLANE, inputs=["kind", "north"], increasing="kind").fit(SURVEY, survey["y"])
    assert named.inputs_ == ["kind", "north"]
    np.testing.assert_allclose(named.predict(query[0]), [0.75], atol=1e-4)


def test_functionals_add_and_scale():
    a, b = Functional.value(np.float32(0.5)), Functional.mean(np.array([0]), [1e-9])
    assert str(np.float64(2) * a - b / 4) == "2*value(0.5) - 0.25*mean(0:1e-09)"
    assert str(-sum([a, b])) == "-value(0.5) - mean(0:1e-09)"
    assert pickle.loads(pickle.dumps(a + b)) == a + b
    for wrong in (lambda: a + 1, lambda: a * b, lambda: 1 - a):
        with pytest.raises(TypeError):
            wrong()


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (lambda: Functional.value([0, np.nan]), "finite number"),
        (lambda: Functional.value("east"), "finite number"),
        (lambda: Functional.mean([0, 0], [1]), "same number of inputs"),
        (lambda: Functional.value(0) + Functional.value([0, 0]), "same number of inputs"),
        (lambda: Functional.slope([0, 0], 2), "from 0 to 1"),
        (lambda: Functional.value(0) * np.inf, "finite"),
        (lambda: Regressor().fit([Functional.value(0), [1]], [0, 1]), "row 2.*no Functional"),
        (lambda: Regressor().fit([Functional.value(0), SURVEY[0]], [0, 1]), "row 2.*1 inputs"),
        (lambda: Regressor().fit([[0], [1]], [0, 1]).predict(SURVEY), "2 inputs"),
        (lambda: Regressor(inputs=["a"]).fit(SURVEY, range(5)), "1 names"),
        (lambda: Regressor("lipschitz").fit(SURVEY, range(5)), "row 2.*no slope"),
        (lambda: Regressor(kind="how").fit(at(0, 1), [0, 1]), 'no column "how"'),
        (lambda: Regressor(kind="how").fit(at(0, 1).assign(how=["value", "median"]), [0, 1]), "row 2.*not a kind"),
    ],
)
def test_a_wrong_measurement_is_refused_with_the_cause(wrong, cause):
    with pytest.raises(optrec.Error, match=cause):
        wrong()


def test_an_integral_is_guaranteed():
    model = Regressor("thin-plate", radius=1, noise="none").fit([[0], [2]], [1, 1])
    error = np.sqrt(2**5 / 120)  # The norm of the trapezoid rule's Peano kernel.
    assert_bounds(model, 2 * Functional.mean(0, 2), [2 - error], [2 + error], 1e-3)


def test_a_date_is_counted_in_days_from_1970():
    days = pd.DataFrame({"day": pd.to_datetime(["1970-01-01", "1970-01-11"])})
    model = Regressor("thin-plate", noise="none").fit(days, [0, 20])
    np.testing.assert_allclose(model.predict([Functional.mean(0, 4), Functional.slope(3, 0)]), [4, 2], atol=1e-6)


def test_only_the_kinds_of_the_data_are_calibrated(rng):
    starts = rng.random(60)
    cells = [Functional.mean(start, start + 0.1) for start in starts]
    means = (np.cos(4 * starts) - np.cos(4 * starts + 0.4)) / 0.4 + rng.normal(0, 0.01, 60)
    model = Regressor().fit(cells, means)
    assert (model.basis(at=cells), model.basis(at=[[0.5]])) == ("calibrated", "uncalibrated")
    assert np.isfinite(model.chance_above(cells, 0)).all()
    with pytest.warns(optrec.OptrecWarning, match="uncalibrated"):
        model.predict_interval([[0.5]])
    with pytest.raises(optrec.SettingError, match="uncalibrated"):
        model.chance_above([[0.5]], 0)
    assert cross_val_score(Regressor(), cells, means, cv=3).min() > 0.99


@pytest.mark.parametrize("column", [list, np.array, pd.Series, lambda cells: pl.Series(list(map(str, cells)))])
def test_a_limit_of_detection_is_an_inequality(column):
    model = Regressor("lipschitz", radius=1, noise="none").fit([[0], [1], [2]], column([0, "<-0.5", 0]))
    assert model.summary().limits == 1
    assert_bounds(model, [[0.5], [1]], [-0.5, -1], [0, -0.5])


@pytest.mark.parametrize(
    ("shape", "lower", "upper"),
    [
        ({}, -0.25, 0.25),
        ({"increasing": "x"}, 0, 0.25),
        ({"range": (-0.1, None)}, -0.1, 0.25),
        ({"range": "-0.1:"}, -0.1, 0.25),
        ({"convex": True}, -0.25, 0.125),
        ({"concave": np.True_, "increasing": ["x"], "decreasing": []}, 0.125, 0.25),
    ],
)
def test_a_shape_narrows_the_bounds_and_survives_the_file(shape, lower, upper, scratch):
    Regressor("lipschitz", radius=1, noise="none", **shape).fit(at(0, 1), [0, 0.5]).save("f.optrec")
    loaded = optrec.load("f.optrec")
    for model in (loaded, clone(loaded).fit(at(0, 1), [0, 0.5])):
        assert_bounds(model, at(0.25), [lower], [upper])


def test_a_table_of_functions_is_a_frame_an_array_or_a_file(scratch):
    RUNS.to_csv("runs, v2.csv", index=False)
    for table in (RUNS, pl.DataFrame(RUNS.to_dict("list")), "runs, v2.csv", scratch / "runs, v2.csv"):
        model = clone(Regressor(Hull(table), noise="none")).fit(at(0), [1])
        assert_bounds(pickle.loads(pickle.dumps(model)), at(1, 2), [0.5, 1.5], [4, 9])
    assert_bounds(Regressor(Hull(RUNS.to_numpy()), noise="none").fit([[0]], [1]), [[1]], [0.5], [4])
    assert_bounds(Regressor("set:file=runs, v2.csv", noise="max:0.5").fit(at(0), [1.5]), at(1), [1], [4])
    near = Regressor(optrec.Near(basis=RUNS[["x", "rise"]]), radius=0, noise="none").fit(at(0), [2])
    assert_bounds(near, at(2), [18], [18])


def test_each_member_of_a_union_has_its_own_table_or_radius():
    first, second = optrec.Set(RUNS[["x", "rise"]]), Hull(RUNS[["x", "flat", "dip"]])
    for union in (first | second, [second, first]):
        assert_bounds(Regressor(union, noise="none").fit(at(0), [1]), at(1), [0.5], [4])
        assert_bounds(Regressor(union, noise="none").fit(at(0), [2]), at(1), [1], [1])
    balls = optrec.Lipschitz(radius=0.5) | "thin-plate:radius=1"
    assert balls == optrec.Union(optrec.Lipschitz(radius=0.5), "thin-plate:radius=1")
    assert_bounds(Regressor(balls, noise="none").fit(at(0, 1), [0, 0]), at(0.5), [-0.25], [0.25])
    assert first != optrec.Set(RUNS[["x", "dip"]])


def test_a_wrong_table_of_functions_is_refused_with_the_cause(scratch):
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        Regressor(Hull("absent.csv"), noise="none").fit(at(0), [1])
    with pytest.raises(optrec.CellError, match=r"row 1.*not among the rows"):
        Regressor(Hull(RUNS), noise="none").fit(at(0.5), [1])
    with pytest.raises(optrec.ContradictionError, match="none of its functions"):
        Regressor(Hull(RUNS), noise="none").fit(at(0), [7])
    with pytest.raises(optrec.SettingError, match="either a degree or a basis"):
        optrec.Near()
    Regressor(Hull(RUNS), noise="none").fit(at(0), [1]).save("f.optrec")
    with pytest.raises(optrec.SettingError, match="in memory"):
        optrec.load("f.optrec").fit(at(0), [1])


def test_the_distance_loss_leaves_the_class_if_a_misfit_costs_more():
    for tau, ends in ((0.5, [0.1, 1.1]), (3, [0, 1.2])):
        model = Regressor("lipschitz", radius=1, noise="max:0.2", loss=optrec.Distance(tau)).fit(at(0, 1), [0, 1.2])
        np.testing.assert_allclose(model.predict(at(0, 1)), ends, atol=1e-4)


def test_a_learning_curve_has_the_table_of_its_class(rng):
    x = np.arange(40.0)
    runs = np.c_[x, np.sin(x / 5), np.cos(x / 7), x / 40]
    y = runs[:, 1:] @ [0.2, 0.3, 0.5] + rng.uniform(-0.01, 0.01, 40)
    curve = optrec.study_learning(
        x[:, None], y, model=Regressor(Hull(runs), noise="max:0.01"), sizes=[4, 16], repeats=3
    )
    assert max(curve.rmse) < 0.05


@pytest.mark.parametrize("inputs", [1, 2])
def test_a_class_of_a_table_is_drawn_on_its_mesh(inputs, rng, scratch):
    mesh = rng.random((30, inputs))
    runs = np.c_[mesh, rng.random((30, 3))]
    model = Regressor(Hull(runs), noise="max:0.01").fit(mesh[:1], [runs[0, inputs:].mean()])
    model.set_params(domain=(0, 1)).fit(mesh[:1], [runs[0, inputs:].mean()])
    picture = optrec._native.picture(model._fit.models, None, None)
    drawn = picture["curves"][0]["value"] if inputs == 1 else picture["map"]["value"]["numbers"]
    assert set(drawn) == set(model.predict(mesh))
    model.report("f.html")
    assert "cannot be shown" not in (scratch / "f.html").read_text().split("Where to measure next")[0]


def test_besov_means_that_determine_another_leave_it_no_width():
    means = [optrec.Functional.mean([0.1], [end]) for end in (0.3, 0.5)]
    model = optrec.Regressor("besov:order=1.5,p=2,q=2", radius=30, noise="none", domain=(0, 1)).fit(means, [1, 2])
    np.testing.assert_allclose(model.predict_interval([optrec.Functional.mean([0.3], [0.5])]), 3, atol=1e-4)


def test_the_top_of_a_range_holds_a_convex_function_up():
    """The chord from (0.5, 0.9) rises to at most 1 at the end of the domain: the function lies over its extension."""
    model = optrec.Regressor("lipschitz", radius=5, noise="none", domain=(0, 1), convex=True, range=(0, 1))
    np.testing.assert_allclose(model.fit([[0.5]], [0.9]).predict_interval([[0.4]]), [[0.88], [0.92]], atol=1e-6)
