"""The time zone, the public holidays and the working week of a place."""

import functools
import zoneinfo
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.space.regions import countries_at, subdivision_at, zones_at
from citycast.space.regions import country_of as country_of

if TYPE_CHECKING:
    from holidays import HolidayBase

POSITIONS_ASKED = 101
UTC_NAMES = ("UTC", "Etc/UTC", "+00:00")
THURSDAY = 3
"""The weekday of 1970-01-01, Monday being 0."""
SATURDAY, SUNDAY = 5, 6
# The holidays package gives the United Kingdom only the days that all four nations keep, and so no Easter Monday.
USUAL_SUBDIVISIONS = {"GB": "ENG", "GBR": "ENG", "UK": "ENG"}
# It lists the days on which a state's own offices close, such as San Jacinto Day, when nearly everyone else works.
WITHOUT_SUBDIVISIONS = ("US",)

_DAY = np.dtype([("is_holiday", bool), ("is_off", bool), ("weekday", np.int64)])


def checked_zone(tz: str) -> str:
    """The zone's name as the time zone database spells it."""
    known = _zone_names().get(str(tz).lower())
    if known is None:
        raise InputError(f"tz {tz!r} is not a time zone; give a name such as 'Europe/Berlin'.")
    return known


def zone_at(lat: Array, lon: Array) -> str | None:
    """The zone where most of the positions lie, so that a few far-away trips do not decide."""
    return _commonest(zones_at(*_sample(lat, lon)))


def country_at(lat: Array, lon: Array) -> str | None:
    """Whose holidays apply where most of the positions lie: `DE-BY`, or `DE` where the subdivision is in doubt."""
    import holidays

    lat, lon = _sample(lat, lon)
    countries = countries_at(lat, lon)
    country = _commonest(countries)
    if country is None or not hasattr(holidays, country):
        return None
    names = holidays.country_holidays(country).subdivisions_aliases
    if not names or country in WITHOUT_SUBDIVISIONS:
        return country
    inside = np.array([found == country for found in countries])
    subdivision = subdivision_at(lat[inside], lon[inside], country, names)
    return f"{country}-{subdivision}" if subdivision else country


def local_zone(times: pl.Series, tz: str | None, lat: Array | None = None, lon: Array | None = None) -> str | None:
    """The zone to show `times` in: `tz`, else the coordinates', else their own. None for a plain wall clock."""
    if tz is not None:
        return checked_zone(tz)
    own = times.dtype.time_zone if isinstance(times.dtype, pl.Datetime) else None
    if own is None:
        return None
    if lat is not None and lon is not None and (zone := zone_at(lat, lon)):
        return zone
    if own in UTC_NAMES and times.count():
        raise InputError(
            f"The times in {times.name} are UTC, epoch numbers or carry an offset, and there are no latitudes to tell "
            "the local zone from; give it with tz (--tz), such as 'Asia/Tokyo' or 'UTC'."
        )
    return own


def in_zone(times: pl.Series, zone: str | None) -> pl.Series:
    """Naive times are the zone's wall clock: a repeated hour is its first passing, a skipped one is moved on."""
    if zone is None:
        return times
    if isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone:
        return times.dt.convert_time_zone(zone)
    placed = times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    if placed.null_count() == times.null_count():
        return placed
    moved = times.dt.offset_by("1h").dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    return placed.fill_null(moved)


def is_holiday(country: str | None, days: Sequence[date] | Array) -> Array:
    """Which of the days are public holidays of `country`: an ISO code, with an optional subdivision (`DE-BY`).

    Here and below, `days` may also be an array of `datetime64`, or of days since 1970-01-01.
    """
    return _described(country, days)["is_holiday"]


def is_day_off(country: str | None, days: Sequence[date] | Array) -> Array:
    """Holidays, and the weekend as it was at the time, but for the days that are worked in exchange for a holiday."""
    return _described(country, days)["is_off"]


def western_weekdays(country: str | None, days: Sequence[date] | Array) -> Array:
    """The weekday that each day stands for in a week that is worked from Monday, which is 0.

    The working days come first and the weekend last, so that Egypt's Thursday is a Friday. A Saturday that is worked in
    exchange for a holiday is a Friday too, and such a Sunday a Monday.
    """
    return _described(country, days)["weekday"]


def weekend_of(country: str | None) -> list[int]:
    """Its weekly days off nowadays, Monday being 0. Refuses an unknown country."""
    return sorted(_calendar(country).weekend) if country else [SATURDAY, SUNDAY]


def _sample(lat: Array, lon: Array) -> tuple[Array, Array]:
    step = max(len(lat) // 10_000, 1)
    lat, lon = lat[::step], lon[::step]
    usable = np.flatnonzero((np.abs(lat) <= 90) & (np.abs(lon) <= 360) & ((lat != 0) | (lon != 0)))
    asked = usable[:: max(len(usable) // POSITIONS_ASKED, 1)]
    return lat[asked], (lon[asked] + 180) % 360 - 180


def _commonest(names: Iterable[str | None]) -> str | None:
    votes = Counter(filter(None, names))
    return max(sorted(votes), key=votes.__getitem__, default=None)


def _described(country: str | None, days: Sequence[date] | Array) -> Array:
    dates = np.asarray(days, "datetime64[D]")
    described = np.zeros(len(dates), _DAY)
    if not country:
        described["weekday"] = (dates.astype(np.int64) + THURSDAY) % 7
        described["is_off"] = described["weekday"] >= SATURDAY
        return described
    years = dates.astype("datetime64[Y]")
    for year in np.unique(years):
        described[years == year] = _year(country, year.item().year)[(dates[years == year] - year).astype(np.int64)]
    return described


@functools.cache
def _year(country: str, year: int) -> Array:
    # A holiday in January may be made up for in December, which the package learns only once it has both years.
    calendar = _calendar(country, range(year - 1, year + 2))
    first = date(year, 1, 1)
    mondays = (first + timedelta(weeks=week, days=-first.weekday()) for week in range(54))
    return np.array([day for monday in mondays for day in _week(calendar, monday)], _DAY)[first.weekday() :]


def _week(calendar: "HolidayBase", monday: date) -> list[tuple[bool, bool, int]]:
    days = [monday + timedelta(days=weekday) for weekday in range(7)]
    weekend = [day.weekday() for day in days if calendar.is_weekend(day)]
    first_workday = max(weekend, default=SUNDAY) + 1
    order = sorted(range(7), key=lambda weekday: (weekday in weekend, (weekday - first_workday) % 7))
    described = []
    for weekday, day in enumerate(days):
        is_off, western = not calendar.is_working_day(day), order.index(weekday)
        if weekday in weekend and not is_off:
            western = 0 if western == SUNDAY else SATURDAY - 1
        described.append((is_off and day in calendar, is_off, western))
    return described


def _calendar(country: str, years: Iterable[int] = ()) -> "HolidayBase":
    import holidays

    code, _, subdivision = country.upper().partition("-")
    try:
        return holidays.country_holidays(code, subdivision or USUAL_SUBDIVISIONS.get(code), years=years)
    except NotImplementedError as error:
        raise InputError(
            f"There are no holidays for {country.upper()!r}; give an ISO code such as 'JP' or 'DE-BY'."
        ) from error


@functools.cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in zoneinfo.available_timezones()}
