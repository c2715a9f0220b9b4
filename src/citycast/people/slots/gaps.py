"""Filling the unobserved slots of days on which a person was seen. `benchmarks.people.gap_filling` tests the rule."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from citycast.arrays import Array
from citycast.people.slots.own_places import own_places
from citycast.space.grid import NO_CELL, Grid
from citycast.threads import in_threads

AWAY_KM = 50.0
SETTLED_DAYS = 7
"""A night is filled from the records up to so many days after it, so that later ones leave the past as it is."""
# How much being seen at each hour says about where someone sleeps. Patchy phones may never report at night.
_SLEEP_EVIDENCE = np.array([1.0] * 6 + [0.5, 0.1, 0.02] + [0.002] * 10 + [0.02, 0.05, 0.1, 0.3, 0.5])


@dataclass(frozen=True)
class GapRule:
    """Gaps carry the last cell forward, but from midnight an unobserved night goes to where the person sleeps."""

    night_hour: int = 3
    shortest_night_hours: int = 4
    """An unobserved night is a gap that holds `night_hour` and lasts this long."""
    bridged_hours: int = 8
    """Someone seen in one cell on both sides of a night no longer than this stayed there."""


def sleeping_cells(cells: Array, observed: Array) -> Array:
    """[person] the cell most seen at night, or `NO_CELL` for someone never seen."""
    return _beds_by_day(cells, observed)[:, -1]


def _beds_by_day(cells: Array, observed: Array) -> Array:
    """[person, day] the cell most seen at night by the end of that day."""
    return np.concatenate(in_threads(_sleeping_cells, len(cells), cells, observed))


def filled(cells: Array, observed: Array, grid: Grid, rule: GapRule | None = None) -> Array:
    """A new [person, day, slot] array from the observed slots alone. Days with no observation stay `NO_CELL`."""
    rule, slots = rule or GapRule(), cells.shape[2]
    result = np.where(observed, cells, NO_CELL)
    beds = _beds_by_day(result, observed)
    before, after = (np.full(cells.shape[:2], NO_CELL) for _ in range(2))
    limits = (hours * slots // 24 for hours in (rule.night_hour, rule.shortest_night_hours, rule.bridged_hours))
    in_threads(_carry_forward, len(cells), result, *limits, before, after)
    # A traveller does not go home for the night.
    person, day = np.nonzero(after != NO_CELL)
    evening, next_seen = before[person, day], after[person, day]
    bed = beds[person, np.minimum(day + SETTLED_DAYS, beds.shape[1] - 1)]
    is_away = (next_seen != bed) & (evening != bed)
    is_away[is_away] = np.minimum(*(grid.km(c[is_away], bed[is_away]) for c in (evening, next_seen))) > AWAY_KM
    after[person, day] = np.where(is_away, evening, bed)
    in_threads(_put_to_bed, len(cells), result, after)
    return result


@njit(cache=True, nogil=True)
def _sleeping_cells(first: int, last: int, cells: Array, observed: Array) -> Array:
    beds = np.full((last - first, cells.shape[1]), NO_CELL)
    for person in range(first, last):
        distinct, numbers = own_places(cells[person])
        evidence, most, bed = np.zeros(len(distinct)), 0.0, NO_CELL
        for day in range(cells.shape[1]):
            for slot in range(cells.shape[2]):
                if observed[person, day, slot]:
                    place = numbers[day, slot]
                    evidence[place] += _SLEEP_EVIDENCE[slot * 24 // cells.shape[2]]
                    if evidence[place] >= most:
                        bed, most = distinct[place], evidence[place]
            beds[person - first, day] = bed
    return beds


@njit(cache=True, nogil=True)
def _carry_forward(
    first: int, last: int, cells: Array, night: int, shortest: int, bridged: int, before: Array, after: Array
) -> None:
    """Fill all but the unobserved nights, and note the cells seen `before` and `after` each of those."""
    days, slots = cells.shape[1:]
    for person in range(first, last):
        latest, latest_at = NO_CELL, -2 * slots
        for day in range(days):
            today, begin = cells[person, day], 0
            for stop in range(slots + 1):
                if stop < slots and today[stop] == NO_CELL:
                    continue
                if begin == 0 and stop == slots:
                    break
                next_seen, silence = today[stop] if stop < slots else latest, day * slots + stop - latest_at - 1
                last_seen = latest if latest_at >= (day - 1) * slots else next_seen
                if begin <= night < stop and silence >= shortest and (last_seen != next_seen or silence > bridged):
                    before[person, day], after[person, day] = last_seen, next_seen
                else:
                    today[begin:stop] = last_seen if begin or silence <= bridged else next_seen
                if stop < slots:
                    latest, latest_at, begin = next_seen, day * slots + stop, stop + 1


@njit(cache=True, nogil=True)
def _put_to_bed(first: int, last: int, cells: Array, beds: Array) -> None:
    for person in range(first, last):
        for day in range(cells.shape[1]):
            for slot in range(cells.shape[2]):
                if cells[person, day, slot] == NO_CELL:
                    cells[person, day, slot] = beds[person, day]
