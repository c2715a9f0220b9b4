from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from citycast import InputError
from citycast.tables.times import parse_times

EVENING = datetime(2024, 5, 13, 20, 5)


def parsed(*values, date_format=None):
    return parse_times(pl.Series("when", values), date_format).to_list()


@pytest.mark.parametrize(
    "text",
    [
        "2024-05-13T20:05:00",
        " 2024-05-13 20:05 ",
        "2024/5/13 20:05:00.000",
        "13.05.2024 20:05",
        "13.05.24 20.05",
        "5/13/24 8:05 PM",
        "13-May-2024 20:05",
        "May 13th, 2024 at 8:05 p.m.",
        "Monday, 13 May 2024 20:05:00",
        "202405132005",
        "45425.836805556",
    ],
)
def test_every_spelling_gives_the_same_wall_clock(text):
    assert parsed(text, None) == [EVENING, None]


@pytest.mark.parametrize(
    "value",
    [
        "2024-05-13T22:05:00+02:00",
        "2024-05-13 20:05:00 UTC",
        "20240513T200500Z",
        "1715630700",
        1715630700000,
        1715630700 * 10**9,
    ],
)
def test_zones_and_epoch_numbers_give_the_same_instant(value):
    assert parsed(value) == [EVENING.replace(tzinfo=UTC)]


@given(
    st.lists(st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1)), max_size=20),
    st.sampled_from(["%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%Y-%m-%d %H:%M:%S", "%d %b %Y %H:%M:%S"]),
)
def test_written_times_read_back(times, spelling):
    times = [EVENING, *(time.replace(microsecond=0) for time in times)]
    assert parsed(*(f"{time:{spelling}}" for time in times)) == times


def test_a_midnight_saved_without_its_clock_is_read():
    assert parsed("13/05/2024 20:05", "14/05/2024") == [EVENING, datetime(2024, 5, 14)]


@pytest.mark.parametrize(("date_format", "month"), [("%d/%m/%Y", 4), ("%m/%d/%Y", 3), ("%d/%m/%Y %H:%M", 4)])
def test_date_format_settles_the_order(date_format, month):
    assert parsed("03/04/2024 08:00", date_format=date_format)[0].month == month


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["03/04/2024 08:00"], "day and month.*'03/04/2024 08:00'"),
        (["13/04/2024", "04/13/2024"], "one order"),
        (["2024-05-13 08:00", "2024-05-13 09:00+02:00"], "with a zone"),
        (["soon", "later", "never"], "'soon'"),
        ([1, 2, 3], "not times"),
    ],
)
def test_doubtful_times_are_refused_by_name(values, message):
    with pytest.raises(InputError, match=message):
        parsed(*values)
