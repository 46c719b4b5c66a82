"""Arrays and frames of every kind give the model that their plain numbers give."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import truth

from optrec import CellError, DataError, OptrecWarning, Regressor

KERNEL = "matern:nu=1.5,length=9,trend=constant"
frames = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


FORMS = {
    "list": lambda X: X.tolist(),
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": lambda X: unaligned(X.T).T,
    "structured": lambda X: np.rec.fromarrays(X.T, names="a,b"),
    "masked": np.ma.masked_array,
    "decimals": lambda X: [[Decimal(x) for x in row] for row in X],
    "pandas": pd.DataFrame,
    "pandas nullable": lambda X: pd.DataFrame(X).astype("Int32"),
    "pandas objects": lambda X: pd.DataFrame(X, dtype=object, index=np.arange(len(X))[::-1]),
    "pandas sparse": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    "polars": lambda X: pl.DataFrame(X).cast(pl.UInt8),
    "polars decimals": lambda X: pl.DataFrame(X).cast(pl.Decimal(9, 2)),
    **{
        kind: lambda X, kind=kind: X.astype(kind)
        for kind in ["u1", ">i8", "f2", "f4", ">f8", "g", "O", "U9", "S9", "T"]
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_any_layout_and_dtype(rng, form):
    X, query = (rng.integers(0, [20, 50], (rows, 2)).astype(float) for rows in (30, 7))
    y, convert = truth(X / 50), FORMS[form]
    expected = Regressor(KERNEL).fit(X, y).predict(query)
    np.testing.assert_array_equal(Regressor(KERNEL).fit(convert(X), y).predict(convert(query)), expected)


GAPS = {
    "nan": lambda x: np.array([np.nan, *x[1:]])[:, None],
    "none": lambda x: [[None], *([value] for value in x[1:])],
    "mask": lambda x: np.ma.masked_array(x, np.arange(len(x)) == 0)[:, None],
    "pandas": lambda x: pd.DataFrame({"x": pd.array([pd.NA, *x[1:]], dtype="Int64")}),
    "pandas objects": lambda x: pd.DataFrame({"x": [pd.NA, *x[1:]]}, dtype=object),
    "polars": lambda x: pl.DataFrame({"x": [None, *x[1:]]}),
}


@pytest.mark.parametrize("form", GAPS)
def test_a_row_with_no_input_is_left_out_of_a_fit_and_keeps_its_place_in_a_query(form):
    x, y = list(range(25)), [1e6, *np.sin(np.arange(1, 25) / 5)]
    with pytest.warns(OptrecWarning, match="1 of the 25 rows"):
        model = Regressor().fit(GAPS[form](x), y)
    np.testing.assert_allclose(model.predict(GAPS[form](x)), [np.mean(y[1:]), *y[1:]], atol=0.2)
    with pytest.warns(OptrecWarning, match="1 of the 25 rows"):
        stated = Regressor("matern").fit(GAPS[form](x), y)
    np.testing.assert_allclose(stated.predict(GAPS[form](x)), [np.nan, *y[1:]], atol=1e-3)


@frames
def test_a_frame_is_read_by_name(noisy, frame):
    X, y, query = noisy
    data = frame({"East": X[:, 0], "north": X[:, 1], "depth": y})
    model = Regressor().fit(data[["East", "north"]], data["depth"])
    expected = Regressor().fit(X, y).predict(query)
    shuffled = frame({"north": query[:, 1], "notes": [[1, 2]] * 25, " east ": query[:, 0]})
    assert (list(model.feature_names_in_), model.targets_) == (["East", "north"], ["depth"])
    np.testing.assert_array_equal(model.predict(shuffled), expected)
    np.testing.assert_array_equal(Regressor(target="Depth").fit(data).predict(shuffled), expected)
    assert model.evaluate(data) == model.evaluate(data, y)
    with pytest.raises(DataError, match='no column "north"'):
        model.predict(data[["East", "depth"]])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        np.testing.assert_array_equal(model.predict(query), expected)


@frames
def test_targets_are_matched_by_name(noisy, frame):
    X, y, _ = noisy
    Y = frame({"a": y, "b": -y})
    model = Regressor(KERNEL).fit(X, Y)
    assert model.targets_ == ["a", "b"]
    assert model.evaluate(X, Y[["b", "a"]]) == model.evaluate(X, Y.to_numpy())


@pytest.mark.parametrize("name", ["y", "Y", "y "])
def test_an_input_named_y_is_not_taken_for_the_target(noisy, name):
    X, y, _ = noisy
    model = Regressor().fit(pd.DataFrame(X, columns=["x", name]), y)
    assert (model.inputs_, model.targets_) == (["x", name], ["y_"])


def test_a_column_named_as_the_target_is_never_an_input(noisy):
    X, y, _ = noisy
    assert Regressor(target="z").fit(pd.DataFrame({"a": X[:, 0], "z": y}), y).inputs_ == ["a"]


START = datetime.datetime(2024, 2, 1)
MOMENTS = {
    "numpy": lambda t: np.array(t, dtype="datetime64[D]")[:, None],
    "objects": lambda t: [[moment.date()] for moment in t],
    "text": lambda t: [[moment.strftime("%d.%m.%Y")] for moment in t],
    "pandas": lambda t: pd.DataFrame({0: t}, dtype="datetime64[ns]"),
    "pandas periods": lambda t: pd.DataFrame({0: pd.to_datetime(t).to_period("D")}),
    "pandas zoned": lambda t: pd.DataFrame({0: pd.to_datetime(t, utc=True).tz_convert("Asia/Kolkata")}),
    "polars dates": lambda t: pl.DataFrame({"x1": t}).cast(pl.Date),
    "polars zoned": lambda t: pl.DataFrame({"x1": pl.Series(t).dt.convert_time_zone("America/Lima")}),
}


@pytest.mark.parametrize("form", MOMENTS)
def test_dates_count_in_days(form):
    days = np.arange(40)
    model = Regressor(KERNEL).fit(
        MOMENTS["numpy"]([START + datetime.timedelta(int(d)) for d in days]), np.sin(days / 9)
    )
    query = MOMENTS[form]([START + datetime.timedelta(14), START + datetime.timedelta(20)])
    np.testing.assert_allclose(model.predict(query), np.sin([14 / 9, 20 / 9]), atol=1e-4)
    np.testing.assert_allclose(model.predict_gradient(query)[:, 0], np.cos([14 / 9, 20 / 9]) / 9, atol=1e-4)


@frames
def test_times_and_durations_count_in_hours(frame):
    minutes = range(0, 1400, 50)
    for column in ([datetime.time(*divmod(m, 60)) for m in minutes], [datetime.timedelta(minutes=m) for m in minutes]):
        data = frame({"t": [*column, None]})
        with pytest.warns(OptrecWarning, match="gap"):
            model = Regressor("thin-plate", noise="none").fit(data, [*minutes, 0])
        np.testing.assert_allclose(model.predict_gradient(data)[:, 0], [60] * 28 + [np.nan], rtol=1e-6)


def test_a_domain_takes_dates_and_open_sides(noisy):
    X, y, _ = noisy
    data = pd.DataFrame({"t": pd.date_range(START, periods=80), "x": np.arange(80), "z": X[:, 0]})
    domain = [(datetime.date(2024, 1, 1), pd.Timestamp("2025-01-01")), None, (-1, np.float32(1.5))]
    assert Regressor(KERNEL, domain=domain).fit(data, y).summary().domain == "2024-01-01:2025-01-01,0:79,-1:1.5"


def test_dates_in_an_open_order_need_it_stated():
    data = pd.DataFrame({"taken": [f"{a:02}/{b:02}/2024" for a in range(1, 6) for b in range(1, 6)]})
    with pytest.raises(CellError, match="either order") as caught:
        Regressor().fit(data, np.arange(25))
    assert caught.value.__notes__ == ["In Python, --dates is the parameter dates."]
    assert Regressor(dates="mdy").fit(data, np.arange(25)).summary().domain == "2024-01-01:2024-05-05"


LABELS = {
    "pandas text": lambda x, soil: pd.DataFrame({"x": x, "soil": soil}),
    "pandas category": lambda x, soil: pd.DataFrame({"x": x, "soil": pd.Categorical(soil)}),
    "polars text": lambda x, soil: pl.DataFrame({"x": x, "soil": soil}),
    "polars category": lambda x, soil: pl.DataFrame({"x": x, "soil": pl.Series(soil, dtype=pl.Categorical)}),
    "polars enum": lambda x, soil: pl.DataFrame(
        {"x": x, "soil": pl.Series(soil).cast(pl.Enum(["sand", "loam", "peat", "clay"]))}
    ),
}


@pytest.mark.parametrize("form", LABELS)
def test_labels_are_a_category_and_a_new_one_gets_their_mean(rng, form):
    x, codes, table = rng.random(90), np.arange(90) % 3, LABELS[form]
    model = Regressor().fit(table(x, ["clay", "sand", "peat"] * 30), np.sin(4 * x) + codes**2)
    query = table([0.5] * 3, ["peat", None, "sand"])
    np.testing.assert_allclose(model.predict(query), np.sin(2) + np.array([4, 5 / 3, 1]), atol=0.01)
    np.testing.assert_allclose(model.predict_gradient(query)[::2], [[4 * np.cos(2)]] * 2, atol=0.05)
    with pytest.warns(OptrecWarning, match='"soil" has a label that the data lack in 1 row: "loam"'):
        value = model.predict(table([0.5] * 2, ["clay", "loam"]))
    np.testing.assert_allclose(value, np.sin(2) + np.array([0, 5 / 3]), atol=0.01)


def test_numbers_are_labels_only_when_said_to_be(noisy):
    X, y, _ = noisy
    data = pd.DataFrame({"x": X[:, 0], "plot": np.arange(80) % 4, "wet": X[:, 1] > 0.5})

    def types(model, data):
        return [kind["type"] for kind in model.fit(data, y).summary().input_types]

    assert types(Regressor(KERNEL), data) == ["number", "number", "number"]
    assert types(Regressor(KERNEL, categories=["plot", "wet"]), data) == ["number", "category", "category"]
    model = Regressor(KERNEL)
    assert types(model, data.astype({"plot": "category"})) == ["number", "category", "number"]
    np.testing.assert_array_equal(model.predict(data), model.predict(data.astype({"plot": "category"})))


@frames
def test_identifiers_are_left_out_and_the_user_is_told(noisy, frame):
    X, y, _ = noisy
    data = frame({"station": [f"S{k}" for k in range(80)], "id": np.arange(80), "x": X[:, 0]})
    with pytest.warns(OptrecWarning) as caught:
        model = Regressor().fit(data, y)
    assert [str(warning.message).split('"')[1] for warning in caught] == ["station", "id"]
    assert "station" in str(model.summary())
    assert (model.inputs_, model.n_features_in_) == (["x"], 3)
    np.testing.assert_array_equal(model.predict(data[["x"]]), Regressor(inputs=["x"]).fit(data, y).predict(data))


@frames
def test_a_place_has_one_value(rng, frame):
    lon, lat = rng.uniform(-180, 180, 150), np.degrees(np.arcsin(rng.uniform(-1, 1, 150)))
    y = np.cos(np.radians(lat)) * np.sin(np.radians(lon)) + np.sin(np.radians(lat))
    model = Regressor(lonlat=("lon", "lat")).fit(frame({"lat": lat, "lon": lon}), y)
    value = model.predict(frame({"lon": [180, -180, 0, 123], "lat": [30, 30, 90, 90]}))
    np.testing.assert_array_equal(value[::2], value[1::2])
    np.testing.assert_allclose(value[::2], [0.5, 1], atol=0.01)


def test_a_mark_for_a_gap_is_refused_until_it_is_named(noisy):
    X, y, query = noisy
    marked = np.r_[-9999, y[1:]]
    with pytest.raises(CellError, match="missing"):
        Regressor().fit(X, marked)
    with pytest.warns(OptrecWarning, match="gap"):
        model = Regressor(missing=-9999).fit(X, marked)
    np.testing.assert_array_equal(model.predict(query), Regressor().fit(X[1:], y[1:]).predict(query))
