"""A table as it would be read as counts, and whether its rows behave as counts do or as events."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from citycast.errors import InputError
from citycast.flows.clock import MINUTE, SHORTEST_STEP_MINUTES, wall_microseconds
from citycast.flows.reading import column_words as said
from citycast.tables.columns import missing_column, plain
from citycast.tables.row_times import parsed_times
from citycast.tables.summary import Summary
from citycast.tables.table import Table

MOST_COLUMNS_TO_JUDGE = 200
"""Past this many, the columns are areas, and only their names are looked at."""
FEWEST_ROWS_TO_JUDGE = 20
NEARLY_ALL, MOST, SOME = 0.9, 0.6, 0.2


@dataclass
class CountColumns:
    """A table as it would be read as counts. Without an `area` among the `roles`, each of `counts` is an area."""

    table: Table
    roles: dict[str, str]
    time_roles: dict[str, str]
    position_roles: dict[str, str] = field(default_factory=dict)
    counts: list[str] = field(default_factory=list)
    numbers: list[str] = field(default_factory=list)
    """Every column of numbers that has no role."""
    labels: list[str] = field(default_factory=list)
    """Columns of text or ids that have no role, and may tell an area's rows of one time apart."""
    reasons: dict[str, str] = field(default_factory=dict)
    summary: Summary = field(default_factory=Summary)

    @property
    def is_wide(self) -> bool:
        return "area" not in self.roles and not self.position_roles

    @cached_property
    def times(self) -> pl.Series:
        """Of the first rows; empty where they cannot be read. Any order of day and month will do to judge them."""
        rows = pl.DataFrame({role: self.table.sample[name] for role, name in self.time_roles.items()})
        for date_format in (None, "%d/%m/%Y") if len(rows) else ():
            try:
                return parsed_times([rows], ("time",), date_format, Summary())["time"]
            except InputError:
                continue
        return pl.Series("time", [], pl.Datetime("us"))

    def lies_on_steps(self, minutes: int = SHORTEST_STEP_MINUTES) -> bool:
        rests = (wall_microseconds(self.times.drop_nulls()) + MINUTE // 2) // MINUTE % minutes
        return bool(np.bincount(rests, minlength=1).max() >= NEARLY_ALL * len(rests))

    @cached_property
    def is_panel(self) -> bool:
        """Whether most areas have one row at most times, as counters do and events do not."""
        where = [self.roles["area"]] if "area" in self.roles else list(self.position_roles.values())
        sample, times = self.table.sample, list(self.time_roles.values())
        if len(sample) < FEWEST_ROWS_TO_JUDGE or not times or not self.lies_on_steps():
            return False
        kinds = [name for name in self.labels if said.has(name, said.KIND)]
        repeated = [[name] for name in self.labels if sample[name].n_unique() < len(sample) / 2]
        for parts in ([], kinds, *repeated):
            series = list(dict.fromkeys(where + parts))
            cells = (sample[series].n_unique() if series else 1) * sample[times].n_unique()
            distinct = sample[list(dict.fromkeys(times + series))].n_unique()
            # Events that filled so many of the cells would now and then share one.
            if distinct >= max(NEARLY_ALL * len(sample), (SOME if distinct == len(sample) else MOST) * cells):
                return True
        return False

    @cached_property
    def is_regular(self) -> bool:
        """On steps, or read at about even intervals, as car parks are. Events come at random."""
        if self.lies_on_steps():
            return True
        area = self.table.sample[self.roles["area"]] if "area" in self.roles else 0
        rows = self.times.to_physical().to_frame("time").with_columns(area=area).sort("time")
        gaps = rows.select(pl.col("time").diff().over("area")).to_series().drop_nulls().to_numpy()
        return len(gaps) >= FEWEST_ROWS_TO_JUDGE and np.ptp(np.quantile(gaps, [0.25, 0.75])) < np.median(gaps) / 2

    def has_scattered_positions(self) -> bool:
        """Counters stay where they are."""
        rows, axes = self.table.sample, list(self.position_roles.values())
        if not axes or len(rows) < FEWEST_ROWS_TO_JUDGE or rows[axes[0]].dtype.is_nested():
            return False
        if "area" in self.roles and plain(self.roles["area"]) != "id":
            return rows[axes].n_unique() > 3 * rows[self.roles["area"]].n_unique()
        return rows[axes].n_unique() > len(rows) / 2 and rows[list(self.time_roles.values())].n_unique() > 2

    def totals(self) -> list[str]:
        """The columns which show that rows are totals, and not single events."""
        sure = [name for name in self.counts if said.names_totals(name) and not is_always_one(self.table, name)]
        if sure or not self.numbers or not self.is_regular or self.has_scattered_positions():
            return sure
        amounts = [name for name in self.counts if said.names_amount(name) and not is_always_one(self.table, name)]
        return amounts or (self.counts or self.numbers if self.is_panel else [])

    def holds_counts(self) -> bool:
        if self.totals():
            return True
        single = said.RECORD - {"record", "unique"}
        if any(said.is_id(name) and said.has(name, single) for name in self.labels):
            return False
        is_keyed = not self.position_roles or plain(self.roles.get("area", "id")) != "id"
        return bool(self.counts) and is_keyed and self.is_regular and not self.has_scattered_positions()


def require_area(columns: CountColumns) -> None:
    """A wide table has one row for each time. If times repeat, some column that we do not know holds the areas."""
    rows = columns.table.frame.head(100_000).select(columns_at(columns.table, columns.time_roles.values())).collect()
    if columns.is_wide and rows.n_unique() < MOST * len(rows):
        raise missing_column("area", columns.table.columns, columns.table.name)


def is_always_one(table: Table, name: str) -> bool:
    """Exports of events often carry such a column, for a spreadsheet to add up."""
    is_one = columns_at(table, [name])[0].cast(pl.String).str.contains(r"^1(\.0+)?$").all()
    return all(rows.select(is_one).collect().item() for rows in (table.sample.lazy(), table.frame))


def columns_at(table: Table, names: Iterable[str]) -> list[pl.Expr]:
    return [pl.nth(table.columns.index(name)) for name in dict.fromkeys(names)]
