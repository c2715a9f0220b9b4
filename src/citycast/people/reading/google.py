"""Google's location history: Takeout's `Records.json`, and the `Timeline.json` that a phone exports."""

import json
import re
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from citycast.tables.files import File
from citycast.tables.formats import Contents
from citycast.tables.formats.documents import open_json

_PEEKED_BYTES = 100_000
_RECORD = pl.Struct(
    dict.fromkeys(("latitudeE7", "longitudeE7"), pl.Int64)
    | {"accuracy": pl.Float64, "timestamp": pl.String, "timestampMs": pl.String}
)
_Row = tuple[str, str, str | None]


def open_google_or_json(file: File, names: Collection[str]) -> Contents:
    with file.open() as stream:
        head = stream.read(_PEEKED_BYTES)
    if re.match(rb'\W*"locations"\s*:', head) and b'"latitudeE7"' in head:
        return Contents(_records(file).lazy())
    if re.search(rb'"(semanticSegments|timelinePath|topCandidate)"\s*:', head):
        rows = list(_segments(json.loads(file.read_bytes())))
        return Contents(pl.LazyFrame(rows, dict.fromkeys(("start", "end", "geometry"), pl.String), orient="row"))
    return open_json(file, names)


def _records(file: File) -> pl.DataFrame:
    fixes = pl.read_json(file.read_bytes(), schema={"locations": pl.List(_RECORD)}).to_series().explode()
    # Some exports hold negative degrees as unsigned 32-bit numbers.
    lat, lon = (((pl.col(name) + 2**31) % 2**32 - 2**31) / 1e7 for name in ("latitudeE7", "longitudeE7"))
    return fixes.struct.unnest().select("accuracy", time=pl.coalesce("timestamp", "timestampMs"), lat=lat, lon=lon)


def _segments(document: Any) -> Iterator[_Row]:
    """Visits as stays, and the points of the paths between them as pings. Android wraps what iOS gives bare."""
    segments = document.get("semanticSegments", []) if isinstance(document, dict) else document
    for segment in segments:
        start, end = segment.get("startTime"), segment.get("endTime")
        # A visit of a higher level is to the mall around the shop, at the same time.
        if (visit := segment.get("visit")) and int(visit.get("hierarchyLevel", 0)) == 0:
            yield start, end, _point(visit.get("topCandidate", {}).get("placeLocation"))
        for point in segment.get("timelinePath", []):
            if "time" in point:
                time = point["time"]
            else:
                minutes = float(point["durationMinutesOffsetFromStartTime"])
                time = (datetime.fromisoformat(start) + timedelta(minutes=minutes)).isoformat()
            yield time, time, _point(point.get("point"))


def _point(location: Any) -> str | None:
    return location.get("latLng") if isinstance(location, dict) else location
