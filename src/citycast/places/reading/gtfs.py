"""The stops of a GTFS feed."""

from dataclasses import replace

import polars as pl

from citycast.tables.files import File
from citycast.tables.table import Table


def stops_among(tables: list[Table]) -> list[Table]:
    """Of a feed's files, its stations and lone stops; a station's platforms and entrances are not places of their own.

    Any other tables, and `stops.txt` given by itself, stay as they are.
    """
    stops = [table for table in tables if isinstance(table.file, File) and table.file.location.name == "stops.txt"]
    if not stops or (len(stops) == len(tables) and not any(getattr(table.file, "members", ()) for table in stops)):
        return tables
    return [_stations(table) for table in stops]


def _stations(table: Table) -> Table:
    frame, notes = table.frame.with_columns(type=pl.lit("transportation")), []
    if "parent_station" in table.columns:
        is_part = pl.col("parent_station").str.strip_chars().fill_null("") != ""
        if parts := frame.select(is_part.sum()).collect().item():
            notes = [f"Dropped {parts:,} of the feed's rows: a platform, entrance or other part of a station"]
        frame = frame.filter(~is_part)
    columns = list(dict.fromkeys([*table.columns, "type"]))
    return replace(table, frame=frame.select(*columns, pl.exclude(columns)), columns=columns, notes=notes)
