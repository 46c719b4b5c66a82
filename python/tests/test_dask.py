"""Fits and predictions on a real cluster of two worker processes."""

import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import optrec
import optrec.dask
from optrec import _native


@pytest.fixture(scope="module")
def client():
    here = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **here) as cluster, Client(cluster) as client:
        yield client


def surface(X):
    return np.sin(14 * X[:, 0] * X[:, 1]) + np.cos(9 * X[:, 0])


def survey(rows, noise, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 2))
    return pd.DataFrame({"east": X[:, 0], "north": X[:, 1], "depth": surface(X) + noise * rng.normal(size=rows)})


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def test_a_fit_by_regions_agrees_with_that_of_one_machine(client, tmp_path):
    table, new = survey(24_000, 0.1), survey(3000, 0.1, seed=1)
    one = optrec.Regressor("matern:nu=2.5", target="depth").fit(table)
    many = optrec.Regressor("matern:nu=2.5", target="depth")
    optrec.dask.fit(many, dd.from_pandas(table, npartitions=5), rows=8000)
    truth = surface(new.to_numpy())
    assert 0 < rms(many.predict(new) - one.predict(new)) < 0.5 * rms(one.predict(new) - truth)
    assert 0.93 < many.evaluate(new).coverage < 0.97
    assert many.summary().samples == len(table)

    path = pd.DataFrame(np.linspace([0, 0], [1, 1], 20_001), columns=["east", "north"])
    slopes = many.predict_gradient(path).sum(axis=1)
    np.testing.assert_allclose(np.diff(many.predict(path)) * 20_000, (slopes[1:] + slopes[:-1]) / 2, atol=1e-3)

    many.save(tmp_path / "m.optrec")
    new.to_csv(tmp_path / "q.csv", index=False)
    files = [str(tmp_path / name) for name in ("m.optrec", "q.csv")]
    assert _native.run(["optrec", "predict", *files, "-o", str(tmp_path / "out.csv")]) == 0
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv")["upper"], many.predict_interval(new)[1], atol=1e-9)


def test_proved_bounds_are_those_of_one_machine(client):
    X, queries = np.split(np.random.default_rng(2).random((6200, 2)), [6000])
    stated = {"model_class": "matern:nu=1.5,length=0.2,trend=constant", "radius": 20, "noise": "none"}
    one = optrec.Regressor(**stated).fit(X, surface(X))
    lazy = da.from_array(X, chunks=(1000, 1)), da.from_array(surface(X), chunks=700)
    many = optrec.dask.fit(optrec.Regressor(**stated), *lazy, rows=5000)
    assert many.basis_ == "guaranteed"
    np.testing.assert_allclose(many.predict_interval(queries), one.predict_interval(queries), atol=1e-6)
    np.testing.assert_allclose(many.predict(X), surface(X), atol=1e-7)


def test_a_proof_by_regions_takes_few_sites_that_are_often_measured(client, rng):
    X = np.tile(rng.random((100, 2)), (60, 1))
    stated = optrec.Regressor("matern:nu=1.5,length=0.2,trend=constant", radius=20, noise="max:0.1")
    model = optrec.dask.fit(stated, X, surface(X) + rng.uniform(-0.1, 0.1, len(X)), rows=5000)
    lower, upper = model.predict_interval(X[:100], interval="function")
    assert ((lower <= surface(X[:100])) & (surface(X[:100]) <= upper)).all()


@pytest.mark.parametrize("targets", ["depth", ["depth", "twice"]])
def test_predictions_are_lazy_and_match(client, targets):
    table, new = survey(200, 0.1).eval("twice = 2 * depth"), survey(500, 0.1, seed=1).set_axis(range(7, 507))
    model = optrec.Regressor().fit(table[["east", "north"]], table[targets])
    frame = dd.from_pandas(new, npartitions=4)
    found = dask.compute(optrec.dask.predict(model, frame), *optrec.dask.predict_interval(model, frame))
    np.testing.assert_allclose(found, [model.predict(new), *model.predict_interval(new)], atol=1e-9)
    assert found[2].index.equals(new.index)

    X = new.to_numpy()[:, :2]
    model, array = optrec.Regressor().fit(table.to_numpy()[:, :2], table[targets]), da.from_array(X, chunks=(99, 1))
    value = optrec.dask.predict(model, array)
    assert value.shape == model.predict(X).shape
    found = dask.compute(value, *optrec.dask.predict_interval(model, array))
    np.testing.assert_allclose(found, [model.predict(X), *model.predict_interval(X)], atol=1e-9)


def test_mistakes_are_named_before_any_task():
    table = survey(50, 0.1)
    frame, model = dd.from_pandas(table, npartitions=2), optrec.Regressor(target="depth").fit(table)
    with pytest.raises(optrec.DataError, match="north"):
        optrec.dask.predict(model, frame[["east"]])
    with pytest.raises(optrec.SettingError, match="thin-plate"):
        optrec.dask.fit(optrec.Regressor("lipschitz", target="depth"), frame)
    with pytest.raises(optrec.SettingError, match="number for the radius"):
        optrec.dask.fit(optrec.Regressor(radius="2x", noise="none", target="depth"), frame)


def test_a_fit_survives_the_loss_of_a_worker(client, tmp_path):
    table, mark = survey(24_000, 0), tmp_path / "lost"

    class Crash(WorkerPlugin):
        """The first worker to start on a region dies."""

        def transition(self, key, start, finish, **_):
            if finish == "executing" and "fit_region" in str(key):
                try:
                    mark.touch(exist_ok=False)
                except FileExistsError:
                    return
                os._exit(1)

    def fitted():
        model = optrec.Regressor("thin-plate", noise="none", target="depth")
        return optrec.dask.fit(model, dd.from_pandas(table, npartitions=3), rows=8000).predict(survey(300, 0, seed=1))

    undisturbed = fitted()
    client.register_plugin(Crash())
    np.testing.assert_array_equal(fitted(), undisturbed)
    assert mark.exists()
    client.wait_for_workers(2)


@pytest.mark.parametrize("is_frame", [True, False])
def test_a_fault_has_the_row_number_of_the_whole_table(client, is_frame):
    table = survey(100, 0.1)
    X = table[["east", "north"]] if is_frame else table[["east", "north"]].to_numpy()
    model, query = optrec.Regressor("matern:nu=2.5").fit(X, table.depth), table[["east", "north"]].copy()
    query.loc[76, "north"] = np.inf
    lazy = dd.from_pandas(query, npartitions=4) if is_frame else da.from_array(query.to_numpy(), chunks=(30, 1))
    with pytest.raises(optrec.CellError, match="row 77,") as refusal:
        optrec.dask.predict(model, lazy).compute()
    assert refusal.value.row == 77


def test_bounds_by_regions_hold_for_new_groups(client):
    table, rng = survey(16_000, 0.05), np.random.default_rng(3)
    groups = rng.integers(400, size=len(table))
    y = table.pop("depth") + 0.3 * rng.normal(size=400)[groups]
    model = optrec.dask.fit(optrec.Regressor("matern:nu=2.5"), table, y, groups=da.from_array(groups), rows=8000)
    new = survey(3000, np.hypot(0.05, 0.3), seed=1)
    assert 0.92 < model.evaluate(new, new.pop("depth")).coverage < 0.98
