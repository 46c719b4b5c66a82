"""Tables with gaps, many labels and many columns, and the learners that the default chooses for them."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from test_export import compiled, widening

import optrec
import optrec.dask
from optrec import Regressor

pytestmark = pytest.mark.filterwarnings("ignore:the bounds are a guess", "ignore:.*has outliers")

PROCESS = "+process:amplitude=1,noise=0.1+radial:nu=1.5,length=1/1/1"


def shops(rng, rows, spare=20):
    """Steps, a gap in a third of `b`, 150 shops, a flag that is mostly blank, and columns that do not matter."""
    X = pd.DataFrame(rng.random((rows, 2 + spare)), columns=["a", "b", *(f"z{k}" for k in range(spare))])
    shop, flag = rng.integers(0, 150, rows), rng.random(rows) < 0.2
    y = np.floor(3 * X.a) % 2 + X.b + np.sin(shop) + flag + 0.05 * rng.normal(size=rows)
    X.loc[rng.random(rows) < 0.3, "b"] = np.nan
    return X.assign(shop=[f"S{k:03}" for k in shop], flag=np.where(flag, "yes", None)), y


def coded(X):
    return X.assign(shop=X.shop.str[1:].astype(int), flag=X.flag.notna())


def test_the_chosen_model_is_saved_exported_explained_and_asked_where_to_measure(tmp_path, rng):
    (X, y), (query, fresh) = shops(rng, 1500), shops(rng, 300)
    model = Regressor().fit(X, y)
    summary = model.summary()
    assert (summary["samples"], summary["gaps"]) == (1500, {"b": X.b.isna().sum()})
    assert len(summary["ignored_inputs"]) >= 18
    assert set(np.array(model.inputs_)[np.argsort(summary["importance"])[-4:]]) == {"a", "b", "shop", "flag"}
    assert model.score(query, fresh) > 0.9

    model.save(tmp_path / "f.optrec")
    np.testing.assert_array_equal(optrec.load(tmp_path / "f.optrec").predict(query), model.predict(query))
    assert widening(model, compiled(model, tmp_path), query, coded(query)) < 1.1
    sites = model.suggest(5)
    assert sites.a.nunique() == 5
    assert set(sites.shop) <= set(X.shop)


@pytest.mark.parametrize(
    "rival", ["additive", "trees:depth=3,rounds=20", "perceptron:cycles=1", "ridges", "directions"]
)
def test_each_rival_is_the_same_in_c(tmp_path, rng, rival):
    X, query = rng.random((150, 3)).round(1), rng.uniform(-0.2, 1.2, (200, 3))
    model = Regressor(f"mix+{rival}{PROCESS}").fit(X, np.abs(X @ [1, -2, 1]) + 0.05 * rng.normal(size=150))
    assert widening(model, compiled(model, tmp_path), query) < 1.1


def test_the_tails_of_very_many_inputs_are_drawn_in_alike_in_c_and_in_slopes(tmp_path, rng):
    X, query = np.split(rng.standard_t(2, (160, 60)), [120])
    spec = "mix:features=auto+process:amplitude=9,noise=0.1+radial:nu=2.5,length=" + "/".join(["30"] * 60)
    model = Regressor(spec).fit(X, np.tanh(X).sum(axis=1))
    assert widening(model, compiled(model, tmp_path), query) < 1.1
    step = 1e-5 * np.eye(60)[7]
    differences = (model.predict(query + step) - model.predict(query - step)) / 2e-5
    np.testing.assert_allclose(model.predict_gradient(query)[:, 7], differences, atol=1e-6)


def test_nan_in_x_never_makes_a_score_nan(rng):
    X = rng.random((90, 3))
    y = X @ [1, 2, 3]
    X[5, 1] = X[50, 0] = np.nan
    assert (cross_val_score(Regressor(), X, y, cv=3) > 0.9).all()


def test_dask_fits_and_asks_such_a_table(rng):
    X, y = shops(rng, 11_000)
    model = optrec.dask.fit(Regressor(target="y"), dd.from_pandas(X.assign(y=y), npartitions=2), rows=7000)
    query, fresh = shops(rng, 1000)
    lower, upper = (end.compute() for end in optrec.dask.predict_interval(model, dd.from_pandas(query, npartitions=2)))
    assert model.summary()["samples"] == 11_000
    assert model.score(query, fresh) > 0.96
    assert ((lower <= fresh) & (fresh <= upper)).mean() > 0.92


@pytest.mark.parametrize("rows", [10, 20])
def test_a_label_of_few_groups_does_not_show_them_their_own_target(rng, rows):
    effects = rng.normal(size=26)

    def table(groups):
        group = np.arange(26 * groups).repeat(rows)
        y = effects[group % 26] + rng.normal(size=26 * groups)[group] + 0.2 * rng.normal(size=len(group))
        return pd.DataFrame({"label": [f"L{k}" for k in group % 26], "x": rng.random(len(group))}), y, group

    (X, y, groups), (query, new, _) = table(2), table(8)
    model = Regressor().fit(X, y, groups=groups)
    scores = model.evaluate(query, new)
    assert model.summary().expected_error == pytest.approx(scores.rmse, rel=0.3)
    assert scores.coverage > 0.9


def test_a_cycle_is_found_beside_many_labels(rng):
    day, shop = np.arange(80).repeat(9), np.tile(np.arange(9), 80)
    X = pd.DataFrame({"day": day, "shop": [f"s{k}" for k in shop]})
    sales = rng.normal(0, 5, 9)[shop] + 2 * np.sin(day * 2 * np.pi / 7)
    model = Regressor().fit(X[day < 70], (sales + rng.normal(0, 0.3, 720))[day < 70])
    assert np.abs(model.predict(X) - sales)[day >= 70].mean() < 0.15


def test_the_effects_of_labels_follow_the_weights(rng):
    label, deviations = np.arange(400) % 40, np.where(np.arange(400) < 240, 3, 0.01)
    X, effects = pd.DataFrame({"label": [f"L{k}" for k in label]}), rng.normal(size=40)[label]
    model = Regressor().fit(X, effects + deviations * rng.normal(size=400), sample_weight=deviations**-2)
    assert np.abs(model.predict(X) - effects).mean() < 0.03


@pytest.mark.parametrize("inputs", [10, 20])
def test_two_inputs_that_matter_only_together_are_found(rng, inputs):
    X = rng.random((1200, inputs))
    truth = np.sin(12 * X[:, 3]) * np.sin(12 * X[:, 7]) + X[:, 0]
    model = Regressor().fit(X[:700], truth[:700] + rng.normal(0, 0.1, 700))
    assert np.std(model.predict(X[700:]) - truth[700:]) < 0.1
