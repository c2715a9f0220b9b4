"""Excel's and OpenDocument's workbooks. Every column is text."""

from collections.abc import Collection

import polars as pl

from citycast.errors import InputError
from citycast.tables.columns import plain
from citycast.tables.files import File
from citycast.tables.formats import Contents
from citycast.tables.formats.headers import ROWS_ABOVE_HEADER, header_among, names_at

WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")


def open_workbook(file: File, names: Collection[str]) -> Contents:
    """Every sheet that has the best header is read, as when a long table goes on in a second sheet.

    Their names are the column `sheet`, if that is asked for.
    """
    import fastexcel

    try:
        book = fastexcel.read_excel(file.path_or_bytes())
        sheets = {
            name: book.load_sheet(name, header_row=None, dtypes="string").to_polars() for name in book.sheet_names
        }
    except fastexcel.FastExcelError as error:
        raise ValueError(str(error)) from error
    scores, tables = {}, {}
    for name, sheet in sheets.items():
        if len(sheet):
            number, score = header_among(sheet.head(ROWS_ABOVE_HEADER).rows(), names)
            scores[name], tables[name] = score[:2], sheet.slice(number + 1)
            tables[name].columns = names_at(sheet.head(number + 1).rows(), number)
    if not tables:
        raise InputError(f"{file} is empty; it needs a header and rows.")
    chosen = [name for name in tables if scores[name] == max(scores.values())]
    notes = [f"The sheet {name!r} has other columns, and is not read." for name in tables if name not in chosen]
    if "sheet" in names and not any("sheet" in map(plain, tables[name].columns) for name in chosen):
        tables = {name: rows.with_columns(sheet=pl.lit(name)) for name, rows in tables.items()}
    return Contents(pl.concat([tables[name] for name in chosen], how="diagonal").lazy(), notes=notes)
