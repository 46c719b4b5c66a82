"""Rasters, workbooks and Parquet as other programs write them, through the command."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
import rasterio

import optrec

PLACE = {"width": 20, "height": 18, "transform": rasterio.Affine(10, 0, 500, 0, -5, 4000)}


@pytest.fixture
def cells(command):
    """Reads a file as a query, whose cells pass through."""
    pd.DataFrame({"x": [0, 1], "v": [0, 1]}).to_csv("line.csv", index=False)
    command("fit line.csv -o line.optrec --class lipschitz --noise none")
    return lambda name: pd.read_csv(io.StringIO(command(f"predict line.optrec {name} --no-bounds"))).iloc[:, :-1]


@pytest.mark.parametrize(
    ("options", "area"),
    [
        ({"dtype": "int16", "compress": "lzw", "predictor": 2}, "Area"),
        ({"dtype": "float32", "compress": "deflate", "tiled": True, "blockxsize": 16, "blockysize": 16}, "Point"),
        ({"dtype": "float64", "compress": "zstd", "predictor": 3, "interleave": "band", "bigtiff": "yes"}, "Area"),
    ],
)
def test_a_geotiff_is_its_filled_cells(cells, rng, options, area):
    held = rng.integers(0, 1000, (2, 18, 20))
    held[:, 0, 0] = held[1, 3, 4] = -9999
    with rasterio.open("map.tif", "w", "GTiff", count=2, nodata=-9999, crs="EPSG:32632", **PLACE, **options) as raster:
        raster.write(held)
        raster.descriptions, raster.scales, raster.offsets = ("depth <m>", None), (0.5, 1), (3, 0)
        raster.update_tags(AREA_OR_POINT=area)
    rows, columns = np.indices((18, 20)).reshape(2, -1)
    bands = np.where(held == -9999, np.nan, held).reshape(2, -1)
    found = cells("map.tif")
    assert list(found) == ["x", "y", "depth <m>", "band2"]
    np.testing.assert_array_equal(found, np.c_[505 + 10 * columns, 3997.5 - 5 * rows, 3 + bands[0] / 2, bands[1]][1:])


@pytest.mark.parametrize("layout", [{"tiled": True, "blockxsize": 16, "interleave": "band"}, {}])
def test_omitted_blocks_of_a_geotiff_are_empty(cells, layout):
    held, options = np.ones((2, 18, 20)), {"dtype": "float32", "blockysize": 16, "sparse_ok": True, **layout}
    held[:, :16] = held[1, 16:, 16:] = -9999
    with rasterio.open("map.tif", "w", "GTiff", count=2, nodata=-9999, **PLACE, **options) as raster:
        raster.write(held)
    assert cells("map.tif").count().tolist() == [40, 40, 40, 32]


def test_an_alpha_band_is_a_mask(cells):
    with rasterio.open("map.tif", "w", "GTiff", count=2, dtype="uint8", alpha="YES", **PLACE) as raster:
        raster.write(np.stack([np.full((18, 20), 7), 255 * np.eye(18, 20)]))
    assert cells("map.tif").z.tolist() == [7] * 18


def test_brotli_is_read(cells):
    pd.DataFrame({"x": [1.5, 2.5]}).to_parquet("x.parquet", compression="brotli")
    assert cells("x.parquet").x.tolist() == [1.5, 2.5]


def workbook(name, rows):
    """A sheet of these rows of XML, in which style 1 is a date."""
    schemas = "http://schemas.openxmlformats.org"
    kinds = f"{schemas}/officeDocument/2006/relationships"
    link = '<Relationships><Relationship Id="a" Type="' + kinds + '/{}" Target="{}"/></Relationships>'
    parts = {
        "_rels/.rels": link.format("officeDocument", "xl/workbook.xml"),
        "xl/workbook.xml": f'<workbook xmlns:r="{kinds}"><sheets><sheet name="s" r:id="a"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": link.format("worksheet", "worksheets/s.xml"),
        "xl/styles.xml": '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>',
        "xl/worksheets/s.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
    }
    with zipfile.ZipFile(name, "w") as archive:
        for part, text in parts.items():
            archive.writestr(part, text)


def test_dates_before_1900_are_dates(cells):
    names = '<row><c t="str"><v>x</v></c><c t="str"><v>when</v></c></row>'
    workbook("old.xlsx", names + '<row><c><v>1</v></c><c s="1"><v>-18260</v></c></row>')
    assert cells("old.xlsx").when.tolist() == ["1850-01-01"]


def test_cells_far_apart_are_refused_before_they_take_memory(command):
    workbook("far.xlsx", '<row r="1"><c r="A1"><v>1</v></c></row><row r="9000"><c r="KZZ9000"><v>1</v></c></row>')
    assert "spread over 9000 rows" in command("fit far.xlsx -o far.optrec", 1)


def test_a_grid_keeps_no_coordinate_system_but_its_own(command, scratch, rng):
    pd.DataFrame(rng.random((20, 3)), columns=["x", "y", "z"]).to_csv("d.csv", index=False)
    command("fit d.csv -o d.optrec --class lipschitz --noise none")
    grid = "grid d.optrec --domain 0:1,0:1 --step 0.5 -o g.asc"
    command(f"{grid} --crs EPSG:32632")
    command(grid)
    assert not (scratch / "g.prj").exists()
    (scratch / "g.asc").rename("g.prj")
    assert "belongs to another file" in command(grid, 1)


@pytest.mark.parametrize("code", [32633, 2263, 3035, 5070, 3031, 3413, 5041, 3395, 4258])
def test_a_grid_mapping_has_the_parameters_of_its_system(rng, code):
    X = rng.random((20, 2))
    mapping = optrec.Regressor("lipschitz", noise="none").fit(X, X[:, 0]).grid(shape=3, crs=f"EPSG:{code}").crs.attrs
    own = rasterio.CRS.from_epsg(code).to_dict()
    if "lat_1" in own:
        assert mapping["standard_parallel"] == pytest.approx([own["lat_1"], own["lat_2"]])
    if "lat_ts" in own:
        assert mapping["standard_parallel"] == pytest.approx(own["lat_ts"])
    meridians = [value for key, value in mapping.items() if "longitude" in key and "prime" not in key]
    assert np.ravel(meridians).tolist() == ([own.get("lon_0", 15)] if code != 4258 else [])
    assert mapping["semi_major_axis"] == pytest.approx(6378137)
