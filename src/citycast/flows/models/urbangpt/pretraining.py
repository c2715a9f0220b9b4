"""Pre-training the encoder, by ordinary forecasting."""

import numpy as np
import torch

from citycast.flows.models.urbangpt.encoder import Encoder
from citycast.flows.models.urbangpt.training_data import WindowSample, WindowSampler, stacked
from citycast.flows.models.urbangpt.windows import forecast_loss
from citycast.learning.loop import Outcome, Plan, train

SETS_A_BATCH, WINDOWS_A_SET = 8, 16
VALIDATION_DRAWS = 128
LEARNING_RATE = 4e-3


def encoder_loss(encoder: Encoder, samples: list[WindowSample]) -> torch.Tensor:
    series, truth = stacked(samples, encoder.lift.weight.device)
    return forecast_loss(encoder.forecast(series.channels), series, truth)


def pretrain(
    encoder: Encoder, training: WindowSampler, validation: WindowSampler, steps: int, max_minutes: float | None = None
) -> Outcome:
    def drawn(sampler: WindowSampler, generator: np.random.Generator, draws: int) -> list[WindowSample]:
        return [sampler.draw(generator, WINDOWS_A_SET) for _ in range(draws)]

    checks = drawn(validation, np.random.default_rng(0), VALIDATION_DRAWS)
    plan = Plan(
        max_steps=steps, max_minutes=max_minutes, learning_rate=LEARNING_RATE, validate_every=500, patience=steps
    )
    return train(
        encoder,
        lambda generator: encoder_loss(encoder, drawn(training, generator, SETS_A_BATCH)),
        lambda: encoder_loss(encoder, checks).item(),
        plan,
    )
