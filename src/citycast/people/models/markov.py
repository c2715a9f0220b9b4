"""A first-order chain for each person, by slot and kind of day."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from citycast.arrays import Array
from citycast.people.models.rule import Rule
from citycast.people.models.sampling import drawn_index
from citycast.people.slots.own_places import own_places
from citycast.people.slots.timelines import Timelines
from citycast.rng import day_keys, uniform
from citycast.threads import in_threads


class Markov(Rule):
    """From their cell in one slot, people go where they went from there, at that slot, on past days of that kind.

    With no such day, any past day's next cell will do. The chain starts from the last known cell.
    """

    name = "markov"

    def predict(self, past: Timelines, days: int) -> "Chain":
        return Chain(past, days)


@dataclass(frozen=True)
class Chain:
    past: Timelines
    days: int

    def best(self) -> tuple[Array, Array]:
        return self._run(np.empty((0, 0), np.int64))

    def sample(self, seed: int) -> Array:
        return self._run(day_keys(self.past.keys, seed, self.past.date_of(self.past.days).toordinal(), self.days))[0]

    def _run(self, keys: Array) -> tuple[Array, Array]:
        cells = np.empty((len(self.past.people), self.days, self.past.slots), np.int64)
        probability = np.empty(cells.shape, np.float32)
        in_threads(_walk, len(cells), self.past.cells, self.past.days_off(self.days), keys, cells, probability)
        return cells, probability


@njit(cache=True, nogil=True)
def _walk(first: int, last: int, past: Array, off: Array, keys: Array, cells: Array, probability: Array) -> None:
    """Carry the distribution over places forward; with `keys`, collapse it to one drawn place at every slot."""
    history, slots = past.shape[1:]
    origins, destinations = np.empty(history, np.int64), np.empty(history, np.int64)
    for person in range(first, last):
        distinct, numbers = own_places(past[person])
        track = numbers.reshape(-1)
        now, then, leaving = np.zeros(len(distinct)), np.zeros(len(distinct)), np.zeros(len(distinct) + 1)
        place = track[np.flatnonzero(track >= 0)[-1]]
        now[place] = 1
        for day in range(cells.shape[1]):
            for slot in range(slots):
                count = _precedents(track, off, history + day, slot, slots, origins, destinations)
                if count:
                    leaving[:], then[:] = 0, 0
                    for i in range(count):
                        leaving[origins[i]] += 1
                    unprecedented = 0.0
                    for known in range(len(distinct)):
                        unprecedented += 0 if leaving[known] else now[known]
                    for i in range(count):
                        followed = now[origins[i]] / leaving[origins[i]] if origins[i] >= 0 else 0
                        then[destinations[i]] += followed + unprecedented / count
                    now, then = then, now
                    place = now.argmax()
                    if len(keys):
                        place = drawn_index(now, uniform(keys[person, day], slot))
                        now[:], now[place] = 0, 1
                cells[person, day, slot], probability[person, day, slot] = distinct[place], min(now[place], 1)


@njit(cache=True)
def _precedents(track: Array, off: Array, day: int, slot: int, slots: int, origins: Array, destinations: Array) -> int:
    """The moves into `slot` on past days like `day`, or failing that on any. An unknown origin is -1."""
    count = 0
    for any_kind in (False, True):
        for earlier in range(len(origins)):
            at = earlier * slots + slot
            if track[at] >= 0 and (any_kind or off[earlier] == off[day]):
                origins[count], destinations[count] = track[at - 1] if at else -1, track[at]
                count += 1
        if count:
            break
    return count
