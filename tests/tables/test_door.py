"""One suite of cases, through every part: the same column gives the same answer, whoever reads it."""

import gzip
import json
import zipfile
from datetime import datetime, timedelta

import geopandas
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from citycast import InputError, flows, people
from citycast.places.reading.places import read_places

LAT, LON = 40.7412, -73.9896
FIRST = datetime(2024, 3, 12)
TIMES = [FIRST + timedelta(hours=hour) for hour in range(72)]
ROWS = pl.DataFrame({"person": "Zoë", "name": "Café Töölö", "time": TIMES, "lat": LAT, "lon": LON})
BARE = ROWS.drop("lat", "lon")


def of_people(source, **options):
    stay = people.stays(source, **options).row(0, named=True)
    return (
        stay["person"],
        stay["start"].replace(tzinfo=None),
        stay["end"].replace(tzinfo=None),
        stay["lat"],
        stay["lon"],
    )


def of_events(source, **options):
    counts = flows.read(source, zones="10m", by="person", **options)
    times = counts.clock.time_of(0), counts.clock.time_of(counts.steps - 1)
    return counts.features[0], *times, counts.areas["lat"].item(), counts.areas["lon"].item()


def of_places(source, **options):
    places = read_places(source, **options)
    assert places.geographic and set(places.name) == {"Café Töölö"}
    return places.rows["person"][0], TIMES[0], TIMES[-1], places.y[0], places.x[0]


def of_counts(source, **options):
    counts = flows.read(source.drop("name").rename({"person": "area"}).with_columns(count=5), **options)
    times = counts.clock.time_of(0), counts.clock.time_of(counts.steps - 1)
    return counts.areas["area"].item(), *times, counts.areas["lat"].item(), counts.areas["lon"].item()


def assert_right(found):
    assert found[:3] == ("Zoë", TIMES[0], TIMES[-1])
    assert found[3:] == pytest.approx((LAT, LON), abs=1e-4)


def shaped(crs=4326):
    return geopandas.GeoDataFrame(BARE.to_pandas(), geometry=[shapely.Point(LON, LAT)] * len(BARE), crs=4326).to_crs(
        crs
    )


POSITIONS = {
    "x and y in degrees": BARE.with_columns(X=LON, Y=LAT),
    "decimal commas": BARE.with_columns(lat=pl.lit("40,7412"), lon=pl.lit("-73,9896")),
    "hemispheres": BARE.with_columns(lat=pl.lit("40.7412° N"), lon=pl.lit("73.9896 W")),
    "hemispheres in columns": BARE.with_columns(lat=LAT, **{"N/S": pl.lit("N")}, lon=-LON, **{"E/W": pl.lit("W")}),
    "WKT": BARE.with_columns(the_geom=pl.lit(f"SRID=4326;POINT ({LON} {LAT})")),
    "WKT under any name": BARE.with_columns(Georeference=pl.lit(f"POINT ({LON} {LAT})")),
    "a pair in one text": BARE.with_columns(Koordinaten=pl.lit(f"({LAT}, {LON})")),
    "hexadecimal WKB": BARE.with_columns(geom=pl.lit(shapely.Point(LON, LAT).wkb_hex)),
    "GeoJSON text": BARE.with_columns(geom=pl.lit(json.dumps({"type": "Point", "coordinates": [LON, LAT]}))),
    "a struct": BARE.with_columns(position=pl.struct(latitude=LAT, longitude=LON)),
    "blank columns beside a geometry": BARE.with_columns(lat=None, lon=None, wkt=pl.lit(f"POINT ({LON} {LAT})")),
}


@pytest.mark.parametrize("part", [of_people, of_events, of_places, of_counts])
@pytest.mark.parametrize("case", POSITIONS)
def test_positions(part, case):
    assert_right(part(POSITIONS[case]))


@pytest.mark.parametrize("part", [of_people, of_events, of_places, of_counts])
@pytest.mark.parametrize(
    ("table", "message", "advice"),
    [
        (BARE.with_columns(lat=139.7, lon=35.6), "swapped", None),
        (BARE.with_columns(x=139.7123, y=135.6123), "not degrees", None),
        (BARE.with_columns(x=-73.99, y=40.74), "--column lon=x --column lat=y", {"lon": "x", "lat": "y"}),
    ],
)
def test_doubtful_positions_are_refused_alike(part, table, message, advice):
    with pytest.raises(InputError, match=message):
        part(table)
    if advice:
        assert part(table, columns=advice)[3:] == pytest.approx((40.74, -73.99), abs=1e-4)


def spelled(**formats):
    return (
        ROWS.with_columns(**{f"{name}_": pl.col("time").dt.strftime(text) for name, text in formats.items()})
        .drop("time")
        .rename({f"{name}_": name for name in formats})
    )


SPELLINGS = {
    "the year first, in two digits": spelled(time="%y-%m-%d %H:%M"),
    "the year last, in two digits": spelled(time="%d.%m.%y %H:%M"),
    "as C's ctime": spelled(time="%a %b %d %H:%M:%S %Y"),
    "a date and a clock": spelled(date="%m/%d/%Y", time="%I:%M %p"),
    "a date and an hour": spelled(date="%Y-%m-%d", hour="%-H"),
    "a date and HHMM": spelled(date="%Y%m%d", time="%H%M"),
    "year, month, day and hour": spelled(Year="%Y", Month="%B", Mdate="%-d", Day="%A", Hour="%-H"),
    "under unknown names": spelled(**{"Datum": "%d.%m.%Y", "Uhrzeit Start": "%H:%M"}),
    "one column under an unknown name": spelled(Zeitpunkt="%Y-%m-%d %H:%M"),
    "utc inside a word": spelled(outcome_time="%Y-%m-%d %H:%M"),
    "ranges": spelled(date="%Y-%m-%d", time="%H:%M-").with_columns(
        pl.col("time") + pl.Series([f"{time.hour + 1:02}:00" for time in TIMES])
    ),
    "a date and HHMMSS": spelled(date="%Y%m%d", time="%H%M%S").with_columns(pl.col("time").cast(pl.Int64)),
    "UTC by a column": ROWS.with_columns(pl.col("time") + timedelta(hours=4), timezone=pl.lit("UTC")),
    "UTC by name": ROWS.with_columns(pl.col("time") + timedelta(hours=4)).rename({"time": "eventTimeUTC"}),
    "a fixed offset by name": ROWS.with_columns(pl.col("time") + timedelta(hours=5)).rename({"time": "Time (UTC+1)"}),
}


@pytest.mark.parametrize("part", [of_people, of_events, of_counts])
@pytest.mark.parametrize("case", SPELLINGS)
def test_times(part, case):
    assert_right(part(SPELLINGS[case]))


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


class Wkb(pa.ExtensionType):
    """Arrow writes this as Parquet's own geometry type."""

    def __init__(self):
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self):
        return b'{"crs": "EPSG:2263"}'

    @classmethod
    def __arrow_ext_deserialize__(cls, storage, serialized):
        return cls()


def write_native(path):
    shapes = pa.ExtensionArray.from_storage(Wkb(), pa.array(shaped(2263).geometry.to_wkb()))
    pq.write_table(BARE.to_arrow().append_column("spot", shapes), path, store_schema=False)


def write_geoparquet(path, system, **about):
    columns = {"spot": {"encoding": "WKB", "geometry_types": [], **about}}
    rows = BARE.with_columns(geometry=pl.lit(shapely.Point(1, 1).wkb), spot=pl.lit(shaped(system).geometry[0].wkb))
    rows.write_parquet(path, metadata={"geo": json.dumps({"primary_column": "spot", "columns": columns})})


def write_shapefile(path):
    (folder := path.parent / "shapes").mkdir()
    shaped(2263).astype({"time": str}).to_file(folder / "a.shp")
    zipped(path, {f"in/{file.name}": file.read_bytes() for file in folder.iterdir()})


CSV = ROWS.write_csv()
FILES = {
    "western.csv": lambda path: path.write_bytes(CSV.encode("cp1252")),
    "unicode.txt": lambda path: path.write_bytes(
        ROWS.write_csv(separator="\t", line_terminator="\r\n").encode("utf-16")
    ),
    "western.csv.gz": lambda path: path.write_bytes(gzip.compress(CSV.encode("cp1252"))),
    "inch.csv": lambda path: path.write_text(
        ROWS.with_columns(size=pl.lit('12"')).write_csv(quote_style="never"), "utf-8"
    ),
    "with notes.zip": lambda path: zipped(
        path, {"a/a.csv": CSV, "README.txt": "Hi", "__MACOSX/a/._a.csv": "\0", "b.csv": "id,size\n1,2\n"}
    ),
    "twice.zip": lambda path: zipped(path, {"a.zip": zipped(path.with_name("a.zip"), {"a.csv": CSV}).read_bytes()}),
    "shapefile.zip": write_shapefile,
    "wrapped.json": lambda path: path.write_text(f'{{"data": {{"rows": {ROWS.write_json()}}}}}', "utf-8"),
    "lines.json": ROWS.write_ndjson,
    "degrees.geojson": lambda path: shaped().to_file(path),
    "feet.gpkg": lambda path: shaped(2263).to_file(path),
    "mercator.fgb": lambda path: shaped(3857).to_file(path),
    "mercator.parquet": lambda path: shaped(3857).to_parquet(path),
    "geoarrow.parquet": lambda path: shaped(2263).to_parquet(path, geometry_encoding="geoarrow"),
    "geoarrow polygons.parquet": lambda path: (
        shaped(2263).assign(geometry=lambda rows: rows.buffer(9)).to_parquet(path, geometry_encoding="geoarrow")
    ),
    "native.parquet": write_native,
    "no crs.parquet": lambda path: write_geoparquet(path, 4326),
    "null crs.parquet": lambda path: write_geoparquet(path, 4326, crs=None),
    "wkt crs.parquet": lambda path: write_geoparquet(path, 2263, crs=shaped(2263).crs.to_wkt()),
}


@pytest.mark.parametrize("name", FILES)
def test_formats(tmp_path, name):
    FILES[name](tmp_path / name)
    for part in (of_people, of_events, of_places):
        assert_right(part(tmp_path / name))


@pytest.mark.parametrize("part", [of_people, of_events, of_places])
def test_frames_in_feet_come_as_degrees(part):
    assert_right(part(shaped(2263)))
    assert_right(part(shaped(2263).to_arrow(geometry_encoding="geoarrow")))


def test_a_geometry_of_an_unknown_system_is_metres_where_it_cannot_be_degrees(tmp_path):
    write_geoparquet(tmp_path / "a.parquet", 32618, crs=None)
    np.testing.assert_allclose(people.stays(tmp_path / "a.parquet")["x"], shaped(32618).geometry.x[0])
    assert not read_places(tmp_path / "a.parquet").geographic


def test_a_folder_takes_archives_among_plain_files_but_not_what_they_were_unpacked_to(tmp_path, caplog):
    first, rest = ROWS.head(24).write_csv(), ROWS.tail(48).write_csv()
    (tmp_path / "a.csv").write_bytes(first.encode())
    zipped(tmp_path / "a.zip", {"a.csv": first})
    zipped(tmp_path / "b.zip", {"b.csv": rest})
    shaped().to_file(tmp_path / "zones.geojson")
    assert flows.count(tmp_path, zones="1km")["events"].to_list() == [1] * 72
    assert "'a.csv', 'zones.geojson'" in caplog.text


@pytest.mark.parametrize("part", [of_people, of_counts])
@pytest.mark.parametrize("ids", [["2.62011E+14"], [f"8949020000123{n}10000" for n in range(6)]])
def test_ids_that_a_spreadsheet_rounded_are_refused(part, ids):
    with pytest.raises(InputError, match="rounded"):
        part(pl.concat(ROWS.with_columns(person=pl.lit(text)) for text in ids))
