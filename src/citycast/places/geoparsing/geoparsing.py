"""`places.geoparse`: texts in, a row for each place name out."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from citycast.cluster import Scheduler, map_parts
from citycast.errors import InputError, require_between
from citycast.messages import counted, log
from citycast.places.encoder.model import Model, ModelChoice, resolve
from citycast.places.geoparsing.corpus import Span, read_corpus, read_texts
from citycast.places.geoparsing.gazetteer import Gazetteer
from citycast.places.geoparsing.gazetteers import GazetteerChoice, open_gazetteer
from citycast.places.geoparsing.linking import Ranking, rank, rank_by_cosine
from citycast.places.geoparsing.lookup import joined, listed_spans
from citycast.places.geoparsing.tagging import find_spans
from citycast.space.zones import ZoneChoice, zones_from
from citycast.tables.sources import Source

METHODS = ("ranker", "geolm")
CHARACTERS_A_PART = 200_000
Near: TypeAlias = str | tuple[float, float] | None
_ROWS = pl.Schema(
    dict.fromkeys(("doc", "start", "end", "rank", "row"), pl.Int64)
    | {"text": pl.String, "score": pl.Float64, "demonym": pl.Boolean, "linked": pl.Boolean}
)


class Parsed(NamedTuple):
    tagged: pl.DataFrame
    """`doc`, `start` and `end` of the names that were found."""
    links: pl.DataFrame
    """The rows of `geoparse`, for the spans given or else for those found."""


def geoparse(
    texts: Source,
    gazetteer: GazetteerChoice = None,
    spans: Source | None = None,
    method: str = "ranker",
    *,
    near: Near = None,
    top_k: int | None = None,
    zones: ZoneChoice = None,
    model: ModelChoice = None,
    columns: Mapping[str, str] | None = None,
    scheduler: Scheduler = None,
) -> pl.DataFrame:
    """Find the names of places in texts, and link each to its entry in a gazetteer.

    Returns a row for each name, in order, with `doc` (the text's position), `start`, `end`, `text`, `geonameid`,
    `name`, `lat`, `lon`, `score`, `country` and `demonym`. `texts[doc][start:end]` is `text`, and `score` is the
    probability that the link is right. A name that is not linked keeps its row, with nulls. `doc_id` is added where
    the texts have file names or ids.

    - `texts`: A string, a list or column of them, a text file, a folder of them, or a table with a column `text`.
    - `gazetteer`: The places to link to: a GeoNames file, or a table of names and positions. The default is the
      built-in gazetteer.
    - `spans`: A table of `doc`, `start` and `end`, whose names are linked in place of those found.
    - `method`: `"ranker"`, or `"geolm"` for GeoLM's own linking, whose `score` is a cosine.
    - `near`: A place's name, or (lat, lon), whose region is favoured.
    - `top_k`: Give so many candidates of each name, with their `rank` and whether the name is `linked`.
    - `zones`: Zones from which to add the `zone` that each place lies in.
    - `model`: `"geolm"` (the default), or a saved folder or `Model` that was fitted on texts.
    - `columns`: A table's columns by role, such as `{"text": "Body"}`, where they are not recognised.
    - `scheduler`: A Dask scheduler's address or a client, whose workers then share the texts.
    """
    areas = None if zones is None else zones_from(zones)
    found = read_texts(texts, columns)
    given = None if spans is None else read_corpus(found, spans).spans()
    table = tagged_and_linked(found.texts, gazetteer, given, method, near, top_k, model, scheduler).links
    if areas is not None:
        ids = areas.ids(areas.keys_at(table["lon"].to_numpy(), table["lat"].to_numpy()))
        table = table.with_columns(zone=pl.when(pl.col("lat").is_not_null()).then(ids))
    return table if found.ids is None else table.with_columns(doc_id=found.ids.gather(table["doc"]))


def tagged_and_linked(
    texts: list[str],
    gazetteer: GazetteerChoice,
    given: list[list[Span]] | None,
    method: str = METHODS[0],
    near: Near = None,
    top_k: int | None = None,
    model: ModelChoice = None,
    scheduler: Scheduler = None,
    *,
    always_tags: bool = False,
) -> Parsed:
    """The work of `geoparse`, in one pass. Given spans, the method `geolm` tags nothing unless `always_tags`."""
    if method not in METHODS:
        raise InputError(f"method is {method!r}; give {' or '.join(METHODS)}.")
    if near is not None and method != "ranker":
        raise InputError("near needs the method 'ranker', since 'geolm' is the cosine alone; leave one of them out.")
    if top_k is not None:
        require_between("top_k", top_k, 1, 100)
    chosen = resolve(model, "geolm")
    needed = ["ranker"] * (method == "ranker") + ["tags"] * (method == "ranker" or given is None)
    if not all(map(chosen.part, needed)):
        raise InputError(f"The model {str(model)!r} was not fitted on texts; give geolm, or one fitted from it.")
    tags = always_tags or given is None
    if caseless := sum(text == text.lower() and text != text.upper() for text in texts if tags):
        log.warning("Names are found by their capitals, and there are none in %s.", counted(caseless, "text"))
    entries = open_gazetteer(gazetteer)
    point = _point(near, entries, chosen)
    work = partial(_geoparse_part, entries, chosen, method, point, top_k, tags or method == "ranker")
    ends = np.cumsum([len(text) + 1 for text in texts]) // CHARACTERS_A_PART
    edges = [0, *(np.flatnonzero(np.diff(ends)) + 1).tolist(), len(texts)]
    parts = [(first, texts[first:stop], given and given[first:stop]) for first, stop in pairwise(edges)]
    done = list(map_parts(work, parts, scheduler, "Geoparsing"))
    return Parsed(pl.concat(part.tagged for part in done), pl.concat(part.links for part in done))


def _geoparse_part(
    gazetteer: Gazetteer,
    model: Model,
    method: str,
    near: tuple[float, float] | None,
    top_k: int | None,
    tags: bool,
    part: tuple[int, list[str], list[list[Span]] | None],
) -> Parsed:
    first, texts, given = part
    tagged = find_spans(texts, model) if tags else []
    tagged = listed_spans(texts, tagged, gazetteer) if tags and gazetteer.is_own else tagged
    wanted = tagged if given is None else given
    if method == "geolm":
        rankings = rank_by_cosine(texts, wanted, gazetteer, model)
    else:
        # The names that were not asked about still say where a text is set.
        rankings = rank(texts, tagged if given is None else list(map(joined, given, tagged)), gazetteer, model, near)
    rows = [
        (first + doc, start, end, number, row, text[start:end], *about)
        for doc, text in enumerate(texts)
        for start, end in sorted(wanted[doc])
        for number, row, *about in _answers(rankings[doc].get((start, end)), top_k)
    ]
    table = pl.DataFrame(rows, _ROWS, orient="row")
    entries = table["row"].to_numpy()
    of_entries = {name: pl.Series(gazetteer[name][entries]).fill_nan(None) for name in ("geonameid", "lat", "lon")}
    links = table.select(
        "doc",
        "start",
        "end",
        "text",
        *(["rank", "linked"] if top_k else []),
        geonameid=pl.when(pl.col("row") >= 0).then(of_entries["geonameid"]),
        name=pl.Series(gazetteer.text("name", entries), dtype=pl.String),
        **{axis: pl.when(pl.col("row") >= 0).then(of_entries[axis]) for axis in ("lat", "lon")},
        score=pl.col("score").round(4),
        country=pl.Series(gazetteer.text("country_code", entries), dtype=pl.String),
        demonym="demonym",
    )
    spans = [(first + doc, *span) for doc, own in enumerate(tagged) for span in own]
    return Parsed(pl.DataFrame(spans, dict.fromkeys(("doc", "start", "end"), pl.Int64), orient="row"), links)


def _answers(ranking: Ranking | None, top_k: int | None) -> Sequence[tuple[int | None, int, float | None, bool, bool]]:
    if ranking is None or not (top_k or ranking.is_linked):
        return [(None, -1, None, False, False)]
    best = zip(ranking.rows[: top_k or 1].tolist(), ranking.scores.tolist(), strict=False)
    return [(number, row, score, ranking.is_demonym, ranking.is_linked) for number, (row, score) in enumerate(best, 1)]


def _point(near: Near, gazetteer: Gazetteer, model: Model) -> tuple[float, float] | None:
    if near is None:
        return None
    parts = near.split(",") if isinstance(near, str) else near
    try:
        lat, lon = map(float, parts)
    except (TypeError, ValueError):
        if not isinstance(near, str):
            raise InputError(f"near is {near!r}; give a place's name, or (lat, lon).") from None
        ends = np.cumsum([len(part) + 1 for part in near.split(",")]).tolist()
        spans = [(end - 1 - len(part.lstrip()), end - 1) for part, end in zip(near.split(","), ends, strict=True)]
        ranking = rank([near], [spans], gazetteer, model, None)[0].get(spans[0])
        if ranking is None or not ranking.is_linked or np.isnan(gazetteer["y"][ranking.rows[0]]):
            raise InputError(f"near is {near!r}, which the gazetteer does not hold; give its lat,lon.") from None
        lat, lon = (float(gazetteer[axis][ranking.rows[0]]) for axis in "yx")
        log.info("Favouring places near %s (%.3f, %.3f)", gazetteer.text("name", ranking.rows[:1])[0], lat, lon)
    require_between("near's latitude", lat, -90, 90)
    require_between("near's longitude", lon, -180, 180)
    return lat, lon
