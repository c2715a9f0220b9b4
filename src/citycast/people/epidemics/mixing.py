"""One sparse matrix for each slot, from people's days."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from citycast.arrays import Array
from citycast.people.analysis.counting import Recipe, Visits
from citycast.people.analysis.panel import Panel
from citycast.people.analysis.weights import carried
from citycast.people.analysis.zoning import Zoning, packed

WEEK = 7


class Matrices(NamedTuple):
    """The entries off the diagonal, by matrix, source and target. What is left of a row stays where it is."""

    starts: Array
    """[matrix + 1] where each one's entries begin."""
    source: Array
    target: Array
    share: Array


def repeated_days(known: int, days: int) -> Array:
    """[days] which known day each is. Past the last, whole weeks repeat, so that weekdays keep their place."""
    day, cycle = np.arange(days), known // WEEK * WEEK or known
    return np.where(day < known, day, known - cycle + (day - known) % cycle)


def matrices_of(
    panel: Panel, futures: int, zoning: Zoning, residents: Array, closures: Sequence[Array], *, moves: bool
) -> Matrices:
    """A matrix for each [future, closure, day, slot]. Zones are places in the sorted keys of `zoning`.

    A row is where a zone's residents are or, with `moves`, where its occupants go for the next slot. Each closure holds
    the keys of zones whose visitors stay at home. Those of a zone's `residents` [zone number] for whom its phones
    cannot stand stay in it, or one person would lead a whole zone about.
    """
    counts = [_MixingCount(panel, zoning, closed, moves) for closed in closures]
    panel.count(counts, futures)
    parts, residents = [], np.pad(residents, (0, len(zoning.keys) - len(residents)))[np.argsort(zoning.keys)]
    mean = residents.sum() / np.maximum(panel.people_by_day, 1)
    for keys, people in (count.futures[future] for future in range(futures) for count in counts):
        order, slot, (source, target) = zoning.unpacked(keys, 2)
        people, row = people[order], np.cumsum(np.diff(packed(slot, source), prepend=-1) != 0) - 1
        away, phones = source != target, np.bincount(row, people)[row]
        share = people / phones
        if not moves:
            own = np.maximum(residents[source], 1e-9)
            share *= carried(own, phones, mean[slot // panel.timelines.slots]) / own
        entries = np.bincount(slot[away], minlength=panel.days * panel.timelines.slots)
        parts.append((entries, source[away], target[away], share[away]))
    entries, source, target, share = map(np.concatenate, zip(*parts, strict=True))
    return Matrices(np.append(0, entries.cumsum()), source, target, share)


class _Entries(NamedTuple):
    keys: Array
    people: Array


class _MixingCount:
    """The people in each entry of each slot's matrix. Futures are kept apart, since each run follows one.

    Most entries hold one person, so sorting them is faster than an accumulator.
    """

    def __init__(self, panel: Panel, zoning: Zoning, closed: Array, moves: bool) -> None:
        self.recipe: Recipe = partial(_MixingCount, closed=closed, moves=moves)
        self.zoning, self._panel, self._closed, self._moves = zoning, panel, zoning.numbers_of_keys(closed), moves
        self.futures: list[_Entries] = []
        self._pieces: list[_Entries] = []

    @cached_property
    def _homes(self) -> Array:
        homes = np.zeros(len(self._panel.counted), np.int32)
        homes[self._panel.members] = self._panel.homes(self.zoning)
        return homes

    def add(self, visits: Visits) -> None:
        zone = visits.zones(self.zoning)
        zone = np.where(np.isin(zone, self._closed), self._homes[visits.person], zone)
        keys = _keys(visits, zone, self._homes, self._panel, self._moves)
        self._pieces.append(_Entries(*np.unique(keys, return_counts=True)))

    def subtotal(self) -> tuple[_Entries, Array]:
        return _merged(self._pieces), self.zoning.keys

    def merge(self, subtotal: tuple[_Entries, Array]) -> None:
        entries, zone_keys = subtotal
        self._pieces.append(entries._replace(keys=self.zoning.renumbered(entries.keys, 2, zone_keys)))

    def end_future(self) -> None:
        self.futures.append(_merged(self._pieces))
        self._pieces = []


def _merged(pieces: list[_Entries]) -> _Entries:
    keys, people = map(np.concatenate, zip(*pieces, strict=True))
    # A stable sort merges runs that are already in order.
    order = np.argsort(keys, kind="stable")
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return _Entries(keys[order[firsts]], np.add.reduceat(people[order], firsts))


def _keys(visits: Visits, zone: Array, homes: Array, panel: Panel, moves: bool) -> Array:
    """The slot, row and column that each person adds one to, in each slot."""
    slots, person, day = panel.timelines.slots, visits.person[visits.day_starts], visits.day[visits.day_starts]
    where = np.repeat(zone, visits.slots).reshape(-1, slots)
    time = day[:, None] * slots + np.arange(slots)
    if not moves:
        return packed(time, homes[person, None], where).ravel()
    # The move at midnight is known for those who count on the day that follows.
    next_day = repeated_days(panel.days, panel.days + 1)[day + 1]
    place, wanted = person * panel.days + day, person * panel.days + next_day
    following = np.minimum(np.searchsorted(place, wanted), len(place) - 1)
    is_known = np.ones(where.shape, bool)
    is_known[:, -1] = place[following] == wanted
    return np.asarray(packed(time, where, np.column_stack([where[:, 1:], where[following, 0]]))[is_known])
