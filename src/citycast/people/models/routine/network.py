"""The network that scores a person's choices of place."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from citycast.arrays import Array
from citycast.learning.device import best_device, same_first_weights
from citycast.learning.weights import load_weights, weights_of
from citycast.people.models.routine.columns import MOVE_FEATURES, STAY_FEATURES, Context, Share, Trait
from citycast.people.models.routine.features import Features
from citycast.people.models.routine.memory import CHOICES, ELSEWHERE

WIDTHS = (48, 32)
IMPOSSIBLE = -30.0


class Network(nn.Module):
    """Three scores for each choice in each slot: of being there, of staying on there, and of going there."""

    def __init__(self) -> None:
        super().__init__()
        self.shares = nn.Linear(len(Share), WIDTHS[0], bias=False)
        self.traits = nn.Sequential(nn.Linear(len(Trait), WIDTHS[1]), nn.ReLU(), nn.Linear(WIDTHS[1], WIDTHS[0]))
        self.context = nn.Sequential(nn.Linear(len(Context), WIDTHS[1]), nn.ReLU(), nn.Linear(WIDTHS[1], WIDTHS[0]))
        self.hidden = nn.Linear(*WIDTHS)
        self.scores = nn.Linear(WIDTHS[1], 3)
        self.stay_weights = nn.Parameter(torch.zeros(STAY_FEATURES))
        self.move_weights = nn.Parameter(torch.zeros(MOVE_FEATURES))

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker gets plain arrays, and puts them on a device of its own."""
        return _network_with, (weights_of(self),)

    def forward(self, batch: Features) -> torch.Tensor:
        """[3, person, day, slot, choice]"""
        device = self.stay_weights.device
        shares, traits, context = (torch.from_numpy(a).to(device) for a in (batch.shares, batch.traits, batch.context))
        count, days, _, slots, _ = shares.shape
        logs = shares.flatten(3).flatten(0, 1).add(0.01).log_().mul_(0.6).add_(2).transpose(1, 2)
        first = torch.bmm(logs, self.shares.weight.T.expand(len(logs), -1, -1)).view(count, days, slots, CHOICES, -1)
        first = first.add_(self.traits(traits)[:, None, None]).add_(self.context(context)[..., None, :]).relu_()
        scores: torch.Tensor = self.scores(self.hidden(first).relu_()).permute(4, 0, 1, 2, 3)
        choices = np.arange(CHOICES)
        is_absent = (choices >= batch.memories["places"][:, None]) & (choices != ELSEWHERE)
        return scores.masked_fill(torch.from_numpy(is_absent).to(device)[:, None, None], IMPOSSIBLE)


def _network_with(weights: Mapping[str, Array]) -> Network:
    with same_first_weights():
        network = Network()
    load_weights(network, weights)
    return network.to(best_device())
