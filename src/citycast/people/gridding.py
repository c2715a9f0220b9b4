"""From records to timelines."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.people import coverage
from citycast.people.cleaning import DAY_US, EARLIEST_US, LATEST_US, LONGEST_STAY_DAYS, MINUTE_US
from citycast.people.records import Records, read_records
from citycast.people.slotting import daily_volumes, fill_slots
from citycast.people.timeline import Timelines
from citycast.space.calendars import country_of, weekend_of, zone_at
from citycast.space.grid import MIN_CELL_M, NO_CELL, Grid
from citycast.tables.sources import Source
from citycast.threads import in_threads

CELL_M = 1000
SLOT_MINUTES = 60
SLOT_CHOICES = [minutes for minutes in range(15, 121) if 1440 % minutes == 0]
MAX_DAYS = 3660
MAX_SLOTS = 1_000_000_000
CROWDED_CELL_SHARE = 0.5

_EPOCH = date(1970, 1, 1)
# Every day that a cleaned row can touch, on any wall clock.
_FIRST_DAY, _LAST_DAY = EARLIEST_US // DAY_US - 1, LATEST_US // DAY_US + LONGEST_STAY_DAYS + 1


def timelines(
    records: Source,
    *,
    cell_m: float = CELL_M,
    slot_minutes: int = SLOT_MINUTES,
    tz: str | None = None,
    country: str | None = None,
    date_format: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Timelines:
    """The cell where each person spent longest in each slot, from pings, call records or stays.

    `country` (`JP`, `DE-BY`) sets the weekend and public holidays, which otherwise go by the time zone or coordinates.
    `columns` maps our names (`person`, `time`, `start`, `end`, `lat`, `lon`, `x`, `y`) to the table's own.
    """
    if slot_minutes not in SLOT_CHOICES:
        raise InputError(f"slot_minutes is {slot_minutes!r}; give one of {', '.join(map(str, SLOT_CHOICES))}.")
    Grid(cell_m, geographic=False)
    weekend_of(country)
    read = read_records(records, tz=tz, date_format=date_format, columns=columns)
    if read.people.is_empty():
        raise InputError(f"{read.summary.source} has no rows; give records with a person, a time and a position.")
    result = _on_grid(read, Grid(cell_m, read.geographic), 1440 // int(slot_minutes))
    zone = (zone_at(read.y, read.x) if read.geographic else None) or read.zone
    result = replace(result, country=country or country_of(zone))
    _suggest_finer_grid(result)
    read.summary.announce()
    return result


def _on_grid(records: Records, grid: Grid, slots: int) -> Timelines:
    people, slot_us, summary = len(records.people), 1440 // slots * MINUTE_US, records.summary
    wall_start = records.wall_clock(records.start)
    wall_end = wall_start if records.end is records.start else records.wall_clock(records.end)
    rows = (records.order, records.bounds, wall_start, wall_end)
    calendar = (slot_us, _FIRST_DAY * slots, slots, _LAST_DAY - _FIRST_DAY + 1)
    volume, daily_rows = np.sum(in_threads(daily_volumes, people, *rows, *calendar), 0)
    covered = coverage.covered_span(volume)
    first, stop = coverage.kept_span(volume, covered)
    if (marked := _first_marked_day(records)) and first < marked < covered[1]:
        covered = (covered[0], marked)
    first_day, days, covered_days = _EPOCH + timedelta(days=_FIRST_DAY + first), stop - first, covered[1] - first
    last_day = first_day + timedelta(days=covered_days - 1)
    if days > MAX_DAYS or people * days * slots > MAX_SLOTS:
        raise InputError(
            f"{people:,} people from {first_day} to {last_day} at {slots} slots a day pass the limit of {MAX_DAYS:,} "
            f"days and {MAX_SLOTS:,} slots; give fewer days or people, or longer slots."
        )
    summary.drop(f"a time far outside {first_day} to {last_day}", daily_rows.sum() - daily_rows[first:stop].sum())
    if late := daily_rows[covered[1] : stop].sum():
        summary.warn(
            f"The well-covered data ends on {last_day}. Later rows ({late:,}) are used only with a later start."
        )

    cells = np.full((people, days, slots), NO_CELL)
    where = (records.x, records.y, grid.geographic, float(grid.cell_m))
    when = (slot_us, (_FIRST_DAY + first) * slots)
    seen = in_threads(fill_slots, people, *rows, *where, *when, cells.reshape(people, -1))
    keys, positions = (np.concatenate(parts) for parts in zip(*seen, strict=True))
    sightings = pl.DataFrame(dict(zip(("person", "cell", "slots", "x", "y"), (*keys.T, *positions.T), strict=True)))
    observed = (cells != NO_CELL) & ~_skipped_slots(first_day, days, slots, records.zone)

    cut_off = None
    if (slot := coverage.slots_covered(observed[:, max(covered_days - 15, 0) : covered_days].sum(0))) < slots:
        cut_off = (covered_days - 1, slot)
        clock = datetime.combine(last_day, time()) + timedelta(minutes=slot * 1440 // slots)
        summary.warn(f"The data stops by {clock:%H:%M} on {last_day}, so that day does not count as a whole one.")
    result = Timelines(records.people, first_day, cells, observed, grid, sightings, covered_days, cut_off, records.zone)
    return replace(result, summary=summary, hidden=records.hidden).refilled()


def _first_marked_day(records: Records) -> int | None:
    """Where YJMob's 999 marks take over from some people's records, which is where their forecast is wanted."""
    if records.hidden is None or records.hidden.is_empty():
        return None
    day = int(records.hidden["time"].to_physical().to_numpy().min() // DAY_US)
    is_marked = records.people.is_in(records.hidden["person"].unique().implode()).to_numpy()
    last_seen = records.start[records.order[records.bounds[is_marked, 1] - 1]]
    return day - _FIRST_DAY if (last_seen < day * DAY_US).all() else None


def _skipped_slots(first_day: date, days: int, slots: int, zone: str | None) -> Array:
    """bool [day, slot]: wholly within an hour that the clocks jumped over."""
    length = np.timedelta64(1440 // slots, "m")
    starts = np.datetime64(first_day, "us") + np.arange(days * slots) * length
    edges = (pl.Series(edge) for edge in (starts, starts + length - np.timedelta64(1, "s")))
    first, last = (edge.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null") for edge in edges)
    return (first.is_null() & last.is_null()).to_numpy().reshape(days, slots)


def _suggest_finer_grid(result: Timelines) -> None:
    slots = result.sightings.group_by("cell").agg(pl.col("slots").sum())["slots"].to_numpy()
    # One person's home rightly holds most of their time.
    if slots.max() > CROWDED_CELL_SHARE * slots.sum() and (len(result.people) > 1 or len(slots) == 1):
        finer = max(result.grid.cell_m / 4, MIN_CELL_M)
        result.summary.warn(
            f"One cell holds {slots.max() / slots.sum():.0%} of the data, so moves within it are not seen; "
            f"try a finer grid, such as cell_m={finer:g} (--cell-m {finer:g})."
        )
