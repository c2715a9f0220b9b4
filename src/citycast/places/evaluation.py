"""`places.evaluate`: how well typing, matching and geoparsing do on data whose answers are known."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

import numpy as np
import polars as pl

from citycast.cluster import Scheduler
from citycast.errors import InputError, require_between
from citycast.places.classification.classifying import NEIGHBOURS, probabilities
from citycast.places.encoder.model import Model, ModelChoice, resolve
from citycast.places.geoparsing.corpus import Corpus, read_corpus
from citycast.places.geoparsing.gazetteers import GazetteerChoice, open_gazetteer
from citycast.places.geoparsing.geoparsing import Near, tagged_and_linked
from citycast.places.geoparsing.scores import RANKS, Score, agreement, link_scores, span_scores
from citycast.places.matching.linking import matches_at
from citycast.places.matching.scores import RECALL_AT, match_scores, ranking_scores
from citycast.places.reading.places import read_places
from citycast.space.zones import ZoneChoice
from citycast.tables.columns import find_columns, missing_column
from citycast.tables.keywords import no_option
from citycast.tables.sources import Source, open_tables
from citycast.tables.summary import Summary
from citycast.tables.values import parse_numbers

SCHEMA = pl.Schema({"metric": pl.String, "label": pl.String, "value": pl.Float64, "n": pl.Int64})
CALIBRATION_BINS = 10
Task: TypeAlias = Literal["types", "matches", "texts"]
OPTIONS = {
    "types": ("hidden", "neighbours", "columns"),
    "matches": (
        *("method", "min_score", "max_distance_m", "by_layout", "max_encoded"),
        *("columns", "left_columns", "right_columns"),
    ),
    "texts": ("gazetteer", "method", "near", "zones", "columns", "scheduler"),
}
_TABLES = {"types": (), "matches": ("right", "truth"), "texts": ("truth",)}
_MEANINGS = {
    "right": "the second table of places",
    "truth": "the true pairs (row numbers, as left and right) or the true names (doc, start, end)",
}


class TaskOptions(TypedDict, total=False):
    """The options of `classify`, `match` and `geoparse`. `OPTIONS` says which belong to which task."""

    columns: Mapping[str, str] | None
    hidden: float
    neighbours: int
    method: str
    min_score: float
    max_distance_m: float
    by_layout: bool
    max_encoded: int
    left_columns: Mapping[str, str] | None
    right_columns: Mapping[str, str] | None
    gazetteer: GazetteerChoice
    near: Near
    zones: ZoneChoice
    scheduler: Scheduler


def evaluate(
    table: Source,
    task: Task | None = None,
    *,
    right: Source | None = None,
    truth: Source | None = None,
    model: ModelChoice = None,
    **options: Unpack[TaskOptions],
) -> pl.DataFrame:
    """`metric`, `label`, `value`, `n` and `model`. No answer counts as a wrong one. The `task` is one of:

    - `"types"`, for places with types. Those of a share `hidden` (0.2) of the names are hidden and filled in again;
      with 1, the model's own classes are scored. Each name counts once. Per-class and micro F1, and calibration.
    - `"matches"`, for places, a second table `right`, and their `truth` (`left`, `right`: every true pair). Precision
      and recall, MRR and R@1/5/10.
    - `"texts"`, for texts and their `truth` (`doc`, `start`, `end`, and any of `geonameid`, `lat`, `lon`). The F1 of
      the names found, and how the true names are linked.

    Without a `task`, it is the one that takes the tables given. The other keywords are those of `classify`, `match` or
    `geoparse`, but for `top_k` and `spans`, which the scores set. For matches, `columns` holds for both tables.
    """
    if task is None:
        task = "matches" if right is not None else "types" if truth is None else "texts"
    _check_task(task, {"right": right, "truth": truth}, options)
    own: dict[str, Any] = dict(options)
    if truth is None:
        scores = _typing(table, model, **own)
    elif right is not None:
        scores = _matching(table, right, truth, model, **own)
    else:
        scores = _geoparsing(read_corpus(table, truth, own.pop("columns", None)), model, **own)
    label = model.name if isinstance(model, Model) else str(model or ("geolm" if task == "texts" else "spabert"))
    return pl.DataFrame(list(scores), SCHEMA, orient="row").with_columns(model=pl.lit(label))


def _check_task(task: str, tables: Mapping[str, Source | None], options: Iterable[str]) -> None:
    if task not in OPTIONS:
        raise InputError(f"task is {task!r}; give {', '.join(OPTIONS)}.")
    for name, table in tables.items():
        if table is None and name in _TABLES[task]:
            raise InputError(f"Scoring {task} needs {_MEANINGS[name]}; give {name}.")
        if table is not None and name not in _TABLES[task]:
            raise InputError(f"Scoring {task} takes no {name}; leave it out, or give another task.")
    if unknown := [name for name in options if name not in OPTIONS[task]]:
        raise InputError(f"evaluate scores {task}, which {no_option(unknown[0], evaluate, list(OPTIONS[task]))}")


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
    ours, theirs = (
        read_places(side, columns={**both, **(options.pop(f"{name}_columns", None) or {})})
        for name, side in (("left", left), ("right", right))
    )
    matches, ranked = matches_at((ours, theirs), [None, max(RECALL_AT)], model=model, **options)
    scores = match_scores(matches, pairs) | ranking_scores(ranked, pairs)
    for metric, value in scores.items():
        yield metric if metric in ("precision", "recall") else metric.upper(), "pairs", value, len(pairs)


def _geoparsing(
    corpus: Corpus, model: ModelChoice, gazetteer: GazetteerChoice = None, zones: ZoneChoice = None, **options: Any
) -> Iterator[Score]:
    """`zones` only add a column to `geoparse`'s rows, and move no score."""
    entries, chosen = open_gazetteer(gazetteer), resolve(model, "geolm")
    can_tag = bool(chosen.part("tags"))
    tagged, ranked = tagged_and_linked(
        corpus.texts, entries, corpus.spans(), top_k=max(RANKS), model=chosen, always_tags=can_tag, **options
    )
    if can_tag:
        yield from span_scores(tagged, corpus)
    if corpus.mentions["geonameid"].count() or corpus.mentions["lat"].count():
        yield from link_scores(ranked.filter("linked", rank=1), ranked, corpus, pl.Series(entries["geonameid"]))
