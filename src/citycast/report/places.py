"""Geoparsed texts with their names highlighted beside a map, and the scores of places for the terminal."""

from collections.abc import Sequence

import polars as pl
from markupsafe import Markup

from citycast.messages import counted
from citycast.report.dot_maps import Backdrop, dot_map
from citycast.report.parts import figures, note, page, render, section, side_by_side, table
from citycast.report.text import aligned

MOST_TEXTS, MOST_CHARACTERS, MOST_LISTED = 100, 20_000, 12
UNSURE_BELOW = 0.6


def places_scores(scores: pl.DataFrame) -> str:
    """The result of `places.evaluate`."""
    found = scores.select("label", "metric", "value", "n").rows()
    rows = [[label, metric, "" if value is None else f"{value:.3f}", f"{n:,}"] for label, metric, value, n in found]
    return aligned([["of", "metric", "value", "cases"], *rows])


def geoparse_report(
    texts: Sequence[str], titles: Sequence[str | None] | None, found: pl.DataFrame, known: pl.DataFrame, *, is_own: bool
) -> str:
    """`known` has the gazetteer's `lat`, `lon` and `population`, which stand in for a base map."""
    backdrop, everywhere = Backdrop(known, least_span_m=1500 if is_own else 400_000), _places(found)
    listed = everywhere.head(MOST_LISTED).select("name", pl.col("country").fill_null(""), "mentions", "texts").rows()
    overview = side_by_side(
        dot_map(everywhere, backdrop), table(["place", "country", "mentions", "texts"], listed, text_columns=2)
    )
    by_doc = list(found.group_by("doc", maintain_order=True))
    shown = [
        section(
            f"Text {(titles and titles[doc]) or doc}",
            side_by_side(_highlighted(texts[doc], names), dot_map(_places(names), backdrop)),
        )
        for (doc,), names in by_doc[:MOST_TEXTS]
    ]
    legend = (
        f"Blue names are linked, orange ones with a score under {UNSURE_BELOW}, and grey ones not at all. "
        "Point at a name to see its place."
    )
    rest = f" The first {MOST_TEXTS} of the {len(by_doc):,} texts with a name follow." * (len(by_doc) > MOST_TEXTS)
    return page(
        "Places in the texts",
        counted(len(texts), "text") + ("" if is_own else ". Places are from GeoNames (CC BY 4.0)."),
        figures(
            (f"{len(found):,}", "names found"),
            (f"{found['geonameid'].count():,}", "of them linked"),
            (f"{len(everywhere):,}", "distinct places"),
        ),
        *([section("Most mentioned", overview)] if len(by_doc) > 1 else []),
        note(legend + rest),
        *shown,
    )


def _places(found: pl.DataFrame) -> pl.DataFrame:
    return (
        found.drop_nulls("geonameid")
        .group_by("geonameid", "name", "country", "lat", "lon")
        .agg(mentions=pl.len(), texts=pl.col("doc").n_unique())
        .sort("mentions", "geonameid", descending=[True, False])
    )


def _highlighted(text: str, names: pl.DataFrame) -> Markup:
    pieces, position = [], 0
    for name in names.filter(pl.col("end") <= MOST_CHARACTERS).iter_rows(named=True):
        if name["start"] < position:
            continue
        look, about = "unlinked", "Not in the gazetteer"
        if name["geonameid"] is not None:
            look = "unsure" if name["score"] < UNSURE_BELOW else "linked"
            where = ", ".join(filter(None, (name["name"], name["country"])))
            about = f"{'Of ' * name['demonym']}{where}; id {name['geonameid']}, score {name['score']:.2f}"
        pieces.append((text[position : name["start"]], name["text"], look, about))
        position = name["end"]
    rest = text[position:MOST_CHARACTERS] + f" [and {len(text) - MOST_CHARACTERS:,} more characters]" * (
        len(text) > MOST_CHARACTERS
    )
    return render("highlighted", pieces=pieces, rest=rest)
