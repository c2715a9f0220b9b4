"""What the simple rules share: they learn nothing, and two of them sample by replaying a past day."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from numba import njit

from citycast.arrays import Array
from citycast.learning.folders import SavedModel
from citycast.people.slots.timelines import Timelines
from citycast.rng import day_keys, uniform


class Rule:
    name: ClassVar[str]
    is_ready = True

    def __repr__(self) -> str:
        return f"{type(self).__name__}(a simple rule, ready to forecast)"

    def fit(self, timelines: Timelines, max_minutes: float | None) -> None:
        """A rule reads all it needs from the past that it is given."""

    def save(self, folder: str | Path) -> None:
        SavedModel("people", self.name).write(folder)

    @classmethod
    def restore(cls, saved: SavedModel) -> Self:
        return cls()


@dataclass(frozen=True)
class Replay:
    past: Timelines
    cells: Array
    probability: Array
    eligible: Array
    """bool [person, day ahead, past day]. With none, the sample is the best guess."""

    def best(self) -> tuple[Array, Array]:
        return self.cells, self.probability

    def sample(self, seed: int) -> Array:
        keys = day_keys(self.past.keys, seed, self.past.date_of(self.past.days).toordinal(), self.cells.shape[1])
        return np.asarray(_replayed(self.past.cells, self.eligible, keys, self.cells.copy()))


@njit(cache=True, nogil=True)
def _replayed(past: Array, eligible: Array, keys: Array, future: Array) -> Array:
    for person in range(len(past)):
        for day in range(future.shape[1]):
            choices = np.flatnonzero(eligible[person, day])
            if len(choices):
                source = choices[int(uniform(keys[person, day], 0) * len(choices))]
                for slot in range(past.shape[2]):
                    future[person, day, slot] = past[person, source, slot]
    return future
