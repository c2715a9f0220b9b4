"""Steps of time. They follow the local wall clock, so that one step of the day is the same habit on every day."""

import re
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Self

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.space.calendars import in_zone
from citycast.tables.durations import MINUTES_A_DAY, Duration, minutes_in, spelled
from citycast.tables.times import parse_times

MINUTE = 60_000_000
"""In microseconds."""
SHORTEST_STEP_MINUTES = 5
MOST_DAYS_AHEAD, MOST_DAYS_AHEAD_IF_DAILY = 7, 28


def is_step(minutes: float) -> bool:
    return minutes >= SHORTEST_STEP_MINUTES and minutes % 1 == 0 and MINUTES_A_DAY % minutes == 0


def step_minutes(step: Duration) -> int:
    if not is_step(minutes := minutes_in(step, "step")):
        raise InputError(f"step is {step!r}; give from 5 minutes to a day, and a length that divides the day.")
    return int(minutes)


def too_long_a_step(source: str, period: str, evidence: str) -> InputError:
    return InputError(
        f"The rows of {source} are {period} ({evidence}), and citycast forecasts steps from 5 minutes to a day; "
        "give counts by day or finer, or the single trips or events with their times."
    )


def refuse_long_periods(gap_minutes: int, source: str) -> None:
    periods = {"yearly": 365, "quarterly": 89, "monthly": 28, "weekly": 7}
    if period := next((name for name, days in periods.items() if gap_minutes >= days * MINUTES_A_DAY - 60), None):
        raise too_long_a_step(source, period, f"mostly {spelled(gap_minutes)} apart")


def wall_microseconds(times: pl.Series, missing: int = 0) -> Array:
    is_zoned = isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone
    wall = (times.dt.replace_time_zone(None) if is_zoned else times).to_physical()
    return (wall.fill_null(missing) if wall.has_nulls() else wall).to_numpy()


@dataclass(frozen=True)
class Clock:
    """Step 0 begins `first_minute` wall-clock minutes after 1970-01-01 00:00.

    Where clocks change, a repeated hour shares its steps and a skipped one keeps them.
    """

    first_minute: int
    step_minutes: int
    zone: str | None = None

    @property
    def steps_a_day(self) -> int:
        return MINUTES_A_DAY // self.step_minutes

    @property
    def most_steps_ahead(self) -> int:
        return MOST_DAYS_AHEAD_IF_DAILY if self.steps_a_day == 1 else MOST_DAYS_AHEAD * self.steps_a_day

    def minute_of(self, step: int) -> int:
        return self.first_minute + step * self.step_minutes

    def from_step(self, step: int) -> Self:
        return replace(self, first_minute=self.minute_of(step))

    def wall_times(self, steps: Array) -> pl.Series:
        """When each step begins, without a zone."""
        return pl.Series("time", (self.first_minute + steps * self.step_minutes) * MINUTE).cast(pl.Datetime("us"))

    def time_of(self, step: int) -> datetime:
        return datetime(1970, 1, 1) + timedelta(minutes=self.minute_of(step))

    def steps_at(self, times: pl.Series) -> Array:
        """The step that each time lies in."""
        return np.asarray((wall_microseconds(times) // MINUTE - self.first_minute) // self.step_minutes)

    def real_times(self, first: int, count: int, *, from_microsecond: int | None = None) -> pl.Series:
        """The beginnings of `count` steps as they really pass: a repeated hour twice, and a skipped one not at all."""
        if self.zone is None or 60 % self.step_minutes:
            return in_zone(self.wall_times(first + np.arange(count)), self.zone)
        if from_microsecond is None:
            from_microsecond = in_zone(self.wall_times(np.array([first])), self.zone).to_physical()[0]
        instants = from_microsecond + np.arange(count) * self.step_minutes * MINUTE
        return pl.Series("time", instants).cast(pl.Datetime("us", self.zone))

    def steps_in(self, length: int | Duration, option: str) -> int:
        """A number of steps, or a length of time that holds a whole number of them."""
        if isinstance(length, int) or re.fullmatch(r"\s*-?\d{1,9}\s*", str(length)):
            steps = float(length)  # type: ignore[arg-type]
        else:
            steps = minutes_in(length, option) / self.step_minutes
        if steps < 1 or steps % 1:
            raise InputError(f"{option} is {length!r}; give one or more whole steps of {spelled(self.step_minutes)}.")
        return int(steps)

    def horizon(self, horizon: int | Duration) -> int:
        if (steps := self.steps_in(horizon, "horizon")) > self.most_steps_ahead:
            most = spelled(self.most_steps_ahead * self.step_minutes)
            raise InputError(f"horizon is {horizon!r}; give at most {most} ({self.most_steps_ahead:,} steps).")
        return steps

    def step_beginning(self, time: str | date, option: str) -> int:
        try:
            parsed = parse_times(pl.Series(option, [time]))
        except InputError as error:
            raise InputError(f"{option} is {time!r}; write it like '2024-05-13 08:00'.") from error
        if parsed.has_nulls() or (self.zone is None and parsed.dtype != pl.Datetime("us")):
            raise InputError(f"{option} is {time!r}; give it on the data's wall clock, like '2024-05-13 08:00'.")
        wall = wall_microseconds(in_zone(parsed, self.zone))[0]
        step, rest = divmod(int(wall) - self.first_minute * MINUTE, self.step_minutes * MINUTE)
        if rest:
            raise InputError(f"{option} is {time!r}, within a step; give its beginning, {self.time_of(step)}.")
        return step
