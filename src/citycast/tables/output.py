"""The one writer: a table goes into the format that its file's ending says."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import polars as pl

from citycast.errors import InputError
from citycast.tables.columns import listed
from citycast.tables.drafts import replacing, replacing_files
from citycast.tables.formulas import guarded
from citycast.tables.gis_output import write_geojson, write_geopackage, write_geoparquet
from citycast.tables.protection import check_not_inputs
from citycast.tables.shapes import Positions, geometry_columns, layer_of, plain_values
from citycast.tables.workbook_output import write_workbook

__all__ = ["check_table_path", "replacing", "replacing_files", "table_writer", "write_json", "write_table"]

TABLE_ENDINGS = (".parquet", ".csv", ".tsv", ".csv.gz", ".jsonl", ".xlsx")
_GIS_WRITERS = {".gpkg": write_geopackage, ".geojson": write_geojson, ".geoparquet": write_geoparquet}


def check_table_path(path: str | Path, *, has_positions: bool = True) -> None:
    """Refuse an ending that cannot be written, or an input, before the work is done."""
    check_not_inputs([Path(path)])
    endings = (*TABLE_ENDINGS, *(_GIS_WRITERS if has_positions else ()))
    if not str(path).lower().endswith(endings):
        kind = "a table" if has_positions else "a table without positions"
        raise InputError(f"Cannot write {kind} to {path}; end its name in {', '.join(endings)}.")


def write_table(
    table: pl.DataFrame, path: str | Path, *, private: bool = False, positions: Positions | None = None
) -> None:
    """A `.parquet` is GeoParquet where the table has a geometry column. The GIS formats make points of coordinates."""
    check_table_path(path)
    name = str(path).lower()
    ending, layer = name[name.rindex(".") :], None
    if ending in _GIS_WRITERS:
        layer = layer_of(table, positions, makes_points=True)
        if layer is None:
            raise InputError(
                f"{path} needs lat and lon, x and y, or a geometry, but the columns are {listed(table.columns)}; "
                "write a .csv or .parquet."
            )
    elif ending == ".parquet" and geometry_columns(table, positions.columns if positions else None):
        layer = layer_of(table, positions, makes_points=False)
    with replacing(path, private=private) as draft:
        if layer:
            _GIS_WRITERS.get(ending, write_geoparquet)(layer, draft)
        elif ending == ".parquet":
            table.write_parquet(draft)
        elif ending == ".jsonl":
            plain_values(table, keeps_nested=True).write_ndjson(draft)
        elif ending == ".xlsx":
            write_workbook(plain_values(table), draft)
        else:
            _write_text(table, draft, name)


@contextmanager
def table_writer(path: Path, *, private: bool = False) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Give a function that adds rows to a Parquet or CSV file, for a table that is too large to hold."""
    with replacing(path, private=private) as draft, draft.open("wb") as file, ExitStack() as stack:
        parquet = None

        def add(rows: pl.DataFrame) -> None:
            nonlocal parquet
            if path.suffix != ".parquet":
                return _write_text(rows, file, path.name, has_header=not file.tell())
            from pyarrow.parquet import ParquetWriter

            table = rows.to_arrow()
            parquet = parquet or stack.enter_context(
                ParquetWriter(file, table.schema, compression="zstd", compression_level=3)
            )
            return parquet.write_table(table)  # type: ignore[no-any-return]

        yield add


def _write_text(table: pl.DataFrame, file: Path | IO[bytes], name: str, *, has_header: bool = True) -> None:
    _guarded_table(plain_values(table)).write_csv(
        file,
        include_header=has_header,
        separator="\t" if name.endswith(".tsv") else ",",
        datetime_format=None if _has_zone(table) else "%Y-%m-%d %H:%M:%S%.f",
        compression="gzip" if name.endswith(".gz") else "uncompressed",
    )


def write_json(content: Any, path: str | Path) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=2, default=str, ensure_ascii=False) + "\n", encoding="utf-8")


def _has_zone(table: pl.DataFrame) -> bool:
    return any(isinstance(dtype, pl.Datetime) and dtype.time_zone for dtype in table.dtypes)


def _guarded_table(table: pl.DataFrame) -> pl.DataFrame:
    texts = [n for n, dtype in enumerate(table.dtypes) if dtype in (pl.String, pl.Categorical, pl.Enum)]
    safe = table.with_columns(guarded(pl.nth(n).cast(pl.String)).alias(table.columns[n]) for n in texts)
    safe.columns = pl.DataFrame({"name": table.columns}).select(guarded(pl.col("name"))).to_series().to_list()
    return safe
