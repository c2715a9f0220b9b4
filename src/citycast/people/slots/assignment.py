"""From ordered records to the cell where each person spent longest in each slot."""

import numpy as np
from numba import njit

from citycast.arrays import Array
from citycast.people.reading.cleaning import MINUTE_US
from citycast.people.staypoints.visits import NO_PLACE, find_visits
from citycast.space.grid import NO_CELL, cell_at

STEADY_RADIUS_M = 150.0
STEADY_SHARE_OF_CELL = 0.4
STEADY_MINUTES = 10


@njit(cache=True, nogil=True)
def daily_volumes(
    first: int,
    last: int,
    order: Array,
    bounds: Array,
    start: Array,
    end: Array,
    slot_us: int,
    first_slot: int,
    slots: int,
    days: int,
) -> Array:
    """[2, day]: observed person-slots, and rows. `start` and `end` are wall-clock times."""
    volumes = np.zeros((2, days), np.int64)
    for person in range(first, last):
        counted = -1
        for row in order[bounds[person, 0] : bounds[person, 1]]:
            begin = start[row] // slot_us - first_slot
            volumes[1, begin // slots] += 1
            for slot in range(max(begin, counted + 1), max(end[row] - 1, start[row]) // slot_us - first_slot + 1):
                volumes[0, slot // slots] += 1
                counted = slot
    return volumes


@njit(cache=True, nogil=True)
def fill_slots(
    first: int,
    last: int,
    order: Array,
    bounds: Array,
    start: Array,
    end: Array,
    x: Array,
    y: Array,
    geographic: bool,
    cell_m: float,
    slot_us: int,
    first_slot: int,
    cells: Array,
) -> tuple[Array, Array]:
    """Write `cells` [person, slot], and return (person, cell, slots) and (x, y) for each cell a person was seen in.

    `start` and `end` are wall-clock times. Rows at one place all take that place's cell, so that a phone lying near the
    edge of a cell makes no trips.
    """
    radius_m = min(STEADY_RADIUS_M, STEADY_SHARE_OF_CELL * cell_m)
    sightings = [(0, 0, 0, 0.0, 0.0)][:0]
    for person in range(first, last):
        rows = order[bounds[person, 0] : bounds[person, 1]]
        visits = find_visits(rows, start, end, x, y, geographic, radius_m, STEADY_MINUTES * MINUTE_US, True, True)
        # A spot is a place, or a pass-by on its own.
        spot_of_row = np.empty(len(rows), np.int64)
        spot_cell, spot_visit = np.full(2 * len(visits), NO_CELL), np.zeros(2 * len(visits), np.int64)
        for i in range(len(visits)):
            visit = visits[i]
            spot = len(visits) + i if visit.place == NO_PLACE else visit.place
            spot_of_row[visit.first : visit.first + visit.pings] = spot
            if spot_cell[spot] == NO_CELL:
                spot_cell[spot], spot_visit[spot] = cell_at(visit.place_x, visit.place_y, cell_m, geographic), i
        spells = _spells(rows, start, end, spot_of_row, spot_cell, slot_us, first_slot, cells.shape[1])
        slots_won = _choose_longest(spells, spot_cell, cells[person])

        by_cell, begin = np.argsort(spot_cell, kind="mergesort"), 0
        while begin < len(by_cell):
            stop, chosen, total = begin, by_cell[begin], 0
            while stop < len(by_cell) and spot_cell[by_cell[stop]] == spot_cell[chosen]:
                total += slots_won[by_cell[stop]]
                chosen = by_cell[stop] if slots_won[by_cell[stop]] > slots_won[chosen] else chosen
                stop += 1
            if spot_cell[chosen] != NO_CELL and (total or not len(spells)):
                visit = visits[spot_visit[chosen]]
                sightings.append((person, spot_cell[chosen], total, visit.place_x, visit.place_y))
            begin = stop
    keys, positions = np.empty((len(sightings), 3), np.int64), np.empty((len(sightings), 2))
    for i in range(len(sightings)):
        keys[i, 0], keys[i, 1], keys[i, 2], positions[i, 0], positions[i, 1] = sightings[i]
    return keys, positions


@njit(cache=True)
def _spells(
    rows: Array,
    start: Array,
    end: Array,
    spot_of_row: Array,
    spot_cell: Array,
    slot_us: int,
    first_slot: int,
    slots: int,
) -> Array:
    """[n, 3] of slot, spot and microseconds. A ping holds until the next one, but only within its own slot."""
    most = 0
    for row in rows:
        most += 1 if end[row] <= start[row] else (end[row] - start[row]) // slot_us + 2
    spells, count, previous_slot = np.empty((most, 3), np.int64), 0, -1
    for i, row in enumerate(rows):
        since, until, slot = start[row], end[row], start[row] // slot_us
        if until <= since:
            until = (slot + 1) * slot_us
            if i + 1 < len(rows) and since <= start[rows[i + 1]] < until:
                until = max(start[rows[i + 1]], since + 1)
            if slot != previous_slot and (i == 0 or spot_cell[spot_of_row[i - 1]] == spot_cell[spot_of_row[i]]):
                since = slot * slot_us
        previous_slot = slot
        while slot * slot_us < until:
            if 0 <= slot - first_slot < slots:
                if count == 0 or spells[count - 1, 0] != slot - first_slot or spells[count - 1, 1] != spot_of_row[i]:
                    spells[count, 0], spells[count, 1], spells[count, 2] = slot - first_slot, spot_of_row[i], 0
                    count += 1
                spells[count - 1, 2] += min(until, (slot + 1) * slot_us) - max(since, slot * slot_us)
            slot += 1
    return spells[:count]


@njit(cache=True)
def _choose_longest(spells: Array, spot_cell: Array, cells: Array) -> Array:
    """Write each slot's cell, the earlier on a tie, and count the slots that each spot won."""
    slots_won = np.zeros(len(spot_cell), np.int64)
    # A repeated hour and overlapping stays come out of order.
    by_slot, begin = np.argsort(spells[:, 0].copy(), kind="mergesort"), 0
    while begin < len(spells):
        stop, slot = begin + 1, spells[by_slot[begin], 0]
        while stop < len(spells) and spells[by_slot[stop], 0] == slot:
            stop += 1
        winner, longest = 0, -1
        for i in range(begin, stop):
            spot, total = spells[by_slot[i], 1], 0
            for j in range(i, stop):
                if spot_cell[spells[by_slot[j], 1]] == spot_cell[spot]:
                    total += spells[by_slot[j], 2]
            if total > longest:
                winner, longest = spot, total
        cells[slot] = spot_cell[winner]
        slots_won[winner] += 1
        begin = stop
    return slots_won
