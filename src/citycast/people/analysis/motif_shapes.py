"""A day's places and trips as a directed graph, up to isomorphism (Schneider et al. 2013).

A shape is `places << 36 | edges`, where bit `35 - 6 i - j` of `edges` is a trip from place i to place j. Graphs of more
than six places keep their size alone.
"""

import functools
from itertools import compress, permutations

import numpy as np
from numba import njit

from citycast.arrays import Array

MOST_PLACES = 6
STANDARD_WALKS = (
    *("A", "ABA", "ABACA", "ABCA", "ABACBA", "ABCADA", "ABCDA", "ABACADA", "ABDBACA", "ABCDAEA", "ABCDEA"),
    *("ABCADAEA", "ABCADEA", "ABCDEAFA", "ABCDEFA", "ABCADEFA", "ABACADEFA"),
)
"""Schneider's 17 motifs, in the order of their numbers."""
_BITS = MOST_PLACES**2
_SHIFTS = np.arange(_BITS)[::-1]
_EDGE_NAMES = [f"{start}>{end}" for start in "ABCDEF" for end in "ABCDEF"]
_GRAPHS_AT_A_TIME = 4096


@njit(cache=True, nogil=True)
def drawn_shapes(cells: Array, day_starts: Array) -> Array:
    """The shape of each day's run of `cells`, with places numbered as they come."""
    shapes, known = np.empty(len(day_starts), np.int64), np.empty(len(cells), np.int64)
    for day in range(len(day_starts)):
        places, edges, previous = 0, 0, -1
        for i in range(day_starts[day], day_starts[day + 1] if day + 1 < len(day_starts) else len(cells)):
            known[places], place = cells[i], 0
            while known[place] != cells[i]:
                place += 1
            places = max(places, place + 1)
            if previous >= 0 and previous != place and places <= MOST_PLACES:
                edges |= 1 << (_BITS - 1 - MOST_PLACES * previous - place)
            previous = place
        shapes[day] = places << _BITS | (edges if places <= MOST_PLACES else 0)
    return shapes


def canonical(shapes: Array) -> Array:
    """The largest shape that each becomes by renumbering its places, which puts the busiest place first."""
    result = shapes.copy()
    for places in range(2, MOST_PLACES + 1):
        rows = np.flatnonzero(shapes >> _BITS == places)
        for part in np.array_split(rows, len(rows) // _GRAPHS_AT_A_TIME + 1):
            # Floats hold 36 bits exactly, and multiply far faster than integers.
            bits = (shapes[part, None] >> _SHIFTS & 1).astype(np.float64)
            result[part] = places << _BITS | (bits @ _renumberings(places)).max(1).astype(np.int64)
    return result


def shape_of_walk(walk: str) -> int:
    return int(canonical(drawn_shapes(np.array(list(map(ord, walk)), np.int64), np.zeros(1, np.int64)))[0])


def places_in(shape: int) -> int:
    return shape >> _BITS


def name_of(shape: int) -> str:
    """`A` for a day in one place, the trips as in `A>B B>A`, or `7 places`."""
    if places_in(shape) > MOST_PLACES:
        return f"{places_in(shape)} places"
    return " ".join(compress(_EDGE_NAMES, map("1".__eq__, f"{shape:b}"[-_BITS:]))) or "A"


@functools.cache
def standard_numbers() -> dict[int, int]:
    return {shape_of_walk(walk): number for number, walk in enumerate(STANDARD_WALKS, 1)}


@functools.cache
def _renumberings(places: int) -> Array:
    """[bit, permutation] the value that each bit takes."""
    orders = np.array([(*order, *range(places, MOST_PLACES)) for order in permutations(range(places))])
    return np.asarray(2.0 ** _SHIFTS[MOST_PLACES * orders[:, :, None] + orders[:, None, :]].reshape(-1, _BITS).T)
