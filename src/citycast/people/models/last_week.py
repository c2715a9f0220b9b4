"""The same weekday, replayed."""

import numpy as np

from citycast.people.models.habit import Habit
from citycast.people.models.rule import Replay, Rule
from citycast.people.slots.timelines import Timelines

WEEKS_SAMPLED = 3


class LastWeek(Rule):
    """The latest whole day of the same weekday, or the habit where there is none.

    A sample replays one of the latest three, and `probability` is the share of them that agree.
    """

    name = "last-week"

    def predict(self, past: Timelines, days: int) -> Replay:
        cells, probability = Habit().predict(past, days).best()
        weekdays = past.weekdays(days)
        eligible = past.whole[:, None] & (weekdays[past.days :, None] == weekdays[: past.days])
        eligible &= eligible[..., ::-1].cumsum(2, np.int16)[..., ::-1] <= WEEKS_SAMPLED
        for day in range(days):
            known = np.flatnonzero(eligible[:, day].any(1))
            latest = past.days - 1 - eligible[known, day, ::-1].argmax(1)
            cells[known, day] = past.cells[known, latest]
            agreeing = sum(
                (past.cells[known, earlier] == cells[known, day]) & eligible[known, day, earlier, None]
                for earlier in np.flatnonzero(eligible[:, day].any(0))
            )
            probability[known, day] = agreeing / (eligible[known, day].sum(1, keepdims=True) + 1)
        return Replay(past, cells, probability, eligible)
