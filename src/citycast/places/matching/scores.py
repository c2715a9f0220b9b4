"""Scores of matches and of ranked candidates against known pairs. No answer counts as a wrong one."""

import polars as pl

from citycast.errors import InputError

RECALL_AT = (1, 5, 10)


def match_scores(found: pl.DataFrame, truth: pl.DataFrame) -> dict[str, float]:
    """`precision`, `recall` and `f1` of the pairs `left`, `right`. `truth` must list every true pair."""
    ours, true = _pairs(found), _known(truth)
    right = len(ours.join(true, on=["left", "right"]))
    return {
        "precision": right / max(len(ours), 1),
        "recall": right / len(true),
        "f1": 2 * right / (len(ours) + len(true)),
    }


def ranking_scores(ranked: pl.DataFrame, truth: pl.DataFrame) -> dict[str, float]:
    """`mrr`, `r@1`, `r@5` and `r@10` over the `left` rows of `truth`, by the best rank of a true partner.

    `ranked` has `left`, `right` and `score`. A true partner ranks below the wrong ones that it ties with.
    """
    true = _known(truth)
    scored = ranked.select(pl.col("left", "right").cast(pl.Int64), "score")
    scored = scored.join(true.with_columns(is_true=True), on=["left", "right"], how="left")
    ranks = (
        scored.sort("score", "is_true", descending=[True, False])
        .with_columns(rank=pl.int_range(1, pl.len() + 1).over("left"))
        .filter("is_true")
        .group_by("left")
        .agg(pl.col("rank").min())["rank"]
        .sort()
        .to_numpy()
    )
    queries = true["left"].n_unique()
    recalls = {f"r@{k}": float((ranks <= k).sum() / queries) for k in RECALL_AT}
    return {"mrr": float((1 / ranks).sum() / queries), **recalls}


def _pairs(table: pl.DataFrame) -> pl.DataFrame:
    return table.select(pl.col("left", "right").cast(pl.Int64)).drop_nulls().unique()


def _known(truth: pl.DataFrame) -> pl.DataFrame:
    if not {"left", "right"} <= set(truth.columns) or _pairs(truth).is_empty():
        raise InputError("There are no true pairs to score against; give their row numbers as left and right.")
    return _pairs(truth)
