"""Whether a table's rows are totals, or single trips or events that are still to be counted."""

from collections.abc import Mapping, Sequence

from citycast.errors import InputError
from citycast.flows.reading import column_words as said
from citycast.flows.reading import count_columns as counts
from citycast.flows.reading import event_columns as events
from citycast.flows.reading.count_layout import MOST_COLUMNS_TO_JUDGE, CountColumns, is_always_one
from citycast.tables.columns import find_columns, plain
from citycast.tables.table import Table


def as_counts(tables: Sequence[Table], named: Mapping[str, str], features: Sequence[str] | None) -> list[CountColumns]:
    """How each table is read as counts; nothing if they hold trips or events. Naming an `area` and the `features`
    makes counts even of rows that have an origin."""
    first = tables[0]
    find_columns(first.columns, dict.fromkeys({**events.ROLES, **counts.ROLES}, ()), named)
    names_counts = bool(features) and {*map(plain, features or ())} <= {*map(plain, first.columns)}
    if not (names_counts and "area" in named) and _trip_columns(first, named):
        return []
    known = []
    if not names_counts:
        if not (layout := _layout(first, named)).holds_counts():
            return []
        known = [] if features or named.keys() - counts.ROLES.keys() else [layout]
    return known + [counts.count_columns(table, named, features) for table in tables[len(known) :]]


def refuse_totals(table: Table, named: Mapping[str, str] | None) -> None:
    """Counting rows of totals would turn millions of riders into thousands."""
    if found := _trip_columns(table, named or {}):
        totals, origin = _totals_of_trips(table, found), found.get("start_area", found.get("start_name", "NAME"))
        options = f" with --column area={origin!r} --feature {next(iter(totals), '')!r}, which gives the departures"
    else:
        totals, options = _layout(table, named or {}).totals(), ""
    if totals:
        raise InputError(
            f"{table.name} has a column {totals[0]!r}, so its rows are totals and not single trips or events. They "
            f"need no counting: give the file to flows.forecast or flows.read (citycast flows forecast){options}. "
            "If each row is one trip or event after all, remove that column."
        )


def _layout(table: Table, named: Mapping[str, str]) -> CountColumns:
    return counts.count_columns(table, {role: name for role, name in named.items() if role in counts.ROLES})


def _trip_columns(table: Table, named: Mapping[str, str]) -> dict[str, str]:
    """Empty unless the rows have an origin."""
    if len(table.columns) > MOST_COLUMNS_TO_JUDGE and not named.keys() - counts.ROLES.keys():
        return {}
    found = events.event_columns(table, {role: name for role, name in named.items() if role in events.ROLES})
    return found if events.are_trips(found) else {}


def _totals_of_trips(table: Table, found: Mapping[str, str]) -> list[str]:
    """A taxi has passengers too; but totals between two places come by the hour or day, and once for each."""
    totals = [name for name in table.columns if name not in found.values() and said.names_totals(name)]
    if not totals and (origin := found.get("start_area")):
        times = {role.removeprefix("start_"): name for role, name in events.event_times(table, found).items()}
        layout = _layout(table, {"area": origin, **times})
        if layout.times.count() and layout.lies_on_steps(60):
            is_keyed = "trip_id" not in found and table.sample[list(found.values())].is_unique().all()
            totals = [n for n in layout.counts if n not in found.values() and (is_keyed or said.names_amount(n))]
    return [name for name in totals if not is_always_one(table, name)]
