"""What a counter reports that is no count: error codes, absurd spikes, and running totals."""

import numba
import numpy as np

from citycast.arrays import Array
from citycast.flows.counts import AREAS_AT_A_TIME

ERROR_CODES = np.array([*(10**digits - 1 for digits in range(3, 10)), 2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1], "f4")
SMALLEST_SURE_CODE = 9999
"""999 is often a true count, so it has to stand well above all the others."""
CODE_RATIO = 3
SMALLEST_SPIKE, SPIKE_RATIO, MOST_SPIKES = 5000, 50, 2
"""A crowd builds up over several steps, or comes again. A fault stands alone, far above everything else."""
FEWEST_RISES, FEWEST_RISES_FROM_ZERO, FEWEST_RISES_ALONE = 12, 28, 100
FALL_SHARE = 0.02


def blank_faults(values: Array, spike_ratio: float) -> list[tuple[int, float]]:
    """Make them missing, in place. Returns the area and value of each."""
    faults: list[tuple[int, float]] = []
    for first in range(0, len(values), AREAS_AT_A_TIME):
        tops = np.fmax.reduce(values[first : first + AREAS_AT_A_TIME], 2)
        area, feature = np.nonzero(tops >= ERROR_CODES[0])
        large, top = values[first + area, feature], tops[area, feature]
        is_suspect = np.isin(large, ERROR_CODES[top.max(initial=0) >= ERROR_CODES]).any(1)
        is_suspect |= (large > top[:, None] / spike_ratio).sum(1) <= MOST_SPIKES
        for own, number in zip(first + area[is_suspect], feature[is_suspect], strict=True):
            steps = _faulty_steps(series := values[own, number], spike_ratio)
            faults += [(int(own), value) for value in series[steps].tolist()]
            series[steps] = np.nan
    return faults


def _faulty_steps(series: Array, spike_ratio: float) -> Array:
    is_code, is_faulty = np.isin(series, ERROR_CODES), np.zeros(len(series), bool)
    sound = np.where(is_code | np.isnan(series), -1, series)
    if (top := sound.max()) < 0:
        return np.flatnonzero(is_faulty)
    for step in np.flatnonzero(is_code):
        around = sound[max(step - 2, 0) : step + 3].max()
        stands_out = series[step] > CODE_RATIO * around and (around >= 0 or series[step] > top)
        is_lone = series[step] > CODE_RATIO * top
        is_faulty[step] = stands_out if series[step] >= SMALLEST_SURE_CODE else is_lone
    sound = np.where(is_code & ~is_faulty, series, sound)
    if (top := sound.max()) >= SMALLEST_SPIKE:
        peaks = np.flatnonzero(sound * spike_ratio > top)
        # A venue that is empty but for one event has no usual level to go by.
        is_in_use = 2 * (sound > 0).sum() > (sound >= 0).sum() > 10 * len(peaks)
        if len(peaks) <= MOST_SPIKES and is_in_use and not (np.diff(peaks) == 1).any():
            is_faulty[peaks[sound[peaks] >= SMALLEST_SPIKE]] = True
    return np.flatnonzero(is_faulty)


def running_totals(values: Array) -> Array:
    """[area, feature]: the series that all but never fall. A feature that mostly runs so does in every area."""
    rises, runs_up, starts_high = _rises(values)
    is_total = runs_up & (rises >= np.where(starts_high, FEWEST_RISES, FEWEST_RISES_FROM_ZERO))
    mostly = 2 * is_total.sum(0) > (rises > 0).sum(0)
    return np.asarray((mostly & (runs_up | starts_high | (rises == 0))) | (is_total & (rises >= FEWEST_RISES_ALONE)))


def increments(readings: Array, *, are_daily: bool) -> Array:
    """A register is read as a step begins, but a day's running total includes that day. A reset is missing."""
    changes = np.diff(readings, **{"prepend" if are_daily else "append": np.nan})  # type: ignore[call-overload]
    return np.where(changes < 0, np.nan, changes)


@numba.njit(cache=True, nogil=True)
def _rises(values: Array) -> tuple[Array, Array, Array]:
    """For each series: how often it rises, whether it does so unevenly and hardly falls, and whether it begins far
    above the size of its rises. One that soon falls again and again is not read to its end."""
    rises = np.zeros(values.shape[:2], np.int64)
    runs_up, starts_high = np.zeros(values.shape[:2], np.bool_), np.zeros(values.shape[:2], np.bool_)
    for area in range(values.shape[0]):
        for feature in range(values.shape[1]):
            up, level, down, first, last, least, most = 0, 0, 0, np.nan, np.nan, np.inf, 0.0
            for value in values[area, feature]:
                if np.isnan(value):
                    continue
                if value > last:
                    up, least, most = up + 1, min(least, value - last), max(most, value - last)
                level, down = level + (value == last), down + (value < last)
                first, last = value if np.isnan(first) else first, value
                if down > 3 + FALL_SHARE * up:
                    break
            rises[area, feature] = up
            runs_up[area, feature] = down <= FALL_SHARE * up and (most > 1.01 * least or level > 0)
            starts_high[area, feature] = down <= 3 and up > down and first > 100 * least
    return rises, runs_up, starts_high
