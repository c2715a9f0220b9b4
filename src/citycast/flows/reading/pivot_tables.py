"""Counts as spreadsheets lay them out for the eye, turned into plain tables."""

from dataclasses import replace

import numpy as np
import polars as pl

from citycast.tables.formats.headers import unique_names
from citycast.tables.table import Table

LABEL_COLUMNS = 2
FEWEST_DATES = 7
MOSTLY_BLANK = 0.8
_DATE = r"^\d{1,4}([-/.])\d{1,2}[-/.]\d{1,4}([ T]\d\d?:\d\d(:\d\d)?)?$"


def flattened(table: Table) -> Table:
    if len(table.sample) < 2:
        return table
    return _with_dates_in_rows(_with_labels_filled(_under_one_header(table)))


def _under_one_header(table: Table) -> Table:
    """A name that is merged over several columns, each with its own name in the row below: a site over In and Out."""
    is_unnamed = [name.startswith("column ") for name in table.columns]
    first, second = (table.sample.row(number) for number in (0, 1))

    def is_word(value: object) -> bool:
        return isinstance(value, str) and any(map(str.isalpha, value)) and not any(map(str.isdigit, value))

    merged = [n for n in range(1, len(is_unnamed)) if is_unnamed[n] and first[n] is not None]
    if not merged or not all(is_word(first[n]) and not is_word(second[n]) for n in merged):
        return table
    names, above = [], ""
    for name, unnamed, below in zip(table.columns, is_unnamed, first, strict=True):
        above = above if unnamed else name
        names.append(f"{above} {below}" if below is not None else "" if unnamed else name)
    columns = unique_names(names)
    frame = table.frame.slice(1).rename(dict(zip(table.columns, columns, strict=True)))
    return replace(table, frame=frame, columns=columns, notes=[*table.notes, "The header's two rows are joined."])


def _with_labels_filled(table: Table) -> Table:
    """A station or date that is written once, beside the first of its rows, as merged cells are saved."""
    rows = table.sample.filter(~pl.all_horizontal(pl.all().is_null()))
    labels = [c.name for c in rows[:, :LABEL_COLUMNS] if _is_written_once(c) and rows[:, -1].count() > len(rows) / 2]
    # A sparse column right after the times is a counter, and no label.
    if not labels or labels[0] != table.columns[0]:
        return table
    is_empty = pl.all_horizontal(pl.all().is_null())
    frame = table.frame.with_columns(pl.when(~is_empty).then(pl.col(name).forward_fill()) for name in labels)
    note = f"Blank cells of {' and '.join(labels)} take the value above them."
    return replace(table, frame=frame, notes=[*table.notes, note])


def _is_written_once(column: pl.Series) -> bool:
    filled = np.flatnonzero(column.is_not_null())
    if not len(filled) or filled[0] or len(filled) > (1 - MOSTLY_BLANK) * len(column):
        return False
    lengths = np.diff(filled, append=len(column))
    return bool(np.median(np.abs(lengths / np.median(lengths) - 1)) <= 0.1)


def _with_dates_in_rows(table: Table) -> Table:
    """A row for each area, and a column for each date."""
    names = pl.Series(table.columns)
    dates = names.filter(names.str.contains(_DATE)).to_list()
    others = [name for name in table.columns if name not in dates]
    if len(dates) < max(FEWEST_DATES, len(others)) or not others:
        return table
    time, count = unique_names([*others, "time", "count"])[-2:]
    frame = table.read_whole().unpivot(dates, index=others, variable_name=time, value_name=count)
    return replace(table, frame=frame.lazy(), columns=frame.columns)
