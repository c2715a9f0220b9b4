"""From a path, folder, glob, archive or data frame to tables under their headers."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from citycast.errors import InputError
from citycast.tables.columns import listed, plain
from citycast.tables.failures import explained
from citycast.tables.files import File, files_in
from citycast.tables.formats import Opener
from citycast.tables.formats.delimited import open_delimited
from citycast.tables.formats.documents import open_json, open_json_lines
from citycast.tables.formats.frames import open_frame
from citycast.tables.formats.gis import GIS_ENDINGS, open_gis
from citycast.tables.formats.parquet import open_parquet, open_remote
from citycast.tables.formats.workbooks import WORKBOOK_ENDINGS, open_workbook
from citycast.tables.listing import listed_files
from citycast.tables.remote import PARQUET_ENDINGS, RemoteFile
from citycast.tables.spread_values import completed
from citycast.tables.table import Table

__all__ = ["Source", "Table", "describe", "open_tables"]

Source: TypeAlias = Any
"""A path, folder, glob or fsspec URL, a list of them, or a Polars, pandas, GeoPandas or Arrow frame."""

_OPENERS: dict[str, Opener] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), open_delimited),
    **dict.fromkeys(PARQUET_ENDINGS, open_parquet),
    **dict.fromkeys((".jsonl", ".ndjson"), open_json_lines),
    **dict.fromkeys(WORKBOOK_ENDINGS, open_workbook),
    **dict.fromkeys(GIS_ENDINGS, open_gis),
    ".json": open_json,
}
_OFTEN_BESIDE = ((".txt",), (".json",), GIS_ENDINGS)
"""Beside tables, these are notes, settings and zones. They are the data only where there is nothing else."""
_UNREAD = {
    "an archive": ".7z .rar .tar .tgz .bz2 .xz .zst .zip",
    "a document": ".pdf .doc .docx .pptx .html .htm",
    "a database": ".db .sqlite .duckdb .mdb .accdb .dbf",
    "a statistics program's file": ".rds .rdata .rda .sav .dta .sas7bdat .mat .pkl .pickle",
    "a file of arrays": ".h5 .hdf5 .nc .npy .npz .omx .feather .arrow .orc .avro",
    "XML": ".xml .osm .gpx .tcx",
    "an OpenStreetMap extract": ".pbf",
}


def open_tables(
    source: Source, names: Collection[str], *, needs: Collection[str] = (), openers: Mapping[str, Opener] | None = None
) -> list[Table]:
    """One table per file, since the files of a folder may differ in their columns. Text files give text columns.

    `names` (from `usual_names`) tell the header from a title above it. An archive's files that have none of the names
    in `needs`, such as the stations beside the trips, are passed over aloud. `openers` add formats, by file ending.
    """
    given = source if isinstance(source, list | tuple) else [source]
    if not given or not all(isinstance(path, str | os.PathLike) for path in given):
        with explained("The data frame"):
            return [completed(Table.of(open_frame(source), None), names)]
    formats = {**_OPENERS, **(openers or {})}
    files, unread = _data_files(given, formats)
    tables = [_opened(file, names, formats) for file in files]
    has_needed = [not set(needs).isdisjoint(map(plain, table.columns)) for table in tables]
    if any(has_needed):
        is_kept = [has or not getattr(file, "members", ()) for has, file in zip(has_needed, files, strict=True)]
        unread += [table.name for table, kept in zip(tables, is_kept, strict=True) if not kept]
        tables = [table for table, kept in zip(tables, is_kept, strict=True) if kept]
    if unread:
        note = f"Not read, as other kinds of file or as copies: {listed([Path(name).name for name in unread], 8)}."
        tables[0] = replace(tables[0], notes=[*tables[0].notes, note])
    return tables


def describe(tables: Sequence[Table]) -> str:
    return tables[0].name if len(tables) == 1 else f"{len(tables):,} files ({tables[0].name}, ...)"


def _data_files(given: Sequence[Any], formats: Collection[str]) -> tuple[list[File | RemoteFile], list[str]]:
    """The files to read, and the names of those that look like data but are passed over."""
    folders = [path for path in (Path(path).expanduser() for path in given) if os.path.isdir(path)]  # noqa: PTH112
    named: list[File | RemoteFile] = []
    swept: dict[Path, list[File]] = {}
    for path in listed_files(given, [*formats, ".zip"]):
        if isinstance(path, RemoteFile):
            named.append(path)
            continue
        with explained(str(path)):
            file = File.on_disk(path)
            inside = [f for f in files_in(file) if f.ending in formats] if file.ending == ".zip" else [file]
        folder = next((folder for folder in folders if folder in path.parents), None)
        if folder or file.ending == ".zip":
            swept.setdefault(folder or path, []).extend(inside)
        else:
            named.append(file)
    found: list[File | RemoteFile] = [*named]
    for container, files in swept.items():
        if not files:
            raise InputError(f"{container} holds no file ending in {', '.join(formats)}.")
        found += _main_kind(files)
    # An archive often lies beside what was unpacked from it.
    unpacked = {(file.path.name, file.size) for file in found if isinstance(file, File) and not file.members}
    kept = [f for f in found if not (isinstance(f, File) and f.members and (f.location.name, f.size) in unpacked)]
    others = {file for files in swept.values() for file in files if file.ending != ".txt"}.difference(kept)
    return kept, sorted(map(str, others))


def _main_kind(files: list[File]) -> list[File]:
    kinds = [[file for file in files if file.ending in endings] for endings in _OFTEN_BESIDE]
    tables = [file for file in files if not any(file.ending in endings for endings in _OFTEN_BESIDE)]
    if any(file.ending == ".shp" for file in files) and not tables:
        return kinds[-1]
    return tables or max(kinds, key=lambda kind: sum(file.size for file in kind))


def _opened(file: File | RemoteFile, names: Collection[str], formats: Mapping[str, Opener]) -> Table:
    with explained(str(file)):
        if isinstance(file, RemoteFile):
            return Table.of(open_remote(file), file)
        kind = next((kind for kind, endings in _UNREAD.items() if file.ending in endings.split()), None)
        if kind and file.ending not in formats:
            raise InputError(
                f"{file} is {kind} ({file.ending}), a format that citycast does not read here; "
                "save its table as CSV, xlsx, Parquet or GeoPackage."
            )
        return completed(Table.of(formats.get(file.ending, open_delimited)(file, names), file), names)
