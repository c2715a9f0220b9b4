from collections import Counter
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from citycast import InputError, people
from tests.people.made_up import AT_HOME, AT_WORK, MONDAY, WEEK, diary, letters, pings


def days_of(table, **options):
    timelines = people.timelines(table, **options)
    return letters(timelines.cells[0], timelines.grid)


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 200), st.integers(0, 3)), min_size=1, max_size=7))
def test_each_slot_of_a_stay_table_has_the_cell_of_most_minutes(stays):
    rows, minutes, now = [], [Counter() for _ in range(48)], 0
    for gap, length, place in stays:
        start, now = now + gap, min(now + gap + length, 1439)
        if start < now:
            rows.append(
                ("a", MONDAY + timedelta(minutes=start), MONDAY + timedelta(minutes=now), place * 1000 + 500, 500)
            )
        for minute in range(start, now):
            minutes[minute // 30][place * 1000 + 500] += 1
    table = pl.DataFrame(rows, ["person", "started_at", "finished_at", "x", "y"], orient="row")
    found = people.timelines(table, slot_minutes=30).to_frame().filter("observed")
    assert found["x"].to_list() == [counts.most_common(1)[0][0] for counts in minutes if counts]


def test_a_ping_holds_until_the_next_and_a_lone_one_is_an_observation():
    found = people.timelines(pings((8, 500), (8.1, 1500), (8.9, 2500), (10.9, 3500))).to_frame().filter("observed")
    assert found.select(pl.col("time").dt.hour(), "x").rows() == [(8, 1500), (10, 3500)]


def test_a_phone_lying_on_the_edge_of_a_cell_makes_no_trips():
    assert days_of(pings(*[(hour, 985 + 20 * (hour % 2)) for hour in range(24)])) == [AT_HOME]


@pytest.mark.parametrize(
    ("evening", "morning", "expected"),
    [
        ("....................BB..", "........C..............A", "BBBB" + "AAAAAAAA" + "CCCC"),
        ("....................BB..", ".....C.................A", "BBBB" + "AAAAA" + "CCCCCCC"),
        ("....................B..B", "......B.A..............A", "BBBB" + "BBBBBBBB" + "AAAA"),
        ("....................B...", "B.......C..............A", "BBBB" + "BAAAAAAA" + "CCCC"),
        ("....................B...", "..A.....C..............A", "BBBB" + "BBAAAAAA" + "CCCC"),
        ("....................z...", "..........z............z", "zzzz" + "zzzzzzzz" + "zzzz"),
    ],
)
def test_gaps_carry_forward_but_nights_go_to_bed_unless_far_away(evening, morning, expected):
    days = days_of(diary(AT_HOME, AT_HOME, evening, morning, AT_HOME))
    assert days[2][20:] + days[3][:12] == expected


def test_a_day_without_records_stays_missing():
    assert days_of(diary(AT_WORK, "", AT_WORK)) == [AT_WORK, "." * 24, AT_WORK]


@pytest.mark.parametrize("stray", [datetime(1970, 1, 1), datetime(2024, 5, 22, 12), datetime(2099, 1, 1)])
def test_a_stray_record_moves_no_forecast_and_its_owner_is_forecast(stray):
    table = pl.concat([diary(*WEEK * 2), pings((0, 7500), person="stray").with_columns(time=stray)])
    timelines = people.timelines(table)
    forecast = people.forecast(timelines, days=1, model="habit")
    assert timelines.days <= 17
    assert forecast.start == datetime(2024, 5, 20)
    assert forecast.best().filter(person="stray")["x"].to_list() == [7500] * 24
    assert forecast.chance_seen[:, 0].round().tolist() == [1, 0]


def test_a_last_day_cut_short_is_not_filled_or_whole(caplog):
    timelines = people.timelines(diary(*WEEK, AT_WORK[:11]))
    assert letters(timelines.cells[0], timelines.grid)[-1] == AT_WORK[:11] + "." * 13
    assert timelines.whole[0].tolist() == [True] * 7 + [False]
    assert people.forecast(timelines, model="habit").start == datetime(2024, 5, 14)
    assert "stops by 11:00" in caplog.text


@pytest.mark.parametrize(("day", "observed"), [(datetime(2024, 3, 31), 23), (datetime(2024, 10, 27), 24)])
def test_a_skipped_hour_is_unobserved_and_a_repeated_one_shares_its_slot(day, observed):
    stay = pl.DataFrame({"person": "a", "start": [day], "end": day + timedelta(days=1), "x": 500, "y": 500})
    times = pl.datetime_range(day, day + timedelta(days=1), "20m", closed="left", time_zone="Europe/Berlin", eager=True)
    for table in (stay, pl.DataFrame({"person": "a", "time": times, "x": 500, "y": 500})):
        timelines = people.timelines(table, tz="Europe/Berlin")
        assert (timelines.cells.shape, timelines.observed.sum()) == ((1, 1, 24), observed)


def test_earlier_days_are_filled_without_knowing_later_ones():
    early = ["........B...........C..."] * 2
    cut = people.timelines(diary(*early, *WEEK)).before(2)
    np.testing.assert_array_equal(cut.cells, people.timelines(diary(*early)).cells)


def test_holidays_go_by_the_coordinates(small_city):
    timelines = people.timelines(small_city.pings.head(500))
    assert timelines.holidays(70)[(date(2024, 4, 1) - timelines.first_day).days]


def test_a_crowded_cell_brings_a_suggestion(caplog):
    people.timelines(pl.concat([diary(*WEEK), diary(*WEEK, person="b")]))
    assert "cell_m=250" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"), [({"slot_minutes": 50}, "15, 16"), ({"cell_m": 0}, "cell_m"), ({"country": "XX"}, "'XX'")]
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        people.timelines(diary(AT_HOME), **options)


def test_decades_of_records_are_refused_before_they_are_allocated():
    with pytest.raises(InputError, match="limit"):
        people.timelines(pings(*[(24 * day, 500) for day in range(0, 4000, 10)]))


def test_later_records_leave_the_filling_of_older_weeks_as_it_was(small_city):
    pings = small_city.pings.sample(fraction=0.05, seed=0)
    moved = pings.with_columns(pl.col("time") + timedelta(days=28), pl.col("lat") + 0.05)
    early, late = (
        people.timelines(pings),
        people.timelines(pl.concat([pings, moved, moved.with_columns(pl.col("time") + timedelta(days=28))])),
    )
    assert early.grid == late.grid and not early.observed.all()
    np.testing.assert_array_equal(early.cells[:, :21], late.cells[:, :21])
