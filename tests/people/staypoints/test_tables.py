from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from citycast import people
from citycast.space.distance import metres_between
from tests.people.made_up import MONDAY, WEEK, diary, pings

steps = st.lists(st.tuples(st.sampled_from([0.125, 0.25, 1, 12, 13]), st.integers(-400, 400)), min_size=1, max_size=40)


def slow_stays(rows, radius_m=300, hours=0.25):
    runs = []
    for time, x in rows:
        if runs and abs(x - runs[-1][0][1]) <= radius_m and time - runs[-1][-1][0] <= 12:
            runs[-1].append((time, x))
        else:
            runs.append([(time, x)])
    return [
        (run[0][0], run[-1][0], np.mean([x for _, x in run]), len(run))
        for run in runs
        if run[-1][0] - run[0][0] >= hours
    ]


@given(steps, st.randoms())
def test_stays_equal_the_plain_loop_in_any_row_order(steps, random):
    rows = np.cumsum(steps, 0).tolist()
    table = pl.concat([pings(*rows), pings(*rows[:3]), pings(*rows, person="b")])
    found = people.stays(table[random.sample(range(len(table)), len(table))], min_minutes=15).filter(person="a")
    hours = (pl.col("start", "end") - MONDAY).dt.total_seconds() / 3600
    np.testing.assert_allclose(found.select(hours, "x", "pings").rows(), slow_stays(rows), atol=1e-6)


def test_a_wild_fix_is_dropped_but_a_flight_is_not():
    assert len(people.stays(pings((0, 0), (0.2, 0), (0.21, 50_000), (0.22, 50_100), (0.4, 0)))) == 1
    assert people.stays(pings((0, 0), (1, 0), (2, 800_000), (3, 800_000), (60, 0), (61, 0)))["place"].to_list() == [
        0,
        1,
        0,
    ]


def test_a_stay_across_the_antimeridian_lies_on_it():
    table = pings((0, 0), (1, 0)).select("person", "time", lat=-16.8, lon=pl.Series([179.9999, -179.9997]))
    assert people.stays(table)["lon"].to_list() == pytest.approx([-179.9999])


def test_durations_are_real_time_across_a_clock_change():
    times = [datetime(2024, 3, 31, 1), datetime(2024, 3, 31, 4)]
    found = people.stays(pl.DataFrame({"person": "a", "time": times, "x": 500, "y": 500}), tz="europe/berlin")
    assert (found["end"] - found["start"]).to_list() == [timedelta(hours=2)]


def test_work_needs_three_visits_at_a_commuters_distance():
    far_away = pings(*[(24 * day + hour, 900_000) for day in (7, 8, 9) for hour in (10, 12)])
    table = pl.concat([diary(*WEEK), far_away, diary(*WEEK[3:], person="b"), pings((1, 0), person="c")])
    found = people.home_and_work(table).select("person", "home_x", "work_x")
    assert found.rows() == [("a", 500, 2500), ("b", 500, None), ("c", None, None)]


def test_simulated_homes_are_found(small_city):
    true = small_city.stays.filter(activity="home").unique("person").sort("person")
    found = people.home_and_work(small_city.pings)
    assert (
        metres_between(
            *found.select("home_lon", "home_lat").to_numpy().T, *true.select("lon", "lat").to_numpy().T, True
        )
        < 100
    ).mean() > 0.95


def test_work_is_found_on_the_countrys_own_workdays():
    hours = pl.datetime_range(datetime(2024, 5, 1), datetime(2024, 5, 28, 23), "1h", eager=True).to_frame("time")
    by_day = pl.col("time").dt.hour().is_between(9, 16)
    on_sundays, on_fridays = (by_day & (pl.col("time").dt.weekday() == day) for day in (7, 5))
    cairo = hours.with_columns(
        person=pl.lit("a"), lon=31.24, lat=pl.when(on_sundays).then(30.06).when(on_fridays).then(30.1).otherwise(30.04)
    )
    assert people.home_and_work(cairo)["work_lat"].round(3).to_list() == [30.06]
