"""Output is written beside its target and renamed, so an interrupted run leaves the earlier result whole."""

import errno
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import polars as pl

from citycast.errors import InputError

TABLE_ENDINGS = (".parquet", ".csv", ".tsv", ".csv.gz", ".jsonl")
DRAFT_PREFIX = ".citycast-draft-"
_NO_ROOM = [os.strerror(number) for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]


@contextmanager
def _drafts(beside: Path) -> Iterator[Path]:
    """A folder on the target's file system that only its owner can enter."""
    if re.match(r"\w{2,}:(/|$)", beside.as_posix()):
        raise InputError(f"Cannot write to a URL ({beside}); give a local path, and copy the result from there.")
    try:
        beside.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=DRAFT_PREFIX, dir=beside))
    except OSError as error:
        if DRAFT_PREFIX in str(beside):
            raise
        raise InputError(f"Cannot write in {beside} ({error.strerror}); choose another output path.") from error
    try:
        yield folder
    except Exception as error:
        # Polars, Arrow and safetensors each wrap the system's words in an error of their own.
        cause = next((words for words in _NO_ROOM if words in str(error)), None)
        if cause is None or DRAFT_PREFIX in str(beside) or isinstance(error, InputError):
            raise
        raise InputError(f"Cannot write in {beside} ({cause}); free some space, or choose another path.") from error
    finally:
        shutil.rmtree(folder)


@contextmanager
def replacing(path: str | Path, *, private: bool = False) -> Iterator[Path]:
    """Give a path to write to; it takes the place of `path` if the block ends well."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{target} is a folder; give a file name.")
    with _drafts(target.parent) as folder:
        yield folder / target.name
        if private:
            (folder / target.name).chmod(0o600)
        (folder / target.name).replace(target)


@contextmanager
def replacing_files(folder: str | Path, *, stale: Sequence[str] = ()) -> Iterator[Path]:
    """Give a folder to write to; its files and subfolders, with their modes, move into `folder` if the block ends well.

    Files of an earlier run named in `stale` (relative paths) go unless written again. The user's other files stay.
    """
    target = Path(folder)
    is_new = not target.exists()
    try:
        with _drafts(target) as draft:
            yield draft
            written = sorted(path.relative_to(draft) for path in draft.rglob("*"))
            for name in written:
                if (draft / name).is_dir():
                    (target / name).mkdir(exist_ok=True)
                    shutil.copymode(draft / name, target / name)
            for name in written:
                if (draft / name).is_file():
                    (draft / name).replace(target / name)
            for name in set(map(Path, stale)) - set(written):
                (target / name).unlink(missing_ok=True)
    finally:
        if is_new and target.is_dir() and not any(target.iterdir()):
            target.rmdir()


def check_table_path(path: str | Path, *, inputs: Sequence[str | Path] = ()) -> None:
    """Refuse an ending that cannot be written, or one of the `inputs`, before the work is done."""
    if Path(path).exists() and any(Path(source).exists() and Path(source).samefile(path) for source in inputs):
        raise InputError(f"{path} is the input, which would be lost; choose another output path.")
    if not str(path).lower().endswith(TABLE_ENDINGS):
        raise InputError(f"Cannot write a table to {path}; end its name in {', '.join(TABLE_ENDINGS)}.")


def write_table(table: pl.DataFrame, path: str | Path, *, private: bool = False) -> None:
    """Write in the format that the name's ending says."""
    check_table_path(path)
    name = str(path).lower()
    with replacing(path, private=private) as draft:
        if name.endswith(".parquet"):
            table.write_parquet(draft)
        elif name.endswith(".jsonl"):
            table.write_ndjson(draft)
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
    _as_inert_text(table).write_csv(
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


def _as_inert_text(table: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet runs a cell that starts like a formula; a leading apostrophe keeps it text."""

    def inert(text: pl.Expr) -> pl.Expr:
        is_formula = text.str.contains(r"^\s*[=+\-@]|^[\t\r]") & ~text.str.contains(r"^-\d+(\.\d+)?$")
        return pl.when(is_formula).then("'" + text).otherwise(text)

    texts = [name for name, dtype in table.schema.items() if dtype in (pl.String, pl.Categorical, pl.Enum)]
    safe = table.with_columns(inert(pl.nth(table.get_column_index(name)).cast(pl.String)).alias(name) for name in texts)
    safe.columns = pl.DataFrame({"name": table.columns}).select(inert(pl.col("name"))).to_series().to_list()
    return safe
