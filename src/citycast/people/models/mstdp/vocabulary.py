"""The cells that a network knows, and what stands in for the others."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.messages import log
from citycast.people.models.mstdp.chains import ABSENT
from citycast.space.grid import NO_CELL, Grid

MAX_CELLS = 40_000
"""All of YJMob100K at 500 m. The paper's largest city has 16,050."""
_VALUES_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """A cell's token is its position in `cells`. An unknown cell has the token of the nearest known one."""

    cells: Array
    """Ascending ids."""
    grid: Grid

    @classmethod
    def of(cls, cells: Array, grid: Grid) -> Self:
        visits = pl.Series("cell", cells.reshape(-1)).value_counts().filter(pl.col("cell") != NO_CELL)
        if len(visits) > MAX_CELLS:
            log.warning("Of %d cells the network keeps the %d busiest; the nearest stands in.", len(visits), MAX_CELLS)
        return cls(visits.top_k(MAX_CELLS, by=["count", "cell"])["cell"].sort().to_numpy(), grid)

    def __len__(self) -> int:
        return len(self.cells)

    def tokens(self, cells: Array) -> Array:
        """int32, and `ABSENT` for `NO_CELL`."""
        flat = cells.reshape(-1)
        distinct = pl.Series(flat).unique().sort().to_numpy()
        token = np.where(distinct == NO_CELL, ABSENT, np.searchsorted(self.cells, distinct))
        is_new = (distinct != NO_CELL) & ~np.isin(distinct, self.cells)
        token[is_new] = self._nearest(distinct[is_new])
        tokens = np.empty(len(flat), np.int32)
        for first in range(0, len(flat), _VALUES_AT_ONCE):
            part = slice(first, first + _VALUES_AT_ONCE)
            tokens[part] = token[np.searchsorted(distinct, flat[part])]
        return tokens.reshape(cells.shape)

    def reader(self, cells: Array, tokens: Array) -> Callable[[Array], Array]:
        """From [person, day, slot] tokens back to cells, for people whose past `cells` became `tokens`.

        A token means the cell it stood for most often in that person's past, so that someone who lives in an unknown
        cell is forecast there, and not next door.
        """
        is_seen = tokens != ABSENT
        has_stand_in = (is_seen & (self.cells[tokens] != cells)).any((1, 2))
        rows = is_seen & has_stand_in[:, None, None]
        meanings = (
            pl.DataFrame({"key": np.nonzero(rows)[0] * len(self) + tokens[rows], "cell": cells[rows]})
            .group_by("key", "cell")
            .len()
            .sort("key", "len", "cell")
            .unique("key", keep="last", maintain_order=True)
        )
        keys, meant = meanings["key"].to_numpy(), meanings["cell"].to_numpy()

        def read(future: Array) -> Array:
            found = self.cells[future]
            wanted = np.flatnonzero(has_stand_in)[:, None, None] * len(self) + future[has_stand_in]
            at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
            found[has_stand_in] = np.where(keys[at] == wanted, meant[at], found[has_stand_in])
            return np.asarray(found)

        return read

    def _nearest(self, cells: Array) -> Array:
        known, wanted = self.grid.km_in_space(self.cells), self.grid.km_in_space(cells)
        nearest, step = np.empty(len(cells), np.int64), max(_VALUES_AT_ONCE // len(self), 1)
        for first in range(0, len(cells), step):
            squared = sum((wanted[first : first + step, None, axis] - known[:, axis]) ** 2 for axis in range(3))
            nearest[first : first + step] = np.argmin(squared, 1)
        return nearest
