"""From raw history to what the network reads: means over windows, now and at the same time on each past day."""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
import torch

from citycast.arrays import Array
from citycast.flows.models.analog.calendar import Calendar
from citycast.flows.models.analog.regression.features import RegressionFeatures, regress

PAST_DAYS = 56
LEVEL_DAYS = 28
LAST_STEPS = 12
# Windows before the origin, as (from, to) steps back and then days back, that are compared with each past day's.
RECENT_STEPS = ((1, 0), (2, 1), (3, 2), (3, 0), (6, 3), (12, 6), (12, 0), (24, 12), (48, 24))
RECENT_DAYS = ((1, 0), (2, 1), (7, 0))
RECENT_WINDOWS = len(RECENT_STEPS) + len(RECENT_DAYS)
LONG_DAYS = (7, 14, 56, 364)
# Windows around each step to forecast, as (from, to) steps after it: itself, its two neighbours, its surroundings.
AROUND = np.array([(0, 1), (-1, 0), (1, 2), (-3, 4)])
# Two windows are comparable only if about as many of their steps were observed.
COMPARABLE_SHARE = 0.75


class Inputs(NamedTuple):
    """Axes: group, area, feature, then those named. A group's last area is the city's total.

    Values are divided by `level`. An unobserved one is replaced by a neutral value, and has `*_seen` zero.
    """

    level: torch.Tensor
    """The mean count a step over the last 28 days; never zero."""
    own: torch.Tensor
    """window: the last steps one by one, then the long means."""
    own_seen: torch.Tensor
    """window: how many steps were observed."""
    recent: torch.Tensor
    """window"""
    recent_seen: torch.Tensor
    """window: how many steps were observed."""
    before: torch.Tensor
    """window, past day: the recent windows, as they were on that day."""
    before_seen: torch.Tensor
    after: torch.Tensor
    """around, step ahead, past day: what followed on that day."""
    after_seen: torch.Tensor
    """step ahead, past day"""
    expected: torch.Tensor
    """This and the next three are the `RegressionFeatures`, as they are."""
    hints: torch.Tensor
    step_traits: torch.Tensor
    traits: torch.Tensor
    moments: torch.Tensor
    """group, recent window or step ahead, calendar feature"""
    pairs: torch.Tensor
    """group, recent window or step ahead, past day, calendar feature"""
    lead: torch.Tensor
    """group, step ahead, (steps, days) between the origin and it."""


def history_steps(calendar: Calendar) -> int:
    """The most history that the network reads."""
    return LONG_DAYS[-1] if calendar.steps_a_day == 1 else PAST_DAYS * calendar.steps_a_day


def past_days_in(steps: int, calendar: Calendar) -> int:
    return int(np.clip(-(-steps // calendar.steps_a_day), 1, PAST_DAYS))


def read(
    history: Array,
    origin: int,
    ahead: Array,
    calendar: Calendar,
    past_days: int,
    regressed: RegressionFeatures | None = None,
) -> list[Array]:
    """One group's `Inputs`, from counts (area x feature x step) that end at the moment `origin`.

    `ahead` holds the steps to forecast, where 0 begins at the origin. `regressed` are theirs, if already made.
    """
    day = calendar.steps_a_day
    own = np.array([(back + 1, back) for back in range(LAST_STEPS)] + [(days * day, 0) for days in LONG_DAYS])
    recent = np.concatenate([RECENT_STEPS, np.multiply(RECENT_DAYS, day)])
    series = history.reshape(-1, history.shape[-1])
    regressed = regressed or regress(history, origin, ahead, calendar)
    windows = (*_windows(series, own, recent, ahead % day, day, past_days), *regressed)

    ages = np.arange(1, past_days + 1) + np.concatenate([np.zeros(len(recent), int), ahead // day])[:, None]
    steps = np.concatenate([-((recent.sum(1) + 1) // 2), ahead])
    moments, pairs = calendar.describe(origin + steps * calendar.step_minutes, ages)
    lead = np.column_stack([ahead + 1, (ahead + 1) / day]).astype(np.float32)
    return [*(array.reshape(*history.shape[:2], *array.shape[1:]) for array in windows), moments, pairs, lead]


def stack(groups: Sequence[Sequence[Array]], device: torch.device) -> Inputs:
    joined = (np.stack(arrays) if len(arrays) > 1 else arrays[0][None] for arrays in zip(*groups, strict=True))
    return Inputs(*(torch.from_numpy(array).to(device) for array in joined))


@numba.njit(cache=True, nogil=True)
def city_total(counts: Array) -> Array:
    """The sum over areas (1 x feature x step), scaled up for the mean share of those that are missing."""
    areas, features, steps = counts.shape
    total = np.full((1, features, steps), np.nan, np.float32)
    for feature in range(features):
        observed, means_observed, means = np.zeros(steps), np.zeros(steps), 0.0
        for area in range(areas):
            row = counts[area, feature]
            amount, seen = 0.0, 0
            for value in row:
                if not np.isnan(value):
                    amount += value
                    seen += 1
            mean = amount / seen + 1e-6 if seen else 0.0
            means += mean
            for step in range(steps):
                if not np.isnan(row[step]):
                    observed[step] += row[step]
                    means_observed[step] += mean
        for step in range(steps):
            if means_observed[step] > 0.3 * means:
                total[0, feature, step] = observed[step] * means / means_observed[step]
    return total


@numba.njit(cache=True, nogil=True, inline="always")
def _mean(sums: Array, seen: Array, back_from: int, back_to: int, otherwise: float) -> tuple[float, int]:
    """`sums` and `seen` accumulate backwards from the origin; the part of a window outside them is left out."""
    far, near = min(max(back_from, 0), len(sums) - 1), min(max(back_to, 0), len(sums) - 1)
    count = seen[far] - seen[near]
    return ((sums[far] - sums[near]) / count if count else otherwise), count


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _windows(series: Array, own: Array, recent: Array, offsets: Array, day: int, days: int) -> tuple[Array, ...]:
    """The fields of `Inputs` from `level` to `after_seen`."""
    count, steps = series.shape
    level = np.empty(count, np.float32)
    own_mean = np.empty((count, len(own)), np.float32)
    recent_mean = np.empty((count, len(recent)), np.float32)
    before = np.empty((count, len(recent), days), np.float32)
    after = np.empty((count, len(AROUND), len(offsets), days), np.float32)
    own_seen, recent_seen, before_seen = np.empty_like(own_mean), np.empty_like(recent_mean), np.empty_like(before)
    after_seen = np.empty((count, len(offsets), days), np.float32)
    sums, seen = np.zeros(steps + 1), np.zeros(steps + 1, np.int64)

    for s in range(count):
        for back in range(steps):
            value = series[s, steps - 1 - back]
            observed = not np.isnan(value)
            sums[back + 1] = sums[back] + (value if observed else 0.0)
            seen[back + 1] = seen[back] + observed
        reach = min(LEVEL_DAYS * day, steps)
        if not seen[reach]:
            reach = steps
        # A third of an event keeps the level of an empty series above zero, and lower the longer it has been empty.
        level[s] = (sums[reach] + 1 / 3) / max(seen[reach], 1)
        sums /= level[s]
        neutral, _ = _mean(sums, seen, reach, 0, 1.0)

        for w in range(len(own)):
            own_mean[s, w], own_seen[s, w] = _mean(sums, seen, own[w, 0], own[w, 1], neutral)
        for w in range(len(recent)):
            now, observed_now = _mean(sums, seen, recent[w, 0], recent[w, 1], neutral)
            recent_mean[s, w], recent_seen[s, w] = now, observed_now
            for d in range(days):
                shift = (d + 1) * day
                then, observed_then = _mean(sums, seen, recent[w, 0] + shift, recent[w, 1] + shift, now)
                alike = min(observed_now, observed_then) > COMPARABLE_SHARE * max(observed_now, observed_then)
                before[s, w, d], before_seen[s, w, d] = (then if alike else now), alike
        for h in range(len(offsets)):
            for d in range(days):
                back = (d + 1) * day - offsets[h]
                exact, after_seen[s, h, d] = _mean(sums, seen, back, back - 1, neutral)
                after[s, 0, h, d] = exact
                for a in range(1, len(AROUND)):
                    after[s, a, h, d], _ = _mean(sums, seen, back - AROUND[a, 0], back - AROUND[a, 1], exact)
    return level, own_mean, own_seen, recent_mean, recent_seen, before, before_seen, after, after_seen
