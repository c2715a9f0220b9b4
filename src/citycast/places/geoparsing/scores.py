"""Scores of geoparsing. No answer is a wrong answer."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from citycast.places.geoparsing.corpus import Corpus
from citycast.space.distance import metres_between

SPAN = ["doc", "start", "end"]
RANKS = (1, 5, 10)
KILOMETRES = (20, 50, 100, 161)
Score = tuple[str, str | None, float | None, int]
"""Metric, label, value, and the number of true cases."""
_TOKEN = re.compile(r"\w+|[^\w\s]")


def agreement(found: set[object], true: set[object], label: str | None) -> Iterator[Score]:
    both = len(found & true)
    yield "precision", label, both / len(found) if found else None, len(true)
    yield "recall", label, both / len(true) if true else None, len(true)
    yield "F1", label, 2 * both / (len(found) + len(true)) if found or true else None, len(true)


def span_scores(found: pl.DataFrame, corpus: Corpus) -> Iterator[Score]:
    """An entity is right if both of its ends are. Tokens are words and punctuation marks, tagged B or I."""
    mine, true = (set(table.select(SPAN).rows()) for table in (found, corpus.mentions))
    yield from agreement(set(mine), set(true), "entity")
    tokens = [_tokens(spans, corpus.texts) for spans in (mine, true)]
    for label, tags in (("B tokens", "B"), ("I tokens", "I"), ("tokens", "BI")):
        mine_tagged, true_tagged = ({token for token in side if token[2] in tags} for side in tokens)
        yield from agreement(set(mine_tagged), set(true_tagged), label)


def link_scores(links: pl.DataFrame, ranked: pl.DataFrame, corpus: Corpus, listed: pl.Series) -> Iterator[Score]:
    """`links` has the answers for the true spans, and `ranked` their candidates. `listed` is the gazetteer's ids."""
    true = corpus.mentions.unique(SPAN)
    both = true.join(links.unique(SPAN), on=SPAN, how="left", suffix="_found")
    with_id = both.drop_nulls("geonameid").with_columns(
        right=pl.col("geonameid").eq_missing(pl.col("geonameid_found")),
        held=pl.col("geonameid").is_in(listed.implode()),
    )
    yield "exact id", "all", _share(with_id["right"]), len(with_id)
    yield "exact id", "in the gazetteer", _share(with_id.filter("held")["right"]), int(with_id["held"].sum())
    ranks = with_id.select(*SPAN, "geonameid").join(
        ranked.unique([*SPAN, "geonameid"]), on=[*SPAN, "geonameid"], how="left"
    )["rank"]
    for rank in RANKS:
        yield f"R@{rank}", "all", _share((ranks <= rank).fill_null(False)), len(ranks)
    located = both.drop_nulls(["lat", "lon"])
    lon, lat, found_lon, found_lat = (located[name].to_numpy() for name in ("lon", "lat", "lon_found", "lat_found"))
    metres = metres_between(lon, lat, found_lon, found_lat, True)
    for kilometres in KILOMETRES:
        yield f"within {kilometres} km", "all", _share(pl.Series(metres <= 1000 * kilometres)), len(metres)


def _share(flags: pl.Series) -> float | None:
    return float(np.mean(flags.to_numpy())) if len(flags) else None


def _tokens(spans: set[tuple[int, int, int]], texts: Sequence[str]) -> set[tuple[int, int, str]]:
    return {
        (doc, token.start(), "I" if number else "B")
        for doc, start, end in spans
        for number, token in enumerate(_TOKEN.finditer(texts[doc], start, end))
    }
