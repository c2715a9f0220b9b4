"""Where the well-covered data begins and ends, so that a few stragglers move no forecast and cost no memory."""

import numpy as np

from citycast.arrays import Array

COVERED_SHARE = 0.2
"""A day or slot is covered with this share of the usual number of observed person-slots."""
LONG_SILENCE_DAYS = 30
STRAY_SHARE = 0.05
THIN_DAYS_KEPT = 62
CUT_SHORT_SHARE = 0.1
FEWEST_MISSED_SLOTS = 4


def covered_span(volume: Array) -> tuple[int, int]:
    """The first covered day and the one after the last, from the observed person-slots of each day."""
    ranked = np.sort(volume)
    # The day of a typical record, unlike the median day, is not swayed by a long tail of nearly empty days.
    usual = ranked[np.searchsorted(ranked.cumsum(), ranked.sum() / 2)]
    covered = np.flatnonzero(volume >= COVERED_SHARE * usual)
    stretches = np.split(covered, np.flatnonzero(np.diff(covered) > LONG_SILENCE_DAYS) + 1)
    main = max(stretches, key=lambda days: volume[days].sum())
    real = [
        days
        for days in stretches
        if days is main or (len(days) > 1 and volume[days].sum() >= STRAY_SHARE * volume.sum())
    ]
    return int(real[0][0]), int(real[-1][-1]) + 1


def kept_span(volume: Array, covered: tuple[int, int]) -> tuple[int, int]:
    """Thin days near the covered ones stay: they are history, and a later `start` may want them."""
    first = max(covered[0] - THIN_DAYS_KEPT, 0)
    filled = first + np.flatnonzero(volume[first : covered[1] + THIN_DAYS_KEPT])
    return int(filled[0]), int(filled[-1]) + 1


def slots_covered(volume: Array) -> int:
    """How many slots of the last day of `volume` [day, slot] came before the data was cut off."""
    slots = volume.shape[1]
    earlier = volume[-15:-1][volume[-15:-1].any(1)]
    usual = earlier.mean(0) if len(earlier) else np.full(slots, volume[-1].max())
    covered = np.flatnonzero((volume[-1] > 0) & (volume[-1] >= COVERED_SHARE * usual))
    stop = int(covered[-1]) + 1 if len(covered) else slots
    missed = usual[stop:].sum()
    return stop if missed > CUT_SHORT_SHARE * usual.sum() and missed >= FEWEST_MISSED_SLOTS else slots
