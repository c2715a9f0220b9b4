"""Columns are found by their usual names, whatever the case, spacing or punctuation."""

import functools
import re
from collections.abc import Mapping, Sequence

from citycast.errors import InputError

Roles = Mapping[str, Sequence[str]]
"""Our name for a column -> its other usual names, the likeliest first."""

LATITUDE = (
    *("latitude", "lat_deg", "latitude_deg", "location_lat", "gps_lat", "gps_latitude", "lat_wgs84", "wgs84_lat"),
    *("decimal_latitude", "latitud", "breitengrad", "latitudine", "緯度", "纬度", "위도"),
)
LONGITUDE = (
    *("longitude", "lng", "long", "lon_deg", "longitude_deg", "location_lon", "location_long", "location_lng"),
    *("gps_lon", "gps_longitude", "lon_wgs84", "wgs84_lon", "decimal_longitude", "longitud", "längengrad"),
    *("laengengrad", "longitudine", "経度", "经度", "경도"),
)


@functools.lru_cache(4096)
def plain(name: str) -> str:
    """`User ID`, `user_id` and `userId` are one name."""
    return re.sub(r"[\W_]+", "", name.casefold())


def words_of(name: str) -> list[str]:
    """`startTimeUTC` and `start_time (UTC)` are both start, time, utc."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name).casefold())


def usual_names(roles: Roles, named: Mapping[str, str] | None = None) -> set[str]:
    """Every name that marks a row as the header."""
    return {plain(name) for role in roles for name in (role, *roles[role], *(named or {}).values())}


def find_columns(columns: Sequence[str], roles: Roles, named: Mapping[str, str] | None = None) -> dict[str, str]:
    """Role -> column, for the roles that are there. `named` is the user's own choice, and comes first."""
    found: dict[str, str] = {}
    for role, name in (named or {}).items():
        if role not in roles:
            raise InputError(f"{role!r} is not a column that citycast reads here; choose from {', '.join(roles)}.")
        column = name if name in columns else _only_match(columns, name, role)
        if column is None:
            raise InputError(f"There is no column {name!r} to use as {role}; the columns are {listed(columns)}.")
        found[role] = column
    free: dict[str, list[str]] = {}
    for column in columns:
        if column not in found.values():
            free.setdefault(plain(column), []).append(column)
    for role, names in roles.items():
        usual = next((name for name in map(plain, (role, *names)) if name in free), None)
        if role not in found and usual is not None and (column := _only_match(free.pop(usual), usual, role)):
            found[role] = column
    return found


def missing_column(role: str, columns: Sequence[str], source: str) -> InputError:
    return InputError(
        f"{source} has no {role} column among {listed(columns)}; "
        f"name it with --column {role}=NAME, or columns={{{role!r}: 'NAME'}}."
        + (f" If each file, folder or sheet is one {role}, NAME is that word." if role in ("area", "person") else "")
    )


def listed(columns: Sequence[str], most: int = 20) -> str:
    return ", ".join(repr(column[:40]) for column in columns[:most]) + (", ..." if len(columns) > most else "")


def _only_match(columns: Sequence[str], name: str, role: str) -> str | None:
    matches = [column for column in columns if plain(column) == plain(name)]
    if len(matches) > 1:
        raise InputError(f"The columns {listed(matches)} could each be {role}; choose with --column {role}=NAME.")
    return matches[0] if matches else None
