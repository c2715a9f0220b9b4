"""Two small networks, run by NumPy: one judges a pair alone, and the next judges it again beside its rivals."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from citycast.arrays import Array
from citycast.learning.folders import SavedModel
from citycast.messages import progress
from citycast.places.matching.features import (
    NO_RIVAL,
    PRIOR_GAPS,
    Inputs,
    PairFeatures,
    best_rivals,
    rivalry,
    share_too_little,
)

SHIPPED = Path(__file__).parent / "weights"
PAIRS_AT_ONCE = 100_000
HOPELESS = NO_RIVAL + 2
"""A pair with a lower logit by itself keeps that logit."""
ENTRIES_WITHIN_M, ENTRIES_WITHIN_GAPS = 100, 4
"""Two entries of one place lie within the larger of these metres, and of so many of the tables' typical gaps."""
TRUSTED_M, TRUSTED_AFTER_PAIRS, DISTRUST = 200, 50, 2.5

Weights = Mapping[str, Any]


@cache
def shipped() -> Weights:
    return {name: array.astype(np.float32) for name, array in SavedModel.read(SHIPPED, "places").arrays.items()}


def forward(weights: Weights, stage: str, both: Any, each: Any) -> Any:
    """Logits that stay the same when the tables swap. Takes arrays, or tensors in training."""
    common = both @ weights[f"{stage}.both"] + weights[f"{stage}.bias"]
    ours, theirs = weights[f"{stage}.ours"], weights[f"{stage}.theirs"]
    hidden = sum((common + each[:, side] @ ours + each[:, 1 - side] @ theirs).clip(min=0) for side in (0, 1))
    hidden = (hidden @ weights[f"{stage}.middle"] + weights[f"{stage}.middle_bias"]).clip(min=0)
    return hidden @ weights[f"{stage}.out"] + weights[f"{stage}.out_bias"]


def alone(weights: Weights, features: PairFeatures, pairs: Array) -> Array:
    logits = np.empty(len(pairs), np.float32)
    for part in progress(parts(len(pairs)), "Comparing places"):
        both, each = features(pairs[part])
        logits[part] = np.minimum(
            forward(weights, "alone", both, each), np.where(share_too_little(both, each), HOPELESS, np.inf)
        )
    return logits


def beside_rivals(inputs: Inputs, logits: Array, rivals: Array) -> Inputs:
    return Inputs(np.column_stack([inputs.both, logits / 4]), np.concatenate([inputs.each, rivals], -1))


def judged(weights: Weights, features: PairFeatures, pairs: Array) -> Array:
    """The logit of each pair's being one place."""
    logits = alone(weights, features, pairs)
    hopeful = np.flatnonzero(logits > HOPELESS)
    rivals = rivalry(features.pool, pairs[hopeful], logits[hopeful])
    for part in progress(parts(len(hopeful)), "Weighing rivals"):
        chosen = hopeful[part]
        logits[chosen] += forward(
            weights, "rivals", *beside_rivals(features(pairs[chosen]), logits[chosen], rivals[part])
        )
    logits[hopeful] = _branches_apart(features, pairs[hopeful], logits[hopeful])
    return logits


def _branches_apart(features: PairFeatures, pairs: Array, logits: Array) -> Array:
    """Short tables cannot show which names are chains', nor that their positions stray, so caution stands in."""
    pool, gaps = features.pool, features.gaps
    doubt = TRUSTED_AFTER_PAIRS / (TRUSTED_AFTER_PAIRS + len(gaps) - PRIOR_GAPS)
    logits = logits - doubt * DISTRUST * np.log(np.maximum(pool.metres(pairs) / TRUSTED_M, 1))
    # Of two candidates that lie far from each other, only one can be right if the name may be a chain's.
    reach, against = max(ENTRIES_WITHIN_M, ENTRIES_WITHIN_GAPS * np.median(gaps)), np.zeros(len(pairs))
    for other, rival in zip(pairs.T[::-1], best_rivals(pool, pairs, logits), strict=True):
        excludes = (rival >= 0) & (logits[rival] > logits) & (pool.metres(np.c_[other, other[rival]]) > reach)
        against = np.maximum(against, excludes * np.logaddexp(0, logits[rival]))
    return np.asarray(logits - np.where(features.is_chain[pairs].any(1), 1, doubt) * against)


def with_cosines(weights: Weights, logits: Array, cosines: Array) -> Array:
    """The encoder's say on doubtful pairs."""
    slope, middle = weights["cosine"]
    return np.asarray(logits + slope * (cosines - middle))


def parts(count: int) -> list[slice]:
    return [slice(first, first + PAIRS_AT_ONCE) for first in range(0, count, PAIRS_AT_ONCE)]
