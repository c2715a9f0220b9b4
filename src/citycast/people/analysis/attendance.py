"""When people were seen. It is small enough to hold for everyone at once, as their timelines are not."""

import numpy as np

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.people.slots.timelines import Timelines


def slots_seen(timelines: Timelines) -> Array:
    """int8 [person, day] on the well-covered days."""
    return np.asarray(timelines.observed[:, : timelines.covered_days].sum(2, dtype=np.int8))


def on_observed_days(seen: Array, timelines: Timelines) -> Array:
    """bool [person, day]: everyone on the days when they were seen, whoever is seen later."""
    days = min(timelines.covered_days, timelines.uncut_days)
    if not days:
        raise InputError(f"The data stops within its first day, {timelines.first_day}; give at least one whole day.")
    return np.asarray(seen[:, :days] > 0)
