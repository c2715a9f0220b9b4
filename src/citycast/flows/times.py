"""The times of rows, whether in one column or split into a date and a time of day."""

from collections.abc import Sequence

import polars as pl

from citycast.errors import InputError
from citycast.space.calendars import in_zone
from citycast.tables.columns import plain
from citycast.tables.summary import Summary
from citycast.tables.times import is_clock_only, join_date_and_clock, parse_times
from citycast.tables.values import parse_numbers

_TIME_ROLES = {
    "time": "timestamp datetime ds local_time event_time occurred_at time_utc timestamp_utc utc_timestamp period "
    "interval_start period_start hour_beginning ts",
    "date": "service_date sensing_date occurred_date day",
    "hour": "hour_of_day hour_day hr",
}
TIME_ROLES = {role: names.split() for role, names in _TIME_ROLES.items()}


def parsed_times(
    parts: Sequence[pl.DataFrame], roles: Sequence[str], date_format: str | None, summary: Summary
) -> dict[str, pl.Series]:
    """Role -> the times of all the parts' rows, for the `roles` that any part has.

    All text is parsed as one, so that a day past the 12th anywhere settles the order of day and month.
    """
    saved = [_joined(part, roles, summary) for part in parts]
    found = [role for role in roles if any(role in columns for columns, _ in saved)]
    columns = [
        columns.get(role, pl.Series(dtype=pl.String).clear(len(part)))
        for role in found
        for part, (columns, _) in zip(parts, saved, strict=True)
    ]
    times = _parsed_together(columns, summary.columns.get(found[0], summary.columns.get("date", "time")), date_format)
    for position, column in enumerate(times):
        if (hours := saved[position % len(parts)][1]) is not None:
            times[position] = _with_hours(column, hours)
    if "utc" in plain(summary.columns.get(found[0], "")):
        times = [in_zone(column, "UTC") for column in times]
    kinds = {column.dtype for column in times if column.count()} or {times[0].dtype}
    if len(kinds) > 1 and pl.Datetime("us") in kinds:
        raise InputError(f"{summary.source} has times with a zone and times without; use one kind.")
    times = [column.cast(min(kinds, key=str)) for column in times]
    return {role: pl.concat(times[k * len(parts) : (k + 1) * len(parts)]) for k, role in enumerate(found)}


def _joined(
    rows: pl.DataFrame, roles: Sequence[str], summary: Summary
) -> tuple[dict[str, pl.Series], pl.Series | None]:
    """Each role's column with its date in it, and the hours of the day if they are still to be added."""
    columns = {role: rows[role] for role in roles if role in rows.columns}
    within_day = next((rows[role] for role in (*columns, "hour") if role in rows.columns), None)
    if "date" not in rows.columns or within_day is None:
        hours = rows["hour"] if "hour" in rows.columns and columns else None
        return columns or {"time": rows["date" if within_day is None else "hour"]}, hours
    sample = within_day.drop_nulls().head(200).cast(pl.String)
    if is_clock_only(sample):
        columns = columns or {"time": within_day}
        return {role: join_date_and_clock(rows["date"], column) for role, column in columns.items()}, None
    if sample.str.contains(r"^\s*\d\d?(\.0)?\s*$").all():
        return {"time": rows["date"]}, within_day
    summary.columns.pop("date", None)
    return columns or {"time": within_day}, rows.get_column("hour", default=None) if columns else None


def _with_hours(times: pl.Series, hours: pl.Series) -> pl.Series:
    """A column of hours beside times that have their own is only a copy."""
    if (times.dt.hour() != 0).any():
        return times
    numbers = parse_numbers(hours.cast(pl.String).str.replace(r":00(:00)?$", ""))
    # Hours numbered from 1 to 24 name their ends.
    return times + ((numbers - int(numbers.max() == 24)) * 3_600_000_000).cast(pl.Int64, strict=False).cast(
        pl.Duration("us")
    )


def _is_text(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.String | pl.Categorical)


def _parsed_together(columns: list[pl.Series], name: str, date_format: str | None) -> list[pl.Series]:
    """A categorical column is parsed by its distinct values alone."""
    distinct = [column.unique() if isinstance(column.dtype, pl.Categorical) else column for column in columns]
    texts = [column.cast(pl.String) for column in distinct if _is_text(column)]
    remaining = parse_times(pl.concat(texts).alias(name), date_format) if texts else pl.Series()
    parsed = []
    for column, values in zip(columns, distinct, strict=True):
        if not _is_text(values):
            parsed.append(parse_times(column.alias(name), date_format))
            continue
        times, remaining = remaining.head(len(values)), remaining.slice(len(values))
        if values is not column:
            times = column.to_physical().replace_strict(values.to_physical(), times, return_dtype=times.dtype)
        parsed.append(times)
    return parsed
