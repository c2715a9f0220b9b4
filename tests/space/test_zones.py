import geopandas as gpd
import h3
import numpy as np
import polars as pl
import pyogrio
import pytest
import shapely

from citycast import InputError
from citycast.space.zones import OUTSIDE_KEY, zones_from

SHAPES = [shapely.box(11.0, 48.0, 11.1, 48.1), shapely.box(11.1, 48.0, 11.2, 48.1)]
X, Y = np.array([11.05, 11.15, 12.0, np.nan]), np.array([48.05, 48.05, 48.05, np.nan])


def frame(**columns):
    return gpd.GeoDataFrame(columns or {"Zone ID": ["007", "7"], "name": ["West", "East"]}, geometry=SHAPES, crs=4326)


def ids_at(zones, x=X, y=Y):
    return zones.ids(zones.keys_at(x, y)).to_list()


@pytest.mark.parametrize("crs", [4326, 25832, 3857])
@pytest.mark.parametrize("name", ["z.geojson", "z.shp", "z.shp.zip", "z.gpkg", "z.parquet", None])
def test_every_format_and_projection_gives_the_same_zones(tmp_path, name, crs):
    source = frame().to_crs(crs)
    if name:
        (source.to_parquet if name.endswith("parquet") else source.to_file)(tmp_path / name)
    zones = zones_from(tmp_path / name if name else source)
    assert ids_at(zones) == ["007", "7", "outside", "outside"]
    assert zones.table(np.array([1, OUTSIDE_KEY])).rows() == [
        ("7", "East", pytest.approx(48.05), pytest.approx(11.15)),
        ("outside", "outside", None, None),
    ]


def test_a_csv_of_wkt_keeps_its_ids_as_text(tmp_path):
    pl.DataFrame({"area": ["007", "7"], "WKT": [shape.wkt for shape in SHAPES]}).write_csv(tmp_path / "z.csv")
    assert ids_at(zones_from(tmp_path / "z.csv"))[:2] == ["007", "7"]


def test_positions_agree_with_testing_each_shape_from_the_smallest():
    generator = np.random.default_rng(0)
    shapes = shapely.buffer(shapely.points(generator.uniform(0, 9000, (40, 2))), generator.uniform(100, 1500, 40))
    x, y = generator.uniform(0, 9000, (2, 500))
    by_size = sorted(range(40), key=lambda key: shapes[key].area)
    expected = [next((k for k in by_size if shapes[k].intersects(point)), -1) for point in shapely.points(x, y)]
    zones = zones_from(pl.DataFrame({"geometry": shapely.to_wkb(shapes).tolist()}), geographic=False)
    assert zones.keys_at(x, y).tolist() == expected


def test_a_surface_called_area_is_not_the_id():
    assert ids_at(zones_from(frame(AREA=[82.61, 82.63], code=[5, 6])))[:2] == ["5", "6"]


def test_ids_that_a_format_keeps_apart_from_the_columns_are_found(tmp_path):
    frame(zone_id=[17, 5], name=["a", "b"]).to_file(tmp_path / "z.gpkg", layer_options={"FID": "zone_id"})
    frame(id=[17, 5], name=["a", "b"]).to_file(tmp_path / "z.geojson", layer_options={"ID_FIELD": "id"})
    assert ids_at(zones_from(tmp_path / "z.gpkg"))[:2] == ids_at(zones_from(tmp_path / "z.geojson"))[:2] == ["17", "5"]


def test_a_named_id_column_comes_first():
    assert ids_at(zones_from(frame(), columns={"area": "name"}))[:2] == ["West", "East"]


def test_rows_that_share_an_id_are_one_zone():
    zones = zones_from(frame(zone_id=["a", "a"], objectid=[1, 2]))
    assert ids_at(zones)[:2] == ["a", "a"]
    assert len(zones.listed) == 1


@pytest.mark.parametrize("choice", ["h3:8", "2km", 2000, frame()], ids=["h3", "km", "metres", "polygons"])
def test_ids_outlines_and_geojson_agree_with_positions(tmp_path, choice):
    zones = zones_from(choice)
    keys = zones.keys_at(X[:2], Y[:2])
    assert zones.keys_of(pl.concat([zones.ids(keys), pl.Series(["12"])])).tolist() == [*keys, OUTSIDE_KEY]
    assert zones.keys_at(*zones.centres(keys)).tolist() == keys.tolist()
    zones.write_geojson(keys, tmp_path / "z.geojson")
    assert ids_at(zones_from(tmp_path / "z.geojson")) == [*zones.ids(keys), "outside", "outside"]


def test_hexagons_have_h3_ids_and_six_neighbours():
    zones, middle = zones_from("H3:8"), h3.latlng_to_cell(48.05, 11.05, 8)
    assert ids_at(zones)[0] == middle
    first, _ = zones.adjacent(zones.keys_of(pl.Series([middle, *h3.grid_ring(middle, 1), *h3.grid_ring(middle, 2)])))
    assert (first == 0).sum() == 6


def test_planar_geojson_is_not_taken_for_degrees(tmp_path):
    zones = zones_from("500m", geographic=False)
    zones.write_geojson(zones.keys_at(np.array([700.0]), np.array([100.0])), tmp_path / "z.geojson")
    about = pyogrio.read_info(tmp_path / "z.geojson")
    assert "Planar metres" in about["crs"]
    assert about["total_bounds"] == (500, 0, 1000, 500)


@pytest.mark.parametrize(
    ("choice", "geographic", "message"),
    [
        ("h3", True, "lacks a resolution"),
        ("h3:16", True, "from 0 to 15"),
        ("h3:8", False, "planar x and y"),
        ("2", True, "side of zones"),
        ("nowhere.geojson", True, "no file"),
        (frame(), False, "in degrees"),
        (frame(id=["outside", "b"]), True, "kept for"),
        (frame().to_crs(3857).set_crs(None, allow_override=True), True, "names no projection"),
        (pl.DataFrame({"geometry": ["POINT (1 2)"]}), True, "no polygons"),
        (pl.DataFrame({"geometry": ["a square"]}), True, "not WKT"),
        (pl.DataFrame({"area": ["a"]}), True, "no geometry column"),
    ],
)
def test_unusable_zones_are_explained(choice, geographic, message):
    with pytest.raises(InputError, match=message):
        zones_from(choice, geographic=geographic)
