"""Tables cut or gathered into pieces that fit in memory, and can be read by any worker that sees the files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import polars as pl

from citycast.tables.failures import explained
from citycast.tables.files import File
from citycast.tables.formats.parquet import with_folder_columns
from citycast.tables.remote import PARQUET_ENDINGS, RemoteFile
from citycast.tables.table import Table

TEXT_BYTES, GZIPPED_BYTES = 20, 4
"""Of a file, for as much memory as one row of Parquet takes."""
PARQUET_ROWS_PER_TEXT_ROW = 4


def size_of(table: Table) -> int:
    """Its rows; for a file that would have to be read to count them, the rows of Parquet that take as much memory."""
    with explained(table.name):
        if isinstance(table.file, RemoteFile):
            return sum(table.file.row_groups())
        if table.file is None or _is_local_parquet(table):
            return int(table.frame.select(pl.len()).collect().item())
        return table.file.size // (GZIPPED_BYTES if table.file.is_gzipped else TEXT_BYTES)


def pieces(tables: Sequence[Table], sizes: Sequence[int], most: int) -> Iterator[list[Table]]:
    """Each is of about `most` in size. A large text file or frame is read here, as its pieces are asked for."""
    gathered: list[Table] = []
    held = 0
    for table, size in zip(tables, sizes, strict=True):
        if gathered and held + size > most:
            yield gathered
            gathered, held = [], 0
        if size > most or table.file is None:
            with explained(table.name):
                yield from ([piece] for piece in _cut(table, size, most))
        else:
            gathered.append(table)
            held += size
    if gathered:
        yield gathered


def _cut(table: Table, size: int, most: int) -> Iterator[Table]:
    if isinstance(file := table.file, RemoteFile):
        rows = file.row_groups()
        piece_of = (np.cumsum(rows) - 1) // most
        for _, groups in groupby(range(len(rows)), piece_of.__getitem__):
            yield replace(table, frame=with_folder_columns(file.scan(list(groups)), file.path))
    elif _is_local_parquet(table):
        yield from (replace(table, frame=table.frame.slice(first, most)) for first in range(0, size, most))
    else:
        first = 0
        for batch in table.frame.collect_batches(chunk_size=-(-most // PARQUET_ROWS_PER_TEXT_ROW)):
            yield replace(table, frame=batch.lazy(), first_row=first)
            first += len(batch)


def _is_local_parquet(table: Table) -> bool:
    return isinstance(table.file, File) and table.file.ending in PARQUET_ENDINGS
