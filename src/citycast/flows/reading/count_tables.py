"""The door for tables of counts, long (a row for each area and time) or wide (a column for each area)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.flows.clock import MINUTE
from citycast.flows.reading import areas
from citycast.flows.reading import column_words as said
from citycast.flows.reading.calendar_columns import hours_of_columns, require_times
from citycast.flows.reading.count_layout import CountColumns, require_area
from citycast.flows.reading.kinds import LABEL, split_rows
from citycast.tables.columns import listed, plain
from citycast.tables.positions import with_coordinates
from citycast.tables.row_times import has_no_time_of_day, parsed_times
from citycast.tables.summary import Summary
from citycast.tables.values import parse_counts, parse_ids

WIDE_FEATURE = "count"
SAMPLED_ROWS = 500
FEWEST_ROWS_FOR_A_TOTAL = 10
LARGEST_EXACT_FLOAT32 = 2**24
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
    parts: pl.DataFrame | None = None
    """Where an area has several rows for one time, `ids` name its parts, as `split_rows` gives them."""


def read_count_rows(
    layouts: Sequence[CountColumns], by: str | None, date_format: str | None, summary: Summary
) -> CountRows:
    spellings: dict[str, str] = {}
    parts = [_chosen(layout, spellings, summary) for layout in layouts]
    if len({layout.is_wide for layout in layouts}) > 1:
        raise InputError(f"Of {summary.source}, some have an area column and some do not; give one layout.")
    times = parsed_times(parts, ("time",), date_format, summary, of_steps=True)["time"]
    counts = pl.concat([_counts(part, summary) for part in parts], how="diagonal_relaxed")
    counts = _without_spare_columns(counts, is_wide=layouts[0].is_wide, summary=summary)
    if layouts[0].is_wide:
        if by:
            raise InputError(f"{summary.source} has a column for each area, and no kinds to count apart; leave by out.")
        summary.kind = "counts, a column for each area"
        column, row, stacked = _stacked(counts)
        return CountRows(
            pl.Series(counts.columns, dtype=pl.Enum(counts.columns)).gather(column), times.gather(row), stacked
        )

    summary.kind = "counts"
    about = [
        told for part, layout in zip(parts, layouts, strict=True) if (told := _about(part, layout, summary)) is not None
    ]
    keys = [part.select(name for name in part.columns if name == "area" or name.startswith(LABEL)) for part in parts]
    if len(keys) > 1:
        keys = [pl.concat([pl.DataFrame([parse_ids(column) for column in part]) for part in keys], how="diagonal")]
    labels = keys[0]
    if (hours := hours_of_columns(counts.columns)) and has_no_time_of_day(times):
        summary.uses |= dict.fromkeys(hours, "the counts of one time of day")
        column, row, counts = _stacked(counts[list(hours)])
        since_midnight = pl.Series(np.array(list(hours.values()))[column] * MINUTE).cast(pl.Duration("us"))
        labels, times = labels[row], times.gather(row) + since_midnight
    ids, split = split_rows(labels, times, layouts[0], by, summary)
    return CountRows(ids, times, counts, pl.concat(about, how="diagonal") if about else None, split)


def _chosen(layout: CountColumns, spellings: dict[str, str], summary: Summary) -> pl.DataFrame:
    """`spellings` remembers each feature's first name, for later files that write it in another case."""
    table = layout.table
    require_times(table, layout.time_roles)
    if layout.is_wide:
        require_area(layout)
    if not layout.counts:
        raise InputError(
            f"{table.name} has no counts among {listed(table.columns)}; name them with features (--feature)."
        )
    found = {**layout.roles, **layout.time_roles, **layout.position_roles}
    column = {name: pl.nth(position) for position, name in enumerate(table.columns)}
    chosen: dict[str, str | pl.Expr] = {role: name for role, name in found.items() if role != "kind"}
    for role in ("area", "time"):
        if role in found and table.sample[found[role]].dtype == pl.String:
            chosen[role] = areas.as_categories(column[found[role]])
    if not layout.is_wide:
        if "area" not in found:
            chosen["area"] = pl.concat_str([column[name] for name in layout.position_roles.values()], separator=", ")
        for name in [*(found[role] for role in ("kind", "name") if role in found), *layout.labels]:
            chosen[LABEL + name] = areas.as_categories(column[name])
    for name in layout.counts:
        ours = spellings.setdefault(name if layout.is_wide else plain(name), name)
        chosen[_MARK + (name if _MARK + ours in chosen else ours)] = column[name]
    summary.add(layout.summary)
    summary.columns |= found
    summary.uses |= dict.fromkeys(layout.counts, "an area's counts" if layout.is_wide else "counts")
    summary.reasons |= layout.reasons
    return table.read(chosen, summary)


def _about(rows: pl.DataFrame, layout: CountColumns, summary: Summary) -> pl.DataFrame | None:
    if not (told := [role for role in areas.ROLES if role in rows.columns and role != "area"]):
        return None
    latest = rows.select("area", *told).unique("area", keep="last")
    return areas.parsed_areas(with_coordinates(latest, layout.table, summary, keeps_metres=False), summary)


def _counts(rows: pl.DataFrame, summary: Summary) -> pl.DataFrame:
    columns = [column.alias(column.name.removeprefix(_MARK)) for column in rows if column.name.startswith(_MARK)]
    return pl.DataFrame(parse_counts(columns, summary))


def _stacked(counts: pl.DataFrame) -> tuple[Array, Array, pl.DataFrame]:
    """Each value's column and row, and all the values as one feature."""
    column, row = np.divmod(np.arange(counts.width * len(counts), dtype=np.uint32), max(len(counts), 1))
    is_small = (counts.max().cast(pl.Float64).fill_null(0).fill_nan(0).to_numpy() < LARGEST_EXACT_FLOAT32).all()
    stacked = pl.concat([values.cast(pl.Float32 if is_small else pl.Float64) for values in counts], rechunk=True)
    return column, row, stacked.to_frame(WIDE_FEATURE)


def _without_spare_columns(counts: pl.DataFrame, *, is_wide: bool, summary: Summary) -> pl.DataFrame:
    """A blank column is no feature, and neither an unnamed one nor a total is an area."""
    if is_wide:
        spare = {
            c.name for c in counts if plain(c.name) in said.SUMS or (c.name.startswith("column ") and not c.count())
        }
        spare |= _sums_of_others(counts[[name for name in counts.columns if name not in spare]])
    else:
        spare = {column.name for column in counts if not column.count()}
    if len(spare) == counts.width:
        return counts
    reason = "a total" if is_wide else "blank"
    if told := [name for name in counts.columns if name in spare and not name.startswith("column ")]:
        summary.warn(f"Left out as {reason}: {listed(told)}.")
    summary.uses = {name: use for name, use in summary.uses.items() if name not in spare}
    summary.reasons |= dict.fromkeys(told, reason)
    return pl.DataFrame([column for column in counts if column.name not in spare])


def _sums_of_others(counts: pl.DataFrame) -> set[str]:
    """The columns that add up their neighbours to the left or right, or all the others."""
    if counts.width < 3:
        return set()
    values = np.nan_to_num(counts.gather_every(max(len(counts) // SAMPLED_ROWS, 1)).to_numpy().astype(float)).clip(0)
    sums = values.sum(0)
    before, totals = np.append(0, sums.cumsum()), set()

    def adds_up(column: int, parts: Array) -> bool:
        own, parts = values[:, column], parts[sums[parts] > 0]
        is_telling = len(parts) > 1 and np.count_nonzero(own) >= FEWEST_ROWS_FOR_A_TOTAL and np.ptp(own) > 0
        return bool(is_telling and np.isclose(values[:, parts].sum(1), own).mean() > 0.95)

    firsts, stops = np.searchsorted(before, before[:-1] - sums - 0.5), np.searchsorted(before, before[1:] + sums - 0.5)
    for column, (first, stop) in enumerate(zip(firsts, stops.clip(0, len(sums)), strict=True)):
        for start, end in ((first, column), (column + 1, stop)):
            if abs(before[end] - before[start] - sums[column]) < 0.5 and adds_up(column, np.arange(start, end)):
                totals.add(column)
    rest = np.setdiff1d(np.arange(len(sums)), list(totals))
    if adds_up(largest := rest[sums[rest].argmax()], rest[rest != largest]):
        totals.add(largest)
    return {counts.columns[column] for column in totals}
