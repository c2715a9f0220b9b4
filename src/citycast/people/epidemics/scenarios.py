"""Measures against an epidemic."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError, require_between
from citycast.people.analysis.zoning import Zoning
from citycast.space.zones import OUTSIDE, OUTSIDE_KEY
from citycast.tables.columns import listed
from citycast.tables.times import parse_times


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """What holds from `first_day` through `last_day`. A day is a date, or a number that is 1 on the first."""

    cut_contacts: float = 0.0
    """The share of contacts avoided, everywhere."""
    close_zones: Sequence[str] = ()
    """Ids. Visitors stay at home in place of going there; residents keep their days."""
    first_day: int | date | str = 1
    last_day: int | date | str | None = None

    def __post_init__(self) -> None:
        require_between("cut_contacts", self.cut_contacts, 0, 1)
        ids = [self.close_zones] if isinstance(self.close_zones, str | int) else self.close_zones
        object.__setattr__(self, "close_zones", tuple(map(str, ids)))

    def days_in_force(self, start: date, days: int) -> Array:
        """bool [days]."""
        first = _day_number(self.first_day, start)
        last = max(days, first) if self.last_day is None else _day_number(self.last_day, start)
        if not 1 <= first <= min(last, days):
            raise InputError(
                f"A scenario runs from day {first} to day {last}, but the epidemic from day 1 ({start}) to day {days}; "
                "let it start within those days, and end no sooner than it starts."
            )
        return np.isin(np.arange(1, days + 1), range(first, min(last, days) + 1))

    def closed(self, zoning: Zoning) -> Array:
        """The keys of the closed zones."""
        ids = pl.Series(self.close_zones, dtype=pl.String)
        keys = zoning.zones.keys_of(ids)
        if unknown := ids.filter((keys == OUTSIDE_KEY) & (ids != OUTSIDE).to_numpy()).to_list():
            known = listed(zoning.zones.ids(zoning.keys[:3]).to_list())
            raise InputError(f"Cannot close {listed(unknown)}: no such zone. Give ids, such as {known}.")
        return keys


def _day_number(day: int | date | str, start: date) -> int:
    if isinstance(day, int | np.integer) or (isinstance(day, str) and day.strip().isdecimal()):
        return int(day)
    moment = parse_times(pl.Series("day", [day]))[0]
    if moment is None:
        raise InputError(f"A scenario's day is {day!r}; give a date or a number.")
    return int((moment.date() - start).days) + 1
