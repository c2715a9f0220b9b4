"""What bears on the next move besides the slot: where the person is, for how long, and where they have been today.

Training and sampling walk a day with the same functions.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from citycast.arrays import Array
from citycast.people.models.routine.columns import MOVE_FEATURES, STAY_FEATURES, Move, Stay
from citycast.people.models.routine.features import History
from citycast.people.models.routine.memory import CANDIDATES, CHOICES, ELSEWHERE, NEW, offset_of, place_of
from citycast.space.grid import NO_CELL

WALK = np.dtype(
    [
        ("cell", np.int64),
        ("east", np.float64),
        ("north", np.float64),
        ("place", np.int32),
        ("previous", np.int32),
        ("stayed", np.int32),
        ("moves_today", np.int32),
        ("visited_today", np.int64),
    ]
)
"""`stayed` is in slots, and `visited_today` has a bit for each choice."""


class ActualDays(NamedTuple):
    """What really happened, as [day followed, slot] arrays."""

    chosen: Array
    before: Array
    """The choice in the slot before. Both are -1 where unknown."""
    moved: Array
    staying: Array
    """[..., `Stay`]"""
    moving: Array
    """[..., choice, `Move`]"""


@njit(cache=True)
def arrive(walk: Array, memory: Array, cell: int, cell_m: float, geographic: bool) -> None:
    now, own = walk[0], memory[0]
    now.previous, now.place, now.cell, now.stayed = now.place, place_of(memory, cell), cell, 1
    if now.place == NEW:
        now.east, now.north = offset_of(memory, cell, cell_m, geographic)
    else:
        now.east, now.north = own.east[now.place], own.north[now.place]
    now.moves_today += 1
    now.visited_today |= 1 << min(now.place, ELSEWHERE)


@njit(cache=True)
def set_out(walk: Array, memory: Array, cell: int, stayed: int, cell_m: float, geographic: bool) -> None:
    walk[0].place = -1
    arrive(walk, memory, cell, cell_m, geographic)
    walk[0].stayed = stayed
    wake(walk)


@njit(cache=True, inline="always")
def wake(walk: Array) -> None:
    """Called after a day's first slot, whose cell is where the day's trips begin."""
    walk[0].moves_today, walk[0].visited_today = 0, 1 << min(walk[0].place, ELSEWHERE)


@njit(cache=True, inline="always")
def describe_stay(walk: Array, memory: Array, slot: int, slots: int, features: Array) -> None:
    now, own = walk[0], memory[0]
    hours, is_home = min(now.stayed * 24 / slots, 12), now.place == own.home
    features[Stay.JUST_ARRIVED] = now.stayed == 1
    features[Stay.FRESHNESS] = 1 / (1 + hours)
    features[Stay.FRESHNESS_AT_HOME] = is_home * features[Stay.FRESHNESS]
    features[Stay.HOURS_IF_AWAY] = (not is_home) * hours / 12
    features[Stay.HAS_NOT_MOVED_TODAY] = slot > 0 and now.moves_today == 0
    features[Stay.MOVES_TODAY] = (slot > 0) * now.moves_today / (now.moves_today + 4)
    features[Stay.IS_NEW_PLACE] = now.place == NEW


@njit(cache=True, fastmath=True)
def describe_moves(walk: Array, memory: Array, slot: int, slots: int, features: Array) -> None:
    """Write `features` [choice, `Move`]."""
    now, own = walk[0], memory[0]
    features[:] = 0
    out, back, here = 0, 0, now.place
    origins, destinations, slots_moved = own.origin, own.destination, own.slot
    for move in range(own.moves if here != NEW else 0):
        if origins[move] == here:
            choice, slots_apart = min(destinations[move], ELSEWHERE), abs(int(slots_moved[move]) - slot)
            features[choice, Move.MADE_BEFORE] += 1
            hours_apart = min(slots_apart, slots - slots_apart) * 24 / slots
            features[choice, Move.MADE_AT_THIS_HOUR] += 1 / (1 + hours_apart**2 / 2)
            out += 1
        elif destinations[move] == here:
            features[min(origins[move], ELSEWHERE), Move.MADE_IN_REVERSE] += 1
            back += 1
    is_rare, rare_arrivals = here >= ELSEWHERE, own.moves
    never_out, never_back = math.log(4 / (out + 4)), math.log(8 / (back + 8))
    for choice in range(CHOICES):
        if own.places <= choice < ELSEWHERE:
            continue
        row = features[choice]
        arrivals = own.arrivals[choice] if choice < CANDIDATES else rare_arrivals
        rare_arrivals -= arrivals
        base_rate = (arrivals + 0.5) / (own.moves + 2)
        if row[Move.MADE_BEFORE]:
            row[Move.MADE_BEFORE] = math.log(row[Move.MADE_BEFORE] / base_rate / 4 + 1)
            row[Move.MADE_AT_THIS_HOUR] = math.log(1 + 2 * row[Move.MADE_AT_THIS_HOUR])
            row[Move.IS_KNOWN] = choice != ELSEWHERE
        if row[Move.MADE_IN_REVERSE]:
            row[Move.MADE_IN_REVERSE] = math.log(row[Move.MADE_IN_REVERSE] / base_rate / 8 + 1)
        row[Move.MADE_BEFORE] += never_out
        row[Move.MADE_IN_REVERSE] += never_back
        to = own.home if choice == ELSEWHERE else choice
        apart = math.sqrt((own.east[to] - now.east) ** 2 + (own.north[to] - now.north) ** 2)
        far = math.log(1 + min(apart, 300))
        if choice == ELSEWHERE:
            row[Move.ELSEWHERE_FROM_RARE_PLACE] = is_rare
            row[Move.ELSEWHERE_DISTANCE_FROM_HOME] = far
        else:
            row[Move.DISTANCE_IF_NOT_HOME] = far * (choice != own.home)
            row[Move.DISTANCE_IF_HOME] = far * (choice == own.home)
            row[Move.IS_ADJACENT] = apart < 1.6
            row[Move.DISTANCE_IF_SELDOM_HERE] = far / (out + 1)
            row[Move.VISITED_TODAY] = now.visited_today >> choice & 1
            row[Move.IS_RETURN] = choice == now.previous


@njit(cache=True, nogil=True)
def follow_days(history: History, people: Array, days: Array, memories: Array) -> ActualDays:
    """The day `days[i]` of `people[i]`."""
    cells, cell_m, geographic = history.cells, history.cell_m, history.geographic
    shape = (len(people), cells.shape[2])
    chosen, before, moved = np.full(shape, -1), np.full(shape, -1), np.zeros(shape, np.bool_)
    staying = np.zeros((*shape, STAY_FEATURES), np.float32)
    moving = np.zeros((*shape, CHOICES, MOVE_FEATURES), np.float32)
    walk, slots = np.zeros(1, WALK), shape[1]
    for i in range(len(people)):
        memory, today, yesterday = memories[i : i + 1], cells[people[i], days[i]], cells[people[i], days[i] - 1]
        stayed, is_known = 1, yesterday[-1] != NO_CELL
        while is_known and stayed < slots and yesterday[-1 - stayed] == yesterday[-1]:
            stayed += 1
        set_out(
            walk, memory, yesterday[-1] if is_known else today[0], stayed if is_known else slots, cell_m, geographic
        )
        for slot in range(slots):
            if today[slot] == NO_CELL:
                break
            if slot or is_known:
                before[i, slot] = min(walk[0].place, ELSEWHERE)
            describe_stay(walk, memory, slot, slots, staying[i, slot])
            moved[i, slot] = today[slot] != walk[0].cell
            if moved[i, slot]:
                describe_moves(walk, memory, slot, slots, moving[i, slot])
                arrive(walk, memory, today[slot], cell_m, geographic)
            else:
                walk[0].stayed += 1
            if slot == 0:
                wake(walk)
            chosen[i, slot] = min(walk[0].place, ELSEWHERE)
    return ActualDays(chosen, before, moved, staying, moving)
