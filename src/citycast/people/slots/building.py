"""From records to timelines, a group of people at a time. What depends on everyone is settled between the steps."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypedDict, TypeVar

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.cluster import Kept, Workers
from citycast.errors import InputError
from citycast.people.reading.adapters import Adapter
from citycast.people.reading.partitioning import rows_by_group
from citycast.people.reading.records import Records, cleaned, open_records, require_usable
from citycast.people.slots.coverage import Span, Volume, cut_off_of, slotted, span_of, volume_of
from citycast.people.slots.timelines import Timelines, joined
from citycast.rng import text_keys
from citycast.space.calendars import country_at, country_of, weekend_of, zone_at
from citycast.space.grid import MIN_CELL_M, Grid
from citycast.tables.sources import Source, describe
from citycast.tables.summary import Summary

CELL_M = 1000
SLOT_MINUTES = 60
SLOT_CHOICES = [minutes for minutes in range(15, 121) if 1440 % minutes == 0]
MAX_SLOTS = 1_000_000_000
CROWDED_CELL_SHARE = 0.5

Result = TypeVar("Result")


class TimelineOptions(TypedDict, total=False):
    """The keywords of `people.timelines`."""

    cell_m: float
    slot_minutes: int
    towers: Source | None
    tz: str | None
    country: str | None
    date_format: str | None
    columns: Mapping[str, str] | None


@dataclass(frozen=True)
class Sizes:
    """The most that is in memory at a time."""

    rows: int = 12_000_000
    slots: int = 30_000_000
    spare_days: int = 0
    """Counted on top of each person's own, to leave room for later work."""
    sample_slots: int = 40_000_000


@dataclass(frozen=True)
class Groups:
    """Everyone's timelines, by ranges of their sorted ids."""

    workers: Workers
    kept: list[Kept]
    """Timelines that lack their `cut_off`, which is known only once everyone has been read."""
    sample: Timelines
    """Everyone, or as many as fit, chosen as by `Timelines.at_most`."""
    people: int
    volume: Array
    """[day] observed person-slots."""
    rows_asked: int
    """Of everyone's exporters."""

    def map(self, work: Callable[[Timelines], Result], doing: str) -> Iterator[Result]:
        """As `Workers.map`, over each group's timelines."""
        return self.workers.map(partial(_finished, work, self.sample.cut_off), [(kept,) for kept in self.kept], doing)

    def keep(
        self, work: Callable[[Timelines], tuple[Result, Iterable[Any]]], doing: str, *, is_small: bool
    ) -> Iterator[tuple[Result, list[Kept]]]:
        """As `Workers.keep`, over each group's timelines."""
        parts = [(kept,) for kept in self.kept]
        return self.workers.keep(partial(_finished, work, self.sample.cut_off), parts, doing, is_small=is_small)


def _finished(work: Callable[[Timelines], Result], cut_off: tuple[int, int] | None, group: Timelines) -> Result:
    return work(group.cut_at(cut_off))


def timelines(
    records: Source,
    *,
    cell_m: float = CELL_M,
    slot_minutes: int = SLOT_MINUTES,
    towers: Source | None = None,
    tz: str | None = None,
    country: str | None = None,
    date_format: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Timelines:
    """The cell where each person spent longest in each slot, from pings, call records or stays.

    `country` (`JP`, `DE-BY`) sets the weekend and public holidays, which otherwise go by the time zone or coordinates.
    `towers` is a table of ids and positions, for call records that name a tower and have no coordinates.
    `columns` maps our names (`person`, `time`, `start`, `end`, `lat`, `lon`, `x`, `y`) to the table's own.
    """
    grid: TimelineOptions = {"cell_m": cell_m, "slot_minutes": slot_minutes, "country": country}
    options: TimelineOptions = {**grid, "towers": towers, "tz": tz, "date_format": date_format, "columns": columns}
    return grouped_timelines(records, Workers(), None, **options).sample


def grouped_timelines(
    records: Source,
    workers: Workers,
    sizes: Sizes | None,
    *,
    cell_m: float = CELL_M,
    slot_minutes: int = SLOT_MINUTES,
    towers: Source | None = None,
    tz: str | None = None,
    country: str | None = None,
    date_format: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Groups:
    """With no `sizes`, everyone is in one group, and in the sample."""
    if slot_minutes not in SLOT_CHOICES:
        raise InputError(f"slot_minutes is {slot_minutes!r}; give one of {', '.join(map(str, SLOT_CHOICES))}.")
    Grid(cell_m, geographic=False)
    weekend_of(country)
    (tables, layout), slots = open_records(records, columns, towers), 1440 // int(slot_minutes)
    summary = Summary(describe(tables))
    rows = rows_by_group(tables, layout, summary, workers, sizes.rows if sizes else None)
    findings, read = _cleaned_groups(rows, workers, summary, _Cleaning(layout.adapter, slots, tz, date_format))
    del rows
    keys = np.concatenate([found.keys for found in findings])
    require_usable(summary, len(keys), columns)
    if not len(keys):
        raise InputError(f"{summary.source} has no rows; give records with a person, a time and a position.")
    span = span_of([found.volume for found in findings], slots, summary)
    group_people, sample_people = _people_that_fit(len(keys), span, sizes)
    country = country or _commonest(findings, lambda found: found.country) or country_of(findings[0].zone)
    parts = [(kept,) for found, kept in zip(findings, read, strict=True) if len(found.keys)]
    is_one = len(parts) == 1 and len(keys) <= group_people
    work = partial(_on_grid, cell_m, span, country, group_people, np.sort(keys)[sample_people - 1])
    gridded, groups = [], []
    for some, kept in workers.keep(work, parts, "Placing people in slots", is_small=is_one):
        gridded += some
        groups += kept
    volume = np.sum([group.observed for group in gridded], 0)
    sample = replace(joined([group.sample for group in gridded]), summary=summary)
    sample = sample.cut_at(cut_off_of(volume, span, summary))
    _suggest_finer_grid(pl.concat(group.cell_slots for group in gridded), len(keys), cell_m, summary)
    summary.announce()
    return Groups(workers, groups, sample, len(keys), volume.sum(1), sum(found.rows_asked for found in findings))


@dataclass(frozen=True)
class _Cleaning:
    adapter: Adapter | None
    slots: int
    tz: str | None
    date_format: str | None


@dataclass(frozen=True)
class _Gridded:
    """What is needed of one group's timelines to settle things for everyone."""

    observed: Array
    """[day, slot] people."""
    cell_slots: pl.DataFrame
    sample: Timelines


@dataclass(frozen=True)
class _Findings:
    """What one group's records say towards the choices that hold for everyone."""

    summary: Summary
    keys: Array
    volume: Volume
    zone: str | None
    place: str | None
    country: str | None
    """The time zone and the country at the coordinates."""
    rows_asked: int


def _cleaned_groups(
    rows: list[list[Kept]], workers: Workers, summary: Summary, cleaning: _Cleaning
) -> tuple[Sequence[_Findings], list[Kept]]:
    work = partial(_clean, Summary(summary.source, columns=summary.columns), cleaning)
    parts = [(group,) for group in rows]
    findings, kept = zip(*workers.keep(work, parts, "Cleaning", is_small=len(rows) == 1), strict=True)
    zones = {found.zone for found in findings if len(found.keys)}
    if len(zones) > 1:
        place = None if None in zones else _commonest(findings, lambda found: found.place)
        if place is None:
            raise InputError(f"In {summary.source}, the times differ in their zone, or some have none; give tz (--tz).")
        del kept
        return _cleaned_groups(rows, workers, summary, replace(cleaning, tz=place))
    summary.columns = findings[0].summary.columns
    for found in findings:
        summary.add(found.summary)
    return findings, [records for (records,) in kept]


def _clean(read: Summary, cleaning: _Cleaning, rows: list[pl.DataFrame]) -> tuple[_Findings, list[Records]]:
    summary = Summary(read.source, columns=dict(read.columns))
    records = cleaned(rows, cleaning.adapter, summary, cleaning.tz, cleaning.date_format)
    place, country = (at(records.y, records.x) if records.geographic else None for at in (zone_at, country_at))
    rows_asked = records.exporter.rows_asked if records.exporter else 0
    keys, volume = text_keys(records.people), volume_of(records, cleaning.slots)
    return _Findings(records.summary, keys, volume, records.zone, place, country, rows_asked), [records]


def _commonest(findings: Sequence[_Findings], vote_of: Callable[[_Findings], str | None]) -> str | None:
    votes: Counter[str] = Counter()
    for found in findings:
        if name := vote_of(found):
            votes[name] += int(found.volume.rows.sum())
    return max(sorted(votes), key=votes.__getitem__, default=None)


def _people_that_fit(people: int, span: Span, sizes: Sizes | None) -> tuple[int, int]:
    """In a group, and in the sample."""
    if sizes is None and people * span.days * span.slots > MAX_SLOTS:
        raise InputError(
            f"{people:,} people from {span.first_day} to {span.last_day} at {span.slots} slots a day pass the limit of "
            f"{MAX_SLOTS:,} slots in memory; give fewer days or people, or longer slots. "
            "`citycast people forecast` has no such limit."
        )
    if sizes is None:
        return sys.maxsize, people
    in_group = sizes.slots // ((span.days + sizes.spare_days) * span.slots)
    return max(in_group, 1), int(np.clip(sizes.sample_slots // (span.days * span.slots), 1, people))


def _on_grid(
    cell_m: float, span: Span, country: str | None, most_people: int, last_sampled_key: int, records: Records
) -> tuple[list[_Gridded], Iterator[Timelines]]:
    """The list, which says of each group what is needed of everyone, is filled as the groups are made."""
    about = []

    def groups() -> Iterator[Timelines]:
        for some in records.split(most_people):
            group = replace(slotted(some, Grid(cell_m, records.geographic), span), country=country)
            cell_slots = group.sightings.group_by("cell").agg(pl.col("slots").sum())
            about.append(_Gridded(group.observed.sum(0), cell_slots, group.take(group.keys <= last_sampled_key)))
            yield group

    return about, groups()


def _suggest_finer_grid(cell_slots: pl.DataFrame, people: int, cell_m: float, summary: Summary) -> None:
    slots = cell_slots.group_by("cell").sum()["slots"].to_numpy()
    # One person's home rightly holds most of their time.
    if slots.max() > CROWDED_CELL_SHARE * slots.sum() and (people > 1 or len(slots) == 1):
        finer = max(cell_m / 4, MIN_CELL_M)
        summary.warn(
            f"One cell holds {slots.max() / slots.sum():.0%} of the data, so moves within it are not seen; "
            f"try a finer grid, such as cell_m={finer:g} (--cell-m {finer:g})."
        )
