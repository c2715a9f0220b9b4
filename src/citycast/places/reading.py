"""The door for places: any table, GIS file or OpenStreetMap extract becomes names and positions beside its own rows."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.messages import counted
from citycast.places.osm import open_osm
from citycast.space.zones_files import GIS_ENDINGS, read_layer
from citycast.tables.columns import LATITUDE, LONGITUDE, find_columns, listed, missing_column, usual_names
from citycast.tables.points import check_degrees, point_coordinates, stored
from citycast.tables.sources import Source, describe, open_tables
from citycast.tables.summary import Summary
from citycast.tables.values import parse_ids, parse_numbers

_ROLES = {
    "name": "place_name poi_name venue_name location_name business_name site_name stop_name station_name feature_name "
    "title label venue poi place",
    "lat": " ".join(LATITUDE) + " stop_lat",
    "lon": " ".join(LONGITUDE) + " stop_lon",
    "x": "easting x_m point_x",
    "y": "northing y_m point_y",
    "geometry": "geom the_geom wkt wkb wkb_geometry",
    "type": "category class place_type poi_type venue_category top_category primary_category kind fclass amenity",
    "address": "street_address full_address address1 address_line_1 addr addr:full street addr:street",
    "house_number": "addr:housenumber street_number",
    "postcode": "postal_code zip zip_code addr:postcode",
}
ROLES = {role: names.split() for role, names in _ROLES.items()}
MISSING = ["", "-", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "\\N"]
"""As R, pandas, databases and spreadsheets write it. Case matters, since Nan and Null are places."""
SPOKEN_ROWS = 5


@dataclass(frozen=True)
class Places:
    rows: pl.DataFrame
    """The user's own columns and rows. A geometry in a known projection is turned into longitude and latitude."""
    name: pl.Series
    x: Array
    y: Array
    """Longitude and latitude where `geographic`, else planar metres or pixels. NaN in both where there is none."""
    geographic: bool
    type: pl.Series
    """Types that differ only in case or spacing take their commonest spelling."""
    address: pl.Series
    postcode: pl.Series
    columns: dict[str, str]
    """Our name for a column -> the user's."""
    flag: pl.Series
    """Null, `no name`, `no coordinates` or `no name or coordinates`."""
    summary: Summary

    def __len__(self) -> int:
        return len(self.rows)


def read_places(source: Source, *, columns: Mapping[str, str] | None = None) -> Places:
    """Read, and announce what was found. Only the blank rows of a text file or workbook are dropped."""
    if isinstance(source, Places):
        return source
    summary = Summary(kind="places", time_zone="none")
    parts = _user_rows(source, columns, summary)
    fields = [_fields(part, columns, summary) for part in parts]
    if len({"lat" in part.columns for part in fields}) > 1:
        raise InputError(f"Some of {summary.source} have lat and lon, and others planar x and y; give one kind.")
    ours, geographic = pl.concat(fields), "lat" in fields[0].columns
    x, y = (ours[name].to_numpy(writable=True) for name in (("lon", "lat") if geographic else ("x", "y")))
    is_lost = ~(np.isfinite(x) & np.isfinite(y))
    if geographic:
        check_degrees(y, x)
        is_lost |= (np.abs(y) > 90) | (np.abs(x) > 360) | ((x == 0) & (y == 0))
        x[x > 180] -= 360
    x[is_lost] = y[is_lost] = np.nan
    flags = pl.Series("flag", [None, "no name", "no coordinates", "no name or coordinates"])
    flag = flags.gather(ours["name"].is_null().to_numpy() + 2 * is_lost)
    for reason in flag.drop_nulls().unique(maintain_order=True):
        rows = (flag == reason).arg_true() + 1
        first = ", ".join(f"{row:,}" for row in rows[:SPOKEN_ROWS]) + (", ..." if len(rows) > SPOKEN_ROWS else "")
        summary.warn(f"Kept {counted(len(rows), 'row')} of {summary.source} with {reason} (from 1: {first})")
    summary.announce()
    return Places(
        rows=pl.concat(parts, how="diagonal_relaxed"),
        name=ours["name"],
        x=x,
        y=y,
        geographic=geographic,
        type=_one_spelling(ours["type"]),
        address=ours["address"],
        postcode=ours["postcode"].str.to_uppercase(),
        columns=dict(summary.columns),
        flag=flag,
        summary=summary,
    )


def _user_rows(source: Source, named: Mapping[str, str] | None, summary: Summary) -> list[pl.DataFrame]:
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    is_gis = path is not None and (
        any(path.glob("*.shp")) if path.is_dir() else path.suffix.lower() in GIS_ENDINGS and path.is_file()
    )
    if not is_gis:
        tables = open_tables(source, usual_names(ROLES, named), openers={".pbf": open_osm, ".osm": open_osm})
        summary.source = describe(tables)
        if all(table.is_longitude_latitude for table in tables):
            return [
                table.read_in_place({name: pl.nth(n) for n, name in enumerate(table.columns)}, summary)
                for table in tables
            ]
    elif path and path.suffix.lower() == ".gpkg":
        _check_one_layer(path)
    rows, crs, summary.source = read_layer(source, ROLES, named)
    summary.rows = len(rows)
    return [_in_degrees(rows, crs, named)]


def _check_one_layer(path: Path) -> None:
    import pyogrio

    try:
        layers = [name for name, kind in pyogrio.list_layers(path) if kind]
    except pyogrio.errors.DataSourceError:
        return  # Reading it will say why.
    if len(layers) > 1:
        raise InputError(f"{path} has several layers ({listed(layers)}); save the one with the places alone.")


def _in_degrees(rows: pl.DataFrame, crs: Any, named: Mapping[str, str] | None) -> pl.DataFrame:
    """The geometry as plain WKB, since results carry no CRS."""
    import pyproj
    import shapely

    name = find_columns(rows.columns, {"geometry": ROLES["geometry"]}, _only(named, "geometry")).get("geometry")
    if name is None:
        return rows
    geometry = stored(rows[name])
    system = pyproj.CRS.from_user_input(crs) if crs else None
    if system and system.geodetic_crs and not system.equals("OGC:CRS84", ignore_axis_order=True):
        to_degrees = pyproj.Transformer.from_crs(system, "OGC:CRS84", always_xy=True)
        shapes = shapely.transform(shapely.from_wkb(geometry.to_numpy()), to_degrees.transform, interleaved=False)
        geometry = pl.Series(name, shapely.to_wkb(shapes).tolist(), pl.Binary)
    return rows.with_columns(geometry)


def _only(named: Mapping[str, str] | None, role: str) -> dict[str, str]:
    return {role: named[role]} if named and role in named else {}


def _fields(rows: pl.DataFrame, named: Mapping[str, str] | None, summary: Summary) -> pl.DataFrame:
    """`name`, `type`, `address`, `postcode`, and `lon`, `lat` or `x`, `y`."""
    found = find_columns(rows.columns, ROLES, named)
    if "name" not in found:
        raise missing_column("name", rows.columns, summary.source)
    position = _position_roles(rows, found, named or {}, summary.source)
    texts = [role for role in ("name", "type", "address", "house_number", "postcode") if role in found]
    for role in (*texts, *position):
        summary.columns.setdefault(role, found[role])
    text = {role: _text(rows[found[role]]) for role in texts}
    if "house_number" in text and "address" in text:
        text["address"] = (text["house_number"] + " " + text["address"]).fill_null(text["address"])
    if position == ("geometry",):
        x, y = point_coordinates(rows[found["geometry"]])
    else:
        x, y = (parse_numbers(rows[found[role]], grouped="x" in position).to_numpy() for role in position)
    geographic = "x" not in position or ("x" not in (named or {}) and _look_like_degrees(x, y))
    if geographic and "x" in position:
        summary.warn(f"Took x and y of {summary.source} for longitude and latitude; --column x=NAME keeps them planar")
    nothing = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
    return pl.DataFrame(
        {role: text.get(role, nothing) for role in ("name", "type", "address", "postcode")}
        | ({"lon": x, "lat": y} if geographic else {"x": x, "y": y})
    )


def _position_roles(
    rows: pl.DataFrame, found: Mapping[str, str], named: Mapping[str, str], source: str
) -> tuple[str, ...]:
    """What the user named; else a true geometry, whose attributes may be stale or projected; else the usual order."""
    kinds = [kind for kind in (("lon", "lat"), ("geometry",), ("x", "y")) if set(kind) <= found.keys()]
    if not kinds:
        partners = {"lat": "lon", "lon": "lat", "x": "y", "y": "x"}
        raise missing_column(next((partners[r] for r in partners if r in found), "lat"), rows.columns, source)
    is_true_geometry = "geometry" in found and rows[found["geometry"]].dtype != pl.String
    chosen = [kind for kind in kinds if named.keys() & kind] or [("geometry",)] * is_true_geometry or kinds
    return chosen[0]


def _look_like_degrees(x: Array, y: Array) -> bool:
    """QGIS calls longitude and latitude X and Y. Metres or pixels are larger, or rounder."""
    x, y = (axis[np.isfinite(x) & np.isfinite(y)] for axis in (x, y))
    fits = len(x) > 0 and np.abs(x).max() <= 180 and np.abs(y).max() <= 90
    return bool(fits and (np.round(x, 2) != x).mean() > 0.5)


def _text(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.List):
        column = column.list.first()
    text = column.cast(pl.String) if column.dtype in (pl.String, pl.Categorical, pl.Enum) else parse_ids(column)
    # A separator typed as ", " leaves a value's own quotes around it.
    text = text.str.replace_all(r"\s+", " ").str.strip_chars().str.replace(r'^"([^"]*)"$', "$1")
    return text.set(text.is_in(MISSING).fill_null(False), None)


def _one_spelling(types: pl.Series) -> pl.Series:
    spellings = types.drop_nulls().value_counts().sort("count", "type", descending=True)
    usual = spellings.select(pl.col("type").first().over(pl.col("type").str.to_lowercase())).to_series()
    return types.replace(spellings["type"], usual)
