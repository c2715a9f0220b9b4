"""Fitting the head on hidden states that were kept, with no further pass of the language model.

A few thousand noisy futures cannot teach what a time of the week means. But an answer's state serves as well for any
window at that time in other weeks and areas, and a history's state is the encoder's vector in other coordinates. So the
head learns from many such windows for each state, with the encoder's vector standing in for the history's state.
"""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from citycast.arrays import Array
from citycast.flows.models.urbangpt.encoder import HEAD_WIDTH, Encoder
from citycast.flows.models.urbangpt.examples import InstructionBatch
from citycast.flows.models.urbangpt.network import Head, Network, States
from citycast.flows.models.urbangpt.training_data import alike, stacked
from citycast.flows.models.urbangpt.windows import Series, Truth, forecast_loss
from citycast.learning.device import one_core
from citycast.learning.loop import Outcome, Plan, train

WINDOWS_A_STATE = 32
ROWS_A_STEP, EPOCHS = 256, 4
VALIDATION_SHARE = 0.1
LEARNING_RATE, WEIGHT_DECAY = 2e-3, 0.1
RIDGE = 0.01


class Seen(NamedTuple):
    batch: InstructionBatch
    states: States


def ridge(rows: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    """The weights of the linear layer, without a bias, that best takes `rows` to `wanted`."""
    gram = rows.double().T @ rows.double() + RIDGE * len(rows) * torch.eye(rows.shape[1], device=rows.device)
    weights: torch.Tensor = torch.linalg.solve(gram, rows.double().T @ wanted.double())
    return weights.T.float()


def fit_head(
    head: Head, encoder: Encoder, seen: Sequence[Seen], checks: Sequence[Seen], max_minutes: float | None
) -> tuple[nn.Linear, Outcome]:
    """Fit all but the history's layer, and give the layer on the encoder's vector that stood in for it.

    The head starts as the encoder's own, deaf to the answer's state, and is changed only as far as that validates: on
    `checks`, and on the last tenth of `seen`.
    """
    kept = math.ceil(len(seen) * (1 - VALIDATION_SHARE))
    stand_in = copy.deepcopy(encoder.head_hidden)
    with one_core(), torch.no_grad():
        head.answer_scaling.fit(torch.cat([each.states.answer for each in seen]))
        noise = torch.randn(head.answer.weight.shape, generator=torch.Generator().manual_seed(0))
        head.answer.weight.copy_(noise / (4 * head.answer.in_features**0.5))
        head.answer.bias.zero_()
        head.output.weight.copy_(functional.pad(encoder.head_output.weight, (0, HEAD_WIDTH)))
        head.output.bias.copy_(encoder.head_output.bias)
        training, validation = (_Rows(encoder, part) for part in (seen[:kept], [*seen[kept:], *checks] or seen))

    steps = EPOCHS * len(training.owners) // ROWS_A_STEP + 1
    plan = Plan(
        max_steps=steps,
        max_minutes=max_minutes,
        learning_rate=LEARNING_RATE,
        weight_decay=WEIGHT_DECAY,
        validate_every=steps // 8 + 1,
    )

    def batch_loss(generator: np.random.Generator) -> torch.Tensor:
        return training.loss(head, stand_in, generator.integers(len(training.owners), size=ROWS_A_STEP))

    with one_core():
        trained = nn.ModuleList([head, stand_in])
        return stand_in, train(trained, batch_loss, lambda: validation.loss(head, stand_in, slice(None)).item(), plan)


@torch.no_grad()
def fit_history_layer(network: Network, stand_in: nn.Linear, seen: Sequence[Seen], spare: torch.Tensor) -> None:
    """Make it give what `stand_in` does. The `spare` encoded histories settle it where `seen` are too few to."""
    states = torch.cat([*(each.states.history for each in seen), network.bare_states(spare)])
    wanted = stand_in(torch.cat([*(each.batch.encoded for each in seen), spare]))
    head = network.head
    head.history_scaling.fit(states)
    head.history.weight.copy_(ridge(head.history_scaling(states), wanted))
    head.history.bias.copy_(wanted.mean(0))


class _Rows:
    """The series of alike windows, each with the answer's state that it goes with."""

    def __init__(self, encoder: Encoder, seen: Sequence[Seen]) -> None:
        self.answers = torch.cat([each.states.answer for each in seen])
        generator, device = np.random.default_rng(0), self.answers.device
        drawn = [alike(sample, generator, WINDOWS_A_STATE) for each in seen for sample in each.batch.samples]
        rows = torch.arange(len(self.answers), device=device).split([len(each.windows.features) for each in drawn])
        self.owners = torch.cat([own.repeat(len(each.windows.areas)) for own, each in zip(rows, drawn, strict=True)])
        self.series, self.truth = stacked(drawn, device)
        self.encoded = encoder.in_parts(self.series.channels)

    def loss(self, head: Head, stand_in: nn.Linear, rows: slice | Array) -> torch.Tensor:
        outputs = head.combine(stand_in(self.encoded[rows]), self.answers[self.owners[rows]])
        series, truth = ([part[rows] for part in parts] for parts in (self.series, self.truth))
        return forecast_loss(outputs, Series(*series), Truth(*truth))
