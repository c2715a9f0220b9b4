"""From rows of counts, in any order and with gaps and repeats, to one regular array."""

from dataclasses import replace

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.flows.clock import MINUTE
from citycast.flows.counts import RETIRED_AFTER_DAYS, Counts, blocks, require_size
from citycast.flows.reading import areas, counter_faults, outages, placing
from citycast.flows.reading.aggregating import added_up
from citycast.flows.reading.column_words import SUMS
from citycast.flows.reading.count_tables import CountRows
from citycast.space.calendars import in_zone
from citycast.tables.coverage import COVERED_SHARE
from citycast.tables.summary import Summary

SMALL_COUNT = 3
"""An area that has had a count this small may well have had zeros, which some tables leave out."""
TOTAL_TOLERANCE = 0.05
MOST_LONE_STEPS = 3


def arrange(rows: CountRows, zone: str | None, step_minutes: int | None, summary: Summary, *, is_ours: bool) -> Counts:
    """`is_ours` marks a table that `count` made, in which zero and missing are already told apart."""
    ids, area = areas.numbered(rows.ids)
    times = rows.times if rows.times.dtype == pl.Datetime("us") else in_zone(rows.times, zone)
    distinct = placing.distinct_times(times)
    if not len(ids) or distinct.is_empty():
        raise InputError(f"{summary.source} has no rows with an area, a time and a count; check the file.")
    clock, steps = placing.clock_of(distinct, zone, step_minutes, summary)
    require_size(len(ids), rows.counts.width, steps)

    values, listed, odd_rows, at_odds = placing.placed(rows, area, times, clock, (len(ids), steps), np.float32)
    placing.account(odd_rows, at_odds, clock, len(ids), rows, summary)
    counts = Counts(ids.to_frame(), tuple(rows.counts.columns), values, clock, summary=summary)
    if not is_ours:
        if (is_total := counter_faults.running_totals(values)).any():
            # Registers run to ten digits, of which float32 keeps seven.
            readings = placing.placed(rows, area, times, clock, (len(ids), steps), np.float64)[0][is_total]
            values[is_total] = counter_faults.increments(readings, are_daily=clock.steps_a_day == 1)
            names = ", ".join(np.array(counts.features)[is_total.any(0)])
            summary.warn(f"{is_total.sum():,} series of {names} are running totals; each step gets their increase.")
            odd_rows[placing.ALL_ZERO] = 1
        _blank_faults(counts, rows)
    if rows.parts is not None:
        counts, listed = _of_whole_areas(counts, listed, rows.parts)

    counts = replace(counts, listed_steps=steps - (listed[:, ::-1] > 0).argmax(1))
    # A footer such as "Total" has no time, and is no area.
    if not (has_rows := np.asarray(listed.any(1))).all():
        counts, listed = counts.of_areas(has_rows), listed[has_rows]
    if not is_ours and (is_total := _total_of_the_rest(counts)).any():
        summary.drop("the total of the other areas", int(listed[is_total].sum()))
        counts, listed = counts.of_areas(~is_total), listed[~is_total]
    if not is_ours:
        _fill_left_out_zeros(counts, listed, has_zeros=bool(odd_rows[placing.ALL_ZERO]))
    counts = counts.between(0, steps if is_ours else _covered_end(counts, listed))
    if not is_ours:
        _blank_the_unbelievable(counts)
    return _with_next_instant(counts, distinct["time"])


def _total_of_the_rest(counts: Counts) -> Array:
    """bool [area]: called a total, and about as large as the others together. A filling station may be called Total."""
    ids = counts.areas["area"]
    is_total = np.zeros(len(ids), bool)
    for area in ids.str.contains(rf"(?i)\b({'|'.join(sorted(SUMS))})\b").arg_true() if len(ids) > 2 else ():
        is_known = ~np.isnan(counts.values[area])
        own, whole = (np.nansum(values, where=is_known, dtype=float) for values in (counts.values[area], counts.values))
        is_total[area] = abs(2 * own - whole) < TOTAL_TOLERANCE * own
    return is_total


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
