"""Polars, pandas, GeoPandas and Arrow frames."""

import json
from typing import Any

import polars as pl

from citycast.errors import InputError
from citycast.tables.formats import Contents


def open_frame(source: Any) -> Contents:
    if hasattr(source, "to_wkb") and source.active_geometry_name:
        return Contents(_from_pandas(source.to_wkb()), source.active_geometry_name, source.crs)
    if hasattr(source, "reset_index"):
        return Contents(_from_pandas(source))
    if not isinstance(source, pl.LazyFrame) and not hasattr(source, "__arrow_c_stream__"):
        raise InputError(f"A {type(source).__name__} is not a table; give a path or a Polars, pandas or Arrow frame.")
    frame = (source if isinstance(source, pl.DataFrame | pl.LazyFrame) else pl.DataFrame(source)).lazy()
    for name, dtype in frame.collect_schema().items():
        if isinstance(dtype, pl.BaseExtension) and dtype.ext_name().startswith("geoarrow."):
            return Contents(frame, name, json.loads(dtype.ext_metadata() or "{}").get("crs"))
    return Contents(frame)


def _from_pandas(frame: Any) -> pl.LazyFrame:
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    # pandas lets one column hold both 7 and "A7", as it does when it reads such ids in chunks. Arrow does not.
    objects = frame.select_dtypes(include=[object], exclude=["string"])
    mixed = {name: "string" for name in objects if objects[name].dropna().map(type).nunique() > 1}
    return pl.from_pandas(frame.astype(mixed)).lazy()
