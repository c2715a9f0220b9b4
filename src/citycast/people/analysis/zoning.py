"""Which zone a person is in, given their cell."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import polars as pl
from numba import njit

from citycast.arrays import Array, read_only
from citycast.errors import InputError
from citycast.messages import log
from citycast.people.analysis.accumulator import Numbering
from citycast.people.slots.timelines import Timelines
from citycast.rng import subkey, uniform
from citycast.space.zones import OUTSIDE_KEY, Blocks, Polygons, ZoneChoice, zones_from

MOSTLY_OUTSIDE = 0.5
_NOT_ASKED = -1
_ZONE_BITS = 22
_ZONE_MASK = (1 << _ZONE_BITS) - 1


def packed(time: Array, *zones: Array) -> Array:
    """One int64 key from the number of a time and those of one or two zones."""
    keys = time.astype(np.int64)
    for zone in zones:
        keys <<= _ZONE_BITS
        keys |= zone
    return keys


def _shifts(ends: int) -> list[int]:
    return [_ZONE_BITS * end for end in range(ends)][::-1]


def _repacked(keys: Array, ends: int, numbers: Array) -> Array:
    return packed(keys >> _ZONE_BITS * ends, *(numbers[keys >> shift & _ZONE_MASK] for shift in _shifts(ends)))


class Zoning:
    """A cell belongs to a zone by where that person was seen in it, so zones smaller than a cell get their people.

    In a cell that is new to them, they take the spot of one of the others seen there, and failing that its centre.
    Zones are numbered from 0 as they are met, so only those in use cost anything. With no zones, each cell is one.
    """

    def __init__(
        self,
        timelines: Timelines,
        zones: ZoneChoice = None,
        columns: Mapping[str, str] | None = None,
        *,
        others: pl.DataFrame | None = None,
    ) -> None:
        """Where `timelines` are a group of the people, `others` are the `spots_by_cell` of a sample of them all."""
        grid = timelines.grid
        self.zones = Blocks(grid) if zones is None else zones_from(zones, geographic=grid.geographic, columns=columns)
        self._timelines, self._numbering, self._others = timelines, Numbering(), others
        self._is_cells = self.zones == Blocks(grid)
        self._holds_whole_cells = (
            isinstance(self.zones, Blocks) and not grid.geographic and self.zones.grid.cell_m % grid.cell_m == 0
        )
        if isinstance(self.zones, Polygons) and others is None:
            self._check_overlap()

    @property
    def others(self) -> pl.DataFrame | None:
        """The spots that people take in cells that are new to them; None where a cell tells its zone."""
        if self._is_cells or self._holds_whole_cells:
            return None
        return self._timelines.spots_by_cell if self._others is None else self._others

    @property
    def keys(self) -> Array:
        """Of the zones met so far, by number."""
        return self._numbering.keys

    def numbers_of_keys(self, keys: Array) -> Array:
        return self._numbering.numbers(keys)

    def unpacked(self, keys: Array, ends: int) -> tuple[Array, Array, list[Array]]:
        """The order that sorts `packed` keys, and in that order their times and each of their `ends` zones.

        Zones come back as places in the sorted `keys`, which unlike their numbers do not depend on who was met first.
        """
        if len(self.keys) > _ZONE_MASK:
            raise InputError(
                f"People visit {len(self.keys):,} zones, past the limit of {_ZONE_MASK:,}; give larger ones."
            )
        keys, shifts = _repacked(keys, ends, np.argsort(np.argsort(self.keys))), _shifts(ends)
        order = np.argsort(keys)
        keys = keys[order]
        return order, keys >> _ZONE_BITS * ends, [(keys >> shift & _ZONE_MASK).astype(np.int32) for shift in shifts]

    def renumbered(self, keys: Array, ends: int, their_zones: Array) -> Array:
        """Keys that were `packed` by another zoning, whose `keys` are `their_zones`, in this one's numbers."""
        return _repacked(keys, ends, self.numbers_of_keys(their_zones))

    def numbers(self, person: Array, cells: Array) -> Array:
        if self._is_cells:
            return self._numbering.numbers(cells)
        if self._holds_whole_cells:
            return self._by_centres(cells)
        spots = _spots(person, cells, self._timelines.keys, *self._index)
        unseen = spots < 0
        self._locate(spots[~unseen])
        numbers = np.empty(len(cells), np.int32)
        numbers[~unseen], numbers[unseen] = self._of_spot[spots[~unseen]], self._by_centres(cells[unseen])
        return numbers

    def homes(self, people: Array) -> Array:
        return self.numbers(people, self._timelines.homes[people])

    def _by_centres(self, cells: Array) -> Array:
        distinct = Numbering()
        position = distinct.numbers(cells)
        return np.asarray(
            self._numbering.numbers(self.zones.keys_at(*self._timelines.grid.centres(distinct.keys)))[position]
        )

    def _locate(self, spots: Array) -> None:
        is_wanted = np.zeros(len(self._of_spot), bool)
        is_wanted[spots] = True
        new = np.flatnonzero(is_wanted & (self._of_spot == _NOT_ASKED))
        x, y = (self._own_and_others[axis].gather(new).to_numpy() for axis in "xy")
        self._of_spot[new] = self._numbering.numbers(self.zones.keys_at(x, y))

    @cached_property
    def _own_and_others(self) -> pl.DataFrame:
        return self._timelines.sightings.select("cell", "x", "y").vstack(self.others)  # type: ignore[arg-type]

    @cached_property
    def _of_spot(self) -> Array:
        return np.full(len(self._own_and_others), _NOT_ASKED, np.int32)

    @cached_property
    def _index(self) -> tuple[Array, ...]:
        """Where each person's sightings start, the cells of those, and the cells of the others' spots."""
        sightings, cells = self._timelines.sightings, self._own_and_others["cell"]
        starts = np.searchsorted(sightings["person"].to_numpy(), np.arange(len(self._timelines.people) + 1))
        return tuple(map(read_only, (starts, cells[: len(sightings)].to_numpy(), cells[len(sightings) :].to_numpy())))

    def _check_overlap(self) -> None:
        sightings = self._timelines.sightings
        some = sightings.gather_every(max(len(sightings) // 20_000, 1))
        outside = self.zones.keys_at(some["x"].to_numpy(), some["y"].to_numpy()) == OUTSIDE_KEY
        if outside.all() and (self.zones.keys_at(*(sightings[a].to_numpy() for a in "xy")) == OUTSIDE_KEY).all():
            x, y = self.zones.centres(self.zones.listed[:1])
            raise InputError(
                f"Nobody was seen in any of the {self.zones.label}, which lie near ({x[0]:g}, {y[0]:g}); "
                "check that they cover the data's city, in the right coordinates."
            )
        if (share := some["slots"].to_numpy()[outside].sum() / max(some["slots"].to_numpy().sum(), 1)) > MOSTLY_OUTSIDE:
            log.warning("%.0f%% of the data lies in none of the zones, and counts as 'outside'.", 100 * share)


@njit(cache=True, nogil=True)
def _spots(person: Array, cells: Array, person_keys: Array, starts: Array, seen: Array, others_cells: Array) -> Array:
    """The spot that places each person in each cell, their own being numbered first; -1 where nobody was seen there."""
    spots = np.full(len(cells), -1, np.int64)
    for i in range(len(cells)):
        own = _first_from(seen, cells[i], starts[person[i]], starts[person[i] + 1])
        if own < starts[person[i] + 1] and seen[own] == cells[i]:
            spots[i] = own
            continue
        first = _first_from(others_cells, cells[i], 0, len(others_cells))
        others = _first_from(others_cells, cells[i] + 1, first, len(others_cells)) - first
        chance = uniform(subkey(person_keys[person[i]], cells[i]), 0)
        if others > 0:
            spots[i] = len(seen) + first + int(chance * others)
    return spots


@njit(cache=True)
def _first_from(ascending: Array, value: int, low: int, high: int) -> int:
    while low < high:
        middle = (low + high) // 2
        if ascending[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low
