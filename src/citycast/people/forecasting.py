"""Fitting a model, and what it forecasts."""

from dataclasses import dataclass, replace
from datetime import date, datetime, time
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError, require_between
from citycast.messages import counted, log
from citycast.people.models import CATALOGUE, DEFAULT
from citycast.people.models.protocol import Model, Prediction
from citycast.people.reading import yjmob
from citycast.people.slots.timelines import Timelines
from citycast.space.calendars import in_zone
from citycast.tables.times import parse_times

DAYS_AHEAD = 7
MAX_DAYS_AHEAD = 15
"""Two weeks, and the 15 days that YJMob's challenges hide."""
MAX_DAYS_SKIPPED = 366

ModelChoice: TypeAlias = str | Path | Model | type
"""A built-in name, a saved folder, `module:Class`, a class, or a model."""


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """Tables have a row for each person and slot, by person and time. Times are the local wall clock."""

    past: Timelines
    """The people who are forecast, up to the start."""
    days: int
    prediction: Prediction
    is_active: Array
    """bool [person]: not silent for long, and so part of the aggregates."""

    def __repr__(self) -> str:
        people = counted(len(self.past.people), "person", "people")
        return f"Forecast({people}, {counted(self.days, 'day')} from {self.start:%Y-%m-%d})"

    @property
    def start(self) -> datetime:
        return datetime.combine(self.past.date_of(self.past.days), time())

    def best(self) -> pl.DataFrame:
        """`person`, `time`, `cell`, `lat`, `lon` (or `x`, `y`) and `probability`: the best guess for each slot.

        Best guesses make far too few trips; count trips on samples.
        """
        cells, probability = self.best_cells
        return self.past.slot_table(cells, self.past.days, probability=probability)

    def sample(self, seed: int = 0) -> pl.DataFrame:
        """`person`, `time`, `cell`, `lat`, `lon` (or `x`, `y`): one plausible, coherent future for everyone."""
        return self.past.slot_table(self.sample_cells(seed), self.past.days)

    @cached_property
    def best_cells(self) -> tuple[Array, Array]:
        """`best` as [person, day, slot] arrays of cells and probabilities."""
        cells, probability = self.prediction.best()
        return self._checked(cells), np.broadcast_to(probability, np.shape(cells)).astype(np.float32)

    def sample_cells(self, seed: int) -> Array:
        """`sample` as a [person, day, slot] array."""
        _require_whole("seed", seed, 0, 2**63 - 1)
        return self._checked(self.prediction.sample(int(seed)))

    def to_yjmob(self) -> pl.DataFrame:
        """The best guess as `uid,d,t,x,y`: the rows that the file marked 999 or, with none, every half-hour."""
        exporter = self.past.exporter
        if not isinstance(exporter, yjmob.Submission):
            raise InputError("Only records read from YJMob's layout (uid,d,t,x,y) can be written back in it.")
        rows = exporter.rows(self.best(), self.past.slot_minutes, only_asked=exporter.rows_asked > 0)
        exporter.announce_left_out(exporter.rows_asked - len(rows))
        return rows

    def _checked(self, cells: Array) -> Array:
        cells, shape = np.asarray(cells), (len(self.past.people), self.days, self.past.slots)
        if cells.shape != shape or cells.dtype.kind not in "iu" or cells.min() < 0:
            raise InputError(
                f"The model gave {cells.dtype} cells of shape {cells.shape}; "
                f"it must give a cell id in every slot of [person, day, slot] = {shape}."
            )
        return np.ascontiguousarray(cells, np.int64)


def fit(timelines: Timelines, *, model: ModelChoice = DEFAULT, max_minutes: float | None = None, **options: Any) -> Any:
    """Fit a model and return it; `options` go to its class. Built-in models have `save(folder)`."""
    require_timelines(timelines)
    if max_minutes is not None:
        require_between("max_minutes", max_minutes, 0, 10**6)
    chosen = CATALOGUE.resolve(model, **options)
    chosen.fit(timelines.before(timelines.covered_days), max_minutes)
    return chosen


def load(folder: str | Path) -> Any:
    """The model that `save` wrote there."""
    return CATALOGUE.load(folder)


def forecast(
    timelines: Timelines, *, days: int = DAYS_AHEAD, model: ModelChoice | None = None, start: date | str | None = None
) -> Forecast:
    """Forecast from the midnight after the well-covered data, or from `start`, before which alone data is used.

    A model given by name or class is first fitted on that data, unless it is ready as it is, like the default.
    """
    require_timelines(timelines)
    require_days(days)
    past = past_of(timelines, start)
    past, is_active = known_people(past, timelines, past.is_active, has_start=start is not None)
    announce_unknown(len(timelines.people) - len(past.people))
    chosen = CATALOGUE.resolve(DEFAULT if model is None else model)
    if is_unfitted(model) and not getattr(chosen, "is_ready", False):
        chosen.fit(past, None)
    return Forecast(past, int(days), chosen.predict(past, int(days)), is_active)


def known_people(
    past: Timelines, timelines: Timelines, is_active: Array, *, has_start: bool
) -> tuple[Timelines, Array]:
    """The `past` and `is_active` of the people who can be forecast."""
    is_known = past.seen_before(past.days)
    if has_start or is_known.all():
        return past.take(is_known), is_active[is_known]
    return _with_stragglers(past, timelines, np.flatnonzero(~is_known)), is_active


def announce_unknown(people: int) -> None:
    if people:
        log.info("People first seen after the start are not forecast: %d", people)


def is_unfitted(model: ModelChoice | None) -> bool:
    """A name or a class, as opposed to a saved folder or an object."""
    return isinstance(model, type) or (
        isinstance(model, str) and (model in CATALOGUE.classes or not Path(model).is_dir())
    )


def past_of(timelines: Timelines, start: date | str | None) -> Timelines:
    """The timelines up to where a forecast from `start` begins."""
    if start is None:
        return timelines.before(timelines.covered_days)
    moments = parse_times(pl.Series("start", [start]))
    if timelines.tz and moments.dtype != pl.Datetime("us"):
        moment = in_zone(moments, timelines.tz)[0]
    else:
        moment = start if isinstance(start, datetime) else moments[0]
    if moment is None or moment.time() != time():
        raise InputError(f"start is {str(start)!r}, but forecasts of people start at a local midnight; give a date.")
    day = (moment.date() - timelines.first_day).days
    if not 1 <= day <= timelines.days + MAX_DAYS_SKIPPED or not timelines.observed[:, :day].any():
        raise InputError(
            f"start is {moment.date()}, but the data runs from {timelines.first_day} to "
            f"{timelines.date_of(timelines.days - 1)}; give a day after its first, and within a year of its last."
        )
    return timelines.before(day)


def require_timelines(timelines: object) -> None:
    if not isinstance(timelines, Timelines):
        raise InputError(
            f"This takes timelines, not a {type(timelines).__name__}; call people.timelines(records) first."
        )


def require_days(days: int) -> None:
    _require_whole("days", days, 1, MAX_DAYS_AHEAD)


def _require_whole(name: str, value: int, low: int, high: int) -> None:
    if not isinstance(value, Integral):
        raise InputError(f"{name} is {value!r}; give a whole number.")
    require_between(name, value, low, high)


def _with_stragglers(past: Timelines, timelines: Timelines, stragglers: Array) -> Timelines:
    """Everyone is forecast: someone seen only outside the covered days counts as just seen in their main cell."""
    seen = timelines.sightings.filter(pl.col("person").is_in(stragglers.tolist()))
    main = seen.sort("slots", "cell", descending=True).unique("person", keep="first").sort("person")
    cells, observed = past.cells.copy(), past.observed.copy()
    cells[stragglers, -1], observed[stragglers, -1, -1] = main["cell"].to_numpy()[:, None], True
    return replace(past, cells=cells, observed=observed)
