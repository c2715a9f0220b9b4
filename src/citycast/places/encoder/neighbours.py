"""Each place's nearest named neighbours, in true metres."""

import numpy as np
from scipy.spatial import cKDTree

from citycast.arrays import Array
from citycast.places.reading.places import Places
from citycast.space.distance import METRES_PER_DEGREE, in_space

FARTHEST_M = 50_000
SPARE = 5
"""Extra neighbours asked for, in place of the pivot and its duplicates."""


def metres_from(x: Array, y: Array, to_x: Array, to_y: Array, geographic: bool) -> Array:
    """[..., 2] whole metres east and north, so that one layout is the same input at any latitude."""
    east, north = to_x - x, to_y - y
    if geographic:
        east = ((east + 180) % 360 - 180) * np.cos(np.radians((y + to_y) / 2)) * METRES_PER_DEGREE
        north = north * METRES_PER_DEGREE
    return np.stack([east, north], -1).round().astype(np.float32)


class Neighbours:
    """Among the rows of the mask `among`, which by default are all that have a name."""

    def __init__(self, places: Places, among: Array | None = None) -> None:
        self.places = places
        self.points = in_space(places.x, places.y, places.geographic)
        self.is_located = np.isfinite(places.x)
        self.name_ids = places.name.str.to_lowercase().rank("dense").fill_null(0).to_numpy()
        self.members = np.flatnonzero(self.is_located & (self.name_ids > 0 if among is None else among))
        self.tree = cKDTree(self.points[self.members])

    def of(self, rows: Array, count: int) -> tuple[Array, Array]:
        """Rows [row, count], nearest first and then -1, and their offsets [row, count, 2].

        A neighbour with the pivot's own name is left out: it says nothing new, and would give a masked name away.
        """
        found = np.full((len(rows), count + SPARE), -1)
        located = self.is_located[rows]
        if count:
            _, nearest = self.tree.query(self.points[rows[located]], count + SPARE, distance_upper_bound=FARTHEST_M)
            found[located] = np.append(self.members, -1)[nearest]
        found[self.name_ids[found] == self.name_ids[rows, None]] = -1
        found = np.take_along_axis(found, np.argsort(found < 0, axis=1, kind="stable")[:, :count], 1)
        x, y = self.places.x, self.places.y
        return found, metres_from(x[rows, None], y[rows, None], x[found], y[found], self.places.geographic)
