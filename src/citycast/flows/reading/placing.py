"""The step that rows of counts lie on, and each row's place in an array of area x feature x step."""

import numba
import numpy as np
import polars as pl

from citycast.arrays import Array, read_only
from citycast.errors import InputError
from citycast.flows.clock import MINUTE, Clock, is_step, refuse_long_periods, wall_microseconds
from citycast.flows.reading.count_tables import CountRows
from citycast.tables.coverage import LONG_SILENCE_DAYS, covered_days
from citycast.tables.durations import MINUTES_A_DAY, spelled
from citycast.tables.summary import Summary

ROWS_AT_A_TIME = 4_000_000
ODD_SHARE = 0.01
"""More rows than this off the step, or at odds with each other, mean that the table is not what it was taken for."""
NEGATIVE_SHARE = 0.2
LARGEST_COUNT = 1e12
NO_AREA, NO_TIME, STRAY, OFF_STEP, REPEATED, AT_ODDS, IMPOSSIBLE, ALL_ZERO = range(8)
_NO_TIME = np.iinfo(np.int64).min


def placed(
    rows: CountRows, area: Array, times: pl.Series, clock: Clock, shape: tuple[int, int], dtype: type
) -> tuple[Array, Array, Array, Array]:
    """The values, the rows for each area and step, the odd rows of each kind, and those at odds in each step."""
    values: Array = np.full((shape[0], rows.counts.width, shape[1]), np.nan, dtype)
    listed = np.zeros(shape, np.uint8)
    odd_rows, at_odds = np.zeros(ALL_ZERO + 1, np.int64), np.zeros(shape[1], np.int64)
    precision = pl.Float32 if dtype is np.float32 else pl.Float64
    for first in range(0, len(area), ROWS_AT_A_TIME):
        part = slice(first, first + ROWS_AT_A_TIME)
        wall = wall_microseconds(times[part], missing=_NO_TIME)
        numbers = np.stack([column[part].cast(precision).to_numpy() for column in rows.counts])
        grid = clock.first_minute, clock.step_minutes, clock.zone is not None
        _place(area[part], read_only(wall), numbers, *grid, values, listed, odd_rows, at_odds)
    return values, listed, odd_rows, at_odds


def distinct_times(times: pl.Series) -> pl.DataFrame:
    """Each time with its rows, in order."""
    parts = [
        times[first : first + ROWS_AT_A_TIME].alias("time").value_counts()
        for first in range(0, len(times) + 1, ROWS_AT_A_TIME)
    ]
    joined = parts[0] if len(parts) == 1 else pl.concat(parts).group_by("time").sum()
    return joined.drop_nulls().sort("time")


def clock_of(distinct: pl.DataFrame, zone: str | None, step: int | None, summary: Summary) -> tuple[Clock, int]:
    """The table's own step, and the steps from its first day to its last, stray dates aside."""
    minutes, rows = (wall_microseconds(distinct["time"]) + MINUTE // 2) // MINUTE, distinct["count"].to_numpy()
    days = minutes // MINUTES_A_DAY - minutes.min() // MINUTES_A_DAY
    if np.diff(days).max(initial=0) > LONG_SILENCE_DAYS:
        first, stop = covered_days(np.bincount(days, rows))
        is_near = (days >= first - LONG_SILENCE_DAYS) & (days < stop + LONG_SILENCE_DAYS)
        if is_near.sum() > 1:
            minutes, rows = minutes[is_near], rows[is_near]
    gaps, how_often = np.unique(np.diff(np.unique(minutes)), return_counts=True)
    if len(gaps):
        own = int(gaps[how_often.argmax()])
        refuse_long_periods(int(gaps[how_often >= 0.1 * how_often.max()].min()), summary.source)
        # A sparse table's commonest gap may be several steps long.
        shared = int(np.gcd.reduce(gaps[how_often >= 0.1 * how_often.max()]))
        own = shared if is_step(shared) else own
    elif step is None:
        raise InputError(f"{summary.source} holds a single time, which does not tell its step; give step (--step).")
    else:
        own = step
    if not is_step(own):
        raise InputError(
            f"The times in {summary.source} are mostly {spelled(own)} apart, and counts need a step from 5 minutes to "
            "a day that divides the day. If the rows are trips or events, count them first (citycast flows count)."
        )
    offset = int(np.bincount(minutes % own, rows).argmax())
    first, last = (int(minute - offset + own // 2) // own for minute in (minutes.min(), minutes.max()))
    return Clock(first * own + offset, own, zone), last - first + 1


@numba.njit(cache=True, nogil=True)
def _place(
    area: Array,
    wall: Array,
    counts: Array,
    first_minute: int,
    step_minutes: int,
    is_zoned: bool,
    values: Array,
    listed: Array,
    odd_rows: Array,
    at_odds: Array,
) -> None:
    """Rows that share an area and a step are averaged."""
    for row in range(len(area)):
        if area[row] < 0 or wall[row] == _NO_TIME:
            odd_rows[NO_AREA if area[row] < 0 else NO_TIME] += 1
            continue
        since = (wall[row] + MINUTE // 2) // MINUTE - first_minute
        step = (since + step_minutes // 2) // step_minutes
        off = abs(since - step * step_minutes)
        # Long steps that are regular in UTC move by an hour when the clocks change.
        if off and not (is_zoned and off == 60):
            odd_rows[OFF_STEP] += 1
            continue
        if not 0 <= step < values.shape[2]:
            odd_rows[STRAY] += 1
            continue
        earlier, differs, is_zero = listed[area[row], step], False, True
        for feature in range(len(counts)):
            count, old = counts[feature, row], values[area[row], feature, step]
            is_zero &= count == 0
            if count < 0 or count > LARGEST_COUNT:
                odd_rows[IMPOSSIBLE] += 1
            elif np.isnan(old):
                values[area[row], feature, step] = count
            elif count != old and not np.isnan(count):
                values[area[row], feature, step] = old + (count - old) / (earlier + 1)
                differs = True
        listed[area[row], step] = min(earlier + 1, 255)
        odd_rows[ALL_ZERO] += is_zero
        if earlier:
            odd_rows[AT_ODDS if differs else REPEATED] += 1
            at_odds[step] += differs


def account(odd_rows: Array, at_odds: Array, clock: Clock, area_count: int, rows: CountRows, summary: Summary) -> None:
    total = len(rows.ids)
    if odd_rows[OFF_STEP] > max(ODD_SHARE * total, area_count):
        raise InputError(
            f"{odd_rows[OFF_STEP]:,} rows of {summary.source} are off its step of {spelled(clock.step_minutes)}; give "
            "counts of one step. If the rows are trips or events, count them first (citycast flows count)."
        )
    if odd_rows[NO_AREA] > total / 2 and rows.parts is None:
        raise InputError(
            f"{odd_rows[NO_AREA]:,} of the {total:,} rows of {summary.source} have no area; write it on every row, "
            "or name another column with --column area=NAME."
        )
    if odd_rows[IMPOSSIBLE] > NEGATIVE_SHARE * total:
        name = max(rows.counts, key=lambda column: (~column.is_between(0, LARGEST_COUNT)).sum()).name
        raise InputError(f"{name} holds negative or huge numbers, so it is no count; choose with features (--feature).")
    # The hour that repeats when the clocks go back is the one place where two different rows are to be expected.
    odd_steps = np.flatnonzero(at_odds)
    if len(odd_steps) > max(60 // clock.step_minutes, 1) and odd_rows[AT_ODDS] > ODD_SHARE * total:
        raise InputError(
            f"{summary.source} has different counts for one area and time in {odd_rows[AT_ODDS]:,} rows, first at "
            f"{clock.time_of(int(odd_steps[0]))}. If a column holds the areas or the hour, name it with --column "
            "area=NAME or hour=NAME; if it holds directions or classes, to be added up, with --column kind=NAME. "
            "If each file, folder or sheet is one area, give --column area=file, folder or sheet. "
            "If the rows are trips or events, count them first (citycast flows count)."
        )
    reasons = {
        NO_AREA: "no area" if rows.parts is None else "no area, or a total of other rows",
        NO_TIME: "no readable time",
        STRAY: "a date far from all the others",
        OFF_STEP: f"off the step of {spelled(clock.step_minutes)}",
        REPEATED: "the same area, wall-clock time and counts as another",
        AT_ODDS: "the same area and wall-clock time as another, with which it is averaged",
    }
    for kind, reason in reasons.items():
        summary.drop(reason, odd_rows[kind])
    if odd_rows[IMPOSSIBLE]:
        summary.warn(f"{odd_rows[IMPOSSIBLE]:,} negative or impossibly large counts are taken as missing.")
