"""Precision and recall of `places.match` on perturbed copies of a region that its ranker never trained on.

    python -m benchmarks.places.matching DATA_FOLDER

The folder holds `washington_dc.parquet`: OpenStreetMap places with `name`, `lat`, `lon` and `tag`.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import polars as pl
from rapidfuzz import fuzz, process, utils
from scipy.spatial import cKDTree

from citycast.messages import log
from citycast.places.matching import match
from citycast.places.matching.scores import match_scores
from citycast.space.distance import in_space
from training.places.match import read_region
from training.places.match_sources import two_sources

SIZE = 1000


def true_pairs(left, right):
    return left.with_row_index("left").join(right.with_row_index("right"), on="place").select("left", "right")


def fuzzy_rule(left, right, truth):
    """Name similarity and distance, with the two thresholds that score best on the answers."""
    trees = [cKDTree(in_space(table["lon"].to_numpy(), table["lat"].to_numpy(), True)) for table in (left, right)]
    near = trees[0].sparse_distance_matrix(trees[1], 500, output_type="ndarray")
    names = left["name"].gather(near["i"]), right["name"].gather(near["j"])
    alike = process.cpdist(*names, scorer=fuzz.token_set_ratio, processor=utils.default_process)
    pairs = pl.DataFrame({"left": near["i"], "right": near["j"]})
    tried = [pairs.filter((alike >= s) & (near["v"] <= m)) for s in range(60, 101, 10) for m in (50, 100, 200, 500)]
    return max(tried, key=lambda found: match_scores(found, truth)["f1"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--worlds", type=int, default=8)
    parser.add_argument("--cosine", action="store_true", help="Also rank by cosine alone, which is slow.")
    arguments = parser.parse_args()
    log.setLevel(logging.ERROR)
    region, rows, chances = read_region(arguments.data, "washington_dc"), [], []
    for seed in range(10_000, 10_000 + arguments.worlds):
        sources = two_sources(region, SIZE, seed)
        truth, tables = true_pairs(*sources), [source.drop("place") for source in sources]
        scored = match(*tables, min_score=0.02)
        found = {
            "fuzzy rule, tuned on the answers": fuzzy_rule(*tables, truth),
            "ranker, no addresses or encoder": match(*(t.drop("address", "postcode") for t in tables), max_encoded=0),
            "ranker, no encoder": match(*tables, max_encoded=0),
            "ranker": scored.filter(pl.col("score") >= 0.5),
        } | ({"cosine": match(*tables, method="cosine")} if arguments.cosine else {})
        rows += [{"method": method, **match_scores(pairs, truth)} for method, pairs in found.items()]
        known = truth.cast(pl.Int64).with_columns(is_true=True)
        chances.append(scored.join(known, on=["left", "right"], how="left").fill_null(False))
    print(pl.DataFrame(rows).group_by("method", maintain_order=True).mean())
    bands = pl.concat(chances).group_by(band=np.floor(pl.col("score").clip(0, 0.999) * 5) / 5)
    print(bands.agg(pl.len(), pl.col("score", "is_true").mean()).sort("band"))


if __name__ == "__main__":
    main()
