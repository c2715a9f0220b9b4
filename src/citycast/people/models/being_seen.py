"""Each person's chance of being seen on a day ahead, from the days on which they were."""

import numpy as np

from citycast.arrays import Array
from citycast.people.slots.timelines import Timelines

WINDOW_DAYS = 84
HALF_LIFE_DAYS = 10
OTHER_KIND_WEIGHT, SAME_WEEKDAY_WEIGHT = 0.15, 2.0
UNSEEN_DAYS = 0.3
"""Imagined days of silence: someone met once is more often a visitor than a newcomer who stays."""
SEEN_DAYS = 0.03
LEAVING_ODDS, RETURNING_SHARE = 0.003, 0.2


def chance_of_being_seen(past: Timelines, days: int, anyone_seen: Array) -> Array:
    """float32 [person, day]. Only the days after a person's first count, and those when `anyone_seen` [day] is true."""
    known = np.flatnonzero(anyone_seen)[-WINDOW_DAYS:]
    is_seen = np.asarray(past.observed.any(2))
    is_after_first = known > is_seen.argmax(1)[:, None]
    is_off, weekday, ahead = past.days_off(days), past.weekdays(days), past.days + np.arange(days)
    weights = 0.5 ** ((known[-1] - known[:, None]) / HALF_LIFE_DAYS)
    weights = weights * np.where(is_off[known, None] == is_off[ahead], 1, OTHER_KIND_WEIGHT)
    weights = weights * np.where(weekday[known, None] == weekday[ahead], SAME_WEEKDAY_WEIGHT, 1)
    seen, possible = (is_seen[:, known] & is_after_first) @ weights, is_after_first @ weights
    chance = (seen + SEEN_DAYS) / (possible + SEEN_DAYS + UNSEEN_DAYS)
    return np.asarray(chance * _still_around(is_seen[:, known])[:, None], np.float32)


def _still_around(is_seen: Array) -> Array:
    """[person]. Someone once seen daily, and now silent for a week, has more likely left than been missed."""
    silent_days = is_seen[:, ::-1].argmax(1)
    rate = (is_seen.sum(1) - 1).clip(0) / (is_seen.shape[1] - silent_days - is_seen.argmax(1) + 1)
    by_chance = (1 - rate) ** silent_days
    has_stayed = by_chance * (1 + LEAVING_ODDS) / (by_chance + LEAVING_ODDS)
    return np.asarray(RETURNING_SHARE + (1 - RETURNING_SHARE) * has_stayed)
