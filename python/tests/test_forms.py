"""A cell means the same in every form of a table, to the command and to Python."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import optrec
from optrec import Regressor

CONES = "--class lipschitz --radius 100 --noise none"


def printed(text):
    return pd.read_csv(io.StringIO(text))


def cones():
    return Regressor("lipschitz", radius=100, noise="none")


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_narrow_float_is_the_number_that_it_holds(command, rng, dtype):
    x = np.unique((1000 + 9 * rng.random(20)).astype(dtype))
    table = pd.DataFrame({"x1": x, "y": x - x[0]})
    table.to_parquet("t.parquet")
    np.save("t.npy", table.to_numpy())
    exact = x.astype(float)
    for file in ("t.parquet", "t.npy"):
        command(f"fit {file} -o f.optrec {CONES}")
        np.testing.assert_array_equal(optrec.load("f.optrec").centres().ravel(), exact)
        np.testing.assert_array_equal(printed(command(f"predict f.optrec {file}")).x1, exact)
    np.testing.assert_array_equal(cones().fit(table[["x1"]], table.y).centres().ravel(), exact)


def test_a_mark_or_a_label_in_single_precision_is_the_one_that_was_typed(command):
    table = pd.DataFrame({"dose": [0.1, 0.3] * 4, "x": np.arange(8.0), "y": [-999.9, *range(1, 8)]})
    table.astype("float32").to_parquet("t.parquet")
    assert "--missing -999.9," in command("fit t.parquet -o f.optrec", status=1)
    command("fit t.parquet -o f.optrec --missing -999.9 --categories dose --class matern --noise none")
    np.testing.assert_allclose(optrec.load("f.optrec").predict(table[1:]), table.y[1:], atol=1e-3)


def test_long_codes_and_decimals_keep_every_digit(command):
    codes, price = 2**60 + np.arange(12) % 3, Decimal("-12345678901234567890.000001")
    table = pd.DataFrame({"code": codes, "x": np.arange(12.0), "price": price, "y": codes % 2**60})
    table.to_parquet("t.parquet")
    model = Regressor(inputs=["code", "x"], categories="code", target="y").fit(table)
    model.save("f.optrec")
    assert f"{2**60 + 1},1,{price},1," in command("predict f.optrec t.parquet")
    command("predict f.optrec t.parquet -o out.parquet")
    out = pd.read_parquet("out.parquet")
    assert (list(out.code), set(out.price)) == (list(codes), {price})
    np.testing.assert_allclose(out.value, table.y, atol=1e-3)
    with pytest.warns(optrec.OptrecWarning, match=f"{2**60 + 3}"):
        model.predict(table.assign(code=2**60 + 3))


def runs():
    """Durations of either sign, with fractions of a second and whole days."""
    took = pd.to_timedelta(np.arange(-3, 21) * 7_200_125, "ms").as_unit("ms")
    hours, wet = took / pd.Timedelta(hours=1), np.arange(24) % 3 == 0
    return pd.DataFrame({"took": took, "wet": wet, "y": np.sin(hours / 9) + wet})


def test_durations_and_booleans_give_one_model_and_one_answer(scratch, command):
    table = runs()
    X, model = table[["took", "wet"]], cones().fit(table[["took", "wet"]], table.y)
    model.save("ours.optrec")
    table.to_csv("t.csv", index=False)
    table.to_parquet("ms.parquet")
    table.astype({"took": "m8[ns]", "wet": "boolean"}).to_parquet("ns.parquet")
    pl.from_pandas(table).cast({"took": pl.Duration("us")}).write_parquet("us.parquet")
    for file in ("t.csv", "ms.parquet", "ns.parquet", "us.parquet"):
        command(f"fit {file} -o theirs.optrec {CONES}")
        assert (scratch / "theirs.optrec").read_bytes() == (scratch / "ours.optrec").read_bytes(), file
        np.testing.assert_array_equal(printed(command(f"predict ours.optrec {file}")).upper, table.y)
    loaded, arrow = optrec.load("theirs.optrec"), X.convert_dtypes(dtype_backend="pyarrow")
    for query in (X, X.astype(object), X.astype(str), arrow, pl.from_pandas(X), X.astype({"wet": int})):
        np.testing.assert_array_equal(loaded.predict_interval(query), [table.y] * 2)
    assert [kind["type"] for kind in loaded.summary().input_types] == ["clock", "number"]
    assert loaded.predict(pd.DataFrame({"took": [0.0], "wet": [1]})) == [1]

    command("predict ours.optrec ms.parquet -o out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet")[list(table)], table)
    assert pl.read_parquet("out.parquet")["took"].dtype == pl.Duration("ms")


def test_an_array_of_times_or_booleans_is_read_with_its_unit(command):
    for cells, asked in [
        (np.arange(-2, 9).astype("m8[h]"), np.array([180, "NaT"], "m8[m]")),
        (np.arange(-2, 9).astype("M8[D]"), np.array([3 * 86_400_000, "NaT"], "M8[ms]")),
    ]:
        cones().fit(cells[:, None], np.arange(-2, 9)).save("f.optrec")
        np.save("q.npy", asked)
        np.testing.assert_array_equal(printed(command("predict f.optrec q.npy")).value, [3, np.nan])
    cones().fit([[False], [True]], [5, 7]).save("f.optrec")
    np.save("q.npy", [True, False])
    np.testing.assert_array_equal(printed(command("predict f.optrec q.npy")).value, [7, 5])


def test_a_target_may_be_a_duration_or_a_boolean(scratch, command):
    table = runs().assign(x=np.arange(24.0))
    table.to_parquet("t.parquet")
    for target, first in [("took", -3 * 7200.125 / 3600), ("wet", 1)]:
        command(f"fit t.parquet -o theirs.optrec --inputs x --target {target} {CONES}")
        cones().fit(table[["x"]], table[target]).save("ours.optrec")
        assert (scratch / "theirs.optrec").read_bytes() == (scratch / "ours.optrec").read_bytes()
        assert optrec.load("ours.optrec").predict(table)[0] == first
        assert '"rmse": 0.0,' in command("score ours.optrec t.parquet --json")


def test_a_model_of_ticks_refuses_durations_in_a_file(command):
    table = runs()[["took", "y"]]
    table.to_parquet("durations.parquet")
    table.astype({"took": "int64"}).to_parquet("ticks.parquet")
    command(f"fit ticks.parquet -o input.optrec {CONES}")
    command("fit ticks.parquet -o target.optrec --target took")
    np.testing.assert_allclose(printed(command("predict input.optrec ticks.parquet")).value, table.y)
    for line in ("predict input.optrec durations.parquet", "score target.optrec durations.parquet"):
        assert "fit the model again" in command(line, status=1)


@pytest.mark.parametrize("unit", ["us", "h"])
def test_suggestions_and_grids_hold_durations_and_booleans(command, unit):
    k = np.arange(12)
    X = pd.DataFrame({"took": pd.to_timedelta(10 * k - 30, unit), "wet": k % 2 == 0})
    model = Regressor("matern:nu=1.5", noise="none").fit(X, np.sin(k / 3) + X.wet)
    sites = model.suggest(4)
    assert [dtype.kind for dtype in sites.dtypes] == ["m", "b"]
    assert sites.took.between(X.took.min(), X.took.max()).all()
    assert not pd.concat([X, sites]).duplicated().any()
    model.save("f.optrec")
    for ending in ("csv", "parquet"):
        command(f"suggest f.optrec -n 4 -o sites.{ending}")
        np.testing.assert_allclose(printed(command(f"predict f.optrec sites.{ending}")).value, model.predict(sites))
        command(f"grid f.optrec --shape 12 --no-bounds -o grid.{ending}")
        again = printed(command(f"predict f.optrec grid.{ending}"))
        np.testing.assert_allclose(again.value, again.value_query, atol=1e-9)
        assert set(pd.to_timedelta(again.took)) == set(X.took)
