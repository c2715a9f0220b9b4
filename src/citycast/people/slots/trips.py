"""Trips as timelines see them."""

import numpy as np

from citycast.arrays import Array


def trips_in(cells: Array, days: Array) -> tuple[Array, Array, Array, Array, Array]:
    """Person, day, slot of departure, origin and destination of each change of cell within the marked days."""
    person, day, slot = np.nonzero((cells[..., 1:] != cells[..., :-1]) & days[..., None])
    return person, day, slot, cells[person, day, slot], cells[person, day, slot + 1]
