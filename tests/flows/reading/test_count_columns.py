"""What each column of a table of counts is taken for."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from citycast import InputError, flows
from tests.flows.made_up import DAY, HOUR, MONDAY, counts

TABLE = counts(days=7)
CLEAN = flows.read(TABLE)
WIDE = TABLE.pivot("area", index="time")
time, area, trips, row = pl.col("time"), pl.col("area"), pl.col("trips"), pl.int_range(pl.len())
lat = area.replace_strict({"a": 48.1011, "b": 48.1012, "c": 48.3013})
noise = row * 7919 % 101


def split(column, kinds=("north", "south")):
    shares = (trips // 3, trips - trips // 3)
    return pl.concat(TABLE.with_columns(n, pl.lit(kind).alias(column)) for n, kind in zip(shares, kinds, strict=True))


def by_hour(name):
    days = TABLE.select(area, trips, date=time.dt.date(), hour=time.dt.hour())
    return days.pivot("hour", index=["area", "date"]).rename({str(hour): name(hour) for hour in range(24)})


LAYOUTS = {
    "an unknown name for the area": TABLE.rename({"area": "booth", "time": "when", "trips": "Passages"}),
    "a row number beside the area": TABLE.select(time, trips, id=row, route=area),
    "steps named by their last minute": TABLE.select(area, trips, period_end=time + pl.duration(minutes=59)),
    "an id and a name": TABLE.select(trips, time, nom_compteur=area + " street", id_compteur=area),
    "an id and a position": TABLE.select(time, id=area, lat=lat, lon=11.5, volume=trips),
    "a position as text": TABLE.select(time, trips, id=area, Location=pl.format("({}, 11.5123)", lat)),
    "parts of the date": TABLE.select(
        area, Yr=time.dt.year(), M=time.dt.month(), D=time.dt.day(), HH=time.dt.hour(), MM=0, Vol=trips
    ),
    "weather and calendar": TABLE.with_columns(
        noise.alias("Wind speed (m/s)"), dow=time.dt.weekday(), wd=time.dt.weekday() - 1, is_holiday=0, status=noise % 2
    ),
    "attributes": TABLE.with_columns(ward=noise, docks=area.replace_strict({"a": 9, "b": 20, "c": 9}), t2=noise / 8),
    "a kind that only changes with time": TABLE.with_columns(type=(time.dt.weekday() > 5).cast(str)),
    "wide with weather": WIDE.with_columns(
        noise.alias("Visibility (10m)"),
        noise.alias("a-status"),
        temp_max=noise,
        clouds_all=noise,
        dow=time.dt.weekday(),
        t=noise / 4 - 5,
    ),
    "wide with a sum": WIDE.select(time, "a", (pl.col("a") + pl.col("b") + pl.col("c")).alias("City"), "b", "c"),
    "wide with a subtotal": WIDE.select(time, (pl.col("a") + pl.col("b")).alias("Bridge"), "a", "b", "c"),
    "directions": split("Direction"),
    "directions and their total": pl.concat([split("dir"), TABLE.with_columns(dir=pl.lit("Total"))]),
    "directions twice": pl.concat([split("dir"), split("dir").head(200)]),
    "fare classes without their zeros": split("fare_class").filter((trips > 0) | (pl.col("fare_class") == "south")),
    "hours as columns": by_hour(lambda hour: f"{hour:02}:00-{hour + 1:02}:00"),
    "hours from 1 as columns": by_hour(lambda hour: f"H{hour + 1:02}"),
    "American hours as columns": by_hour(lambda h: f"{(h - 1) % 12 + 1}:00-{h % 12 + 1}:00{'AP'[(h + 1) % 24 // 12]}M"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_published_layouts_read_the_same(layout, tmp_path):
    LAYOUTS[layout].write_csv(tmp_path / "counts.csv")
    for source in (LAYOUTS[layout], tmp_path / "counts.csv"):
        found = flows.read(source)
        assert_array_equal(found.values, CLEAN.values)
        assert (found.clock, found.areas["area"].to_list()) == (CLEAN.clock, ["a", "b", "c"])


@pytest.mark.parametrize("name", ["Station", "Snow Hill", "Holiday Inn", "Ward 3", "Station Road to town", "Name"])
def test_a_counter_may_have_any_name(name):
    assert flows.read(WIDE.rename({"a": name})).areas["area"].to_list() == [name, "b", "c"]


def test_an_ignored_column_is_listed_and_can_be_forced():
    table = TABLE.with_columns(rainfall=noise)
    summary = flows.read(table).summary
    assert (summary.ignored, summary.reasons) == (["rainfall"], {"rainfall": "weather"})
    assert flows.read(table, features=["trips", "rainfall"]).features == ("trips", "rainfall")


def test_counters_with_only_a_position_are_areas():
    assert_array_equal(flows.read(TABLE.select(time, lat=lat, lon=11.5, count=trips)).values, CLEAN.values)


def test_by_makes_each_kind_a_feature():
    found = flows.read(split("flavour"), by="flavour")
    assert found.features == ("north", "south")
    assert_array_equal(found.values, np.hstack([CLEAN.values // 3, CLEAN.values - CLEAN.values // 3]))


def test_an_unknown_split_is_refused_and_the_advice_adds_it_up(caplog):
    with pytest.raises(InputError, match="--column kind='flavour'"):
        flows.read(split("flavour"))
    assert_array_equal(flows.read(split("flavour"), columns={"kind": "flavour"}).values, CLEAN.values)
    assert "are added up" in caplog.text


def test_a_sum_is_missing_where_a_busy_direction_is():
    table = split("direction").filter((time != MONDAY + 8 * HOUR) | (area != "b") | (pl.col("direction") == "north"))
    assert np.argwhere(np.isnan(flows.read(table).values)).tolist() == [[1, 0, 8]]


@pytest.mark.parametrize("name", ["Ridership", "Number of trips", "passengers", "Passages"])
def test_totals_are_never_counted_as_events(name):
    with pytest.raises(InputError, match=f"'{name}', so its rows are totals"):
        flows.count(TABLE.rename({"trips": name}))


def test_totals_between_areas_are_refused_and_the_advice_gives_departures():
    table = split("destination", "ab").rename({"area": "origin"})
    with pytest.raises(InputError, match="--column area='origin' --feature 'trips'"):
        flows.read(table)
    assert_array_equal(flows.read(table, columns={"area": "origin"}, features="trips").values, CLEAN.values)


@pytest.mark.parametrize("hidden", ["<5", "Moins de 5", "< 5", "≤4"])
def test_a_hidden_small_count_is_the_middle_of_its_range(hidden, caplog):
    table = TABLE.with_columns(trips=pl.when(trips < 5).then(pl.lit(hidden)).otherwise(trips.cast(str)))
    assert_array_equal(flows.read(table).values, np.where(CLEAN.values < 5, 2, CLEAN.values))
    assert f"{hidden!r} as 2" in caplog.text


@pytest.mark.parametrize(
    ("every", "spelling", "period"),
    [
        ("1mo", "%F", "monthly"),
        ("1mo", "%Y-%m", "monthly"),
        ("1mo", "%b %Y", "monthly"),
        ("1w", "%F", "weekly"),
        ("1y", "%F", "yearly"),
        ("1y", "%Y", "yearly"),
    ],
)
@pytest.mark.parametrize("name", ["date", "month"])
def test_long_periods_are_refused_by_name(every, spelling, period, name):
    times = pl.datetime_range(MONDAY - 3000 * DAY, MONDAY, every, eager=True).dt.strftime(spelling)
    with pytest.raises(InputError, match=period if name == "date" else "ly \\("):
        flows.read(pl.DataFrame({"area": "a", name: times, "count": 900}))


def test_ids_that_a_spreadsheet_rounded_are_refused():
    with pytest.raises(InputError, match="were rounded"):
        flows.read(TABLE.with_columns(area.replace("a", "1.70313E+14")))


def test_zones_add_up_the_counters_in_them():
    is_blank = ((area == "a") & (time == MONDAY + 2 * HOUR)) | ((area == "b") & (time == MONDAY + 3 * HOUR))
    table = counts({"a": 10, "b": 300, "c": 3}, days=7)
    right = flows.read(table).values
    right = np.stack([right[0] + right[1], right[2]])
    right[0, 0, 2:4] = table.filter(area="b")["trips"][2], np.nan
    found = flows.read(table.with_columns(pl.when(~is_blank).then(trips), lat=lat, lon=11.5), zones="2km")
    assert_array_equal(found.values[np.argsort(found.areas["lat"])], right)


def test_zones_beside_counts_without_positions_are_refused():
    with pytest.raises(InputError, match="--areas"):
        flows.read(TABLE, zones="h3:8")


def test_polygons_lend_shapes_to_their_own_ids(small_city):
    table = flows.count(small_city.trips, step="1d")
    found = flows.read(table, zones=small_city.districts)
    assert_array_equal(found.values, flows.read(table).values)
    assert found.areas["lat"].null_count() == 0


def test_areas_may_be_a_file_of_points(tmp_path):
    point = {"type": "Point", "coordinates": [11.5, 48.1]}
    features = [{"type": "Feature", "properties": {"station_id": "b", "name": "Bee"}, "geometry": point}]
    (tmp_path / "areas.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    assert flows.read(TABLE, areas=tmp_path / "areas.geojson").areas.row(1) == ("b", "Bee", 48.1, 11.5, None)


def test_readings_at_uneven_times_are_not_counted_as_events():
    polled = TABLE.select(area, time=time + pl.duration(seconds=noise * 3), occupancy=trips)
    with pytest.raises(InputError, match="step"):
        flows.read(polled)
