"""`fit` and `forecast`: the same for every model."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import date
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.cluster import Scheduler
from citycast.errors import InputError, require_between
from citycast.flows.counts import Counts, blocks
from citycast.flows.distributing import predict_on
from citycast.flows.models import CATALOGUE, DEFAULT
from citycast.flows.models.protocol import Model, Prediction
from citycast.flows.reading.opening_hours import never_recorded
from citycast.flows.reading.sources import read, require_fresh
from citycast.messages import log
from citycast.tables.columns import listed
from citycast.tables.durations import Duration, spelled
from citycast.tables.sources import Source

HORIZON = 12
MOST_ROWS = 300_000_000
ModelChoice: TypeAlias = str | Path | Model | type
"""A built-in name, a saved folder, `module:Class`, or a model."""


@dataclass(frozen=True)
class AreaForecast:
    """A forecast with what it was made from."""

    table: pl.DataFrame
    past: Counts
    retired: list[str]


def forecast(
    counts: Source | Counts,
    horizon: int | Duration = HORIZON,
    areas: Source | None = None,
    model: ModelChoice = DEFAULT,
    start: str | date | None = None,
    *,
    max_age: Duration | None = None,
    scheduler: Scheduler = None,
    **reading: Any,
) -> pl.DataFrame:
    """`area`, `time`, `feature`, `mean`, `q10`, `q50`, `q90`, `p_any`; by area, feature and time.

    `counts` is anything that `read` takes, with its options: counts, trips or events. `horizon` is a number of steps
    or a length such as `"24h"`. The forecast begins where the data ends, or at `start`, and uses nothing later.
    Means add up across areas and steps; quantiles do not. Retired areas are reported, and have no rows.
    Data that ended longer than `max_age` ago is refused. With a Dask `scheduler` or client, its workers run the model.
    """
    chosen = CATALOGUE.resolve(model)
    found = read(counts, areas=areas, **reading)
    if max_age is not None:
        require_fresh(found, max_age)
    return area_forecast(
        found, horizon, chosen, start, fit_first=needs_fitting(model, chosen), scheduler=scheduler
    ).table


def fit(
    counts: Source | Counts | Mapping[str, Source | Counts],
    model: ModelChoice = DEFAULT,
    *,
    horizon: int | Duration = HORIZON,
    max_minutes: float | None = None,
    options: Mapping[str, Any] | None = None,
    **reading: Any,
) -> Any:
    """The fitted model; `model.save(folder)` keeps it. `analog` keeps its tuning only if that validates better.

    `counts` may map names to several sets, such as cities or modes. `options` are the model's own.
    """
    chosen = CATALOGUE.resolve(model, **(options or {}))
    require_minutes(max_minutes)
    sets = read_sets(counts, reading)
    chosen.fit(sets, sets[0].clock.horizon(horizon), max_minutes)
    return chosen


def load(folder: str | Path) -> Any:
    return CATALOGUE.load(folder)


def read_sets(counts: Source | Counts | Mapping[str, Source | Counts], reading: Mapping[str, Any]) -> list[Counts]:
    if isinstance(counts, Mapping) and not counts:
        raise InputError("There are no sets to learn from; give a table, or names with a table each.")
    return [read(source, **reading) for source in (counts.values() if isinstance(counts, Mapping) else [counts])]


def require_minutes(max_minutes: float | None) -> None:
    if max_minutes is not None:
        require_between("max_minutes", max_minutes, 0, 100_000)


def needs_fitting(choice: ModelChoice, model: Model) -> bool:
    """An object or a saved folder is used as it is."""
    is_made = choice is model or (
        isinstance(choice, str | Path) and choice not in CATALOGUE.classes and Path(choice).is_dir()
    )
    return not is_made and not getattr(model, "is_ready", False)


def area_forecast(
    counts: Counts,
    horizon: int | Duration,
    model: Model,
    start: str | date | None,
    *,
    fit_first: bool,
    scheduler: Scheduler = None,
) -> AreaForecast:
    clock, steps = counts.clock, counts.clock.horizon(horizon)
    first = counts.steps if start is None else clock.step_beginning(start, "start")
    if first < 1 or first - counts.steps + steps > clock.most_steps_ahead:
        most = spelled(clock.most_steps_ahead * clock.step_minutes)
        raise InputError(
            f"start is {start!r}, and the data runs from {clock.time_of(0)} to {clock.time_of(counts.steps)}; start "
            f"within it, or so that the forecast ends at most {most} after it."
        )
    past = counts.between(0, first)
    live = past.live_series()
    if not live.any():
        raise InputError(f"No area has a count in the weeks before {clock.time_of(first)}; choose another start.")
    if live.sum() * steps > MOST_ROWS:
        raise InputError(f"{live.sum():,} series x {steps:,} steps are over {MOST_ROWS:,} rows; shorten the horizon.")
    has_rows = np.asarray(live.any(1))
    retired = past.areas["area"].filter(~has_rows).to_list()
    if retired:
        past.summary.warn(
            f"Retired or blank, and so not forecast: {len(retired):,} of the areas ({listed(retired, 10)})."
        )
        log.warning("%s", past.summary.warnings[-1])
    if fit_first:
        model.fit([past], steps, None)
    past, live = past.of_areas(has_rows), live[has_rows]

    times = clock.real_times(first, steps, from_microsecond=past.next_microsecond if start is None else None)
    ahead = (clock.steps_at(times) - past.steps).clip(0)
    prediction = predicted(model, past, int(ahead.max()) + 1, live, scheduler)
    prediction = _zero_when_never_recorded(prediction, past)
    area, feature = np.nonzero(live)
    table = {
        "area": past.areas["area"].gather(np.repeat(area, steps)),
        "time": times.gather(np.tile(np.arange(steps), len(area))),
        "feature": pl.Series(past.features).gather(np.repeat(feature, steps)),
    }
    for name, values in vars(prediction).items():
        table[name] = (
            pl.Series(values[live][:, ahead].ravel().astype(float))
            if values is not None
            else pl.Series(dtype=pl.Float64).clear(len(area) * steps)
        )
    return AreaForecast(pl.DataFrame(table), past, retired)


def _zero_when_never_recorded(prediction: Prediction, past: Counts) -> Prediction:
    """A model that has only seen weekdays would give Saturday a weekday's counts."""
    steps = past.steps + np.arange(prediction.mean.shape[2])
    is_shut = np.concatenate(
        [
            never_recorded(block, past.clock, steps)
            if np.isnan(block[:, :, -7 * past.clock.steps_a_day :]).any()
            else np.zeros((*block.shape[:2], len(steps)), bool)
            for block in blocks(past.values)
        ]
    )
    if not is_shut.any():
        return prediction
    past.summary.warn(
        f"{is_shut.any((1, 2)).sum():,} of the areas never have a count on some weekdays or at some hours, such as "
        f"{past.clock.time_of(int(steps[is_shut.any((0, 1))][0])):%A %H:%M}; those steps are forecast as 0."
    )
    log.warning("%s", past.summary.warnings[-1])
    given = {name: values for name, values in vars(prediction).items() if values is not None}
    return Prediction(**{name: np.where(is_shut, 0, values) for name, values in given.items()})


def predicted(model: Model, past: Counts, horizon: int, wanted: Array, scheduler: Scheduler = None) -> Prediction:
    """The model's prediction, checked for the series `wanted`, with nothing negative and its quantiles in order."""
    prediction = model.predict(past, horizon) if scheduler is None else predict_on(scheduler, model, past, horizon)
    name = type(model).__name__
    if not isinstance(prediction, Prediction):
        raise InputError(f"{name}.predict gave a {type(prediction).__name__}; it must give a flows.Prediction.")
    checked: dict[str, Array] = {}
    for part in (field.name for field in fields(Prediction) if getattr(prediction, field.name) is not None):
        values = np.asarray(getattr(prediction, part))
        if values.shape != (*wanted.shape, horizon):
            raise InputError(f"{name} gave {part} of shape {values.shape}; it must be {(*wanted.shape, horizon)}.")
        if not np.isfinite(values).all(-1)[wanted].all():
            raise InputError(f"{name} gave NaN or infinity in {part}; it must forecast every series that has a count.")
        checked[part] = values.clip(0, 1 if part == "p_any" else None)
    middle = checked.setdefault("q50", checked["mean"])
    checked |= {
        part: order(checked[part], middle)
        for part, order in (("q10", np.minimum), ("q90", np.maximum))
        if part in checked
    }
    return Prediction(**checked)
