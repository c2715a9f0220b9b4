"""A data set with a layout of its own supplies records, a start and an exporter. Nothing else knows of its layout."""

from dataclasses import dataclass
from typing import Protocol, Self

import polars as pl

from citycast.arrays import Array
from citycast.tables.summary import Summary
from citycast.tables.table import Table


@dataclass(frozen=True)
class Start:
    """Where a source asks for its forecast to begin. Times are microseconds since 1970 on the wall clock."""

    first_asked: int
    last_seen: int
    """The last record of anyone who is asked about."""


class Exporter(Protocol):
    """Writes the forecast of some people back in the layout that their records came in."""

    @property
    def file_name(self) -> str: ...

    @property
    def rows_asked(self) -> int:
        """How many rows of these people the source left to be filled in."""
        ...

    def of(self, people: pl.Series) -> Self:
        """For those people alone."""
        ...

    def start(self, people: pl.Series, last_seen: Array) -> Start | None:
        """From each person's last record. None where nothing is asked."""
        ...

    def rows(self, best: pl.DataFrame, slot_minutes: int, *, only_asked: bool) -> pl.DataFrame:
        """`Forecast.best` in the source's layout."""
        ...

    def announce_left_out(self, rows: int) -> None:
        """Say how many of the rows that were asked for lie outside the forecast."""
        ...


class Adapter(Protocol):
    @property
    def kind(self) -> str:
        """Completes "Read 9 rows of ..."."""
        ...

    def saved_rows(self, table: Table, summary: Summary) -> pl.DataFrame:
        """The table's rows in compact form, with a column `person`."""
        ...

    def pings(self, rows: pl.DataFrame, summary: Summary) -> tuple[pl.DataFrame, Exporter]:
        """`person`, `time` and a position, from all the `saved_rows` of some people."""
        ...
