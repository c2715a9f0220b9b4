"""The panel of what an analysis is about: observed or forecast days, in memory or in groups with the workers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.cluster import Deferred, Kept
from citycast.errors import InputError, require_between
from citycast.messages import log
from citycast.people.analysis.attendance import Attendance, on_forecast_days, on_observed_days
from citycast.people.analysis.panel import Panel, Partition
from citycast.people.forecasting import Forecast, Origin, announce_unknown, forecast_from
from citycast.people.models.protocol import Model
from citycast.people.slots.building import Groups, Sizes
from citycast.people.slots.timelines import SILENT_DAYS, Timelines

Subject: TypeAlias = Forecast | Timelines | Panel
"""A forecast or timelines. The commands give a panel, whose futures have been drawn."""

SAMPLED_PERSON_DAYS = 240_000
FEWEST_SAMPLES, MOST_SAMPLES, MAX_SAMPLES = 10, 50, 1000
SPARE_DAYS_PER_DAY = 5
"""A day of forecast takes about as much memory as this many days of the past."""
MOST_SLOTS_OF_FUTURES_IN_MEMORY = 30_000_000

Tables = TypeVar("Tables")


@dataclass(frozen=True)
class Output(Generic[Tables]):
    """What is wanted of each group's forecast, which is gone once its futures are drawn."""

    tables_of: Callable[[Forecast], Tables]
    """This runs on the workers."""
    write: Callable[[Tables], None]


def panel_of(subject: Subject, samples: int | None = None) -> Panel:
    """A forecast's futures are drawn only as they are counted."""
    if isinstance(subject, Panel):
        return subject
    if isinstance(subject, Forecast):
        past, seeds = subject.past, range(_futures_for(int(subject.is_active.sum()) * subject.days, samples))
        partition = Partition.of(past, [Deferred(subject.sample_cells, seed) for seed in seeds])
        return _ahead(past, [partition], Attendance.of(past, subject.is_active), subject.days)
    if not isinstance(subject, Timelines):
        raise InputError(
            f"This takes a forecast or timelines, not a {type(subject).__name__}; call people.timelines(records) first."
        )
    return _observed(subject, [Partition.of(subject, [subject.cells])], Attendance.of(subject, subject.is_active))


def announced_panel(subject: Subject, samples: int | None = None) -> Panel:
    """`panel_of`, saying whom it leaves out and how much of it was filled in."""
    panel = panel_of(subject, samples)
    if silent := int((~panel.attendance.is_active).sum()):
        log.warning("People silent for %d days or more are left out: %s", SILENT_DAYS, f"{silent:,}")
    if not panel.is_forecast:
        log.info(
            "Counting the days on which each person was seen; %.0f%% of their slots are filled in",
            100 * panel.filled_share,
        )
    return panel


def observed_panel(groups: Groups) -> Panel:
    """`panel_of` everyone's timelines."""
    work = partial(_observe, groups.volume[: groups.sample.covered_days] > 0)
    partitions, attendance = _gathered(groups.keep(work, "Finding who is active", is_small=len(groups.kept) == 1))
    partitions = [replace(one, futures=[one.past]) for one in partitions]
    return replace(_observed(groups.sample, partitions, attendance), workers=groups.workers)


def forecast_panel(
    groups: Groups,
    origin: Origin,
    past: Timelines,
    model: Model,
    days: int,
    samples: int | None = None,
    output: Output[Any] | None = None,
) -> Panel:
    """`panel_of` everyone's forecast, whose futures are drawn once and left with the workers. `past` is a sample's."""
    active = sum(groups.map(partial(_active, origin.anyone_seen), "Finding who is active"))
    futures = _futures_for(active * days, samples)
    is_small = len(groups.kept) == 1 and groups.people * days * past.slots * futures <= MOST_SLOTS_OF_FUTURES_IN_MEMORY
    work = partial(_forecast, origin, model, days, futures, output.tables_of if output else None)
    partitions, attendance = _gathered(groups.keep(work, "Forecasting groups", is_small=is_small), output)
    announce_unknown(groups.people - len(attendance.is_active))
    return replace(_ahead(past, partitions, attendance, days), workers=groups.workers)


def sizes_for(days: int) -> Sizes:
    """Groups that leave room for a forecast of so many days."""
    return Sizes(spare_days=SPARE_DAYS_PER_DAY * days)


def require_samples(samples: int | None) -> None:
    if samples is not None:
        require_between("samples", samples, 1, MAX_SAMPLES)


def _futures_for(person_days: int, samples: int | None) -> int:
    require_samples(samples)
    affordable = int(np.clip(SAMPLED_PERSON_DAYS // max(person_days, 1), FEWEST_SAMPLES, MOST_SAMPLES))
    # A model may balance its futures in pairs, as `routine` does.
    return affordable + affordable % 2 if samples is None else int(samples)


def _observed(timelines: Timelines, partitions: list[Partition], attendance: Attendance) -> Panel:
    return Panel(timelines, partitions, attendance, timelines.first_day, on_observed_days(attendance, timelines))


def _ahead(past: Timelines, partitions: list[Partition], attendance: Attendance, days: int) -> Panel:
    counted = on_forecast_days(attendance, days)
    return Panel(past, partitions, attendance, past.date_of(past.days), counted, is_forecast=True)


@dataclass(frozen=True)
class _Group:
    """What comes back of a group, while its days stay with the workers."""

    people: pl.Series
    attendance: Attendance
    tables: Any = None


def _active(anyone_seen: Array, group: Timelines) -> int:
    return int(group.seen_lately(anyone_seen).sum())


def _observe(anyone_seen: Array, group: Timelines) -> tuple[_Group, Iterator[Any]]:
    return _Group(group.people, Attendance.of(group, group.seen_lately(anyone_seen))), _to_keep(group, ())


def _forecast(
    origin: Origin, model: Model, days: int, futures: int, tables_of: Callable[[Forecast], Any] | None, group: Timelines
) -> tuple[_Group | None, Iterable[Any]]:
    forecast = forecast_from(group, origin, model, days)
    if forecast is None:
        return None, ()
    past, tables = forecast.past, tables_of(forecast) if tables_of else None
    made = _Group(past.people, Attendance.of(past, forecast.is_active), tables)
    return made, _to_keep(past, map(forecast.sample_cells, range(futures)))


def _to_keep(past: Timelines, futures: Iterable[Array]) -> Iterator[Any]:
    """One at a time, as `_gathered` takes them."""
    yield replace(past, cells=past.cells[:, :0].copy(), observed=past.observed[:, :0].copy(), exporter=None)
    yield past.homes
    yield past.cells
    yield from futures


def _gathered(
    groups: Iterable[tuple[_Group | None, list[Kept]]], output: Output[Any] | None = None
) -> tuple[list[Partition], Attendance]:
    partitions, attendances = [], []
    for group, kept in groups:
        if group is None:
            continue
        if output:
            output.write(group.tables)
        roster, homes, past, *futures = kept
        partitions.append(Partition(group.people, roster, homes, past, futures))
        attendances.append(group.attendance)
        del group  # Its tables would stay in memory while the next group is forecast.
    return partitions, Attendance.joined(attendances)
