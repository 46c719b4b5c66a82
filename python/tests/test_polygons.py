"""Polygons as domains, held against a visibility graph that is built by brute force."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist
from test_export import compiled

import optrec
from optrec import DataError, Regressor, SettingError

pytestmark = pytest.mark.filterwarnings("ignore:the bounds are a guess")

SQUARE = [[0, 0], [8, 0], [8, 8], [0, 8]]
SHAPES = {
    "notch": [[[0, 0], [3.75, 0], [3.75, 6], [4.25, 6], [4.25, 0], [8, 0], [8, 8], [0, 8]]],
    "holes": [SQUARE, [[1, 1], [7, 1], [7, 2], [1, 2]], [[2, 4], [4, 7], [6, 4], [4, 5]]],
    "maze": [[[0, 0], [2, 0], [2, 6], [3, 6], [3, 0], [8, 0], [8, 8], [6, 8], [6, 2], [5, 2], [5, 8], [0, 8]]],
}


def polygon(rings):
    return {"type": "Polygon", "coordinates": [[*ring, ring[0]] for ring in rings]}


def edges(rings):
    return np.concatenate(rings).astype(float), np.concatenate([np.roll(ring, -1, axis=0) for ring in rings])


def cross(a, b):
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def is_inside(rings, sites):
    """By the edges that cross a ray to the east. The boundary counts as inside."""
    start, end = (ends - sites[..., None, :] for ends in edges(rings))
    side = cross(start, end)
    is_on = (abs(side) < 1e-11) & ((start * end).sum(axis=-1) < 1e-11)
    crosses = ((start[..., 1] > 0) != (end[..., 1] > 0)) & ((side > 0) == (end[..., 1] > 0))
    return is_on.any(axis=-1) | (crosses.sum(axis=-1) % 2 == 1)


def sees(rings, origin, sites):
    """The lines of the edges cut each segment into pieces, whose midpoints must all be inside."""
    (start, end), ways = edges(rings), (sites - origin)[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        cuts = np.nan_to_num(cross(start - origin, end - start) / cross(ways, end - start)).clip(0, 1)
    cuts = np.sort(np.c_[cuts, np.zeros(len(sites)), np.ones(len(sites))])
    return is_inside(rings, origin + (cuts[:, 1:] + cuts[:, :-1])[..., None] / 2 * ways).all(axis=1)


def paths(rings, a, b):
    nodes = np.r_[a, b, np.concatenate(rings)]
    graph = np.where([sees(rings, node, nodes) for node in nodes], cdist(nodes, nodes).clip(1e-300), 0)
    return shortest_path(csr_array(graph))[: len(a), len(a) : len(a) + len(b)]


def scattered(rng, rings, count):
    sites = rng.uniform(0, 8, (4 * count, 2))
    return sites[is_inside(rings, sites)][:count]


def with_boundary(rng, rings, count, step=1):
    """Scattered sites, and some of the corners and the middles of the edges."""
    start, end = edges(rings)
    return np.r_[scattered(rng, rings, count), start[::step], (start + end)[1::step] / 2]


def way_from_a_source(rings, sites):
    return paths(rings, sites, np.array([[1.0, 0.0]]))[:, 0]


def lipschitz(domain, radius=1.25, noise="none"):
    return Regressor("lipschitz", radius=radius, noise=noise, domain=domain)


@pytest.mark.parametrize(("name", "turn"), [("notch", 1), ("holes", 1), ("holes", -1), ("maze", -1)])
def test_lipschitz_bounds_follow_the_shortest_paths(rng, tmp_path, name, turn):
    rings = [ring[::turn] for ring in SHAPES[name]]
    X, query = with_boundary(rng, rings, 20, step=3), with_boundary(rng, rings, 20)
    y, reach = way_from_a_source(rings, X), 1.25 * paths(rings, query, X) + 0.01
    lipschitz(polygon(rings), noise="max:0.01").fit(X, y).save(tmp_path / "f.optrec")
    bounds = optrec.load(tmp_path / "f.optrec").predict_interval(query)
    np.testing.assert_allclose(bounds, [(y - reach).max(axis=1), (y + reach).min(axis=1)], atol=1e-9)


def test_a_third_input_adds_to_the_path_as_a_height_does(rng):
    rings = SHAPES["maze"]
    X, query = (np.c_[scattered(rng, rings, 15), rng.uniform(1, 4, 15)] for _ in range(2))
    X[:2, 2] = 0, 5
    reach = 1.25 * np.hypot(paths(rings, query[:, :2], X[:, :2]), query[:, 2:] - X[:, 2])
    upper = lipschitz(polygon(rings)).fit(X, np.zeros(15)).predict_interval(query)[1]
    np.testing.assert_allclose(upper, reach.min(axis=1), atol=1e-9)


def test_the_least_norm_is_the_steepest_rise_along_a_path(rng):
    rings = SHAPES["maze"]
    X, y = scattered(rng, rings, 20), rng.random(20)
    steepest = (abs(y - y[:, None]) / (paths(rings, X, X) + np.eye(20))).max()
    assert lipschitz(polygon(rings), "2x").fit(X, y).summary()["least_norm"] == pytest.approx(steepest)


@pytest.mark.parametrize(
    ("model_class", "radius"),
    [("lipschitz", 1), ("sobolev:order=1,p=4", 64**0.25), ("sobolev:order=2,p=inf", 1), ("sobolev:order=3,p=inf", 1)],
)
def test_bounds_hold_inside_and_are_infinite_outside(rng, tmp_path, model_class, radius):
    rings = SHAPES["holes"]
    X, query = scattered(rng, rings, 40), with_boundary(rng, rings, 20)
    y, truth = (np.sin(sites @ [0.6, 0.8]) for sites in (X, query))
    Regressor(model_class, radius=radius, noise="none", domain=polygon(rings)).fit(X, y).save(tmp_path / "f.optrec")
    model = optrec.load(tmp_path / "f.optrec")
    lower, upper = model.predict_interval(query)
    assert ((lower <= truth) & (truth <= upper)).all()
    assert np.isfinite(upper - lower).mean() > 0.8
    assert np.isinf(model.predict_interval([[4, 1.5], [4, 6], [9, 4]])).all()


def test_bounded_derivatives_take_nothing_from_across_a_wall(rng):
    """The function is flat to the west of the notch, and bends away to the east below its tip."""
    rings = SHAPES["notch"]
    X, query = scattered(rng, rings, 200), np.c_[[3.75, 4.25] * 5, np.arange(10) / 2]
    y, truth = ((sites[:, 0] > 4) * (6 - sites[:, 1]).clip(0) ** 2 / 2 for sites in (X, query))
    model = Regressor("sobolev:order=2,p=inf", radius=1.01, noise="none", domain=polygon(rings)).fit(X, y)
    lower, upper = model.predict_interval(query)
    assert ((lower <= truth) & (truth <= upper) & (upper - lower < 5)).all()


def test_a_certificate_reaches_the_farthest_corner_by_its_path():
    certificate = lipschitz(polygon(SHAPES["notch"]), 1).fit([[0, 0]], [2]).certify("sup")
    farthest = np.hypot(3.75, 6) + 0.5 + np.hypot(3.75, 6)
    low, high = certificate.optimal_error
    assert 0.98 * farthest <= low <= farthest <= high <= 1.02 * farthest
    assert 2 + farthest <= certificate.maximum[1] <= 2 + 1.02 * farthest


def two_parts():
    rings = [[[0, 0], [3.9, 0], [3.9, 8], [0, 8]], [[4, 0], [8, 0], [8, 8], [4, 8]]]
    return {"type": "MultiPolygon", "coordinates": [polygon([ring])["coordinates"] for ring in rings]}


def test_parts_say_nothing_of_each_other():
    both = lipschitz(two_parts(), 1).fit([[3.5, 1], [4.5, 1]], [0, 100])
    np.testing.assert_allclose(both.predict_interval([[3.5, 3], [4.5, 3]]), [[-2, 98], [2, 102]], atol=1e-9)
    assert np.isinf(lipschitz(two_parts()).fit([[3.5, 1]], [0]).predict_interval([[4.5, 1]])).all()


@pytest.mark.parametrize("noise", ["max:0.01", "rms:0.01"])
def test_parts_that_all_have_rows_have_a_finite_certificate(noise):
    certificate = lipschitz(two_parts(), 1, noise).fit([[0, 0], [8, 0]], [0, 100]).certify()
    assert np.hypot(4, 8) <= certificate.optimal_error[1] < 1.1 * np.hypot(4, 8)
    assert 100 + np.hypot(4, 8) <= certificate.maximum[1] < 110


def test_rows_typed_on_a_slanted_edge_belong_to_the_polygon():
    shore = np.linspace([1, 0], [0.3, 0.7], 11).round(2)
    model = lipschitz(polygon([[[0, 0], [1, 0], [0.3, 0.7], [1, 1], [0, 1]]])).fit(shore, shore[:, 0])
    np.testing.assert_allclose(model.predict_interval(shore), [shore[:, 0]] * 2, atol=1e-9)


def test_the_default_keeps_the_sides_of_a_wall_apart(rng, tmp_path):
    rings = SHAPES["notch"]
    X, query = scattered(rng, rings, 150), np.c_[[3.7, 4.3] * 5, np.arange(10) / 2 + 0.5]
    y, truth = way_from_a_source(rings, X) + 0.02 * rng.normal(size=150), way_from_a_source(rings, query)
    model = Regressor(domain=polygon(rings)).fit(X, y)
    assert abs(model.predict(query) - truth).max() < 0.3

    model.save(tmp_path / "f.optrec")
    np.testing.assert_array_equal(optrec.load(tmp_path / "f.optrec").predict(query), model.predict(query))
    np.testing.assert_allclose(compiled(model, tmp_path)(query)[0], model.predict(query), atol=1e-5)
    np.testing.assert_array_equal(compiled(model, tmp_path)([[1, 1], [4, 1], [4, 7]])[3], [1, 0, 1])


def test_a_polygon_is_longitude_then_latitude_whatever_the_order_of_the_columns(rng):
    rings = [(np.array(SHAPES["notch"][0]) + np.array([10, 50])).tolist()]
    X = pd.DataFrame(scattered(rng, SHAPES["notch"], 30)[:, ::-1] + [50, 10], columns=["lat", "lon"])
    model = Regressor(lonlat=("lon", "lat"), domain=polygon(rings)).fit(X, np.sin(X.lon / 3))
    upper = model.predict_interval(pd.DataFrame({"lat": [51, 51], "lon": [12, 14]}))[1]
    assert np.isfinite(upper).tolist() == [True, False]


@pytest.mark.parametrize("settings", [{}, {"model_class": "lipschitz", "radius": 2, "noise": "none"}])
def test_grids_and_suggestions_keep_inside(rng, settings):
    rings = SHAPES["holes"]
    X = scattered(rng, rings, 30)
    model = Regressor(domain=polygon(rings), **settings).fit(X, np.sin(X[:, 0]))
    nodes = np.stack(np.meshgrid(*[np.linspace(0, 8, 17)] * 2), axis=-1)
    values = model.grid(shape=17)["value"].sortby("x2").to_numpy()
    np.testing.assert_array_equal(np.isfinite(values), is_inside(rings, nodes))
    assert is_inside(rings, model.suggest(8)).all()


def test_a_first_design_keeps_inside():
    assert is_inside(SHAPES["maze"], np.asarray(optrec.suggest(30, polygon(SHAPES["maze"])))).all()


def test_each_way_to_give_a_polygon_gives_the_same_one(tmp_path):
    rings = SHAPES["notch"]
    feature = {"type": "Feature", "properties": {}, "geometry": polygon(rings)}
    (tmp_path / "lake.geojson").write_text(json.dumps(feature))
    for domain in (
        tmp_path / "lake.geojson",
        SimpleNamespace(__geo_interface__=feature),
        {"type": "FeatureCollection", "features": [feature, feature | {"geometry": None}]},
        polygon([[[*corner, 120] for corner in rings[0]]]),
        {"type": "Polygon", "coordinates": np.array(rings)},
    ):
        upper = lipschitz(domain, 1).fit([[3.75, 0]], [0]).predict_interval([[4.25, 0]])[1]
        np.testing.assert_allclose(upper, 12.5)


@pytest.mark.parametrize(
    ("domain", "words"),
    [
        ({"type": "Point", "coordinates": [1, 1]}, "no polygon"),
        ({"type": "Polygon"}, "no GeoJSON"),
        ({"type": "Polygon", "coordinates": []}, "no inside"),
        (polygon([[[0, 0], [8, 8], [8, 0], [0, 8]]]), "crosses"),
        (polygon(SHAPES["notch"]), "row 2.*outside the polygon"),
        (polygon([[[20, 20], [30, 20], [20, 30]]]), "no row lies in the domain"),
    ],
)
def test_a_faulty_polygon_is_refused(domain, words):
    with pytest.raises((DataError, SettingError), match=words):
        lipschitz(domain).fit([[1, 1], [4, 1]], [0, 0])


def test_a_part_with_no_rows_has_no_calibrated_bounds(rng):
    parts = [[[[x, 0], [x + 1, 0], [x + 1, 1], [x, 1], [x, 0]]] for x in (0, 1.01)]
    X = rng.random((40, 2))
    model = optrec.Regressor(domain={"type": "MultiPolygon", "coordinates": parts}).fit(X, X[:, 1])
    assert np.isfinite(model.predict_interval([[0.5, 0.5], [1.5, 0.5]])[1]).tolist() == [True, False]


def test_a_range_caps_the_proved_half_width_on_a_polygon():
    model = optrec.Regressor("lipschitz", radius=5, noise="none", range=(0, 3), domain="polygon(0/0 4/0 0/4)")
    assert model.fit([[1, 1]], [1]).plan(until=2.5).after["proved"] == pytest.approx(1.5)


def test_polygons_lie_in_the_inputs_that_are_named_east_and_north(rng):
    table = pd.DataFrame({"lat": rng.uniform(45, 55, 30), "lon": rng.uniform(5, 15, 30)})
    model = optrec.Regressor("thin-plate").fit(table, table.lon)
    square = polygon([[[6, 46], [8, 46], [8, 48], [6, 48]]])
    assert model.grid(shape=3)["value"].dims == ("lat", "lon")
    assert 6 <= model.grid(shape=30, mask=square)["value"].mean() <= 8
    with pytest.raises(SettingError, match='put "lon" and "lat" first'):
        model.suggest(1, domain=square)
