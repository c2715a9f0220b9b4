"""Which columns of a table of trips or point events say when, where, and which row it is."""

from collections.abc import Mapping, Sequence

from citycast.flows.reading import areas
from citycast.flows.reading import column_words as said
from citycast.tables.columns import find_columns, plain
from citycast.tables.positions import POSITION_ROLES, holds_points
from citycast.tables.row_times import TIME_ROLES, time_columns, time_kind
from citycast.tables.table import Table
from citycast.tables.times import is_clock_only

SIDES = ("start", "end")
PLACE_ROLES = ("area", "name", *POSITION_ROLES)
DISTINCT_SHARE = 0.4
"""A column with more distinct values than this share of the rows tells rows apart, and not areas."""
FEWEST_ROWS_TO_JUDGE = 50


def _of_side(side: str, words: Sequence[str], other_times: str, other_ids: str) -> dict[str, list[str]]:
    def named(*endings: str) -> list[str]:
        return [f"{word}_{ending}" for ending in endings for word in words]

    ids = ("station_id", "station_code", "station_number", "location_id", "zone_id", "stop_id", "area_id", "id")
    return {
        f"{side}_time": [*other_times.split(), *named("time", "datetime", "timestamp"), side],
        f"{side}_date": named("date"),
        f"{side}_area": [*other_ids.split(), *named(*ids, "zone", "area", "community_area", "station", "stop")],
        f"{side}_name": named("station_name", "name"),
        f"{side}_lat": named("lat", "latitude", "station_latitude", "centroid_latitude"),
        f"{side}_lon": named("lon", "lng", "long", "longitude", "station_longitude", "centroid_longitude"),
        f"{side}_x": named("x"),
        f"{side}_y": named("y"),
        f"{side}_geometry": [],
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
    "trip_id": (),
    "kind": (),
}
_PLACE_WORDS = said.START | said.END | said.RENTAL | said.PLACE | said.ID | said.NAME | said.RECORD | said.FILLER


def event_columns(table: Table, named: Mapping[str, str] | None) -> dict[str, str]:
    """Role -> column: the user's choice, then the usual names, then what the names' words and the values suggest."""
    named = named or {}
    found = find_columns(table.columns, ROLES, named)
    if "kind" not in named:
        found.pop("kind", None)
    for side in SIDES:
        sided = [name for name in table.columns if name not in found.values() and _side(name) == side]
        found = _with_times(table, found, side, sided, named)
        for name in sorted(sided, key=_rank):
            if name not in found.values() and (role := _place_role(table, name)):
                found.setdefault(f"{side}_{role}", name)
    for prefix in ("start_", "end_", ""):
        _tell_positions_from_ids(table, found, prefix, named)
    if "trip_id" not in found and (own := _row_id(table, found)):
        found["trip_id"] = own
    return found


def are_trips(found: Mapping[str, str]) -> bool:
    return any(f"start_{role}" in found for role in PLACE_ROLES)


def event_times(table: Table, found: Mapping[str, str]) -> dict[str, str]:
    """The roles that give a point event's time, or the times of both ends of a trip."""
    ends = {role: found[role] for role in ("end_time", "end_date") if role in found and are_trips(found)}
    if "start_time" not in found:
        return (own := time_columns(table, found)) and own | ends
    chosen = {"start_time": found["start_time"]}
    if "start_date" in found:
        chosen["start_date"] = found["start_date"]
    elif is_clock_only(table.sample[found["start_time"]]):
        day = time_columns(table, {role: name for role, name in found.items() if role not in ("time", "hour")})
        chosen |= {"start_date": day["date"]} if "date" in day else {}
    return chosen | ends if are_trips(found) else {role.removeprefix("start_"): name for role, name in chosen.items()}


def tells_rows_apart(table: Table, name: str) -> bool:
    column = table.sample[name].drop_nulls()
    return not column.dtype.is_nested() and column.n_unique() > DISTINCT_SHARE * len(column)


def _side(name: str) -> str | None:
    starts, ends = said.has(name, said.START), said.has(name, said.END)
    if starts != ends:
        return "start" if starts else "end"
    if said.words(name)[:1] == ("stop",) and said.has(name, said.TIME):
        return "end"
    return "start" if not starts and said.has(name, said.RENTAL) else None


def _rank(name: str) -> tuple[int, bool]:
    return len(set(said.words(name)) - _PLACE_WORDS), not said.has(name, said.ID)


def _with_times(
    table: Table, found: dict[str, str], side: str, sided: Sequence[str], named: Mapping[str, str]
) -> dict[str, str]:
    """`start_time` is the whole time, or the time of day beside `start_date`."""
    time, date = f"{side}_time", f"{side}_date"
    usual = [found[role] for role in (time, date) if role in found]
    sample = table.sample
    timed = [
        n
        for n in sided
        if said.has(n, said.TIME)
        or (len(set(said.words(n)) - said.RECORD - said.FILLER) == 1 and not sample[n].dtype.is_numeric())
    ]
    kinds = {name: _time_kind(table, name) for name in (*usual, *timed)}
    first = {kind: name for name, kind in reversed(kinds.items())}
    chosen = {role: found[role] for role in (time, date) if role in found}
    if time not in named and kinds.get(chosen.get(time, "")) not in ("moment", "clock"):
        if date not in named and "moment" in first:
            chosen = {time: first["moment"]}
        elif "clock" in first:
            chosen[time] = first["clock"]
    if date not in chosen and "date" in first and kinds.get(chosen.get(time, "")) != "moment":
        chosen |= {date: first["date"]} if first["date"] != chosen.get(time) else {}
    if date in chosen and time not in chosen and (side == "end" or not found.keys() & {"time", "hour"}):
        chosen = {time: chosen[date]}
    elif date in chosen and time not in chosen:
        chosen = {"date": chosen[date]}
    return {role: name for role, name in found.items() if role not in (time, date)} | chosen


def _time_kind(table: Table, name: str) -> str | None:
    if is_clock_only(table.sample[name]):
        return "clock"
    is_number = table.sample[name].head(20).cast(str, strict=False).str.contains(r"^[\d.]+$").any()
    if is_number and not said.has(name, said.TIME):
        return None
    return time_kind(table, name) or (
        "clock" if is_number and {"hour", "hora", "heure"} & set(said.words(name)) else None
    )


def _place_role(table: Table, name: str) -> str | None:
    own = set(said.words(name))
    unknown = own - _PLACE_WORDS - said.LATITUDE - said.LONGITUDE
    if said.has(name, said.TIME) or said.names_amount(name):
        return None
    if holds_points(table.sample[name]):
        return "geometry"
    # "Station Road to town" is a counter.
    if len(unknown) > (0 if own & {"from", "to", "von", "nach", "do", "lock", "end"} else 1):
        return None
    if own & (said.LATITUDE | said.LONGITUDE):
        return "lat" if own & said.LATITUDE else "lon"
    if own & said.PLACE and not unknown & said.KIND:
        return "name" if own & said.NAME else "area"
    return "area" if own - said.ID <= {"origen", "origem", "destino"} else None


def _tell_positions_from_ids(table: Table, found: dict[str, str], prefix: str, named: Mapping[str, str]) -> None:
    """A column called `Location` may hold coordinates, or an address beside them."""
    role = prefix + "area"
    if role in named or role not in found:
        return
    if holds_points(table.sample[found[role]]):
        found.setdefault(prefix + "geometry", found.pop(role))
    elif (
        plain(found[role]).endswith(("location", "place"))
        and found.keys() & {prefix + axis for axis in POSITION_ROLES}
        and len(table.sample) >= FEWEST_ROWS_TO_JUDGE
        and tells_rows_apart(table, found[role])
    ):
        del found[role]


def _row_id(table: Table, found: Mapping[str, str]) -> str | None:
    ids = [
        name
        for name in table.columns
        if name not in found.values() and said.has(name, said.ID) and set(said.words(name)) <= said.ID | said.RECORD
    ]
    return next((name for name in sorted(ids, key=len, reverse=True) if tells_rows_apart(table, name)), None)
