"""Zones: the user's polygons, H3 hexagons, or square blocks.

A zone is known to code by an int64 key and to users by an id, which is text. Positions are `x`, `y` as in `Grid`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError, require_between
from citycast.space.grid import MAX_CELL_M, MIN_CELL_M, Grid
from citycast.space.zones_files import OUTSIDE, read_polygons
from citycast.tables.drafts import replacing
from citycast.tables.geometry import DEGREES
from citycast.tables.gis_output import write_geojson
from citycast.tables.shapes import Layer

__all__ = ["OUTSIDE", "OUTSIDE_KEY", "Blocks", "Hexagons", "Polygons", "ZoneChoice", "Zones", "zones_from"]

OUTSIDE_KEY = -1

ZoneChoice: TypeAlias = Any
"""A file or frame of polygons, `"h3:8"`, the side of square blocks (`"2km"`, `"500m"`, or metres), or `Zones`."""


class Zones(ABC):
    """Methods that take keys take `OUTSIDE_KEY` too. Its id is `outside`, and it has no outline or centre."""

    geographic: bool
    crs: str | None = None
    """Of planar zones, where their file names one."""

    @property
    @abstractmethod
    def label(self) -> str:
        """In words, such as `2 km squares`."""

    @property
    def listed(self) -> Array:
        """The keys of the user's own zones. Blocks and hexagons cover the world, and list none."""
        return np.empty(0, np.int64)

    @abstractmethod
    def keys_at(self, x: Array, y: Array) -> Array:
        """`OUTSIDE_KEY` for a position in no zone, or NaN."""

    @abstractmethod
    def keys_of(self, ids: pl.Series) -> Array:
        """`OUTSIDE_KEY` for an id that names no zone."""

    @abstractmethod
    def _ids(self, keys: Array) -> pl.Series: ...

    @abstractmethod
    def _outlines(self, keys: Array) -> Array: ...

    def ids(self, keys: Array) -> pl.Series:
        distinct, position = np.unique(np.append(keys, OUTSIDE_KEY), return_inverse=True)
        return pl.concat([pl.Series([OUTSIDE]), self._ids(distinct[1:]).alias("")]).gather(position[:-1]).alias("area")

    def names(self, keys: Array) -> pl.Series:
        """The ids, where zones have no names."""
        return self.ids(keys).alias("name")

    def outlines(self, keys: Array) -> Array:
        """Shapely shapes."""
        shapes = np.full(len(keys), None, object)
        shapes[keys != OUTSIDE_KEY] = self._outlines(keys[keys != OUTSIDE_KEY])
        return shapes

    def centres(self, keys: Array) -> tuple[Array, Array]:
        """A point within each zone, which is its centroid where that is inside."""
        import shapely

        shapes = self.outlines(keys)
        points = shapely.centroid(shapes)
        astray = ~shapely.intersects(shapes, points)
        points[astray] = shapely.point_on_surface(shapes[astray])
        return shapely.get_x(points), shapely.get_y(points)

    def adjacent(self, keys: Array) -> tuple[Array, Array]:
        """Pairs of positions in `keys` whose zones touch, give or take a metre, each in both directions."""
        import shapely

        shapes = self.outlines(keys)
        first, second = shapely.STRtree(shapes).query(shapes, "dwithin", distance=1e-5 if self.geographic else 1.0)
        return first[first != second], second[first != second]

    def table(self, keys: Array) -> pl.DataFrame:
        """`area`, `name`, and the centre as `lat`, `lon` (or `x`, `y`)."""
        x, y = self.centres(keys)
        centre = {"lat": y, "lon": x} if self.geographic else {"x": x, "y": y}
        return pl.DataFrame({"area": self.ids(keys), "name": self.names(keys), **centre}, nan_to_null=True)

    def keys_to_draw(self, ids: pl.Series) -> Array:
        """All of the user's own zones, or else the blocks or hexagons that `ids` name."""
        return np.setdiff1d(np.append(self.listed, self.keys_of(ids.unique())), [OUTSIDE_KEY])

    def write_geojson(self, keys: Array, path: str | Path, *, private: bool = False) -> None:
        """With the properties `area`, which joins to result tables, and `name`."""
        table = pl.DataFrame([self.ids(keys), self.names(keys)])
        layer = Layer(table, {"geometry": self.outlines(keys)}, DEGREES if self.geographic else self.crs)
        with replacing(path, private=private) as draft:
            write_geojson(layer, draft)


@dataclass(frozen=True)
class Blocks(Zones):
    """The cells of a grid. Keys and ids are its cell ids."""

    grid: Grid
    geographic: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "geographic", self.grid.geographic)

    @property
    def label(self) -> str:
        side = self.grid.cell_m
        return f"{side / 1000:g} km squares" if side >= 1000 else f"{side:g} m squares"

    def keys_at(self, x: Array, y: Array) -> Array:
        return self.grid.cells_at(x, y)

    def keys_of(self, ids: pl.Series) -> Array:
        keys = ids.cast(pl.Int64, strict=False).fill_null(OUTSIDE_KEY).to_numpy()
        # Every cell id has 12 to 14 digits; a short number is the id of some other kind of zone.
        return np.where((keys > 10**11) & (keys < 10**14), keys, OUTSIDE_KEY)

    def _ids(self, keys: Array) -> pl.Series:
        return pl.Series(keys).cast(pl.String)

    def names(self, keys: Array) -> pl.Series:
        """Where each centre is."""
        where = "{1:.4f}, {0:.4f}" if self.geographic else "x {0:,.0f}, y {1:,.0f}"
        names = pl.Series("name", map(where.format, *(axis.tolist() for axis in self.centres(keys))), pl.String)
        return names.scatter(np.flatnonzero(keys == OUTSIDE_KEY), OUTSIDE)

    def _outlines(self, keys: Array) -> Array:
        import shapely

        return np.asarray(shapely.box(*self.grid.bounds(keys)))

    def centres(self, keys: Array) -> tuple[Array, Array]:
        x, y = (np.where(keys == OUTSIDE_KEY, np.nan, axis) for axis in self.grid.centres(keys))
        return x, y


@dataclass(frozen=True)
class Hexagons(Zones):
    resolution: int
    geographic: bool = field(default=True, init=False)

    @property
    def label(self) -> str:
        return f"H3 hexagons of resolution {self.resolution}"

    def keys_at(self, x: Array, y: Array) -> Array:
        from h3.api.basic_int import latlng_to_cell

        keys, known = np.full(len(x), OUTSIDE_KEY), np.isfinite(x) & np.isfinite(y)
        points, position = np.unique(x[known] + 1j * y[known], return_inverse=True)
        found = [latlng_to_cell(point.imag, point.real, self.resolution) for point in points.tolist()]
        keys[known] = np.array(found, np.int64)[position]
        return keys

    def keys_of(self, ids: pl.Series) -> Array:
        import h3

        def is_ours(text: str) -> bool:
            return bool(h3.is_valid_cell(text) and h3.get_resolution(text) == self.resolution)

        return np.array([int(text, 16) if is_ours(text) else OUTSIDE_KEY for text in ids.fill_null("")], np.int64)

    def _ids(self, keys: Array) -> pl.Series:
        return pl.Series([f"{key:x}" for key in keys.tolist()], dtype=pl.String)

    def _outlines(self, keys: Array) -> Array:
        import shapely
        from h3.api.basic_int import cell_to_boundary

        rings = [np.array(cell_to_boundary(key))[:, ::-1] for key in keys.tolist()]
        for ring in rings:
            ring[:, 0] = np.unwrap(ring[:, 0], period=360)
        return np.array([shapely.Polygon(ring) for ring in rings], object)


@dataclass(frozen=True, eq=False, repr=False)
class Polygons(Zones):
    """Keys are row numbers. Where zones overlap or meet, a position belongs to the smallest."""

    areas: pl.Series
    titles: pl.Series
    shapes: Array
    geographic: bool = True
    crs: str | None = None

    @property
    def label(self) -> str:
        return f"{len(self.areas):,} given {'zone' if len(self.areas) == 1 else 'zones'}"

    @property
    def listed(self) -> Array:
        return np.arange(len(self.areas))

    def keys_at(self, x: Array, y: Array) -> Array:
        import shapely

        if not len(x):
            return np.empty(0, np.int64)
        # Testing coordinates against prepared shapes spares making a Shapely point of every position.
        x = np.where(x > 180, x - 360, x) if self.geographic else np.asarray(x)
        order = np.argsort(x)
        x, y = x[order], np.asarray(y)[order]
        west, south, east, north = shapely.bounds(self.shapes).T
        firsts, stops = np.searchsorted(x, west), np.searchsorted(x, east, "right")
        keys, by_size = np.full(len(x), OUTSIDE_KEY), np.argsort(shapely.area(self.shapes), kind="stable")
        for key in by_size[(stops > firsts)[by_size]]:
            strip = y[firsts[key] : stops[key]]
            near = firsts[key] + np.flatnonzero((strip >= south[key]) & (strip <= north[key]))
            if len(near := near[keys[order[near]] == OUTSIDE_KEY]):
                shapely.prepare(self.shapes[key])
                keys[order[near[shapely.intersects_xy(self.shapes[key], x[near], y[near])]]] = key
        return keys

    def keys_of(self, ids: pl.Series) -> Array:
        keys = ids.cast(pl.String).replace_strict(self.areas, self.listed, default=OUTSIDE_KEY, return_dtype=pl.Int64)
        return keys.fill_null(OUTSIDE_KEY).to_numpy()

    def _ids(self, keys: Array) -> pl.Series:
        return self.areas.gather(keys)

    def names(self, keys: Array) -> pl.Series:
        return pl.concat([self.titles, pl.Series([OUTSIDE])]).gather(keys).alias("name")

    def _outlines(self, keys: Array) -> Array:
        return np.asarray(self.shapes[keys])


def zones_from(choice: ZoneChoice, *, geographic: bool = True, columns: Mapping[str, str] | None = None) -> Zones:
    """The zones that a user means, for positions in degrees or, with `geographic=False`, in planar metres.

    Polygons come from GeoJSON, a Shapefile (zipped or not), a GeoPackage, GeoParquet, a GeoPandas frame, or any table
    with a WKT or WKB `geometry` column. `columns` names their `area` (the id), `name` and `geometry`.
    """
    text = str(choice).strip().lower() if isinstance(choice, str | int | float) else ""
    zones: Zones
    if isinstance(choice, Zones):
        zones = choice
    elif hexagons := re.fullmatch(r"h3(?:[:=\s-]*(\d+))?", text):
        if hexagons[1] is None:
            raise InputError("zones 'h3' lacks a resolution; write it as 'h3:8'.")
        require_between("The H3 resolution", int(hexagons[1]), 0, 15)
        zones = Hexagons(int(hexagons[1]))
    elif blocks := re.fullmatch(r"(?:grid:)?(-?\d+\.?\d*)\s*(k?m|)", text):
        side = float(blocks[1]) * (1000 if blocks[2] == "km" else 1)
        require_between("The side of zones in metres", side, MIN_CELL_M, MAX_CELL_M)
        zones = Blocks(Grid(side, geographic))
    else:
        zones = Polygons(*read_polygons(choice, geographic, columns))
    if zones.geographic != geographic:
        theirs, ours = ("lat and lon", "planar x and y")[:: 1 if zones.geographic else -1]
        raise InputError(f"The zones ({zones.label}) need positions in {theirs}, but the data has {ours}; try '2km'.")
    return zones
