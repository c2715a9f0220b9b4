"""Candidates: each place's nearest in the other table, and its nearest there that share a rare word or its name."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numba import config
from scipy.spatial import cKDTree

from citycast.arrays import Array
from citycast.extras import from_extra
from citycast.places.matching.lexicon import FILLER
from citycast.places.matching.pool import Pool

NEIGHBOURS, NEIGHBOURS_WITHIN_M, NAMESAKES = 6, 300, 3
RAREST_WORDS = 3
PREFIX_LETTERS = 5
LEAST_NEIGHBOUR_LIKENESS = 50
QUERIES_AT_ONCE = 250_000


def candidates(pool: Pool, max_distance_m: float, *, at_least: int = 0, by_position: bool = True) -> Array:
    """[pair, 2] places, left then right, sorted. With `at_least`, that many neighbours stay whatever their names."""
    names, fuzzy = pool.names.to_numpy(), from_extra("rapidfuzz", "text")
    found = [np.empty(0, np.int64)]

    def keep(asking: Array, answering: Array) -> None:
        found.append(np.unique(np.minimum(asking, answering) * len(names) + np.maximum(asking, answering)))

    for side, other in (pool.sides, pool.sides[::-1]) if by_position else ():
        reach = max_distance_m if at_least else min(NEIGHBOURS_WITHIN_M, max_distance_m)
        for asking, answering in _nearest(pool.at[side], pool.at[other], max(NEIGHBOURS, at_least), reach):
            asking, answering = asking + side.start, answering + other.start
            alike = fuzzy.process.cpdist(names[asking], names[answering], workers=config.NUMBA_NUM_THREADS)
            is_kept = alike >= (0 if at_least else LEAST_NEIGHBOUR_LIKENESS)
            keep(asking[is_kept], answering[is_kept])
    place, key, is_asked = _keys(pool)
    # Keys lie farther apart along a fourth axis than any search reaches, so that one tree serves them all.
    points = np.column_stack([pool.at[place], key * (2.0 * max_distance_m + 1)])
    for ours in (place < pool.lefts, place >= pool.lefts):
        askers, answerers = place[ours & is_asked], place[~ours]
        for asking, answering in _nearest(
            points[ours & is_asked], points[~ours], max(NAMESAKES, at_least), max_distance_m
        ):
            keep(askers[asking], answerers[answering])
    return np.column_stack(np.divmod(pl.Series(np.concatenate(found)).unique().sort().to_numpy(), len(names)))


def _nearest(asking: Array, answering: Array, count: int, reach_m: float) -> Iterator[tuple[Array, Array]]:
    tree = cKDTree(answering, balanced_tree=False)
    for first in range(0, len(asking), QUERIES_AT_ONCE):
        part = asking[first : first + QUERIES_AT_ONCE]
        metres, found = tree.query(part, count, distance_upper_bound=reach_m, workers=config.NUMBA_NUM_THREADS)
        row, rank = np.nonzero(np.isfinite(metres))
        yield first + row, found[row, rank]


def _keys(pool: Pool) -> tuple[Array, Array, Array]:
    """Place, key number, and whether the place searches by it: for the keys that both tables use, sorted by key."""
    text = pool.text
    first_letters = pl.Series(text.letters[text.starts[:-1]].view("U1"))
    words = pl.DataFrame(
        {
            "place": np.repeat(np.arange(len(pool.rows)), np.diff(text.name_starts)),
            "word": text.name_words,
            "key": first_letters.gather(text.name_words),
            "weight": text.weight[text.name_words],
        }
    ).filter(text.role[text.name_words] != FILLER)
    initials = words.group_by("place").agg(pl.col("key").str.join(""))
    whole = pl.DataFrame({"place": np.arange(len(pool.rows)), "key": pool.names})
    spelled = pl.concat(
        [
            whole,
            whole.with_columns(pl.col("key").str.slice(0, PREFIX_LETTERS) + "*"),
            initials.filter(pl.col("key").is_in(pool.names.implode())),
        ]
    )
    keys = pl.concat(
        [
            words.select("place", key=pl.col("word").cast(pl.UInt64), weight="weight"),
            spelled.select("place", pl.col("key").hash(), weight=pl.lit(None, pl.Float32)),
        ]
    )
    is_left = pl.col("place") < pool.lefts
    keys = keys.filter((is_left.any() & ~is_left.all()).over("key"))
    is_asked = (pl.col("weight").rank("ordinal", descending=True).over("place") <= RAREST_WORDS).fill_null(True)
    keys = keys.select("place", pl.col("key").rank("dense"), is_asked).sort("key", "place")
    return keys["place"].to_numpy(), keys["key"].to_numpy(), keys["weight"].to_numpy()
