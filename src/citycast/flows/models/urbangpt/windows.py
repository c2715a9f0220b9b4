"""Twelve steps of an area's counts, as the encoder reads them, and the losses on the twelve that follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from citycast.arrays import Array
from citycast.flows.counts import Counts

STEPS = 12
FEATURES_AT_A_TIME = 4
"""More are shared among several instructions, so that none grows long."""
RARE_UP_TO = 2
"""Events a day. Up to here the task is whether any occurs."""
COMMON_LEVEL = 4
"""Every set's errors are weighed as if this were its mean count, which keeps the three losses of one size."""


class Series(NamedTuple):
    """A row for each feature of each window."""

    channels: torch.Tensor
    """[row, step, 2]: the feature, and the mean of the window's others, each divided by its own scale."""
    scale: torch.Tensor
    """[row, 1]: the feature's mean, plus one."""
    is_rare: torch.Tensor
    """[row, 1]"""


class Truth(NamedTuple):
    counts: torch.Tensor
    """[row, step], NaN where missing."""
    level: torch.Tensor
    """[row, 1]: the mean count of the row's set, plus one."""


@dataclass(frozen=True)
class Windows:
    counts: Counts
    areas: Array
    """[window]: positions in `counts`."""
    features: Array
    origins: Array
    """[window]: the first step to forecast."""
    history: Array
    """[window, feature, step], NaN where missing."""

    @classmethod
    def cut(cls, counts: Counts, areas: Array, features: Array, origins: Array) -> "Windows":
        return cls(counts, areas, features, origins, _steps_from(counts, areas, features, origins - STEPS))

    def future(self) -> Array:
        return _steps_from(self.counts, self.areas, self.features, self.origins)

    def series(self, fallback: Array | float = 0.0) -> Series:
        """`fallback`, as [window, feature, 1], stands for a feature whose twelve steps are all missing."""
        own = _filled(self.history, fallback)
        means = own.mean(-1, keepdims=True)
        is_rare = (own % 1 == 0).all(-1, keepdims=True) & (means <= RARE_UP_TO) & (self.counts.clock.steps_a_day == 1)
        if own.shape[1] > 1:
            others = (own.sum(1, keepdims=True) - own).clip(0) / (own.shape[1] - 1)
        else:
            # The encoder has no clock. A level line tells it that these are days, not the hours before a still night.
            others = np.where(is_rare, means, own)
        both = np.stack([own, others], -1).reshape(-1, STEPS, 2)
        scales = both.mean(1, keepdims=True) + 1
        return Series(*map(torch.from_numpy, (both / scales, scales[..., 0], is_rare.reshape(-1, 1))))


def feature_groups(counts: Counts) -> list[Array]:
    return np.array_split(np.arange(len(counts.features)), -(-len(counts.features) // FEATURES_AT_A_TIME))


def joined(rows: Sequence[Sequence[torch.Tensor]], device: torch.device) -> list[torch.Tensor]:
    return [torch.cat(parts).to(device) for parts in zip(*rows, strict=True)]


def log_counts(outputs: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    """A head's outputs as the logarithm of the count or, for rare events, of the odds of any."""
    return outputs.clamp(max=8) + scale.log()


def forecast_loss(outputs: torch.Tensor, series: Series, truth: Truth) -> torch.Tensor:
    """MAE on counts plus cross-entropy on rare events. A row counts towards its own task alone."""
    logs, is_known, counts = log_counts(outputs, series.scale), ~truth.counts.isnan(), truth.counts.nan_to_num()
    regression = (logs.exp() - counts).abs() * COMMON_LEVEL / (series.scale * truth.level).sqrt()
    classification = functional.binary_cross_entropy_with_logits(logs, (counts > 0).float(), reduction="none")
    return (torch.where(series.is_rare, classification, regression) * is_known).sum() / is_known.sum().clamp(min=1)


def _steps_from(counts: Counts, areas: Array, features: Array, firsts: Array) -> Array:
    steps = firsts[:, None, None] + np.arange(STEPS)
    values = counts.values[areas[:, None, None], features[:, None], steps.clip(0, counts.steps - 1)]
    return np.where((steps >= 0) & (steps < counts.steps), values, np.float32("nan"))


def _filled(history: Array, fallback: Array | float) -> Array:
    """A missing count becomes the last before it, or else the first after it."""
    is_known = ~np.isnan(history)
    sources = np.maximum.accumulate(np.where(is_known, np.arange(STEPS), is_known.argmax(-1)[..., None]), -1)
    filled = np.take_along_axis(history, sources, -1)
    return np.where(np.isnan(filled), fallback, filled).astype(np.float32)
