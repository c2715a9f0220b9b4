"""What a model of people is."""

from typing import Protocol, runtime_checkable

from citycast.arrays import Array
from citycast.people.slots.timelines import Timelines


class Prediction(Protocol):
    """Arrays are [person, day, slot], and hold a cell id of the timelines' grid in every slot."""

    def best(self) -> tuple[Array, Array]:
        """The best guess for each slot, and the probability that it is right."""
        ...

    def sample(self, seed: int) -> Array:
        """One coherent future for everyone. `citycast.rng.day_keys` keys the draws by seed, person and day."""
        ...


@runtime_checkable
class MayReplay(Protocol):
    @property
    def replays_past_days(self) -> bool:
        """Whether the city's tables mix replayed days in with the model's own. Without it, they are all its own."""
        ...


@runtime_checkable
class Model(Protocol):
    """A model that needs no fitting says so with an attribute `is_ready = True`."""

    def fit(self, timelines: Timelines, max_minutes: float | None) -> None:
        """Learn from all of `timelines`, holding out its own validation data (the last seventh of the days)."""
        ...

    def predict(self, past: Timelines, days: int) -> Prediction:
        """The `days` that follow the last day of `past`.

        Everyone in `past` has at least one observed slot, but may be new to the model, as may their cells.
        """
        ...
