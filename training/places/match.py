"""Rebuild the weights of the matching ranker.

    python -m training.places.match DATA_FOLDER [--only-cosine]

The folder holds `california.parquet`, `minnesota.parquet` and `helsinki.parquet`: OpenStreetMap places with `name`,
`lat`, `lon` and, if known, `tag`. `--only-cosine` refits the encoder's say alone, as is due when the encoder changes.
"""

import argparse
import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import torch
from scipy.optimize import minimize

from citycast.learning.folders import SavedModel
from citycast.learning.loop import Plan, train
from citycast.messages import log
from citycast.places.matching import ranker
from citycast.places.matching.blocking import candidates
from citycast.places.matching.features import Inputs, PairFeatures, rivalry
from citycast.places.matching.linking import cosines, doubtful
from citycast.places.matching.pool import Pool
from citycast.places.reading.places import read_places
from training.places.match_sources import two_sources

REGIONS = ("california",) * 6 + ("minnesota",) * 2 + ("helsinki",)
SIZES = (4, 8, 15, 40, 100, 300, 300, 1000, 2500)
MAX_DISTANCE_M = 2000
WIDTHS = (48, 24)
BATCH = 1024
COSINE_PAIRS = 2000


@dataclass
class Case:
    tables: tuple
    features: PairFeatures
    pairs: np.ndarray
    is_same: np.ndarray


def read_region(folder, name):
    table = pl.read_parquet(folder / f"{name}.parquet").filter(pl.col("name").str.contains(r"\pL{3}"))
    return table if "tag" in table.columns else table.with_columns(tag=pl.lit(None, pl.String))


def cases(folder, count):
    regions, generator = {name: read_region(folder, name) for name in set(REGIONS)}, np.random.default_rng(0)
    for seed in range(count):
        sources = two_sources(regions[generator.choice(REGIONS)], SIZES[seed % len(SIZES)], seed)
        tables = tuple(read_places(source.drop("place")) for source in sources)
        if all(map(len, tables)):
            pool = Pool.of(*tables)
            # Some worlds show the unlike neighbours that only `top_k` brings up.
            pairs = candidates(pool, MAX_DISTANCE_M, at_least=int(len(pool.rows) < 400))
            same = [source["place"].to_numpy()[rows] for source, rows in zip(sources, pool.rows[pairs].T, strict=True)]
            yield Case(tables, PairFeatures(pool, MAX_DISTANCE_M), pairs, same[0] == same[1])


def fitted(stage, inputs, offsets, is_same, steps):
    """One stage's weights, which add to `offsets`. The last tenth of the pairs validates."""
    both, each = (torch.from_numpy(np.concatenate(part, dtype=np.float32)) for part in zip(*inputs, strict=True))
    offsets, is_same = (torch.from_numpy(np.concatenate(part, dtype=np.float32)) for part in (offsets, is_same))
    wide, narrow = WIDTHS
    shapes = {"both": (both.shape[-1], wide), "ours": (each.shape[-1], wide), "theirs": (each.shape[-1], wide)}
    shapes |= {"bias": (wide,), "middle": (wide, narrow), "middle_bias": (narrow,), "out": (narrow,), "out_bias": (1,)}
    torch.manual_seed(0)
    network = torch.nn.ParameterList(0.1 * torch.randn(shape) for shape in shapes.values())
    weights = {f"{stage}.{name}": value for name, value in zip(shapes, network, strict=True)}

    def loss(rows):
        logits = offsets[rows] + ranker.forward(weights, stage, both[rows], each[rows])
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, is_same[rows])

    learned = len(both) * 9 // 10
    plan = Plan(max_steps=steps, learning_rate=8e-3, weight_decay=0.1, validate_every=steps // 8)
    outcome = train(
        network, lambda draw: loss(draw.integers(learned, size=BATCH)), lambda: loss(slice(learned, None)), plan
    )
    print(stage, f"{len(both):,} pairs, {is_same.mean():.3f} true", outcome)
    return {name: value.detach().numpy() for name, value in weights.items()}


def networks(worlds, steps):
    inputs = [case.features(case.pairs) for case in worlds]
    weights = fitted("alone", inputs, [np.zeros(len(c.pairs)) for c in worlds], [c.is_same for c in worlds], steps)
    second = []
    for case, (both, each) in zip(worlds, inputs, strict=True):
        logits = ranker.forward(weights, "alone", both, each)
        kept = logits > ranker.HOPELESS
        rivals = rivalry(case.features.pool, case.pairs[kept], logits[kept])
        hopeful = ranker.beside_rivals(Inputs(both[kept], each[kept]), logits[kept], rivals)
        second.append((hopeful, logits[kept], case.is_same[kept]))
    return weights | fitted("rivals", *zip(*second, strict=True), steps // 2)


def cosine_weights(weights, worlds):
    """The slope that best corrects the doubtful pairs, and their mean cosine."""
    rows = []
    for case in worlds:
        logits = ranker.judged(weights, case.features, case.pairs)
        asked = doubtful(logits, 100)
        alike = cosines(case.tables, case.features.pool.rows[case.pairs[asked]], None, neighbours=0)
        rows += zip(logits[asked], alike, case.is_same[asked], strict=True)
        if len(rows) > COSINE_PAIRS:
            break
    logits, alike, is_same = np.array(rows, float).T

    def loss(slope, shift):
        corrected = shift + ranker.with_cosines({"cosine": (slope, alike.mean())}, logits, alike)
        return np.logaddexp(0, (1 - 2 * is_same) * corrected).mean()

    # The shift is not kept: it would raise every doubtful pair, and undo the ranker's caution in short tables.
    slope, shift = minimize(lambda both: loss(*both), [0, 0], bounds=[(0, 50), (-2, 2)]).x
    print(f"slope {slope:.2f} on {len(rows):,} doubtful pairs: loss {loss(0, shift):.4f} -> {loss(slope, shift):.4f}")
    return np.array([slope, alike.mean()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=ranker.SHIPPED)
    parser.add_argument("--worlds", type=int, default=450)
    parser.add_argument("--steps", type=int, default=12_000)
    parser.add_argument("--only-cosine", action="store_true")
    arguments = parser.parse_args()
    log.setLevel(logging.ERROR)
    worlds = cases(arguments.data, arguments.worlds)
    if arguments.only_cosine:
        weights = dict(ranker.shipped())
    else:
        worlds = list(worlds)
        weights = networks(worlds, arguments.steps)
    weights["cosine"] = cosine_weights(weights, worlds)
    SavedModel("places", "match", {}, {k: v.astype(np.float16) for k, v in weights.items()}).write(arguments.out)


if __name__ == "__main__":
    main()
