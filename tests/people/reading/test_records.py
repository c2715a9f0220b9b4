from datetime import UTC, datetime

import geopandas
import polars as pl
import pytest

from citycast import InputError, people
from citycast.people.reading.records import read_records

TIMES = [datetime(2024, 5, 13, 8, minute) for minute in (0, 15, 30)]
CLEAN = pl.DataFrame({"person": "u", "time": TIMES, "lat": 48.1, "lon": 11.5})
IN_UTC = CLEAN.with_columns(pl.col("time").dt.replace_time_zone("UTC"))


@pytest.mark.parametrize(
    "table",
    [
        CLEAN.rename({"person": "user_id", "time": "tracked_at", "lat": "Latitude", "lon": "LONGITUDE"}).with_row_index(
            "id"
        ),
        CLEAN.rename({"person": "uid", "time": "datetime", "lon": "lng"}),
        CLEAN.with_columns(Date=pl.lit("13/05/2024"), time=pl.col("time").dt.strftime("%H:%M")),
        CLEAN.with_columns(date=pl.col("time").dt.date(), time=pl.col("time").dt.time()),
        CLEAN.select("person", "time", geom=pl.lit("POINT (11.5 48.1)")),
    ],
)
def test_other_tools_columns_are_found(table):
    assert people.stays(table).equals(people.stays(CLEAN))


def test_an_option_names_any_other_column():
    odd = CLEAN.rename({"person": "Kunde"})
    with pytest.raises(InputError, match=r"'Kunde'.*--column person=NAME"):
        people.stays(odd)
    assert people.stays(odd, columns={"person": "kunde"}).equals(people.stays(CLEAN))


def test_geoparquet_gives_degrees_or_metres_by_its_crs(tmp_path):
    frame = geopandas.GeoDataFrame(
        CLEAN[:, :2].to_pandas(), geometry=geopandas.points_from_xy([11.5] * 3, [48.1] * 3), crs=4326
    )
    frame.to_parquet(tmp_path / "degrees.parquet")
    frame.to_crs(32632).to_parquet(tmp_path / "metres.parquet")
    assert people.stays(tmp_path / "degrees.parquet").equals(people.stays(frame))
    assert people.stays(frame).equals(people.stays(CLEAN))
    assert people.stays(tmp_path / "metres.parquet")["y"][0] == pytest.approx(frame.to_crs(32632).geometry.y[0])


def test_gpx_and_geolife_are_utc_and_named_after_their_files(tmp_path):
    points = "".join(f'<trkpt lat="48.1" lon="11.5"><time>{time:%FT%T}Z</time></trkpt>' for time in TIMES)
    (tmp_path / "u.gpx").write_text(
        f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>{points}</trkseg></trk></gpx>'
    )
    (tmp_path / "Data/u/Trajectory").mkdir(parents=True)
    (tmp_path / "Data/u/labels.txt").write_text("Start Time\tEnd Time\tTransportation Mode\n")
    rows = "".join(f"48.1,11.5,0,492,45425.3,{time:%F,%T}\r\n" for time in TIMES)
    (tmp_path / "Data/u/Trajectory/1.plt").write_text("header\r\n" * 6 + rows)
    for source in ("u.gpx", "Data"):
        found = people.stays(tmp_path / source)
        assert found.equals(people.stays(IN_UTC))
        assert found["start"].dt.hour().to_list() == [10]


def test_files_are_read_as_one_so_that_any_settles_the_date_order(tmp_path):
    (tmp_path / "a.csv").write_text("uid,time,lat,lon\nu,03/05/2024 08:00,48.1,11.5\n")
    (tmp_path / "b.csv").write_text("Lon;Lat;User;Timestamp\n11,5;48,1;u;13/05/2024 08:00\n")
    assert people.stays(tmp_path, min_minutes=0)["start"].dt.month().to_list() == [5, 5]


def test_every_dropped_row_is_counted_aloud(caplog):
    bad = [
        (None, TIMES[0], 48.1, 11.5),
        (" ", TIMES[0], 48.1, 11.5),
        ("u", None, 48.1, 11.5),
        ("u", TIMES[1], None, 11.5),
        ("u", TIMES[1], 0.0, 0.0),
        ("u", TIMES[1], 400.0, 11.5),
        ("u", datetime(9999, 1, 1), 48.1, 11.5),
        ("u", TIMES[0].replace(minute=1), 49.0, 11.5),
        CLEAN.row(0),
    ]
    table = pl.concat([CLEAN] * 4 + [pl.DataFrame(bad, CLEAN.schema, orient="row")])
    summary = read_records(table).summary
    assert (summary.rows, summary.dropped.total(), len(summary.dropped)) == (21, 18, 8)
    assert people.stays(table).equals(people.stays(CLEAN))
    assert "Dropped 1 row: a position of exactly 0° 0°" in caplog.text


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (CLEAN.with_columns(lat=116.3, lon=39.9), {}, "swapped"),
        (CLEAN.with_columns(lat=5e6, lon=6e5), {}, "not degrees"),
        (CLEAN.rename({"lat": "Y", "lon": "X"}), {}, "--column lon=X"),
        (IN_UTC.select("person", "time", x=500.0, y=500.0), {}, "--tz"),
        (CLEAN, {"tz": "Berlin"}, "'Berlin' is not a time zone"),
        (CLEAN, {"radius_m": float("nan")}, "radius_m"),
        (CLEAN.with_columns(Lat=1.0), {}, "could each be lat"),
        (CLEAN.rename({"person": "who"}).with_row_index("id"), {}, "name rows and not people"),
        (CLEAN.with_columns(day=pl.lit("2024-05-13")).drop("time"), {}, "no times of day"),
        (CLEAN.with_columns(lon=None), {}, "3 with no readable position"),
        (CLEAN, {"radius_m": "1km"}, "'1km'"),
        ("absent.csv", {}, "no file"),
    ],
)
def test_bad_input_names_the_value_and_the_fix(table, options, message):
    with pytest.raises(InputError, match=message):
        people.stays(table, **options)


def test_a_column_that_says_utc_is_utc():
    start = people.stays(CLEAN.rename({"time": "timestamp_utc"}))["start"][0]
    assert (start, start.hour) == (TIMES[0].replace(tzinfo=UTC), 10)


def test_yjmob_marks_are_forecast_and_written_back_in_its_layout():
    rows = [(7, d, t, 20 if 18 <= t < 34 else 10, 5) for d in range(14) for t in range(48)]
    table = pl.DataFrame([*rows, (7, 14, 3, 999, 999), (7, 15, 20, 999, 999)], list("udtxy"), orient="row").rename(
        {"u": "uid"}
    )
    unmarked_person = table.head(-2).with_columns(uid=pl.lit(8, pl.Int64), d=pl.col("d") + 7)
    timelines = people.timelines(pl.concat([table, unmarked_person]), cell_m=500, slot_minutes=30)
    assert timelines.weekdays()[0] == 6
    written = people.forecast(timelines, days=2, model="habit").to_yjmob()
    assert (written.columns, written.rows()) == (table.columns, [("7", 14, 3, 10, 5), ("7", 15, 20, 20, 5)])
    unmarked = people.forecast(people.timelines(table.head(-2)), days=1, model="habit").to_yjmob()
    assert unmarked["t"].to_list() == list(range(48))
