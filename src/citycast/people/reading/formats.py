"""Formats particular to people's records: GPX, GeoLife's folders and YJMob's `uid,d,t,x,y`."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

import polars as pl

from citycast.messages import log
from citycast.people.reading.google import open_google_or_json
from citycast.tables.columns import find_columns
from citycast.tables.files import File
from citycast.tables.formats import Contents, Opener
from citycast.tables.summary import Summary
from citycast.tables.table import Table

GEOLIFE_HEADER_LINES = 6

YJMOB_ROLES: dict[str, tuple[str, ...]] = dict.fromkeys(("uid", "d", "t", "x", "y"), ())
YJMOB_DAY_ZERO = datetime(2000, 1, 2)
"""The data set hides its dates. Its first day is a Sunday, and so is this."""
YJMOB_MORNING = (13, 16)
"""The half-hours from 06:30 to 08:30."""
YJMOB_ROWS_JUDGED = 2_000_000
YJMOB_CELL_M = 500
YJMOB_SLOT_MINUTES = 30
YJMOB_HIDDEN = 999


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


def is_yjmob(table: Table) -> bool:
    return len(find_columns(table.columns, YJMOB_ROLES)) == len(YJMOB_ROLES)


def yjmob_sunday(table: Table) -> int:
    """The number of the first Sunday: 0, or 1 in the releases that count days from 1.

    An extract may lack day 0 either way. Then the morning peak tells: day 1 is a Monday, or else day 6 is a Friday.
    """
    rows = read_yjmob(replace(table, frame=table.frame.head(YJMOB_ROWS_JUDGED)), 0, Summary()).drop_nulls(["d", "t"])
    if rows.is_empty() or (rows["d"] == 0).any():
        return 0
    mornings = dict(rows.group_by(pl.col("d") % 7).agg(pl.col("t").is_between(*YJMOB_MORNING).mean()).rows())
    first, sixth = mornings.get(1), mornings.get(6)
    return int(rows["d"].min() == 1 if first is None or sixth is None or first == sixth else first < sixth)


def read_yjmob(table: Table, sunday: int, summary: Summary) -> pl.DataFrame:
    """`person`, `d` counted from the `sunday`, `t`, `x`, `y`."""
    found = find_columns(table.columns, YJMOB_ROLES)
    schema = table.frame.collect_schema()

    def whole(role: str) -> pl.Expr:
        # Narrow numbers as they stream in take a third of the memory.
        column = pl.nth(table.columns.index(found[role]))
        if schema[found[role]] == pl.String:
            column = column.str.strip_chars().str.strip_suffix(".0")
        return column.cast(pl.Int16, strict=False)

    person = pl.nth(table.columns.index(found["uid"])).cast(pl.String).cast(pl.Categorical)
    rows = table.read({"person": person, **{role: whole(role) for role in "dtxy"}, "d": whole("d") - sunday}, summary)
    summary.columns.update(found)
    return rows


def yjmob_pings(rows: pl.DataFrame, summary: Summary) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Planar pings at the centres of the 500 m cells, and `person`, `time` of the rows that are marked as hidden."""
    slot = pl.when(pl.col("t").is_between(0, 1440 // YJMOB_SLOT_MINUTES - 1)).then("t").cast(pl.Int64)
    time = YJMOB_DAY_ZERO + pl.duration(minutes=pl.col("d").cast(pl.Int64) * 1440 + slot * YJMOB_SLOT_MINUTES)
    is_hidden = ((pl.col("x") == YJMOB_HIDDEN) | (pl.col("y") == YJMOB_HIDDEN)).fill_null(False)
    hidden = rows.filter(is_hidden).select(pl.col("person").cast(pl.String), time=time)
    summary.drop(f"marked {YJMOB_HIDDEN}, the cells to forecast", len(hidden))
    metres = (pl.col("x", "y").cast(pl.Float64) - 0.5) * YJMOB_CELL_M
    return rows.lazy().filter(~is_hidden).select("person", metres, time=time).collect(engine="streaming"), hidden


def announce_left_out(rows: int) -> None:
    if rows > 0:
        log.warning("Rows marked 999 outside the forecast's people or days (see --days) are left out: %d", rows)


def as_yjmob(slots: pl.DataFrame, sunday: int) -> pl.DataFrame:
    """`person`, `time`, `x`, `y` in metres, back as `uid,d,t,x,y`."""
    half_hours = (pl.col("time") - YJMOB_DAY_ZERO).dt.total_minutes() // YJMOB_SLOT_MINUTES
    per_day = 1440 // YJMOB_SLOT_MINUTES
    cell = (pl.col("x", "y") // YJMOB_CELL_M).cast(pl.Int64) + 1
    return slots.select(
        pl.col("person").alias("uid"),
        (half_hours // per_day + sunday).alias("d"),
        (half_hours % per_day).alias("t"),
        cell,
    )
