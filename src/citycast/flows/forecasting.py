"""`fit` and `forecast`: the same for every model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Protocol, TypeAlias, TypedDict, TypeVar, Unpack, cast, overload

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
from citycast.learning.abilities import Saveable
from citycast.learning.choice import Chosen, Options
from citycast.messages import log
from citycast.space.zones import ZoneChoice
from citycast.tables.columns import listed
from citycast.tables.durations import Duration, spelled
from citycast.tables.keywords import require_known
from citycast.tables.sources import Source

HORIZON = 12
MOST_ROWS = 300_000_000
ModelChoice: TypeAlias = str | Path | Model | type
"""A built-in name, a saved folder, `module:Class`, or a model."""
Sets: TypeAlias = Source | Counts | Mapping[str, Source | Counts]
"""One set of counts, or several by name, such as cities or modes."""
Own = TypeVar("Own", bound=Model)


class SaveableModel(Model, Saveable, Protocol):
    """What every built-in model is: `save(folder)` keeps it, and `load` opens it again."""


class TableReading(TypedDict, total=False):
    """The options of `read`, but for `areas`."""

    zones: ZoneChoice
    step: Duration | None
    by: str | None
    features: Sequence[str] | None
    tz: str | None
    country: str | None
    subject: str | None
    date_format: str | None
    columns: Mapping[str, str] | None


class Reading(TableReading, total=False):
    """The options of `read`."""

    areas: Source | None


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
    options: Options | None = None,
    max_age: Duration | None = None,
    scheduler: Scheduler = None,
    **reading: Unpack[TableReading],
) -> pl.DataFrame:
    """`area`, `time`, `feature`, `mean`, `q10`, `q50`, `q90`, `p_any`; by area, feature and time.

    `counts` is anything that `read` takes, with its options: counts, trips or events. `horizon` is a number of steps
    or a length such as `"24h"`. The forecast begins where the data ends, or at `start`, and uses nothing later.
    Means add up across areas and steps; quantiles do not. Retired areas are reported, and have no rows.
    Data that ended longer than `max_age` ago is refused. With a Dask `scheduler` or client, its workers run the model.

    `options` are the model's own settings. A model given by name or class is first fitted on the counts, unless it is
    ready as it is, like the default.
    """
    require_known(reading, TableReading, forecast, "flows.forecast")
    chosen = CATALOGUE.choose(model, options)
    found = read(counts, areas=areas, **reading)
    if max_age is not None:
        require_fresh(found, max_age)
    return area_forecast(found, horizon, chosen, start, scheduler).table


@overload
def fit(
    counts: Sets,
    model: str | Path = DEFAULT,
    *,
    options: Options | None = None,
    horizon: int | Duration = HORIZON,
    max_minutes: float | None = None,
    **reading: Unpack[Reading],
) -> SaveableModel: ...
@overload
def fit(
    counts: Sets,
    model: Own | type[Own],
    *,
    options: Options | None = None,
    horizon: int | Duration = HORIZON,
    max_minutes: float | None = None,
    **reading: Unpack[Reading],
) -> Own: ...
def fit(
    counts: Sets,
    model: ModelChoice = DEFAULT,
    *,
    options: Options | None = None,
    horizon: int | Duration = HORIZON,
    max_minutes: float | None = None,
    **reading: Unpack[Reading],
) -> Model:
    """The fitted model; `model.save(folder)` keeps it. `analog` keeps its tuning only if that validates better.

    `counts` may map names to several sets, such as cities or modes. `options` are the model's own settings, and the
    other keywords are those of `read`.
    """
    require_known(reading, Reading, fit, "flows.fit")
    chosen = CATALOGUE.choose(model, options).model
    require_minutes(max_minutes)
    sets = read_sets(counts, reading)
    chosen.fit(sets, sets[0].clock.horizon(horizon), max_minutes)
    return chosen


def load(folder: str | Path) -> SaveableModel:
    """The model that `save` wrote there."""
    return cast(SaveableModel, CATALOGUE.load(folder))


def read_sets(counts: Sets, reading: Reading) -> list[Counts]:
    if isinstance(counts, Mapping) and not counts:
        raise InputError("There are no sets to learn from; give a table, or names with a table each.")
    return [read(source, **reading) for source in (counts.values() if isinstance(counts, Mapping) else [counts])]


def require_minutes(max_minutes: float | None) -> None:
    if max_minutes is not None:
        require_between("max_minutes", max_minutes, 0, 100_000)


def area_forecast(
    counts: Counts,
    horizon: int | Duration,
    chosen: Chosen[Model],
    start: str | date | None,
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
    if not past.country:
        past.summary.warn(
            "No public holidays were applied, because the country is not known; give --country (country= in Python), "
            "with a code such as US."
        )
        log.warning("%s", past.summary.warnings[-1])
    if chosen.needs_fitting:
        chosen.model.fit([past], steps, None)
    past, live = past.of_areas(has_rows), live[has_rows]

    times = clock.real_times(first, steps, from_microsecond=past.next_microsecond if start is None else None)
    ahead = (clock.steps_at(times) - past.steps).clip(0)
    origin = Origin(past, int(ahead.max()) + 1)
    prediction = origin.predict(chosen.model, scheduler)
    _announce_zeros(origin)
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


@dataclass(frozen=True)
class Origin:
    """The moment after `past`. Forecasts and backtests both ask a model here, so that what is scored is what is got."""

    past: Counts
    horizon: int

    @cached_property
    def live(self) -> Array:
        """[area, feature]: the series that are forecast."""
        return self.past.live_series()

    @cached_property
    def is_shut(self) -> Array:
        """[area, feature, step ahead]: the times of the week at which a series has never had a count."""
        clock, steps = self.past.clock, self.past.steps + np.arange(self.horizon)
        return np.concatenate(
            [
                never_recorded(block, clock, steps)
                if np.isnan(block[:, :, -7 * clock.steps_a_day :]).any()
                else np.zeros((*block.shape[:2], len(steps)), bool)
                for block in blocks(self.past.values)
            ]
        )

    def predict(self, model: Model, scheduler: Scheduler = None) -> Prediction:
        """With zeros where `is_shut`, since a model that has only seen weekdays would give Saturday their counts."""
        is_shut = self.is_shut
        prediction = _checked_prediction(model, self.past, self.horizon, self.live, scheduler)
        if not is_shut.any():
            return prediction
        given = {name: values for name, values in vars(prediction).items() if values is not None}
        return Prediction(**{name: np.where(is_shut, 0, values) for name, values in given.items()})


def _announce_zeros(origin: Origin) -> None:
    past, is_shut = origin.past, origin.is_shut
    if is_shut.any():
        first = past.clock.time_of(past.steps + int(is_shut.any((0, 1)).argmax()))
        past.summary.warn(
            f"{is_shut.any((1, 2)).sum():,} of the areas never have a count on some weekdays or at some hours, such as "
            f"{first:%A %H:%M}; those steps are forecast as 0."
        )
        log.warning("%s", past.summary.warnings[-1])


def _checked_prediction(model: Model, past: Counts, horizon: int, wanted: Array, scheduler: Scheduler) -> Prediction:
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
