"""From texts to a table or a report of the places that they name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from citycast.errors import InputError
from citycast.places.geoparsing.corpus import read_texts
from citycast.places.geoparsing.gazetteers import open_gazetteer
from citycast.places.geoparsing.geoparsing import geoparse
from citycast.report.parts import write_page
from citycast.report.places import geoparse_report
from citycast.tables.output import check_table_path, write_table


@dataclass(frozen=True)
class Geoparsed:
    """How many texts were read, how many names were found in them, and how many of those were linked."""

    texts: int
    names: int
    linked: int


def geoparse_texts(
    sources: Sequence[Path],
    out: Path,
    columns: Mapping[str, str] | None,
    gazetteer: Path | None,
    spans: Path | None,
    zones: str | None,
    **options: Any,
) -> Geoparsed:
    """Write `out`. `options` are those of `places.geoparse`."""
    is_report = out.suffix.lower() == ".html"
    if not is_report:
        check_table_path(out)
    elif "top_k" in options:
        raise InputError("A report shows one place for each name; leave out --top-k, or write a table.")
    texts, entries = read_texts(list(sources), columns), open_gazetteer(gazetteer)
    found = geoparse(texts, entries, spans, zones=zones, **options)
    if is_report:
        backdrop = pl.DataFrame({name: entries[name] for name in ("lat", "lon", "population")})
        titles = None if texts.ids is None else texts.ids.to_list()
        write_page(geoparse_report(texts.texts, titles, found, backdrop, is_own=entries.is_own), out)
    else:
        write_table(found, out)
    names = found.filter("linked", rank=1) if "rank" in found.columns else found.drop_nulls("geonameid")
    return Geoparsed(len(texts.texts), found.n_unique(["doc", "start", "end"]), len(names))
