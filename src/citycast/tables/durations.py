"""Lengths of time, as users write them and as messages spell them."""

import re
from datetime import timedelta
from typing import TypeAlias

from citycast.errors import InputError

MINUTES_A_DAY = 1440

Duration: TypeAlias = str | timedelta
"""Such as `"15min"`, `"24h"`, `"7d"` or `"4w"`."""
_UNITS = {"m|mins?|minutes?": 1, "h|hrs?|hours?": 60, "d|days?": MINUTES_A_DAY, "w|weeks?": 7 * MINUTES_A_DAY}


def minutes_of(duration: Duration) -> float | None:
    """None for text that is no length of time."""
    if isinstance(duration, timedelta):
        return duration / timedelta(minutes=1)
    for unit, minutes in _UNITS.items():
        if found := re.fullmatch(rf"(\d{{1,9}}(?:\.\d+)?)?\s*(?:{unit})", str(duration).strip().lower()):
            return float(found[1] or 1) * minutes
    return None


def minutes_in(duration: Duration, option: str) -> float:
    if (minutes := minutes_of(duration)) is None:
        raise InputError(
            f"{option} is {duration!r}; give a length of time with its unit, such as '30min', '24h' or '7d'."
        )
    return minutes


def spelled(minutes: float) -> str:
    size, unit = next(((n, u) for n, u in ((MINUTES_A_DAY, "day"), (60, "hour")) if minutes % n == 0), (1, "minute"))
    return f"{minutes / size:,.0f} {unit}{'' if minutes == size else 's'}"
