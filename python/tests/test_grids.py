"""Grids as GDAL, xarray and Pillow read them."""

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray
from PIL import Image

import optrec
from optrec import Regressor

pytestmark = pytest.mark.filterwarnings("ignore:Use `@` matmul:PendingDeprecationWarning")

RESULTS = ["value", "lower", "upper"]
TARGET = 'depth <m> & "é"'


@pytest.fixture
def survey(noisy, scratch):
    """A model over 300 m by 200 m of a UTM zone, which is saved as f.optrec too."""
    X, y, _ = noisy
    sites = pd.DataFrame(X * [300, 200] + [5e5, 4e6], columns=["east", "north"])
    model = Regressor(domain=[(5e5, 500_300), (4e6, 4_000_200)], target=TARGET).fit(sites, y)
    model.save("f.optrec")
    return model


def at_the_pixels(model, raster):
    rows, columns = np.indices(raster.shape).reshape(2, -1)
    query = pd.DataFrame(dict(zip(model.inputs_, raster.xy(rows, columns), strict=True)))
    return np.reshape([model.predict(query), *model.predict_interval(query)], (3, *raster.shape))


@pytest.mark.parametrize("shape", ["31x21", "2x3", "300x120"])
def test_gdal_finds_each_result_where_predict_does(survey, command, shape):
    for name in ("g.tif", "g.nc", "g.asc"):
        command(f"grid f.optrec -o {name} --shape {shape} --crs EPSG:32633" + " --band upper" * (name == "g.asc"))
    for name, bands in [("g.tif", [0, 1, 2]), ("netcdf:g.nc:lower", [1]), ("g.asc", [2])]:
        with rasterio.open(name) as raster:
            assert raster.crs.to_epsg() == 32633
            np.testing.assert_allclose(raster.xy(0, 0), (5e5, 4_000_200), rtol=0, atol=1e-6)
            tolerance = 1e-6 if raster.dtypes[0] == "float32" else 1e-9
            np.testing.assert_allclose(raster.read(), at_the_pixels(survey, raster)[bands], rtol=0, atol=tolerance)


def test_a_geotiff_names_its_bands_and_their_basis(survey):
    survey.write_grid("g.tif", step=20, threshold=1, mask="hull", crs=32633)
    grid = survey.grid(step=20, threshold=1, mask="hull")
    with rasterio.open("g.tif") as raster:
        assert raster.descriptions == (*RESULTS, "verdict", "chance_above") == tuple(grid)
        assert raster.tags(1) == {"long_name": f"fitted {TARGET}"}
        assert (raster.tags(2)["basis"], raster.tags(2)["level"], raster.res) == ("calibrated", "0.95", (20, 20))
        np.testing.assert_array_equal(raster.read(), grid.to_dataarray())
        np.testing.assert_array_equal(raster.read_masks(1) == 0, grid["value"].isnull())
    assert set(np.unique(grid["verdict"].fillna(9))) == {-1, 0, 1, 9}


@pytest.mark.parametrize(("crs", "code"), [(None, 4326), ("epsg:7844", 7844)])
def test_places_get_a_geographic_system(noisy, scratch, crs, code):
    X, y, _ = noisy
    model = Regressor(lonlat=["x2", "x1"]).fit(X * 4 + [-30, 140], y)
    for name, read in [("g.tif", "g.tif"), ("g.nc", "netcdf:g.nc:value")]:
        model.write_grid(name, step=0.5, crs=crs)
        with rasterio.open(read) as raster:
            assert (raster.crs.to_epsg(), raster.crs.is_geographic, raster.xy(0, 0)) == (code, True, (140, -26))


@pytest.mark.parametrize("axes", [["day"], ["a/b", "day"], ["value", "day", "a/b"]])
def test_a_netcdf_file_is_the_data_set(noisy, scratch, rng, axes):
    X, y, _ = noisy
    days = pd.date_range("1969-12-01", periods=80)
    table = pd.DataFrame({"a/b": X[:, 0], "value": X[:, 1], "day": days, "soil": rng.choice(["clay", "sand"], 80)})
    model = Regressor().fit(table, y)
    options = {"axes": axes, "shape": [80, 25, 20][: len(axes)], "at": {"soil": "sand"}, "threshold": 1}
    model.write_grid("g.nc", **options)
    grid = model.grid(**options)
    with xarray.open_dataset("g.nc") as read:
        xarray.testing.assert_identical(read, grid)
    assert "soil=sand" in grid.attrs["slice"]
    if len(axes) == 3:
        nodes = grid.to_dataframe().reset_index().sample(50, random_state=0)
        query = pd.DataFrame({"a/b": nodes["a_b"], "value": nodes["value_"], "day": nodes["day"], "soil": "sand"})
        np.testing.assert_allclose(model.predict(query), nodes["value"], rtol=1e-9)


def test_several_targets_share_a_grid(noisy, scratch):
    X, y, _ = noisy
    model = Regressor(target=["u", "v"]).fit(X, np.c_[y, -y])
    grid = model.grid(shape=4, bounds=False)
    np.testing.assert_allclose(grid["u_value"], -grid["v_value"], atol=1e-6)
    np.testing.assert_array_equal(model.grid(shape=4, target="v")["value"], grid["v_value"])
    with pytest.raises(optrec.SettingError, match="several targets"):
        model.write_grid("g.png")
    with pytest.raises(TypeError, match="shap"):
        model.grid(shap=4)


def test_a_picture_is_north_up_and_clear_outside_the_mask(scratch):
    model = Regressor("thin-plate", noise="none").fit([[0, 0], [4, 0], [0, 4]], [0, 0, 8])
    triangle = {"type": "Polygon", "coordinates": [[(0, 0), (4, 0), (0, 4)]]}
    model.write_grid("g.png", shape=(401, 201), mask=triangle)
    with Image.open("g.png") as picture:
        pixels = np.array(picture.convert("RGBA"))
        assert picture.text["Description"].endswith("(dark violet) to 8 (yellow)")
    assert pixels.shape == (201, 401, 4)
    np.testing.assert_array_equal(pixels[[0, -1], 0], [[253, 231, 37, 255], [68, 1, 84, 255]])
    np.testing.assert_array_equal(pixels[..., 3] > 0, np.arange(401) <= 2 * np.arange(201)[:, None])


def test_an_ascii_grid_says_what_it_cannot_hold(scratch):
    model = Regressor("sobolev:order=1,p=inf", radius=1, noise="none", domain=(0, 1)).fit([[0, 0], [1, 1]], [0, 0])
    with pytest.warns(optrec.OptrecWarning, match="no infinity"):
        model.write_grid("g.asc", step=1, domain=[(0, 2), None], band="upper")
    with rasterio.open("g.asc") as raster:
        np.testing.assert_allclose(raster.read(1, masked=True).filled(-1), [[1, 0, -1], [0, 1, -1]])


def test_verdicts_and_chances_are_those_of_the_command(survey, command, noisy):
    query = pd.DataFrame(noisy[2] * [300, 200] + [5e5, 4e6], columns=["east", "north"])
    query.iloc[3, 0] = np.nan
    query.to_csv("query.csv", index=False)
    command("predict f.optrec query.csv --threshold 1 -o out.csv")
    printed = pd.read_csv("out.csv")
    assert survey.verdict(query, 1).tolist() == printed["verdict"].fillna("").tolist()
    np.testing.assert_allclose(survey.chance_above(query, 1), printed["chance_above"], atol=1e-9)
    with pytest.raises(optrec.SettingError, match="only calibrated"):
        survey.chance_above(query, 1, interval="function")
