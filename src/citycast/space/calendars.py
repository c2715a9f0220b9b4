"""The time zone and the public holidays of a place."""

import functools
import zoneinfo
from collections import Counter
from collections.abc import Sequence
from datetime import date
from importlib import resources
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError

if TYPE_CHECKING:
    from holidays import HolidayBase

POSITIONS_ASKED = 101
UTC_NAMES = ("UTC", "Etc/UTC", "+00:00")


def checked_zone(tz: str) -> str:
    """The zone's name as the time zone database spells it."""
    known = _zone_names().get(str(tz).lower())
    if known is None:
        raise InputError(f"tz {tz!r} is not a time zone; give a name such as 'Europe/Berlin'.")
    return known


def zone_at(lat: Array, lon: Array) -> str | None:
    """The zone where most of the positions lie, so that a few far-away trips do not decide."""
    import tzfpy

    step = max(len(lat) // 10_000, 1)
    lat, lon = lat[::step], lon[::step]
    usable = np.flatnonzero((np.abs(lat) <= 90) & (np.abs(lon) <= 360) & ((lat != 0) | (lon != 0)))
    asked = usable[:: max(len(usable) // POSITIONS_ASKED, 1)]
    votes = Counter(tzfpy.get_tz(float((lon[i] + 180) % 360 - 180), float(lat[i])) for i in asked)
    return max(sorted(filter(None, votes)), key=votes.__getitem__, default=None)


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


def country_of(zone: str | None) -> str | None:
    """The ISO code of the country that a time zone belongs to."""
    return _countries().get(zone or "")


def is_holiday(country: str | None, days: Sequence[date]) -> Array:
    """Which of the days are public holidays of `country`: an ISO code, with an optional subdivision (`DE-BY`)."""
    if not country:
        return np.zeros(len(days), bool)
    calendar = _calendar(country.upper())
    return np.array([day in calendar for day in days], bool)


def weekend_of(country: str | None) -> list[int]:
    """Its weekly days off, Monday being 0."""
    return sorted(_calendar(country.upper()).weekend) if country else [5, 6]


@functools.cache
def _calendar(country: str) -> "HolidayBase":
    import holidays

    code, _, subdivision = country.partition("-")
    try:
        return holidays.country_holidays(code, subdivision or None)
    except NotImplementedError as error:
        raise InputError(f"There are no holidays for {country!r}; give an ISO code such as 'JP' or 'DE-BY'.") from error


@functools.cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in zoneinfo.available_timezones()}


@functools.cache
def _countries() -> dict[str, str]:
    lines = resources.files("tzdata").joinpath("zoneinfo/zone.tab").read_text(encoding="utf-8").splitlines()
    return {fields[2]: fields[0] for fields in (line.split("\t") for line in lines if not line.startswith("#"))}
