"""Telling "nothing happened" from "nothing was recorded".

A silence is zero unless chance cannot explain it. Each test compares it with the events that were to be expected.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from citycast.arrays import Array
from citycast.flows.clock import Clock
from citycast.flows.counts import blocks
from citycast.tables.coverage import runs
from citycast.tables.durations import MINUTES_A_DAY

# The fewest expected events for which a silence of the whole system is taken as missing, when it is:
WHOLE_DAY, PART_OF_A_LONG_GAP, SHORT = 7, 20, 1000
# The same for one area: before its first event or after its last, and on whole days in between.
OUTSIDE_LIFE, CLOSURE = 9, 20
SHORTEST_CLOSURE_DAYS = 2
LONGEST_IDLE_DAYS = 180
"""However quiet a station is, it was not open this long before its first event or after its last."""
REGULAR_SHARE = 0.8
"""Only an area that is busy on most days can be seen to close; a stadium is just empty between its events."""
COLLAPSE_SHARE, COLLAPSE_EVENTS = 0.7, 30


@dataclass(frozen=True)
class StepDays:
    """For each step, in order: its day, counted from the first, and its step of that day."""

    day: Array
    phase: Array
    steps_a_day: int

    @classmethod
    def of(cls, clock: Clock, steps: Array) -> Self:
        day, minute = np.divmod(clock.first_minute + steps * clock.step_minutes, MINUTES_A_DAY)
        return cls(day - day[0], minute // clock.step_minutes, clock.steps_a_day)

    @property
    def starts(self) -> Array:
        return np.flatnonzero(np.diff(self.day, prepend=-1))


def system_outages(total: Array, days: StepDays, *, whole_days_only: bool = False) -> Array:
    """The steps in which the whole system's silence is not believable, from its events in each step."""
    missing = np.zeros(len(total), bool)
    daily = np.bincount(days.day, total)
    if not daily.any() or total.all() or (whole_days_only and daily.all()):
        return missing
    expected = _expected(total, days, daily > 0)
    for first, stop in runs(total == 0):
        in_all = expected[first:stop].sum()
        if in_all < WHOLE_DAY:
            continue
        day = days.day[first:stop]
        that_day = np.bincount(day - day[0], expected[first:stop])[day - day[0]]
        is_whole = (daily[day] == 0) & (np.bincount(days.day)[day] >= 0.9 * days.steps_a_day)
        missing[first:stop] = is_whole & ((that_day >= WHOLE_DAY) | (in_all >= PART_OF_A_LONG_GAP))
        if not whole_days_only:
            missing[first:stop] |= that_day >= (PART_OF_A_LONG_GAP if stop - first >= days.steps_a_day else SHORT)
    return missing


def outage_warning(outages: Array, clock: Clock) -> str:
    hours = outages.sum() * clock.step_minutes / 60
    length = f"{hours / 24:,.0f} days" if hours > 72 else f"{hours:.3g} hours"
    return f"The whole system is silent for {length} in all; that time is missing, not zero."


def _expected(total: Array, days: StepDays, is_active: Array) -> Array:
    """The mean at that time on active days of that weekday. A weekday that is always silent is a day of rest."""
    weekday, active = days.day % 7, is_active[days.day]

    def mean_by(key: Array) -> tuple[Array, Array]:
        seen = np.bincount(key, active)[key]
        return np.bincount(key, total)[key] / np.maximum(seen, 1), seen

    of_weekday, seen = mean_by(weekday * days.steps_a_day + days.phase)
    of_any_day, _ = mean_by(days.phase)
    # Only a silent day between two active ones tells of a day of rest; the days of a long gap tell nothing.
    near_active = np.convolve(is_active, np.ones(3))[2:] * np.convolve(is_active, np.ones(3))[:-2] > 0
    rests = np.bincount(np.arange(len(is_active)) % 7, near_active & ~is_active, 7) >= 2
    return np.where((seen > 0) | rests[weekday], of_weekday, of_any_day)


def blank_closures(values: Array, days: StepDays, *, lives: bool) -> int:
    """Make missing, in place, the days on which an area was closed; returns how many areas that concerns.

    With `lives`, so is the time before an area opened and after it last closed.
    """
    starts = days.starts
    edges = np.append(starts, values.shape[2])
    daily = np.concatenate([np.add.reduceat(np.fmax(block, 0).sum(1), starts, 1) for block in blocks(values)])
    system = daily.sum(0, float)
    has_gap = ((daily[:, 1:] == 0) & (daily[:, :-1] == 0)).any(1)
    changed = 0
    for area in np.flatnonzero(has_gap & (daily.sum(1) >= (1 if lives else CLOSURE))):
        spans = [values[area, :, edges[first] : edges[stop]] for first, stop in _closures(daily[area], system, lives)]
        changed += any(not np.isnan(span).all() for span in spans)
        for span in spans:
            span[:] = np.nan
    return changed


def _closures(own: Array, system: Array, lives: bool) -> list[tuple[int, int]]:
    """The stretches of days on which an area was closed, from its own and the system's events on each day."""
    first, stop = runs(own == 0).T
    busy, events = np.flatnonzero(own), own.sum()
    volume, open_days = np.append(0, system.cumsum()), np.append(0, (system > 0).cumsum())
    # Minus the log of the chance that all the area's events would miss that stretch of the system's.
    surprise = (events - 1) * np.log1p((volume[stop] - volume[first]) / (volume[busy[-1] + 1] - volume[busy[0]]))
    is_inner, idle_days = (first > 0) & (stop < len(own)), open_days[stop] - open_days[first]
    usual_days = open_days[busy[-1] + 1] - open_days[busy[0]] - idle_days[is_inner].max(initial=0)
    is_closed = np.where(
        is_inner,
        (surprise >= CLOSURE) & (len(busy) >= REGULAR_SHARE * usual_days),
        lives & ((np.minimum(surprise, events) >= OUTSIDE_LIFE) | (stop - first > LONGEST_IDLE_DAYS)),
    )
    closures = np.column_stack([first, stop])[is_closed & (stop - first >= SHORTEST_CLOSURE_DAYS)]
    return [(first, stop) for first, stop in closures if not _recurs(own, first, stop)]


def _recurs(daily: Array, first: int, stop: int) -> bool:
    """Whether these weekdays are silent in every week, as a school's weekends are."""
    return stop - first < 7 < len(daily) - (stop - first) and not any(
        daily[day % 7 :: 7].any() for day in range(first, stop)
    )


def last_step_is_partial(values: Array, steps_a_day: int) -> bool:
    """Whether the total fell, into the last step, by far more than it did at that time on any comparable day."""
    last = values.shape[2] - 1
    period = 7 * steps_a_day if last > 14 * steps_a_day or steps_a_day == 1 else steps_a_day
    ends = np.arange(last, 0, -period)[:9]
    if len(ends) < 3:
        return False
    pairs = np.stack([values[:, :, ends - 1], values[:, :, ends]])
    before, after = np.where(np.isnan(pairs).any(0), 0, pairs).sum((1, 2), float)
    known = before[1:] > 0
    if known.sum() < 2:
        return False
    least = before[0] * (after[1:][known] / before[1:][known]).min()
    return bool(least >= COLLAPSE_EVENTS and after[0] < min(COLLAPSE_SHARE * least, least - 4 * np.sqrt(least)))
