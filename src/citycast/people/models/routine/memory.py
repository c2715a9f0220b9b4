"""What is remembered of one person: their places, the commonest first, and their latest moves between them."""

import numpy as np
from numba import njit

from citycast.arrays import Array
from citycast.people.slots.own_places import own_places
from citycast.space.distance import east_of, local_scale
from citycast.space.grid import NO_CELL, centre_of

HISTORY_DAYS = 84
CANDIDATES = 16
"""The places that the network scores one by one."""
ELSEWHERE = CANDIDATES
"""The one choice that stands for all rarer places, and for somewhere new."""
CHOICES = CANDIDATES + 1
PLACES = 96
NEW = PLACES
"""The number of any place that is not remembered."""
MOVES = 256
RANKING_HALF_LIFE_DAYS = 14

MEMORY = np.dtype(
    [
        ("cell", np.int64, (PLACES,)),
        ("east", np.float32, (PLACES,)),
        ("north", np.float32, (PLACES,)),
        ("arrivals", np.int16, (PLACES + 1,)),
        ("origin", np.uint8, (MOVES,)),
        ("destination", np.uint8, (MOVES,)),
        ("slot", np.uint8, (MOVES,)),
        ("places", np.int32),
        ("moves", np.int32),
        ("home", np.int32),
        ("last_place", np.int32),
        ("last_stay", np.int32),
        ("x", np.float64),
        ("y", np.float64),
        ("cells_per_x", np.float64),
        ("cells_per_y", np.float64),
    ],
    align=True,
)
"""`east` and `north` are in cells from the first place, at `x`, `y`. `last_place` is where the day before the forecast
ended, after `last_stay` slots there, or -1 where that is not known."""


@njit(cache=True)
def remember(
    memory: Array, cells: Array, observed: Array, origin: int, cell_m: float, geographic: bool
) -> tuple[int, Array]:
    """Fill `memory` from one person's days before `origin`; return the first day used and [day, slot] place numbers.

    The days end at the last on which the person was seen, so that a long silence does not erase them.
    """
    stop = origin
    while stop > 1 and not observed[stop - 1].any():
        stop -= 1
    first, slots = max(stop - HISTORY_DAYS, 0), cells.shape[1]
    distinct, numbers = own_places(cells[first:stop])
    weight, latest = np.zeros(len(distinct), np.int64), 0
    for day in range(stop - first):
        recency = int(1e6 * 0.5 ** ((stop - first - 1 - day) / RANKING_HALF_LIFE_DAYS))
        for slot in range(slots):
            if observed[first + day, slot]:
                latest = numbers[day, slot]
                weight[latest] -= 4 * recency
            elif numbers[day, slot] >= 0:
                weight[numbers[day, slot]] -= recency
    # Wherever someone was last seen must be a candidate, since they may well still be there.
    weight[latest] = min(weight[latest], weight.min() // CANDIDATES * 2)
    ranked = np.argsort(weight, kind="mergesort")[:PLACES]
    rank = np.full(len(distinct), NEW)

    own = memory[0]
    own.places = len(ranked)
    own.x, own.y = centre_of(distinct[ranked[0]], cell_m, geographic)
    per_x, per_y = local_scale(own.y, geographic)
    own.cells_per_x, own.cells_per_y = per_x / cell_m, per_y / cell_m
    own.cell[:] = NO_CELL
    for place, number in enumerate(ranked):
        rank[number], own.cell[place] = place, distinct[number]
        own.east[place], own.north[place] = offset_of(memory, distinct[number], cell_m, geographic)
    track = numbers.reshape(-1)
    for at in range(len(track)):
        track[at] = rank[track[at]] if track[at] >= 0 else -1
    _note_moves(memory, track, slots)
    own.last_place = track[-1] if stop == origin and track[-1] != NEW else -1
    return first, numbers


@njit(cache=True)
def _note_moves(memory: Array, track: Array, slots: int) -> None:
    own = memory[0]
    own.arrivals[:], own.moves, own.last_stay = 0, 0, len(track)
    nights = np.zeros(CANDIDATES)
    for at in range(len(track) - 1, 0, -1):
        before, after = track[at - 1], track[at]
        if 0 <= after < CANDIDATES and at % slots == slots // 8:
            nights[after] += 1 + at / len(track)
        if before != after:
            own.last_stay = min(own.last_stay, len(track) - at)
            if before >= 0 and after >= 0 and own.moves < MOVES:
                own.origin[own.moves], own.destination[own.moves], own.slot[own.moves] = before, after, at % slots
                own.arrivals[after] += 1
                own.moves += 1
    own.home = nights.argmax()


@njit(cache=True)
def offset_of(memory: Array, cell: int, cell_m: float, geographic: bool) -> tuple[float, float]:
    """A cell's `east` and `north`."""
    own = memory[0]
    x, y = centre_of(cell, cell_m, geographic)
    return east_of(x, own.x, geographic) * own.cells_per_x, (y - own.y) * own.cells_per_y


@njit(cache=True)
def place_of(memory: Array, cell: int) -> int:
    own = memory[0]
    for place in range(own.places):
        if own.cell[place] == cell:
            return place
    return NEW
