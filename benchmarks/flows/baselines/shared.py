"""What the baselines share: their inputs, their training, and the embeddings of areas."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from citycast import InputError, flows
from citycast.flows.models.urbangpt.intervals import DEFAULT_MARGINS, distribution
from citycast.flows.models.urbangpt.training_data import VALIDATION_SHARE
from citycast.flows.models.urbangpt.windows import STEPS, Series, Truth, Windows, forecast_loss
from citycast.learning.device import one_core
from citycast.learning.loop import Plan, train
from citycast.space.distance import metres_between
from citycast.tables.durations import MINUTES_A_DAY

AREAS_A_BATCH = 256
VALIDATION_BATCHES = 8
EMBEDDING = 10


class City(NamedTuple):
    counts: torch.Tensor
    """[window, area, step, 2 x features]: each feature over its scale, and the logarithm of that scale."""
    time_of_day: torch.Tensor
    """[window, area, step, 1]"""
    known: torch.Tensor
    """[area]: its place among the areas trained on, or -1."""
    nearness: torch.Tensor
    """[area, area], with rows that sum to one."""


class AreaEmbedding(nn.Module):
    """The originals are tied to the areas they were trained on. Here a new area gets the mean of those."""

    def __init__(self, areas):
        super().__init__()
        self.rows = nn.Parameter(torch.randn(areas, EMBEDDING))

    def forward(self, known):
        return torch.cat([self.rows, self.rows.mean(0, keepdim=True)])[known]


class Baseline(ABC):
    name: str

    def __init__(self, steps=500):
        self.steps = steps

    @abstractmethod
    def build(self, areas, features):
        """A network from a `City` to [window, area, features x 12]."""

    def fit(self, sets, horizon, max_minutes):
        if len(sets) > 1:
            raise InputError(f"{self.name} learns from one set; give one, not {len(sets)}.")
        (counts,) = sets
        self.areas = {area: row for row, area in enumerate(counts.areas["area"])}
        with torch.random.fork_rng():
            torch.manual_seed(0)
            self.network = self.build(len(self.areas), len(counts.features))
        cut, size = round(counts.steps * (1 - VALIDATION_SHARE)), -(-AREAS_A_BATCH // len(self.areas))
        level = torch.tensor(1 + np.nanmean(counts.values))

        def loss(origins):
            windows = _windows(counts, origins)
            future = torch.from_numpy(windows.future()).flatten(0, 1)
            return forecast_loss(*self._outputs(windows), Truth(future, level))

        checks = np.random.default_rng(0).integers(cut, counts.steps, (VALIDATION_BATCHES, size))
        with one_core():
            train(
                self.network,
                lambda generator: loss(generator.integers(STEPS, cut - STEPS + 1, size)),
                lambda: np.mean([loss(origins).item() for origins in checks]),
                Plan(max_steps=self.steps, max_minutes=max_minutes, learning_rate=5e-3),
            )

    @torch.no_grad()
    def predict(self, past, horizon):
        if horizon > STEPS:
            raise InputError(f"{self.name} forecasts at most {STEPS} steps; shorten the horizon of {horizon}.")
        found = distribution(*self._outputs(_windows(past, np.array([past.steps]))), DEFAULT_MARGINS)
        mean, _, middle, _, p_any = found.reshape(5, *past.values.shape[:2], STEPS)[..., :horizon]
        return flows.Prediction(mean, q50=middle.round() if past.is_whole else middle, p_any=p_any)

    def _outputs(self, windows) -> tuple[torch.Tensor, Series]:
        counts, series = windows.counts, windows.series()
        shape = (-1, len(counts.areas), len(counts.features), STEPS)
        scaled, scale = series.channels[..., 0].reshape(shape), series.scale.log().expand(-1, STEPS).reshape(shape)
        steps = windows.origins[:, None] + np.arange(-STEPS, 0)
        minutes = (counts.clock.first_minute + steps * counts.clock.step_minutes) % MINUTES_A_DAY
        city = City(
            torch.cat([scaled - 1, scale / 3], 2).mT,
            torch.tensor(2 * minutes / MINUTES_A_DAY - 1).float().reshape(-1, len(counts.areas), STEPS, 1),
            torch.tensor([self.areas.get(area, -1) for area in counts.areas["area"]]),
            nearness(counts.areas),
        )
        return self.network(city).reshape(-1, STEPS), series


def nearness(areas):
    """A Gaussian of the distance, cut at 0.1. An area without a position is near itself alone."""
    lat, lon = areas["lat"].to_numpy(), areas["lon"].to_numpy()
    metres = metres_between(lon[:, None], lat[:, None], lon[None], lat[None], True)
    spread = np.nanstd(metres) if areas["lat"].count() else 0
    near = np.maximum(np.nan_to_num(np.exp(-((metres / max(spread, 1)) ** 2))), np.eye(len(areas)))
    near[near < 0.1] = 0
    return torch.tensor(near / near.sum(1, keepdims=True)).float()


def _windows(counts, origins):
    """Every area at each origin."""
    areas = np.arange(len(counts.areas))
    features = np.arange(len(counts.features))
    return Windows.cut(counts, np.tile(areas, len(origins)), features, np.repeat(origins, len(areas)))
