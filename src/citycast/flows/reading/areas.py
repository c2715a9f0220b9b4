"""Area ids, and the table of what is known about each area."""

from pathlib import Path

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.space.zones import zones_from
from citycast.tables.columns import LATITUDE, LONGITUDE, find_columns, listed, usual_names
from citycast.tables.formats.gis import GIS_ENDINGS
from citycast.tables.positions import POSITION_ROLES, parsed_coordinates, position_columns, with_coordinates
from citycast.tables.sources import Source, Table, open_tables
from citycast.tables.summary import Summary
from citycast.tables.values import check_unrounded, parse_ids, trimmed

SCHEMA = pl.Schema(
    {"area": pl.String, "name": pl.String, "lat": pl.Float64, "lon": pl.Float64, "description": pl.String}
)
SCHEMA_WITH_METRES = pl.Schema([*SCHEMA.items(), ("x", pl.Float64()), ("y", pl.Float64())])
_KINDS = ("area", "zone", "station", "sensor", "counter", "stop", "site", "location", "detector", "cell", "region")
ID_NAMES = (
    *("unique_id", "item_id", "series_id"),
    *(f"{kind}_{ending}" for kind in _KINDS for ending in ("id", "code")),
    *_KINDS,
    *("district", "community_area", "h3"),
)
NAME_NAMES = (*(f"{kind}_name" for kind in _KINDS), "label")
ROLES = {
    "area": (*ID_NAMES, "id"),
    "name": (*NAME_NAMES, "zone"),
    **POSITION_ROLES,
    "lat": (*LATITUDE, "stop_lat"),
    "lon": (*LONGITUDE, "stop_lon"),
    "description": ("about", "notes"),
}


def numbered(ids: pl.Series) -> tuple[pl.Series, Array]:
    """The distinct ids as sorted text, and each row's position among them: -1 where it is blank."""
    if not isinstance(ids.dtype, pl.Categorical | pl.Enum):
        spelled = ids if ids.dtype == pl.String or ids.dtype.is_integer() else parse_ids(ids)
        ids = spelled.to_frame().select(as_categories(pl.first())).to_series()
    saved = ids.unique().drop_nulls()
    texts = parse_ids(saved)
    distinct = texts.drop_nulls().unique().sort().alias("area")
    check_unrounded(distinct, "the areas' column")
    codes = saved.to_physical().to_numpy()
    positions = np.full(int(codes.max(initial=0)) + 2, -1, np.int32)
    positions[codes] = np.where(texts.is_null(), -1, distinct.search_sorted(texts).cast(pl.Int32))
    return distinct, positions[ids.to_physical().cast(pl.UInt32).fill_null(len(positions) - 1).to_numpy()]


def as_categories(column: pl.Expr) -> pl.Expr:
    """Text that repeats, in a quarter of the memory. The categories are its own, and go when it does."""
    return column.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))


def read_areas(source: Source) -> pl.DataFrame:
    """From a table or a file of points with `area` and any of `name`, a position and `description`; or polygons."""
    is_gis = isinstance(source, str | Path) and Path(source).suffix.lower() in (*GIS_ENDINGS, ".json", ".zip")
    tables = open_tables(source, usual_names(ROLES))
    if (is_gis or tables[0].geometry) and _holds_polygons(tables[0]):
        zones = zones_from(source)
        return zones.table(zones.listed)
    parts, summary = [], Summary()
    for table in tables:
        found = find_columns(table.columns, ROLES)
        if "area" not in found and "name" in found:
            found["area"] = found["name"]
        if "area" not in found:
            raise InputError(f"The areas table has no ids among {listed(table.columns)}; call their column 'area'.")
        chosen = {role: name for role, name in found.items() if role not in POSITION_ROLES}
        rows = table.read(chosen | position_columns(table, found, None, summary), summary)
        parts.append(parsed_areas(with_coordinates(rows, table, summary, keeps_metres=False), summary))
    told = pl.concat(parts, how="diagonal")
    return told.select(name for name in SCHEMA_WITH_METRES if name in told.columns)


def _holds_polygons(table: Table) -> bool:
    import shapely

    shapes = table.sample[table.geometry].drop_nulls().head(1) if table.geometry else pl.Series()
    return shapes.dtype == pl.Binary and bool((shapely.get_dimensions(shapely.from_wkb(shapes.to_numpy())) == 2).any())


def parsed_areas(rows: pl.DataFrame, summary: Summary) -> pl.DataFrame:
    texts = [(parse_ids if c.name == "area" else trimmed)(c) for c in rows if c.name not in POSITION_ROLES]
    return pl.DataFrame([*texts, *(axis.fill_nan(None) for axis in parsed_coordinates(rows, summary).values())])


def described(ids: pl.Series, *known: pl.DataFrame | None, schema: pl.Schema = SCHEMA) -> pl.DataFrame:
    """A row for each id, with every column of `schema`. The first table that knows a value gives it."""
    areas = ids.to_frame("area")
    for number, table in enumerate(table for table in known if table is not None):
        told = table.select(name for name in schema if name in table.columns).unique("area", keep="first")
        areas = areas.join(told, on="area", how="left", maintain_order="left", suffix=f" {number}")
    return areas.select(
        pl.coalesce(*(name for name in areas.columns if name.startswith(ours)), pl.lit(None, dtype)).alias(ours)
        for ours, dtype in schema.items()
    )


def positions(areas: pl.DataFrame | None) -> tuple[Array, Array] | tuple[()]:
    """Latitudes and longitudes, if any area has them."""
    if areas is None or not {"lat", "lon"} <= set(areas.columns) or not areas["lat"].count():
        return ()
    return areas["lat"].to_numpy(), areas["lon"].to_numpy()
