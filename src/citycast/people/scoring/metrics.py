"""Scores of a guessed future against the true one: the four of MSTDP's paper, and the ratio of trips.

Each is a ratio of sums over people, so that one bootstrap gives every interval.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from citycast.arrays import Array
from citycast.people.slots.trips import trips_in
from citycast.space.grid import NO_CELL, Grid

LONGEST_TRIP_KM = 100

Ratios: TypeAlias = dict[str, tuple[Array, Array]]
"""Metric -> each person's numerator and denominator."""


@dataclass(frozen=True)
class Comparison:
    """[person, day, slot] arrays. Days that are not scored are unobserved, and `NO_CELL` in `truth`."""

    guess: Array
    truth: Array
    observed: Array
    grid: Grid

    @property
    def whole(self) -> Array:
        """bool [person, day]: the days on which trips are compared."""
        return np.asarray((self.truth != NO_CELL).all(2))


Scorer: TypeAlias = Callable[[Comparison], Ratios]


def pointwise(pair: Comparison) -> Ratios:
    """Acc, and DevDist in kilometres, on observed slots."""
    wrong = pair.observed & (pair.guess != pair.truth)
    person, people = np.nonzero(wrong)[0], len(wrong)
    slots = pair.observed.sum((1, 2))
    km = np.bincount(person, pair.grid.km(pair.guess[wrong], pair.truth[wrong]), people)
    return {"Acc": (slots - np.bincount(person, minlength=people), slots), "DevDist": (km, slots)}


def travel(pair: Comparison) -> Ratios:
    """TravelDist and DepartTime, as the mean over people of the divergence of their histograms, and the trips ratio."""
    whole, (people, _, slots) = pair.whole, pair.truth.shape
    distances, departures = [], []
    for cells in (pair.guess, pair.truth):
        person, _, slot, origin, destination = trips_in(cells, whole)
        # A hair over, so that trips of whole cells do not fall short of their bin by rounding.
        km = np.minimum(pair.grid.km(origin, destination) * 1.0001, LONGEST_TRIP_KM).astype(np.int64)
        distances.append(_histograms(person, km, people, LONGEST_TRIP_KM + 1))
        departures.append(_histograms(person, slot, people, slots))
    scored = whole.any(1)
    guessed, true = (histogram.sum(1) for histogram in departures)
    return {
        "TravelDist": (jensen_shannon(*distances), scored),
        "DepartTime": (jensen_shannon(*departures), scored),
        "Trips": (guessed, true),
        "NoTripsOneSide": ((guessed == 0) != (true == 0), scored),
        "NoTripsBothSides": (scored & (guessed == 0) & (true == 0), scored),
    }


def jensen_shannon(p: Array, q: Array) -> Array:
    """Between rows of counts, in nats. One empty row scores ln 2, and two score 0."""
    has_p, has_q = p.any(-1), q.any(-1)
    p, q = (counts / np.maximum(counts.sum(-1, keepdims=True), 1e-300) for counts in (p, q))
    middle = np.maximum((p + q) / 2, 1e-300)
    divergence = sum((side * np.log(np.where(side > 0, side / middle, 1))).sum(-1) for side in (p, q)) / 2
    return np.where(has_p & has_q, divergence, np.log(2) * (has_p != has_q))


def _histograms(person: Array, bins: Array, people: int, width: int) -> Array:
    return np.bincount(person * width + bins, minlength=people * width).reshape(people, width)
