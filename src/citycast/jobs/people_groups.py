"""Everyone's forecast, a group at a time: best guesses go to their files, and sampled futures stay with the workers."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.jobs.people_outputs import Choices
from citycast.people.analysis.crowd import Crowd, Group, roster_of
from citycast.people.analysis.panel import announce_silent, futures_for
from citycast.people.analysis.zoning import Zoning
from citycast.people.forecasting import Forecast, announce_unknown, known_people
from citycast.people.models.protocol import Model
from citycast.people.slots.building import Groups
from citycast.people.slots.timelines import Timelines
from citycast.space.zones import Zones
from citycast.tables.output import table_writer

YJMOB_FILE = "private/forecast_yjmob.csv"
SPARE_DAYS_PER_DAY = 5
"""A day of forecast takes about as much memory as this many days of the past."""
MOST_SLOTS_OF_FUTURES_IN_MEMORY = 30_000_000


@dataclass(frozen=True)
class _Plan:
    """What is the same for every group."""

    model: Model
    origin: int
    has_start: bool
    days: int
    futures: int
    cut_off: tuple[int, int] | None
    anyone_seen: Array
    has_marks: bool
    home_zones: Zones | None
    others: pl.DataFrame | None


@dataclass(frozen=True)
class _Made:
    best: pl.DataFrame
    yjmob: pl.DataFrame | None
    is_active: Array
    home_keys: Array
    observed: Array


def forecast_groups(
    groups: Groups, past: Timelines, has_start: bool, model: Model, days: int, choices: Choices, out: Path
) -> tuple[Crowd, Array]:
    """Forecast from the end of `past`, which is the sample's. Returns the crowd, and `recent_crowd`'s `observed`."""
    workers, parts, anyone_seen = groups.workers, [(kept,) for kept in groups.kept], groups.volume[: past.days] > 0
    active = sum(workers.map(partial(_active, anyone_seen), parts, "Finding who is active"))
    futures = futures_for(active * days, choices.samples)
    zoning = None if choices.population is None else Zoning(past, choices.zones)
    homes = (zoning.zones, zoning.others) if zoning else (None, None)
    plan = _Plan(model, past.days, has_start, days, futures, past.cut_off, anyone_seen, groups.rows_asked > 0, *homes)
    is_small = len(parts) == 1 and groups.people * days * past.slots * futures <= MOST_SLOTS_OF_FUTURES_IN_MEMORY
    members, people, yjmob_rows = [], [], 0
    with ExitStack() as files:
        write_best = files.enter_context(table_writer(out / "private/forecast.parquet", private=True))
        if past.exporter:
            write_yjmob = files.enter_context(table_writer(out / YJMOB_FILE, private=True))
        for made, kept in workers.keep(partial(_forecast, plan), parts, "Forecasting groups", is_small=is_small):
            if made is None:
                continue
            write_best(made.best)
            if made.yjmob is not None:
                write_yjmob(made.yjmob)
                yjmob_rows += len(made.yjmob)
            members.append(Group(len(made.is_active), kept[0], kept[1], kept[2:]))
            people.append((made.is_active, made.home_keys, made.observed))
            del made
    is_active, home_keys, observed = map(np.concatenate, zip(*people, strict=True))
    announce_unknown(groups.people - len(is_active))
    if past.exporter:
        past.exporter.announce_left_out(groups.rows_asked - yjmob_rows)
    announce_silent(is_active)
    counted = np.broadcast_to(is_active[:, None], (len(is_active), days))
    panel = (past, past.date_of(past.days), counted, futures, True)
    return Crowd(*panel, workers=workers, groups=members, home_keys=home_keys), observed


def _active(anyone_seen: Array, group: Timelines) -> int:
    return int(group.seen_lately(anyone_seen).sum())


def _forecast(plan: _Plan, group: Timelines) -> tuple[_Made | None, Iterator[Any]]:
    past = group.cut_at(plan.cut_off).before(plan.origin)
    past, is_active = known_people(past, group, past.seen_lately(plan.anyone_seen), has_start=plan.has_start)
    if past.people.is_empty():
        return None, iter(())
    forecast = Forecast(past, plan.days, plan.model.predict(past, plan.days), is_active)
    best, exporter = forecast.best(), past.exporter
    yjmob = exporter.rows(best, past.slot_minutes, only_asked=plan.has_marks) if exporter else None
    home_keys = np.empty(0, np.int64)
    if plan.home_zones:
        zoning = Zoning(past, plan.home_zones, others=plan.others)
        numbers = zoning.homes(np.arange(len(past.people)))
        home_keys = zoning.keys[numbers]
    whole_days = plan.cut_off[0] if plan.cut_off else past.days
    observed = (past.observed.sum(2, dtype=np.uint8) * past.whole)[:, :whole_days]
    made = _Made(best, yjmob, is_active, home_keys, observed)
    return made, chain([roster_of(past), past.cells], map(forecast.sample_cells, range(plan.futures)))
