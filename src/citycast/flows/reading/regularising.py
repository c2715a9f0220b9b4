"""From rows of counts, in any order and with gaps and repeats, to one regular array."""

from dataclasses import replace

import numba
import numpy as np
import polars as pl

from citycast.arrays import Array, read_only
from citycast.errors import InputError
from citycast.flows.clock import MINUTE, Clock, is_step, refuse_long_periods, wall_microseconds
from citycast.flows.counts import RETIRED_AFTER_DAYS, Counts, blocks, require_size
from citycast.flows.reading import areas, counter_faults, outages
from citycast.flows.reading.aggregating import added_up
from citycast.flows.reading.count_tables import CountRows
from citycast.space.calendars import in_zone
from citycast.tables.coverage import COVERED_SHARE, LONG_SILENCE_DAYS, covered_days
from citycast.tables.durations import MINUTES_A_DAY, spelled
from citycast.tables.summary import Summary

ROWS_AT_A_TIME = 4_000_000
ODD_SHARE = 0.01
"""More rows than this off the step, or at odds with each other, mean that the table is not what it was taken for."""
NEGATIVE_SHARE = 0.2
SMALL_COUNT = 3
"""An area that has had a count this small may well have had zeros, which some tables leave out."""
LARGEST_COUNT = 1e12
MOST_LONE_STEPS = 3
NO_AREA, NO_TIME, STRAY, OFF_STEP, REPEATED, AT_ODDS, IMPOSSIBLE, ALL_ZERO = range(8)
_NO_TIME = np.iinfo(np.int64).min


def arrange(rows: CountRows, zone: str | None, step_minutes: int | None, summary: Summary, *, is_ours: bool) -> Counts:
    """`is_ours` marks a table that `count` made, in which zero and missing are already told apart."""
    ids, area = areas.numbered(rows.ids)
    times = rows.times if rows.times.dtype == pl.Datetime("us") else in_zone(rows.times, zone)
    distinct = _distinct(times)
    if not len(ids) or distinct.is_empty():
        raise InputError(f"{summary.source} has no rows with an area, a time and a count; check the file.")
    clock, steps = _clock(distinct, zone, step_minutes, summary)
    require_size(len(ids), rows.counts.width, steps)

    values, listed, tally, at_odds = _placed(rows, area, times, clock, (len(ids), steps), np.float32)
    _account(tally, at_odds, clock, len(ids), rows, summary)
    counts = Counts(ids.to_frame(), tuple(rows.counts.columns), values, clock, summary=summary)
    if not is_ours:
        if (is_total := counter_faults.running_totals(values)).any():
            # Registers run to ten digits, of which float32 keeps seven.
            readings = _placed(rows, area, times, clock, (len(ids), steps), np.float64)[0][is_total]
            values[is_total] = counter_faults.increments(readings, are_daily=clock.steps_a_day == 1)
            names = ", ".join(np.array(counts.features)[is_total.any(0)])
            summary.warn(f"{is_total.sum():,} series of {names} are running totals; each step gets their increase.")
            tally[ALL_ZERO] = 1
        _blank_faults(counts, rows)
    if rows.parts is not None:
        counts, listed = _of_whole_areas(counts, listed, rows.parts)

    counts = replace(counts, listed_steps=steps - (listed[:, ::-1] > 0).argmax(1))
    # A footer such as "Total" has no time, and is no area.
    if not (has_rows := np.asarray(listed.any(1))).all():
        counts, listed = counts.of_areas(has_rows), listed[has_rows]
    if not is_ours:
        _fill_left_out_zeros(counts, listed, has_zeros=bool(tally[ALL_ZERO]))
    counts = counts.between(0, steps if is_ours else _covered_end(counts, listed))
    if not is_ours:
        _blank_the_unbelievable(counts)
    return _with_next_instant(counts, distinct["time"])


def _placed(
    rows: CountRows, area: Array, times: pl.Series, clock: Clock, shape: tuple[int, int], dtype: type
) -> tuple[Array, Array, Array, Array]:
    """The values, the rows for each area and step, the tally of odd rows, and those at odds in each step."""
    values: Array = np.full((shape[0], rows.counts.width, shape[1]), np.nan, dtype)
    listed = np.zeros(shape, np.uint8)
    tally, at_odds = np.zeros(ALL_ZERO + 1, np.int64), np.zeros(shape[1], np.int64)
    precision = pl.Float32 if dtype is np.float32 else pl.Float64
    for first in range(0, len(area), ROWS_AT_A_TIME):
        part = slice(first, first + ROWS_AT_A_TIME)
        wall = wall_microseconds(times[part], missing=_NO_TIME)
        numbers = np.stack([column[part].cast(precision).to_numpy() for column in rows.counts])
        grid = clock.first_minute, clock.step_minutes, clock.zone is not None
        _place(area[part], read_only(wall), numbers, *grid, values, listed, tally, at_odds)
    return values, listed, tally, at_odds


def _blank_faults(counts: Counts, rows: CountRows) -> None:
    # A day's crowd has no neighbouring steps to build up in.
    ratio = counter_faults.SPIKE_RATIO * (4.0 if counts.clock.steps_a_day == 1 else 1.0)
    if faults := counter_faults.blank_faults(counts.values, ratio):
        area, value = faults[0]
        name = counts.areas["area"][area]
        name = name if rows.parts is None else rows.parts.filter(part=name)["area"][0]
        counts.summary.warn(
            f"Taken as missing: {len(faults):,} error codes or lone, absurd spikes, such as {value:.0f} at {name!r}."
        )


def _of_whole_areas(counts: Counts, listed: Array, parts: pl.DataFrame) -> tuple[Counts, Array]:
    """Add up each area's parts, by kind if they have one. A part with small counts is left out where it is zero."""
    parts = counts.areas.select(part="area").join(parts, on="part", maintain_order="left")
    ids, area = areas.numbered(parts["area"])
    of_areas = np.zeros((len(ids), counts.steps), np.uint8)
    np.maximum.at(of_areas, area, listed)
    is_small = np.fmin.reduce(counts.values, (1, 2)) <= SMALL_COUNT
    # But not a busy direction whose counter is silent for the day, and which writes its zeros at night.
    writes_zeros = (np.fmax.reduce(counts.values, 1) == 0).any(1) & ((listed > 0).mean(1) >= outages.REGULAR_SHARE)
    np.copyto(
        counts.values, 0, where=((listed == 0) & (of_areas[area] > 0) & (is_small & ~writes_zeros)[:, None])[:, None]
    )
    features, group = counts.features, area
    if "kind" in parts.columns:
        kinds, kind = areas.numbered(parts["kind"])
        group = area * len(kinds) + kind
        features = tuple(name if len(features) == 1 else f"{name} {own}" for name in kinds for own in features)
    values = added_up(counts, group, len(ids) * len(features) // len(counts.features))
    return replace(
        counts, areas=ids.to_frame(), features=features, values=values.reshape(len(ids), len(features), -1)
    ), of_areas


def _distinct(times: pl.Series) -> pl.DataFrame:
    """Each time with its rows, in order."""
    parts = [
        times[first : first + ROWS_AT_A_TIME].alias("time").value_counts()
        for first in range(0, len(times) + 1, ROWS_AT_A_TIME)
    ]
    joined = parts[0] if len(parts) == 1 else pl.concat(parts).group_by("time").sum()
    return joined.drop_nulls().sort("time")


def _clock(distinct: pl.DataFrame, zone: str | None, step: int | None, summary: Summary) -> tuple[Clock, int]:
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
    tally: Array,
    at_odds: Array,
) -> None:
    """Rows that share an area and a step are averaged."""
    for row in range(len(area)):
        if area[row] < 0 or wall[row] == _NO_TIME:
            tally[NO_AREA if area[row] < 0 else NO_TIME] += 1
            continue
        since = (wall[row] + MINUTE // 2) // MINUTE - first_minute
        step = (since + step_minutes // 2) // step_minutes
        off = abs(since - step * step_minutes)
        # Long steps that are regular in UTC move by an hour when the clocks change.
        if off and not (is_zoned and off == 60):
            tally[OFF_STEP] += 1
            continue
        if not 0 <= step < values.shape[2]:
            tally[STRAY] += 1
            continue
        earlier, differs, is_zero = listed[area[row], step], False, True
        for feature in range(len(counts)):
            count, old = counts[feature, row], values[area[row], feature, step]
            is_zero &= count == 0
            if count < 0 or count > LARGEST_COUNT:
                tally[IMPOSSIBLE] += 1
            elif np.isnan(old):
                values[area[row], feature, step] = count
            elif count != old and not np.isnan(count):
                values[area[row], feature, step] = old + (count - old) / (earlier + 1)
                differs = True
        listed[area[row], step] = min(earlier + 1, 255)
        tally[ALL_ZERO] += is_zero
        if earlier:
            tally[AT_ODDS if differs else REPEATED] += 1
            at_odds[step] += differs


def _account(tally: Array, at_odds: Array, clock: Clock, area_count: int, rows: CountRows, summary: Summary) -> None:
    total = len(rows.ids)
    if tally[OFF_STEP] > max(ODD_SHARE * total, area_count):
        raise InputError(
            f"{tally[OFF_STEP]:,} rows of {summary.source} are off its step of {spelled(clock.step_minutes)}; give "
            "counts of one step. If the rows are trips or events, count them first (citycast flows count)."
        )
    if tally[IMPOSSIBLE] > NEGATIVE_SHARE * total:
        name = max(rows.counts, key=lambda column: (~column.is_between(0, LARGEST_COUNT)).sum()).name
        raise InputError(f"{name} holds negative or huge numbers, so it is no count; choose with features (--feature).")
    # The hour that repeats when the clocks go back is the one place where two different rows are to be expected.
    odd_steps = np.flatnonzero(at_odds)
    if len(odd_steps) > max(60 // clock.step_minutes, 1) and tally[AT_ODDS] > ODD_SHARE * total:
        raise InputError(
            f"{summary.source} has different counts for one area and time in {tally[AT_ODDS]:,} rows, first at "
            f"{clock.time_of(int(odd_steps[0]))}. If a column holds the areas or the hour, name it with --column "
            "area=NAME or hour=NAME; if it holds directions or classes, to be added up, with --column kind=NAME. "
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
        summary.drop(reason, tally[kind])
    if tally[IMPOSSIBLE]:
        summary.warn(f"{tally[IMPOSSIBLE]:,} negative or impossibly large counts are taken as missing.")


def _fill_left_out_zeros(counts: Counts, listed: Array, *, has_zeros: bool) -> None:
    """A table that never writes a zero, as a group-by does not, means zero by leaving a row out."""
    if has_zeros or listed.all():
        return
    is_small = np.fmin.reduce(counts.values, (1, 2)) <= SMALL_COUNT
    is_zero = (listed == 0) & is_small[:, None]
    if not is_zero.any():
        return
    np.copyto(counts.values, 0, where=is_zero[:, None])
    counts.summary.warn(f"No row is zero, so {is_zero.sum():,} absent rows of areas with small counts are taken as 0.")
    days = outages.StepDays.of(counts.clock, np.arange(counts.steps))
    outages.blank_closures(counts.values, days, lives=True)
    if (is_out := outages.system_outages(_total(counts), days)).any():
        counts.values[:, :, is_out] = np.nan
        counts.summary.warn(outages.outage_warning(is_out, counts.clock))


def _covered_end(counts: Counts, listed: Array) -> int:
    """The step after the last in which a fair share of the usual areas report."""
    reporting = np.sum([(~np.isnan(block).all(1)).sum(0) for block in blocks(counts.values)], 0)
    if not reporting.any():
        raise InputError(f"{counts.summary.source} has only blank counts; check the file.")
    lately = reporting[reporting > 0][-28 * counts.clock.steps_a_day :]
    usual, day = np.median(lately), counts.clock.steps_a_day
    covered = np.flatnonzero(reporting >= COVERED_SHARE * usual)
    # Where there are few areas, one misdated row is a fair share of them; but it comes alone, after a silence.
    for _ in range(MOST_LONE_STEPS):
        gap = covered[-1] - covered[-2] if len(covered) > 2 else 0
        if gap > RETIRED_AFTER_DAYS * day or (gap > day + 1 and reporting[covered[-1]] < usual):
            covered = covered[:-1]
    stop = int(covered[-1]) + 1
    late = int((~np.isnan(counts.values[:, :, stop:]).all(1)).sum())
    counts.summary.drop("from the few areas that report after the rest", late)
    counts.summary.drop("blank, after the data ends", int(listed[:, stop:].sum()) - late)
    return stop


def _blank_the_unbelievable(counts: Counts) -> None:
    """Written zeros are believed up to the end, since a closure that has not ended is the best guess for tomorrow."""
    values, summary = counts.values, counts.summary
    days = outages.StepDays.of(counts.clock, np.arange(counts.steps))
    total = _total(counts)
    is_out = outages.system_outages(total, days, whole_days_only=True)
    is_out[np.flatnonzero(total).max(initial=0) :] = False
    if is_out.any() and not np.isnan(values[:, :, is_out]).all():
        values[:, :, is_out] = np.nan
        summary.warn(outages.outage_warning(is_out, counts.clock))
    if closed := outages.blank_closures(values, days, lives=False):
        summary.warn(f"Days of only zeros are taken as missing in {closed:,} of the otherwise busy areas.")
    if outages.last_step_is_partial(values, counts.clock.steps_a_day):
        values[:, :, -1] = np.nan
        summary.warn(
            f"The last step, {counts.clock.time_of(counts.steps - 1)}, is far too low to be whole; it is missing."
        )


def _total(counts: Counts) -> Array:
    return np.asarray(sum(np.fmax(block, 0).sum((0, 1)).astype(float) for block in blocks(counts.values)))


def _with_next_instant(counts: Counts, times: pl.Series) -> Counts:
    if times.dtype == pl.Datetime("us"):
        return counts
    last = times.filter(counts.clock.steps_at(times) < counts.steps).to_physical()[-1]
    step = counts.clock.step_minutes * MINUTE
    return replace(counts, next_microsecond=(last + MINUTE // 2) // MINUTE * MINUTE + step)
