"""Sampling whole days: at each slot a person stays or moves, and a move goes to one of their places or elsewhere."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from citycast.arrays import Array
from citycast.people.models.routine.columns import MOVE_FEATURES, STAY_FEATURES
from citycast.people.models.routine.memory import CANDIDATES, CHOICES, ELSEWHERE, NEW, PLACES, place_of
from citycast.people.models.routine.moves import WALK, arrive, describe_moves, describe_stay, set_out, wake
from citycast.people.models.sampling import drawn_index
from citycast.rng import subkey, uniform
from citycast.space.grid import cell_at

SCORE_STEP = 0.1
"""Scores are kept as int8 multiples of this."""
NEW_PLACE_SHARE = 0.5
"""Of Good and Turing's estimate. A drawn new place is seldom the right one, and a rare one of their own often is."""
KNOWN_MOVE_SHARE = 0.25
DIRECTIONS_TRIED = 6
PERSONAL_UNREST = 0.35
"""The most by which one person's future is busier or quieter throughout, in log odds of leaving."""
_GOLDEN = (math.sqrt(5) - 1) / 2
_WHERE, _RARE, _LENGTH, _PICK, _DIRECTION = range(5)
_STAY, _GO = range(2)


class Scored(NamedTuple):
    """What the network gave for everyone."""

    memories: Array
    scores: Array
    """[person, day, slot, (stay, go), choice]"""
    opening: Array
    """[person]: the cell to start from where yesterday's last is unknown."""
    stay_weights: Array
    move_weights: Array


class Randomness(NamedTuple):
    """What makes one sample differ from another."""

    day_keys: Array
    """[person, day]"""
    lasting_keys: Array
    """[person]"""
    first_day: int
    day_effects: Array
    """[day]: where it is high, everyone is readier to go out, and slower to go home."""


class Surroundings(NamedTuple):
    """The grid, and the fields of `CityProfile` that steer a draw."""

    cells: Array
    pull: Array
    unrest: Array
    """[day, slot]"""
    cell_m: float
    geographic: bool


@njit(cache=True, nogil=True, fastmath=True)
def draw_days(first: int, last: int, scored: Scored, randomness: Randomness, city: Surroundings, cells: Array) -> None:
    """Write `cells` [person, day, slot] for the people from `first` to before `last`."""
    memories, scores, opening, stay_weights, move_weights = scored
    day_keys, lasting_keys, first_day, day_effects = randomness
    cell_m, geographic = city.cell_m, city.geographic
    walk, slots = np.zeros(1, WALK), cells.shape[2]
    staying, moving = np.empty(STAY_FEATURES, np.float32), np.empty((CHOICES, MOVE_FEATURES), np.float32)
    odds = np.empty(PLACES)
    for person in range(first, last):
        memory = memories[person : person + 1]
        own = memory[0]
        if own.last_place >= 0:
            set_out(walk, memory, own.cell[own.last_place], own.last_stay, cell_m, geographic)
        else:
            set_out(walk, memory, opening[person], slots, cell_m, geographic)
        own_unrest = PERSONAL_UNREST * (2 * uniform(lasting_keys[person], -1) - 1)
        for day in range(cells.shape[1]):
            for slot in range(slots):
                key, here = subkey(day_keys[person, day], slot), min(walk[0].place, ELSEWHERE)
                describe_stay(walk, memory, slot, slots, staying)
                effect = day_effects[day]
                stay = SCORE_STEP * scores[person, day, slot, _STAY, here] - effect * (1 if here == own.home else 0.3)
                stay -= city.unrest[day, slot] + own_unrest
                for feature in range(STAY_FEATURES):
                    stay += stay_weights[feature] * staying[feature]
                # Each day's number is uniform, but a slot's numbers spread evenly over the days, so that a week's
                # departures follow the person's own hours instead of bunching at random.
                draw = (uniform(lasting_keys[person], slot) + (first_day + day) * _GOLDEN) % 1
                if draw * (1 + math.exp(stay)) < 1:
                    describe_moves(walk, memory, slot, slots, moving)
                    odds[:CHOICES] = 0
                    for choice in range(CHOICES):
                        if choice == ELSEWHERE or (choice < own.places and choice != here):
                            go = SCORE_STEP * scores[person, day, slot, _GO, choice] - effect * (choice == own.home)
                            for feature in range(MOVE_FEATURES):
                                go += move_weights[feature] * moving[choice, feature]
                            odds[choice] = math.exp(go)
                    choice = _drawn(odds[:CHOICES], uniform(key, _WHERE))
                    cell = own.cell[choice]
                    if choice == ELSEWHERE:
                        cell = _rare_place(walk, memory, key, odds)
                        cell = cell if cell >= 0 else _new_place(walk, memory, key, city)
                    arrive(walk, memory, cell, cell_m, geographic)
                else:
                    walk[0].stayed += 1
                if slot == 0:
                    wake(walk)
                cells[person, day, slot] = walk[0].cell


@njit(cache=True)
def _drawn(odds: Array, draw: float) -> int:
    return int(drawn_index(odds, draw * odds.sum()))


@njit(cache=True, fastmath=True)
def _rare_place(walk: Array, memory: Array, key: int, odds: Array) -> int:
    """One of the person's rarer places, or -1 for a new one: likelier the more of them were visited only once."""
    now, own = walk[0], memory[0]
    once, visits, nearness = 1.0, 1.0, 0.0
    for place in range(CANDIDATES, own.places):
        once, visits = once + (own.arrivals[place] == 1), visits + own.arrivals[place]
        squared = (own.east[place] - now.east) ** 2 + (own.north[place] - now.north) ** 2
        odds[place] = (place != now.place) * own.arrivals[place] / (squared + 1)
        nearness += odds[place]
    if nearness == 0 or uniform(key, _RARE) < NEW_PLACE_SHARE * once / visits:
        return -1
    for move in range(own.moves):
        if own.origin[move] == now.place and CANDIDATES <= own.destination[move] < NEW:
            odds[own.destination[move]] += nearness * KNOWN_MOVE_SHARE
    return int(own.cell[CANDIDATES + _drawn(odds[CANDIDATES : own.places], uniform(key, _PICK))])


@njit(cache=True)
def _new_place(walk: Array, memory: Array, key: int, city: Surroundings) -> int:
    """As far away as one of the person's own trips, in the best of a few directions by how many people go there."""
    now, own, cell_m, geographic = walk[0], memory[0], city.cell_m, city.geographic
    length = 1 + 2 * uniform(key, _LENGTH)
    if own.moves:
        move = int(uniform(key, _LENGTH) * own.moves)
        a, b = own.origin[move], own.destination[move]
        if a != NEW and b != NEW:
            length = min(
                max(math.hypot(own.east[a] - own.east[b], own.north[a] - own.north[b]), 1.0), 50_000 / cell_m + 1
            )
    chosen, total = now.cell, 0.0
    for attempt in range(DIRECTIONS_TRIED):
        angle = 2 * math.pi * (uniform(key, _DIRECTION) + attempt / DIRECTIONS_TRIED)
        east, north = now.east + length * math.cos(angle), now.north + length * math.sin(angle)
        cell = cell_at(own.x + east / own.cells_per_x, own.y + north / own.cells_per_y, cell_m, geographic)
        at = np.searchsorted(city.cells, cell)
        pull = city.pull[at] if at < len(city.cells) and city.cells[at] == cell else 1.0
        # People explore around the places they know, rather than ever further out.
        nearest = 1e12
        for place in range(min(own.places, CANDIDATES)):
            nearest = min(nearest, (own.east[place] - east) ** 2 + (own.north[place] - north) ** 2)
        weight = (cell != now.cell) * pull / (1 + nearest) * (0.05 if place_of(memory, cell) < CANDIDATES else 1)
        total += weight
        if uniform(subkey(key, attempt), _PICK) * total < weight:
            chosen = cell
    return int(chosen)
