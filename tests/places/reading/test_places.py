import json
import shutil

import geopandas
import numpy as np
import osmium
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from citycast import InputError
from citycast.places.reading.places import read_places
from citycast.tables.output import check_table_path, write_table
from citycast.tables.scope import sparing

TABLE = pl.DataFrame(
    {
        "Venue Name": [" Café  Über ", None, "東京駅", "NA", None],
        "Latitude": [48.1, 48.2, None, 0.0, None],
        "Longitude": [11.5, 11.6, 139.7, 0.0, None],
        "Category": ["Cafe", "cafe ", "Cafe", "", None],
        "ZIP": [8033.0, None, None, None, None],
    }
)


def test_a_frame_keeps_every_row_and_flags_the_incomplete(caplog):
    places = read_places(TABLE)
    assert_frame_equal(places.rows, TABLE)
    assert places.name.to_list() == ["Café Über", None, "東京駅", None, None]
    assert places.flag.to_list() == [None, "no name", "no coordinates", *["no name or coordinates"] * 2]
    assert places.type.to_list() == ["Cafe", "Cafe", "Cafe", None, None]
    assert places.postcode[0] == "8033" and places.address.null_count() == 5
    assert np.isnan(places.x[2:]).all() and places.columns["name"] == "Venue Name"
    assert "Kept 1 row of the data frame with no name" in caplog.text
    assert read_places(places) is places


def test_a_spreadsheets_csv_loses_only_its_blank_rows(tmp_path):
    (tmp_path / "a.csv").write_text("Our places\nname;lat;lon;id\nA;48,1;11,5;007\n;;;\n  \nB;48,2;11,6;8\n")
    places = read_places(tmp_path / "a.csv")
    assert places.rows["id"].to_list() == ["007", "8"] and places.y.tolist() == [48.1, 48.2]
    assert places.summary.dropped == {"empty": 2}


@pytest.mark.parametrize("ending", ["geojson", "gpkg", "shp", "parquet", "frame"])
def test_projected_geometry_comes_as_degrees_and_is_written_so(tmp_path, ending):
    points = geopandas.points_from_xy([11.5, 11.6], [48.1, 48.2])
    source = geopandas.GeoDataFrame({"name": ["A", "Ö"]}, geometry=points, crs=4326).to_crs(25832)
    if ending != "frame":
        (source.to_parquet if ending == "parquet" else source.to_file)(source := tmp_path / f"a.{ending}")
    places = read_places(source)
    for out in ("b.geojson", "b.csv", "b.parquet", "b.jsonl"):
        write_table(places.rows, tmp_path / out)
        again = read_places(tmp_path / out)
        assert again.name.to_list() == ["A", "Ö"]
        np.testing.assert_allclose([again.x, again.y], [[11.5, 11.6], [48.1, 48.2]])


def test_an_extract_gives_named_nodes_and_ways(tmp_path):
    with osmium.SimpleWriter(str(tmp_path / "a.osm.pbf")) as writer:
        tags = {"name": "Pub", "amenity": "pub", "addr:street": "High St", "addr:housenumber": "3"}
        for number, spot in enumerate([(11.0, 48.0), (11.2, 48.0), (11.1, 48.3)], 1):
            writer.add_node(osmium.osm.mutable.Node(id=number, location=spot, tags=tags if number == 1 else {}))
        writer.add_way(osmium.osm.mutable.Way(id=1, nodes=[1, 2, 3, 9, 1], tags={"name": "Green", "leisure": "park"}))
    places = read_places(tmp_path / "a.osm.pbf")
    assert places.rows["osm"].to_list() == ["node/1", "way/1"]
    assert places.type.to_list() == ["sustenance", None] and places.address[0] == "3 High St"
    np.testing.assert_allclose([places.x[1], places.y[1]], [11.1, 48.1])


def test_x_and_y_are_planar_unless_they_look_like_degrees():
    assert not read_places(pl.DataFrame({"name": ["A", "B"], "x": [0, 20], "y": [0, 5]})).geographic
    exported = pl.DataFrame({"name": ["A"], "X": [11.57612], "Y": [48.13715]})
    assert read_places(exported).geographic
    assert not read_places(exported, columns={"x": "X"}).geographic


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"lat": [1.0], "lon": [2.0]}, "no name column"),
        ({"name": ["A"], "lat": [1.0]}, "no lon column"),
        ({"name": ["A"], "lat": [139.7], "lon": [35.6]}, "swapped"),
    ],
)
def test_an_unusable_table_is_refused_with_the_cause(table, message):
    with pytest.raises(InputError, match=message):
        read_places(pl.DataFrame(table))


@pytest.mark.parametrize("name", ["a.osm.pbf", "a.gpkg", "a.geojson"])
def test_a_broken_file_is_refused(tmp_path, name):
    (tmp_path / name).write_text("not that")
    with pytest.raises(InputError, match="cannot be read"):
        read_places(tmp_path / name)


def test_geojson_keeps_rows_without_a_position_and_csv_takes_vectors(tmp_path):
    table = TABLE.with_columns(embedding=pl.Series(np.ones((5, 2), np.float32)))
    write_table(table, tmp_path / "a.geojson")
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert [feature["geometry"] is None for feature in features] == [False, False, True, True, True]
    assert features[0]["geometry"]["coordinates"] == [11.5, 48.1]
    write_table(table, tmp_path / "a.csv")
    assert json.loads(pl.read_csv(tmp_path / "a.csv")["embedding"][0]) == [1, 1]
    with sparing(tmp_path / "a.geojson"), pytest.raises(InputError, match="is the input"):
        check_table_path(tmp_path / "a.geojson")


OVERTURE = {
    "type": "place",
    "names": {"primary": "Blue Door", "common": None},
    "categories": {"primary": "cafe", "alternate": ["bar"]},
    "addresses": [{"freeform": "1 Elm St", "postcode": "1000"}],
}
FOURSQUARE = {"name": "Blue Door", "address": "1 Elm St", "postcode": "1000", "fsq_category_labels": ["cafe", "bar"]}
FOURSQUARE_API = {
    "name": "Blue Door",
    "categories": [{"id": 1, "name": "cafe"}],
    "location": {"address": "1 Elm St", "postcode": "1000"},
}


@pytest.mark.parametrize("ending", ["parquet", "geojson", "csv"])
@pytest.mark.parametrize("place", [OVERTURE, FOURSQUARE, FOURSQUARE_API])
def test_nested_columns_give_the_name_type_and_address(tmp_path, place, ending):
    write_table(pl.DataFrame([place]).with_columns(lat=48.1, lon=11.5), tmp_path / f"a.{ending}")
    places = read_places(tmp_path / f"a.{ending}")
    assert (places.name[0], places.type[0], places.address[0], places.postcode[0]) == (
        "Blue Door",
        "cafe",
        "1 Elm St",
        "1000",
    )


def test_a_gtfs_feed_gives_its_stations_and_lone_stops(tmp_path):
    stops = (
        "stop_id,stop_name,stop_lat,stop_lon,parent_station\n1,Hub,48.1,11.5,\n2,Hub 1,48.1,11.5,1\n3,Elm,48.2,11.5,\n"
    )
    (tmp_path / "feed").mkdir()
    (tmp_path / "feed/stops.txt").write_text(stops)
    (tmp_path / "feed/agency.txt").write_text("agency_id,agency_name\n1,Buses\n")
    for feed in (tmp_path / "feed", shutil.make_archive(tmp_path / "feed", "zip", tmp_path / "feed")):
        places = read_places(feed)
        assert (places.name.to_list(), set(places.type)) == (["Hub", "Elm"], {"transportation"})
