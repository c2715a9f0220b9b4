"""Simple rules that a model has to beat. A rule's interval comes from its own recent errors on that series."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from citycast.arrays import Array
from citycast.flows.counts import Counts, blocks
from citycast.flows.models.protocol import Prediction
from citycast.learning.folders import SavedModel

WEEKS = 8
DAYS_OF_RATE = 364
TRIAL_STEPS = 96
"""About how many past steps a rule is tried on, to learn its errors."""
MOST_TRIALS = 8


class Rule(ABC):
    name: ClassVar[str]
    is_ready = True
    areas_are_independent = True

    def __repr__(self) -> str:
        return f"{type(self).__name__}(a simple rule, ready to forecast)"

    @abstractmethod
    def point(self, values: Array, steps_a_day: int, horizon: int) -> Array:
        """[..., step ahead] from [..., step]; NaN where nothing was ever observed."""

    def fit(self, sets: Sequence[Counts], horizon: int, max_minutes: float | None) -> None:  # noqa: B027
        """A rule has nothing to learn."""

    def predict(self, past: Counts, horizon: int) -> Prediction:
        parts = [self._predict(block, past.clock.steps_a_day, horizon) for block in blocks(past.values)]
        return Prediction(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def save(self, folder: str | Path) -> None:
        SavedModel("flows", self.name).write(folder)

    @classmethod
    def restore(cls, saved: SavedModel) -> Self:
        return cls()

    def _predict(self, values: Array, steps_a_day: int, horizon: int) -> tuple[Array, ...]:
        point = self.point(values, steps_a_day, horizon)
        errors = [np.zeros_like(point[..., :1])]
        for trial in range(1, min(-(-TRIAL_STEPS // horizon), MOST_TRIALS) + 1):
            if (origin := values.shape[-1] - trial * horizon) > 0:
                # On the scale of square roots, errors are about as large at night as in the rush hour.
                guess = self.point(values[..., :origin], steps_a_day, horizon)
                errors.append(np.sqrt(values[..., origin : origin + horizon]) - np.sqrt(guess))
        width = _quantile(np.abs(np.concatenate(errors, -1)), 0.8)[..., None]
        low, high = (np.sqrt(point) - width).clip(0) ** 2, (np.sqrt(point) + width) ** 2
        return point, np.minimum(low, point), point, np.maximum(high, point), self._p_any(values, point)

    def _p_any(self, values: Array, point: Array) -> Array:
        """The probability of at least one event, if they came independently."""
        return np.asarray(-np.expm1(-point))


class LastValue(Rule):
    name = "last-value"

    def point(self, values: Array, steps_a_day: int, horizon: int) -> Array:
        return np.repeat(_first_known(values[..., ::-1])[..., None], horizon, -1)


class LastWeek(Rule):
    """The same time of the latest week that has it; else of the latest day; else the last value."""

    name = "last-week"

    def point(self, values: Array, steps_a_day: int, horizon: int) -> Array:
        point = self._pick(_earlier(values, 7 * steps_a_day, WEEKS, horizon))
        if np.isnan(point).any():
            point = np.where(np.isnan(point), self._pick(_earlier(values, steps_a_day, 7, horizon)), point)
            point = np.where(np.isnan(point), LastValue().point(values, steps_a_day, 1), point)
        return point

    def _pick(self, earlier: Array) -> Array:
        return _first_known(earlier)


class WeeklyMedian(LastWeek):
    """The median at the same time of the last 8 weeks; else of the last 7 days; else the last value."""

    name = "weekly-median"

    def _pick(self, earlier: Array) -> Array:
        return _quantile(earlier, 0.5)


class HistoricalRate(Rule):
    """The series' mean over the last year, and the share of its steps with an event: the rule for rare events."""

    name = "historical-rate"

    def point(self, values: Array, steps_a_day: int, horizon: int) -> Array:
        return np.repeat(_mean(values[..., -DAYS_OF_RATE * steps_a_day :]), horizon, -1)

    def predict(self, past: Counts, horizon: int) -> Prediction:
        return super().predict(past.between(past.steps - DAYS_OF_RATE * past.clock.steps_a_day, past.steps), horizon)

    def _p_any(self, values: Array, point: Array) -> Array:
        return np.broadcast_to(_mean(np.sign(values)), point.shape)


def _earlier(values: Array, period: int, count: int, horizon: int) -> Array:
    """[..., step ahead, 1 to `count` periods back]"""
    steps = values.shape[-1] + np.arange(horizon)[:, None] % period - period * np.arange(1, count + 1)
    return np.where(steps >= 0, values[..., steps.clip(0)], np.float32("nan"))


def _first_known(values: Array) -> Array:
    return np.take_along_axis(values, np.isnan(values).argmin(-1)[..., None], -1)[..., 0]


def _mean(values: Array) -> Array:
    seen = (~np.isnan(values)).sum(-1, keepdims=True)
    return np.asarray(np.nansum(values, -1, keepdims=True) / np.where(seen, seen, np.nan), np.float32)


def _quantile(values: Array, share: float) -> Array:
    """As `np.nanquantile` over the last axis, which takes a hundred times as long."""
    ordered = np.sort(values, -1)
    rank = share * ((~np.isnan(values)).sum(-1, keepdims=True) - 1).clip(0)
    below, above = (np.take_along_axis(ordered, side(rank).astype(int), -1) for side in (np.floor, np.ceil))
    return np.asarray(below + (above - below) * (rank % 1), np.float32)[..., 0]
