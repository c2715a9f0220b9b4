"""The door for places: any table, GIS file or OpenStreetMap extract becomes names and positions beside its own rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.messages import counted
from citycast.places.reading.gtfs import stops_among
from citycast.places.reading.nested import first_of, nested_fields
from citycast.places.reading.osm import open_osm
from citycast.tables.columns import find_columns, missing_column, plain, usual_names
from citycast.tables.geometry import shapes_in_degrees, shapes_of, system_of
from citycast.tables.positions import (
    POSITION_ROLES,
    is_on_earth,
    missing_position,
    parsed_coordinates,
    position_columns,
    with_coordinates,
)
from citycast.tables.sources import Source, Table, describe, open_tables
from citycast.tables.summary import Summary
from citycast.tables.values import parse_ids

_ROLES = {
    "name": "place_name poi_name venue_name location_name business_name site_name stop_name station_name feature_name "
    "common_name facility_name store_name dba_name dba nom nombre nome naam bezeichnung 名称 "
    "title label venue poi place",
    "type": "category class place_type poi_type venue_category top_category primary_category kind fclass amenity "
    "basic_category category_name facility_type stop_type fsq_category_labels categories",
    "address": "street_address full_address address1 address_line_1 addr addr:full street addr:street",
    "house_number": "addr:housenumber street_number",
    "postcode": "postal_code zip zip_code addr:postcode",
}
ROLES = {role: names.split() for role, names in _ROLES.items()} | {
    role: [*names, *[f"stop_{role}"] * (role in ("lat", "lon"))] for role, names in POSITION_ROLES.items()
}
_LISTS_OF_TYPES = ("fsqcategorylabels", "categories")
_KINDS_OF_RECORD = ["place", "Feature", "node", "way", "relation"]
"""What Overture, GeoJSON and OpenStreetMap put in `type`, which says nothing of the place."""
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


def read_places(source: Source, *, columns: Mapping[str, str] | None = None, copies_rows: bool = False) -> Places:
    """Read, and announce what was found. Only the blank rows of a text file or workbook are dropped.

    `copies_rows` says that the caller puts every column in its result, so that none is announced as ignored.
    """
    if isinstance(source, Places):
        return source
    summary = Summary(kind="places", time_zone="none")
    needs = usual_names({role: ROLES[role] for role in POSITION_ROLES}, columns)
    openers = {".pbf": open_osm, ".osm": open_osm}
    tables = stops_among(open_tables(source, usual_names(ROLES, columns), needs=needs, openers=openers))
    summary.source = describe(tables)
    parts = [
        table.read_in_place({name: pl.nth(n) for n, name in enumerate(table.columns)}, summary) for table in tables
    ]
    fields = [_fields(part, table, columns or {}, summary) for part, table in zip(parts, tables, strict=True)]
    parts = [_in_degrees(part, table) for part, table in zip(parts, tables, strict=True)]
    if len({"lat" in part.columns for part in fields}) > 1:
        raise InputError(f"Some of {summary.source} have lat and lon, and others planar x and y; give one kind.")
    ours, geographic = pl.concat(fields), "lat" in fields[0].columns
    x, y = (ours[name].to_numpy(writable=True) for name in (("lon", "lat") if geographic else ("x", "y")))
    is_lost = ~(np.isfinite(x) & np.isfinite(y))
    if geographic:
        is_lost |= ~is_on_earth(y, x)
        x[x > 180] -= 360
    x[is_lost] = y[is_lost] = np.nan
    flags = pl.Series("flag", [None, "no name", "no coordinates", "no name or coordinates"])
    flag = flags.gather(ours["name"].is_null().to_numpy() + 2 * is_lost)
    for reason in flag.drop_nulls().unique(maintain_order=True):
        rows = (flag == reason).arg_true() + 1
        first = ", ".join(f"{row:,}" for row in rows[:SPOKEN_ROWS]) + (", ..." if len(rows) > SPOKEN_ROWS else "")
        summary.warn(f"Kept {counted(len(rows), 'row')} of {summary.source} with {reason} (from 1: {first})")
    if copies_rows:
        summary.uses |= dict.fromkeys(summary.ignored, "copying to the output")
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


def _in_degrees(rows: pl.DataFrame, table: Table) -> pl.DataFrame:
    """With the file's own geometry as plain WKB in longitude and latitude, since results carry no coordinate system."""
    import shapely

    if table.geometry is None:
        return rows
    shapes = shapes_in_degrees(shapes_of(rows[table.geometry]), system_of(table.crs))
    return rows.with_columns(pl.Series(table.geometry, shapely.to_wkb(shapes).tolist(), pl.Binary))


def _fields(rows: pl.DataFrame, table: Table, named: Mapping[str, str], summary: Summary) -> pl.DataFrame:
    """`name`, `type`, `address`, `postcode`, and `lon`, `lat` or `x`, `y`."""
    found = find_columns([name for name in rows.columns if not _is_kind_of_record(rows[name], named)], ROLES, named)
    texts = {role: (found[role], rows[found[role]]) for role in _ROLES if role in found}
    for role, (name, values) in nested_fields(rows).items():
        if texts.get(role, (name,))[0] == name or (role not in named and plain(texts[role][0]) != role):
            texts[role] = name, values
    if "name" not in texts:
        raise missing_column("name", rows.columns, summary.source)
    if not (position := position_columns(table, found, named, summary)):
        raise missing_position(table, found)
    for role, name in ({role: name for role, (name, _) in texts.items()} | position).items():
        summary.columns.setdefault(role, name)
    text = {role: _text(first_of(v) if plain(v.name) in _LISTS_OF_TYPES else v) for role, (_, v) in texts.items()}
    if "house_number" in text and "address" in text:
        text["address"] = (text["house_number"] + " " + text["address"]).fill_null(text["address"])
    saved = pl.DataFrame({role: rows[name] for role, name in position.items()})
    nothing = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
    return pl.DataFrame(
        {role: text.get(role, nothing) for role in ("name", "type", "address", "postcode")}
        | parsed_coordinates(with_coordinates(saved, table, summary, keeps_metres=False), summary)
    )


def _is_kind_of_record(column: pl.Series, named: Mapping[str, str]) -> bool:
    is_type = column.name == "type" and "type" not in named and column.dtype == pl.String
    return is_type and column.count() > 0 and column.is_in(_KINDS_OF_RECORD).all()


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
