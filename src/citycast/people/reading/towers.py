"""The positions of the towers that call records name."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from citycast.errors import InputError
from citycast.tables.columns import Roles, find_columns, listed, plain, usual_names
from citycast.tables.positions import (
    POSITION_ROLES,
    missing_position,
    parsed_coordinates,
    position_columns,
    with_coordinates,
)
from citycast.tables.sources import Source, describe, open_tables
from citycast.tables.summary import Summary
from citycast.tables.values import check_unrounded, parse_ids

UNKNOWN_TOWER = "a tower that the table of towers lacks, or spells another way"
_KINDS = ("cell", "tower", "antenna", "site", "bts", "base_station", "location", "station")
TOWER_ROLES: Roles = {
    "tower": (*(f"{kind}_id" for kind in _KINDS), *_KINDS, "cgi", "ecgi", "eci", "cid", "ci"),
    "lac": ("tac", "location_area", "lac_id"),
}
"""A cell's id may be unique only within its location area."""
_OWN_ROLES = {
    "tower": (*TOWER_ROLES["tower"], "id"),
    # OpenCelliD calls the location area `area`.
    "lac": (*TOWER_ROLES["lac"], "area"),
    **POSITION_ROLES,
}


@dataclass(frozen=True)
class Towers:
    source: str
    table: pl.DataFrame
    """`tower`, perhaps `lac`, and the position."""

    def placed(self, rows: pl.DataFrame, summary: Summary) -> pl.DataFrame:
        """The records with their tower's position in place of its id. Those at unknown towers are dropped."""
        keys = [key for key in TOWER_ROLES if key in rows.columns and key in self.table.columns]
        known = self.table.select(*keys, pl.exclude(TOWER_ROLES)).unique()
        if len(repeated := known.filter(pl.struct(keys).is_duplicated())):
            raise InputError(
                f"In {self.source}, tower {repeated['tower'].min()!r} has several positions; give each id one, "
                "or give both tables the location area as a column lac."
            )
        rows = rows.with_columns(parse_ids(rows[key]) for key in keys)
        found = rows.join(known, on=keys, maintain_order="left")
        summary.drop(UNKNOWN_TOWER, len(rows) - len(found))
        return found.drop(TOWER_ROLES, strict=False)


def read_towers(source: Source, named: Mapping[str, str] | None) -> Towers:
    """`named` are the user's names for the records' columns; the towers' own may be called the same."""
    tables, summary, parts = open_tables(source, usual_names(_OWN_ROLES, named)), Summary(kind="towers"), []
    for table in tables:
        own = {
            r: name for r, name in (named or {}).items() if r in _OWN_ROLES and plain(name) in map(plain, table.columns)
        }
        found = find_columns(table.columns, _OWN_ROLES, own)
        if "tower" not in found:
            raise InputError(f"{table.name} has no ids among {listed(table.columns)}; call their column 'tower'.")
        if not (position := position_columns(table, found, own, summary)):
            raise missing_position(table, found)
        keys = {key: found[key] for key in TOWER_ROLES if key in found}
        rows = with_coordinates(table.read(keys | position, summary), table, summary)
        parts.append(pl.DataFrame({key: parse_ids(rows[key]) for key in keys} | parsed_coordinates(rows, summary)))
    towers = pl.concat(parts, how="diagonal")
    check_unrounded(towers["tower"].unique(), summary.columns["tower"])
    summary.source, summary.time_zone = describe(tables), "none"
    summary.announce()
    return Towers(summary.source, towers)
