"""Where the well-covered data begins and ends, so that a few stray dates move no forecast and cost no memory."""

import numpy as np

from citycast.arrays import Array

COVERED_SHARE = 0.2
"""Of the usual volume, for a day or step to count as covered."""
LASTING_DAYS, LASTING_SHARE = 3, 0.01
LONG_SILENCE_DAYS = 30
STRAY_SHARE = 0.05


def runs(mask: Array) -> Array:
    """[run, (first, stop)] of the stretches where `mask` is true."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def covered_days(volume: Array, *, may_collapse: bool = True) -> tuple[int, int]:
    """The first covered day and the one after the last, from each day's rows or observations.

    Demand `may_collapse`, as in a lockdown, so thin days are covered too where they last. A panel's phones do not.
    """
    active = volume[volume > 0]
    # Weighted by volume, so that a long tail of nearly empty days does not set the standard.
    usual = np.quantile(active, 0.5, weights=active, method="inverted_cdf")
    is_covered = volume >= COVERED_SHARE * usual
    for first, stop in runs(volume >= LASTING_SHARE * usual) if may_collapse else ():
        thin_days = np.convolve(~is_covered[first:stop], np.ones(LASTING_DAYS))[: stop - first]
        is_covered[first:stop] |= thin_days == LASTING_DAYS
    days = np.flatnonzero(is_covered)
    stretches = np.split(days, np.flatnonzero(np.diff(days) > LONG_SILENCE_DAYS) + 1)
    main = max(stretches, key=lambda days: volume[days].sum())

    def is_real(days: Array) -> bool:
        # A clock that was never set puts many rows on one far day.
        is_large = len(days) > 1 and volume[days].sum() >= STRAY_SHARE * volume.sum()
        return days is main or is_large or (may_collapse and len(days) >= LASTING_DAYS)

    real = list(filter(is_real, stretches))
    return int(real[0][0]), int(real[-1][-1]) + 1
