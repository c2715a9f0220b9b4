"""A library's failure to read a file, in words that name the file and the fix."""

import csv
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from citycast.errors import InputError

_FAILURES = (pl.exceptions.PolarsError, OSError, EOFError, ValueError, csv.Error, zipfile.BadZipFile, zlib.error)


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except NotImplementedError as error:
        raise InputError(f"{name} cannot be read ({error}); unzip it, or save it as CSV or Parquet.") from error
    except _FAILURES as error:
        cause = str(error).strip().splitlines()[0][:200] if str(error).strip() else type(error).__name__
        if isinstance(error, UnicodeError) or "utf-8" in cause.lower() or "utf8" in cause.lower():
            raise InputError(f"{name} mixes encodings, or is damaged ({cause}); save it as CSV UTF-8.") from error
        raise InputError(f"{name} cannot be read ({cause}); check that it is whole, or save it again.") from error
