"""`places.evaluate`: how well typing, matching and geoparsing do on data whose answers are known."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from citycast.errors import InputError, require_between
from citycast.places.classification.classifying import NEIGHBOURS, probabilities
from citycast.places.encoder.model import ModelChoice, resolve
from citycast.places.geoparsing.corpus import Corpus, read_corpus
from citycast.places.geoparsing.gazetteers import GazetteerChoice, open_gazetteer
from citycast.places.geoparsing.geoparsing import geoparse
from citycast.places.geoparsing.scores import RANKS, Score, agreement, link_scores, span_scores
from citycast.places.matching import match
from citycast.places.matching.scores import RECALL_AT, match_scores, ranking_scores
from citycast.places.reading.places import read_places
from citycast.tables.columns import find_columns, missing_column
from citycast.tables.sources import Source, open_tables
from citycast.tables.summary import Summary
from citycast.tables.values import parse_numbers

SCHEMA = pl.Schema({"metric": pl.String, "label": pl.String, "value": pl.Float64, "n": pl.Int64})
CALIBRATION_BINS = 10
OPTIONS = {
    "typing": ("hidden", "neighbours", "columns"),
    "matching": (
        *("method", "min_score", "max_distance_m", "by_layout", "max_encoded"),
        *("columns", "left_columns", "right_columns"),
    ),
    "geoparsing": ("gazetteer", "method", "near", "zones", "columns", "scheduler"),
}


def evaluate(
    table: Source,
    *,
    right: Source | None = None,
    truth: Source | None = None,
    model: ModelChoice = None,
    **options: Any,
) -> pl.DataFrame:
    """`metric`, `label`, `value`, `n`. No answer counts as a wrong one. What is scored follows from what is given:

    - Places with types: those of a share `hidden` (0.2) of the names are hidden and filled in again; with 1, the
      model's own classes are scored. Each name counts once. Per-class and micro F1, and calibration.
    - Places, `right`, and their `truth` (`left`, `right`: every true pair): precision and recall, MRR and R@1/5/10.
    - Texts and their `truth` (`doc`, `start`, `end`, and any of `geonameid`, `lat`, `lon`): the F1 of the names found,
      and how the true names are linked.

    `options` are those of `classify`, `match` or `geoparse`, but for `top_k` and `spans`, which the scores set. In
    matching, `columns` holds for both tables.
    """
    if right is not None and truth is None:
        raise InputError("Scoring matches needs the true pairs; give truth, with their row numbers as left and right.")
    task = "typing" if truth is None else "geoparsing" if right is None else "matching"
    if unknown := options.keys() - OPTIONS[task]:
        raise InputError(
            f"With the tables given, evaluate scores {task}, which has no option {min(unknown)!r}; leave it out. "
            f"Its options are: {', '.join(OPTIONS[task])}."
        )
    if truth is None:
        scores = _typing(table, model, **options)
    elif right is not None:
        scores = _matching(table, right, truth, model, **options)
    else:
        scores = _geoparsing(read_corpus(table, truth, options.pop("columns", None)), model, **options)
    return pl.DataFrame(list(scores), SCHEMA, orient="row")


def _typing(
    table: Source,
    model: ModelChoice,
    *,
    hidden: float = 0.2,
    neighbours: int = NEIGHBOURS,
    columns: Mapping[str, str] | None = None,
) -> Iterator[Score]:
    require_between("hidden", hidden, 0.01, 1)
    places = read_places(table, columns=columns)
    names = places.name.str.to_lowercase()
    is_hidden = pl.Series(
        [zlib.crc32(name.encode()) % 100 < 100 * hidden for name in names.fill_null("")], dtype=pl.Boolean
    )
    scored = np.flatnonzero(
        is_hidden
        & names.is_not_null()
        & names.set(places.type.is_null(), None).is_first_distinct()
        & places.type.is_not_null()
    )
    if not len(scored):
        raise InputError(
            f"{places.summary.source} has too few named rows with a type to hide some; label more of them."
        )
    given = replace(places, type=places.type.set(is_hidden, None))
    categories, chances = probabilities(given, scored, resolve(model), neighbours)
    found, true = np.array(categories, object)[chances.argmax(1)], places.type.gather(scored).to_numpy()
    yield "F1", "micro", float(np.mean(found == true)), len(true)
    bins = np.minimum(chances.max(1) * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    gaps = np.bincount(bins, chances.max(1) - (found == true))
    yield "calibration error", "micro", float(np.abs(gaps).sum() / len(true)), len(true)
    for category in sorted(set(true)):
        yield from agreement(set(np.flatnonzero(found == category)), set(np.flatnonzero(true == category)), category)


def _matching(left: Source, right: Source, truth: Source, model: ModelChoice, **options: Any) -> Iterator[Score]:
    parts, summary = [], Summary(kind="true pairs", time_zone="none")
    for table in open_tables(truth, ("left", "right")):
        found = find_columns(table.columns, {"left": (), "right": ()})
        for role in {"left", "right"} - found.keys():
            raise missing_column(role, table.columns, table.name)
        parts.append(pl.DataFrame(map(parse_numbers, table.read(found, summary))))
    pairs = pl.concat(parts)
    both = options.pop("columns", None) or {}
    sides = [
        read_places(side, columns={**both, **(options.pop(f"{name}_columns", None) or {})})
        for name, side in (("left", left), ("right", right))
    ]
    scores = match_scores(match(*sides, model=model, **options), pairs)
    scores |= ranking_scores(match(*sides, model=model, top_k=max(RECALL_AT), **options), pairs)
    for metric, value in scores.items():
        yield metric if metric in ("precision", "recall") else metric.upper(), "pairs", value, len(pairs)


def _geoparsing(
    corpus: Corpus, model: ModelChoice, gazetteer: GazetteerChoice = None, **options: Any
) -> Iterator[Score]:
    entries = open_gazetteer(gazetteer)
    chosen = resolve(model, "geolm")
    if chosen.part("tags"):
        yield from span_scores(geoparse(corpus.texts, entries, model=chosen, **options), corpus)
    if corpus.mentions["geonameid"].count() or corpus.mentions["lat"].count():
        ranked = geoparse(corpus.texts, entries, corpus.mentions, model=chosen, top_k=max(RANKS), **options)
        links = ranked.filter("linked", rank=1)
        yield from link_scores(links, ranked, corpus, pl.Series(entries["geonameid"]))
