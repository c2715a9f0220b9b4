"""Polygons and their attributes, from GIS files and from tables with a geometry column."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.messages import log
from citycast.tables.columns import Roles, find_columns, listed, missing_column, plain, usual_names
from citycast.tables.formats import Opener
from citycast.tables.formats.documents import open_json
from citycast.tables.formats.gis import GIS_ENDINGS, open_gis
from citycast.tables.geometry import shapes_in_degrees, shapes_of, system_of
from citycast.tables.sources import Source, describe, open_tables
from citycast.tables.values import parse_ids

OUTSIDE = "outside"
ID_NAMES = (
    *("area_id", "zone_id", "location_id", "geoid", "geoid20", "geoid10", "taz", "area_number", "area_numbe"),
    *("tract", "postcode", "zip", "zipcode", "zip_code", "code", "id", "zone", "district", "object_id", "fid"),
)
ROLES: Roles = {
    "area": ID_NAMES,
    "name": ("zone_name", "area_name", "namelsad", "community", "zone", "district", "label"),
    "geometry": ("geom", "the_geom", "wkt", "wkb", "wkb_geometry", "shape", "polygon", "boundary"),
}
AGREEING_SHARE = 0.9
_OPENERS: dict[str, Opener] = {
    **dict.fromkeys(GIS_ENDINGS, partial(open_gis, polygons=True)),
    ".json": partial(open_json, polygons=True),
}


def read_layer(source: Source, roles: Roles, named: Mapping[str, str] | None = None) -> tuple[pl.DataFrame, Any, str]:
    """Every column of a GIS file or a table, its CRS if it names one, and what to call it in messages."""
    tables = open_tables(source, usual_names(roles, named), openers=_OPENERS)
    rows, first = pl.concat([table.read_whole() for table in tables], how="diagonal_relaxed"), tables[0]
    if any(table.crs != first.crs for table in tables):
        raise InputError(f"{describe(tables)} differ in their coordinate system; save them in one.")
    if first.geometry and first.geometry != "geometry":
        rows = rows.drop("geometry", strict=False).rename({first.geometry: "geometry"})
    return rows, first.crs, describe(tables)


def read_polygons(
    source: Source, geographic: bool, named: Mapping[str, str] | None
) -> tuple[pl.Series, pl.Series, Array, bool, str | None]:
    """The fields of `Polygons`. Rows that share an id are one zone."""
    import shapely

    rows, crs, called = read_layer(source, ROLES, named)
    chosen = find_columns(rows.columns, ROLES, named)
    if "geometry" not in chosen:
        raise missing_column("geometry", rows.columns, called)
    shapes = shapes_of(rows[chosen["geometry"]].alias(f"In {called}, {chosen['geometry']}"))
    is_polygon = (shapely.get_dimensions(shapes) == 2) & ~shapely.is_empty(shapes)
    if not is_polygon.any():
        raise InputError(f"{called} holds no polygons; give zones as polygons, 'h3:8' or '2km'.")
    if not is_polygon.all():
        log.warning("Dropped %s of the rows of %s: no polygon", f"{(~is_polygon).sum():,}", called)
    rows, (shapes, crs) = rows.filter(is_polygon), _placed(shapes[is_polygon], crs, geographic, called)
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)

    id_name = chosen["area"] if "area" in (named or {}) else id_column(rows.drop(chosen["geometry"]))
    ids = parse_ids(rows[id_name]) if id_name else pl.int_range(1, len(rows) + 1, eager=True).cast(pl.String)
    if ids.has_nulls() or (ids == OUTSIDE).any():
        fault = "no value" if ids.has_nulls() else f"the id {OUTSIDE!r}, which is kept for what lies in no zone,"
        raise InputError(f"A zone of {called} has {fault} in {id_name}; change it, or name another column as area.")
    titles = parse_ids(rows[chosen["name"]]).fill_null(ids) if "name" in chosen else ids
    parts = pl.DataFrame({"area": ids, "name": titles}).with_row_index()
    zones = parts.group_by("area", maintain_order=True).agg(pl.col("name").first(), "index")
    log.info("Read %s zones from %s. Ids: %s", f"{len(zones):,}", called, id_name or "row numbers")
    if len(zones) < len(parts):
        log.warning("Rows that share a %s are joined into one zone: %s", id_name, listed(_repeated(ids), 5))
        shapes = np.array([shapely.union_all(shapes[part]) for part in zones["index"].to_list()], object)
    return zones["area"], zones["name"], shapes, geographic, crs


def id_column(rows: pl.DataFrame) -> str | None:
    """The column with the likeliest name for ids, or else the first that tells the rows apart."""
    # In GIS files, `area` is as often a surface as an id.
    usable = [column.name for column in rows if _could_be_ids(column)]
    usual = [name for wanted in ("area", *ID_NAMES) for name in usable if plain(name) == plain(wanted)]
    distinct = [name for name in (*usual, *usable) if rows[name].n_unique() == len(rows) and not rows[name].has_nulls()]
    if not usual or usual[0] in distinct:
        return next(iter(distinct), None)
    # A few mistyped ids beside a sound copy of them, as in New York's taxi zones, are not zones in several parts.
    likeliest = parse_ids(rows[usual[0]])
    copies = (name for name in distinct if (parse_ids(rows[name]) == likeliest).sum() > AGREEING_SHARE * len(rows))
    return next(copies, usual[0])


def _could_be_ids(column: pl.Series) -> bool:
    if column.dtype.is_float():
        return bool((column == column.round()).all())
    if column.dtype == pl.String and plain(column.name) == "area":
        return not column.str.contains(r"^\d+[.,]\d{3,}$").any()
    return column.dtype.is_integer() or column.dtype in (pl.String, pl.Categorical, pl.Enum)


def _repeated(ids: pl.Series) -> list[str]:
    return ids.filter(ids.is_duplicated()).unique(maintain_order=True).to_list()


def _placed(shapes: Array, crs: Any, geographic: bool, called: str) -> tuple[Array, str | None]:
    """In the positions of the data. Planar data names no CRS, so planar zones are taken to share its coordinates."""
    import shapely

    system = system_of(crs)
    west, south, east, north = shapely.total_bounds(shapes)
    fits_degrees = max(abs(west), abs(east)) <= 360 and max(abs(south), abs(north)) <= 90
    is_projected = system is not None and system.is_projected
    if not geographic:
        if fits_degrees and not is_projected:
            raise InputError(f"{called} is in degrees, but the data has planar x and y; give both in one system.")
        return shapes, system.to_string() if system and is_projected else None
    if not (is_projected or fits_degrees):
        raise InputError(
            f"{called} names no projection, and ({west:g}, {north:g}) is not a longitude and latitude; "
            "save it with its CRS (for a Shapefile, the .prj file), or with longitude first."
        )
    return shapes_in_degrees(shapes, system), None
