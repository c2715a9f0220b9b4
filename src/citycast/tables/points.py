"""Positions, from coordinate columns or a geometry column."""

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError


def stored(column: pl.Series) -> pl.Series:
    """The plain values of a column that may have an extension type, as GeoArrow's WKB does."""
    return column.ext.storage() if isinstance(column.dtype, pl.BaseExtension) else column


def point_coordinates(geometry: pl.Series) -> tuple[Array, Array]:
    """x and y of WKB or WKT geometries, NaN where there is none. A shape gives its centroid."""
    import shapely

    values = stored(geometry).to_numpy()
    try:
        shapes = shapely.from_wkt(values) if geometry.dtype == pl.String else shapely.from_wkb(values)
    except (shapely.errors.GEOSException, TypeError) as error:
        raise InputError(f"{geometry.name} is not WKB or WKT geometry ({error}); give lat and lon columns.") from error
    bounds = shapely.bounds(shapely.centroid(shapes))
    return np.ascontiguousarray(bounds[:, 0]), np.ascontiguousarray(bounds[:, 1])


def check_degrees(lat: Array, lon: Array) -> None:
    """Refuse columns that are swapped or not degrees. A few wild values are the caller's to drop and count."""
    step = max(len(lat) // 10_000, 1)
    lat, lon = lat[::step], lon[::step]
    present = np.isfinite(lat) & np.isfinite(lon) & ((lat != 0) | (lon != 0))
    wild = present & ((np.abs(lat) > 90) | (np.abs(lon) > 360))
    if wild.sum() <= present.sum() / 2:
        return
    north, east = lat[wild][0], lon[wild][0]
    if abs(east) <= 90 and abs(north) <= 180:
        raise InputError(
            f"Latitude {north:g} is past 90, so latitude and longitude look swapped; "
            "swap their headers, or name them with --column lat=NAME --column lon=NAME."
        )
    raise InputError(f"Latitude {north:g}, longitude {east:g} are not degrees; name planar metres x and y.")
