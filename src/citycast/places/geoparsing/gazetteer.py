"""A gazetteer as two sorted Arrow tables, which open at once from disk and are searched by bisection."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from citycast.arrays import Array
from citycast.places.encoder.neighbours import metres_from
from citycast.places.geoparsing.spellings import Match, keys_of, other_spellings

CELLS_A_DEGREE = 4
CELLS_A_ROW = 360 * CELLS_A_DEGREE + 2
LEVELS = ("country", "admin1", "admin2")
WELL_KNOWN_POPULATION = 100_000


class Kind(IntEnum):
    CONTINENT = 0
    COUNTRY = 1
    ADMIN1 = 2
    ADMIN2 = 3
    CAPITAL = 4
    ADMIN1_SEAT = 5
    ADMIN2_SEAT = 6
    TOWN = 7
    MINOR = 8
    """Parts of towns, lower divisions, landforms, buildings and venues."""


class Candidates(NamedTuple):
    """Rows of the gazetteer, the most populous first, and the `Match` that led to each."""

    rows: Array
    matches: Array


@dataclass(frozen=True, eq=False)
class Gazetteer:
    entries: pa.Table
    """By `cell`. `lat` and `lon` may be NaN; `y` and `x` then hold those of the region around the entry. Each of
    `LEVELS` is a number for the region, 0 if unknown, and `<level>_row` is its own entry, or -1."""
    keys: pa.Table
    """`key`, `row`, `match`, by key."""
    is_own: bool
    """A plain table of names, with nothing to say which namesake is likelier. Texts are searched for its names."""

    def __len__(self) -> int:
        return int(self.entries.num_rows)

    def __getitem__(self, column: str) -> Array:
        return self._columns[column]

    @cached_property
    def _columns(self) -> dict[str, Array]:
        columns = ((table, field) for table in (self.entries, self.keys) for field in table.schema)
        return {field.name: _numbers(table, field.name) for table, field in columns if field.type != pa.large_string()}

    def __reduce__(self) -> tuple[type, tuple[pa.Table, pa.Table, bool]]:
        return type(self), (self.entries, self.keys, self.is_own)

    def text(self, column: str, rows: Array) -> list[str | None]:
        """None for the row -1."""
        texts = self.entries[column].chunk(0)
        return [texts[row].as_py() if row >= 0 else None for row in rows.tolist()]

    def rows_of(self, geonameids: pl.Series) -> Array:
        """-1 for an id that it does not hold."""
        return geonameids.replace_strict(self["geonameid"], np.arange(len(self)), default=-1).to_numpy()

    def find(self, names: pl.Series) -> pl.DataFrame:
        """`number` (of the name), `row` and `match`, for every entry that goes by one of the names."""
        wanted = names.to_frame().select(keys_of(pl.first())).to_series().to_numpy()
        firsts, stops = (np.searchsorted(self["key"], wanted, side) for side in ("left", "right"))
        numbers = np.repeat(np.arange(len(wanted)), stops - firsts)
        at = np.arange(len(numbers)) + (stops - np.cumsum(stops - firsts))[numbers]
        return pl.DataFrame({"number": numbers, **{name: self[name][at] for name in ("row", "match")}})

    def candidates(self, phrases: Iterable[str]) -> dict[str, Candidates]:
        distinct = list(dict.fromkeys(phrases))
        spellings = pl.DataFrame(
            [
                (number, spelling, int(way))
                for number, phrase in enumerate(distinct)
                for spelling, way in [(phrase, Match.OWN), *(() if self.is_own else other_spellings(phrase))]
            ],
            {"phrase": pl.Int64, "spelling": pl.String, "way": pl.UInt8},
            orient="row",
        )
        found = self.find(spellings["spelling"])
        rows = found["row"].to_numpy()
        found = found.hstack(spellings[found["number"]]).with_columns(
            population=self["population"][rows], kind=self["kind"][rows]
        )
        way, match = pl.col("way"), pl.col("match")
        is_well_known = (pl.col("population") >= WELL_KNOWN_POPULATION) | (pl.col("kind") <= Kind.ADMIN1)
        is_plausible = (
            (way == Match.OWN)
            | ((way == Match.TRIMMED) & match.is_in([Match.OWN, Match.BARE]))
            | ((is_well_known | (way == Match.PART)) & (match == Match.OWN))
            | ((pl.col("kind") == Kind.COUNTRY) & (way != Match.STEM))
        )
        # "Guernsey County" is not Guernsey where a county has that very name.
        is_named_region = (way == Match.OWN) & (match == Match.OWN) & (pl.col("kind") <= Kind.ADMIN2)
        is_needless = (way == Match.TRIMMED) & is_named_region.any().over("phrase")
        found = found.filter(is_plausible & ~is_needless).with_columns(
            match=pl.when(way == Match.OWN).then(match).otherwise(way),
            length=pl.when(way == Match.PART).then(pl.col("spelling").str.len_chars()).otherwise(1000),
        )
        found = (
            found.filter(pl.col("length") == pl.col("length").max().over("phrase"))
            .group_by("phrase", "row", "population")
            # An alias says more than an alternate name does: every small town has a three-letter one.
            .agg(pl.when((match == Match.ALIAS).any()).then(int(Match.ALIAS)).otherwise(match.min()).alias("match"))
            .sort("phrase", -pl.col("population"), "row")
        )
        edges = np.searchsorted(found["phrase"].to_numpy(), np.arange(len(distinct) + 1))
        rows, matches = found["row"].to_numpy().astype(np.int64), found["match"].to_numpy()
        return {p: Candidates(rows[a:b], matches[a:b]) for p, a, b in zip(distinct, edges, edges[1:], strict=False)}

    def regions(self, row: int) -> list[int]:
        """The entries that hold this one, the smallest first."""
        return [found for level in LEVELS[::-1] if (found := int(self[f"{level}_row"][row])) not in (-1, row)]

    def nearest(self, row: int, count: int) -> list[int]:
        """Towns, or an own table's places, in the cells around the entry, without its namesakes."""
        if (cell := int(self["cell"][row])) < 0 or self["kind"][row] <= Kind.ADMIN1:
            return []
        middles = cell + CELLS_A_ROW * np.arange(-1, 2)
        edges = np.searchsorted(self["cell"], np.column_stack([middles - 1, middles + 2]).astype(np.int32))
        rows = np.concatenate([np.arange(first, stop) for first, stop in edges])
        if not self.is_own:
            rows = rows[(self["kind"][rows] > Kind.ADMIN2) & (self["kind"][rows] < Kind.MINOR)]
        rows = rows[np.argsort(np.hypot(*self.offsets(row, rows).T), kind="stable")[: 2 * count + 1]]
        own, *names = self.text("name", np.append(row, rows))
        return [int(other) for other, name in zip(rows, names, strict=True) if name != own][:count]

    def offsets(self, row: int, others: Array) -> Array:
        return metres_from(self["x"][row], self["y"][row], self["x"][others], self["y"][others], True)


def _numbers(table: pa.Table, column: str) -> Array:
    """In place. Arrow's own `to_numpy` first imports pandas where it is installed, which takes a second."""
    return np.asarray(pl.Series(table[column].chunk(0)).to_numpy())
