"""One layer of a GIS file, through GDAL. Its shapes are the column `geometry`."""

import warnings
from collections.abc import Collection

import polars as pl

from citycast.errors import InputError
from citycast.tables.columns import listed
from citycast.tables.files import File
from citycast.tables.formats import Contents

GIS_ENDINGS = (".geojson", ".geojsonl", ".shp", ".gpkg", ".fgb", ".kml", ".kmz")


def open_gis(file: File, names: Collection[str], *, polygons: bool = False) -> Contents:
    """With `polygons`, layers of points and lines beside one of polygons are passed over."""
    import pyogrio

    source = _for_gdal(file)
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            kinds = {name: kind for name, kind in pyogrio.list_layers(source) if kind}
            layers = [name for name, kind in kinds.items() if polygons and ("Polygon" in kind or kind == "Unknown")]
            if len(layers := layers or list(kinds)) > 1:
                raise InputError(f"{file} has several layers ({listed(layers)}); save the one you want alone.")
            # As dates, GDAL would take a GeoPackage's local times for UTC, and drop a FlatGeobuf's offsets.
            about, table = pyogrio.read_arrow(source, next(iter(layers), 0), return_fids=True, datetime_as_string=True)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise ValueError(str(error).split(";")[0]) from error
    geometry = about["geometry_name"] or "wkb_geometry"
    columns = {"geometry" if name == geometry else name: table[name] for name in table.column_names}
    # GDAL sets a GeoPackage's key and a GeoJSON feature's id apart, and makes them up where there are none.
    key = about["fid_column"]
    counted_from = {"OGC_FID": 0, "fid": 1}.get(key)
    if counted_from is not None and key in columns:
        numbers = columns.pop(key)
        if numbers.to_pylist() != list(range(counted_from, counted_from + len(numbers))):
            columns.setdefault("fid", numbers)
    rows = pl.DataFrame(columns)
    rows = rows.with_columns(column.ext.storage() for column in rows if isinstance(column.dtype, pl.BaseExtension))
    return Contents(rows.lazy(), "geometry" if "geometry" in columns else None, about["crs"])


def _for_gdal(file: File) -> str | bytes:
    """A Shapefile is several files, which GDAL finds inside archives by itself."""
    if file.ending != ".shp" and (file.members or file.is_gzipped):
        return file.read_bytes()
    path = str(file.path.absolute())
    for member in file.members:
        path = f"/vsizip/{{{path}}}/{member}"
    return path
