import math
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from citycast.people.scoring.metrics import Comparison
from citycast.people.scoring.trajectory_metrics import trajectories
from citycast.space.grid import Grid

GRID = Grid(500, geographic=False)
POINTS = st.tuples(st.integers(0, 3), st.integers(0, 2))


def cells(points):
    x, y = np.moveaxis(np.array(points) * 500.0 + 250, -1, 0)
    return GRID.cells_at(x, y)


def scores_of(guess, truth, observed=None):
    observed = np.ones(np.shape(guess)[:3], bool) if observed is None else np.array(observed, bool)
    ratios = trajectories(Comparison(cells(guess), cells(truth), observed, GRID))
    return {name: top.sum() / bottom.sum() for name, (top, bottom) in ratios.items()}


def plain_geo_bleu(guess, truth, longest):
    precisions = []
    for n in range(1, min(longest, len(guess)) + 1):
        starts = range(len(guess) - n + 1)
        pairs = [
            (math.prod(math.exp(-0.5 * math.dist(guess[i + k], truth[j + k])) for k in range(n)), i, j)
            for i in starts
            for j in starts
        ]
        total = 0
        while pairs:
            best, i, j = max(pairs, key=lambda pair: pair[0])
            total, pairs = total + best, [pair for pair in pairs if pair[1] != i and pair[2] != j]
        precisions.append(total / len(starts))
    return math.prod(precisions) ** (1 / len(precisions))


def plain_dtw(guess, truth):
    @cache
    def cost(i, j):
        if i < 0 or j < 0:
            return 0 if i == j else math.inf
        return math.dist(guess[i], truth[j]) / 2 + min(cost(i - 1, j), cost(i, j - 1), cost(i - 1, j - 1))

    return cost(len(guess) - 1, len(truth) - 1)


@given(st.lists(st.tuples(POINTS, POINTS), min_size=1, max_size=10))
def test_the_compiled_scores_equal_their_definitions(pairs):
    guess, truth = zip(*pairs, strict=True)
    expected = {
        "GeoBleu": plain_geo_bleu(guess, truth, 5),
        "GeoBleu3": plain_geo_bleu(guess, truth, 3),
        "DTW": plain_dtw(guess, truth),
    }
    assert scores_of([[guess]], [[truth]]) == pytest.approx(expected)


def test_a_guess_that_is_right_wherever_the_person_was_observed_is_perfect():
    truth, guess = [(0, 0), (1, 0), (2, 0)], [(0, 0), (9, 9), (2, 0)]
    assert scores_of([[guess]], [[truth]], [[[1, 0, 1]]]) == {"GeoBleu": 1, "GeoBleu3": 1, "DTW": 0}


def test_days_are_averaged_before_people_and_unobserved_ones_do_not_count():
    here, km_off = [(0, 0)], [(2, 0)]
    guess = [[here, km_off], [km_off, here], [km_off, km_off]]
    found = scores_of(guess, [[here, here]] * 3, [[[1], [1]], [[1], [0]], [[0], [0]]])
    assert found["DTW"] == pytest.approx((0.5 + 1) / 2)
    assert found["GeoBleu"] == pytest.approx(((1 + math.exp(-1)) / 2 + math.exp(-1)) / 2)


def test_with_nothing_observed_nobody_is_scored():
    track = cells([[[(0, 0)]]])
    ratios = trajectories(Comparison(track, track, np.zeros((1, 1, 1), bool), GRID))
    assert not any(bottom.any() for _, bottom in ratios.values())
