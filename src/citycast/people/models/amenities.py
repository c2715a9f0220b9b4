"""What each cell holds, from the table that `places.describe` makes of the same grid."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.people.slots.timelines import Timelines
from citycast.tables.columns import listed
from citycast.tables.sources import Source, open_tables
from citycast.tables.summary import Summary
from citycast.tables.values import parse_numbers

_NOT_COUNTS = ("area", "name", "lat", "lon", "x", "y", "description")


@dataclass(frozen=True)
class Amenities:
    cells: Array
    counts: Array
    """float32 [cell, kind], for the sorted `cells`. One kind is the total."""

    @classmethod
    def read(cls, source: Source, timelines: Timelines) -> Self | None:
        """None for no source. A table of other zones, or of another city, is refused."""
        if source is None:
            return None
        grid = timelines.grid
        fix = f"make it with places.describe(table, zones='{grid.cell_m:g}m'), or `citycast places describe`"
        tables = open_tables(source, _NOT_COUNTS)
        rows = pl.concat(
            [t.read({name: name for name in t.columns}, Summary()) for t in tables], how="diagonal_relaxed"
        )
        if not {"area", "places", *grid.position_names} <= set(rows.columns):
            raise InputError(f"The places table has {listed(rows.columns)}, and not counts for each cell; {fix}.")
        cells = grid.cells_at(*(parse_numbers(rows[name], grouped=False).to_numpy() for name in grid.position_names))
        if not np.array_equal(cells, rows["area"].cast(pl.Int64, strict=False).to_numpy()):
            raise InputError(f"The areas of the places table are not these {grid.cell_m:g} m cells; {fix}.")
        if not timelines.sightings["cell"].is_in(pl.Series(cells).implode()).any():
            raise InputError("None of the visited cells is in the places table; give the places of this city.")
        counts = pl.DataFrame(parse_numbers(column) for column in rows if column.name not in _NOT_COUNTS)
        order = np.argsort(cells)
        return cls(cells[order], np.nan_to_num(counts.to_numpy()[order]).clip(min=0).astype(np.float32))

    def of(self, cells: Array) -> Array:
        """[cell, kind]; zeros for a cell that is not in the table."""
        row = np.minimum(np.searchsorted(self.cells, cells), len(self.cells) - 1)
        return np.asarray(self.counts[row] * (self.cells[row] == cells)[:, None])
