"""A library's failure to read a file, in words that name the file and the fix."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from citycast.errors import InputError


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (pl.exceptions.PolarsError, OSError, EOFError, ValueError, csv.Error) as error:
        cause = str(error).strip().splitlines()[0][:200] if str(error).strip() else type(error).__name__
        if isinstance(error, UnicodeError) or "utf-8" in cause.lower() or "utf8" in cause.lower():
            raise InputError(f"{name} is not UTF-8 text; save it as CSV UTF-8, xlsx or Parquet.") from error
        raise InputError(f"{name} cannot be read ({cause}); check that it is whole, or save it again.") from error
