"""The heterogeneous graph of section IV-B: cells and administrative areas, with flows, adjacency and inclusion."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.people.models.mstdp.chains import ABSENT
from citycast.people.models.mstdp.vocabulary import Vocabulary
from citycast.space.grid import MAX_CELL_M, Grid
from citycast.space.zones import OUTSIDE_KEY

HOURS = 24
ADJACENT_CELLS = 2
"""The paper's 2 km, for cells of 1 km."""
BLOCK_CELLS = 7


class Level(NamedTuple):
    """The cells, or the areas."""

    population: Array
    """[node, slot] people present on an average day."""
    adjacent: Array
    """[2, edge], in both directions."""
    flows: Array
    """[2, edge] origins and destinations."""
    trips: Array
    """[edge, hour of departure] counts along `flows`."""


class Graph(NamedTuple):
    cells: Level
    areas: Level
    area_of: Array
    """[cell] the inclusion edges."""
    amenities: Array | None = None
    """[cell, kind] counts of places, which are not in the paper."""

    @classmethod
    def of(cls, tokens: Array, vocabulary: Vocabulary, zone_of: Array | None = None) -> Self:
        """From the [person, day, slot] tokens of training days. Cells outside the zones go by blocks of 7 x 7."""
        grid, cells, slots = vocabulary.grid, vocabulary.cells, tokens.shape[2]
        blocks = Grid(min(BLOCK_CELLS * grid.cell_m, MAX_CELL_M), grid.geographic).cells_at(*grid.centres(cells))
        labels = blocks if zone_of is None else np.where(zone_of == OUTSIDE_KEY, blocks, -1 - zone_of)
        area_of = np.unique(labels, return_inverse=True)[1]

        present = np.stack([np.bincount(tokens[..., s].ravel() + 1, minlength=len(cells) + 1) for s in range(slots)], 1)
        population = present[1:] / (tokens[..., 0] != ABSENT).any(0).sum()
        moves = tokens[..., 1:] != tokens[..., :-1]
        trips = np.stack([tokens[..., :-1][moves], tokens[..., 1:][moves]])
        hours = np.broadcast_to((np.arange(slots - 1) * HOURS // slots).astype(np.int8), moves.shape)[moves]
        adjacent = _adjacent_cells(vocabulary)
        levels = (_level(node_of, population, adjacent, trips, hours) for node_of in (np.arange(len(cells)), area_of))
        return cls(next(levels), next(levels), area_of)

    def to_arrays(self) -> dict[str, Array]:
        levels = {"cells": self.cells, "areas": self.areas}
        parts = {f"graph.{name}.{part}": getattr(levels[name], part) for name in levels for part in Level._fields}
        optional = {} if self.amenities is None else {"graph.amenities": self.amenities}
        return parts | {"graph.area_of": self.area_of} | optional

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        cells, areas = (Level(*(arrays[f"graph.{name}.{part}"] for part in Level._fields)) for name in cls._fields[:2])
        return cls(cells, areas, arrays["graph.area_of"], arrays.get("graph.amenities"))


def _adjacent_cells(vocabulary: Vocabulary) -> Array:
    grid, cells = vocabulary.grid, vocabulary.cells
    around = grid.around(cells, ADJACENT_CELLS)
    # A hair over, so that cells exactly at the limit are not lost to rounding.
    is_near = grid.km(cells[:, None], around) <= ADJACENT_CELLS * grid.cell_m / 1000 * 1.001
    cell, neighbour = np.nonzero(is_near & np.isin(around, cells))
    pairs = np.stack([cell, np.searchsorted(cells, around[cell, neighbour])])
    return np.concatenate([pairs, pairs[::-1]], 1)


def _level(node_of: Array, population: Array, adjacent: Array, trips: Array, hours: Array) -> Level:
    """What the cells have, summed into their nodes. Two areas are adjacent when any of their cells are."""
    nodes = node_of.max() + 1
    present = np.zeros((nodes, population.shape[1]), np.float32)
    np.add.at(present, node_of, population)
    near, (origin, destination) = node_of[adjacent], node_of[trips]
    neighbours = np.unique((near[0] * nodes + near[1])[near[0] != near[1]])
    counted = pl.DataFrame({"pair": origin * nodes + destination, "hour": hours}).filter(origin != destination)
    pair, hour, count = counted.group_by("pair", "hour").len().to_numpy().astype(np.int64).T
    pairs, edge = np.unique(pair, return_inverse=True)
    hourly = np.zeros((len(pairs), HOURS), np.float32)
    hourly[edge, hour] = count
    return Level(present, np.stack(np.divmod(neighbours, nodes)), np.stack(np.divmod(pairs, nodes)), hourly)
