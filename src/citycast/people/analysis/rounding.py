"""The steps to which shared figures are rounded. Each covers the most that one person can add to its figure.

A step that followed the data closely would tell on people itself. So steps start from the population and the rounded
size of the panel, which no one's movements change, and from there they can only double.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from citycast.arrays import Array
from citycast.people.analysis.panel import Panel

MIN_PEOPLE = 16
HOME_MOVE_WEIGHTS = 2
"""Someone who moves house shifts up to this many weights among their old and new neighbours, besides their own."""
NEIGHBOURS_TRIPS = 4
"""In a day: more than the people of a zone make on average."""
_SHARE_STEPS = (1, 2, 5, 10, 20, 50, 100)


def people_step(min_people: int) -> int:
    return math.ceil(min_people / 2)


def rounded_people(people: int | Array, min_people: int) -> Array:
    step = people_step(min_people)
    return np.asarray(step * np.floor(np.divide(people, step) + 0.5))


def doubled_to_cover(step: float | Array, most: float | Array) -> Array:
    return np.asarray(step * 2 ** np.ceil(np.log2(np.maximum(np.divide(most, step), 1)) - 1e-9))


def step_of_residents(residents: float, people: int | Array, min_people: int) -> Array:
    """As many residents as a step of people stands for, to two digits."""
    each = residents / np.maximum(rounded_people(people, min_people), 1)
    short = np.vectorize(lambda one: float(f"{one:.2g}"))(each)
    return np.asarray(people_step(min_people) * np.maximum(np.rint(short), 1))


def share_step(least: float) -> float:
    """The finest round percentage that covers the share `least`."""
    return next((step for step in _SHARE_STEPS if step >= 100 * least - 1e-9), 100) / 100


def next_step_above(share: float, step: float) -> float:
    """So that none reads the same as a little."""
    return min(step * (math.floor(share / step + 1e-9) + 1), 1)


def under(share: float, step: float) -> str:
    bound = next_step_above(share, step)
    return f"under {bound:.0%}" if bound < 1 else "up to 100%"


@dataclass(frozen=True, eq=False)
class Rounding:
    panel: Panel
    min_people: int = MIN_PEOPLE

    @cached_property
    def people(self) -> int:
        """The size of the panel, as it may be told."""
        return int(rounded_people(len(self.panel.members), self.min_people))

    @cached_property
    def is_shown(self) -> Array:
        """bool [day]: enough people count to fill a row. Where no day has enough, all of them."""
        has_enough = self.panel.people_by_day >= self.min_people
        return np.asarray(has_enough | ~has_enough.any())

    @cached_property
    def share_step(self) -> float:
        """For shares of which each person makes up about as much."""
        people = rounded_people(self.panel.people_by_day[self.is_shown].mean(), self.min_people)
        return share_step(people_step(self.min_people) / max(float(people), 1))

    def by_day(self, events: float = 1) -> Array:
        """[day] the step for rows to which one person can add so many trips, slots or days."""
        return doubled_to_cover(self._base, self._sway(events, events))

    def step(self, events: float = 1) -> float:
        """The same for all days."""
        return float(self.by_day(events)[self.is_shown].max())

    @cached_property
    def trips_sway(self) -> float:
        """The most that one person changes all the trips of a day, on average over the days."""
        return float(self._sway(self.panel.timelines.slots - 1, NEIGHBOURS_TRIPS).mean()) * self.panel.trip_rate.factor

    def trips_share_step(self, trips: float) -> float:
        """For a share of the `trips` of all days, of which one person can make many more than most."""
        return max(share_step(self.panel.days * self.trips_sway / max(trips, 1)), self.share_step)

    def _sway(self, own_events: float, neighbours_events: float) -> Array:
        return self._heaviest * (own_events + (HOME_MOVE_WEIGHTS * neighbours_events if self.panel.scaling else 0))

    @cached_property
    def _heaviest(self) -> Array:
        panel = self.panel
        if panel.weights is None:
            return np.ones(panel.days)
        return np.asarray(panel.by_future(panel.weights.max(0, initial=0, where=panel.counted)).max(0))

    @cached_property
    def _base(self) -> Array:
        panel, step = self.panel, people_step(self.min_people)
        if panel.scaling is None or panel.weights is None:
            return np.full(panel.days, step)
        people = panel.people_by_day
        # Visitors come on top of the residents, and where they are many a step of people weighs more.
        mean = panel.by_future(panel.weights.sum(0, where=panel.counted)).mean(0) / np.maximum(people, 1)
        return doubled_to_cover(step_of_residents(panel.scaling.residents, people, self.min_people), step * mean / 2)
