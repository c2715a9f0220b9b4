"""CSV and its kin. Every column is text."""

import csv
import io
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from citycast.errors import InputError
from citycast.tables.encodings import UTF_8, UTF_16, encoding_of
from citycast.tables.files import File
from citycast.tables.formats import Contents
from citycast.tables.formats.headers import ROWS_ABOVE_HEADER, header_among, names_at
from citycast.tables.formulas import unguarded

SEPARATORS = ",;\t|"
OVERFLOW = " past the header"
"""An extra last column. A value there means that a stray separator has shifted its row."""
BYTES_AT_A_TIME = 2**22
LONGEST_VALUE = 2**30
"""The outline of one zone passes the `csv` module's own limit."""


@dataclass
class _Survey:
    """What Polars, which takes only well-formed UTF-8, has to be told of the whole file."""

    encoding: str | None = None
    has_stray_quotes: bool = False
    has_apostrophes: bool = False


def open_delimited(file: File, names: Collection[str]) -> Contents:
    """The header is the line, under any usual separator, with most of the names that we look for."""
    survey = _survey(file)
    encoding = survey.encoding or UTF_8
    with file.open() as stream:
        head = list(islice(io.TextIOWrapper(stream, encoding, newline=""), ROWS_ABOVE_HEADER))
    if not any(line.strip() for line in head):
        raise InputError(f"{file} is empty; it needs a header and rows.")
    number, separator, columns = _header(head, names)
    if survey.has_apostrophes:
        columns = pl.DataFrame({"name": columns}).select(unguarded(pl.col("name"))).to_series().to_list()
    if not any(line.strip() for line in head[number + 1 :]):
        return Contents(pl.LazyFrame(schema=dict.fromkeys(columns, pl.String)))
    schema = pl.Schema(dict.fromkeys([*columns, OVERFLOW], pl.String))
    if encoding == UTF_8 and not survey.has_stray_quotes and not file.members:
        frame = _scan(file.path.absolute(), schema, separator, number + 1, head[number].endswith("\r"))
    else:
        file.require_fits_memory()
        rows = partial(_well_formed, file, encoding, separator, number + 1, survey.has_stray_quotes)
        frame = register_io_source(partial(_batches, rows, schema, separator), schema=schema)
    if survey.has_apostrophes:
        frame = frame.with_columns(unguarded(pl.nth(n)).alias(name) for n, name in enumerate(columns))
    guess = f"The text is not UTF-8, and is read as {encoding}; if names look wrong, save it as CSV UTF-8."
    return Contents(frame, notes=[] if encoding in (UTF_8, UTF_16) else [guess])


def _survey(file: File) -> _Survey:
    survey, quotes = _Survey(), 0
    with file.open() as stream:
        for number, lines in enumerate(_blocks_of_lines(stream)):
            if not number and lines.count(b"\0", 0, 1000) > 2 and not lines.startswith((b"\xff\xfe", b"\xfe\xff")):
                raise InputError(f"{file} is not text, nor a format that its name tells; save it as CSV or Parquet.")
            if not survey.encoding and not lines.isascii():
                survey.encoding = encoding_of(lines, str(file))
            survey.has_apostrophes = survey.has_apostrophes or b"'" in lines
            if not survey.has_stray_quotes and b'"' in lines:
                # A quote that opens a value follows a separator, a line's end, or the quote that it doubles.
                codes = np.frombuffer(b"\n" + lines.removeprefix(b"\xef\xbb\xbf"), np.uint8)
                found = np.flatnonzero(codes == ord('"'))
                before = codes[found[quotes % 2 :: 2] - 1].tobytes()
                survey.has_stray_quotes = bool(before.translate(None, SEPARATORS.encode() + b'"\r\n'))
                quotes += len(found)
    return survey


def _blocks_of_lines(stream: IO[bytes]) -> Iterator[bytes]:
    while block := stream.read(BYTES_AT_A_TIME):
        yield block + stream.readline()


def _header(head: list[str], names: Collection[str]) -> tuple[int, str, list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_VALUE))
    choices: list[tuple[tuple[int, ...], int, str, list[str]]] = []
    for separator in SEPARATORS:
        if choices and not any(separator in line for line in head):
            continue
        rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in head]
        number, score = header_among(rows, names)
        # With no usual name, the earliest header wins: decimal commas split a table's rows, but not its header.
        rank = (*score[:2], len(rows[number]) > 1, 0 if score[0] else -number, score[2])
        choices.append((rank, number, separator, names_at(rows, number)))
    return max(choices, key=lambda choice: choice[0])[1:]


def _scan(source: Path | bytes, schema: pl.Schema, separator: str, skipped: int, ends_in_return: bool) -> pl.LazyFrame:
    return pl.scan_csv(
        source,
        has_header=False,
        schema=schema,
        separator=separator,
        skip_lines=skipped,
        eol_char="\r" if ends_in_return else "\n",
        truncate_ragged_lines=True,
        extra_columns="ignore",
        missing_columns="insert",
        glob=False,
    )


def _well_formed(file: File, encoding: str, separator: str, skipped: int, requote: bool, most: int | None) -> bytes:
    """The rows under the header, or the first `most`, in UTF-8 and quoted as Polars needs: `12" Pizza` is one value."""
    with file.open() as stream:
        text = io.TextIOWrapper(stream, encoding, newline=None)
        for _ in range(skipped):
            text.readline()
        if not requote and most is None:
            return b"".join(block.encode() for block in iter(partial(text.read, BYTES_AT_A_TIME), ""))
        rewritten = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
        rows = islice(csv.reader(text, delimiter=separator, skipinitialspace=True), most)
        csv.writer(rewritten, delimiter=separator, lineterminator="\n").writerows(rows)
        return rewritten.detach().getvalue()


def _batches(
    rows: Callable[[int | None], bytes],
    schema: pl.Schema,
    separator: str,
    columns: list[str] | None,
    predicate: pl.Expr | None,
    most: int | None,
    batch_size: int | None,
) -> Iterator[pl.DataFrame]:
    """A Polars source, so that a folder of archives is in memory one file at a time."""
    frame = _scan(rows(most), schema, separator, 0, False)
    frame = frame if predicate is None else frame.filter(predicate)
    yield frame.select(pl.nth(schema.names().index(name)) for name in columns or schema).collect()
