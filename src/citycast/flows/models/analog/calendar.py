"""What the network knows about a moment: its time of day, its weekday, and the holidays around it.

A moment is a count of wall-clock minutes since 1970-01-01 00:00.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from citycast.arrays import Array
from citycast.flows.counts import Counts
from citycast.space.calendars import SATURDAY, is_holiday, western_weekdays
from citycast.tables.durations import MINUTES_A_DAY

HARMONICS = np.array([1, 2, 3, 4, 6, 8])
# Days that are unusual in most of the world, whether or not they are public holidays, as 100 * month + day.
YEAR_END = ((1224,), (1225,), (1226, 1227, 1228, 1229, 1230, 102), (1231,), (101,))

# A day's features begin with whether it, the next and the last are days off.
IS_DAY_OFF, DAYS_OFF = 0, slice(0, 3)
DAY_FEATURES = 3 + 3 + 7 + len(YEAR_END)
# A moment's features are its day's, then these.
TIME_OF_DAY = slice(DAY_FEATURES, DAY_FEATURES + 2 * len(HARMONICS))
LOG_STEP_HOURS, IS_DAILY, KNOWS_HOLIDAYS, MOMENT_FEATURES = range(TIME_OF_DAY.stop, TIME_OF_DAY.stop + 4)
# The features of a moment paired with a past day.
SAME_WEEKDAY, LOG_AGE, AGE = range(3)
SAME_DAYS_OFF, PAST_DAY = slice(3, 6), slice(6, 6 + DAY_FEATURES)
PAIR_FEATURES = PAST_DAY.stop

_YEAR_END_FLAGS = np.array([np.isin(np.arange(1232), dates) for dates in YEAR_END]).T


@dataclass(frozen=True)
class Calendar:
    step_minutes: int
    holidays: Array | None = None
    """Public holidays as days since 1970-01-01, or None where the country is unknown."""
    country: str | None = None
    """Whose working week applies. The network sees each week turned so that the weekend ends on its Sunday."""

    @classmethod
    def of(cls, counts: Counts, horizon: int) -> Self:
        clock = counts.clock
        if counts.country is None:
            return cls(clock.step_minutes)
        first, last = (clock.minute_of(step) // MINUTES_A_DAY for step in (0, counts.steps + horizon))
        days = np.arange(first - 7, last + 2)
        holidays = days[is_holiday(counts.country, days)]
        return cls(clock.step_minutes, holidays, counts.country)

    @property
    def steps_a_day(self) -> int:
        return MINUTES_A_DAY // self.step_minutes

    def describe(self, moments: Array, ages: Array) -> tuple[Array, Array]:
        """Features of each moment, and of how the days that lie `ages` (moment x day) before it resemble its own."""
        days = moments // MINUTES_A_DAY
        first = days.min() - ages.max()
        table = self._days(first, days.max())
        own, past = table[days - first], table[days[:, None] - ages - first]

        of_moments = np.zeros((len(moments), MOMENT_FEATURES), np.float32)
        of_moments[:, :DAY_FEATURES] = own
        within_day = self.step_minutes < MINUTES_A_DAY
        if within_day:
            turns = (moments % MINUTES_A_DAY + self.step_minutes / 2)[:, None] / MINUTES_A_DAY * HARMONICS
            of_moments[:, TIME_OF_DAY] = np.hstack([np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)])
        of_moments[:, LOG_STEP_HOURS] = np.log(self.step_minutes / 60)
        of_moments[:, IS_DAILY] = not within_day
        of_moments[:, KNOWS_HOLIDAYS] = self.holidays is not None

        of_pairs = np.empty((*ages.shape, PAIR_FEATURES), np.float32)
        of_pairs[..., SAME_WEEKDAY] = ages % 7 == 0
        of_pairs[..., LOG_AGE] = np.log(ages) - 2
        of_pairs[..., AGE] = ages / 28
        of_pairs[..., SAME_DAYS_OFF] = own[:, None, DAYS_OFF] == past[..., DAYS_OFF]
        of_pairs[..., PAST_DAY] = past
        return of_moments, of_pairs

    def days_off(self, first: int, last: int) -> Array:
        """Whether each day from `first` to `last` is a holiday or of the weekend."""
        return self._days(first, last)[:, IS_DAY_OFF]

    def _days(self, first: int, last: int) -> Array:
        """A row a day: whether it, the next and the last are days off; the same for holidays; weekday; year's end."""
        days = np.arange(first - 1, last + 2)
        weekday = western_weekdays(self.country, days)
        holiday = np.zeros(len(days), bool) if self.holidays is None else (days[:, None] == self.holidays).any(1)
        # The sixth day of a six-day week is a Saturday too: the network has seen no other, and many have it off.
        day_off = holiday | (weekday >= SATURDAY)
        dates = days[1:-1].astype("datetime64[D]")
        months = dates.astype("datetime64[M]")
        month_and_day = 100 * (months.astype(int) % 12 + 1) + (dates - months).astype(int) + 1
        around = [column for flag in (day_off, holiday) for column in (flag[1:-1], flag[2:], flag[:-2])]
        return np.column_stack([*around, np.eye(7, dtype=bool)[weekday[1:-1]], _YEAR_END_FLAGS[month_and_day]])
