"""The past days that a city's future days are made from.

Each future of the city takes, for each of its days, one past day of the same kind. Those seen on that day are the ones
who are counted, so silent phones, visitors and newcomers come at their usual rates. What they do is either drawn from
the model, or what they did then. Replayed days carry the city's own hours, pairs of places and swings, which a model
of single people only comes near.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from citycast.arrays import Array
from citycast.people.slots.timelines import Timelines
from citycast.space.calendars import western_weekdays
from citycast.tables.coverage import COVERED_SHARE

WINDOW_DAYS = 84
HALF_LIVES_DAYS = (56.0, 14.0, 4.0, 1.5)
"""Of a past day's weight. They are mixed, and a shorter one takes over only where the city has clearly changed."""
CLEAR_GAIN = 0.12
"""In log error, for each step down: the shorter the memory, the noisier the forecast."""
CHANCE_GAIN = 0.07
"""A way of weighing that is worse by this has `1 / e` of the share."""
JUDGED_DAYS, JUDGED_HALF_LIFE_DAYS, FEWEST_JUDGED_DAYS = 14, 5, 7
PLACE_BUCKETS = 61
"""Cells are pooled at random into so many, which is enough to see that people spend midday elsewhere than they did."""
WEEKDAY_WEIGHTS = {0: 0.4, 300: 0.8, 1000: 1.5, 5000: 3.0}
"""The same weekday's extra weight for each week of it, from so many people a day. The more weeks and people there are,
the less chance blurs a weekday's own pattern, and the less it needs to borrow from the others."""
WEEKDAY_BOOSTS, CLEAR_WEEKDAY_GAIN = (1, 6, 40), 0.1
"""That weight is multiplied by these, as far as the weekdays have proved to differ."""
MODEL_DAYS = 1.5
"""The model's draws are worth as much as so many replayed days."""
MODEL_MEMORY_DAYS = 14
"""A model draws on weeks of habit, so it counts for less where the city has changed faster than that."""
WHOLE_FIRST_DAY_SHARE = 0.8
SUNDAY = 6


class _Memory(NamedTuple):
    """One way to weigh the past days."""

    half_life: float
    weekday_boost: float

    @property
    def model_days(self) -> float:
        """A model of single people also blurs the weekdays, so it counts for less where they differ."""
        return MODEL_DAYS * min(1, self.half_life / MODEL_MEMORY_DAYS) ** 2 / math.sqrt(self.weekday_boost)


_HANDICAPS = {
    _Memory(half_life, boost): shorter * CLEAR_GAIN + keener * CLEAR_WEEKDAY_GAIN
    for shorter, half_life in enumerate(HALF_LIVES_DAYS)
    for keener, boost in enumerate(WEEKDAY_BOOSTS)
}


@dataclass(frozen=True)
class AnalogDays:
    sources: Array
    """int [future, day] the past day whose people are counted."""
    drawn: Array
    """int [day]: in so many of the first futures the model says what they do, and in the rest that day is replayed."""
    is_usable: Array
    """bool [past day]: recent and well covered."""

    @classmethod
    def of(cls, past: Timelines, days: int, futures: int, *, replays: bool) -> Self:
        """`past` may be a sample of the people."""
        calendar = _Calendar.of(past, days)
        is_usable, ahead = _usable_days(past, calendar), past.days + np.arange(days)
        shares = _shares(past, calendar, is_usable)
        weights = np.sum([share * calendar.weights(ahead, is_usable, memory) for memory, share in shares.items()], 0)
        has_like_days = (calendar.is_off[ahead, None] == calendar.is_off[: past.days][is_usable]).any(1)
        worth = has_like_days * replays / (weights**2).sum(1)
        model_days = sum(share * memory.model_days for memory, share in shares.items())
        drawn = np.ceil(futures * model_days / (model_days + worth) - 0.5).astype(np.int64)
        sources = np.empty((futures, days), np.int64)
        for day, target in enumerate(ahead):
            # Each day in an order of its own, or one future would replay one past day all week.
            shuffled = np.random.default_rng(past.date_of(int(target)).toordinal()).permutation
            by_weekday = np.argsort(calendar.weekday[: past.days], kind="stable")
            parts = (_spread(weights[day], by_weekday, count) for count in (drawn[day], futures - drawn[day]))
            sources[:, day] = np.concatenate([shuffled(part) for part in parts])
        return cls(sources, drawn, is_usable)

    @property
    def drawn_share(self) -> float:
        return float(self.drawn.mean() / len(self.sources))


@dataclass(frozen=True)
class _Calendar:
    """Of the past days and those ahead. A holiday counts as a Sunday."""

    is_off: Array
    weekday: Array
    weekday_weight: float

    @classmethod
    def of(cls, past: Timelines, days: int) -> Self:
        weekday = western_weekdays(past.country, past.dates(days))
        people = np.quantile(past.observed[:, -WINDOW_DAYS:].any(2).sum(0), 0.75)
        weight = max(weight for fewest, weight in WEEKDAY_WEIGHTS.items() if people >= fewest)
        return cls(past.days_off(days), np.where(past.holidays(days), SUNDAY, weekday), weight)

    def weights(self, targets: Array, is_usable: Array, memory: _Memory) -> Array:
        """[target, past day], adding up to one. Days of the other kind count only where there is no like one."""
        known = np.arange(len(is_usable))
        is_like = (self.is_off[targets, None] == self.is_off[known]) & is_usable
        is_like |= ~is_like.any(1, keepdims=True) & is_usable
        is_same = is_like & (self.weekday[targets, None] == self.weekday[known])
        recency = is_like * 0.5 ** ((known[is_usable].max() - known).clip(0) / memory.half_life)
        weeks = (is_same * np.minimum(2 * recency, 1)).sum(1, keepdims=True)
        weights = recency * (1 + self.weekday_weight * memory.weekday_boost * weeks * is_same)
        return np.asarray(weights / weights.sum(1, keepdims=True))


def _usable_days(past: Timelines, calendar: _Calendar) -> Array:
    """Not those of an outage, nor a first or last day that the data covers in part, unless there are no others."""
    volume, day = past.observed.sum((0, 2)), np.arange(past.days)
    is_seen = (volume > 0) & (day > day[volume > 0].max(initial=0) - WINDOW_DAYS)
    is_usable = is_seen & (day < past.uncut_days)
    for is_kind in (calendar.is_off[day], ~calendar.is_off[day]):
        if (is_usable & is_kind).any():
            least = np.where(day > 0, COVERED_SHARE, WHOLE_FIRST_DAY_SHARE) * np.median(volume[is_usable & is_kind])
            is_usable &= ~is_kind | (volume >= least)
    return np.asarray(next((days for days in (is_usable, is_seen) if days.any()), day == day[-1]))


def _shares(past: Timelines, calendar: _Calendar, is_usable: Array) -> dict[_Memory, float]:
    """By how well each tells the last days' people, hourly trips and whereabouts from the days before them."""
    usable = np.flatnonzero(is_usable)
    judged = usable[FEWEST_JUDGED_DAYS:][-JUDGED_DAYS:]
    if not len(judged):
        return {next(iter(_HANDICAPS)): 1.0}
    people, trips, places = (np.zeros((past.days, size)) for size in (1, past.slots - 1, PLACE_BUCKETS))
    for day in usable:
        cells = past.cells[past.whole[:, day], day]
        people[day], trips[day] = len(cells), (cells[:, 1:] != cells[:, :-1]).sum(0)
        places[day] = np.bincount(cells[:, past.slots // 2] % PLACE_BUCKETS, minlength=PLACE_BUCKETS)
    recency = 0.5 ** ((judged[-1] - judged) / JUDGED_HALF_LIFE_DAYS)

    def log_error(memory: _Memory) -> float:
        earlier = (calendar.weights(day[None], is_usable & (np.arange(past.days) < day), memory) for day in judged)
        weights = np.concatenate(list(earlier))
        # A count's own chance is a floor, under which no difference is worth acting on.
        errors = (((weights @ one - one[judged]) ** 2 + one[judged] + 1).sum(1) for one in (people, trips, places))
        # The log comes first, or the day of a sudden change, which nothing foresaw, would outweigh the days since.
        return float(np.mean([np.average(np.log(error), weights=recency) for error in errors]))

    errors = np.array([log_error(memory) + handicap for memory, handicap in _HANDICAPS.items()])
    # In coarse steps, so that one person's records all but never change which days everyone replays.
    shares = np.exp((errors.min() - errors) / CHANCE_GAIN).round(1)
    return {memory: share / shares.sum() for memory, share in zip(_HANDICAPS, shares, strict=True) if share}


def _spread(weights: Array, order: Array, count: int) -> Array:
    """So many days, each as often as its weight says, give or take one. Neighbours in `order` even out the rest."""
    edges = weights[order].cumsum()
    return np.asarray(order[np.searchsorted(edges, (np.arange(count) + 0.5) / max(count, 1) * edges[-1])])
