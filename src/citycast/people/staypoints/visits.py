"""One person's rows as visits, and visits as places: the kernels under stays, home and work, and timelines."""

import numpy as np
from numba import njit

from citycast.arrays import Array
from citycast.people.reading.cleaning import DAY_US, MINUTE_US
from citycast.space.distance import east_of, local_scale

BRIDGED_HOURS = 12
NO_PLACE = -1

VISIT = np.dtype(
    [
        ("person", np.int64),
        ("first", np.int64),
        ("pings", np.int64),
        ("start", np.int64),
        ("end", np.int64),
        ("x", np.float64),
        ("y", np.float64),
        ("place", np.int64),
        ("place_x", np.float64),
        ("place_y", np.float64),
    ]
)
"""`first` is a position in the person's rows. A pass-by has `NO_PLACE`, and its own position as the place's."""


@njit(cache=True)
def find_visits(
    rows: Array,
    start: Array,
    end: Array,
    x: Array,
    y: Array,
    geographic: bool,
    radius_m: float,
    stay_us: int,
    with_brief: bool,
    day_by_day: bool,
) -> Array:
    """Runs of rows within `radius_m` of their first. Those that last `stay_us` are stays; the rest are brief.

    With `day_by_day`, runs end at midnight and places are founded in time order, so that no day depends on a later one.
    """
    visits = np.empty(min(len(rows), 256), VISIT)
    count, first = 0, 0
    while first < len(rows):
        x0, y0, until = x[rows[first]], y[rows[first]], end[rows[first]]
        per_x, per_y = local_scale(y0, geographic)
        east_sum, north_sum, stop = 0.0, 0.0, first + 1
        deadline = (start[rows[first]] // DAY_US + 1) * DAY_US if day_by_day else 2**62
        while stop < len(rows):
            row = rows[stop]
            east, north = east_of(x[row], x0, geographic), y[row] - y0
            is_away = (east * per_x) ** 2 + (north * per_y) ** 2 > radius_m**2
            if is_away or start[row] >= deadline or start[row] - until > BRIDGED_HOURS * 60 * MINUTE_US:
                break
            east_sum, north_sum, until = east_sum + east, north_sum + north, max(until, end[row])
            stop += 1
        if with_brief or until - start[rows[first]] >= stay_us:
            if count == len(visits):
                visits = _doubled(visits)
            visit, pings = visits[count], stop - first
            visit.first, visit.pings, visit.start, visit.end = first, pings, start[rows[first]], until
            visit.x, visit.y = east_of(x0 + east_sum / pings, 0.0, geographic), y0 + north_sum / pings
            count += 1
        first = stop
    _assign_places(visits[:count], geographic, radius_m, stay_us, day_by_day)
    return visits[:count]


@njit(cache=True)
def _doubled(visits: Array) -> Array:
    larger = np.empty(2 * len(visits), VISIT)
    for i in range(len(visits)):
        larger[i] = visits[i]
    return larger


@njit(cache=True)
def _assign_places(visits: Array, geographic: bool, radius_m: float, stay_us: int, in_time_order: bool) -> None:
    """Longest first, each visit joins the nearest place within `radius_m`. Failing that, a stay founds a new one."""
    shortness = np.empty(len(visits), np.int64)
    for i in range(len(visits)):
        shortness[i] = visits[i].start - visits[i].end
    place_x, place_y, places = np.empty(len(visits)), np.empty(len(visits)), 0
    for i in np.arange(len(visits)) if in_time_order else np.argsort(shortness, kind="mergesort"):
        visit = visits[i]
        per_x, per_y = local_scale(visit.y, geographic)
        nearest, least = NO_PLACE, radius_m**2
        for place in range(places):
            squared = ((place_y[place] - visit.y) * per_y) ** 2
            if squared <= least:
                squared += (east_of(place_x[place], visit.x, geographic) * per_x) ** 2
                if squared <= least:
                    nearest, least = place, squared
        if nearest == NO_PLACE and -shortness[i] >= stay_us:
            place_x[places], place_y[places], nearest = visit.x, visit.y, places
            places += 1
        visit.place = nearest
        visit.place_x = visit.x if nearest == NO_PLACE else place_x[nearest]
        visit.place_y = visit.y if nearest == NO_PLACE else place_y[nearest]


@njit(cache=True, nogil=True)
def visits_at_places(
    first: int,
    last: int,
    order: Array,
    bounds: Array,
    start: Array,
    end: Array,
    x: Array,
    y: Array,
    geographic: bool,
    radius_m: float,
    stay_us: int,
    with_brief: bool,
) -> Array:
    """The visits of a range of people, without the pass-bys."""
    found, count = np.empty(256, VISIT), 0
    for person in range(first, last):
        rows = order[bounds[person, 0] : bounds[person, 1]]
        for visit in find_visits(rows, start, end, x, y, geographic, radius_m, stay_us, with_brief, False):
            if visit.place != NO_PLACE:
                if count == len(found):
                    found = _doubled(found)
                found[count] = visit
                found[count].person = person
                count += 1
    return found[:count]
