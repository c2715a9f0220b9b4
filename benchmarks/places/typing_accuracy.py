"""What each part of SpaBERT adds to typing, and which backbone suits a laptop.

    python -m benchmarks.places.typing_accuracy parts PLACES        # the slides' table of classes
    python -m benchmarks.places.typing_accuracy backbones PLACES    # frozen, under a linear model

PLACES is one region with types. Its names are split in two, and each distinct name is scored once.
"""

import sys
import time
import zlib
from dataclasses import replace
from unittest import mock

import numpy as np
import polars as pl

from citycast import places
from citycast.learning.loop import Plan
from citycast.places.classification import spabert
from citycast.places.encoder.embedding import NEIGHBOURS, vectors
from citycast.places.reading.classes import CLASSES
from citycast.places.reading.places import read_places
from citycast.report.text import aligned

SMALL_BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"
BACKBONES = (
    SMALL_BACKBONE,
    "sentence-transformers/all-MiniLM-L12-v2",
    "intfloat/e5-small-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "distilbert/distilbert-base-uncased",
    "sentence-transformers/all-mpnet-base-v2",
)
PLAN = Plan(max_steps=150, learning_rate=2e-3, validate_every=150)
PLACES_A_STEP = 16
HEADER = ["model", *(name[:3].title() + "." for name in CLASSES), "micro F1"]


def folds(region, count):
    return np.array([zlib.crc32(name.lower().encode()) % count for name in region.name.fill_null("")])


def typing_row(label, model, region, neighbours):
    """Tune on half of the names, for the same steps of the same size, and score the others."""
    is_test = pl.Series(folds(region, 2) == 0)
    training, test = (replace(region, type=region.type.set(hidden, None)) for hidden in (is_test, ~is_test))
    with mock.patch.object(spabert, "NAMES_A_BATCH", PLACES_A_STEP):
        tuned = spabert.tune_types(model, [training], PLAN, neighbours=[neighbours])
    scores = places.evaluate(test, model=tuned, hidden=1, neighbours=neighbours).filter(metric="F1")
    found = dict(scores["label", "value"].rows())
    return [label, *(f"{found[name]:.3f}" if name in found else "" for name in (*CLASSES, "micro"))]


def parts(region):
    plain, blind = (places.Model.untrained(SMALL_BACKBONE, offsets=offsets) for offsets in (True, False))
    pretrained = spabert.pretrain(plain, [region], replace(PLAN, learning_rate=5e-4))
    rows = [
        typing_row("names alone", blind, region, 0),
        typing_row("with neighbours", blind, region, NEIGHBOURS),
        typing_row("and offsets", plain, region, NEIGHBOURS),
        typing_row("and pre-training", pretrained, region, NEIGHBOURS),
    ]
    print(aligned([HEADER, *rows]))


def backbones(region):
    from scipy import sparse
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.model_selection import PredefinedSplit, cross_val_predict
    from sklearn.preprocessing import normalize
    from sklearn.svm import LinearSVC

    typed = np.flatnonzero(region.type.is_not_null())
    rows = typed[region.name.gather(typed).str.to_lowercase().is_first_distinct().to_numpy()]
    truth, split = region.type.gather(rows).to_numpy(), PredefinedSplit(folds(region, 5)[rows])

    def errors(features, strength=1):
        return f"{np.mean(cross_val_predict(LinearSVC(C=strength), features, truth, cv=split) != truth):.1%}"

    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    letters = vectorizer.fit_transform(region.name.gather(rows))
    table = [["backbone", "names a processor second", "errors", "with letters"], ["none", "", "", errors(letters)]]
    for name in BACKBONES:
        model = places.Model.untrained(name)
        vectors(region, rows[:1], model)
        began = time.process_time()
        found = vectors(region, rows, model, neighbours=0)
        speed, found = len(rows) / (time.process_time() - began), normalize(found - found.mean(0))
        table.append([name, f"{speed:.0f}", errors(found, 0.5), errors(sparse.hstack([letters, 0.7 * found]).tocsr())])
    print(aligned(table))


if __name__ == "__main__":
    {"parts": parts, "backbones": backbones}[sys.argv[1]](read_places(sys.argv[2]))
