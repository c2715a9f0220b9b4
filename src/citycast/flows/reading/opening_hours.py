"""The times of the week at which a series never has a count, such as the weekends of a table of weekdays."""

import numpy as np

from citycast.arrays import Array
from citycast.flows.clock import Clock

FEWEST_DAYS, FEWEST_WEEKS, FEWEST_WEEKS_FOR_ONE_STEP = 3, 2, 4
"""How often an hour of the day, a whole weekday, and one hour of one weekday must have gone by without a count."""
RECORDED_SHARE = 0.6
"""A series with fewer of its other steps than this is patchy, and its gaps say nothing."""


def never_recorded(values: Array, clock: Clock, steps: Array) -> Array:
    """[area, feature, step] for `steps`, which may lie ahead of `values`."""
    day, length = clock.steps_a_day, values.shape[2]
    offset = clock.first_minute // clock.step_minutes % (7 * day)
    padding = ((0, 0), (0, 0), (offset, -(offset + length) % (7 * day)))
    is_known = np.pad(~np.isnan(values), padding)
    # Weeks without any count, as before a counter was put up, are no evidence.
    by_week = (*values.shape[:2], -1, 7, day)
    is_running = np.logical_or.accumulate(is_known, 2) & np.pad(np.ones((1, 1, length), bool), padding)
    is_known = is_known.reshape(by_week)
    chances = (is_running.reshape(by_week) & is_known.any((3, 4), keepdims=True)).sum(2)
    seen = is_known.sum(2)
    never = (seen == 0) & (chances >= FEWEST_WEEKS_FOR_ONE_STEP)
    never |= ~seen.any(3, keepdims=True) & (chances.min(3, keepdims=True) >= FEWEST_WEEKS)
    never |= ~seen.any(2, keepdims=True) & (seen.any(3, keepdims=True).sum(2, keepdims=True) >= FEWEST_DAYS)
    never &= (seen.sum((2, 3)) >= RECORDED_SHARE * (chances * ~never).sum((2, 3)))[..., None, None]
    return np.asarray(never.reshape(*values.shape[:2], -1)[:, :, (offset + steps) % (7 * day)])
