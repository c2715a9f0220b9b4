"""One file or frame under its header, not yet read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import polars as pl

from citycast.errors import InputError
from citycast.tables.columns import plain
from citycast.tables.failures import explained
from citycast.tables.files import File
from citycast.tables.formats import Contents
from citycast.tables.formats.delimited import OVERFLOW
from citycast.tables.remote import PARQUET_ENDINGS, RemoteFile
from citycast.tables.summary import Summary

SAMPLED_ROWS = 5000
UTC_ROLE = "time zone"
_ZONE_NAMES = ("timezone", "tz", "zeitzone", "timezonename")
_IS_BLANK = " is blank"


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.LazyFrame
    columns: list[str]
    geometry: str | None = None
    crs: Any = None
    notes: Sequence[str] = ()
    """These three are as in `Contents`."""
    file: File | RemoteFile | None = None
    first_row: int = 0
    """Where this is a piece of a text file."""

    @classmethod
    def of(cls, contents: Contents, file: File | RemoteFile | None) -> Self:
        columns = [name for name in contents.frame.collect_schema() if name != OVERFLOW]
        geometry = contents.geometry if contents.geometry in columns else None
        return cls(str(file or "the data frame"), contents.frame, columns, geometry, contents.crs, contents.notes, file)

    @cached_property
    def sample(self) -> pl.DataFrame:
        """The first rows, for judging what each column holds."""
        with explained(self.name):
            return self.frame.head(SAMPLED_ROWS).collect()[:, : len(self.columns)]

    @cached_property
    def _utc_column(self) -> dict[str, str]:
        """A column that says on every row that the times are UTC."""
        for name in self.columns:
            if plain(name) in _ZONE_NAMES and self.sample[name].dtype == pl.String and self.sample[name].count():
                is_utc = self.sample[name].str.contains(r"(?i)^\s*((etc/)?(utc|gmt)|z)\s*$").all()
                return {UTC_ROLE: name} if is_utc else {}
        return {}

    def read(self, columns: Mapping[str, str | pl.Expr], summary: Summary) -> pl.DataFrame:
        """The chosen columns under our names, without the rows that are empty in all of them."""
        positions = {name: position for position, name in enumerate(self.columns)}
        chosen = {ours: pl.nth(positions[c]) if isinstance(c, str) else c for ours, c in columns.items()}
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
        # How a data set is cut into `key=value` folders is no column that the user would miss.
        summary.header |= dict.fromkeys(n for n in self.columns if f"{n}=" not in self.name or n in columns.values())
        summary.columns |= self._utc_column
        for note in self.notes:
            summary.warn(note)
        if all(column.has_nulls() for column in rows):
            filled = rows.filter(~pl.all_horizontal(pl.all().is_null()))
            summary.drop("empty", len(rows) - len(filled))
            return filled
        return rows

    def read_whole(self, summary: Summary | None = None) -> pl.DataFrame:
        """Every column, under its own name."""
        return self.read({name: pl.nth(n) for n, name in enumerate(self.columns)}, summary or Summary())

    def read_in_place(self, columns: Mapping[str, str | pl.Expr], summary: Summary) -> pl.DataFrame:
        """As `read`, for results that point to rows by number: only a text file's or sheet's blank lines go."""
        is_text = isinstance(self.file, File) and self.file.ending not in PARQUET_ENDINGS and not self.geometry
        blanks = [
            (pl.nth(n).str.strip_chars().replace("", None) if kind == pl.String else pl.nth(n)).is_null()
            for n, kind in enumerate(self.frame.collect_schema().dtypes())
        ]
        rows = self.read({**columns, _IS_BLANK: pl.all_horizontal(blanks) if is_text else pl.lit(False)}, summary)
        is_blank = rows.drop_in_place(_IS_BLANK)
        summary.drop("empty", int(is_blank.sum()))
        return rows.filter(~is_blank)
