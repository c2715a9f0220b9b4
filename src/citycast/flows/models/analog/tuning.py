"""Tuning the network on a user's own counts."""

from collections.abc import Sequence

import numpy as np
import torch

from citycast.flows.counts import Counts
from citycast.flows.models.analog.calendar import Calendar
from citycast.flows.models.analog.inputs import past_days_in
from citycast.flows.models.analog.network import Network
from citycast.flows.models.analog.training_data import Example, TrainingCounts, draw_ahead, loss
from citycast.learning.device import one_core
from citycast.learning.loop import Plan, train
from citycast.messages import log

VALIDATION_SHARE = 0.2
VALIDATION_EXAMPLES = 64
EXAMPLES_A_BATCH, SERIES_AN_EXAMPLE = 8, 32
MOST_STEPS = 1000
LEARNING_RATE = 2e-4
LEAST_GAIN = 0.005
"""The best of many validations flatters the tuned weights, so a gain smaller than this is taken as noise."""


class _Sampler:
    """Draws from the first four fifths of a set, or for validation from the rest."""

    def __init__(self, counts: Counts, horizon: int) -> None:
        self.source = TrainingCounts.with_total(counts.values, counts.clock.first_minute, Calendar.of(counts, 0))
        self.horizon = horizon
        self.split = min(round(counts.steps * (1 - VALIDATION_SHARE)), counts.steps - horizon)
        is_observed = np.isfinite(self.source.counts[-1]).any(0)
        origins = np.flatnonzero(is_observed[1:] & is_observed[:-1]) + 1
        self.training = origins[
            (origins >= min(self.split // 3, 7 * counts.clock.steps_a_day)) & (origins + horizon <= self.split)
        ]
        self.validation = origins[(origins >= self.split) & (origins + horizon <= counts.steps)]

    def batch(self, generator: np.random.Generator, *, validation: bool = False) -> list[Example]:
        areas, features, _ = self.source.counts.shape
        origins = generator.choice(self.validation if validation else self.training, EXAMPLES_A_BATCH)
        past_days = past_days_in(int(origins.max()), self.source.calendar)
        size = min(max(SERIES_AN_EXAMPLE // features, 1), areas - 1)
        return [
            self.source.example(
                generator.choice(areas - 1, size, replace=False),
                int(origin),
                draw_ahead(generator, self.horizon),
                past_days,
            )
            for origin in origins
        ]


def tune(network: Network, sets: Sequence[Counts], horizon: int, max_minutes: float | None) -> bool:
    """Train `network` in place, and say whether it now validates better than it did."""
    usable = [
        sampler
        for sampler in (_Sampler(counts, horizon) for counts in sets)
        if len(sampler.training) and len(sampler.validation)
    ]
    if not usable:
        log.warning("There is too little history to tune analog and check it, so its weights stay as they were.")
        return False
    generator = np.random.default_rng(0)
    checks = [
        sampler.batch(generator, validation=True)
        for sampler in usable
        for _ in range(VALIDATION_EXAMPLES // EXAMPLES_A_BATCH)
    ]

    def batch_loss(generator: np.random.Generator) -> torch.Tensor:
        return loss(network, usable[generator.integers(len(usable))].batch(generator))

    def validation_loss() -> float:
        return float(np.mean([loss(network, batch, fixed_scale=True).item() for batch in checks]))

    plan = Plan(
        max_steps=MOST_STEPS, max_minutes=max_minutes, learning_rate=LEARNING_RATE, validate_every=50, patience=6
    )
    with one_core():
        outcome = train(network, batch_loss, validation_loss, plan)
    gain = 1 - outcome.best_loss / outcome.first_loss
    if not gain >= LEAST_GAIN:
        log.warning("Tuning did not beat analog's weights on the last fifth of the data, so they stay as they were.")
        return False
    log.info("Tuning lowered the loss on the last fifth of the data by %.1f%%", 100 * gain)
    return True
