"""Training examples for the network, and its loss on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch.nn import functional

from citycast.arrays import Array
from citycast.flows.models.analog.calendar import Calendar
from citycast.flows.models.analog.inputs import city_total, history_steps, read, stack
from citycast.flows.models.analog.network import Network

STEPS_AN_EXAMPLE = 12


class Example(NamedTuple):
    inputs: list[Array]
    """One group's."""
    truth: Array
    """The counts that followed."""


@dataclass(frozen=True)
class TrainingCounts:
    """Counts (area x feature x step) to draw examples from, with the city's total as the last area."""

    counts: Array
    first_moment: int
    calendar: Calendar

    @classmethod
    def with_total(cls, counts: Array, first_moment: int, calendar: Calendar) -> Self:
        counts = np.ascontiguousarray(counts, np.float32)
        return cls(np.concatenate([counts, city_total(counts)]), first_moment, calendar)

    def example(
        self,
        areas: Array,
        origin: int,
        ahead: Array,
        past_days: int,
        history: int | None = None,
        late: Sequence[int] = (),
    ) -> Example:
        """Forecast the steps `ahead` of the step `origin`, from at most `history` steps.

        The first areas have not yet reported their last `late` steps.
        """
        rows = np.append(areas, -1)
        reach = min(history or origin, history_steps(self.calendar), origin)
        past = np.ascontiguousarray(self.counts[rows, :, origin - reach : origin])
        for area, steps in enumerate(late):
            past[area, :, -steps:] = np.nan
        moment = self.first_moment + origin * self.calendar.step_minutes
        truth = self.counts[:, :, origin + ahead][rows]
        truth[np.isnan(past).all(-1)] = np.nan
        truth[-1] = np.nan
        return Example(read(past, moment, ahead, self.calendar, past_days), truth)


def draw_ahead(generator: np.random.Generator, horizon: int) -> Array:
    """Steps within the horizon to learn from: all of a short one, a sample of a long one."""
    if horizon <= STEPS_AN_EXAMPLE:
        return np.arange(STEPS_AN_EXAMPLE) % horizon
    return generator.choice(horizon, STEPS_AN_EXAMPLE, replace=False)


def loss(network: Network, examples: Sequence[Example], *, fixed_scale: bool = False) -> torch.Tensor:
    """Pinball loss on the quantiles, with Poisson deviance for the mean and cross-entropy for `p_any`.

    Errors are divided by a width, so that busy and quiet cities teach alike. In training it is the forecast's own,
    which does not know the outcome and so biases nothing. Comparing two networks needs a `fixed_scale`.
    """
    device = next(network.parameters()).device
    inputs = stack([example.inputs for example in examples], device)
    truth = torch.from_numpy(np.stack([example.truth for example in examples])).to(device)
    known = truth.isfinite().float()
    truth = truth.nan_to_num()
    outputs = network(inputs)

    with torch.no_grad():
        size = inputs.level[..., None].expand_as(truth) if fixed_scale else outputs.mean
        width = 0.3 * size.sqrt() + 0.02 * size + 0.02
        width = width + (0.3 * size if fixed_scale else outputs.q90 - outputs.q10)
        of_series = (width * known).sum(-1, keepdim=True) / known.sum(-1, keepdim=True).clamp(min=1) + 0.01
        of_group = (width * known).sum((1, 2, 3), keepdim=True) / known.sum((1, 2, 3), keepdim=True).clamp(min=1) + 0.01
        # Errors are reported in counts, where the busy areas of a city matter most; the quiet ones keep some say.
        scale = of_series**0.3 * of_group**0.7
        capped = truth.minimum(outputs.mean + 30 * of_series + 3)

    pinball = sum(
        weight * torch.maximum(share * (truth - quantile), (share - 1) * (truth - quantile))
        for share, weight, quantile in ((0.1, 1, outputs.q10), (0.5, 1.5, outputs.q50), (0.9, 1, outputs.q90))
    )
    deviance = torch.xlogy(capped, capped) - capped * outputs.mean.log() - capped + outputs.mean
    cross_entropy = functional.binary_cross_entropy_with_logits(
        outputs.any_logit, (truth > 0).float(), reduction="none"
    )
    total = ((pinball + 0.3 * deviance) / scale + 0.15 * cross_entropy) * known
    return torch.sum(total) / known.sum().clamp(min=1)
