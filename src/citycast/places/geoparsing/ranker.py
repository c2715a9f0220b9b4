"""The default way to link: a small network scores each candidate against "not in the gazetteer".

It runs in rounds. In each, a name sees how likely the other names' candidates were in the round before.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from citycast.arrays import Array
from citycast.places.geoparsing.features import Passage
from citycast.space.distance import metres_between

ROUNDS = 2
MOST_COMPARED = 3
DOUBTFUL_SHARE = 0.1
"""A candidate at least this likely beside the best goes through the encoder."""
RULED_OUT_PENALTY = 6
"""Training texts seldom contradict a name's only candidate, so the network alone would not dare to drop it."""
NEAR_BONUSES = ((8.0, 250_000), (3.0, 2_000))
"""Logits at the point `near` itself, and the metres at which half of them is left."""


def probabilities_of(logits: Array, passage: Passage, *, may_be_absent: bool = True) -> Array:
    """A softmax over each name's candidates and "none of them", whose logit is zero."""
    starts = passage.edges[:-1]
    top = np.maximum.reduceat(logits, starts)
    odds = np.exp(logits - top[passage.name_of])
    total = np.add.reduceat(odds, starts) + may_be_absent * np.exp(-top.clip(-50))
    return np.asarray(odds / total[passage.name_of], np.float32)


def round_logits(features: Array, weights: Mapping[str, Array], number: int) -> Array:
    hidden = np.maximum(features @ weights[f"{number}.hidden.weight"].T + weights[f"{number}.hidden.bias"], 0)
    direct = features @ weights[f"{number}.direct.weight"].T + weights[f"{number}.direct.bias"]
    return np.asarray(hidden @ weights[f"{number}.out.weight"].T + direct)[:, 0]


def logits_of(
    passage: Passage, weights: Mapping[str, Array], near: tuple[float, float] | None = None, rounds: int = ROUNDS
) -> Array:
    bonus = 0 if near is None else _near_bonus(passage, *near)
    logits = passage.first_guess() + bonus
    for number in range(rounds):
        probabilities = probabilities_of(logits, passage, may_be_absent=not passage.gazetteer.is_own)
        features = passage.features(probabilities)
        logits = round_logits(features, weights, number) + bonus - RULED_OUT_PENALTY * passage.is_ruled_out
    return np.asarray(logits)


def doubtful(logits: Array, passage: Passage) -> list[Array]:
    """For each name with close rivals, the positions of its best few candidates."""
    rivals = []
    for first, stop in zip(passage.edges[: passage.own], passage.edges[1:], strict=False):
        best = first + np.argsort(-logits[first:stop], kind="stable")[:MOST_COMPARED]
        if len(close := best[logits[best] >= logits[best[0]] + np.log(DOUBTFUL_SHARE)]) > 1:
            rivals.append(close)
    return rivals


def with_similarity(logits: Array, rivals: Sequence[Array], cosines: Sequence[Array], weight: float) -> Array:
    """The rivals share out their joint odds anew, so that the cosine has no say in whether a name is linked."""
    moved = logits.copy()
    for members, cosine in zip(rivals, cosines, strict=True):
        shifted = logits[members] + weight * cosine
        moved[members] = shifted - np.logaddexp.reduce(shifted) + np.logaddexp.reduce(logits[members])
    return moved


def _near_bonus(passage: Passage, lat: float, lon: float) -> Array:
    x, y = (passage.gazetteer[axis][passage.rows] for axis in "xy")
    metres = np.nan_to_num(metres_between(x, y, np.array(lon), np.array(lat), True), nan=np.inf)
    return np.asarray(sum(most / (1 + (metres / half) ** 2) for most, half in NEAR_BONUSES))
