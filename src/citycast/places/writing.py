"""Tables of places, written as any table is, or as GeoJSON."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.places.reading import ROLES
from citycast.tables.columns import find_columns, listed
from citycast.tables.output import TABLE_ENDINGS, check_table_path, replacing, write_table
from citycast.tables.points import stored
from citycast.tables.values import parse_numbers


def check_places_path(path: str | Path, *, inputs: Sequence[str | Path] = ()) -> None:
    """Refuse an ending that cannot be written, or one of the `inputs`, before the work is done."""
    if not str(path).lower().endswith((*TABLE_ENDINGS, ".geojson")):
        raise InputError(f"Cannot write places to {path}; end its name in {', '.join(TABLE_ENDINGS)}, .geojson.")
    if not _is_geojson(path) or any(Path(source).resolve() == Path(path).resolve() for source in inputs):
        check_table_path(path, inputs=inputs)


def write_places(table: pl.DataFrame, path: str | Path) -> None:
    """GeoJSON takes its shapes from `geometry`, or else from `lat` and `lon`; a row with neither has a null one.

    In text formats, a geometry is written as WKT, and in CSV a list (such as `embedding`) as JSON.
    """
    check_places_path(path)
    if str(path).lower().endswith(".parquet"):
        write_table(table, path)
    elif _is_geojson(path):
        _write_geojson(table, path)
    else:
        write_table(pl.DataFrame([_as_text(column, str(path).lower().endswith(".jsonl")) for column in table]), path)


def _is_geojson(path: str | Path) -> bool:
    return str(path).lower().endswith(".geojson")


def _shapes(geometry: pl.Series) -> Array:
    import shapely

    parse = shapely.from_wkt if geometry.dtype == pl.String else shapely.from_wkb
    return np.asarray(parse(stored(geometry).to_numpy(), on_invalid="ignore"))


def _as_text(column: pl.Series, keep_nested: bool) -> pl.Series:
    import shapely

    column = stored(column)
    if column.dtype == pl.Binary:
        texts = pl.Series(column.name, shapely.to_wkt(_shapes(column), rounding_precision=-1).tolist(), pl.String)
        return texts.fill_null(column.bin.encode("hex"))
    if column.dtype.is_nested() and not keep_nested:
        encoded = column.to_frame("v").to_struct(column.name).struct.json_encode()
        return encoded.str.strip_prefix('{"v":').str.strip_suffix("}").replace("null", None)
    return column


def _write_geojson(table: pl.DataFrame, path: str | Path) -> None:
    import shapely

    found = find_columns(table.columns, {role: ROLES[role] for role in ("geometry", "lat", "lon", "x", "y")})
    if "geometry" in found:
        shapes, table = _shapes(table[found["geometry"]]), table.drop(found["geometry"])
    else:
        axes = ("lon", "lat") if {"lon", "lat"} <= found.keys() else ("x", "y")
        if not set(axes) <= found.keys():
            raise InputError(f"GeoJSON needs lat and lon, but the columns are {listed(table.columns)}; write a .csv.")
        x, y = (parse_numbers(table[found[axis]], grouped=False).to_numpy() for axis in axes)
        is_placed = (np.abs(x) <= 360) & (np.abs(y) <= 90)
        if "x" in axes and (np.isfinite(x + y) & ~is_placed).any():
            raise InputError("GeoJSON needs lat and lon, but these places have planar x and y; write a .csv.")
        shapes = np.where(is_placed & ((x != 0) | (y != 0)), shapely.points(x, y), np.array(None))
    properties = pl.DataFrame([_as_text(column, True) for column in table]).to_struct().struct.json_encode()
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write('{"type":"FeatureCollection","features":[')
        for row, (about, shape) in enumerate(zip(properties, shapely.to_geojson(shapes), strict=True)):
            file.write(f'{"," if row else ""}\n{{"type":"Feature","properties":{about},"geometry":{shape or "null"}}}')
        file.write("\n]}\n")
