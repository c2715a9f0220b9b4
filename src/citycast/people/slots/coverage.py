"""The days that timelines cover, which everyone's records decide, and some people's records laid out on those days."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.people.reading.adapters import Start
from citycast.people.reading.cleaning import DAY_US, EARLIEST_US, LATEST_US, LONGEST_STAY_DAYS, MINUTE_US
from citycast.people.reading.records import Records
from citycast.people.slots.assignment import daily_volumes, fill_slots
from citycast.people.slots.timelines import Timelines
from citycast.space.grid import NO_CELL, Grid
from citycast.tables.coverage import COVERED_SHARE, covered_days
from citycast.tables.summary import Summary
from citycast.threads import in_threads

MAX_DAYS = 3660
THIN_DAYS_KEPT = 62
CUT_SHORT_SHARE = 0.1
FEWEST_MISSED_SLOTS = 4

_EPOCH = date(1970, 1, 1)
# Every day that a cleaned row can touch, on any wall clock. Days are numbered from the first of them.
_FIRST_DAY, _LAST_DAY = EARLIEST_US // DAY_US - 1, LATEST_US // DAY_US + LONGEST_STAY_DAYS + 1
_DAYS = _LAST_DAY - _FIRST_DAY + 1


@dataclass(frozen=True)
class Volume:
    days: Array
    """Those with any record. Each has its observed person-`slots`, and its `rows`."""
    slots: Array
    rows: Array
    start: Start | None
    """Where the source asks for its forecast to begin, if it does."""


@dataclass(frozen=True)
class Span:
    first_day: date
    days: int
    covered_days: int
    slots: int
    """In a day."""

    @property
    def last_day(self) -> date:
        """Of the covered ones."""
        return self.first_day + timedelta(days=self.covered_days - 1)


def volume_of(records: Records, slots: int) -> Volume:
    calendar = (1440 // slots * MINUTE_US, _FIRST_DAY * slots, slots, _DAYS)
    volume, rows = np.sum(in_threads(daily_volumes, len(records.people), *records.on_wall_clock, *calendar), 0)
    days, start = np.flatnonzero(volume), None
    if records.exporter:
        start = records.exporter.start(records.people, records.start[records.order[records.bounds[:, 1] - 1]])
    return Volume(days, volume[days], rows[days], start)


def span_of(volumes: Sequence[Volume], slots: int, summary: Summary) -> Span:
    volume, daily_rows = np.zeros((2, _DAYS), np.int64)
    for part in volumes:
        volume[part.days] += part.slots
        daily_rows[part.days] += part.rows
    covered = covered_days(volume, may_collapse=False)
    first, stop = _kept_span(volume, covered)
    if starts := [part.start for part in volumes if part.start]:
        asked = min(start.first_asked for start in starts) // DAY_US - _FIRST_DAY
        last_seen = max(start.last_seen for start in starts) // DAY_US - _FIRST_DAY
        # Other people's records may run on past the day from which a forecast is asked for.
        if max(first, last_seen) < asked < covered[1]:
            covered = (covered[0], asked)
    span = Span(_EPOCH + timedelta(days=_FIRST_DAY + first), stop - first, covered[1] - first, slots)
    if span.days > MAX_DAYS:
        raise InputError(
            f"The records run from {span.first_day} to {span.last_day}, past the limit of {MAX_DAYS:,} days; "
            "give a shorter period."
        )
    far = daily_rows.sum() - daily_rows[first:stop].sum()
    summary.drop(f"a time far outside {span.first_day} to {span.last_day}", far)
    if late := daily_rows[covered[1] : stop].sum():
        summary.warn(
            f"The well-covered data ends on {span.last_day}. Later rows ({late:,}) are used only with a later start."
        )
    return span


def slotted(records: Records, grid: Grid, span: Span) -> Timelines:
    """Gaps are filled as if the last day were whole."""
    people = len(records.people)
    cells = np.full((people, span.days, span.slots), NO_CELL)
    where = (records.x, records.y, grid.geographic, float(grid.cell_m))
    when = (1440 // span.slots * MINUTE_US, (span.first_day - _EPOCH).days * span.slots)
    seen = in_threads(fill_slots, people, *records.on_wall_clock, *where, *when, cells.reshape(people, -1))
    keys, positions = (np.concatenate(parts) for parts in zip(*seen, strict=True))
    sightings = pl.DataFrame(dict(zip(("person", "cell", "slots", "x", "y"), (*keys.T, *positions.T), strict=True)))
    observed = (cells != NO_CELL) & ~_skipped_slots(span, records.zone)
    axes = (records.people, span.first_day, cells, observed, grid, sightings, span.covered_days)
    return Timelines(*axes, tz=records.zone, exporter=records.exporter).refilled()


def cut_off_of(observed: Array, span: Span, summary: Summary) -> tuple[int, int] | None:
    """`Timelines.cut_off`, from the people `observed` in each [day, slot]."""
    slot = _slots_covered(observed[: span.covered_days])
    if slot == span.slots:
        return None
    clock = datetime.combine(span.last_day, time()) + timedelta(minutes=slot * 1440 // span.slots)
    summary.warn(f"The data stops by {clock:%H:%M} on {span.last_day}, so that day does not count as a whole one.")
    return span.covered_days - 1, slot


def _skipped_slots(span: Span, zone: str | None) -> Array:
    """bool [day, slot]: wholly within an hour that the clocks jumped over."""
    length = np.timedelta64(1440 // span.slots, "m")
    starts = np.datetime64(span.first_day, "us") + np.arange(span.days * span.slots) * length
    edges = (pl.Series(edge) for edge in (starts, starts + length - np.timedelta64(1, "s")))
    first, last = (edge.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null") for edge in edges)
    return (first.is_null() & last.is_null()).to_numpy().reshape(span.days, span.slots)


def _kept_span(volume: Array, covered: tuple[int, int]) -> tuple[int, int]:
    """Thin days near the covered ones stay: they are history, and a later `start` may want them."""
    first = max(covered[0] - THIN_DAYS_KEPT, 0)
    filled = first + np.flatnonzero(volume[first : covered[1] + THIN_DAYS_KEPT])
    return int(filled[0]), int(filled[-1]) + 1


def _slots_covered(volume: Array) -> int:
    """How many slots of the last day of `volume` [day, slot] came before the data was cut off."""
    slots = volume.shape[1]
    earlier = volume[-15:-1][volume[-15:-1].any(1)]
    usual = earlier.mean(0) if len(earlier) else np.full(slots, volume[-1].max())
    covered = np.flatnonzero((volume[-1] > 0) & (volume[-1] >= COVERED_SHARE * usual))
    stop = int(covered[-1]) + 1 if len(covered) else slots
    missed = usual[stop:].sum()
    return stop if missed > CUT_SHORT_SHARE * usual.sum() and missed >= FEWEST_MISSED_SLOTS else slots
