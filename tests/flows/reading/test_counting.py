from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from citycast import InputError, flows
from tests.flows.made_up import DAY, HOUR, MONDAY, trips

TRIPS = trips()
END = MONDAY + 21 * DAY
started = pl.col("started_at")


def one(start, end=None, origin="a", destination="a"):
    return pl.DataFrame([(start, end or start, origin, destination)], TRIPS.schema, orient="row")


def between(table, first, stop):
    return table.filter(pl.col("time").is_between(first, stop, closed="left"))


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([5, 30, 60, 360, 1440]))
def test_counts_equal_a_plain_loop_in_any_row_order(seed, minutes):
    rides = trips(days=3, seed=seed).with_columns(pl.col("end_station_id").shuffle(seed))
    table = flows.count(rides.sample(fraction=1, shuffle=True, seed=seed), step=f"{minutes}min")
    step = timedelta(minutes=minutes)
    leaving = Counter((a, MONDAY + (start - MONDAY) // step * step) for start, _, a, _ in rides.rows())
    arriving = Counter((b, MONDAY + (end - MONDAY) // step * step) for _, end, _, b in rides.rows())
    assert table.columns == ["area", "time", "inflow", "outflow"]
    assert table.rows() == [
        (a, t, arriving[a, t], leaving[a, t]) for a, t in sorted(table.select("area", "time").rows())
    ]
    assert table["outflow"].sum() >= len(rides) - 3


def test_an_hour_without_trips_is_zero_and_a_silent_day_is_missing():
    noon, day = MONDAY + 12 * HOUR, MONDAY + 9 * DAY
    table = flows.count(TRIPS.filter(~started.is_between(noon, noon + HOUR), ~started.is_between(day, day + DAY)))
    assert between(table, noon, noon + HOUR)["outflow"].to_list() == [0, 0, 0]
    assert between(table, day, day + DAY)["outflow"].count() == 0
    assert table["outflow"].null_count() == 3 * 24


def test_a_weekly_day_of_rest_is_zero():
    table = flows.count(trips(days=24).filter(started.dt.weekday() != 7))
    assert table.filter(pl.col("time").dt.weekday() == 7)["outflow"].to_list() == [0] * 3 * 3 * 24


def test_quiet_days_of_rare_events_are_zero():
    days = np.random.default_rng(0).integers(200, size=150)
    table = flows.count(pl.DataFrame({"time": [MONDAY + int(day) * DAY for day in days], "zone": "a"}), step="1d")
    assert (table["events"].null_count(), table["events"].sum()) == (0, 150)


def test_a_gap_between_files_is_missing(tmp_path):
    TRIPS.filter(started < MONDAY + 7 * DAY).write_csv(tmp_path / "first.csv")
    later = TRIPS.with_columns(pl.col("started_at", "ended_at") + 70 * DAY)
    later.rename({"started_at": "Start Time", "ended_at": "Stop Time"}).write_parquet(tmp_path / "second.parquet")
    table = flows.count(tmp_path)
    assert between(table, MONDAY + 7 * DAY, MONDAY + 70 * DAY)["outflow"].count() == 0
    assert table["outflow"].sum() == len(TRIPS) + len(TRIPS.filter(started < MONDAY + 7 * DAY))


def test_time_outside_a_stations_life_is_missing_and_a_retired_one_is_reported(caplog):
    station = pl.col("start_station_id")
    rides = TRIPS.filter(
        (station != "a") | (started >= MONDAY + 5 * DAY), (station != "c") | (started < MONDAY + 8 * DAY - HOUR)
    )
    table = flows.count(rides)
    assert between(table.filter(area="a"), MONDAY, MONDAY + 5 * DAY)["outflow"].to_list() == [None] * 120
    assert between(table.filter(area="c"), MONDAY + 8 * DAY, END)["outflow"].count() == 0
    for source in (rides, table):
        caplog.clear()
        assert set(flows.forecast(source, model="last-week")["area"]) == {"a", "b"}
        assert "Retired" in caplog.text and "'c'" in caplog.text


def test_stray_dates_and_missing_stations_are_dropped_aloud(caplog):
    strays = [one(datetime(2009, 1, 1)), one(END + 3 * HOUR * 4), one(END + 400 * DAY)]
    lost = [one(MONDAY + DAY, END + 90 * DAY), one(MONDAY + DAY, destination=None)]
    table = flows.count(pl.concat([TRIPS, *strays, *lost]))
    assert (table["time"].min(), table["time"].max()) == (MONDAY, END - HOUR)
    assert table["outflow"].sum() == len(TRIPS) + 2
    assert "Dropped 3 rows: departure outside the time" in caplog.text
    assert "Dropped 1 row: arrival with no station" in caplog.text


@pytest.mark.parametrize(("step", "start"), [("1h", END - 3 * DAY + 17 * HOUR), ("1d", END - 3 * DAY)])
def test_a_partly_covered_last_step_is_forecast_rather_than_counted(step, start):
    cut = TRIPS.filter(started < END - 3 * DAY + timedelta(hours=17, minutes=20))
    with_straggler = pl.concat([cut, one(END - 2 * DAY - HOUR)])
    assert flows.forecast(with_straggler, 2, step=step, model="last-value")["time"].min() == start


def test_a_lasting_collapse_is_demand_and_not_the_end_of_the_data():
    busy = trips({"a": 200}, days=14)
    rides = busy.filter((started < MONDAY + 9 * DAY) | (pl.int_range(pl.len()) % 20 == 0))
    assert flows.count(rides, step="1d")["outflow"].sum() == len(rides)


def test_a_partly_covered_first_day_is_left_out():
    assert flows.count(TRIPS.filter(started > MONDAY + 14 * HOUR), step="1d")["time"].min() == MONDAY + DAY


def test_both_passes_of_a_repeated_hour_are_counted():
    first = datetime(2024, 11, 1, 4, tzinfo=UTC)
    times = pl.datetime_range(first, first + 4 * DAY + HOUR, "10m", closed="left", eager=True)
    table = flows.count(pl.DataFrame({"time": times, "zone": "a"}), tz="America/New_York")
    assert table["events"].to_list() == [6] * 97
    assert table["time"].dt.hour().to_list()[48:52] == [0, 1, 1, 2]


@pytest.mark.parametrize("zones", [None, "2km", "h3:7", "polygons"])
def test_positions_are_counted_in_zones(small_city, zones):
    rides = small_city.trips.drop("start_zone", "end_zone")
    table = flows.count(rides, small_city.districts if zones == "polygons" else zones, "1d")
    assert table["outflow"].sum() == len(rides)
    if zones == "polygons":
        by_id = flows.count(small_city.trips, step="1d")
        assert table.join(by_id, on=["area", "time"], how="semi").equals(by_id)


def test_events_are_counted_by_kind():
    events = TRIPS.select(time=started, lat=48.1, lon=11.5, Offence=pl.col("start_station_id").replace("c", None))
    table = flows.count(events, step="1d", by="offence")
    assert table.columns == ["area", "time", "a", "b", "unknown"]
    assert table["unknown"].sum() == len(TRIPS.filter(start_station_id="c"))


def test_a_spreadsheets_file_gives_the_same_counts(tmp_path):
    saved = TRIPS.rename({"started_at": "Start Time", "ended_at": "Stop Time"})
    (tmp_path / "trips.csv").write_text(
        "Rides\n\n" + saved.write_csv(separator=";", datetime_format="%d.%m.%Y %H:%M") + ";;;\n"
    )
    assert flows.count(tmp_path / "trips.csv").equals(flows.count(TRIPS))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TRIPS, {"step": "7min"}, "divides the day"),
        (TRIPS, {"step": "1min"}, "from 5 minutes"),
        (TRIPS, {"step": 60}, "with its unit"),
        (TRIPS, {"zones": "h3:8"}, "need coordinates"),
        (TRIPS, {"by": "colour"}, "no column 'colour'"),
        (TRIPS.select("started_at", "ended_at"), {}, "no start_area column"),
        (TRIPS.drop("started_at", "ended_at"), {}, "no time column"),
        (TRIPS.with_columns(trips=3), {}, "its rows are totals"),
        (TRIPS.with_columns(started.dt.date()), {}, "dates but no times of day"),
        (TRIPS.head(0), {}, "no rows"),
        (TRIPS.with_columns(started.dt.replace_time_zone("UTC")), {}, "with a zone and times without"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises(InputError, match=message):
        flows.count(table, **options)


def test_a_station_that_pandas_saved_as_a_float_at_one_end_is_one_station():
    rides = trips({"7": 6, "15": 12}, days=3)
    assert flows.count(rides.with_columns(pl.col("end_station_id") + ".0")).equals(flows.count(rides))
