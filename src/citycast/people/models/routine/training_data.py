"""Days of real people to learn from, and the loss on them."""

import numpy as np
import torch
from torch.nn import functional

from citycast.arrays import Array
from citycast.people.models.routine.features import Features, History
from citycast.people.models.routine.memory import CHOICES, ELSEWHERE
from citycast.people.models.routine.moves import ActualDays, follow_days
from citycast.people.models.routine.network import IMPOSSIBLE, Network
from citycast.people.slots.timelines import Timelines

# Half of the examples look one day ahead, most others within the week, and a few up to the limit.
_AHEAD_PROBABILITIES = np.array([0.4] + [0.08] * 6 + [0.015] * 8)


class PersonDays:
    """The person-days of `timelines` from `first_day` to before `stop_day` that have some history before them."""

    def __init__(self, timelines: Timelines, first_day: int, stop_day: int) -> None:
        self.timelines, self.history = timelines, History.of(timelines, 0)
        seen = timelines.observed.any(2)
        self.first_seen, day = seen.argmax(1), np.arange(timelines.days)
        self.people, self.days = np.nonzero(
            seen & (day > self.first_seen[:, None]) & (day >= first_day) & (day < stop_day)
        )

    def __len__(self) -> int:
        return len(self.people)

    def loss(self, network: Network, generator: np.random.Generator, slots: int) -> torch.Tensor:
        """On random examples with about `slots` slots in all: the mean log loss of the observed cells, plus that of the
        chain of stays and moves through the filled day."""
        count = max(slots // self.timelines.slots, 1)
        drawn = generator.choice(len(self), count, replace=count > len(self))
        people, days = self.people[drawn], self.days[drawn]
        origins = np.maximum(
            days - generator.choice(len(_AHEAD_PROBABILITIES), count, p=_AHEAD_PROBABILITIES),
            self.first_seen[people] + 1,
        )
        batch = Features.of(self.history, people, origins, days[:, None].copy())
        actual = follow_days(self.history, people, days, batch.memories)
        return _log_loss(network, network(batch)[:, :, 0], self.timelines.observed[people, days], actual)


def _log_loss(network: Network, scores: torch.Tensor, is_observed: Array, actual: ActualDays) -> torch.Tensor:
    observed = torch.from_numpy(is_observed).to(scores.device)
    chosen, before, moved, staying, moving = (torch.from_numpy(array).to(scores.device) for array in actual)
    being, stay, go = scores
    known = before >= 0
    slot_loss = functional.cross_entropy(being[observed], chosen[observed])
    stay = stay[known].gather(1, before[known][:, None])[:, 0] + staying[known] @ network.stay_weights
    stay_loss = functional.binary_cross_entropy_with_logits(stay, (~moved[known]).float(), reduction="sum")
    is_origin = functional.one_hot(before[moved], CHOICES).bool() & (before[moved][:, None] != ELSEWHERE)
    go = (go[moved] + moving[moved] @ network.move_weights).masked_fill(is_origin, IMPOSSIBLE)
    move_loss = functional.cross_entropy(go, chosen[moved], reduction="sum")
    return slot_loss + (stay_loss + move_loss) / known.sum().clamp(min=1)
