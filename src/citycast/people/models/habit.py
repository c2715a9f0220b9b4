"""The commonest cell by slot and kind of day."""

import numpy as np
from numba import njit

from citycast.arrays import Array
from citycast.people.models.rule import Replay, Rule
from citycast.people.slots.own_places import own_places
from citycast.people.slots.timelines import Timelines
from citycast.threads import in_threads


class Habit(Rule):
    """Ties go to the cell seen last. A slot never observed on that kind of day goes by all days, then by all slots.

    A sample replays a past day of the same kind.
    """

    name = "habit"

    def predict(self, past: Timelines, days: int) -> Replay:
        off = past.days_off(days).astype(np.int64)
        cells = np.empty((len(past.people), 2, past.slots), np.int64)
        probability = np.empty(cells.shape, np.float32)
        in_threads(_commonest_cells, len(cells), past.cells, past.observed, off, cells, probability)
        ahead = off[past.days :]
        eligible = past.whole[:, None] & (ahead[:, None] == off[: past.days])
        return Replay(past, cells.take(ahead, 1), probability.take(ahead, 1), eligible)


@njit(cache=True, nogil=True)
def _commonest_cells(
    first: int, last: int, past: Array, observed: Array, off: Array, cells: Array, probability: Array
) -> None:
    slots = past.shape[2]
    for person in range(first, last):
        distinct, numbers = own_places(past[person])
        counts = np.zeros(len(distinct), np.int64)
        anywhere = _commonest(numbers, observed[person], off, -1, 0, slots, counts)
        for slot in range(slots):
            for kind in range(2):
                place, share = _commonest(numbers, observed[person], off, kind, slot, slot + 1, counts)
                if place < 0:
                    place, share = _commonest(numbers, observed[person], off, -1, slot, slot + 1, counts)
                if place < 0:
                    place, share = anywhere
                cells[person, kind, slot], probability[person, kind, slot] = distinct[place], share


@njit(cache=True)
def _commonest(
    numbers: Array, observed: Array, off: Array, kind: int, begin: int, stop: int, counts: Array
) -> tuple[int, float]:
    """Over days of `kind` (-1 for all) and slots from `begin` to `stop`; the share leaves room for one exception."""
    counts[:] = 0
    best, total = -1, 0
    for day in range(len(numbers)):
        for slot in range(begin, stop):
            if observed[day, slot] and (kind < 0 or off[day] == kind):
                place = numbers[day, slot]
                counts[place] += 1
                total += 1
                if best < 0 or counts[place] >= counts[best]:
                    best = place
    return best, counts[best] / (total + 1)
