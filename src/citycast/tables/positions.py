"""Where a row lies: which columns say so, and what they say, as `lat` and `lon` or as planar metres `x` and `y`.

Roles may carry a prefix, as a trip's `start_lat` does.
"""

import re
from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.tables.columns import LATITUDE, LONGITUDE, missing_column
from citycast.tables.geometry import PAIR, is_true_metres, point_coordinates, stored, system_of, to_degrees
from citycast.tables.summary import Summary
from citycast.tables.table import Table
from citycast.tables.values import parse_numbers, trimmed

POSITION_ROLES: dict[str, tuple[str, ...]] = {
    "lat": LATITUDE,
    "lon": LONGITUDE,
    "x": ("easting", "x_m", "point_x"),
    "y": ("northing", "y_m", "point_y"),
    "geometry": ("geom", "the_geom", "wkt", "wkb", "wkb_geometry"),
}
_KINDS = (("lat", "lon"), ("geometry",), ("x", "y"))
_HEMISPHERE = r"(?i)^([NSEW])\s*(.*\d°?)$|^(.*\d°?)\s*([NSEW])$"


def position_columns(
    table: Table, found: Mapping[str, str], named: Mapping[str, str] | None, summary: Summary, prefix: str = ""
) -> dict[str, str]:
    """Of the roles `found`, those that give the position: what the user named, or else the first usable of `_KINDS`.

    Empty where the table has none.
    """
    found = {role: found[prefix + role] for kind in _KINDS for role in kind if prefix + role in found}
    asked = {role for role in found if prefix + role in (named or {})}
    if table.geometry and not prefix and "geometry" not in asked:
        found["geometry"] = table.geometry
    kinds = [kind for kind in _KINDS if found.keys() >= set(kind)]
    if kinds[:2] == list(_KINDS[:2]) and not _could_be_degrees(*_sampled(table, found["lon"], found["lat"])):
        kinds.remove(_KINDS[0])
    kind = next(iter([kind for kind in kinds if asked.intersection(kind)] or kinds), None)
    if kind is None:
        unnamed = [] if prefix else [column.name for column in table.sample if holds_points(column)]
        return {"geometry": unnamed[0]} if len(unnamed) == 1 else {}
    if kind == ("x", "y") and not asked & {"x", "y"} and _are_degrees(table, found["x"], found["y"], prefix):
        summary.warn(
            f"{found['x']} and {found['y']} are read as longitude and latitude; if they are metres, say so with "
            f"--column {prefix}x={found['x']} --column {prefix}y={found['y']}."
        )
        return {prefix + "lat": found["y"], prefix + "lon": found["x"]}
    return {prefix + role: found[role] for role in kind}


def missing_position(table: Table, found: Collection[str]) -> InputError:
    partners = {"lat": "lon", "lon": "lat", "x": "y", "y": "x"}
    return missing_column(
        next((partners[role] for role in partners if role in found), "lat"), table.columns, table.name
    )


def holds_points(sample: pl.Series) -> bool:
    """Whether a column's values are positions, whatever it is called: `POINT (2.35 48.85)` or `48.85, 2.35`."""
    values = stored(sample).drop_nulls().head(100)
    if isinstance(values.dtype, pl.Struct):
        return any(re.fullmatch("lat(itude)?|coordinates", field.lower()) for field in values.struct.fields)
    if values.dtype != pl.String or values.is_empty():
        return False
    return bool(trimmed(values).str.contains(rf"{PAIR}|^(?i)(SRID=\d+;)?POINT ?Z? ?\(").sum() > len(values) / 2)


def with_coordinates(
    rows: pl.DataFrame, table: Table, summary: Summary, prefix: str = "", *, keeps_metres: bool = True
) -> pl.DataFrame:
    """Rows of `table` with coordinates in place of their `geometry`, if they have one.

    A projection in true metres stays planar, unless not `keeps_metres`. Any other system becomes degrees.
    """
    if prefix + "geometry" not in rows.columns:
        return rows
    name = summary.columns.get(prefix + "geometry", "geometry")
    x, y = point_coordinates(rows[prefix + "geometry"].alias(name))
    is_known, system = np.isfinite(x + y), system_of(table.crs)
    if system is None:
        is_planar = bool(is_known.any() and np.median(np.maximum(np.abs(x), np.abs(y))[is_known]) > 360)
        if is_planar:
            summary.warn(f"{name} is not in degrees and names no coordinate system, so it is read as planar metres.")
    else:
        middle = (float(np.median(axis[is_known])) for axis in (x, y))
        is_planar = keeps_metres and bool(is_known.any()) and is_true_metres(system, *middle)
        x, y = (x, y) if is_planar else to_degrees(system)(x, y)
    axes = zip(("x", "y") if is_planar else ("lon", "lat"), (x, y), strict=True)
    return rows.with_columns(pl.Series(prefix + axis, values) for axis, values in axes).drop(prefix + "geometry")


def parsed_coordinates(rows: pl.DataFrame, summary: Summary, prefix: str = "") -> dict[str, pl.Series]:
    """Those of `lat`, `lon`, `x` and `y` that the rows have, as numbers. Blanks are null or NaN."""
    parsed = {}
    for role in (prefix + axis for axis in ("lat", "lon", "x", "y") if prefix + axis in rows.columns):
        saved = rows[role].alias(summary.columns.get(role, role))
        parsed[role] = (parse_numbers(saved) if role[-1] in "xy" else parse_degrees(saved)).alias(role)
    if {prefix + "lat", prefix + "lon"} <= parsed.keys():
        step = max(len(rows) // 10_000, 1)
        lat, lon = (parsed[prefix + axis].gather_every(step).to_numpy() for axis in ("lat", "lon"))
        _check_degrees(lat, lon, prefix)
    return parsed


def parse_degrees(column: pl.Series) -> pl.Series:
    """Decimal degrees, with a sign or with the letter of their hemisphere."""
    if column.dtype != pl.String or not trimmed(column.head(100)).str.contains(_HEMISPHERE).any():
        return parse_numbers(column, grouped=False)
    text = trimmed(column)
    numbers = parse_numbers(text.str.replace(_HEMISPHERE, "$2$3"), grouped=False)
    return numbers.zip_with(~text.str.contains("(?i)^[SW]|[SW]$").fill_null(False), -numbers.abs())


def is_on_earth(lat: Array, lon: Array) -> Array:
    """Exactly 0° 0° is what devices write for no position."""
    return np.asarray((np.abs(lat) <= 90) & (np.abs(lon) <= 360) & ((lat != 0) | (lon != 0)))


def _check_degrees(lat: Array, lon: Array, prefix: str) -> None:
    """Refuse columns that are swapped or not degrees. A few wild values are the caller's to drop and count."""
    present = np.isfinite(lat) & np.isfinite(lon) & ((lat != 0) | (lon != 0))
    wild = present & ~is_on_earth(lat, lon)
    if wild.sum() <= present.sum() / 2:
        return
    north, east = lat[wild][0], lon[wild][0]
    if abs(east) <= 90 and abs(north) <= 180:
        raise InputError(
            f"Latitude {north:g} is past 90, so latitude and longitude look swapped; "
            f"swap their headers, or name them with --column {prefix}lat=NAME --column {prefix}lon=NAME."
        )
    raise InputError(
        f"Latitude {north:g}, longitude {east:g} are not degrees; if they are metres, name them with "
        f"--column {prefix}x=NAME --column {prefix}y=NAME."
    )


def _sampled(table: Table, *names: str) -> list[Array]:
    """The first rows' finite numbers in those columns; none where they cannot be read."""
    try:
        axes = np.array([parse_degrees(table.sample[name]).to_numpy() for name in names])
    except InputError:
        axes = np.empty((len(names), 0))
    return list(axes[:, np.isfinite(axes).all(0) & axes.any(0)])


def _could_be_degrees(x: Array, y: Array) -> bool:
    return bool(((np.abs(x) <= 180) & (np.abs(y) <= 180)).sum() > 0.9 * len(x))


def _are_degrees(table: Table, x_name: str, y_name: str, prefix: str) -> bool:
    """GIS programs call longitude and latitude X and Y too. Read as metres, a whole city would be one cell."""
    x, y = _sampled(table, x_name, y_name)
    if not _could_be_degrees(x, y) or not (x % 1).any():
        return False
    if ((x.round(2) != x) | (y.round(2) != y)).mean() > 0.5:
        return True
    raise InputError(
        f"{x_name} and {y_name} hold values such as {x[0]:g}, {y[0]:g}, which may be degrees or metres. For degrees, "
        f"give --column {prefix}lon={x_name} --column {prefix}lat={y_name}; "
        f"for metres, --column {prefix}x={x_name} --column {prefix}y={y_name}."
    )
