"""The people and days that an analysis covers. Observed timelines are a panel with one future: what happened."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.cluster import Deferred, Kept, Workers, loaded
from citycast.messages import progress
from citycast.people.analysis.attendance import slots_seen
from citycast.people.analysis.counting import Mergeable, Recipe, add_to_all, visits_in
from citycast.people.analysis.zoning import Zoning
from citycast.people.models.analog_days import AnalogDays
from citycast.people.slots.timelines import Timelines
from citycast.space.zones import Zones

COUNTING = "Counting sampled futures"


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


@dataclass(frozen=True)
class TripRate:
    """What each counted trip stands for, besides its person's weight."""

    factor: float = 1.0
    spread: float = 0.0
    """The factor's standard error, as a share of it."""
    note: str = ""


@dataclass(frozen=True)
class Partition:
    """Some of a panel's people. What is kept is in memory, on disk, with a cluster's workers, or not yet drawn."""

    people: pl.Series
    roster: Kept
    """Their timelines, of which no days are needed."""
    homes: Kept
    """[person] cells."""
    past: Kept
    """[person, day, slot] cells, like each of the `futures`."""
    futures: Sequence[Kept]

    @classmethod
    def of(cls, timelines: Timelines, futures: Sequence[Kept]) -> Self:
        return cls(timelines.people, timelines, Deferred(getattr, timelines, "homes"), timelines.cells, futures)


@dataclass(frozen=True, eq=False)
class Panel:
    """Arrays by person are of everyone, partition after partition."""

    timelines: Timelines
    """Of everyone or, where they do not fit in memory, of a sample."""
    partitions: Sequence[Partition]
    seen: Array
    """As `slots_seen` gives it."""
    first_day: date
    counted: Array
    """bool [person, day]. With `analogs`, these are the past days whose people the futures take."""
    is_forecast: bool = False
    workers: Workers = field(default_factory=Workers)
    skipped_days: int = 0
    """Of the futures' cells, before `first_day`."""
    weights: Array | None = None
    """[person, day] how many residents each stands for, by a rule of `weights.py`."""
    scaling: Scaling | None = None
    analogs: AnalogDays | None = None
    trip_rate: TripRate = field(default_factory=TripRate)

    @classmethod
    def of(
        cls, timelines: Timelines, first_day: date, counted: Array, futures: Sequence[Array], is_forecast: bool = False
    ) -> Self:
        """The people of `timelines`, with `futures` that begin on `first_day`."""
        return cls(
            timelines, [Partition.of(timelines, futures)], slots_seen(timelines), first_day, counted, is_forecast
        )

    @property
    def days(self) -> int:
        return int(self._sources.shape[1])

    def by_future(self, by_column: Array) -> Array:
        """[future, day], from a figure for each column of `counted`."""
        return np.asarray(by_column[self._sources])

    @cached_property
    def people_by_day(self) -> Array:
        """[day] how many are counted, on average over the futures."""
        return np.asarray(self.by_future(self.counted.sum(0)).mean(0))

    @property
    def _sources(self) -> Array:
        return np.arange(self.counted.shape[1])[None] if self.analogs is None else self.analogs.sources

    @property
    def futures(self) -> int:
        return len(self.partitions[0].futures)

    @cached_property
    def members(self) -> Array:
        """The positions of the people who count on some day."""
        return np.flatnonzero(self.counted.any(1))

    @property
    def filled_share(self) -> float:
        """Of the slots that are counted on observed days, those that were filled in."""
        seen = self.seen[:, self.skipped_days :][:, : self.days][self.counted]
        return float(1 - seen.mean() / self.timelines.slots) if len(seen) else 0.0

    def times(self, minutes: Array) -> Array:
        """From minutes after the first midnight."""
        return np.asarray(np.datetime64(datetime.combine(self.first_day, time()), "us") + minutes.astype("m8[m]"))

    def homes(self, zoning: Zoning) -> Array:
        """The number of each member's home zone."""
        if self._is_at_hand:
            return zoning.numbers(self.members, loaded(self.partitions[0].homes)[self.members])
        parts = [(one.roster, one.homes, self.counted[rows].any(1)) for one, rows in self._with_rows()]
        keys = self.workers.map(partial(_home_keys, zoning.zones, zoning.others), parts, "Finding homes")
        return zoning.numbers_of_keys(np.concatenate(list(keys)))

    def count(self, counts: Sequence[Mergeable], futures: int | None = None) -> None:
        """Each future, or each of the first `futures`, is fetched or drawn once, given to every count, and let go.

        The partitions take turns within a future, since an interval needs each future's sum over them all.
        """
        if self._is_at_hand:
            for future in progress(range(futures or self.futures), COUNTING):
                self._add(counts, loaded(self.partitions[0].futures[future]), *self._people_of(future, slice(None)))
                for count in counts:
                    count.end_future()
            return
        parts = [
            (one.roster, one.homes, one.futures[future], *self._people_of(future, rows))
            for future in range(futures or self.futures)
            for one, rows in self._with_rows()
        ]
        work = _Counter.of(counts, self).subtotals
        for done, subtotals in enumerate(self.workers.map(work, parts, COUNTING), 1):
            for count, subtotal in zip(counts, subtotals, strict=True):
                count.merge(subtotal)
                if done % len(self.partitions) == 0:
                    count.end_future()

    def _add(self, counts: Sequence[Mergeable], cells: Array, counted: Array, weights: Array | None) -> None:
        for visits in visits_in(cells[:, self.skipped_days :], counted, weights):
            add_to_all(counts, visits)

    @cached_property
    def _is_at_hand(self) -> bool:
        """A zoning of `timelines` then knows everyone's spots, and there is nothing to merge."""
        is_alone = len(self.partitions) == 1 and not self.workers.is_cluster
        return is_alone and self.partitions[0].people.equals(self.timelines.people)

    def _with_rows(self) -> list[tuple[Partition, slice]]:
        edges = pairwise(np.cumsum([0, *(len(one.people) for one in self.partitions)]))
        return [(one, slice(first, stop)) for one, (first, stop) in zip(self.partitions, edges, strict=True)]

    def _people_of(self, future: int, rows: slice) -> tuple[Array, Array | None]:
        """[person, day] who is counted in that future, and their weights."""
        days = slice(None) if self.analogs is None else self.analogs.sources[future]
        return self.counted[rows, days], None if self.weights is None else self.weights[rows, days]


@dataclass(frozen=True)
class _Counter:
    """What travels to the partitions, to count each as a panel of its own."""

    recipes: Sequence[tuple[Recipe, Zones | None]]
    others: pl.DataFrame | None
    """As in `Zoning`."""
    first_day: date
    skipped_days: int
    trip_rate: TripRate

    @classmethod
    def of(cls, counts: Sequence[Mergeable], panel: Panel) -> Self:
        spots = (count.zoning.others for count in counts if count.zoning)
        others = next((found for found in spots if found is not None), None)
        recipes = [(count.recipe, count.zoning.zones if count.zoning else None) for count in counts]
        return cls(recipes, others, panel.first_day, panel.skipped_days, panel.trip_rate)

    def subtotals(
        self, roster: Timelines, homes: Array, cells: Array, counted: Array, weights: Array | None
    ) -> list[Any]:
        partition = Partition(roster.people, roster, homes, past=None, futures=[cells])
        panel = Panel(
            roster,
            [partition],
            slots_seen(roster),
            self.first_day,
            counted,
            skipped_days=self.skipped_days,
            weights=weights,
            trip_rate=self.trip_rate,
        )
        zonings = {zones: Zoning(roster, zones, others=self.others) for _, zones in self.recipes if zones}
        counts = [recipe(panel, zonings[zones]) if zones else recipe(panel) for recipe, zones in self.recipes]
        panel._add(counts, cells, counted, weights)
        return [count.subtotal() for count in counts]


def _home_keys(zones: Zones, others: pl.DataFrame | None, roster: Timelines, homes: Array, is_member: Array) -> Array:
    zoning = Zoning(roster, zones, others=others)
    numbers = zoning.numbers(np.flatnonzero(is_member), homes[is_member])
    return np.asarray(zoning.keys[numbers])
