from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from citycast import InputError, flows, people
from tests.flows.made_up import DAY, HOUR, MONDAY, counts, trips

TABLE = counts()
CLEAN = flows.read(TABLE)
time, area = pl.col("time"), pl.col("area")


def during(first_day, days):
    return time.is_between(MONDAY + first_day * DAY, MONDAY + (first_day + days) * DAY, closed="left")


def test_values_are_arranged_by_area_feature_and_step():
    assert_array_equal(CLEAN.values[:, 0].ravel(), TABLE["trips"])
    assert (CLEAN.clock.time_of(0), CLEAN.clock.step_minutes, CLEAN.features) == (MONDAY, 60, ("trips",))


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(TABLE.sample(fraction=1, shuffle=True, seed=0), id="shuffled"),
        pytest.param(pl.concat([TABLE, TABLE.head(500)]), id="repeated rows"),
        pytest.param(TABLE.pivot("area", index="time"), id="wide"),
        pytest.param(TABLE.pivot("area", index="time").to_pandas().set_index("time"), id="wide with an index"),
        pytest.param(TABLE.select(unique_id=area, ds=time, y="trips", price=1.5), id="Nixtla"),
        pytest.param(TABLE.select(item_id=area, timestamp=time, target="trips"), id="Chronos"),
        pytest.param(TABLE.select(area, "trips", date=time.dt.date(), hour=time.dt.hour()), id="date and hour"),
        pytest.param(TABLE.select(area, "trips", date=time.dt.date(), hour=time.dt.hour() + 1), id="hours from 1"),
        pytest.param(TABLE.select(area, "trips", date=time.dt.date(), time=time.dt.time()), id="date and clock"),
        pytest.param(TABLE.with_columns(year=2024, id=pl.int_range(pl.len()), note=pl.lit("ok")), id="other columns"),
        pytest.param(pl.concat([TABLE, TABLE.head(1).with_columns(time=datetime(1970, 1, 1))]), id="a stray date"),
        pytest.param(pl.concat([TABLE, TABLE.head(1).with_columns(time=MONDAY + 25 * DAY)]), id="a late row"),
        pytest.param(TABLE.with_columns(x=500.0, y=900.0), id="planar centres"),
        pytest.param(TABLE.with_columns(area.cast(pl.Categorical), time.dt.cast_time_unit("ns")), id="other types"),
    ],
)
def test_other_layouts_read_the_same(saved, tmp_path):
    frame = saved if isinstance(saved, pl.DataFrame) else pl.from_pandas(saved.reset_index())
    frame.write_csv(tmp_path / "counts.csv")
    for source in (saved, tmp_path / "counts.csv"):
        found = flows.read(source)
        assert_array_equal(found.values, CLEAN.values)
        assert (found.clock, found.areas["area"].to_list()) == (CLEAN.clock, ["a", "b", "c"])


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("is_wide", [False, True])
def test_a_spreadsheets_thousands_totals_and_trailing_separators_change_nothing(tmp_path, mark, is_wide):
    table = counts({"a": 40, "b": 3000}, days=2)
    saved = table.pivot("area", index="time").with_columns(Total=pl.col("a") + pl.col("b")) if is_wide else table
    cells = [
        [f"{cell:,}".replace(",", mark) if isinstance(cell, int) else str(cell) for cell in row] for row in saved.rows()
    ]
    lines = ["Counts", *(";".join(row) + ";" for row in [saved.columns, *cells]), "Total;;12;"]
    (tmp_path / "counts.csv").write_text("\n".join(lines))
    assert_array_equal(flows.read(tmp_path / "counts.csv").values, flows.read(table).values)


def test_ids_keep_their_spelling():
    ids = ["007", "1e3", "7", "NA"]
    assert flows.read(counts(dict.fromkeys(ids, 5), days=2)).areas["area"].to_list() == ids


def test_absent_rows_are_missing_where_zeros_are_written():
    found = flows.read(TABLE.filter(time != MONDAY + 3 * HOUR))
    assert np.isnan(found.values[:, 0, 3]).all() and np.isnan(found.values).sum() == 3


def test_absent_rows_are_zero_where_no_zero_is_written_unless_the_area_is_never_quiet():
    busy = TABLE.filter(area == "b", time != MONDAY + 12 * HOUR)
    found = flows.read(pl.concat([TABLE.filter(area != "b", pl.col("trips") > 0), busy]))
    assert_array_equal(found.values[[0, 2]], CLEAN.values[[0, 2]])
    assert np.isnan(found.values[1, 0, 12])


@pytest.mark.parametrize("where", [during(8, 3) & (area == "a"), during(8, 1)], ids=["one counter", "the system"])
def test_days_of_written_zeros_in_a_busy_series_are_missing(where):
    found = flows.read(TABLE.with_columns(trips=pl.when(where).then(0).otherwise("trips")))
    assert_array_equal(np.isnan(found.values).ravel(), TABLE.select(where).to_series())


def test_a_venue_is_empty_between_its_events_and_a_school_at_weekends():
    is_shut = ((area == "a") & (time.dt.day() % 6 != 2)) | ((area == "c") & (time.dt.weekday() > 5))
    assert not np.isnan(flows.read(TABLE.with_columns(trips=pl.when(is_shut).then(0).otherwise("trips"))).values).any()


def test_a_partial_last_step_is_missing(caplog):
    last = MONDAY + 18 * DAY + 8 * HOUR
    table = TABLE.filter(time <= last)
    assert not np.isnan(flows.read(table).values).any()
    found = flows.read(table.with_columns(trips=pl.when(time == last).then(pl.col("trips") // 4).otherwise("trips")))
    assert np.isnan(found.values[:, :, -1]).all() and "too low to be whole" in caplog.text


def test_one_late_counter_does_not_move_the_end():
    table = pl.concat([counts(dict.fromkeys("abcdefgh", 9), days=3), counts({"z": 9}, days=4)])
    assert flows.read(table).steps == 72


def test_negative_codes_are_missing(caplog):
    found = flows.read(TABLE.with_columns(trips=pl.when(time == MONDAY + HOUR).then(-1).otherwise("trips")))
    assert np.isnan(found.values[:, 0, 1]).all() and "3 negative" in caplog.text


def test_a_longer_step_adds_whole_steps_up():
    found = flows.read(TABLE.filter(time >= MONDAY + HOUR), step="1d")
    assert_array_equal(found.values, CLEAN.values.reshape(3, 1, 21, 24).sum(-1)[:, :, 1:])


def test_the_country_follows_the_coordinates_unless_it_is_given():
    areas = pl.DataFrame({"Station ID": ["b", "a"], "Name": ["Bee", None], "Latitude": 35.68, "Longitude": 139.7})
    found = flows.read(TABLE, areas=areas)
    assert (found.country, found.areas["name"].to_list()) == ("JP", [None, "Bee", None])
    assert flows.read(TABLE, areas=areas, country="DE-BY").country == "DE-BY"


def test_stations_have_their_latest_name_and_middle_position():
    is_old = pl.col("started_at") < MONDAY + DAY
    name, lat = pl.when(is_old).then(pl.lit("Old")).otherwise(pl.lit("New")), pl.when(is_old).then(0).otherwise(52.5)
    rides = trips({"a": 5}, days=4).with_columns(
        start_station_name=name, end_station_name=name, start_lat=lat, start_lng=13.4
    )
    found = flows.read(rides, features="outflow")
    assert (found.areas.rows(), found.country, found.features) == (
        [("a", "New", 52.5, 13.4, None)],
        "DE-BE",
        ("outflow",),
    )


def test_presence_of_people_is_a_table_of_counts(small_timelines):
    presence = people.presence(small_timelines, "4km")
    found = flows.read(presence)
    assert found.features == ("people",)
    assert np.nansum(found.values) == pytest.approx(presence["people"].sum())
    hourly = flows.forecast(presence, "24h").group_by("time").agg(pl.col("mean").sum())["mean"]
    assert hourly.to_numpy() == pytest.approx(len(small_timelines.people), rel=0.2)


def test_stale_data_is_refused_and_fresh_data_is_not():
    with pytest.raises(InputError, match="ends at 2024-09-23 00:00"):
        flows.forecast(TABLE, model="last-value", max_age="2d")
    fresh = counts(days=2, start=datetime.now().replace(minute=0, second=0, microsecond=0) - 2 * DAY)
    assert len(flows.forecast(fresh, model="last-value", max_age=timedelta(hours=3))) == 36


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (pl.concat([TABLE, counts(seed=1)]), {}, "different counts for one area and time"),
        (TABLE.select(time, "trips", booth=area, owner=area == "a").cast({"owner": str}), {}, "no area column"),
        (TABLE.drop("time"), {}, "no time column"),
        (TABLE.filter(time == MONDAY), {}, "a single time"),
        (TABLE.filter(time.dt.hour() == 0, time.dt.weekday() == 1), {}, "mostly 7 days apart"),
        (TABLE.with_columns(change=pl.col("trips").diff()), {}, "change holds negative"),
        (TABLE.with_columns(trips=pl.lit(None, pl.Int64)), {}, "only blank counts"),
        (TABLE.with_columns(time.dt.replace_time_zone("UTC")), {}, "give it with tz"),
        (TABLE, {"features": ["rides"]}, "no column 'rides'"),
        (TABLE, {"step": "90min"}, "multiple of the table's own"),
        (TABLE, {"country": "Atlantis"}, "no holidays"),
        (TABLE, {"areas": pl.DataFrame({"lat": [1.0]})}, "no ids"),
        (TABLE.head(0), {}, "no rows"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises(InputError, match=message):
        flows.read(table, **options)
