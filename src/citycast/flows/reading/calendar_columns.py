"""Tables whose time is not one column of steps: a column for each hour, or rows by week, month or year."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from citycast.flows.clock import too_long_a_step
from citycast.flows.reading import column_words as said
from citycast.tables.columns import missing_column, plain
from citycast.tables.table import Table
from citycast.tables.values import trimmed

MOST_YEARS = 60
_PERIODS = {
    "monthly": r"(?i)^((19|20)\d\d[-/ ]?M?(0?[1-9]|1[0-2])|\d\d?[-/.]\d{4}|[a-z]{3,9}[- ]\d\d(\d\d)?)$",
    "weekly": r"(?i)^\d{4}-?W\d\d?$",
    "quarterly": r"(?i)^\d{4}[- ]?Q\d$",
    "yearly": r"^(19|20)\d\d$",
}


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
                if dated and (len(dated) > 1 or (period == "yearly" and sample.n_unique() > MOST_YEARS)):
                    continue
                if not dated and any(said.has(other, said.TIME) for other in table.columns):
                    continue
                finest = "weekly" if "week" in parts else "monthly" if "month" in parts else period
                raise too_long_a_step(table.name, finest, f"{name} holds {sample[0]!r}")
    if not dated:
        raise missing_column("time", table.columns, table.name)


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
