"""One person's cells as small dense numbers, for kernels that count."""

import numpy as np
from numba import njit

from citycast.arrays import Array
from citycast.space.grid import NO_CELL


@njit(cache=True)
def own_places(cells: Array) -> tuple[Array, Array]:
    """The distinct cells of `cells` [day, slot] in order of appearance, and each slot's position among them, or -1."""
    size = 64
    while size < 2 * cells.size:
        size *= 2
    table = np.full(size, -1, np.int32)
    distinct, numbers = np.empty(cells.size, np.int64), np.empty(cells.shape, np.int32)
    count, previous, number = 0, NO_CELL, -1
    for day in range(cells.shape[0]):
        for slot in range(cells.shape[1]):
            cell = cells[day, slot]
            if cell != previous:
                previous, number = cell, -1
                if cell != NO_CELL:
                    at = (cell * 40_503 + (cell >> 17)) & (size - 1)
                    while table[at] >= 0 and distinct[table[at]] != cell:
                        at = (at + 1) & (size - 1)
                    if table[at] < 0:
                        table[at], distinct[count] = count, cell
                        count += 1
                    number = table[at]
            numbers[day, slot] = number
    return distinct[:count], numbers
