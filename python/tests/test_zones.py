"""Means over polygons, maps on a raster's own grid, and variograms."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from scipy.spatial.distance import pdist

import optrec
from optrec import Regressor

SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
RINGS = {"=half": [[[0, 0], [1, 0], [0, 1], [0, 0]]], "frame": [SQUARE.tolist(), (0.25 + SQUARE / 2).tolist()]}
ZONES = {
    "type": "FeatureCollection",
    "features": [
        {"type": "Feature", "properties": {"name": name}, "geometry": {"type": "Polygon", "coordinates": rings}}
        for name, rings in RINGS.items()
    ],
}
# The means of x², and the shares where it exceeds 1/4.
MEANS, SHARES = np.array([1 / 6, (1 / 3 - 13 / 192) / 0.75]), np.array([0.25, 0.5])


def assert_between(lower, truth, upper):
    assert (np.asarray(lower) <= truth).all()
    assert (truth <= np.asarray(upper)).all()


@pytest.mark.parametrize(
    "stated",
    [
        {},
        {"model_class": "lipschitz", "radius": 2, "noise": "max:0.01"},
        {"model_class": "matern:nu=2.5,length=2,trend=linear", "radius": 5, "noise": "max:0.01"},
    ],
    ids=str,
)
def test_zones_hold_the_exact_means_and_shares(rng, stated):
    X = rng.random((150, 2))
    model = Regressor(**stated).fit(X, X[:, 0] ** 2 + rng.uniform(-0.01, 0.01, 150))
    found = model.predict_zones(ZONES, threshold=0.25)
    assert list(found.name) == list(RINGS)
    np.testing.assert_allclose(found.area, [0.5, 0.75])
    np.testing.assert_allclose(found[["value", "share_above"]], np.c_[MEANS, SHARES], atol=0.02)
    assert_between(found.lower, MEANS, found.upper)
    assert_between(found.share_lower, SHARES, found.share_upper)
    assert (found.upper - found.lower < (0.25 if stated else 0.01)).all()


def test_the_command_gives_the_same_zones_and_keeps_their_text(noisy, command):
    model = Regressor().fit(*noisy[:2])
    model.save("f.optrec")
    Path("z.geojson").write_text(json.dumps(ZONES))
    table = pd.read_csv(io.StringIO(command("predict f.optrec z.geojson")))
    assert list(table.name) == ["'=half", "frame"]
    np.testing.assert_allclose(table.iloc[:, 1:], model.predict_zones("z.geojson").iloc[:, 1:])


def test_a_feature_with_no_polygon_keeps_its_place(noisy):
    empty = {"type": "Feature", "properties": {"name": "none", "area": 3}, "geometry": None}
    found = Regressor().fit(*noisy[:2]).predict_zones(ZONES | {"features": [empty, *ZONES["features"]]})
    assert list(found.value.isna()) == [True, False, False]
    assert found.area_[0] == 3


@pytest.fixture
def hillside(rng, scratch):
    """A model of twice the height, and a raster of heights that rise to the east with one empty cell."""
    X = pd.DataFrame(rng.random((60, 3)), columns=["east", "north", "height"])
    heights = np.tile(np.arange(0.05, 1, 0.1), (10, 1))
    heights[0, 9] = -9999
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.1, 0, 0, 0, -0.1, 1), "width": 10, "height": 10}
    with rasterio.open("dem.tif", "w", "GTiff", count=1, dtype="float64", nodata=-9999, **place) as raster:
        raster.write(heights, 1)
    return Regressor().fit(X, 2 * X.height), np.where(heights < 0, np.nan, heights), place


def test_a_map_takes_the_grid_and_the_bands_of_a_raster(hillside):
    model, heights, place = hillside
    model.write_grid("map.tif", covariates={"height": "dem.tif"})
    with rasterio.open("map.tif") as raster:
        assert raster.crs.to_epsg() == 32633
        assert raster.transform.almost_equals(place["transform"])
        np.testing.assert_allclose(raster.read(1), 2 * heights, atol=1e-3)
    np.testing.assert_allclose(model.grid(covariates={"height": "dem.tif"}).value, 2 * heights, atol=1e-3)


def test_a_zone_takes_other_inputs_from_a_raster_or_its_properties(hillside):
    model, *_ = hillside
    corner = {"type": "Polygon", "coordinates": [SQUARE / 2]}
    assert model.predict_zones(corner, covariates={"height": "dem.tif"}).value[0] == pytest.approx(0.5, abs=0.01)
    told = {"type": "Feature", "properties": {"height": 0.7}, "geometry": corner}
    assert model.predict_zones(told).value[0] == pytest.approx(1.4, abs=0.01)
    with pytest.raises(optrec.Error, match="height"):
        model.predict_zones(corner)


def test_a_variogram_has_the_mean_of_each_bin_and_the_stated_nugget(noisy, scratch):
    X, y, _ = noisy
    found = Regressor("matern:nu=0.5,length=0.3,trend=constant", noise="sd:0.05").fit(X, y).variogram(plot="v.html")
    every, order = found.directions[0], np.argsort(pdist(X))
    halves = np.split(pdist(y[:, None])[order] ** 2 / 2, np.cumsum(every["pairs"]))[:-1]
    np.testing.assert_allclose(every["semivariance"], list(map(np.mean, halves)))
    assert found.nugget == pytest.approx(0.05**2)
    assert found.range == pytest.approx(0.3 * np.log(20), rel=0.01)
    assert "<svg" in Path("v.html").read_text(encoding="utf-8")


def test_suggestions_keep_to_a_mask(rng):
    X = rng.random((60, 2))
    X = X[X.sum(axis=1) < 1]
    model = Regressor().fit(X, np.sin(5 * X[:, 0]) + X[:, 1])
    for mask in "hull", ZONES["features"][0]:
        assert (model.suggest(10, mask=mask).sum(axis=1) <= 1 + 1e-9).all()


def box(west, east, south, north, **properties):
    ring = SQUARE * [east - west, north - south] + [west, south]
    return {"type": "Feature", "properties": properties, "geometry": {"type": "Polygon", "coordinates": [ring]}}


def test_zones_lie_in_the_inputs_that_are_named_east_and_north(rng):
    X = pd.DataFrame(rng.random((80, 3)), columns=["depth", "north_m", "east_m"])
    zone = box(0, 0.2, 0.8, 1, depth=0.5, east_m=0.1, north_m=0.9)
    assert Regressor().fit(X, X @ [1, 1, 10]).predict_zones(zone).value[0] == pytest.approx(2.4, abs=0.01)
    proved = Regressor("lipschitz", radius=11, noise="none").fit(X.iloc[:, 1:], X @ [0, 1, 10]).predict_zones(zone)
    assert 0 < proved.lower[0] <= 1.9 <= proved.upper[0] < 4


def test_a_property_that_is_missing_does_not_average_away(rng):
    X = pd.DataFrame(rng.random((100, 3)), columns=["x", "y", "w"])
    found = Regressor().fit(X, X.x + 5 * X.w).predict_zones(box(0, 1, 0, 1, w=None))
    assert found.upper[0] - found.lower[0] > 3


def test_a_misspelt_covariate_and_other_codes_are_refused(hillside, rng):
    with pytest.raises(optrec.Error, match='"hight" is no input'):
        hillside[0].grid(covariates={"height": "dem.tif", "hight": "dem.tif"})
    X = pd.DataFrame({"east": rng.random(30), "north": rng.random(30), "soil": pd.Categorical([1, 2, 3] * 10)})
    with pytest.raises(optrec.Error, match="none of the model's labels"):
        Regressor().fit(X, X.east).grid(covariates={"soil": "dem.tif"})


def test_a_variogram_leaves_out_what_a_covariate_explains(rng):
    X = rng.random((150, 3))
    found = Regressor().fit(X, 10 * X[:, 2] + 0.1 * rng.normal(size=150)).variogram()
    assert np.median(found.directions[0]["semivariance"]) == pytest.approx(0.01, rel=0.3)


def test_among_many_rows_suggestions_go_to_the_widest_bounds():
    train, test = (
        pd.read_csv(Path(__file__).parents[2] / f"examples/terrain/{name}.csv") for name in ("train", "test")
    )
    model = Regressor(target="height_m").fit(train)
    widths, chosen = (np.ptp(model.predict_interval(at), axis=0) for at in (test, model.suggest(5)))
    assert chosen.min() > np.quantile(widths, 0.95)
