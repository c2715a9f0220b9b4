"""Which columns of a table of records are the person, the time and the position."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from citycast.errors import InputError
from citycast.people.reading.adapters import Adapter
from citycast.people.reading.towers import TOWER_ROLES, Towers
from citycast.tables.columns import find_columns, missing_column, usual_names, words_of
from citycast.tables.files import File
from citycast.tables.positions import POSITION_ROLES, missing_position, position_columns, with_coordinates
from citycast.tables.row_times import TIME_ROLES, time_columns
from citycast.tables.summary import Summary
from citycast.tables.table import Table

_ROLES = {
    "person": "person_id user_id uid user device_id device subscriber_id subscriber caller_id caller maid ad_id "
    "advertiser_id imsi msisdn participant_id participant individual_id agent_id individual_local_identifier "
    "customer_id device_aid caid imei vehicle_id taxi_id id",
    "start": "started_at start_time start_datetime start_timestamp arrival_time arrival arrived_at begin t_start",
    "end": "finished_at ended_at end_time end_datetime end_timestamp leaving_datetime departure_time departure left_at "
    "stop_time t_end",
    "start_date": "arrival_date",
    "end_date": "departure_date",
    "accuracy": "horizontal_accuracy accuracy_m accuracy_meters h_accuracy hacc acc location_accuracy gps_accuracy",
}
ROLES = {
    **{role: names.split() for role, names in _ROLES.items()},
    **TIME_ROLES,
    "time": [*TIME_ROLES["time"], "t"],
    **POSITION_ROLES,
    "lat": [*POSITION_ROLES["lat"], "tower_lat", "cell_lat"],
    "lon": [*POSITION_ROLES["lon"], "tower_lon", "cell_lon"],
    **TOWER_ROLES,
}
NEEDED_NAMES = usual_names({role: ROLES[role] for role in ("start", *TIME_ROLES)})
_LOGGED = (
    "accuracy elevation ele altitude alt height speed velocity bearing heading course direction satellites sat sats "
    "provider source fix hdop vdop pdop geoidheight ageofdgpsdata dgpsid activity battery annotation distance time "
    "timestamp ms offset seconds elapsed charging valid index column unnamed"
)


@dataclass(frozen=True)
class Layout:
    """What holds for all the tables of one source."""

    named: Mapping[str, str]
    towers: Towers | None = None
    adapter: Adapter | None = None
    """Only for a data set with a layout of its own."""


def chosen_rows(table: Table, layout: Layout, summary: Summary) -> pl.DataFrame:
    """The table's columns that matter, under our names and as they were saved."""
    named = dict(layout.named)
    if layout.towers:
        named = {role: name for role, name in named.items() if role not in POSITION_ROLES}
    found = find_columns(table.columns, ROLES, named)
    chosen: dict[str, str | pl.Expr] = {**_when(table, found, named), **_where(table, found, named, layout, summary)}
    if "accuracy" in found:
        chosen["accuracy"] = found["accuracy"]
    if "person" in found:
        rows = table.read({"person": found["person"], **chosen}, summary)
    else:
        others = [name for name in table.columns if name not in (*chosen.values(), *found.values())]
        rows = table.read(chosen, summary).with_columns(person=pl.lit(_owner(table, others, summary)))
    return layout.towers.placed(rows, summary) if layout.towers else with_coordinates(rows, table, summary)


def _when(table: Table, found: Mapping[str, str], named: Mapping[str, str]) -> dict[str, str]:
    """`time`, `end` for stays, and the columns that complete them."""
    found, has_end = dict(found), bool(found.keys() & {"end", "end_date"})
    # scikit-mobility's stays have `datetime` and `leaving_datetime`; calls may have a start alone.
    if "start" in found and "time" not in named and (has_end or "time" not in found):
        found["time"] = found["start"]
    if "start_date" in found and "date" not in named:
        found["date"] = found["start_date"]
    if not (chosen := time_columns(table, found)):
        raise missing_column("time", table.columns, table.name)
    return chosen | {role: found[role] for role in ("end", "end_date") if role in found}


def _where(
    table: Table, found: Mapping[str, str], named: Mapping[str, str], layout: Layout, summary: Summary
) -> dict[str, str]:
    if layout.towers:
        if "tower" not in found:
            raise missing_column("tower", table.columns, table.name)
        return {role: found[role] for role in TOWER_ROLES if role in found}
    if position := position_columns(table, found, named, summary):
        return position
    if "tower" in found and not found.keys() & POSITION_ROLES.keys():
        raise InputError(
            f"{table.name} has {found['tower']!r} but no coordinates; give the table of their positions as towers "
            "(--towers), or name the coordinates with --column lat=NAME --column lon=NAME."
        )
    raise missing_position(table, found)


def _owner(table: Table, others: list[str], summary: Summary) -> str:
    """A logger's file has no ids. Many people must never pass for one, so no other column may look like ids."""
    if any(_could_be_ids(table.sample[name]) for name in others):
        missing = missing_column("person", table.columns, table.name)
        raise InputError(f"{missing} For one person's file, give --column person=file.")
    if not isinstance(table.file, File):
        summary.warn("There is no person column, so the table is taken to be one person's.")
        return "person"
    path = table.file.location.absolute()
    stem = path.name.split(".")[0] or path.name
    # A logger starts a file a day, and Google gives everyone's file the same name.
    is_nameless = re.fullmatch(
        r"(?i)(19|20)\d\d-?\d\d-?\d\d\b.*|records|timeline|location-history", stem.replace("_", "-")
    )
    summary.warn(f"There is no person column, so each {'folder' if is_nameless else 'file'} is taken to be one person.")
    if not is_nameless:
        return stem
    return next((p.name for p in path.parents if not p.name.startswith(("Takeout", "Location History"))), "") or stem


def _could_be_ids(sample: pl.Series) -> bool:
    if set(words_of(sample.name)) & set(_LOGGED.split()) or not sample.count() or sample.dtype.is_nested():
        return False
    numbers = sample.cast(pl.String).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return not (numbers % 1 != 0).any()
