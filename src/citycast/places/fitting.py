"""`places.fit`: SpaBERT on a region's places, or GeoLM on texts that are linked to a gazetteer."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from citycast.errors import InputError, require_between
from citycast.learning.loop import Plan
from citycast.places.classification import spabert
from citycast.places.encoder.model import Model, ModelChoice, resolve
from citycast.places.geoparsing import geolm
from citycast.places.geoparsing.corpus import Corpus, read_corpus
from citycast.places.geoparsing.gazetteer import Gazetteer
from citycast.places.geoparsing.gazetteers import GazetteerChoice, open_gazetteer
from citycast.places.geoparsing.generated import TextGenerator
from citycast.places.geoparsing.ranker_training import (
    GENERATED_TEXTS,
    generated_passages,
    labelled_passages,
    train_ranker,
)
from citycast.places.reading.places import read_places
from citycast.tables.sources import Source

MINUTES = 10
STEPS = 1000
HELD_OUT = 5
"""One text in this many is for validation."""
TAGGING_EPOCHS = 3


def fit(
    table: Source,
    model: ModelChoice = None,
    *,
    mentions: Source | None = None,
    gazetteer: GazetteerChoice = None,
    backbone: str | Path | None = None,
    max_minutes: float = MINUTES,
    max_steps: int = STEPS,
    seed: int = 0,
    columns: Mapping[str, str] | None = None,
) -> Model:
    """A new model, which `model.save(folder)` keeps. It goes on from the shipped one, or starts from `backbone`.

    Given places, it pre-trains on their names and layout, and then learns their types if they have any. Given texts
    and their `mentions` (`doc`, `start`, `end`, `geonameid`; every name marked), it trains GeoLM's encoder, tagger and
    ranker. The stages share `max_minutes`, and each takes at most `max_steps`.
    """
    require_between("max_minutes", max_minutes, 0, 100_000)
    require_between("max_steps", max_steps, 1, 10**9)
    if model == "geolm" and mentions is None:
        raise InputError("geolm learns from texts and the names marked in them; give mentions too.")
    if backbone is not None and model not in (None, "spabert", "geolm"):
        raise InputError(f"The model {str(model)!r} has its own backbone; give either model or backbone.")
    name = "spabert" if mentions is None else "geolm"
    start = resolve(model, name) if backbone is None else Model.untrained(backbone, name=name)
    plan = Plan(max_steps=max_steps, max_minutes=max_minutes, seed=seed, validate_every=50, patience=5)
    if mentions is not None:
        return _fit_geolm(
            replace(start, name=name), read_corpus(table, mentions, columns), open_gazetteer(gazetteer), plan
        )
    places = read_places(table, columns=columns)
    if not places.type.count():
        return spabert.pretrain(start, [places], replace(plan, learning_rate=5e-4))
    spabert.Regions([places], typed=True)  # refuses too few types before any time is spent
    pretraining = replace(_with_share(plan, 0.25), max_steps=max(max_steps // 4, 1), learning_rate=5e-4)
    return spabert.tune_types(spabert.pretrain(start, [places], pretraining), [places], _with_share(plan, 0.75))


def _fit_geolm(model: Model, corpus: Corpus, gazetteer: Gazetteer, plan: Plan) -> Model:
    training, checks = corpus.every(HELD_OUT, others=True), corpus.every(HELD_OUT)
    if min((gazetteer.rows_of(part.mentions["geonameid"]) >= 0).sum() for part in (training, checks)) == 0:
        raise InputError(
            f"Too few mentions of the {len(corpus.texts):,} texts have a geonameid that the gazetteer holds; give more "
            "texts, or the gazetteer that they were linked to."
        )
    model = geolm.pretrain(model, training, checks, gazetteer, _with_share(plan, 0.5))
    tagging = replace(_with_share(plan, 0.5), learning_rate=5e-4)
    model = geolm.tune_tagger(model, training, checks, tagging, epochs=TAGGING_EPOCHS)
    generated = generated_passages(TextGenerator(gazetteer), min(GENERATED_TEXTS, 5 * len(corpus.texts)))
    examples = labelled_passages(training, gazetteer) + generated
    return train_ranker(model, examples, labelled_passages(checks, gazetteer), plan.max_steps)


def _with_share(plan: Plan, share: float) -> Plan:
    return replace(plan, max_minutes=plan.max_minutes and plan.max_minutes * share)
