"""Fitting a model, and what it forecasts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self, TypeAlias, TypedDict, TypeVar, Unpack, cast, overload

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.display import html_summary
from citycast.errors import InputError, require_between
from citycast.learning.abilities import Saveable
from citycast.learning.choice import Options
from citycast.messages import counted, log
from citycast.people.models import CATALOGUE, DEFAULT
from citycast.people.models.analog_days import AnalogDays
from citycast.people.models.being_seen import chance_of_being_seen
from citycast.people.models.protocol import MayReplay, Model, Prediction
from citycast.people.reading import yjmob
from citycast.people.slots.timelines import Timelines
from citycast.space.grid import NO_CELL
from citycast.space.zones import ZoneChoice
from citycast.tables.sources import Source

if TYPE_CHECKING:
    from citycast.people.models.mstdp.settings import Settings

DAYS_AHEAD = 7
MAX_DAYS_AHEAD = 15
"""Two weeks, and the 15 days that YJMob's challenges hide."""
MAX_DAYS_SKIPPED = 366
SAMPLED_PERSON_DAYS, DRAWN_FUTURES = 240_000, (10, 50)
COUNTED_PERSON_DAYS, FUTURES_WITH_REPLAYS = 960_000, (20, 60)
"""A replayed day costs nothing to draw, and every past day is wanted."""
MAX_SAMPLES = 1000

ModelChoice: TypeAlias = str | Path | Model | type
"""A built-in name, a saved folder, `module:Class`, a class, or a model."""
Own = TypeVar("Own", bound=Model)


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """Tables have a row for each person and slot, by person and time. Times are the local wall clock."""

    past: Timelines
    """The people who are forecast, up to the start."""
    days: int
    prediction: Prediction
    chance_seen: Array
    """float32 [person, day]: the chance that the person's records will show them on that day."""
    replays: bool = False
    """Whether the city's futures replay past days too."""

    def __repr__(self) -> str:
        people = counted(len(self.past.people), "person", "people")
        return f"Forecast({people}, {counted(self.days, 'day')} from {self.start:%Y-%m-%d})"

    def _repr_html_(self) -> str:
        """No best guesses are shown, since some models take long to make them."""
        facts = {
            "People": f"{len(self.past.people):,}, about {self.chance_seen.sum(0).mean():,.0f} of them seen each day",
            "Days": f"{self.days}, from {self.start:%Y-%m-%d}",
            "Grid": f"{self.past.grid.cell_m:g} m cells and {self.past.slot_minutes}-minute slots",
            "Tables": "best() for each slot's best guess, sample() for one plausible future",
        }
        return html_summary("Forecast", facts)

    @property
    def start(self) -> datetime:
        return datetime.combine(self.past.date_of(self.past.days), time())

    def best(self) -> pl.DataFrame:
        """`person`, `time`, `cell`, `lat`, `lon` (or `x`, `y`), `probability`, `present`: each slot's best guess.

        `present` is the chance that the person is seen at all that day, and `probability` that the cell is then right.
        Best guesses make far too few trips; count trips with `people.od`.
        """
        cells, probability = self.best_cells
        present = np.broadcast_to(self.chance_seen[..., None], cells.shape)
        return self.past.slot_table(cells, self.past.days, probability=probability, present=present)

    def city_samples(self, samples: int | None = None) -> Iterator[pl.DataFrame]:
        """The whole futures that `people.od` and `people.presence` average, each with the columns of `sample`.

        A person has rows only on the days when they are counted. Past visitors and newcomers stand in for future ones,
        and a day may be one that the person really had, so these are as private as the records.
        """
        analogs = self.analog_days(samples)
        for future, sources in enumerate(analogs.sources):
            is_counted = np.asarray(self.past.observed[:, sources].any(2))[..., None]
            yield self.past.slot_table(np.where(is_counted, self.city_cells(analogs, future), NO_CELL), self.past.days)

    def analog_days(self, samples: int | None = None) -> AnalogDays:
        futures = futures_for(len(self.past.people) * self.days, samples, replays=self.replays)
        return AnalogDays.of(self.past, self.days, futures, replays=self.replays)

    def city_cells(self, analogs: AnalogDays, future: int) -> Array:
        """[person, day, slot] of one future of the city. Only the days of those who are counted mean anything."""
        is_drawn = future < analogs.drawn
        if not is_drawn.any():
            return self.past.cells[:, analogs.sources[future]]
        cells = self.sample_cells(future)
        return (
            cells if is_drawn.all() else np.where(is_drawn[:, None], cells, self.past.cells[:, analogs.sources[future]])
        )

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


class SaveableModel(Model, Saveable, Protocol):
    """Every built-in model is one."""


class ModelSettings(TypedDict, total=False):
    """The built-in models' settings that `fit` also takes as keywords. `routine` has `places`, and `mstdp` has all."""

    places: Source
    preset: "str | Settings"
    heads: int
    duration_weight: float
    zones: ZoneChoice
    learning_rate: float
    max_steps: int
    draws: int
    checkpoint: str | Path
    seed: int


@overload
def fit(
    timelines: Timelines,
    model: str | Path = DEFAULT,
    *,
    options: Options | None = None,
    max_minutes: float | None = None,
    **settings: Unpack[ModelSettings],
) -> SaveableModel: ...
@overload
def fit(
    timelines: Timelines,
    model: Own | type[Own],
    *,
    options: Options | None = None,
    max_minutes: float | None = None,
    **settings: Unpack[ModelSettings],
) -> Own: ...
def fit(
    timelines: Timelines,
    model: ModelChoice = DEFAULT,
    *,
    options: Options | None = None,
    max_minutes: float | None = None,
    **settings: Unpack[ModelSettings],
) -> Model:
    """The model, fitted on the well-covered days; `model.save(folder)` keeps it.

    `options` are the model's own settings, which go to its class. Those of the built-in models may also be keywords.
    """
    require_timelines(timelines)
    if max_minutes is not None:
        require_between("max_minutes", max_minutes, 0, 10**6)
    chosen = CATALOGUE.choose(model, {**(options or {}), **settings} if settings else options).model
    chosen.fit(timelines.before(timelines.covered_days), max_minutes)
    return chosen


def load(folder: str | Path) -> SaveableModel:
    """The model that `save` wrote there."""
    return cast(SaveableModel, CATALOGUE.load(folder))


def forecast(
    timelines: Timelines,
    *,
    days: int = DAYS_AHEAD,
    model: ModelChoice | None = None,
    options: Options | None = None,
    start: date | str | None = None,
) -> Forecast:
    """Forecast from the midnight after the well-covered data, or from `start`, before which alone data is used.

    A model given by name or class takes `options` as its settings. It is first fitted on that data, unless it is ready
    as it is, like the default.
    """
    require_timelines(timelines)
    require_days(days)
    origin, chosen = Origin.of(timelines, start), CATALOGUE.choose(DEFAULT if model is None else model, options)
    made = forecast_from(timelines, origin, chosen.model, days, fits_first=chosen.needs_fitting)
    if made is None:
        raise InputError("These timelines hold nobody to forecast; take at least one person who was seen.")
    announce_unknown(len(timelines.people) - len(made.past.people))
    return made


@dataclass(frozen=True)
class Origin:
    """Where a forecast begins. It is settled once for everyone, however they are partitioned."""

    day: int
    """Of the timelines."""
    is_chosen: bool
    """By the user, as `start`."""
    anyone_seen: Array
    """bool [day] before it."""

    @classmethod
    def of(cls, timelines: Timelines, start: date | str | None, anyone_seen: Array | None = None) -> Self:
        """Where `timelines` are a sample, `anyone_seen` [day] is of everyone."""
        day = timelines.covered_days if start is None else _day_of(start, timelines)
        if anyone_seen is None:
            anyone_seen = np.asarray(timelines.observed[:, :day].any(0)).sum(1) > 0
        return cls(day, start is not None, anyone_seen[:day])


def forecast_from(
    timelines: Timelines, origin: Origin, model: Model, days: int, *, fits_first: bool = False
) -> Forecast | None:
    """The forecast of everyone, or of one partition. None where nobody in it was seen before a chosen start."""
    past = timelines.before(origin.day)
    is_known = past.seen_before(origin.day)
    if origin.is_chosen:
        past = past.take(is_known)
    elif not is_known.all():
        past = _with_stragglers(past, np.flatnonzero(~is_known))
    if past.people.is_empty():
        return None
    if fits_first:
        model.fit(past, None)
    chance_seen = chance_of_being_seen(past, int(days), origin.anyone_seen)
    return Forecast(past, int(days), model.predict(past, int(days)), chance_seen, replays_past_days(model))


def replays_past_days(model: Model) -> bool:
    return isinstance(model, MayReplay) and bool(model.replays_past_days)


def futures_for(person_days: int, samples: int | None, *, replays: bool) -> int:
    require_samples(samples)
    affordable = np.clip(SAMPLED_PERSON_DAYS // max(person_days, 1), *DRAWN_FUTURES)
    if replays:
        affordable = np.clip(COUNTED_PERSON_DAYS // max(person_days, 1), *FUTURES_WITH_REPLAYS)
    # A model may balance its futures in pairs, as `routine` does.
    return int(affordable + affordable % 2 if samples is None else samples)


def require_samples(samples: int | None) -> None:
    if samples is not None:
        require_between("samples", samples, 1, MAX_SAMPLES)


def announce_unknown(people: int) -> None:
    if people:
        log.info("People first seen after the start are not forecast: %d", people)


def _day_of(start: date | str, timelines: Timelines) -> int:
    if (day := timelines.day_starting(start)) is None:
        raise InputError(f"start is {str(start)!r}, but forecasts of people start at a local midnight; give a date.")
    if not 1 <= day <= timelines.days + MAX_DAYS_SKIPPED or not timelines.observed[:, :day].any():
        raise InputError(
            f"start is {timelines.date_of(day)}, but the data runs from {timelines.first_day} to "
            f"{timelines.date_of(timelines.days - 1)}; give a day after its first, and within a year of its last."
        )
    return day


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


def _with_stragglers(past: Timelines, stragglers: Array) -> Timelines:
    """Everyone is forecast: someone seen only outside the covered days counts as just seen in their main cell."""
    seen = past.sightings.filter(pl.col("person").is_in(stragglers.tolist()))
    main = seen.sort("slots", "cell", descending=True).unique("person", keep="first").sort("person")
    cells, observed = past.cells.copy(), past.observed.copy()
    cells[stragglers, -1], observed[stragglers, -1, -1] = main["cell"].to_numpy()[:, None], True
    return replace(past, cells=cells, observed=observed)
