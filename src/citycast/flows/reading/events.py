"""The door for trips and point events: any such table becomes typed rows of a time and a place for each end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from citycast.errors import InputError
from citycast.flows.reading import column_words as said
from citycast.flows.reading.calendar_columns import require_times
from citycast.flows.reading.event_columns import are_trips, event_columns, event_times
from citycast.flows.reading.repeated_trips import hashed_id, without_repeats
from citycast.tables.columns import missing_column
from citycast.tables.positions import parsed_coordinates, position_columns, with_coordinates
from citycast.tables.row_times import parsed_times
from citycast.tables.sources import Table
from citycast.tables.summary import Summary
from citycast.tables.values import parse_ids, trimmed

_PLACE = ("area", "name", "lat", "lon", "x", "y")
_PREFIXES = {"outflow": "start_", "inflow": "end_", "events": ""}


@dataclass(frozen=True)
class Events:
    ends: dict[str, pl.DataFrame]
    """`outflow` and `inflow`, or else `events` -> `time`, those of `area`, `name`, `lat`, `lon`, `x`, `y` that the
    source has, and `kind` if asked for. The first is the one that tells which time the file covers."""
    has_stations: bool
    """Whether ids name things that open and close, as zones do not."""


def read_events(
    tables: Sequence[Table], named: Mapping[str, str] | None, by: str | None, date_format: str | None, summary: Summary
) -> Events:
    parts = [_chosen(table, named, by, summary) for table in tables]
    if len({any(name.startswith("start_") for name in part.columns) for part in parts}) > 1:
        raise InputError(f"{summary.source} mix trips with other rows; give one kind.")
    times = parsed_times(parts, ("start_time", "end_time", "time"), date_format, summary)
    rows = pl.concat([_parsed_places(part, summary) for part in parts], how="diagonal").with_columns(**times)
    rows = without_repeats(rows, [len(part) for part in parts], summary)
    ends = {}
    for feature, prefix in _PREFIXES.items():
        place = {role: prefix + role for role in _PLACE if prefix + role in rows.columns}
        if place:
            # Without a time of arrival, a trip arrives in the step in which it left.
            time = next(name for name in (f"{prefix}time", "start_time", "time") if name in times)
            ends[feature] = rows.select(*(["kind"] if by else []), time=time, **place)
    summary.kind = "point events" if "events" in ends else "trips"
    id_column = summary.columns.get("start_area", summary.columns.get("area", "")).lower()
    return Events(
        ends,
        not any(
            word in id_column
            for word in (
                "zone",
                "location",
                "area",
                "district",
                "cell",
                "region",
                "ward",
                "beat",
                "precinct",
                "borough",
                "tract",
            )
        ),
    )


def _chosen(table: Table, named: Mapping[str, str] | None, by: str | None, summary: Summary) -> pl.DataFrame:
    found = event_columns(table, {**(named or {}), **({"kind": by} if by else {})})
    times = event_times(table, found)
    require_times(table, times)
    prefixes = ("start_", "end_") if are_trips(found) else ("",)
    places: dict[str, str] = {}
    for prefix in prefixes:
        places |= {prefix + role: found[prefix + role] for role in ("area", "name") if prefix + role in found}
        places |= position_columns(table, found, named, summary, prefix)
    if not places:
        choices = [name for name in table.columns if said.has(name, said.PLACE) and name not in found.values()]
        if len(choices) != 1 or "end_time" in found:
            raise missing_column("start_area" if "start_time" in found else "area", table.columns, table.name)
        places["area"] = choices[0]
    elif are_trips(found) and not any(role.startswith("start_") for role in places):
        raise missing_column("start_area", table.columns, table.name)
    chosen: dict[str, str | pl.Expr] = {**({"kind": found["kind"]} if by else {}), **places, **times}
    if "trip_id" in found:
        chosen["trip_id"] = hashed_id(pl.nth(table.columns.index(found["trip_id"])))
        summary.columns["trip_id"] = found["trip_id"]
    rows = table.read(chosen, summary)
    for prefix in prefixes:
        rows = with_coordinates(rows, table, summary, prefix)
    return rows


def _without_float_ending(ids: pl.Series) -> pl.Series:
    """pandas saves 15 as `15.0` in a column that has blanks, as ends often do; it is still station 15."""
    is_float = all(some.str.contains(r"^\d+\.0$").all() for some in (ids.head(1000), ids))
    return ids.str.strip_suffix(".0") if is_float else ids


def _parsed_places(rows: pl.DataFrame, summary: Summary) -> pl.DataFrame:
    parsed = {}
    for column in rows:
        role = column.name.removeprefix("start_").removeprefix("end_")
        if role in ("area", "kind"):
            parsed[column.name] = _without_float_ending(parse_ids(column))
        elif role == "trip_id":
            parsed[role] = column
        elif role == "name":
            parsed[column.name] = trimmed(column).replace("", None)
    for prefix in _PREFIXES.values():
        parsed |= {role: axis.fill_nan(None) for role, axis in parsed_coordinates(rows, summary, prefix).items()}
        if f"{prefix}name" in parsed:
            parsed.setdefault(f"{prefix}area", parsed[f"{prefix}name"])
    if {"start_area", "end_area"} <= parsed.keys():
        parsed["end_area"] = _padded_alike(parsed["end_area"], parsed["start_area"], summary)
    return pl.DataFrame(parsed)


def _padded_alike(ends: pl.Series, starts: pl.Series, summary: Summary) -> pl.Series:
    """Station `001` at a trip's start and `1` at its end are one, unless either column has both spellings."""
    own, others = (ids.unique().drop_nulls().to_frame("id") for ids in (ends, starts))
    own, others = (ids.with_columns(bare=pl.col("id").str.replace(r"^0+(\d)", "$1")) for ids in (own, others))
    pairs = own.join(others, on="bare").filter(pl.col("id") != pl.col("id_right"))
    if pairs.is_empty() or not (own["bare"].is_unique().all() and others["bare"].is_unique().all()):
        return ends
    summary.warn(
        "The ids of the trips' ends differ from those of their starts in leading zeros, and are matched to them."
    )
    return ends.replace(pairs["id"], pairs["id_right"])
