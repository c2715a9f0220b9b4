"""Shapes and points from a geometry column, and their coordinate systems."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.tables.columns import LATITUDE, LONGITUDE, find_columns
from citycast.tables.values import BLANKS, parse_numbers, trimmed

DEGREES = "OGC:CRS84"
SCALE_TOLERANCE = 0.01
PAIR = r"^(?:geo:)?[(\[]?\s*([-+]?\d{1,3}\.\d+)°?\s*[,; ]\s*([-+]?\d{1,3}\.\d+)°?\s*[)\]]?$"
"""Two coordinates in one text, such as `(41.88, -87.63)`."""
_NESTINGS = ("point", "multipoint", "polygon", "multipolygon")
_AXES = {"x": ("lon", *LONGITUDE), "y": ("lat", *LATITUDE)}


def stored(column: pl.Series) -> pl.Series:
    """The plain values of a column that may have an extension type, as GeoArrow's have."""
    return column.ext.storage() if isinstance(column.dtype, pl.BaseExtension) else column


def shapes_of(geometry: pl.Series) -> Array:
    """Shapely shapes, None where there is none, from WKB, WKT, GeoJSON or GeoArrow."""
    import shapely

    values = stored(geometry)
    try:
        if isinstance(values.dtype, pl.Struct) and "coordinates" in values.struct.fields:
            shapes = shapely.from_geojson(values.struct.json_encode().to_numpy(), on_invalid="ignore")
        elif values.dtype.is_nested():
            shapes = _from_geoarrow(geometry)
        elif values.dtype == pl.Binary:
            shapes = shapely.from_wkb(values.to_numpy())
        else:
            shapes = _parser_of(text := _filled(values).str.replace(r"^SRID=\d+;", ""))(text.to_numpy())
    except (shapely.errors.GEOSException, TypeError) as error:
        raise InputError(f"{geometry.name} is not WKT or WKB geometry ({error}); name another column.") from error
    return np.asarray(shapely.force_2d(shapes))


def point_coordinates(geometry: pl.Series) -> tuple[Array, Array]:
    """x and y, NaN where there is none. A shape gives its centroid."""
    values = stored(geometry)
    if isinstance(values.dtype, pl.Struct) and len(axes := find_columns(values.struct.fields, _AXES)) == 2:
        x, y = (parse_numbers(values.struct.field(axes[axis]), grouped=False).to_numpy() for axis in "xy")
        return x, y
    if values.dtype == pl.String and _filled(values).drop_nulls().head(100).str.contains(PAIR).any():
        first, second = (
            axis.cast(pl.Float64).to_numpy() for axis in trimmed(values).str.extract_groups(PAIR).struct.unnest()
        )
        # People write the latitude first, and GeoJSON's brackets hold the longitude first.
        is_east_first = values.str.starts_with("[").any() or geometry.name.lower().startswith(("lon", "lng"))
        return (first, second) if is_east_first else (second, first)
    import shapely

    bounds = shapely.bounds(shapely.centroid(shapes_of(geometry)))
    return np.ascontiguousarray(bounds[:, 0]), np.ascontiguousarray(bounds[:, 1])


def system_of(crs: Any) -> Any:
    """pyproj's system, or None for one that is not tied to the earth."""
    import pyproj

    try:
        system = pyproj.CRS.from_user_input(json.dumps(crs) if isinstance(crs, dict) else crs) if crs else None
    except pyproj.exceptions.CRSError as error:
        raise InputError(f"The coordinate system {str(crs)[:60]!r} is not known; save the file in WGS 84.") from error
    return system if system and system.geodetic_crs else None


def to_degrees(system: Any) -> Callable[[Array, Array], tuple[Array, Array]]:
    import pyproj

    return pyproj.Transformer.from_crs(system, DEGREES, always_xy=True).transform


def shapes_in_degrees(shapes: Array, system: Any) -> Array:
    import shapely

    if system is None or system.equals(DEGREES, ignore_axis_order=True):
        return shapes
    return np.asarray(shapely.transform(shapes, to_degrees(system), interleaved=False))


def is_true_metres(system: Any, x: float, y: float) -> bool:
    """Whether a step of one, either way from that point, is a metre on the ground: not in feet, nor in Web Mercator."""
    import pyproj

    if not system.is_projected or system.coordinate_operation.method_name.startswith("Popular Visualisation"):
        return False
    lon, lat = to_degrees(system)(np.array([x, x + 1, x]), np.array([y, y, y + 1]))
    _, _, metres = pyproj.Geod(ellps="WGS84").inv(lon[[0, 0]], lat[[0, 0]], lon[1:], lat[1:])
    return bool((np.abs(metres - 1) <= SCALE_TOLERANCE).all())


def _filled(text: pl.Series) -> pl.Series:
    text = trimmed(text)
    return text.set(text.str.to_lowercase().is_in(BLANKS).fill_null(False), None)


def _parser_of(text: pl.Series) -> Callable[[Array], Array]:
    import shapely

    start = next(iter(text.drop_nulls().head(1)), "P")[0]
    # Databases write WKB in hexadecimal, which begins with its byte order.
    return {"{": shapely.from_geojson, "0": shapely.from_wkb}.get(start, shapely.from_wkt)  # type: ignore[no-any-return]


def _from_geoarrow(geometry: pl.Series) -> Array:
    """Lists within lists around points. Without GeoArrow's name for the kind, their depth tells it."""
    import shapely

    values, offsets = stored(geometry), []
    while isinstance(values.dtype, pl.List):
        offsets.append(np.append(0, values.list.len().fill_null(0).to_numpy().cumsum()).astype(np.int64))
        values = values.filter(values.list.len() > 0).explode()
    axes = values.struct.unnest() if isinstance(values.dtype, pl.Struct) else values
    points = np.ascontiguousarray(axes.to_numpy()[:, :2])
    is_named = isinstance(geometry.dtype, pl.BaseExtension)
    kind = geometry.dtype.ext_name().removeprefix("geoarrow.") if is_named else _NESTINGS[len(offsets)]  # type: ignore[attr-defined]
    shapes = shapely.from_ragged_array(shapely.GeometryType[kind.upper()], points, offsets[::-1] or None)
    return np.where(stored(geometry).is_null().to_numpy(), np.array(None), shapes)
