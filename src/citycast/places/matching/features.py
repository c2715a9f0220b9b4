"""The ranker's inputs."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numba import config
from scipy.spatial import cKDTree
from scipy.special import expit, ndtri

from citycast.arrays import Array
from citycast.extras import from_extra
from citycast.places.matching.comparing import BOTH_WIDTH, EACH_WIDTH, FOUND, SHARED_WEIGHT, compare
from citycast.places.matching.pool import Pool
from citycast.places.matching.tokens import UNSPACED
from citycast.threads import in_threads

PRIOR_GAP_M, PRIOR_GAP_SPREAD, PRIOR_GAPS = 25.0, 1.2, 20
"""A log-normal belief about how far apart two sources put one place, and how many sure pairs outweigh it."""
SAME_SPOT_M = 5.0
BRANCH_CELL_M, CHAIN_BRANCHES = 500, 4
CROWD = 5
SPELLING, IS_UNSPACED = BOTH_WIDTH, -1
"""Columns that `PairFeatures` adds."""
LEAST_SPELLING, LEAST_FOUND = 0.5, 0.55
NO_RIVAL = -8.0


class Inputs(NamedTuple):
    both: Array
    """[pair, column]: of the two places together."""
    each: Array
    """[pair, 2, column]: of either place, so that the two tables can swap."""


class PairFeatures:
    """The features of a pair by itself, given how the two tables differ where a name occurs once in each."""

    def __init__(self, pool: Pool, max_distance_m: float) -> None:
        self.pool, self.names = pool, pool.names.to_numpy()
        places = pl.DataFrame(
            {
                "name": pool.names.hash(),
                "cell": pl.DataFrame(np.floor(pool.at / BRANCH_CELL_M).astype(np.int64), orient="row").hash_rows(),
                "postcode": pool.text.postcode,
            }
        ).with_columns(place=pl.int_range(pl.len()), is_left=pl.int_range(pl.len()) < pool.lefts)
        lone = places.filter(pl.len().over("name", "is_left") == 1)
        sure = lone.filter("is_left").join(lone.filter(~pl.col("is_left")), on="name")
        gaps = pool.metres(sure.select("place", "place_right").to_numpy())
        prior = PRIOR_GAP_M * np.exp(PRIOR_GAP_SPREAD * ndtri((np.arange(PRIOR_GAPS) + 0.5) / PRIOR_GAPS))
        self.gaps = np.sort(np.append(gaps[gaps <= max_distance_m], prior))
        counts = places.select(
            branches=pl.col("cell").n_unique().over("name", "is_left"),
            namesakes=pl.len().over("name"),
            at_postcode=pl.when(pl.col("postcode") >= 0).then(pl.len().over("postcode")).otherwise(1),
        )
        self.is_chain = (counts["branches"] >= CHAIN_BRANCHES).to_numpy()
        crowd_m = cKDTree(pool.at, balanced_tree=False).query(
            pool.at, [CROWD + 1], distance_upper_bound=1000, workers=config.NUMBA_NUM_THREADS
        )[0]
        is_unspaced = pool.names.str.contains(UNSPACED).to_numpy()
        self.of_place = np.column_stack(
            [np.log(np.minimum(counts.to_numpy(), 100)), _log_metres(np.minimum(crowd_m, 1000)), is_unspaced]
        ).astype(np.float32)

    def __call__(self, pairs: Array) -> Inputs:
        fuzzy = from_extra("rapidfuzz", "text")
        both = np.zeros((len(pairs), BOTH_WIDTH), np.float32)
        each = np.zeros((len(pairs), 2, EACH_WIDTH), np.float32)
        in_threads(compare, len(pairs), self.pool.text, np.ascontiguousarray(pairs), both, each)
        ours, theirs = self.names[pairs[:, 0]], self.names[pairs[:, 1]]
        spelling = [
            fuzzy.process.cpdist(ours, theirs, scorer=way.normalized_similarity, workers=config.NUMBA_NUM_THREADS)
            for way in (fuzzy.distance.Indel, fuzzy.distance.Prefix, fuzzy.distance.Postfix)
        ]
        metres = self.pool.metres(pairs)
        farther = 1 - np.searchsorted(self.gaps, metres) / len(self.gaps)
        typical = self.gaps[len(self.gaps) // 2]
        position = [_log_metres(metres), _log_metres(metres) - _log_metres(typical), np.log(farther + 0.01)]
        return Inputs(
            np.column_stack([both, *spelling, spelling[0] == 1, *position]).astype(np.float32),
            np.concatenate([each, self.of_place[pairs]], -1),
        )


def share_too_little(both: Array, each: Array) -> Array:
    """Pairs that training gives no true picture of: names with nothing in common, as in two scripts, and names in
    scripts without spaces of which neither is mostly found in the other."""
    share_nothing = (both[:, SHARED_WEIGHT] == 0) & (both[:, SPELLING] < LEAST_SPELLING)
    return np.asarray(share_nothing | (each[..., IS_UNSPACED].all(1) & (each[..., FOUND].max(1) < LEAST_FOUND)))


def best_rivals(pool: Pool, pairs: Array, logits: Array) -> list[Array]:
    """For the left and the right place of each pair, its best other pair, or -1."""
    order = np.argsort(-logits, kind="stable")
    rivals = []
    for place in pairs.T:
        best, second = np.full((2, len(pool.rows)), -1)
        best[place[order[::-1]]] = order[::-1]
        others = order[best[place[order]] != order]
        second[place[others[::-1]]] = others[::-1]
        rivals.append(np.where(best[place] == np.arange(len(pairs)), second[place], best[place]))
    return rivals


def rivalry(pool: Pool, pairs: Array, logits: Array) -> Array:
    """[pair, 2, column]: each place's best other candidate, and how much of its table seems to have a partner.

    A rival that is better, and has no better partner itself, tells a branch or a neighbour from a second entry.
    """
    probability, metres, names = expit(logits), pool.metres(pairs), pool.names.hash().to_numpy()
    rivals = best_rivals(pool, pairs, logits)
    strengths = [np.where(rival < 0, NO_RIVAL, np.maximum(logits[rival], NO_RIVAL)) for rival in rivals]
    sides = []
    for side, (place, rival, table) in enumerate(zip(pairs.T, rivals, pool.sides, strict=True)):
        is_real = strengths[side] > NO_RIVAL
        partners = np.bincount(place, probability, len(pool.rows))
        partnered = (np.minimum(partners[table], 1).sum() + 0.5 * PRIOR_GAPS) / (len(partners[table]) + PRIOR_GAPS)
        columns = [
            strengths[side] / 4,
            np.tanh((strengths[side] - logits) / 3),
            np.where(is_real, strengths[1 - side][rival], NO_RIVAL) / 4,
            is_real * (_log_metres(metres[rival]) - _log_metres(metres)),
            is_real * (names[pairs[rival, 1 - side]] == names[pairs[:, 1 - side]]),
            np.log1p(np.maximum(partners[place] - probability, 0)),
            np.full(len(pairs), partnered),
        ]
        sides.append(np.column_stack(columns).astype(np.float32))
    return np.stack(sides, 1)


def _log_metres(metres: Array) -> Array:
    return np.asarray(np.log((metres + SAME_SPOT_M) / 100))
