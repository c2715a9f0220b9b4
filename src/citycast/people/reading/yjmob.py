"""The adapter for YJMob100K's `uid,d,t,x,y`, in which the rows to forecast are marked 999."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import polars as pl

from citycast.arrays import Array
from citycast.messages import log
from citycast.people.reading.adapters import Start
from citycast.tables.columns import find_columns
from citycast.tables.summary import Summary
from citycast.tables.table import Table

ROLES: dict[str, tuple[str, ...]] = dict.fromkeys(("uid", "d", "t", "x", "y"), ())
DAY_ZERO = datetime(2000, 1, 2)
"""The data set hides its dates. Its first day is a Sunday, and so is this."""
MORNING = (13, 16)
"""The half-hours from 06:30 to 08:30."""
ROWS_JUDGED = 2_000_000
CELL_M = 500
SLOT_MINUTES = 30
SLOTS = 1440 // SLOT_MINUTES
MARK = 999


@dataclass(frozen=True)
class Yjmob:
    sunday: int = 0
    """The number that the file gives its first Sunday: 0, or 1 in the releases that count days from 1."""
    kind = "YJMob's layout"

    def saved_rows(self, table: Table, summary: Summary) -> pl.DataFrame:
        """`person`, `d` counted from the Sunday, `t`, `x`, `y`."""
        found = find_columns(table.columns, ROLES)
        schema = table.frame.collect_schema()

        def whole(role: str) -> pl.Expr:
            # Narrow numbers as they stream in take a third of the memory.
            column = pl.nth(table.columns.index(found[role]))
            if schema[found[role]] == pl.String:
                column = column.str.strip_chars().str.strip_suffix(".0")
            return column.cast(pl.Int16, strict=False)

        person = pl.nth(table.columns.index(found["uid"])).cast(pl.String).cast(pl.Categorical)
        numbers = {role: whole(role) for role in "dtxy"} | {"d": whole("d") - self.sunday}
        rows = table.read({"person": person, **numbers}, summary)
        summary.columns.update(found)
        return rows

    def pings(self, rows: pl.DataFrame, summary: Summary) -> tuple[pl.DataFrame, "Submission"]:
        """Planar pings at the centres of the 500 m cells."""
        slot = pl.when(pl.col("t").is_between(0, SLOTS - 1)).then("t").cast(pl.Int64)
        time = DAY_ZERO + pl.duration(minutes=pl.col("d").cast(pl.Int64) * 1440 + slot * SLOT_MINUTES)
        is_marked = ((pl.col("x") == MARK) | (pl.col("y") == MARK)).fill_null(False)
        marked = rows.filter(is_marked).select(pl.col("person").cast(pl.String), time=time)
        summary.drop(f"marked {MARK}, the cells to forecast", len(marked))
        metres = (pl.col("x", "y").cast(pl.Float64) - 0.5) * CELL_M
        pings = rows.lazy().filter(~is_marked).select("person", metres, time=time).collect(engine="streaming")
        return pings, Submission(self.sunday, marked)


@dataclass(frozen=True)
class Submission:
    """The exporter: an answer to the data set's challenges."""

    sunday: int
    marked: pl.DataFrame
    """`person`, `time`."""
    file_name = "forecast_yjmob.csv"

    @property
    def rows_asked(self) -> int:
        return len(self.marked)

    def of(self, people: pl.Series) -> Self:
        return replace(self, marked=self.marked.filter(pl.col("person").is_in(people.implode())))

    def start(self, people: pl.Series, last_seen: Array) -> Start | None:
        times = self.marked["time"].drop_nulls().to_physical().to_numpy()
        if not len(times):
            return None
        is_marked = people.is_in(self.marked["person"].unique().implode()).to_numpy()
        return Start(int(times.min()), int(last_seen[is_marked].max(initial=0)))

    def rows(self, best: pl.DataFrame, slot_minutes: int, *, only_asked: bool) -> pl.DataFrame:
        asked = self.marked if only_asked else _every_half_hour(best, slot_minutes)
        slots = asked.with_columns(slot=pl.col("time").dt.truncate(f"{slot_minutes}m"))
        rows = slots.join(best.rename({"time": "slot"}), on=["person", "slot"], maintain_order="left")
        half_hours = (pl.col("time") - DAY_ZERO).dt.total_minutes() // SLOT_MINUTES
        return rows.select(
            pl.col("person").alias("uid"),
            (half_hours // SLOTS + self.sunday).alias("d"),
            (half_hours % SLOTS).alias("t"),
            (pl.col("x", "y") // CELL_M).cast(pl.Int64) + 1,
        )

    def announce_left_out(self, rows: int) -> None:
        if rows > 0:
            log.warning("Rows marked 999 outside the forecast's people or days (see --days) are left out: %d", rows)


def adapter_for(tables: Sequence[Table]) -> Yjmob | None:
    """None where any of the tables has another layout."""
    if all(len(find_columns(table.columns, ROLES)) == len(ROLES) for table in tables):
        return Yjmob(_first_sunday(tables[0]))
    return None


def _first_sunday(table: Table) -> int:
    """An extract may lack day 0 however it counts. Then the morning peak tells: day 1 is a Monday, or 6 a Friday."""
    rows = Yjmob().saved_rows(replace(table, frame=table.frame.head(ROWS_JUDGED)), Summary()).drop_nulls(["d", "t"])
    if rows.is_empty() or (rows["d"] == 0).any():
        return 0
    mornings = dict(rows.group_by(pl.col("d") % 7).agg(pl.col("t").is_between(*MORNING).mean()).rows())
    first, sixth = mornings.get(1), mornings.get(6)
    return int(rows["d"].min() == 1 if first is None or sixth is None or first == sixth else first < sixth)


def _every_half_hour(best: pl.DataFrame, slot_minutes: int) -> pl.DataFrame:
    end = pl.col("time").max() + pl.duration(minutes=slot_minutes)
    times = best.select(time=pl.datetime_range(pl.col("time").min(), end, f"{SLOT_MINUTES}m", closed="left"))
    return best.select(pl.col("person").unique(maintain_order=True)).join(
        times, how="cross", maintain_order="left_right"
    )
