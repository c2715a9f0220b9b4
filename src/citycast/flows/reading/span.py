"""The stretch of time that a file of events really covers: without its stray dates, and in whole steps."""

import numpy as np

from citycast.arrays import Array
from citycast.tables.coverage import covered_days
from citycast.tables.durations import MINUTES_A_DAY

STRAGGLING_SHARE = 0.1
"""Events that come at less than this share of the usual rate, after the last covered day, are stragglers."""
THIN_START_DAYS, THIN_START_SHARE = 7, 0.005
"""A thin day just before the covered ones, as in a snowstorm, is history too unless it is all but empty."""
FEWEST_MISSED_EVENTS = 6
MISSED_SHARE_OF_STEP = 0.05
USUAL_DAYS = 28


def covered_minutes(minutes: Array, step_minutes: int) -> tuple[int, int]:
    """The first covered minute and the one after the last, from each event's wall-clock minute since 1970."""
    day_zero = int(minutes.min()) // MINUTES_A_DAY
    volume = np.bincount(minutes // MINUTES_A_DAY - day_zero)
    first, stop = covered_days(volume)
    earliest = max(first - THIN_START_DAYS, 0)
    thin = volume[earliest : first + 1] >= min(THIN_START_SHARE * volume[first:stop].max(), volume[first])
    first = earliest + int(thin.argmax())

    def by_minute(first_day: int, stop_day: int) -> Array:
        within = minutes - (day_zero + first_day) * MINUTES_A_DAY
        length = (stop_day - first_day) * MINUTES_A_DAY
        return np.bincount(within[(within >= 0) & (within < length)], minlength=length).reshape(-1, MINUTES_A_DAY)

    ending = by_minute(max(stop - USUAL_DAYS - 1, first), stop + 1)
    end = _covered_until(ending[-2:].ravel(), ending[:-2], step_minutes)
    # The beginning is the end of the same events in reverse, but no event of the first day counts as a straggler.
    beginning = by_minute(first, min(first + USUAL_DAYS + 1, stop))[::-1, ::-1]
    begin = _covered_until(beginning[-1], beginning[:-1], step_minutes, stragglers=False)
    return (day_zero + first + 1) * MINUTES_A_DAY - begin, (day_zero + stop - 1) * MINUTES_A_DAY + end


def _covered_until(events: Array, other_days: Array, step_minutes: int, *, stragglers: bool = True) -> int:
    """How many of the minutes of `events`, which begin at a midnight, lie in steps that are covered to their end."""
    other_days = other_days[other_days.any(1)]
    last = int(np.flatnonzero(events)[-1]) + 1
    if not len(other_days):
        return -(-last // step_minutes) * step_minutes
    usual = np.append(0, np.resize(other_days.mean(0), len(events)).cumsum())
    seen = np.append(0, events.cumsum())
    if stragglers:
        usual *= min(max(other_days[-1].sum(), seen[MINUTES_A_DAY]) / usual[MINUTES_A_DAY], 1)
        # Each event speaks for the data going on, and each minute without the usual events speaks against it.
        ends = np.flatnonzero(events) + 1
        last = int(ends[(seen[ends] - STRAGGLING_SHARE * usual[ends]).argmax()])
    midnight = -(-last // MINUTES_A_DAY) * MINUTES_A_DAY
    since = midnight - MINUTES_A_DAY
    pace = min((seen[last] - seen[since] + 1) / (usual[last] - usual[since] + 1), 1)
    if pace * (usual[midnight] - usual[last]) < FEWEST_MISSED_EVENTS:
        return midnight
    stop = -(-last // step_minutes) * step_minutes
    missed = usual[stop] - usual[last]
    is_partial = missed > MISSED_SHARE_OF_STEP * (usual[stop] - usual[stop - step_minutes])
    # Dropping a step that was whole costs less than keeping one that was not, so less evidence is asked for here.
    return stop - step_minutes if is_partial and pace * missed >= FEWEST_MISSED_EVENTS / 3 else stop
