"""JSON: a record on each line, a list of records, or GeoJSON."""

import io
import json
from collections.abc import Collection, Iterator
from typing import Any

import polars as pl

from citycast.errors import InputError
from citycast.tables.encodings import decoded
from citycast.tables.files import File
from citycast.tables.formats import Contents
from citycast.tables.formats.gis import open_gis

DEEPEST_LIST = 3


def open_json_lines(file: File, names: Collection[str]) -> Contents:
    return Contents(pl.scan_ndjson(file.path_or_bytes(), infer_schema_length=None))


def open_json(file: File, names: Collection[str], *, polygons: bool = False) -> Contents:
    """The records are the longest list of objects, which an API may wrap, as in `{"data": {"stations": [...]}}`."""
    try:
        document = json.loads(decoded(file.read_bytes(), str(file)))
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        return open_json_lines(file, names)
    if isinstance(document, dict) and ("features" in document or document.keys() & {"geometry", "coordinates", "arcs"}):
        return open_gis(file, names, polygons=polygons)
    records = max(_lists_of_objects(document, DEEPEST_LIST), key=len, default=None)
    if records is None:
        raise InputError(f"{file} is JSON, but holds no list of records; save it as CSV, JSON Lines or GeoJSON.")
    rows = pl.read_json(io.BytesIO(json.dumps(records).encode()), infer_schema_length=None)
    return Contents(rows.lazy())


def _lists_of_objects(value: Any, depth: int) -> Iterator[list[dict[str, Any]]]:
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        yield value
    elif isinstance(value, dict) and depth:
        for inner in value.values():
            yield from _lists_of_objects(inner, depth - 1)
