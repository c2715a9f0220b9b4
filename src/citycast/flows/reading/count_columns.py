"""Whether a table holds counts, and which of its columns are the area, the time, the counts and their kinds."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from citycast.errors import InputError
from citycast.flows.clock import MINUTE, SHORTEST_STEP_MINUTES, too_long_a_step, wall_microseconds
from citycast.flows.reading import areas
from citycast.flows.reading import column_words as said
from citycast.tables.columns import find_columns, missing_column, plain
from citycast.tables.positions import POSITION_ROLES, holds_points, position_columns
from citycast.tables.row_times import TIME_ROLES, parsed_times, time_columns, time_kind
from citycast.tables.summary import Summary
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
MOST_COLUMNS_TO_JUDGE = 200
"""Past this many, the columns are areas, and only their names are looked at."""
FEWEST_ROWS_TO_JUDGE = 20
NEARLY_ALL, MOST, SOME = 0.9, 0.6, 0.2
_NUMBER = r"^[-+\x{2212}]?[\d.,'\x{2019} ]*\d[.,]?([eE][-+]?\d+)?$"
_PERIODS = {
    "monthly": r"(?i)^(\d{4}[-/ ]?M?\d\d?|\d\d?[-/.]\d{4}|[a-z]{3,9}[- ]\d\d(\d\d)?)$",
    "weekly": r"(?i)^\d{4}-?W\d\d?$",
    "quarterly": r"(?i)^\d{4}[- ]?Q\d$",
    "yearly": r"^(19|20)\d\d$",
}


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


def require_times(table: Table, time_roles: Mapping[str, str]) -> None:
    """Periods longer than a day are refused as such, since no option would make them readable."""
    if time_roles.keys() & {"year", "start_time"}:
        return
    dated = [time_roles[role] for role in ("time", "date") if role in time_roles]
    calendar = [name for name in table.columns if said.why_no_count(name, may_be_a_place=True) == "calendar"]
    for period, pattern in _PERIODS.items():
        for name in dated or calendar:
            sample = table.sample[name].drop_nulls()
            if len(sample) and not sample.dtype.is_nested() and trimmed(sample).str.contains(pattern).all():
                parts = {plain(other) for other in calendar}
                if dated and (len(dated) > 1 or (period == "yearly" and sample.n_unique() > FEWEST_ROWS_TO_JUDGE * 3)):
                    continue
                if not dated and any(said.has(other, said.TIME) for other in table.columns):
                    continue
                finest = "weekly" if "week" in parts else "monthly" if "month" in parts else period
                raise too_long_a_step(table.name, finest, f"{name} holds {sample[0]!r}")
    if not dated:
        raise missing_column("time", table.columns, table.name)


def require_area(columns: CountColumns) -> None:
    """A wide table has one row for each time. If times repeat, some column that we do not know holds the areas."""
    rows = columns.table.frame.head(100_000).select(_at(columns.table, columns.time_roles.values())).collect()
    if columns.is_wide and rows.n_unique() < MOST * len(rows):
        raise missing_column("area", columns.table.columns, columns.table.name)


def hours_of_columns(names: Sequence[str]) -> dict[str, int]:
    """The minute of the day at which each begins, where a day's counts stand side by side as `00:00`, `01:00`, ..."""
    clock = r"(\d\d?)(?:[:._h]?(\d\d))?(?::00)?\s*(?:[ap]m|h|uhr|시|時)?"
    pattern = rf"(?i)(?:h|hr|hour|hora|[a-z]+(?=_\d\d:?00))?[_ ]?{clock}(\s*(?:[-~\u2013_]|to).+)?"
    clocks = {name: found for name in names if (found := re.fullmatch(pattern, name.strip()))}
    minutes = np.array([60 * int(found[1]) + int(found[2] or 0) for found in clocks.values()])
    steps = set(np.diff(minutes) % 720)
    if len(clocks) < 12 or len(steps) > 1 or not 0 < (step := int(min(steps))) <= 120 or step * len(clocks) > 1440:
        return {}
    first, (name, found) = int(minutes[0]), next(iter(clocks.items()))
    if re.match(r"12\D.*am", name.lower().replace("am", " am")):
        first -= 720
    elif first == step and step * len(clocks) == 1440 and not found[3]:
        first = 0
    return {name: first + number * step for number, name in enumerate(clocks)}


def _at(table: Table, names: Iterable[str]) -> list[pl.Expr]:
    return [pl.nth(table.columns.index(name)) for name in dict.fromkeys(names)]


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
    times = pl.struct(_at(table, list(columns.time_roles.values())))
    distinct = [column.n_unique().alias(str(number)) for number, column in enumerate(_at(table, labels))]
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
    if table.frame.select(pl.struct(_at(table, choices)).n_unique()).collect().item() > min(size[n] for n in choices):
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


def is_always_one(table: Table, name: str) -> bool:
    """Exports of events often carry such a column, for a spreadsheet to add up."""
    is_one = _at(table, [name])[0].cast(pl.String).str.contains(r"^1(\.0+)?$").all()
    return all(rows.select(is_one).collect().item() for rows in (table.sample.lazy(), table.frame))
