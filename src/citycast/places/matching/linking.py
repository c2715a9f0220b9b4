"""`places.match`: the same places in two tables that share no ids."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from scipy.special import expit

from citycast.arrays import Array
from citycast.errors import InputError, require_between
from citycast.messages import counted, log
from citycast.places.encoder.names import require_model_name
from citycast.places.matching import ranker
from citycast.places.matching.blocking import candidates
from citycast.places.matching.features import PairFeatures
from citycast.places.matching.layout import common_positions
from citycast.places.matching.pool import Pool, usable_rows
from citycast.places.reading.places import Places, read_places
from citycast.tables.sources import Source

if TYPE_CHECKING:
    from citycast.places.encoder.model import ModelChoice

METHODS = ("ranker", "cosine")
MIN_SCORE, MAX_DISTANCE_M, MAX_ENCODED = 0.5, 2000, 2000
DOUBTFUL = 1.5
"""The logit within which the encoder is asked: scores from 0.18 to 0.82."""
NAMESAKES_ON_A_MAP = 20
SCHEMA = pl.Schema(
    {"left": pl.Int64, "right": pl.Int64, "score": pl.Float64}
    | {"left_name": pl.String, "right_name": pl.String, "distance_m": pl.Float64}
)


def match(
    left: Source,
    right: Source,
    *,
    method: str = "ranker",
    top_k: int | None = None,
    min_score: float = MIN_SCORE,
    max_distance_m: float = MAX_DISTANCE_M,
    by_layout: bool = False,
    max_encoded: int = MAX_ENCODED,
    model: "ModelChoice" = None,
    left_columns: Mapping[str, str] | None = None,
    right_columns: Mapping[str, str] | None = None,
) -> pl.DataFrame:
    """Find the places that two tables have in common, by their names, addresses and positions.

    Returns a row for each pair judged to be one place, with `left` and `right` (row numbers from 0), `score` (the
    probability that they are the same), `left_name`, `right_name` and `distance_m`. A place with no partner, name or
    position gets no row; one that the other table lists twice gets two.

    - `left`: A file or table of places, with names and positions.
    - `right`: The other file or table.
    - `method`: `"ranker"`, or `"cosine"` for SpaBERT's own ranking (Li et al. 2022). With that, `score` is the cosine
      of the two places' vectors, and a pair is kept if each is the other's best.
    - `top_k`: Give each left row's best so many candidates whatever their score, with a `rank`.
    - `min_score`: The lowest score at which a pair is kept.
    - `max_distance_m`: Places farther apart than this are never paired.
    - `by_layout`: Take one table's `x` and `y` as a map's pixels, and link by the places' relative layout. This also
      happens where only one table has `lat` and `lon`. `distance_m` is then null.
    - `max_encoded`: How many of the most doubtful pairs the encoder reads, at most.
    - `model`: The encoder: `"spabert"` (the default), `"geolm"`, a saved folder, a backbone or a `Model`.
    - `left_columns`: The left table's columns by role, such as `{"name": "Title"}`, where they are not recognised.
    - `right_columns`: The same for the right table.
    """
    tables = read_places(left, columns=left_columns), read_places(right, columns=right_columns)
    limits = {"min_score": min_score, "max_distance_m": max_distance_m}
    return matches_at(tables, [top_k], method, by_layout=by_layout, max_encoded=max_encoded, model=model, **limits)[0]


def matches_at(
    tables: tuple[Places, Places],
    top_ks: Sequence[int | None],
    method: str = METHODS[0],
    *,
    min_score: float = MIN_SCORE,
    max_distance_m: float = MAX_DISTANCE_M,
    by_layout: bool = False,
    max_encoded: int = MAX_ENCODED,
    model: "ModelChoice" = None,
) -> list[pl.DataFrame]:
    """What `match` gives for each `top_k`, with each place prepared and encoded once.

    A `top_k` brings in more candidates, whose rivalry moves the others' scores, so each set is judged for itself.
    """
    if method not in METHODS:
        raise InputError(f"method is {method!r}; choose from {', '.join(METHODS)}.")
    if isinstance(model, str) and model in METHODS:
        raise InputError(f"model is {model!r}, which is a method; give method={model!r}. The model is the encoder.")
    require_model_name(model)
    for top_k in top_ks:
        require_between("top_k", 1 if top_k is None else top_k, 1, 100)
    require_between("min_score", min_score, 0, 1)
    require_between("max_distance_m", max_distance_m, 1, 100_000)
    require_between("max_encoded", max_encoded, 0, 10_000_000)
    usable = [len(usable_rows(table)) for table in tables]
    if not all(usable):
        return [_chosen(pl.DataFrame(schema=SCHEMA), method, top_k, min_score) for top_k in top_ks]

    by_layout |= tables[0].geographic != tables[1].geographic
    at = common_positions(*tables) if by_layout and method == "ranker" else None
    by_name = by_layout and at is None
    pool = Pool.of(*tables, np.zeros((sum(usable), 3)) if by_name else at)
    wanted = [max(int(top_k or 0), NAMESAKES_ON_A_MAP * by_name) for top_k in top_ks]
    sets = [candidates(pool, max_distance_m, at_least=count, by_position=not by_name) for count in wanted]
    if not all(map(len, sets)):
        log.warning("No two places are near and alike; check that both tables are of one region, with lat as lat")
    if method == "cosine":
        scores = _cosines_of_sets(tables, pool, sets, model)
    else:
        if by_name:
            log.warning("The two tables share no layout, so their namesakes are taken to lie far apart")
            pool.at[pool.lefts :, 0] = 2 * max_distance_m
        scores = _probabilities(tables, PairFeatures(pool, max_distance_m), sets, int(max_encoded), model)

    found = []
    for top_k, pairs, own in zip(top_ks, sets, scores, strict=True):
        numbered = pl.DataFrame({"left": pairs[:, 0], "right": pairs[:, 1], "score": own.astype(np.float64)})
        found.append(_described(_chosen(numbered, method, top_k, min_score), tables, pool, by_layout))
    return found


def _probabilities(
    tables: tuple[Places, Places], features: PairFeatures, sets: Sequence[Array], max_encoded: int, model: "ModelChoice"
) -> list[Array]:
    logits = [ranker.judged(ranker.shipped(), features, pairs) for pairs in sets]
    asked = [doubtful(own, max_encoded) for own in logits]
    log.info("Compared %s; the encoder reads %s", counted(max(map(len, sets)), "pair"), f"{max(map(len, asked)):,}")
    doubts = [pairs[chosen] for pairs, chosen in zip(sets, asked, strict=True)]
    alike = _cosines_of_sets(tables, features.pool, doubts, model, neighbours=0)
    for own, chosen, said in zip(logits, asked, alike, strict=True):
        own[chosen] = ranker.with_cosines(ranker.shipped(), own[chosen], said)
    return [expit(own) for own in logits]


def _cosines_of_sets(
    tables: tuple[Places, Places], pool: Pool, sets: Sequence[Array], model: "ModelChoice", **context: int
) -> list[Array]:
    alike = cosines(tables, pool.rows[np.concatenate(sets)], model, **context)
    return np.split(alike, np.cumsum([len(pairs) for pairs in sets[:-1]], dtype=int))


def _described(found: pl.DataFrame, tables: tuple[Places, Places], pool: Pool, by_layout: bool) -> pl.DataFrame:
    pairs = found.select("left", "right").to_numpy()
    return found.with_columns(
        left=pool.rows[pairs[:, 0]],
        right=pool.rows[pairs[:, 1]],
        left_name=tables[0].name.gather(pool.rows[pairs[:, 0]]),
        right_name=tables[1].name.gather(pool.rows[pairs[:, 1]]),
        distance_m=pl.lit(None, pl.Float64) if by_layout else pool.metres(pairs).round(1),
    ).select(*SCHEMA, *["rank"] * ("rank" in found.columns))


def doubtful(logits: Array, most: int) -> Array:
    near = np.flatnonzero(np.abs(logits) < DOUBTFUL)
    return near[np.argsort(np.abs(logits[near]), kind="stable")[:most]]


def cosines(tables: tuple[Places, Places], rows: Array, model: "ModelChoice", **context: int) -> Array:
    """Of the encoder's vectors, for `rows` [pair, 2]. With no pairs, the encoder is not even imported."""
    alike = np.empty(len(rows), np.float32)
    if not len(rows):
        return alike
    from citycast.places.encoder.embedding import vectors

    sides = []
    for table, chosen in zip(tables, rows.T, strict=True):
        distinct, position = np.unique(chosen, return_inverse=True)
        found = vectors(table, distinct, model, **context)
        found /= np.maximum(np.linalg.norm(found, axis=1, keepdims=True), 1e-9)
        sides.append((found, position))
    for part in ranker.parts(len(rows)):
        alike[part] = np.einsum("pw,pw->p", *(found[position[part]] for found, position in sides))
    return np.nan_to_num(alike)


def _chosen(scored: pl.DataFrame, method: str, top_k: int | None, min_score: float) -> pl.DataFrame:
    score = pl.col("score")
    if top_k is None:
        is_mutual = (score == score.max().over("left")) & (score == score.max().over("right"))
        scored = scored.filter((score >= min_score) & (is_mutual if method == "cosine" else True))
    scored = scored.sort("left", -score, "right")
    if top_k is None:
        return scored
    return scored.with_columns(rank=pl.int_range(1, pl.len() + 1).over("left")).filter(pl.col("rank") <= top_k)
