"""Binomial draws as a function of a key.

A draw rises with its uniform number, so two scenarios that share keys stay close, and their difference is precise.
"""

import math

from numba import njit

from citycast.rng import uniform

LARGEST_INVERTED_MEAN = 14


@njit(cache=True, inline="always")
def binomial(trials: float, chance: float, key: int) -> float:
    """Counts are whole floats."""
    if trials <= 0 or chance <= 0:
        return 0.0
    first = uniform(key, 0)
    # Most draws are of nobody, which is at least this likely.
    return 0.0 if first < 1 - trials * chance else _binomial(trials, chance, first, key)


@njit(cache=True, error_model="numpy")
def _binomial(trials: float, chance: float, first: float, key: int) -> float:
    if chance >= 1:
        return trials
    rarer, u = (chance, first) if chance <= 0.5 else (1 - chance, 1 - first)
    count = _inverted(trials, rarer, u) if trials * rarer < LARGEST_INVERTED_MEAN else _rejected(trials, rarer, u, key)
    return float(count if chance <= 0.5 else trials - count)


@njit(cache=True, inline="always")
def _inverted(trials: float, chance: float, u: float) -> float:
    odds, mass, count = chance / (1 - chance), math.exp(trials * math.log(1 - chance)), 0.0
    while u >= mass > 0 and count < trials:
        u -= mass
        count += 1
        mass *= odds * (trials - count + 1) / count
    return count


@njit(cache=True, inline="always")
def _rejected(trials: float, chance: float, first: float, key: int) -> float:
    """Hörmann's transformed rejection with squeeze (BTRS, 1993), for a mean of 10 or more."""
    spread = math.sqrt(trials * chance * (1 - chance))
    b = 1.15 + 2.53 * spread
    a, c = -0.0873 + 0.0248 * b + 0.01 * chance, trials * chance + 0.5
    u, draw = first - 0.5, 1
    while True:
        v, margin = uniform(key, draw), 0.5 - abs(u)
        count = ((2 * a / margin + b) * u + c) // 1
        if margin >= 0.07 and v <= 0.92 - 4.2 / b:
            return count
        if 0 <= count <= trials:
            mode = ((trials + 1) * chance) // 1
            relative = (
                math.lgamma(mode + 1)
                + math.lgamma(trials - mode + 1)
                + (count - mode) * math.log(chance / (1 - chance))
            )
            relative -= math.lgamma(count + 1) + math.lgamma(trials - count + 1)
            if math.log(v * (2.83 + 5.1 / b) * spread / (a / margin**2 + b)) <= relative:
                return count
        u, draw = uniform(key, draw + 1) - 0.5, draw + 2
