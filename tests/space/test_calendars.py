from datetime import date, timedelta

import holidays
import numpy as np
import pytest

from citycast import InputError
from citycast.space.calendars import (
    country_at,
    country_of,
    is_day_off,
    is_holiday,
    weekend_of,
    western_weekdays,
    zone_at,
)
from citycast.space.regions import ISO_CODES


def week_from(*first):
    return [date(*first) + timedelta(days=day) for day in range(7)]


def test_a_few_far_fixes_do_not_decide_the_zone():
    assert zone_at(np.array([35.7, 0, 0, 0, 48.1, 48.2]), np.array([139.7, 0, 0, 0, 11.5, 11.6])) == "Europe/Berlin"


def test_holidays_and_weekends_go_by_the_country():
    assert country_of("Europe/Berlin") == "DE"
    assert is_holiday("de-BY", [date(2024, 1, 6), date(2024, 1, 8)]).tolist() == [True, False]
    assert (weekend_of("EG"), weekend_of(None)) == ([4, 5], [5, 6])
    with pytest.raises(InputError, match="ATLANTIS"):
        weekend_of("Atlantis")


@pytest.mark.parametrize(
    ("town", "lat", "lon", "expected"),
    [
        ("Hanoi, in Bangkok's zone", 21.03, 105.85, "VN"),
        ("Bangkok", 13.75, 100.5, "TH"),
        ("Oslo", 59.91, 10.75, "NO-03"),
        ("Amsterdam", 52.37, 4.9, "NL"),
        ("London", 51.51, -0.13, "GB-ENG"),
        ("Edinburgh", 55.95, -3.19, "GB-SCT"),
        ("Munich", 48.14, 11.58, "DE-BY"),
        ("Montreal, in Toronto's zone", 45.5, -73.57, "CA-QC"),
        ("Zurich, spelled with an accent", 47.38, 8.54, "CH-ZH"),
        ("Kehl, across the Rhine from Strasbourg", 48.573, 7.815, "DE-BW"),
        ("Strasbourg", 48.58, 7.75, "FR-6AE"),
        ("Woodlands, whose nearest town is Malaysian", 1.44, 103.78, "SG"),
        ("Ulm, on the border of two states", 48.396, 9.997, "DE"),
        ("Houston, which works on Texas's own holidays", 29.76, -95.37, "US"),
        ("London, east of the date line", 51.51, 359.87, "GB-ENG"),
        ("the Atlantic", 30.0, -40.0, None),
        ("a failed fix", 0.0, 0.0, None),
    ],
)
def test_the_country_and_subdivision_are_those_at_the_coordinates(town, lat, lon, expected):
    assert country_at(np.array([lat]), np.array([lon])) == expected


def test_most_positions_decide_the_country_and_an_even_split_leaves_the_subdivision_open():
    munich, berlin, tokyo, unknown = (48.14, 11.58), (52.52, 13.4), (35.7, 139.7), (np.nan, np.nan)
    assert country_at(*np.array([tokyo, berlin, unknown, *[munich] * 4]).T) == "DE-BY"
    assert country_at(*np.array([munich, berlin]).T) == "DE"
    assert country_at(np.empty(0), np.empty(0)) is None


def test_the_holidays_package_knows_every_code_that_we_name():
    for country, codes in ISO_CODES.items():
        assert set(codes.values()) <= set(holidays.country_holidays(country).subdivisions)


def test_the_united_kingdom_keeps_easter_monday_but_for_scotland():
    easter_monday, second_of_january = date(2024, 4, 1), date(2024, 1, 2)
    assert is_holiday("GB", [easter_monday, second_of_january]).tolist() == [True, False]
    assert is_holiday("GB-SCT", [easter_monday, second_of_january]).tolist() == [False, True]


@pytest.mark.parametrize("country", ["CN", "AE", "BN", "EG", "IR", "HK", "SE", "US", "RU", "VN", "DE-BY", "MY-01"])
def test_days_off_are_those_that_the_holidays_package_does_not_work(country):
    days = np.arange("2018-12-01", "2025-02-01", dtype="datetime64[D]")
    oracle = holidays.country_holidays(*country.split("-"), years=range(2018, 2026))
    assert is_day_off(country, days).tolist() == [not oracle.is_working_day(day) for day in days.tolist()]


def test_a_saturday_worked_for_next_years_holiday_is_known_from_its_own_year_alone():
    assert is_day_off("CN", [date(2011, 12, 24), date(2011, 12, 31)]).tolist() == [True, False]


@pytest.mark.parametrize(
    ("country", "monday", "weekdays", "off"),
    [
        (None, (2024, 9, 2), "0123456", "0000011"),
        ("JP", (2024, 9, 2), "0123456", "0000011"),
        ("EG", (2024, 9, 2), "1234560", "0000110"),
        ("BN", (2024, 9, 2), "0123546", "0000101"),
        ("AE", (2021, 9, 6), "1234560", "0000110"),
        ("AE", (2022, 9, 5), "0123456", "0000011"),
        ("CN", (2024, 9, 9), "0123446", "0000001"),
        ("CN", (2024, 9, 23), "0123450", "0000010"),
    ],
)
def test_each_day_stands_for_a_day_of_the_week_worked_from_monday(country, monday, weekdays, off):
    assert "".join(map(str, western_weekdays(country, week_from(*monday)))) == weekdays
    assert "".join(map(str, is_day_off(country, week_from(*monday)).astype(int))) == off
