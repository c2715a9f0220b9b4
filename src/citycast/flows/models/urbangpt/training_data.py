"""Windows with known futures, drawn from several sets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from citycast.flows.counts import Counts
from citycast.flows.models.urbangpt.windows import STEPS, Series, Truth, Windows, feature_groups, joined

VALIDATION_SHARE = 0.2
OWN_AREA_SHARE = 1 / 3


class WindowSample(NamedTuple):
    windows: Windows
    series: Series
    truth: Truth


class WindowSampler:
    """Sets are drawn in proportion to their `weights`, by default equally. False if there is nothing to draw."""

    def __init__(self, sets: Sequence[Counts], weights: Sequence[float] | None = None, first_origin: int = 1) -> None:
        self.sets = sets
        # A window is worth drawing if its area has a count on both sides of its origin.
        known = [np.asarray(~np.isnan(counts.values).all(1)) for counts in sets]
        self.places = [
            np.flatnonzero(is_known[:, :-1] & is_known[:, 1:] & (np.arange(1, is_known.shape[1]) >= first_origin))
            for is_known in known
        ]
        self.levels = [
            1 + float(np.nanmean(counts.values)) if len(places) else 1
            for counts, places in zip(sets, self.places, strict=True)
        ]
        self.weights = np.array([len(places) > 0 for places in self.places]) * np.array(weights or 1.0)

    def __bool__(self) -> bool:
        return bool(self.weights.any())

    def draw(self, generator: np.random.Generator, size: int = 1) -> WindowSample:
        """`size` windows of one set."""
        chosen = generator.choice(len(self.sets), p=self.weights / self.weights.sum())
        counts, groups = self.sets[chosen], feature_groups(self.sets[chosen])
        areas, lasts = np.divmod(generator.choice(self.places[chosen], size), counts.steps - 1)
        windows = Windows.cut(counts, areas, groups[generator.integers(len(groups))], lasts + 1)
        return _sample(windows, self.levels[chosen])


def alike(sample: WindowSample, generator: np.random.Generator, size: int) -> WindowSample:
    """A sample's one window, and up to `size` in all at that time of the week. Some are of its own area."""
    counts, area, origin = sample.windows.counts, sample.windows.areas[0], sample.windows.origins[0]
    week = 7 * counts.clock.steps_a_day
    origins = generator.choice(np.arange((origin - 1) % week + 1, counts.steps, week), size)
    areas = np.where(generator.random(size) < OWN_AREA_SHARE, area, generator.integers(len(counts.areas), size=size))
    areas[0], origins[0] = area, origin
    is_running = ~np.isnan(counts.values[areas, :, origins - 1]).all(1)
    windows = Windows.cut(counts, areas[is_running], sample.windows.features, origins[is_running])
    return _sample(windows, float(sample.truth.level[0]))


def _sample(windows: Windows, level: float) -> WindowSample:
    future = torch.from_numpy(windows.future().reshape(-1, STEPS))
    return WindowSample(windows, windows.series(), Truth(future, torch.full((len(future), 1), level)))


def stacked(samples: Sequence[WindowSample], device: torch.device) -> tuple[Series, Truth]:
    return (
        Series(*joined([sample.series for sample in samples], device)),
        Truth(*joined([sample.truth for sample in samples], device)),
    )


def split(sets: Sequence[Counts]) -> tuple[WindowSampler, WindowSampler]:
    """For training, and for validation the last fifth of each set. No count is a target in both."""
    cuts = [(counts, round(counts.steps * (1 - VALIDATION_SHARE))) for counts in sets]
    return (
        WindowSampler([counts.between(0, cut) for counts, cut in cuts]),
        WindowSampler([counts.between(cut - STEPS, counts.steps) for counts, cut in cuts], first_origin=STEPS),
    )
