"""Who is counted on which day. Each rule gives a panel's `counted`, bool [person, day]."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.people.slots.timelines import Timelines
from citycast.tables.coverage import COVERED_SHARE

RECENT_WEEKS = 3
NOT_WHOLE = -1


@dataclass(frozen=True)
class Attendance:
    """When people were seen. It is small enough to hold for everyone at once, as their timelines are not."""

    is_active: Array
    """bool [person]: not silent for long."""
    slots_seen: Array
    """int8 [person, day] on the well-covered days that the data does not stop in, or `NOT_WHOLE`."""

    @classmethod
    def of(cls, timelines: Timelines, is_active: Array) -> Self:
        days = min(timelines.covered_days, timelines.cut_off[0] if timelines.cut_off else timelines.days)
        seen = timelines.observed[:, :days].sum(2, dtype=np.int8)
        return cls(is_active, np.where(timelines.whole[:, :days], seen, np.int8(NOT_WHOLE)))

    @classmethod
    def joined(cls, groups: Sequence[Self]) -> Self:
        return cls(np.concatenate([g.is_active for g in groups]), np.concatenate([g.slots_seen for g in groups]))


def on_observed_days(attendance: Attendance, timelines: Timelines) -> Array:
    """Active people, on the days when they were seen."""
    if not attendance.slots_seen.shape[1]:
        raise InputError(f"The data stops within its first day, {timelines.first_day}; give at least one whole day.")
    return np.asarray((attendance.slots_seen != NOT_WHOLE) & attendance.is_active[:, None])


def on_forecast_days(attendance: Attendance, days: int) -> Array:
    """Active people, on every day."""
    return np.broadcast_to(attendance.is_active[:, None], (len(attendance.is_active), days))


def on_recent_days(attendance: Attendance, origin: int, days: int) -> tuple[int, Array]:
    """The first day of the last weeks, and active people when seen on the weekdays of the `days` from `origin`."""
    seen = (attendance.slots_seen > 0) & attendance.is_active[:, None]
    is_covered = seen.sum(0) >= max(COVERED_SHARE * seen.sum(0).max(initial=0), 1)
    day = np.arange(len(is_covered))
    first = max(day[is_covered].max(initial=0) + 1 - 7 * RECENT_WEEKS, 0)
    return int(first), (seen & is_covered & ((day - origin) % 7 < days))[:, first:]
