"""A result's positions as shapes, and its other columns as the plain values that most formats need."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.messages import counted, log
from citycast.tables.columns import plain
from citycast.tables.geometry import DEGREES, stored
from citycast.tables.positions import POSITION_ROLES, is_on_earth, parse_degrees
from citycast.tables.values import parse_numbers

ZONED_TIME = "%Y-%m-%dT%H:%M:%S%.f%:z"
_NAMES = {role: (role, *names) for role, names in POSITION_ROLES.items()}


@dataclass(frozen=True)
class Positions:
    """What a caller knows of a table's positions, where the columns' names may not say it."""

    columns: Mapping[str, str]
    """`geometry`, `lat`, `lon`, `x` or `y` -> the table's name for it."""
    crs: str | None
    """`DEGREES`, another system, or None for a plane that has none."""


@dataclass(frozen=True)
class Layer:
    table: pl.DataFrame
    shapes: dict[str, Array]
    """By column, the main one first. They take the place of the table's columns of those names."""
    crs: str | None

    def as_wkb(self) -> pl.DataFrame:
        import shapely

        columns = {name: shapely.to_wkb(shapes, flavor="iso").tolist() for name, shapes in self.shapes.items()}
        return self.table.with_columns(pl.Series(name, values, pl.Binary) for name, values in columns.items())


def layer_of(table: pl.DataFrame, known: Positions | None, *, makes_points: bool) -> Layer | None:
    """From the geometry columns, or else from coordinates. A row with no position has a null shape."""
    import shapely

    named = {role: name for role, name in (known.columns if known else {}).items() if name in table.columns}
    lon_lat, x_y = _axes(table.columns, named, "lon", "lat"), _axes(table.columns, named, "x", "y")
    if x_y and "x" in named and "lon" not in named:
        lon_lat = None
    columns = {name: _parsed(table[name]) for name in geometry_columns(table, named)}
    shapes = {name: found for name, found in columns.items() if not shapely.is_missing(found).all()}
    if not shapes and not (lon_lat or x_y):
        shapes = {name: found for name, found in columns.items() if not table[name].count()}
    if shapes:
        crs = known.crs if known else _crs_of(next(iter(shapes.values())), table, None if lon_lat else x_y)
        table = table.with_columns(kept for name in shapes for kept in _unparsed(table[name], shapes[name]))
    elif makes_points and (axes := lon_lat or x_y):
        crs = known.crs if known else DEGREES if lon_lat else None
        shapes = {unused_name("geometry", table.columns): _points(table, axes, crs == DEGREES)}
    else:
        return None
    return Layer(table, shapes, crs)


def geometry_columns(table: pl.DataFrame, named: Mapping[str, str] | None = None) -> list[str]:
    names = [name for name in table.columns if name == (named or {}).get("geometry")]
    names += _by_prefix(table.columns, "geometry").values()
    return [name for name in dict.fromkeys(names) if stored(table[name]).dtype in (pl.String, pl.Binary)]


def plain_values(table: pl.DataFrame, *, keeps_nested: bool = False) -> pl.DataFrame:
    """WKB becomes WKT, other bytes hexadecimal, a duration ISO text, and a list or struct JSON."""
    return pl.DataFrame([_plain(stored(column), keeps_nested) for column in table])


def unused_name(name: str, names: Sequence[str]) -> str:
    """GDAL takes names that differ only in case for one."""
    taken = {other.lower() for other in names}
    return next(
        free for n in range(1, len(names) + 2) if (free := f"{name}_{n}" if n > 1 else name).lower() not in taken
    )


def _by_prefix(columns: Sequence[str], role: str) -> dict[str, str]:
    """Prefix -> column, as `home` -> `home_lat`. A column with no prefix comes first."""
    bare = [column for name in _NAMES[role] for column in columns if plain(column) == plain(name)]
    found = {"": bare[0]} if bare else {}
    for column in columns:
        match = re.fullmatch(rf"(.+?)[_ .](?:{'|'.join(_NAMES[role])})", column, re.IGNORECASE)
        if match and column not in bare:
            found.setdefault(match[1].lower(), column)
    return found


def _axes(columns: Sequence[str], named: Mapping[str, str], east: str, north: str) -> tuple[str, str] | None:
    if east in named and north in named:
        return named[east], named[north]
    easts, norths = _by_prefix(columns, east), _by_prefix(columns, north)
    return next(((easts[prefix], norths[prefix]) for prefix in easts if prefix in norths), None)


def _crs_of(shapes: Array, table: pl.DataFrame, only_axes: tuple[str, str] | None) -> str | None:
    import shapely

    # Small x and y may be the shapes' own. Beside large ones, small shapes have been turned into degrees.
    if only_axes and _are_degrees(*(parse_numbers(table[name]).to_numpy() for name in only_axes)):
        return None
    return DEGREES if _are_degrees(*shapely.bounds(shapes)[:, :2].T) else None


def _are_degrees(x: Array, y: Array) -> bool:
    """A few wild values do not make a plane."""
    return bool(((np.abs(x) > 360) | (np.abs(y) > 90)).sum() <= np.isfinite(x + y).sum() / 2)


def _points(table: pl.DataFrame, axes: tuple[str, str], in_degrees: bool) -> Array:
    import shapely

    x, y = ((parse_degrees if in_degrees else parse_numbers)(table[name]).to_numpy() for name in axes)
    is_placed = np.isfinite(x + y)
    if in_degrees:
        is_placed &= is_on_earth(y, x)
        x = np.where(x > 180, x - 360, x)
    return np.where(is_placed, shapely.points(x, y), np.array(None))


def _parsed(geometry: pl.Series) -> Array:
    import shapely

    parse = shapely.from_wkt if stored(geometry).dtype == pl.String else shapely.from_wkb
    return np.asarray(parse(stored(geometry).to_numpy(), on_invalid="ignore"))


def _unparsed(geometry: pl.Series, shapes: Array) -> list[pl.Series]:
    """The values that are no shapes, if there are any, as a column of their own."""
    import shapely

    values = stored(geometry)
    is_lost = pl.Series(shapely.is_missing(shapes)) & (values.cast(pl.Binary).bin.size() > 0).fill_null(False)
    if not is_lost.any():
        return []
    name = f"{geometry.name}_unread"
    log.warning(
        "%s held no shape in %s; the values are kept in %s", geometry.name, counted(int(is_lost.sum()), "row"), name
    )
    return [pl.select(pl.when(is_lost).then(values).alias(name)).to_series()]


def _plain(column: pl.Series, keeps_nested: bool) -> pl.Series:
    if column.dtype == pl.Binary:
        import shapely

        texts = pl.Series(column.name, shapely.to_wkt(_parsed(column), rounding_precision=-1).tolist(), pl.String)
        return texts.fill_null(column.bin.encode("hex"))
    if column.dtype == pl.Duration:
        return column.dt.to_string()
    if column.dtype.is_nested() and not keeps_nested:
        encoded = column.to_frame("v").to_struct(column.name).struct.json_encode()
        return encoded.str.strip_prefix('{"v":').str.strip_suffix("}").replace("null", None)
    return column
