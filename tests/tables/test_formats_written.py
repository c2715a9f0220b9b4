import json
import zipfile
from datetime import date, datetime, time, timedelta

import fastexcel
import geopandas
import polars as pl
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from citycast import InputError, people
from citycast.tables.formulas import guarded, unguarded
from citycast.tables.geometry import DEGREES
from citycast.tables.output import write_table
from citycast.tables.shapes import Positions

LAYERS = ["gpkg", "geojson", "geoparquet"]
SQUARE = "POLYGON ((11 48, 12 48, 12 49, 11 49, 11 48))"
POINTS = pl.DataFrame({"id": ["007", "=x", "[1]"], "lat": [48.123456789012, None, -33.9], "lon": [11.5, None, 151.2]})


def written(table, path, **options):
    write_table(table, path, **options)
    return geopandas.read_parquet(path) if path.suffix.endswith("parquet") else geopandas.read_file(path)


@pytest.mark.parametrize("ending", LAYERS)
@pytest.mark.parametrize("names", [("lat", "lon"), ("home_lat", "home_lon"), ("Latitude", "LNG")])
def test_coordinates_become_points_in_degrees(tmp_path, ending, names):
    table = POINTS.rename(dict(zip(("lat", "lon"), names, strict=True))).with_columns(work_lat=1.0, work_lon=2.0)
    layer = written(table, tmp_path / f"a.{ending}", private=True)
    assert layer.crs.equals("EPSG:4326", ignore_axis_order=True)
    assert list(layer.geometry) == [shapely.Point(11.5, 48.123456789012), None, shapely.Point(151.2, -33.9)]
    assert list(layer.columns) == [*table.columns, "geometry"]
    assert list(layer["id"]) == ["007", "=x", "[1]"]
    assert [(file.name, file.stat().st_mode & 0o777) for file in tmp_path.iterdir()] == [(f"a.{ending}", 0o600)]


@pytest.mark.parametrize("ending", LAYERS)
@pytest.mark.parametrize("geometry", [{}, {"geometry": ["POINT (30 40)"]}])
def test_a_plane_is_not_labelled_as_degrees(tmp_path, ending, geometry):
    layer = written(pl.DataFrame({"x": [30.0], "y": [40.0], **geometry}), tmp_path / f"a.{ending}")
    assert layer.crs is None or layer.crs.is_engineering
    assert list(layer.geometry) == [shapely.Point(30, 40)]


@pytest.mark.parametrize("ending", LAYERS)
def test_the_caller_may_say_what_the_columns_are(tmp_path, ending):
    table = pl.DataFrame({"Breite": ["48,5"], "Länge": ["11,5"]})
    layer = written(table, tmp_path / f"a.{ending}", positions=Positions({"y": "Breite", "x": "Länge"}, DEGREES))
    assert layer.crs.is_geographic and list(layer.geometry) == [shapely.Point(11.5, 48.5)]


@pytest.mark.parametrize("ending", [*LAYERS, "parquet"])
@pytest.mark.parametrize("as_wkb", [False, True])
def test_a_geometry_column_keeps_its_shapes(tmp_path, ending, as_wkb):
    shapes = shapely.from_wkt([SQUARE, None, "POINT (1 2)"])
    table = POINTS.with_columns(geom=pl.Series((shapely.to_wkb if as_wkb else shapely.to_wkt)(shapes).tolist()))
    layer = written(table, tmp_path / f"a.{ending}")
    assert layer.crs.is_geographic and list(layer.geometry) == list(shapes)


def test_geoparquet_describes_each_geometry_column_and_loses_no_value(tmp_path):
    table = pl.DataFrame({"left_geometry": [SQUARE, "see map"], "right_geometry": ["POINT Z (1 2 3)", None]})
    assert list(written(table, tmp_path / "a.parquet")["left_geometry_unread"].dropna()) == ["see map"]
    assert json.loads(pq.read_metadata(tmp_path / "a.parquet").metadata[b"geo"]) == {
        "version": "1.1.0",
        "primary_column": "left_geometry",
        "columns": {
            "left_geometry": {"encoding": "WKB", "geometry_types": ["Polygon"]},
            "right_geometry": {"encoding": "WKB", "geometry_types": ["Point Z"]},
        },
    }


@pytest.mark.parametrize("table", [POINTS, POINTS.with_columns(geometry=pl.lit("round"))])
def test_plain_parquet_without_shapes_is_the_table_itself(tmp_path, table):
    write_table(table, tmp_path / "a.parquet")
    assert pl.read_parquet(tmp_path / "a.parquet").equals(table)
    assert "geo" not in pl.read_parquet_metadata(tmp_path / "a.parquet")


@pytest.mark.parametrize("ending", LAYERS)
def test_a_table_without_positions_is_refused_and_one_without_rows_is_not(tmp_path, ending):
    with pytest.raises(InputError, match="needs lat and lon"):
        write_table(POINTS.drop("lon"), tmp_path / f"a.{ending}")
    assert not any(tmp_path.iterdir())
    assert len(written(POINTS.clear(), tmp_path / f"a.{ending}")) == 0


@pytest.mark.parametrize("ending", [*LAYERS, "xlsx", "csv", "jsonl"])
def test_columns_of_any_type_and_name_are_written(tmp_path, ending):
    odd = {"fid": ["a"], "Type": [1], "type": [2], "list": [[1.5, 2]], "struct": [{"a": 1}], "bytes": [b"\x07"]}
    odd |= {"day": [date(2024, 5, 1)], "clock": [time(7)], "none": [None], "flag": [True], "nan": [float("nan")]}
    table = POINTS.head(1).hstack(pl.DataFrame(odd))
    table = table.with_columns(kind=pl.lit("k", pl.Categorical), key=pl.lit(2**63, pl.UInt64), span=timedelta(hours=1))
    path = tmp_path / f"a.{ending}"
    write_table(table, path)
    if ending in ("gpkg", "geojson"):
        assert len(pyogrio.read_info(path)["fields"]) == table.width
    else:
        read = {"geoparquet": pl.read_parquet, "xlsx": pl.read_excel, "csv": pl.read_csv, "jsonl": pl.read_ndjson}
        assert set(read[ending](path).columns) >= set(table.columns)
    if ending == "geojson":
        about = json.loads(path.read_text())["features"][0]["properties"]
        assert (about["list"], about["struct"], about["key"]) == ([1.5, 2], {"a": 1}, str(2**63))
        assert (about["Type_2"], about["type"]) == (1, 2)


@pytest.mark.parametrize("ending", ["gpkg", "geojson"])
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_a_layer_keeps_its_times(tmp_path, ending, zone):
    table = POINTS.head(1).with_columns(time=pl.lit(datetime(2024, 5, 1, 7, 30)).dt.replace_time_zone(zone))
    assert written(table, tmp_path / f"a.{ending}")["time"][0] == table["time"][0]


def test_a_workbook_holds_text_as_text_and_no_formula(tmp_path):
    ids = ["007", "=1+1", "{=A1}", "+491701234567", "https://example.org", "<r><t>a</t></r>", "1e3"]
    start = datetime(2024, 10, 27, 0, 30)
    table = pl.DataFrame({"=id": ids}).with_columns(long=2**60 + 1, count=2.5, clock=start)
    table = table.with_columns(zoned=pl.col("clock").dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Berlin"))
    write_table(table, tmp_path / "a.xlsx", private=True)
    sheet = fastexcel.read_excel(tmp_path / "a.xlsx").load_sheet(0).to_polars()
    assert sheet.columns == table.columns
    assert sheet.rows() == [(text, str(2**60 + 1), 2.5, start, "2024-10-27T02:30:00+02:00") for text in ids]
    cells = zipfile.ZipFile(tmp_path / "a.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"</f>" not in cells and b"hyperlink" not in cells
    assert [file.stat().st_mode & 0o777 for file in tmp_path.iterdir()] == [0o600]


@pytest.mark.parametrize(
    ("column", "words"), [(pl.int_range(2**20), "1,048,576 rows"), (pl.lit("a" * 32_768), "32,768 characters")]
)
def test_what_a_sheet_cannot_hold_is_refused(tmp_path, column, words):
    with pytest.raises(InputError, match=words):
        write_table(pl.select(a=column), tmp_path / "a.xlsx")
    assert not any(tmp_path.iterdir())


@given(st.lists(st.text("'=+-@ \t\r\n1.,ex", max_size=6), min_size=1))
def test_the_guard_can_be_undone_and_lets_only_numbers_start_like_formulas(texts):
    table = pl.DataFrame({"text": texts}).with_columns(safe=guarded(pl.col("text")))
    assert table.select(unguarded(pl.col("safe")))["safe"].to_list() == texts
    for text in table["safe"]:
        assert not text.lstrip().startswith(tuple("=+-@")) or set(text) <= set("+-1.,e")


def test_the_guard_leaves_numbers_alone(tmp_path):
    numbers, others = ["-11,591111", "-1e3", "-1234", "-1.234,5", "+13.4"], ["+491701234567", "-8f3a_x", "-1+2", "'=x"]
    write_table(pl.DataFrame({"a": [*numbers, *others, "'t Zand"]}), tmp_path / "a.tsv")
    assert (tmp_path / "a.tsv").read_text().splitlines()[1:] == [*numbers, *(f"'{text}" for text in others), "'t Zand"]


@pytest.mark.parametrize("ending", ["csv", "tsv", "csv.gz", "xlsx", "jsonl", *LAYERS])
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_stays_come_back_through_the_reader(tmp_path, ending, zone):
    ids = sorted(["+491701234567", "-8f3a_x", "=x", "'=x", "'t", "-1234", "007"])
    start = pl.lit(datetime(2024, 5, 1, 7, 30)).dt.replace_time_zone(zone)
    table = pl.DataFrame({"person": ids}).with_columns(start=start, end=start + timedelta(hours=2), lat=48.1, lon=11.5)
    write_table(table, tmp_path / f"a.{ending}")
    assert people.stays(tmp_path / f"a.{ending}").equals(people.stays(table))
    assert sorted(people.stays(table)["person"]) == ids
