"""A table as one sheet of an Excel workbook."""

import io
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from citycast.errors import InputError
from citycast.tables.shapes import ZONED_TIME

MOST_ROWS = 1_048_575
"""Under the header."""
MOST_COLUMNS = 16_384
LONGEST_TEXT = 32_767
_LARGEST_EXACT = 10**15 - 1
"""Excel keeps 15 digits."""
_FIRST_YEAR = 1901
_FORMATS = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss"}


def write_workbook(table: pl.DataFrame, file: Path) -> None:
    """`table` has plain values. Cells are written by their type, since XlsxWriter would read formulas into text."""
    import xlsxwriter  # type: ignore[import-untyped]

    table = pl.DataFrame([_as_cells(column) for column in table])
    _check_size(table, file.name)
    content = io.BytesIO()
    # The rows wait in a file, which must be as private as the draft.
    with xlsxwriter.Workbook(content, {"constant_memory": True, "tmpdir": file.parent, "use_zip64": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        styles = [book.add_format({"num_format": _FORMATS.get(dtype.base_type(), "General")}) for dtype in table.dtypes]
        for place, (name, dtype) in enumerate(table.schema.items()):
            sheet.set_column(place, place, 20 if dtype.is_temporal() or dtype == pl.String else 12)
            _write_text(sheet, 0, place, name)
        for number, row in enumerate(table.iter_rows(), 1):
            for place, value in enumerate(row):
                if isinstance(value, str):
                    _write_text(sheet, number, place, value)
                elif isinstance(value, date):
                    sheet.write_datetime(number, place, value, styles[place])
                elif value is not None:
                    sheet.write(number, place, value)
    file.write_bytes(content.getbuffer())


def _write_text(sheet: Any, row: int, place: int, text: str) -> None:
    if text.startswith("<r>"):
        # XlsxWriter would copy this into the sheet as its own markup. In pieces, it is escaped.
        sheet.write_rich_string(row, place, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, place, text)


def _as_cells(column: pl.Series) -> pl.Series:
    """What Excel would round or cannot hold becomes text: long whole numbers, and times with their zone's offset."""
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return column.dt.to_string(ZONED_TIME)
    if dtype in (pl.Date, pl.Datetime) and not (column.dt.year() < _FIRST_YEAR).any():
        return column
    if dtype.is_temporal():
        return column.dt.to_string()
    if dtype.is_float():
        return column.cast(pl.String) if column.is_infinite().any() else column.fill_nan(None)
    if dtype == pl.Boolean or (dtype.is_numeric() and not (column.cast(pl.Float64).abs() > _LARGEST_EXACT).any()):
        return column
    return column.cast(pl.String)


def _check_size(table: pl.DataFrame, name: str) -> None:
    lengths = table.select(pl.col(pl.String).str.len_chars().max().fill_null(0))
    sizes = {
        "rows": (table.height, MOST_ROWS),
        "columns": (table.width, MOST_COLUMNS),
        **{f"characters in a cell of {column.name!r}": (column[0], LONGEST_TEXT) for column in lengths},
    }
    for what, (size, most) in sizes.items():
        if size > most:
            raise InputError(
                f"{name} would have {size:,} {what}, and an Excel sheet holds {most:,}; write a .parquet or .csv."
            )
