"""From a path, folder, glob or data frame to tables under their headers. Text files give text columns."""

import csv
import gzip
import itertools
import json
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, TypeAlias

import polars as pl

from citycast.errors import InputError
from citycast.tables.columns import plain
from citycast.tables.failures import explained
from citycast.tables.listing import ending, listed_files
from citycast.tables.remote import PARQUET_ENDINGS, RemoteFile
from citycast.tables.summary import Summary

Source: TypeAlias = Any
"""A path, folder, glob or fsspec URL, a list of them, or a Polars, pandas, GeoPandas or Arrow frame."""
Opener = Callable[[Path, Collection[str]], pl.LazyFrame]

ROWS_ABOVE_HEADER = 50
SEPARATORS = ",;\t|"
OVERFLOW = " past the header"
"""A text file's extra last column. A value there means that a stray separator has shifted its row."""
_IS_BLANK = " is blank"


@dataclass(frozen=True)
class Table:
    """One file or frame, not yet read."""

    name: str
    frame: pl.LazyFrame
    columns: list[str]
    is_longitude_latitude: bool = True
    """False where the `geometry` column is known to be projected."""
    file: Path | RemoteFile | None = None
    first_row: int = 0
    """Where this is a piece of a text file."""

    def read(self, columns: Mapping[str, str | pl.Expr], summary: Summary) -> pl.DataFrame:
        """The chosen columns under our names, without the rows that are empty in all of them."""
        chosen = {ours: pl.nth(self.columns.index(c)) if isinstance(c, str) else c for ours, c in columns.items()}
        with explained(self.name):
            if OVERFLOW in self.frame.collect_schema():
                chosen[OVERFLOW] = pl.col(OVERFLOW).str.strip_chars().fill_null("") != ""
            rows = self.frame.select(**chosen).collect(engine="streaming")
        if OVERFLOW in rows.columns and (shifted := rows.drop_in_place(OVERFLOW)).any():
            raise InputError(
                f"In {self.name}, row {self.first_row + shifted.arg_true()[0] + 1:,} under the header has more values "
                "than the header has names; put quotes around values that hold the separator."
            )
        summary.rows += len(rows)
        summary.columns.update({ours: theirs for ours, theirs in columns.items() if isinstance(theirs, str)})
        if all(column.has_nulls() for column in rows):
            filled = rows.filter(~pl.all_horizontal(pl.all().is_null()))
            summary.drop("empty", len(rows) - len(filled))
            return filled
        return rows

    def read_in_place(self, columns: Mapping[str, str | pl.Expr], summary: Summary) -> pl.DataFrame:
        """As `read`, for results that point to rows by number: only a text file's or sheet's blank lines go."""
        is_text = isinstance(self.file, Path) and ending(self.file) not in PARQUET_ENDINGS
        blanks = [
            (pl.nth(n).str.strip_chars().replace("", None) if kind == pl.String else pl.nth(n)).is_null()
            for n, kind in enumerate(self.frame.collect_schema().dtypes())
        ]
        rows = self.read({**columns, _IS_BLANK: pl.all_horizontal(blanks) if is_text else pl.lit(False)}, summary)
        is_blank = rows.drop_in_place(_IS_BLANK)
        summary.drop("empty", int(is_blank.sum()))
        return rows.filter(~is_blank)


def open_tables(source: Source, names: Collection[str], *, openers: Mapping[str, Opener] | None = None) -> list[Table]:
    """One table per file, since the files of a folder may differ in their columns.

    `names` (from `usual_names`) tell the header from a title above it. `openers` add formats, by file ending.
    """
    if not _is_paths(source):
        frame, in_degrees = _from_frame(source)
        return [Table("the data frame", frame, frame.collect_schema().names(), in_degrees)]
    formats = {**_OPENERS, **(openers or {})}
    tables = []
    for file in listed_files(source, formats):
        with explained(str(file)):
            if isinstance(file, RemoteFile):
                frame, about = with_folder_columns(file.scan(), file.path), file.metadata()
            else:
                frame = formats.get(ending(file), _open_text)(file, names)
                about = pl.read_parquet_metadata(file) if ending(file) in PARQUET_ENDINGS else {}
            columns = [name for name in frame.collect_schema() if name != OVERFLOW]
            tables.append(Table(str(file), frame, columns, _is_in_degrees(about), file))
    return tables


def describe(tables: Sequence[Table]) -> str:
    return tables[0].name if len(tables) == 1 else f"{len(tables):,} files ({tables[0].name}, ...)"


def _is_paths(source: Source) -> bool:
    paths = source if isinstance(source, list | tuple) else [source]
    return bool(paths) and all(isinstance(path, str | os.PathLike) for path in paths)


def _header_score(cells: Sequence[str | None], names: Collection[str]) -> tuple[int, int]:
    filled = [cell for cell in cells if cell and cell.strip()]
    return len({plain(cell) for cell in filled}.intersection(names)), len(filled)


def _unique_names(cells: Sequence[str | None]) -> list[str]:
    """A repeated name gains spaces, so that the columns still count as namesakes when one of them is asked for."""
    names: dict[str, None] = {}
    for position, cell in enumerate(cells):
        name = (cell or "").strip() or f"column {position + 1}"
        while name in names:
            name += " "
        names[name] = None
    return list(names)


def _open_text(file: Path, names: Collection[str]) -> pl.LazyFrame:
    """The header is the line, under any usual separator, with most of the names that we look for."""
    opened = gzip.open if file.name.lower().endswith(".gz") else open
    with opened(file, "rt", encoding="utf-8-sig", newline="") as text:
        head = list(itertools.islice(text, ROWS_ABOVE_HEADER))
    if not any(line.strip() for line in head):
        raise InputError(f"{file} is empty; it needs a header and rows.")
    splits = [
        (number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
        for number, line in enumerate(head)
        for separator in SEPARATORS
    ]
    number, separator, header = max(splits, key=lambda split: _header_score(split[2], names))
    columns = _unique_names(header)
    if not any(line.strip() for line in head[number + 1 :]):
        return pl.LazyFrame(schema=dict.fromkeys(columns, pl.String))
    return pl.scan_csv(
        file.absolute(),
        has_header=False,
        schema=dict.fromkeys([*columns, OVERFLOW], pl.String),
        separator=separator,
        skip_lines=number + 1,
        eol_char="\r" if head[number].endswith("\r") else "\n",
        truncate_ragged_lines=True,
        extra_columns="ignore",
        missing_columns="insert",
        glob=False,
    )


def _open_workbook(file: Path, names: Collection[str]) -> pl.LazyFrame:
    """Every sheet that has the best header is read, as when a long table goes on in a second sheet."""
    import fastexcel

    try:
        book = fastexcel.read_excel(file)
        sheets = [book.load_sheet(name, header_row=None, dtypes="string").to_polars() for name in book.sheet_names]
    except fastexcel.FastExcelError as error:
        raise ValueError(str(error)) from error
    scored = []
    for sheet in (sheet for sheet in sheets if len(sheet)):
        scores = [_header_score(row, names) for row in sheet.head(ROWS_ABOVE_HEADER).rows()]
        number = scores.index(max(scores))
        rows = sheet.slice(number + 1)
        rows.columns = _unique_names(sheet.row(number))
        scored.append((max(scores)[0], rows))
    if not scored:
        raise InputError(f"{file} is empty; it needs a header and rows.")
    best = max(score for score, _ in scored)
    return pl.concat([rows for score, rows in scored if score == best], how="diagonal").lazy()


def _open_parquet(file: Path, names: Collection[str]) -> pl.LazyFrame:
    # A worker has a working folder of its own.
    return with_folder_columns(pl.scan_parquet(file.absolute(), glob=False, hive_partitioning=False), file)


def with_folder_columns(frame: pl.LazyFrame, file: PurePath) -> pl.LazyFrame:
    """Folders named `key=value` hold columns that a partitioned data set leaves out of its files."""
    present = frame.collect_schema().names()
    keys = dict(part.split("=", 1) for part in file.parts[:-1] if "=" in part)
    return frame.with_columns(pl.lit(value).alias(key) for key, value in keys.items() if key not in present)


def _open_json_lines(file: Path, names: Collection[str]) -> pl.LazyFrame:
    return pl.scan_ndjson(file.absolute(), infer_schema_length=None)


def _is_in_degrees(metadata: Mapping[str, str]) -> bool:
    """GeoParquet's default, where no CRS is given, is longitude and latitude."""
    geo = json.loads(metadata.get("geo", "{}"))
    crs = geo.get("columns", {}).get(geo.get("primary_column"), {}).get("crs")
    return not crs or crs.get("type") == "GeographicCRS"


def _from_frame(source: Source) -> tuple[pl.LazyFrame, bool]:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy(), True
    in_degrees = True
    with explained("The data frame"):
        if hasattr(source, "to_wkb"):
            in_degrees = source.crs is None or source.crs.is_geographic
            source = source.to_wkb()
        if hasattr(source, "reset_index"):
            named = [name for name in source.index.names if name is not None and name not in source.columns]
            return pl.from_pandas(
                _without_mixed_types(source.reset_index(named) if named else source)
            ).lazy(), in_degrees
        if hasattr(source, "__arrow_c_stream__"):
            return pl.DataFrame(source).lazy(), in_degrees
    raise InputError(f"A {type(source).__name__} is not a table; give a path or a Polars, pandas or Arrow frame.")


def _without_mixed_types(frame: Any) -> Any:
    """pandas lets one column hold both 7 and "A7", as it does when it reads such ids in chunks. Arrow does not."""
    objects = frame.select_dtypes(include=[object], exclude=["string"])
    return frame.astype({name: "string" for name in objects if objects[name].dropna().map(type).nunique() > 1})


_OPENERS: dict[str, Opener] = {
    **dict.fromkeys((".csv", ".tsv"), _open_text),
    **dict.fromkeys(PARQUET_ENDINGS, _open_parquet),
    **dict.fromkeys((".jsonl", ".ndjson"), _open_json_lines),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _open_workbook),
}
