"""What every analysis counts, people's visits, and what it counts them in."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, TypeAlias

import numpy as np

from citycast.arrays import Array
from citycast.people.analysis.accumulator import Accumulator, Share
from citycast.people.analysis.zoning import Zoning
from citycast.threads import in_threads

FEWEST_VISITS_FOR_THREADS = 10_000
SLOTS_AT_A_TIME = 2_000_000

Recipe: TypeAlias = Callable[..., "Mergeable"]
"""Makes an empty count from a panel and, if it counts by zones, a zoning."""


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


def visits_in(cells: Array, counted: Array, weights: Array | None) -> Iterator[Visits]:
    """Of the [person, day, slot] `cells` on the days that are `counted`, some people at a time."""
    slots = cells.shape[2]
    step = max(SLOTS_AT_A_TIME // (counted.shape[1] * slots), 1)
    for first in range(0, len(cells), step):
        person, day = np.nonzero(counted[first : first + step])
        person += first
        days = cells[person, day].reshape(-1)
        is_new = np.ones(len(days), bool)
        np.not_equal(days[1:], days[:-1], out=is_new[1:])
        is_new[::slots] = True
        starts = np.flatnonzero(is_new)
        row = starts // slots
        weight = np.ones(len(row)) if weights is None else weights[person, day][row]
        lengths = np.diff(starts, append=len(days))
        yield Visits(person[row], day[row], starts - row * slots, lengths, days[starts], weight)


class Mergeable(Protocol):
    """What a panel counts in. A partition elsewhere is added to a new one, whose `subtotal` is then merged."""

    recipe: Recipe

    @property
    def zoning(self) -> Zoning | None: ...

    def add(self, visits: Visits) -> None: ...

    def subtotal(self) -> Any: ...

    def merge(self, subtotal: Any) -> None: ...

    def end_future(self) -> None: ...


def add_to_all(counts: Sequence[Mergeable], visits: Visits) -> None:
    """Side by side. Counts share only their zonings, which number zones as they meet them, and so go first."""
    for count in counts:
        if count.zoning:
            visits.zones(count.zoning)

    def add(first: int, last: int) -> None:
        for count in counts[first:last]:
            count.add(visits)

    if len(visits.cell) < FEWEST_VISITS_FOR_THREADS:
        add(0, len(counts))
    else:
        in_threads(add, len(counts))


@dataclass(frozen=True)
class Subtotal:
    """One partition's count of one future."""

    share: Share
    zone_keys: Array | None
    """Of the zones in the share's keys, by the partition's own numbers."""


class Count(ABC):
    """A `Mergeable` that gives means over the futures, and the distinct people behind them."""

    zones_in_key = 0

    def __init__(self, recipe: Recipe, zoning: Zoning | None = None, *, is_weighted: bool = False) -> None:
        self.recipe, self.zoning, self.accumulator = recipe, zoning, Accumulator(is_weighted)

    @abstractmethod
    def add(self, visits: Visits) -> None: ...

    def subtotal(self) -> Subtotal:
        return Subtotal(self.accumulator.share(), self.zoning.keys if self.zoning else None)

    def merge(self, subtotal: Subtotal) -> None:
        share = subtotal.share
        if self.zoning and subtotal.zone_keys is not None:
            share = replace(share, keys=self.zoning.renumbered(share.keys, self.zones_in_key, subtotal.zone_keys))
        self.accumulator.add_share(share)

    def end_future(self) -> None:
        self.accumulator.end_future()
