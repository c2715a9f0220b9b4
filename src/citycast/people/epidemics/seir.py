"""The runs of an epidemic. In each slot the disease acts first, on the state at its start, and then people move."""

from typing import NamedTuple

import numpy as np
from numba import njit

from citycast.arrays import Array
from citycast.people.epidemics.draws import binomial
from citycast.people.epidemics.mixing import Matrices
from citycast.rng import subkey

S, E, I, R = range(4)  # noqa: E741 - the compartments' own names
_NOBODY = 1e-6


class Course(NamedTuple):
    """What the runs of one scenario share. Chances are per slot."""

    residents: Array
    zone_keys: Array
    slots: int
    transmission: Array
    """[day] the chance of exposure where everyone present is infectious."""
    onset: float
    removal: float
    moves: bool
    stochastic: bool


@njit(cache=True, nogil=True)
def run_lanes(
    first: int,
    last: int,
    lanes: int,
    course: Course,
    matrices: Matrices,
    first_matrix: Array,
    seeded: Array,
    run_keys: Array,
    totals: Array,
) -> Array:
    """Every `lanes`-th run. `first_matrix` is [run, day] and `seeded` [run, zone].

    Writes `totals` [run, step + 1, compartment], and returns the sum over these runs of [day, zone, 2]: the infectious
    at the day's end, and the cases until then.
    """
    days, zones = first_matrix.shape[1], len(course.residents)
    by_zone, state = np.zeros((days, zones, 2)), np.zeros((zones, 4))
    scratch, prevalence, cases = np.zeros((zones, 4)), np.zeros(zones), np.zeros(zones)
    for run in range(len(run_keys)):
        if not first <= run % lanes < last:
            continue
        for zone in range(zones):
            state[zone, S], state[zone, I] = course.residents[zone] - seeded[run, zone], seeded[run, zone]
            state[zone, E] = state[zone, R] = cases[zone] = 0
        _add_up(state, totals[run, 0])
        for day in range(days):
            for slot in range(course.slots):
                step, matrix = day * course.slots + slot, first_matrix[run, day] + slot
                begin, end = matrices.starts[matrix], matrices.starts[matrix + 1]
                key = subkey(run_keys[run], step)
                _meet(state, matrices, begin, begin if course.moves else end, scratch, prevalence)
                _sicken(state, prevalence, course.transmission[day], course, subkey(key, 0), cases)
                if course.moves:
                    _move(state, matrices, begin, end, course, subkey(key, 1), scratch)
                _add_up(state, totals[run, step + 1])
            for zone in range(zones):
                by_zone[day, zone, 0] += state[zone, I]
                by_zone[day, zone, 1] += cases[zone]
    return by_zone


@njit(cache=True, inline="always")
def _add_up(state: Array, total: Array) -> None:
    s = e = i = r = 0.0
    for zone in range(len(state)):
        s, e, i, r = s + state[zone, S], e + state[zone, E], i + state[zone, I], r + state[zone, R]
    total[S], total[E], total[I], total[R] = s, e, i, r


@njit(cache=True, error_model="numpy")
def _meet(state: Array, matrices: Matrices, begin: int, end: int, scratch: Array, met: Array) -> None:
    """Write the infectious share of those whom each zone's people meet, when the entries say who is away."""
    source, target, share = matrices.source[begin:end], matrices.target[begin:end], matrices.share[begin:end]
    own, present, infectious, prevalence = 0, 1, 2, 3
    for zone in range(len(state)):
        scratch[zone, own] = scratch[zone, present] = state[zone, S] + state[zone, E] + state[zone, I] + state[zone, R]
        scratch[zone, infectious] = state[zone, I]
    # Unsigned positions spare Numba its check for negative ones.
    for entry in range(len(share)):
        home, there = np.uint32(source[entry]), np.uint32(target[entry])
        people, carriers = share[entry] * scratch[home, own], share[entry] * state[home, I]
        scratch[home, present] -= people
        scratch[home, infectious] -= carriers
        scratch[there, present] += people
        scratch[there, infectious] += carriers
    for zone in range(len(state)):
        is_empty = scratch[zone, present] < _NOBODY
        met[zone] = scratch[zone, prevalence] = 0.0 if is_empty else scratch[zone, infectious] / scratch[zone, present]
    for entry in range(len(share)):
        home, there = np.uint32(source[entry]), np.uint32(target[entry])
        met[home] += share[entry] * (scratch[there, prevalence] - scratch[home, prevalence])


@njit(cache=True, inline="always")
def _some(people: float, chance: float, key: int, stochastic: bool) -> float:
    return float(binomial(people, chance, key)) if stochastic else people * min(chance, 1.0)


@njit(cache=True)
def _sicken(state: Array, met: Array, transmission: float, course: Course, key: int, cases: Array) -> None:
    zone_keys, stochastic = course.zone_keys, course.stochastic
    for zone in range(len(state)):
        here = subkey(key, zone_keys[zone])
        exposed = _some(state[zone, S], transmission * met[zone], here, stochastic)
        sickened = _some(state[zone, E], course.onset, here + 1, stochastic)
        removed = _some(state[zone, I], course.removal, here + 2, stochastic)
        state[zone, S] -= exposed
        state[zone, E] += exposed - sickened
        state[zone, I] += sickened - removed
        state[zone, R] += removed
        cases[zone] += sickened


@njit(cache=True, error_model="numpy")
def _move(state: Array, matrices: Matrices, begin: int, end: int, course: Course, key: int, arrivals: Array) -> None:
    """A multinomial draw for each zone and compartment, as a chain of binomials over those who have not yet gone."""
    source, target, share = matrices.source[begin:end], matrices.target[begin:end], matrices.share[begin:end]
    zone_keys, stochastic = course.zone_keys, course.stochastic
    arrivals[:] = 0
    previous, undecided = -1, 1.0
    for entry in range(len(share)):
        here, there = source[entry], target[entry]
        undecided, previous = undecided if here == previous else 1.0, here
        chance = 1.0 if undecided - share[entry] < 1e-12 else share[entry] / undecided
        undecided -= share[entry]
        pair = subkey(subkey(key, zone_keys[here]), zone_keys[there])
        for compartment in range(4):
            going = _some(state[here, compartment], chance, pair + compartment, stochastic)
            state[here, compartment] -= going
            arrivals[there, compartment] += going
    for zone in range(len(state)):
        for compartment in range(4):
            state[zone, compartment] += arrivals[zone, compartment]
