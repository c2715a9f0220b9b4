"""Which columns of a table of counts are the area, the time, the counts and their kinds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from citycast.flows.reading import areas
from citycast.flows.reading import column_words as said
from citycast.flows.reading.calendar_columns import hours_of_columns
from citycast.flows.reading.count_layout import (
    FEWEST_ROWS_TO_JUDGE,
    MOST,
    MOST_COLUMNS_TO_JUDGE,
    NEARLY_ALL,
    CountColumns,
    columns_at,
)
from citycast.tables.columns import find_columns, plain
from citycast.tables.positions import POSITION_ROLES, holds_points, position_columns
from citycast.tables.row_times import TIME_ROLES, time_columns, time_kind
from citycast.tables.table import Table
from citycast.tables.times import is_clock_only
from citycast.tables.values import BLANKS, SUPPRESSED, trimmed

ROLES = {
    "area": (*areas.ID_NAMES, *areas.NAME_NAMES, "id", "name"),
    **TIME_ROLES,
    "time": (*TIME_ROLES["time"], "start_time", "start"),
    **{role: names for role, names in areas.ROLES.items() if role != "area"},
    "kind": (),
}
TARGETS = ("y", "target")
"""In Nixtla's and Chronos's tables, the other columns are covariates."""
SAMPLED_ROWS = 200
_NUMBER = r"^[-+\x{2212}]?[\d.,'\x{2019} ]*\d[.,]?([eE][-+]?\d+)?$"


def count_columns(table: Table, named: Mapping[str, str] | None, features: Sequence[str] | None = None) -> CountColumns:
    named = named or {}
    forced = list(
        find_columns(table.columns, dict.fromkeys(features or (), ()), {n: n for n in features or ()}).values()
    )
    free = [name for name in table.columns if name not in forced or name in named.values()]
    found = find_columns(free, ROLES, named)
    if "kind" not in named:
        found.pop("kind", None)
    if not {"x", "y"} <= found.keys():
        found = {role: name for role, name in found.items() if role not in ("x", "y")}
    time_roles = time_columns(table, found)
    # pandas saves its index without a name.
    if not time_roles and plain(table.columns[0]) in ("column1", "unnamed0", "index", ""):
        time_roles = {"time": table.columns[0]}
    roles: dict[str, str] = {role: found[role] for role in ("area", "name", "description", "kind") if role in found}
    columns = CountColumns(table, roles, time_roles)
    for role in ("area", "name"):
        while role in roles and role not in named and not _could_be_areas(columns, roles[role]):
            free.remove(roles.pop(role))
            roles |= find_columns([name for name in free if name not in roles.values()], {role: ROLES[role]})
    if "area" in roles or len(table.columns) <= MOST_COLUMNS_TO_JUDGE:
        columns.position_roles = position_columns(table, found, named, columns.summary)
    taken = {*roles.values(), *time_roles.values(), *columns.position_roles.values(), *forced}
    taken |= {found[role] for role in POSITION_ROLES if role in found and columns.position_roles}
    others = [name for name in table.columns if name not in taken]
    is_number = {name: _holds_numbers(table.sample[name]) for name in others}
    columns.numbers = [name for name in others if is_number[name]]
    columns.labels = [name for name in others if _is_label(table, name, is_number[name])]
    if "area" not in roles and time_roles:
        _find_area(columns)
    if forced:
        columns.counts = forced
    else:
        _choose_counts(columns)
    columns.labels = [name for name in columns.labels if name not in columns.counts]
    return columns


def _could_be_areas(columns: CountColumns, name: str) -> bool:
    """Not coordinates or the rows' own ids; nor numbers that keep changing, as those of a counter named Station do."""
    rows = columns.table.sample
    if holds_points(rows[name]):
        return False
    if plain(name) == "id" and rows[name].n_unique() == len(rows) >= FEWEST_ROWS_TO_JUDGE:
        return columns.times.n_unique() <= 2
    if len(rows) < 3 or not columns.time_roles or not _holds_numbers(rows[name]):
        return True
    is_one_row_a_time = rows[list(columns.time_roles.values())].n_unique() >= NEARLY_ALL * len(rows)
    changes = (rows[name] != rows[name].shift()).sum()
    return not (is_one_row_a_time and changes > max(len(rows) / 10, 2) and replace(columns, roles={}).is_panel)


def _holds_numbers(sample: pl.Series) -> bool:
    if sample.dtype != pl.String:
        return sample.dtype.is_numeric()
    filled = trimmed(sample.head(SAMPLED_ROWS)).drop_nulls()
    filled = filled.filter(~filled.str.to_lowercase().is_in(BLANKS))
    is_number = filled.str.normalize("NFKC").str.contains(f"{_NUMBER}|{SUPPRESSED}")
    return filled.is_empty() or bool(is_number.sum() > len(filled) / 2)


def _is_label(table: Table, name: str, is_number: bool) -> bool:
    reason = said.why_no_count(name, may_be_a_place=False)
    if reason in ("a row's number", "weather", "calendar", "a status flag"):
        return False
    if is_number:
        own = set(said.words(name))
        is_named = said.is_id(name) or own <= said.PLACE | said.KIND | said.FILLER
        return bool(own) and is_named and len(table.columns) <= MOST_COLUMNS_TO_JUDGE
    sample = table.sample[name]
    if not isinstance(sample.dtype, pl.String | pl.Categorical | pl.Enum) or holds_points(sample):
        return False
    return not (is_clock_only(sample) or time_kind(table, name))


def _find_area(columns: CountColumns) -> None:
    """The one column that could hold the areas, or an id and a name that say the same. All the rows are asked."""
    table, sample = columns.table, columns.table.sample
    labels = [name for name in columns.labels if said.has(name, said.PLACE) or not said.has(name, said.KIND)]
    labels = labels or columns.labels
    if not labels or not columns.is_regular or columns.has_scattered_positions():
        return
    places = [name for name in labels if said.has(name, said.PLACE) and not said.has(name, said.KIND)]
    times = pl.struct(columns_at(table, list(columns.time_roles.values())))
    distinct = [column.n_unique().alias(str(number)) for number, column in enumerate(columns_at(table, labels))]
    rows, steps, *sizes = table.frame.select(pl.len(), times.n_unique().alias("t"), *distinct).collect().row(0)
    size = dict(zip(labels, sizes, strict=True))
    if steps >= MOST * rows:
        choices = [
            n for n in places if size[n] == 1 and sample[n].count() and (said.is_id(n) or n not in columns.numbers)
        ]
    else:
        varied = [name for name in labels if 1 < size[name] < rows]
        choices = [name for name in places if name in varied] or [n for n in places if size[n] == 1] or varied
        if len(choices) == 1 and size[choices[0]] == 1 and varied:
            choices = [*choices, *varied]
    if not choices:
        return
    if table.frame.select(pl.struct(columns_at(table, choices)).n_unique()).collect().item() > min(
        size[n] for n in choices
    ):
        ids = [name for name in choices if said.is_id(name)]
        if len(ids) != 1 or size[ids[0]] < max(size[name] for name in choices):
            return
    area, *others = sorted(choices, key=lambda name: not said.is_id(name))
    columns.roles["area"] = area
    if names := [name for name in others if not said.is_id(name) and name not in columns.numbers]:
        columns.roles.setdefault("name", names[0])
    columns.labels = [name for name in columns.labels if name not in columns.roles.values()]
    columns.numbers = [name for name in columns.numbers if name != area]


def _choose_counts(columns: CountColumns) -> None:
    names, reasons = columns.numbers, columns.reasons
    hours = {} if columns.is_wide else hours_of_columns(names)
    reasons |= {name: why for name in names if (why := said.why_no_count(name, may_be_a_place=columns.is_wide))}
    if not columns.is_wide:
        reasons |= {name: "an attribute" for name in names if name in columns.labels and name not in reasons}
    names = [name for name in names if name not in reasons]
    if hours:
        names = list(hours)
    elif targets := [name for name in names if plain(name) in TARGETS and not columns.is_wide]:
        reasons |= {name: "a covariate" for name in names if name not in targets}
        names = targets
    elif 1 < len(names) <= MOST_COLUMNS_TO_JUDGE and len(columns.table.sample) >= FEWEST_ROWS_TO_JUDGE:
        by_values = _reasons_from_values(columns, names)
        if len(by_values) < len(names):
            reasons |= by_values
            names = [name for name in names if name not in by_values]
    columns.counts = names


def _reasons_from_values(columns: CountColumns, names: Sequence[str]) -> dict[str, str]:
    sample, times, reasons = columns.table.sample, columns.times, {}
    # Three decimals may be thousands.
    has_fractions = {n: trimmed(sample[n]).str.contains(r"[.,]([1-9]\d?|0[1-9]|\d{3,}[1-9]\d*)$").any() for n in names}
    has_whole_counts = any(said.names_amount(name) and not has_fractions[name] for name in names)
    weekday = times.dt.weekday()
    calendar = [times.dt.hour(), weekday, weekday - 1, weekday % 7, weekday % 7 + 1, weekday // 6, times.dt.month()]
    for name in (name for name in names if not said.names_amount(name)):
        values = trimmed(sample[name]).str.replace(",", ".").cast(pl.Float64, strict=False)
        if values.n_unique() > 1 and any(len(part) and (part == values).all(ignore_nulls=False) for part in calendar):
            reasons[name] = "calendar"
        elif has_fractions[name] and has_whole_counts:
            reasons[name] = "another measure"
        elif columns.is_wide:
            if has_fractions[name] and (
                (values < 0).any() or said.why_no_count(name, may_be_a_place=False) == "weather"
            ):
                reasons[name] = "another measure"
        elif "area" in columns.roles and (values > 0).all(ignore_nulls=False):
            rows = sample[[columns.roles["area"], name]]
            if rows.n_unique() == rows[:, 0].n_unique() <= len(rows) / FEWEST_ROWS_TO_JUDGE:
                reasons[name] = "an attribute"
    return reasons
