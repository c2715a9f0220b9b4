"""Whom and which days an analysis covers. Observed timelines are a panel with one future: what happened."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time
from functools import cached_property
from typing import Protocol, TypeAlias

import numpy as np

from citycast.arrays import Array
from citycast.errors import InputError, require_between
from citycast.messages import log, progress
from citycast.people.analysis.accumulator import Accumulator
from citycast.people.analysis.zoning import Zoning
from citycast.people.forecasting import Forecast
from citycast.people.slots.timelines import SILENT_DAYS, Timelines

Subject: TypeAlias = Forecast | Timelines

SAMPLED_PERSON_DAYS = 240_000
FEWEST_SAMPLES, MOST_SAMPLES, MAX_SAMPLES = 10, 50, 1000
SLOTS_AT_A_TIME = 2_000_000


@dataclass(frozen=True)
class Visits:
    """Spells in one cell, by person and time, for some of the people of one future. Each day starts a new one."""

    person: Array
    day: Array
    slot: Array
    slots: Array
    """How long it lasts."""
    cell: Array
    weight: Array
    _zones: dict[Zoning, Array] = field(default_factory=dict)

    @cached_property
    def leaving(self) -> Array:
        """The visits that end in a trip, which goes to the next visit and departs in the last slot of this one."""
        return np.flatnonzero(self.slot[1:] > 0)

    @cached_property
    def day_starts(self) -> Array:
        return np.flatnonzero(self.slot == 0)

    def zones(self, zoning: Zoning) -> Array:
        if zoning not in self._zones:
            self._zones[zoning] = zoning.numbers(self.person, self.cell)
        return self._zones[zoning]


class Count(Protocol):
    accumulator: Accumulator
    recipe: "Recipe"
    """Makes an empty count like this one from a panel and, if it counts by zones, a zoning."""

    def add(self, visits: Visits) -> None: ...


Recipe: TypeAlias = Callable[..., Count]


@dataclass(frozen=True)
class Scaling:
    """To what a panel was scaled, and how far that stretched it."""

    residents: float
    thin_zones: int
    """On the median day, the zones with too few phones to stand for all their residents."""
    pooled_share: float
    """Of the residents, those for whom another zone's phones stand."""
    heaviest: float
    """The largest weight on any day, over that day's mean."""
    effective_share: float
    """Kish's effective sample size on the median day, over the people."""


@dataclass(frozen=True, eq=False)
class Panel:
    timelines: Timelines
    first_day: date
    counted: Array
    """bool [person, day]."""
    cells_of: Callable[[int], Array]
    """The [person, day, slot] cells of each future."""
    futures: int = 1
    is_forecast: bool = False
    weights: Array | None = None
    """[person, day] how many residents each stands for."""
    scaling: Scaling | None = None

    @property
    def days(self) -> int:
        return int(self.counted.shape[1])

    @cached_property
    def members(self) -> Array:
        """The positions of the people who count on some day."""
        return np.flatnonzero(self.counted.any(1))

    def homes(self, zoning: Zoning) -> Array:
        """The number of each member's home zone."""
        return zoning.homes(self.members)

    def times(self, minutes: Array) -> Array:
        """From minutes after the first midnight."""
        return np.asarray(np.datetime64(datetime.combine(self.first_day, time()), "us") + minutes.astype("m8[m]"))

    def visits(self, future: int) -> Iterator[Visits]:
        cells, slots = self.cells_of(future), self.timelines.slots
        step = max(SLOTS_AT_A_TIME // (self.days * slots), 1)
        for first in range(0, len(cells), step):
            person, day = np.nonzero(self.counted[first : first + step])
            person += first
            days = cells[person, day].reshape(-1)
            is_new = np.ones(len(days), bool)
            np.not_equal(days[1:], days[:-1], out=is_new[1:])
            is_new[::slots] = True
            starts = np.flatnonzero(is_new)
            row = starts // slots
            weight = np.ones(len(row)) if self.weights is None else self.weights[person, day][row]
            lengths = np.diff(starts, append=len(days))
            yield Visits(person[row], day[row], starts - row * slots, lengths, days[starts], weight)

    def count(self, counts: Sequence[Count], futures: int | None = None) -> None:
        """Each future, or each of the first `futures`, is drawn once, given to every count, and let go."""
        for future in progress(range(futures or self.futures), "Counting sampled futures"):
            for visits in self.visits(future):
                for count in counts:
                    count.add(visits)
            for count in counts:
                count.accumulator.end_future()


def futures_for(person_days: int, samples: int | None) -> int:
    if samples is None:
        affordable = int(np.clip(SAMPLED_PERSON_DAYS // max(person_days, 1), FEWEST_SAMPLES, MOST_SAMPLES))
        # A model may balance its futures in pairs, as `routine` does.
        samples = affordable + affordable % 2
    require_between("samples", samples, 1, MAX_SAMPLES)
    return int(samples)


def panel_of(subject: Subject, samples: int | None = None) -> Panel:
    """The active people of a forecast, or their whole days in timelines."""
    if isinstance(subject, Forecast):
        counted = np.broadcast_to(subject.is_active[:, None], (len(subject.is_active), subject.days))
        futures = futures_for(int(counted.sum()), samples)
        return Panel(subject.past, subject.start.date(), counted, subject.sample_cells, futures, True)
    if not isinstance(subject, Timelines):
        raise InputError(
            f"This takes a forecast or timelines, not a {type(subject).__name__}; call people.timelines(records) first."
        )
    days = min(subject.covered_days, subject.cut_off[0] if subject.cut_off else subject.days)
    if not days:
        raise InputError(f"The data stops within its first day, {subject.first_day}; give at least one whole day.")
    return Panel(
        subject, subject.first_day, subject.whole[:, :days] & subject.is_active[:, None], lambda _: subject.cells
    )


def filled_share(panel: Panel) -> float:
    """Of the slots that are counted in observed timelines, those that were filled in."""
    return unobserved_share(panel.timelines.observed[:, : panel.days].sum(2)[panel.counted], panel.timelines.slots)


def unobserved_share(observed: Array, slots: int) -> float:
    """From the `observed` slots of each person-day."""
    return float(1 - observed.mean() / slots) if len(observed) else 0.0


def announce_silent(is_active: Array) -> None:
    if not is_active.all():
        log.warning("People silent for %d days or more are left out: %s", SILENT_DAYS, f"{(~is_active).sum():,}")


def announced_panel(subject: Subject, samples: int | None) -> Panel:
    """`panel_of`, saying whom it leaves out and how much of it was filled in."""
    panel = panel_of(subject, samples)
    announce_silent(subject.is_active)
    if not panel.is_forecast:
        log.info(
            "Counting the days on which each person was seen; %.0f%% of their slots are filled in",
            100 * filled_share(panel),
        )
    return panel
