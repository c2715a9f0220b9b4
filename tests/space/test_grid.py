import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

from citycast.space.grid import Grid


@given(st.floats(-180, 180), st.floats(-85, 85), st.sampled_from([10, 250, 1000, 7000]))
def test_a_cell_holds_its_point_and_has_the_size_asked_for(lon, lat, cell_m):
    grid, earth = Grid(cell_m, geographic=True), Geod(ellps="WGS84")
    cell = grid.cells_at(np.array([lon]), np.array([lat]))
    (west,), (south,), (east,), (north,) = grid.bounds(cell)
    (x,), (y,) = grid.centres(cell)
    assert grid.cells_at(*grid.centres(cell)) == cell
    assert earth.inv(lon, lat, x, y)[2] < 0.72 * cell_m
    assert earth.inv(west, y, east, y)[2] == pytest.approx(cell_m, rel=0.01)
    assert earth.inv(x, south, x, north)[2] == pytest.approx(cell_m, rel=0.01)


def test_a_planar_grid_is_anchored_at_the_origin():
    grid = Grid(250, geographic=False)
    x, y = grid.centres(grid.cells_at(np.array([0, -0.1, 251]), np.array([0, 249.9, -251])))
    assert (x.tolist(), y.tolist()) == ([125, -125, 375], [125, 125, -375])


def test_neighbours_cross_the_antimeridian():
    grid = Grid(1000, geographic=True)
    cell = grid.cells_at(np.array([179.999]), np.array([-16.8]))
    around = grid.around(cell)[0]
    assert len(set(around)) == 8
    assert grid.km(np.repeat(cell, 8), around).max() < 1.9
    assert (grid.centres(around)[0] < 0).any()
