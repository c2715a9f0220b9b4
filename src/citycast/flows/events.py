"""The door for trips and point events: any such table becomes typed rows of a time and a place for each end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from citycast.errors import InputError
from citycast.flows import areas
from citycast.tables.columns import find_columns, missing_column, plain, usual_names
from citycast.tables.positions import POSITION_ROLES, parsed_coordinates, position_columns, with_coordinates
from citycast.tables.row_times import TIME_ROLES, parsed_times
from citycast.tables.sources import Table
from citycast.tables.summary import Summary
from citycast.tables.values import parse_ids, trimmed


def _of_side(side: str, words: Sequence[str], other_times: str, other_ids: str) -> dict[str, list[str]]:
    def named(*endings: str) -> list[str]:
        return [f"{word}_{ending}" for ending in endings for word in words]

    ids = ("station_id", "station_code", "station_number", "location_id", "zone_id", "stop_id", "area_id", "id")
    return {
        f"{side}_time": [*other_times.split(), *named("time", "datetime", "timestamp", "date"), side],
        f"{side}_area": [*other_ids.split(), *named(*ids, "zone", "area", "community_area", "station", "stop")],
        f"{side}_name": named("station_name", "name"),
        f"{side}_lat": named("lat", "latitude", "station_latitude", "centroid_latitude"),
        f"{side}_lon": named("lon", "lng", "long", "longitude", "station_longitude", "centroid_longitude"),
        f"{side}_x": named("x"),
        f"{side}_y": named("y"),
    }


ROLES = {
    **_of_side(
        "start",
        ("start", "pickup", "origin", "from", "departure"),
        "started_at tpep_pickup_datetime lpep_pickup_datetime trip_start_timestamp",
        "PULocationID origin",
    ),
    **_of_side(
        "end",
        ("end", "dropoff", "destination", "to", "arrival"),
        "ended_at finished_at stop_time tpep_dropoff_datetime lpep_dropoff_datetime trip_end_timestamp",
        "DOLocationID destination",
    ),
    **TIME_ROLES,
    "area": areas.ID_NAMES,
    "name": areas.NAME_NAMES,
    **POSITION_ROLES,
}
_PLACE = ("area", "name", "lat", "lon", "x", "y")
_ORIGIN_ROLES = {f"start_{role}": ROLES[f"start_{role}"] for role in _PLACE}
_ORIGIN_NAMES = usual_names(_ORIGIN_ROLES)
_TOTALS = ("trips", "count", "tripcount", "flow", "inflow", "outflow", "rides")
_PREFIXES = {"outflow": "start_", "inflow": "end_", "events": ""}


@dataclass(frozen=True)
class Events:
    ends: dict[str, pl.DataFrame]
    """`outflow` and `inflow`, or else `events` -> `time`, those of `area`, `name`, `lat`, `lon`, `x`, `y` that the
    source has, and `kind` if asked for. The first is the one that tells which time the file covers."""
    has_stations: bool
    """Whether ids name things that open and close, as zones do not."""


def holds_trips(columns: Sequence[str], named: Mapping[str, str] | None) -> bool:
    return any(role in _ORIGIN_ROLES for role in named or ()) or not _ORIGIN_NAMES.isdisjoint(map(plain, columns))


def read_events(
    tables: Sequence[Table], named: Mapping[str, str] | None, by: str | None, date_format: str | None, summary: Summary
) -> Events:
    parts = [_chosen(table, named, by, summary) for table in tables]
    if len({any(name.startswith("start_") for name in part.columns) for part in parts}) > 1:
        raise InputError(f"{summary.source} mix trips with other rows; give one kind.")
    times = parsed_times(parts, ("start_time", "end_time", "time"), date_format, summary)
    rows = pl.concat([_parsed_places(part, summary) for part in parts], how="diagonal").with_columns(**times)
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
        ends, not any(word in id_column for word in ("zone", "location", "area", "district", "cell", "region"))
    )


def _chosen(table: Table, named: Mapping[str, str] | None, by: str | None, summary: Summary) -> pl.DataFrame:
    found = find_columns(table.columns, {**ROLES, "kind": ()}, {**(named or {}), **({"kind": by} if by else {})})
    if not found.keys() & {"start_time", *TIME_ROLES}:
        raise missing_column("time", table.columns, table.name)
    if totals := [name for name in table.columns if plain(name) in _TOTALS and name not in found.values()]:
        raise InputError(
            f"{table.name} has a column {totals[0]!r}, so its rows are totals and not single trips or events; "
            "add them up by area and time, and forecast that table."
        )
    is_trips = holds_trips(table.columns, named)
    chosen = {"kind": found["kind"]} if by else {}
    for prefix in ("start_", "end_") if is_trips else ("",):
        for roles in (("area",), ("name",)):
            if all(prefix + role in found for role in roles):
                chosen |= {prefix + role: found[prefix + role] for role in roles}
        chosen |= position_columns(table, found, named, summary, prefix)
    if not chosen.keys() - {"kind"}:
        raise missing_column("start_area" if "start_time" in found else "area", table.columns, table.name)
    if "start_time" in found:
        chosen["start_time" if is_trips else "time"] = found["start_time"]
        chosen |= {role: found[role] for role in ("date", *(["end_time"] if is_trips else [])) if role in found}
    else:
        chosen |= {role: found[role] for role in TIME_ROLES if role in found}
    return with_coordinates(table.read(chosen, summary), table, summary)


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
        elif role == "name":
            parsed[column.name] = trimmed(column).replace("", None)
    for prefix in _PREFIXES.values():
        parsed |= {role: axis.fill_nan(None) for role, axis in parsed_coordinates(rows, summary, prefix).items()}
        if f"{prefix}name" in parsed:
            parsed.setdefault(f"{prefix}area", parsed[f"{prefix}name"])
    return pl.DataFrame(parsed)
