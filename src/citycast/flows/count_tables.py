"""The door for tables of counts, long (a row for each area and time) or wide (a column for each area)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from citycast.errors import InputError
from citycast.flows import areas
from citycast.tables.columns import find_columns, listed, missing_column, plain
from citycast.tables.row_times import TIME_ROLES, parsed_times
from citycast.tables.sources import Table
from citycast.tables.summary import Summary
from citycast.tables.values import BLANKS, parse_counts, parse_ids, trimmed

ROLES = {
    "area": (*areas.ID_NAMES, *areas.NAME_NAMES, "id", "name"),
    **TIME_ROLES,
    "time": (*TIME_ROLES["time"], "start_time", "start"),
    **{role: areas.ROLES[role] for role in ("name", "lat", "lon", "description")},
}
TARGETS = ("y", "target")
"""In Nixtla's and Chronos's tables, the other columns are covariates."""
_NOT_COUNTS = (
    "id index unnamed0 column1 objectid year month mdate day weekday dayofweek week quarter minute holiday isholiday "
    "weekend isweekend temperature temp humidity precipitation rain windspeed"
)
NOT_COUNTS = frozenset(_NOT_COUNTS.split())
NOT_FEATURES = ("x", "low", "high", "capacity", "direction")
"""In a wide table these may well name areas."""
TOTALS = ("total", "grandtotal", "sum")
WIDE_FEATURE = "count"
SAMPLED_ROWS = 200
_ABOUT = ("name", "lat", "lon", "description")
# Sets the users' names of features apart from ours for the other columns.
_MARK = "#"


@dataclass(frozen=True)
class CountRows:
    ids: pl.Series
    times: pl.Series
    counts: pl.DataFrame
    """A column of numbers for each feature."""
    about: pl.DataFrame | None = None
    """What the table says of its areas."""


def holds_counts(table: Table, named: Mapping[str, str] | None, features: Sequence[str] | None) -> bool:
    """Rows with a position but no area, or with nothing that could be a count, are point events."""
    found = find_columns(table.columns, ROLES, {role: name for role, name in (named or {}).items() if role in ROLES})
    has_position = {"lat", "lon"} <= found.keys() or {"x", "y"} <= set(map(plain, table.columns))
    if has_position and plain(found.get("area", "id")) == "id":
        return bool(features) or any(plain(name) in (*TARGETS[1:], "count", "value") for name in table.columns)
    return bool(_count_columns(table, found, features))


def read_count_rows(
    tables: Sequence[Table],
    named: Mapping[str, str] | None,
    features: Sequence[str] | None,
    date_format: str | None,
    summary: Summary,
) -> CountRows:
    spellings: dict[str, str] = {}
    parts = [_chosen(table, named, features, spellings, summary) for table in tables]
    if len({"area" in part.columns for part in parts}) > 1:
        raise InputError(f"Of {summary.source}, some have an area column and some do not; give one layout.")
    times = parsed_times(parts, ("time",), date_format, summary, of_steps=True)["time"]
    counts = pl.concat([_counts(part) for part in parts], how="diagonal_relaxed")
    counts = _without_spare_columns(counts, is_wide="area" not in parts[0].columns, summary=summary)
    if "area" not in parts[0].columns:
        summary.kind = "counts, a column for each area"
        column, row = np.divmod(np.arange(counts.width * len(counts), dtype=np.uint32), max(len(counts), 1))
        ids = pl.Series(counts.columns, dtype=pl.Enum(counts.columns)).gather(column)
        stacked = pl.concat([values.cast(pl.Float32) for values in counts], rechunk=True)
        return CountRows(ids, times.gather(row), stacked.to_frame(WIDE_FEATURE))

    summary.kind = "counts"
    about = [
        areas.parsed_areas(part.select("area", *told).unique("area", keep="last"))
        for part in parts
        if (told := [role for role in _ABOUT if role in part.columns])
    ]
    ids = parts[0]["area"] if len(parts) == 1 else pl.concat([parse_ids(part["area"]) for part in parts])
    return CountRows(ids, times, counts, pl.concat(about, how="diagonal") if about else None)


def _chosen(
    table: Table,
    named: Mapping[str, str] | None,
    features: Sequence[str] | None,
    spellings: dict[str, str],
    summary: Summary,
) -> pl.DataFrame:
    """`spellings` remembers each feature's first name, for later files that write it in another case."""
    found = find_columns(table.columns, ROLES, named)
    if not found.keys() & {"time", "date"}:
        # pandas saves its index without a name.
        if plain(table.columns[0]) not in ("column1", "unnamed0", "index", ""):
            raise missing_column("time", table.columns, table.name)
        found["time"] = table.columns[0]
    if not (counted := _count_columns(table, found, features)):
        raise InputError(
            f"{table.name} has no counts among {listed(table.columns)}; name them with features (--feature)."
        )
    if "area" not in found:
        _refuse_unnamed_areas(table, found)
    schema = table.frame.collect_schema()
    chosen: dict[str, str | pl.Expr] = dict(found)
    for role in ("area", "time"):
        if role in found and schema[found[role]] == pl.String:
            chosen[role] = areas.as_categories(pl.nth(table.columns.index(found[role])))
    positions = {name: position for position, name in enumerate(table.columns)}
    for name in counted:
        ours = spellings.setdefault(plain(name) if "area" in found else name, name)
        chosen[_MARK + (name if _MARK + ours in chosen else ours)] = pl.nth(positions[name])
    summary.columns |= found
    return table.read(chosen, summary)


def _count_columns(table: Table, found: Mapping[str, str], features: Sequence[str] | None) -> list[str]:
    if features:
        return list(
            find_columns(table.columns, dict.fromkeys(features, ()), {name: name for name in features}).values()
        )
    others = [name for name in table.columns if name not in found.values() and plain(name) not in NOT_COUNTS]
    if "area" in found:
        others = [name for name in others if plain(name) not in NOT_FEATURES]
        others = [name for name in others if not name.lower().endswith((" id", "_id", "_code", " code"))]
        if {"x", "y"} <= set(map(plain, table.columns)):
            others = [name for name in others if plain(name) != "y"]
        others = [name for name in others if plain(name) in TARGETS] or others
    schema = table.frame.collect_schema()
    if texts := {name: name for name in others if schema[name] == pl.String}:
        sample = _head(table, SAMPLED_ROWS, texts)
        texts = {name: name for name in texts if _looks_numeric(sample[name])}
    return [name for name in others if name in texts or schema[name].is_numeric()]


def _looks_numeric(text: pl.Series) -> bool:
    filled = trimmed(text).drop_nulls()
    filled = filled.filter(~filled.str.to_lowercase().is_in(BLANKS))
    is_number = filled.str.normalize("NFKC").str.contains(r"^[-+\x{2212}]?[\d.,'\x{2019} ]*\d[.,]?([eE][-+]?\d+)?$")
    return filled.is_empty() or bool(is_number.sum() > len(filled) / 2)


def _refuse_unnamed_areas(table: Table, found: Mapping[str, str]) -> None:
    """A wide table has one row for each time. If times repeat, some column that we do not know holds the areas."""
    times = {role: found[role] for role in TIME_ROLES if role in found}
    sample = _head(table, 100_000, times)
    if sample.n_unique() < 0.6 * len(sample):
        raise missing_column("area", table.columns, table.name)


def _head(table: Table, rows: int, columns: Mapping[str, str]) -> pl.DataFrame:
    return Table(table.name, table.frame.head(rows), table.columns).read(columns, Summary())


def _counts(rows: pl.DataFrame) -> pl.DataFrame:
    columns = [column.alias(column.name.removeprefix(_MARK)) for column in rows if column.name.startswith(_MARK)]
    return pl.DataFrame(parse_counts(columns))


def _without_spare_columns(counts: pl.DataFrame, *, is_wide: bool, summary: Summary) -> pl.DataFrame:
    """A blank column is no feature, and neither an unnamed one nor the total is an area."""
    if is_wide:
        spare = [c.name for c in counts if plain(c.name) in TOTALS or (c.name.startswith("column ") and not c.count())]
    else:
        spare = [column.name for column in counts if not column.count()]
    if len(spare) == counts.width:
        return counts
    if told := [name for name in spare if not name.startswith("column ")]:
        summary.warn(f"Left out as {'a total' if is_wide else 'blank'}: {listed(told)}.")
    return pl.DataFrame([column for column in counts if column.name not in spare])
