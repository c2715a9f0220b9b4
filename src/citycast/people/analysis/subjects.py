"""The panel of what an analysis is about: observed or forecast days, in memory or in groups with the workers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.cluster import Deferred, Kept
from citycast.errors import InputError
from citycast.messages import log
from citycast.people.analysis.attendance import on_observed_days, slots_seen
from citycast.people.analysis.panel import Panel, Partition
from citycast.people.forecasting import (
    Forecast,
    Origin,
    announce_unknown,
    forecast_from,
    futures_for,
    replays_past_days,
)
from citycast.people.models.analog_days import AnalogDays
from citycast.people.models.protocol import Model
from citycast.people.slots.building import Groups, Sizes
from citycast.people.slots.timelines import Timelines

Subject: TypeAlias = Forecast | Timelines | Panel
"""A forecast or timelines. The commands give a panel, whose futures have been drawn."""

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
        past, analogs = subject.past, subject.analog_days(samples)
        futures = [Deferred(subject.city_cells, analogs, future) for future in range(len(analogs.sources))]
        return _ahead(past, [Partition.of(past, futures)], slots_seen(past), analogs)
    if not isinstance(subject, Timelines):
        raise InputError(
            f"This takes a forecast or timelines, not a {type(subject).__name__}; call people.timelines(records) first."
        )
    return _observed(subject, [Partition.of(subject, [subject.cells])], slots_seen(subject))


def announced_panel(subject: Subject, samples: int | None = None) -> Panel:
    """`panel_of`, saying how much of it was filled in."""
    panel = panel_of(subject, samples)
    if not panel.is_forecast:
        log.info(
            "Counting the days on which each person was seen; %.0f%% of their slots are filled in",
            100 * panel.filled_share,
        )
    return panel


def observed_panel(groups: Groups) -> Panel:
    """`panel_of` everyone's timelines."""
    partitions, seen = _gathered(groups.keep(_observe, "Finding who was seen", is_small=len(groups.kept) == 1))
    partitions = [replace(one, futures=[one.past]) for one in partitions]
    return replace(_observed(groups.sample, partitions, seen), workers=groups.workers)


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
    replays = replays_past_days(model)
    futures = futures_for(groups.people * days, samples, replays=replays)
    analogs = AnalogDays.of(past, days, futures, replays=replays)
    is_small = len(groups.kept) == 1 and groups.people * days * past.slots * futures <= MOST_SLOTS_OF_FUTURES_IN_MEMORY
    work = partial(_forecast, origin, model, analogs, output.tables_of if output else None)
    partitions, seen = _gathered(groups.keep(work, "Forecasting groups", is_small=is_small), output)
    announce_unknown(groups.people - len(seen))
    return replace(_ahead(past, partitions, seen, analogs), workers=groups.workers)


def sizes_for(days: int) -> Sizes:
    """Groups that leave room for a forecast of so many days."""
    return Sizes(spare_days=SPARE_DAYS_PER_DAY * days)


def _observed(timelines: Timelines, partitions: list[Partition], seen: Array) -> Panel:
    return Panel(timelines, partitions, seen, timelines.first_day, on_observed_days(seen, timelines))


def _ahead(past: Timelines, partitions: list[Partition], seen: Array, analogs: AnalogDays) -> Panel:
    counted = (seen != 0) & analogs.is_usable
    return Panel(past, partitions, seen, past.date_of(past.days), counted, is_forecast=True, analogs=analogs)


@dataclass(frozen=True)
class _Group:
    """What comes back of a group, while its days stay with the workers."""

    people: pl.Series
    seen: Array
    tables: Any = None


def _observe(group: Timelines) -> tuple[_Group, Iterator[Any]]:
    return _Group(group.people, slots_seen(group)), _to_keep(group, ())


def _forecast(
    origin: Origin, model: Model, analogs: AnalogDays, tables_of: Callable[[Forecast], Any] | None, group: Timelines
) -> tuple[_Group | None, Iterable[Any]]:
    forecast = forecast_from(group, origin, model, len(analogs.drawn))
    if forecast is None:
        return None, ()
    past, tables = forecast.past, tables_of(forecast) if tables_of else None
    futures = (forecast.city_cells(analogs, future) for future in range(len(analogs.sources)))
    return _Group(past.people, slots_seen(past), tables), _to_keep(past, futures)


def _to_keep(past: Timelines, futures: Iterable[Array]) -> Iterator[Any]:
    """One at a time, as `_gathered` takes them."""
    yield replace(past, cells=past.cells[:, :0].copy(), observed=past.observed[:, :0].copy(), exporter=None)
    yield past.homes
    yield past.cells
    yield from futures


def _gathered(
    groups: Iterable[tuple[_Group | None, list[Kept]]], output: Output[Any] | None = None
) -> tuple[list[Partition], Array]:
    partitions, seen = [], []
    for group, kept in groups:
        if group is None:
            continue
        if output:
            output.write(group.tables)
        roster, homes, past, *futures = kept
        partitions.append(Partition(group.people, roster, homes, past, futures))
        seen.append(group.seen)
        del group  # Its tables would stay in memory while the next group is forecast.
    return partitions, np.concatenate(seen)
