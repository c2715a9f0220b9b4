"""Square cells whose ids depend on nothing but their size and position."""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit

from citycast.arrays import Array
from citycast.errors import require_between
from citycast.space.distance import METRES_PER_DEGREE, in_space, metres_between

NO_CELL = -1
MIN_CELL_M, MAX_CELL_M = 10, 1_000_000
MAX_PLANAR_M = 4.9e7
# An id is row * 10^7 + column: 14 digits, which spreadsheets and JavaScript keep exactly.
_SIDE = 10_000_000
_MIDDLE = _SIDE // 2


@dataclass(frozen=True)
class Grid:
    """A planar grid is anchored at (0, 0).

    A geographic grid has rows `cell_m` high from the equator, each cut into the whole number of cells that makes them
    `cell_m` wide there. So cells keep their size at any latitude, and neighbouring rows are offset like bricks.
    Positions are `x`, `y`: metres, or longitude and latitude.
    """

    cell_m: float
    geographic: bool

    def __post_init__(self) -> None:
        require_between("cell_m", self.cell_m, MIN_CELL_M, MAX_CELL_M)

    @property
    def position_names(self) -> tuple[str, str]:
        """What `x` and `y` are called in result tables."""
        return ("lon", "lat") if self.geographic else ("x", "y")

    def cells_at(self, x: Array, y: Array) -> Array:
        """int64 ids, `NO_CELL` where a position is NaN."""
        x, y = np.asarray(x, np.float64), np.asarray(y, np.float64)
        return np.reshape(_cells_at(x.flatten(), y.flatten(), float(self.cell_m), self.geographic), x.shape)

    def centres(self, cells: Array) -> tuple[Array, Array]:
        west, south, east, north = self.bounds(cells)
        return (west + east) / 2, (south + north) / 2

    def bounds(self, cells: Array) -> tuple[Array, Array, Array, Array]:
        """West, south, east and north edges."""
        cells = np.asarray(cells, np.int64)
        edges = _bounds(cells.flatten(), float(self.cell_m), self.geographic).reshape(4, *cells.shape)
        return edges[0], edges[1], edges[2], edges[3]

    def positions(self, cells: Array) -> dict[str, Array]:
        """The centres as the columns of a result table: `lat` and `lon`, or `x` and `y`."""
        return self.position_columns(*self.centres(cells))

    def position_columns(self, x: Array, y: Array) -> dict[str, Array]:
        return {"lat": y, "lon": x} if self.geographic else {"x": x, "y": y}

    def km(self, a: Array, b: Array) -> Array:
        """Between the centres of cells."""
        return metres_between(*self.centres(a), *self.centres(b), self.geographic) / 1000

    def km_in_space(self, cells: Array) -> Array:
        """[..., 3] centres, for kernels that need many distances without trigonometry."""
        return in_space(*self.centres(cells), self.geographic) / 1000

    def around(self, cells: Array, reach: int = 1) -> Array:
        """[..., (2 reach + 1)^2 - 1] ids of the cells up to `reach` steps from each cell."""
        steps = range(-reach, reach + 1)
        east_steps, north_steps = np.array([(i, j) for i in steps for j in steps if i or j]).T
        west, south, east, north = (edge[..., None] for edge in self.bounds(cells))
        y = south + (north_steps + 0.5) * (north - south)
        return self.cells_at(west + (east_steps + 0.5) * (east - west), np.clip(y, -90, 90) if self.geographic else y)


@njit(cache=True)
def cell_at(x: float, y: float, cell_m: float, geographic: bool) -> int:
    """`Grid.cells_at` for one position, inside a kernel."""
    if not (math.isfinite(x) and math.isfinite(y)):
        return NO_CELL
    if geographic:
        height = cell_m / METRES_PER_DEGREE
        row = math.floor(min(max(y, -89.9999999), 89.9999999) / height)
        columns = _columns_in(row, height)
        column = min(math.floor((x + 180) % 360 / 360 * columns), columns - 1)
    else:
        row, column = math.floor(y / cell_m), math.floor(x / cell_m)
    return int((row + _MIDDLE) * _SIDE + column + _MIDDLE)


@njit(cache=True, nogil=True)
def _cells_at(x: Array, y: Array, cell_m: float, geographic: bool) -> Array:
    cells = np.empty(len(x), np.int64)
    for i in range(len(x)):
        cells[i] = cell_at(x[i], y[i], cell_m, geographic)
    return cells


@njit(cache=True)
def centre_of(cell: int, cell_m: float, geographic: bool) -> tuple[float, float]:
    """`Grid.centres` for one cell, inside a kernel."""
    west, south, east, north = _bounds_of(cell, cell_m, geographic)
    return (west + east) / 2, (south + north) / 2


@njit(cache=True, inline="always")
def _columns_in(row: int, height: float) -> int:
    return max(round(360 / height * math.cos(math.radians((row + 0.5) * height))), 1)


@njit(cache=True)
def _bounds_of(cell: int, cell_m: float, geographic: bool) -> tuple[float, float, float, float]:
    row, column = cell // _SIDE - _MIDDLE, cell % _SIDE - _MIDDLE
    if not geographic:
        return column * cell_m, row * cell_m, (column + 1) * cell_m, (row + 1) * cell_m
    height = cell_m / METRES_PER_DEGREE
    width = 360 / _columns_in(row, height)
    return column * width - 180, max(row * height, -90.0), (column + 1) * width - 180, min((row + 1) * height, 90.0)


@njit(cache=True, nogil=True)
def _bounds(cells: Array, cell_m: float, geographic: bool) -> Array:
    edges = np.empty((4, len(cells)))
    for i in range(len(cells)):
        edges[0, i], edges[1, i], edges[2, i], edges[3, i] = _bounds_of(cells[i], cell_m, geographic)
    return edges
