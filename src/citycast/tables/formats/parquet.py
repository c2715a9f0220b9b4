"""Parquet, with a geometry as GeoParquet or Parquet itself declares it."""

import io
import json
from collections.abc import Collection, Mapping
from pathlib import Path, PurePath
from typing import Any

import polars as pl

from citycast.tables.files import File
from citycast.tables.formats import Contents
from citycast.tables.geometry import DEGREES
from citycast.tables.remote import RemoteFile


def open_parquet(file: File, names: Collection[str]) -> Contents:
    source = file.path_or_bytes()
    try:
        about = pl.read_parquet_metadata(source)
    except pl.exceptions.ComputeError:
        # Polars does not know Parquet's own geometry types.
        return _with_native_geometry(source, file)
    frame = pl.scan_parquet(source, glob=False, hive_partitioning=False)
    return Contents(with_folder_columns(frame, file.location), *_declared_geometry(about))


def open_remote(file: RemoteFile) -> Contents:
    return Contents(with_folder_columns(file.scan(), file.path), *_declared_geometry(file.metadata()))


def with_folder_columns(frame: pl.LazyFrame, file: PurePath) -> pl.LazyFrame:
    """Folders named `key=value` hold columns that a partitioned data set leaves out of its files."""
    present = frame.collect_schema().names()
    keys = dict(part.split("=", 1) for part in file.parts[:-1] if "=" in part)
    return frame.with_columns(pl.lit(value).alias(key) for key, value in keys.items() if key not in present)


def _declared_geometry(metadata: Mapping[str, str]) -> tuple[str | None, Any]:
    """By GeoParquet, no `crs` means longitude and latitude, and a null one means that it is unknown."""
    geo = json.loads(metadata.get("geo", "{}"))
    if (column := geo.get("primary_column")) is None:
        return None, None
    return column, geo.get("columns", {}).get(column, {}).get("crs", DEGREES)


def _with_native_geometry(source: Path | bytes, file: File) -> Contents:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(io.BytesIO(source) if isinstance(source, bytes) else source) as opened:
        about = {
            key.decode(): value.decode(errors="replace") for key, value in (opened.metadata.metadata or {}).items()
        }
        types = {column.path: json.loads(column.logical_type.to_json()) for column in opened.schema}
        frame = with_folder_columns(pl.DataFrame(opened.read()).lazy(), file.location)
    column, crs = _declared_geometry(about)
    if column is None:
        column = next((name for name, kind in types.items() if kind["Type"] in ("Geometry", "Geography")), None)
        crs = (types[column].get("crs") or DEGREES) if column else None
    if isinstance(crs, str) and crs.startswith(("srid:", "projjson:")):
        kind, _, value = crs.partition(":")
        crs = about.get(value) if kind == "projjson" else f"EPSG:{value}" if value != "0" else None
    return Contents(frame, column, crs)
