"""Train the adapters, the tagger and the ranker of `geolm`, the default model of texts.

    python -m training.places.geolm TEXTS GAZETTEER -o src/citycast/places/encoder/weights/geolm

TEXTS has the folders lgl and geowebnews (docs.parquet, mentions.parquet) and wiki_leads.parquet. Every eighth text is
for validation, except in the tagger's last pass. --stages runs some of the stages on the model that is in -o.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import polars as pl

from citycast.learning.loop import Plan
from citycast.places.encoder.model import Model, load
from citycast.places.geoparsing import geolm
from citycast.places.geoparsing.corpus import Corpus, read_corpus
from citycast.places.geoparsing.gazetteers import open_gazetteer
from citycast.places.geoparsing.generated import TextGenerator
from citycast.places.geoparsing.lookup import joined
from citycast.places.geoparsing.ranker_training import generated_passages, labelled_passages, train_ranker
from citycast.places.geoparsing.tagging import find_spans

BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"
TAGGER_BACKBONE = "dslim/distilbert-NER"
HELD_OUT = 8
STAGES = ("tagger", "encoder", "ranker")


def corpora(folder: Path) -> tuple[Corpus, Corpus, Corpus]:
    """LGL, GeoWebNews, and Wikipedia's openings, in which only the subject is marked."""
    lgl, news = (
        read_corpus(folder / n / "docs.parquet", folder / n / "mentions.parquet") for n in ("lgl", "geowebnews")
    )
    leads = pl.read_parquet(folder / "wiki_leads.parquet").with_row_index("doc")
    return lgl, news, read_corpus(leads["text"], leads)


def with_tagger(model: Model, lgl: Corpus, news: Corpus, writer: TextGenerator) -> Model:
    """GeoWebNews comes last, since the tagger follows its rules: unlike LGL, it marks buildings and campuses too."""
    generator = np.random.default_rng(0)
    generated = writer.corpus([writer.namesakes(generator, 1)[0] for _ in range(300)], generator)
    training, checks = news.every(HELD_OUT, others=True), news.every(HELD_OUT)
    first = lgl.every(HELD_OUT, others=True) + generated + training
    model = geolm.tune_tagger(model, first, checks, Plan(max_steps=10_000, learning_rate=6e-4), epochs=1)
    model = geolm.tune_tagger(model, training, checks, Plan(max_steps=10_000, learning_rate=4e-4, seed=1), epochs=2)
    return geolm.tune_tagger(model, news, checks, Plan(max_steps=10_000, learning_rate=4e-4, seed=2), epochs=1.5)


def with_ranker(model: Model, news: Corpus, leads: Corpus, writer: TextGenerator) -> Model:
    """The tagger marks the other names of Wikipedia's openings, so those are model-labelled."""
    examples, checks = generated_passages(writer), []
    for others, found in ((True, examples), (False, checks)):
        found += labelled_passages(news.every(HELD_OUT, others=others), writer.gazetteer)
        part = leads.every(HELD_OUT, others=others)
        context = list(map(joined, part.spans(), find_spans([text[:700] for text in part.texts], model)))
        found += labelled_passages(part, writer.gazetteer, context, weight=0.5)
    return train_ranker(model, examples, checks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("texts", type=Path)
    parser.add_argument("gazetteer", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    parser.add_argument("--steps", type=int, default=300, help="of the encoder's pre-training")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    gazetteer = open_gazetteer(options.gazetteer)
    lgl, news, leads = corpora(options.texts)
    everything = lgl + news + leads
    start = Model("geolm", {"backbone": BACKBONE, "offsets": True, "tagger_backbone": TAGGER_BACKBONE})
    model = load(options.output) if options.output.exists() and options.stages != STAGES else start
    if "tagger" in options.stages:
        model = with_tagger(model.with_part("tagger", {}).with_part("tags", {}), lgl, news, TextGenerator(gazetteer))
        model.save(options.output)
    if "encoder" in options.stages:
        plan = Plan(max_steps=options.steps, learning_rate=1e-3, validate_every=75)
        parts = everything.every(HELD_OUT, others=True), everything.every(HELD_OUT)
        model = geolm.pretrain(model.with_part("encoder", {}), *parts, gazetteer, plan)
        model.save(options.output)
    if "ranker" in options.stages:
        model = with_ranker(model, lgl + news, leads, TextGenerator(gazetteer))
        model.save(options.output)


if __name__ == "__main__":
    main()
