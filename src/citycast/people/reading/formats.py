"""Formats particular to people's records: GPX, and GeoLife's folders."""

from collections.abc import Collection
from pathlib import Path
from xml.etree import ElementTree

import polars as pl

from citycast.people.reading.google import open_google_or_json
from citycast.tables.files import File
from citycast.tables.formats import Contents, Opener

GEOLIFE_HEADER_LINES = 6


def open_gpx(file: File, names: Collection[str]) -> Contents:
    """The track points of one person, who is named after the file. By GPX's own rules, times are UTC."""
    try:
        points = ElementTree.fromstring(file.read_bytes()).iterfind(".//{*}trkpt")
    except ElementTree.ParseError as error:
        raise ValueError(str(error)) from error
    person = Path(file.location.name.removesuffix(".gz")).stem
    rows = [(person, point.findtext("{*}time"), point.get("lat"), point.get("lon")) for point in points]
    frame = pl.LazyFrame(rows, dict.fromkeys(("person", "time", "lat", "lon"), pl.String), orient="row")
    return Contents(frame.with_columns(pl.col("time").str.replace(r"(T[\d:.]+)\s*$", "${1}Z")))


def open_geolife(file: File, names: Collection[str]) -> Contents:
    """One `<person>/Trajectory/<start>.plt` file, whose times are UTC."""
    folder = file.location.resolve().parent
    person = folder.parent.name if folder.name.lower() == "trajectory" else folder.name
    schema = dict.fromkeys(("lat", "lon", "zero", "altitude", "days", "date", "clock"), pl.String)
    rows = pl.scan_csv(
        file.path_or_bytes(), has_header=False, skip_lines=GEOLIFE_HEADER_LINES, schema=schema, glob=False
    )
    return Contents(rows.select("lat", "lon", person=pl.lit(person), time=pl.format("{}T{}Z", "date", "clock")))


OPENERS: dict[str, Opener] = {".gpx": open_gpx, ".plt": open_geolife, ".json": open_google_or_json}
