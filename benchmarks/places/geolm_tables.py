"""GeoLM's three tables, with and without its contrastive pre-training, beside the default.

    python -m benchmarks.places.geolm_tables linking GAZETTEER TEST...
    python -m benchmarks.places.geolm_tables recognition TRAIN TEST
    python -m benchmarks.places.geolm_tables typing PLACES

TRAIN and TEST are folders with docs.parquet and mentions.parquet.
"""

import sys
from pathlib import Path

import polars as pl

from benchmarks.places.typing_accuracy import HEADER, typing_row
from citycast import places
from citycast.learning.loop import Plan
from citycast.places.encoder.embedding import NEIGHBOURS
from citycast.places.encoder.model import resolve
from citycast.places.geoparsing import geolm
from citycast.places.geoparsing.corpus import read_corpus
from citycast.places.geoparsing.scores import KILOMETRES, RANKS, span_scores
from citycast.places.geoparsing.tagging import find_spans
from citycast.places.reading.places import read_places
from citycast.report.text import aligned

MOST_TEXTS = 160


def encoders():
    """The shipped encoder without its tagger and ranker, and the backbone that it began as."""
    shipped = resolve("geolm")
    plain = places.Model.untrained(shipped.settings["backbone"], name="geolm")
    return {"without": plain, "with contrastive pre-training": plain.with_part("encoder", shipped.part("encoder"))}


def corpus_in(folder):
    corpus = read_corpus(Path(folder, "docs.parquet"), Path(folder, "mentions.parquet"))
    return corpus.texts[:MOST_TEXTS], corpus.mentions.filter(corpus.mentions["doc"] < MOST_TEXTS)


def shown(scores, keys):
    found = {(metric, label): value for metric, label, value, _ in scores}
    return ["" if found.get(key) is None else f"{100 * found[key]:.1f}" for key in keys]


def linking(gazetteer, *folders):
    keys = [(f"R@{rank}", "all") for rank in RANKS] + [(f"within {km} km", "all") for km in KILOMETRES]
    runs = [(f"cosine, {label}", model, "geolm") for label, model in encoders().items()] + [("ranker", None, "ranker")]
    rows = [["set", "method", *(metric for metric, _ in keys)]]
    for folder in folders:
        texts, truth = corpus_in(folder)
        for label, model, method in runs:
            scores = places.evaluate(texts, truth=truth, gazetteer=gazetteer, model=model, method=method)
            rows.append([Path(folder).name, label, *shown(scores.drop("model").rows(), keys)])
    print(aligned(rows))


def recognition(train, test):
    training, checked = (read_corpus(*corpus_in(folder)) for folder in (train, test))
    parts, plan = (training.every(8, others=True), training.every(8)), Plan(max_steps=10_000, learning_rate=2e-3)
    models = {label: geolm.tune_tagger(model, *parts, plan, epochs=2) for label, model in encoders().items()}
    keys = [
        ("F1", "B tokens"),
        ("F1", "I tokens"),
        ("F1", "tokens"),
        *((m, "entity") for m in ("precision", "recall", "F1")),
    ]
    rows = [["model", *(f"{label} {metric}" for metric, label in keys)]]
    for label, model in (models | {"shipped tagger": resolve("geolm")}).items():
        spans = [(doc, *span) for doc, own in enumerate(find_spans(checked.texts, model)) for span in own]
        found = pl.DataFrame(spans, ["doc", "start", "end"], orient="row")
        rows.append([label, *shown(span_scores(found, checked), keys)])
    print(aligned(rows))


def typing(table):
    region = read_places(table)
    print(aligned([HEADER, *(typing_row(label, model, region, NEIGHBOURS) for label, model in encoders().items())]))


if __name__ == "__main__":
    {"linking": linking, "recognition": recognition, "typing": typing}[sys.argv[1]](*sys.argv[2:])
