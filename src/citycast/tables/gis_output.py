"""GeoParquet, GeoPackage and GeoJSON."""

import io
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from citycast.arrays import Array
from citycast.tables.geometry import DEGREES
from citycast.tables.shapes import ZONED_TIME, Layer, plain_values, unused_name

_PLANE = 'LOCAL_CS["Planar metres",UNIT["metre",1]]'
_TYPES = ("Point", "LineString", "LineString", "Polygon", "MultiPoint", "MultiLineString", "MultiPolygon")


def write_geoparquet(layer: Layer, file: Path) -> None:
    """By version 1.1 of the specification, where no `crs` means degrees and a null one means that none is known."""
    system: dict[str, Any] = {} if layer.crs == DEGREES else {"crs": layer.crs and _as_projjson(layer.crs)}
    columns = {
        name: {"encoding": "WKB", "geometry_types": _geometry_types(shapes), **system}
        for name, shapes in layer.shapes.items()
    }
    geo = {"version": "1.1.0", "primary_column": next(iter(columns)), "columns": columns}
    layer.as_wkb().write_parquet(file, metadata={"geo": json.dumps(geo)})


def write_geopackage(layer: Layer, file: Path) -> None:
    others = layer.table.drop(next(iter(layer.shapes)), strict=False).columns
    # GDAL would take a column named fid for the key, which must be whole and distinct.
    options = {"FID": unused_name("fid", others), "GEOMETRY_NAME": unused_name("geometry", others)}
    _write_with_gdal(layer, file, "GPKG", "EPSG:4326" if layer.crs == DEGREES else layer.crs or _PLANE, options)


def write_geojson(layer: Layer, file: Path) -> None:
    import shapely

    main, shapes = next(iter(layer.shapes.items()))
    table = layer.table.with_columns(cs.datetime(time_zone="*").dt.to_string(ZONED_TIME))
    layer = Layer(table, {main: shapely.orient_polygons(shapes)}, layer.crs)
    options = {"WRITE_NAME": "NO", "AUTODETECT_JSON_STRINGS": "NO"}
    if layer.crs != DEGREES:
        # Without this, GDAL and QGIS would take metres for degrees. GDAL itself names only systems that have a code.
        crs = {"type": "name", "properties": {"name": layer.crs or _PLANE}}
        options["FOREIGN_MEMBERS_COLLECTION"] = json.dumps({"crs": crs})
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # That no CRS is given.
        _write_with_gdal(layer, file, "GeoJSON", None, options)


def _write_with_gdal(layer: Layer, file: Path, driver: str, crs: str | None, options: dict[str, str]) -> None:
    import pyarrow as pa
    import pyogrio

    main = next(iter(layer.shapes))
    given = _with_distinct_names(layer.as_wkb(), main)
    fields = plain_values(given.drop(main)).with_columns(
        pl.col(pl.Categorical, pl.Enum, pl.Null, pl.Time, pl.Int128, pl.UInt64).cast(pl.String),
        # GDAL drops a zone that it knows only by name, and would pass UTC off as the local clock.
        cs.datetime(time_zone="*").dt.convert_time_zone("UTC"),
        pl.col(pl.Float32, pl.Float64).replace([np.nan, np.inf, -np.inf], None),
    )
    table = pl.DataFrame([*fields, given[main]]).to_arrow(compat_level=pl.CompatLevel.oldest())
    as_json = {"ARROW:extension:name": "arrow.json"}
    schema = [field.with_metadata(as_json) if given[field.name].dtype.is_nested() else field for field in table.schema]
    types = _geometry_types(layer.shapes[main])
    # GDAL does not report every failed write, so a full disk could leave a cut file; Python does.
    content = io.BytesIO()
    pyogrio.write_arrow(
        pa.Table.from_arrays(table.columns, schema=pa.schema(schema)),
        content,
        layer="layer" if file.stem.lower().startswith(("gpkg", "sqlite_")) else file.stem,
        driver=driver,
        geometry_name=main,
        geometry_type=types[0] if len(types) == 1 else "Unknown",
        crs=crs,
        layer_options=options,
    )
    file.write_bytes(content.getbuffer())


def _with_distinct_names(table: pl.DataFrame, geometry: str) -> pl.DataFrame:
    """GDAL would merge `Type` and `type`. The last keeps its name, since results follow the user's own columns."""
    names = table.columns
    for place, name in enumerate(names):
        if name != geometry and name.lower() in map(str.lower, [geometry, *names[place + 1 :]]):
            names[place] = unused_name(name, names)
    return table.rename(dict(zip(table.columns, names, strict=True)))


def _geometry_types(shapes: Array) -> list[str]:
    import shapely

    kinds = np.unique(2 * shapely.get_type_id(shapes) + shapely.has_z(shapes))
    return sorted(
        {(*_TYPES, "GeometryCollection")[kind // 2] + " Z" * (kind % 2) for kind in kinds[kinds >= 0].tolist()}
    )


def _as_projjson(crs: str) -> dict[str, Any]:
    import pyproj

    return pyproj.CRS.from_user_input(crs).to_json_dict()
