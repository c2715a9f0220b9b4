"""Toponym linking: each name's candidates in order, by the ranker or by GeoLM's cosine alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from citycast.arrays import Array
from citycast.places.encoder.model import Model
from citycast.places.geoparsing import ranker
from citycast.places.geoparsing.corpus import Span
from citycast.places.geoparsing.features import MOST_CANDIDATES, Passage, passages
from citycast.places.geoparsing.gazetteer import Gazetteer
from citycast.places.geoparsing.similarity import cosines
from citycast.places.geoparsing.spellings import Match

LEAST_PROBABILITY_LISTED = 0.25
"""A name gets no id unless the gazetteer holds its place with at least this probability."""


class Ranking(NamedTuple):
    """Candidates, the best first."""

    rows: Array
    scores: Array
    is_demonym: bool
    is_linked: bool


def rank(
    texts: Sequence[str],
    spans: Sequence[Sequence[Span]],
    gazetteer: Gazetteer,
    model: Model,
    near: tuple[float, float] | None,
) -> list[dict[Span, Ranking]]:
    """Scores are probabilities. A span without candidates is left out."""
    found = gazetteer.candidates(text[a:b] for text, own in zip(texts, spans, strict=True) for a, b in own)
    weights = model.part("ranker")
    rankings: list[dict[Span, Ranking]] = [{} for _ in texts]
    docs, parts, logits = [], [], []
    for doc, text in enumerate(texts):
        for passage in passages(text, spans[doc], found, gazetteer):
            docs.append(doc)
            logits.append(ranker.logits_of(passage, weights, near))
            parts.append(replace(passage))  # without its cached matrices
    for doc, passage, own, compared in zip(docs, parts, logits, rival_cosines(parts, logits, model), strict=True):
        moved = ranker.with_similarity(own, *compared, model.settings["cosine_weight"])
        probabilities = ranker.probabilities_of(moved, passage, may_be_absent=not gazetteer.is_own)
        for name, first, stop in zip(passage.names[: passage.own], passage.edges, passage.edges[1:], strict=False):
            is_listed = bool(probabilities[first:stop].sum() >= LEAST_PROBABILITY_LISTED)
            ranking = _ranking(
                passage.rows[first:stop], passage.matches[first:stop], probabilities[first:stop], is_listed
            )
            rankings[doc] |= dict.fromkeys(name.spans, ranking)
    return rankings


def rank_by_cosine(
    texts: Sequence[str], spans: Sequence[Sequence[Span]], gazetteer: Gazetteer, model: Model
) -> list[dict[Span, Ranking]]:
    """GeoLM's own way, mention by mention, with no prior. Scores are cosines."""
    found = gazetteer.candidates(text[a:b] for text, own in zip(texts, spans, strict=True) for a, b in own)
    mentions = []
    for doc, text in enumerate(texts):
        for start, end in spans[doc]:
            rows, matches = found[text[start:end]]
            # Loose spellings need the ranker's caution, and here stand in only where there is no closer one.
            is_close = (matches <= Match.DEMONYM) | (matches == Match.ALIAS)
            if len(kept := np.flatnonzero(is_close if is_close.any() else matches < Match.PART)[:MOST_CANDIDATES]):
                mentions.append((doc, (start, end), rows[kept], matches[kept]))
    prose = [(texts[doc], *span) for doc, span, _, _ in mentions]
    scores = cosines(prose, [rows for _, _, rows, _ in mentions], gazetteer, model.encoder)
    rankings: list[dict[Span, Ranking]] = [{} for _ in texts]
    for (doc, span, rows, matches), own in zip(mentions, scores, strict=True):
        rankings[doc][span] = _ranking(rows, matches, own, True)
    return rankings


def rival_cosines(
    parts: Sequence[Passage], logits: Sequence[Array], model: Model
) -> list[tuple[list[Array], list[Array]]]:
    """For each passage, its groups of close rivals, and their cosines with the first mention of their name."""
    rivals = [ranker.doubtful(own, passage) for passage, own in zip(parts, logits, strict=True)]
    groups = [(passage, members) for passage, own in zip(parts, rivals, strict=True) for members in own]
    mentions = [(passage.text, *passage.names[int(passage.name_of[own[0]])].spans[0]) for passage, own in groups]
    rows = [passage.rows[members] for passage, members in groups]
    found = iter(cosines(mentions, rows, parts[0].gazetteer, model.encoder) if groups else [])
    return [(own, [next(found) for _ in own]) for own in rivals]


def _ranking(rows: Array, matches: Array, scores: Array, is_linked: bool) -> Ranking:
    order = np.argsort(-scores, kind="stable")
    return Ranking(rows[order], scores[order], matches[order[0]] in (Match.DEMONYM, Match.STEM), is_linked)
