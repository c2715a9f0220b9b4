"""Each person's usable rows in time order, as row numbers, so that no column is ever copied."""

import math
from datetime import datetime, timedelta

import numpy as np
from numba import njit

from citycast.arrays import Array
from citycast.space.distance import METRES_PER_DEGREE, metres_nearby
from citycast.space.grid import MAX_PLANAR_M

OUTLIER_KMH = 200
OUTLIER_JUMP_M = 300.0
LONGEST_OUTLIER_BURST = 3
COARSE_M = 200.0
"""A fix that is less accurate than this came from a tower, and not from satellites or Wi-Fi."""
BESIDE_MINUTES, EXPLAINED_HOURS = 30, 12
LONGEST_STAY_DAYS = 366
FIRST_YEAR, LAST_YEAR = 1900, 2199

MINUTE_US = 60_000_000
DAY_US = 1440 * MINUTE_US
EARLIEST_US, LATEST_US = (
    (datetime(year, 1, 1) - datetime(1970, 1, 1)) // timedelta(microseconds=1) for year in (FIRST_YEAR, LAST_YEAR + 1)
)

DROP_REASONS = (
    "no readable position",
    "a position of exactly 0° 0°",
    "a position off the map",
    f"a time outside the years {FIRST_YEAR} to {LAST_YEAR}",
    f"an end before its start, or over {LONGEST_STAY_DAYS} days after it",
    "a repeat of another row",
    f"a jump away and straight back at over {OUTLIER_KMH} km/h",
    f"an accuracy worse than {COARSE_M:g} m, where a finer fix tells the place",
)
_NO_POSITION, _ZERO, _OFF_MAP, _WILD_TIME, _WILD_END, _REPEAT, _OUTLIER, _COARSE = range(len(DROP_REASONS))
_USABLE = -1


@njit(cache=True, nogil=True)
def group_rows(owners: Array, run_edges: Array, free: Array, order: Array) -> None:
    """A counting sort of runs of rows. `free` is where each person's next row goes; other owners are left out."""
    for run in range(len(owners)):
        person = owners[run]
        if person < len(free):
            at, begin, count = free[person], run_edges[run], run_edges[run + 1] - run_edges[run]
            for offset in range(count):
                order[at + offset] = begin + offset
            free[person] += count


@njit(cache=True, nogil=True)
def clean_rows(
    first: int,
    last: int,
    order: Array,
    bounds: Array,
    start: Array,
    end: Array,
    x: Array,
    y: Array,
    accuracy: Array,
    geographic: bool,
) -> Array:
    """Sort and thin each person's part of `order` in place, and count the rows dropped for each of `DROP_REASONS`.

    `accuracy` is empty where the records have none.
    """
    dropped = np.zeros(len(DROP_REASONS), np.int64)
    for person in range(first, last):
        rows = order[bounds[person, 0] : bounds[person, 1]]
        kept, latest, is_sorted, has_ties = 0, EARLIEST_US - 1, True, False
        for row in rows:
            fault = _fault(start[row], end[row], x[row], y[row], geographic)
            if fault == _USABLE:
                is_sorted &= start[row] >= latest
                has_ties |= start[row] == latest
                rows[kept], latest = row, start[row]
                kept += 1
            else:
                dropped[fault] += 1
        rows = rows[:kept]
        if not is_sorted:
            _sort_by(rows, start)
        if has_ties or not is_sorted:
            rows = rows[: _settle_ties(rows, start, end, x, y)]
            dropped[_REPEAT] += kept - len(rows)
        if len(accuracy):
            kept = _remove_coarse(rows, start, x, y, accuracy, geographic)
            dropped[_COARSE] += len(rows) - kept
            rows = rows[:kept]
        kept = _remove_outliers(rows, start, end, x, y, geographic)
        dropped[_OUTLIER] += len(rows) - kept
        bounds[person, 1] = bounds[person, 0] + kept
    return dropped


@njit(cache=True, inline="always")
def _fault(start: int, end: int, x: float, y: float, geographic: bool) -> int:
    if not (abs(x) <= (360 if geographic else MAX_PLANAR_M) and abs(y) <= (90 if geographic else MAX_PLANAR_M)):
        return _NO_POSITION if math.isnan(x) or math.isnan(y) else _OFF_MAP
    if geographic and x == 0 and y == 0:
        return _ZERO
    if not EARLIEST_US <= start < LATEST_US:
        return _WILD_TIME
    return _USABLE if 0 <= end - start <= LONGEST_STAY_DAYS * DAY_US else _WILD_END


@njit(cache=True)
def _sort_by(rows: Array, keys: Array) -> None:
    chosen, before = np.empty(len(rows), np.int64), rows.copy()
    for i in range(len(rows)):
        chosen[i] = keys[rows[i]]
    for i, source in enumerate(np.argsort(chosen, kind="mergesort")):
        rows[i] = before[source]


@njit(cache=True)
def _settle_ties(rows: Array, start: Array, end: Array, x: Array, y: Array) -> int:
    """Put rows of one time in an order that does not depend on the file's, and keep one of each set of repeats."""
    kept, begin = 0, 0
    while begin < len(rows):
        stop = begin + 1
        while stop < len(rows) and start[rows[stop]] == start[rows[begin]]:
            stop += 1
        if stop - begin > 1:
            _sort_by(rows[begin:stop], y.view(np.int64))
            _sort_by(rows[begin:stop], x.view(np.int64))
            _sort_by(rows[begin:stop], end)
        for i in range(begin, stop):
            row, before = rows[i], rows[max(kept - 1, 0)]
            if i == begin or x[row] != x[before] or y[row] != y[before] or end[row] != end[before]:
                rows[kept] = row
                kept += 1
        begin = stop
    return kept


@njit(cache=True)
def _remove_coarse(rows: Array, start: Array, x: Array, y: Array, accuracy: Array, geographic: bool) -> int:
    """A coarse fix stays where it is all that is known: no fine one is close in time, or could be the same place."""
    kept, before, ahead = 0, -1, 0
    for i in range(len(rows)):
        row, is_told = rows[i], False
        if not accuracy[row] > COARSE_M:
            before = row
        else:
            while ahead < len(rows) and (ahead <= i or accuracy[rows[ahead]] > COARSE_M):
                ahead += 1
            for fine in (np.int64(before), np.int64(rows[ahead]) if ahead < len(rows) else np.int64(-1)):
                if fine >= 0:
                    minutes = abs(start[fine] - start[row]) / MINUTE_US
                    # An accuracy is the radius that holds the truth two times in three.
                    is_near = metres_nearby(x[fine], y[fine], x[row], y[row], geographic) <= 2 * accuracy[row]
                    is_told |= minutes <= BESIDE_MINUTES or (is_near and minutes <= 60 * EXPLAINED_HOURS)
        if not is_told:
            rows[kept] = row
            kept += 1
    return kept


@njit(cache=True)
def _remove_outliers(rows: Array, start: Array, end: Array, x: Array, y: Array, geographic: bool) -> int:
    """A flight is as fast as a wild fix, but it does not come straight back."""
    kept = min(len(rows), 1)
    metres_per_unit = METRES_PER_DEGREE if geographic else 1.0
    for i in range(1, len(rows)):
        row, before = rows[i], rows[kept - 1]
        is_outlier = False
        # This bound on the distance spares nearly every row the trigonometry.
        if (abs(x[row] - x[before]) + abs(y[row] - y[before])) * metres_per_unit > OUTLIER_JUMP_M and end[row] == start[
            row
        ]:
            jump = metres_nearby(x[before], y[before], x[row], y[row], geographic)
            if jump > OUTLIER_JUMP_M:
                for after in rows[i + 1 : i + 1 + LONGEST_OUTLIER_BURST]:
                    if metres_nearby(x[before], y[before], x[after], y[after], geographic) < jump / 4:
                        # Rows of one time, as when times are whole days or hours, say nothing about speed.
                        is_outlier = 0 < (start[after] - start[before]) * (OUTLIER_KMH / 3.6e6) < 2 * jump
                        break
        if not is_outlier:
            rows[kept] = row
            kept += 1
    return kept
