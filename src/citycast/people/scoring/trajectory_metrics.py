"""GEO-BLEU and dynamic time warping, as the HuMob challenges score them.

Both compare a person's guessed and true cells over one day's observed slots, and are averaged over days, then people.
"""

import math

import numpy as np
from numba import njit

from citycast.arrays import Array
from citycast.people.scoring.metrics import Comparison, Ratios
from citycast.threads import in_threads

DECAY_PER_KM = 1.0
"""The challenges' 0.5 for each cell of 500 m."""
LONGEST_GRAM, LONGEST_GRAM_UNTIL_2024 = 5, 3


def trajectories(pair: Comparison) -> Ratios:
    """GeoBleu (n-grams of up to 5), GeoBleu3 (up to 3, as in 2023 and 2024), and DTW in kilometres."""
    cells, numbers = np.unique(np.stack([pair.guess[pair.observed], pair.truth[pair.observed]]), return_inverse=True)
    lengths = pair.observed.sum(2)
    bounds, by_day = np.append(0, lengths.cumsum()), np.zeros((lengths.size, 3))
    in_threads(_score_days, lengths.size, *numbers.reshape(2, -1), bounds, pair.grid.km_in_space(cells), by_day)
    days = (lengths > 0).sum(1)
    means = by_day.reshape(*lengths.shape, 3).sum(1).T / np.maximum(days, 1)
    return {name: (mean, days > 0) for name, mean in zip(("GeoBleu", "GeoBleu3", "DTW"), means, strict=True)}


@njit(cache=True, nogil=True)
def _score_days(first: int, last: int, guess: Array, truth: Array, bounds: Array, points: Array, scores: Array) -> None:
    for day in range(first, last):
        begin, length = bounds[day], bounds[day + 1] - bounds[day]
        if length:
            km = np.empty((length, length))
            for i in range(length):
                for j in range(length):
                    a, b = points[guess[begin + i]], points[truth[begin + j]]
                    km[i, j] = math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2)
            scores[day, 0], scores[day, 1] = _geo_bleu(km)
            scores[day, 2] = _warping_cost(km)


@njit(cache=True)
def _geo_bleu(km: Array) -> tuple[float, float]:
    """Both sequences are as long as each other, so there is no brevity penalty."""
    near = np.exp(-DECAY_PER_KM * km)
    proximity, product, score, shorter_score = np.ones(km.shape), 1.0, 0.0, 0.0
    for n in range(1, min(LONGEST_GRAM, len(km)) + 1):
        grams = len(km) - n + 1
        for i in range(grams):
            for j in range(grams):
                proximity[i, j] *= near[i + n - 1, j + n - 1]
        product *= _matched(proximity, grams) / grams
        score = product ** (1 / n)
        if n <= LONGEST_GRAM_UNTIL_2024:
            shorter_score = score
    return score, shorter_score


@njit(cache=True)
def _matched(proximity: Array, grams: int) -> float:
    """The sum of a greedy one-to-one matching, best first; ties go to the earlier guess, then the earlier truth."""
    guess_free, truth_free, total = np.ones(grams, np.bool_), np.ones(grams, np.bool_), 0.0
    # Most n-grams have an exact match, and taking those first leaves few pairs to sort.
    for i in range(grams):
        for j in range(grams):
            if truth_free[j] and proximity[i, j] == 1:
                guess_free[i], truth_free[j], total = False, False, total + 1
                break
    guesses, truths = np.flatnonzero(guess_free), np.flatnonzero(truth_free)
    left = len(guesses)
    negated = np.empty(left * left)
    for pair in range(left * left):
        negated[pair] = -proximity[guesses[pair // left], truths[pair % left]]
    for pair in np.argsort(negated, kind="mergesort"):
        i, j = guesses[pair // left], truths[pair % left]
        if guess_free[i] and truth_free[j]:
            guess_free[i], truth_free[j], total = False, False, total + proximity[i, j]
    return total


@njit(cache=True)
def _warping_cost(km: Array) -> float:
    """From the first pair to the last."""
    cost = np.full((len(km) + 1, len(km) + 1), np.inf)
    cost[0, 0] = 0
    for i in range(len(km)):
        for j in range(len(km)):
            cost[i + 1, j + 1] = km[i, j] + min(cost[i, j], cost[i, j + 1], cost[i + 1, j])
    return float(cost[-1, -1])
