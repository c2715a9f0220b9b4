"""SpaBERT's linking table: labels of old maps, in pixels, against one pool of today's places.

    python -m benchmarks.places.map_linking DATA_FOLDER --pretrain-on california.parquet

The folder holds `labels.parquet` (map, label_id, name, x, y), `osm_candidates.parquet` (osm, name, lat, lon) and
`silver_links.parquet` (label_id, osm). `--pretrain-on` is a table of places.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import polars as pl
from rapidfuzz import process

from citycast.learning.loop import Plan
from citycast.messages import log
from citycast.places.classification.spabert import pretrain
from citycast.places.encoder.model import Model, resolve
from citycast.places.matching.blocking import candidates
from citycast.places.matching.linking import NAMESAKES_ON_A_MAP, cosines, match
from citycast.places.matching.pool import Pool, usable_rows
from citycast.places.matching.scores import ranking_scores
from citycast.places.reading.places import read_places
from citycast.report.text import aligned

CANDIDATES = 12


def by_cosine(sheet, ground, queries, encoders):
    """As `match(method="cosine")`, but encoding only the likest candidates of the labels that are scored."""
    pool = Pool.of(sheet, ground, np.zeros((len(usable_rows(sheet)) + len(usable_rows(ground)), 3)))
    rows = pool.rows[candidates(pool, 1, at_least=NAMESAKES_ON_A_MAP, by_position=False)]
    rows = rows[np.isin(rows[:, 0], queries)]
    names = sheet.name.gather(rows[:, 0]), ground.name.gather(rows[:, 1])
    alike = pl.DataFrame({"left": rows[:, 0], "alike": process.cpdist(*names, processor=str.lower)})
    rows = rows[alike.select(pl.col("alike").rank("ordinal", descending=True).over("left") <= CANDIDATES).to_series()]
    for label, (model, neighbours) in encoders.items():
        score = cosines((sheet, ground), rows, model, neighbours=neighbours)
        yield label, pl.DataFrame({"left": rows[:, 0], "right": rows[:, 1], "score": score})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pretrain-on", type=Path)
    parser.add_argument("--only-ranker", action="store_true")
    arguments = parser.parse_args()
    log.setLevel(logging.ERROR)
    labels = pl.read_parquet(arguments.data / "labels.parquet").with_row_index("left")
    pool = pl.read_parquet(arguments.data / "osm_candidates.parquet").unique("osm", keep="first").sort("osm")
    links = pl.read_parquet(arguments.data / "silver_links.parquet").select("label_id", "osm")
    truth = links.join(labels, on="label_id").join(pool.select("osm").with_row_index("right"), on="osm")
    ground, encoders = read_places(pool), {}
    if not arguments.only_ranker:
        backbone = resolve(None).settings["backbone"]
        encoders = {
            "names alone": (Model.untrained(backbone), 0),
            "with neighbours": (Model.untrained(backbone, offsets=False), 8),
            "with offsets": (Model.untrained(backbone), 8),
        }
        if arguments.pretrain_on:
            plan = Plan(max_steps=150, learning_rate=5e-4, validate_every=150)
            model = pretrain(Model.untrained(backbone), [read_places(arguments.pretrain_on)], plan)
            encoders["with pre-training"] = (model, 8)
        encoders["tuned to types, as shipped"] = (resolve(None), 8)
    ranked = {}
    for (name,), sheet in labels.filter(pl.col("map").is_in(truth["map"].implode())).group_by("map"):
        queries = sheet["left"].is_in(truth.filter(map=name)["left"].implode()).arg_true().to_numpy()
        table = read_places(sheet)
        found = [
            *by_cosine(table, ground, queries, encoders),
            ("ranker", match(table, ground, top_k=10, max_encoded=0)),
        ]
        for label, rows in found:
            ranked.setdefault(label, []).append(rows.with_columns(left=sheet["left"].gather(rows["left"])))
    scores = {label: ranking_scores(pl.concat(parts), truth) for label, parts in ranked.items()}
    print(f"{truth['left'].n_unique()} labels against {len(pool):,} places")
    print(aligned([["", *scores["ranker"]], *([k, *(f"{v:.3f}" for v in s.values())] for k, s in scores.items())]))


if __name__ == "__main__":
    main()
