"""When a row is: which columns say so, and the times that they give together.

A role such as `time` or `end_time` holds whole times, or times of day whose date is in `date` or `end_date`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import time, timedelta

import polars as pl

from citycast.errors import InputError
from citycast.tables.columns import find_columns, plain, words_of
from citycast.tables.summary import Summary
from citycast.tables.table import UTC_ROLE, Table
from citycast.tables.times import is_clock_only, join_date_and_clock, parse_times
from citycast.tables.values import parse_ids, parse_numbers, trimmed

_TIME_ROLES = {
    "time": "timestamp datetime ds local_time tracked_at recorded_at event_time call_time occurred_at time_utc "
    "timestamp_utc utc_timestamp utc_time timestamp_ms unix_time epoch period interval_start period_start "
    "hour_beginning hour_ending interval_end period_end ts",
    "date": "service_date sensing_date occurred_date local_date call_date count_date day",
    "hour": "hour_of_day hour_day hr hh stunde heure hora uur",
}
TIME_ROLES = {role: names.split() for role, names in _TIME_ROLES.items()}
_DATE_PARTS = {
    "year": ("yr", "jahr", "annee", "année", "año", "anio", "ano", "jaar"),
    "month": ("mnth", "monat", "mois", "mes", "maand", "m"),
    "day": ("mdate", "day_of_month", "tag", "jour", "dia", "día", "dag", "d"),
}
_MINUTE = {"minute": ("mm",)}
_STARTS = {"start", "begin", "from", "von", "beginn", "debut", "début", "inicio", "van", "created", "occurred"}
_CLOCK_WORDS = {"time", "hour", "interval", "uhrzeit", "zeit", "heure", "hora", "ora", "tijd", "klo"}
_NOT_WHEN = {"duration", "elapsed", "travel", "wait", "peak", "max", "min", "updated", "modified", "installation"}
_NAIVE = pl.Datetime("us")
_HOUR_US = 3_600_000_000


def time_columns(table: Table, found: Mapping[str, str]) -> dict[str, str]:
    """The roles of `TIME_ROLES` in `found`, completed by what the other columns hold, whatever their names.

    Empty where no column has times, or where several could be the one.
    """
    chosen = {role: found[role] for role in TIME_ROLES if role in found}
    if table.sample.is_empty() or (
        "time" in chosen and "hour" not in chosen and time_kind(table, chosen["time"]) == "moment"
    ):
        return chosen
    free = [name for name in table.columns if name not in found.values() and not _NOT_WHEN & set(words_of(name))]
    if any(time_kind(table, name) == "moment" for name in chosen.values()):
        return chosen
    if not any(time_kind(table, name) == "date" for name in chosen.values()):
        kinds = {name: time_kind(table, name) for name in free if not _holds_numbers(table.sample[name])}
        if not chosen.keys() - {"hour"} and (moment := _the_one([name for name in kinds if kinds[name] == "moment"])):
            return {"time": moment}
        if date := _the_one([name for name in kinds if kinds[name] == "date"]):
            chosen["date"] = date
        elif parts := _date_parts(table, [*free, *filter(None, [chosen.get("date")])]):
            chosen = {role: name for role, name in chosen.items() if role != "date"} | parts
    if "hour" in chosen:
        return chosen | find_columns([name for name in free if name not in chosen.values()], _MINUTE)
    clocks = [name for name in free if _CLOCK_WORDS & set(words_of(name)) and is_clock_only(table.sample[name])]
    if "time" not in chosen and chosen and (clock := _the_one(clocks)):
        chosen["time"] = clock
    return chosen


def parsed_times(
    parts: Sequence[pl.DataFrame],
    roles: Sequence[str],
    date_format: str | None,
    summary: Summary,
    *,
    of_steps: bool = False,
) -> dict[str, pl.Series]:
    """Role -> the times of all the parts' rows, for the `roles` that any part has. `time` takes a lone `date` too.

    All text is parsed as one, so that a day past the 12th anywhere settles the order of day and month. With `of_steps`,
    rows are steps of time, and those that are named by their ends, as 01:00 to 24:00 are, get their beginnings.
    """
    saved = {role: [_saved(part, role, summary) for part in parts] for role in roles}
    if "time" in saved and "start_time" in saved:
        saved["time"] = [None if start else own for own, start in zip(saved["time"], saved["start_time"], strict=True)]
    saved = {role: columns for role, columns in saved.items() if any(columns)}
    filled = [
        own or _Saved(pl.Series(dtype=pl.String).clear(len(part)))
        for columns in saved.values()
        for own, part in zip(columns, parts, strict=True)
    ]
    names = {role: summary.columns.get(role) or summary.columns.get(_date_role(role), role) for role in saved}
    times = _parsed_together([own.column for own in filled], next(iter(names.values())), date_format)
    times = [
        column if own.hours is None else _with_hours(column, own.hours)
        for column, own in zip(times, filled, strict=True)
    ]
    result = {}
    for number, role in enumerate(saved):
        own = slice(number * len(parts), (number + 1) * len(parts))
        named = f"{names[role]} {summary.columns.get(_date_role(role), '')}"
        if UTC_ROLE in summary.columns and "local" not in words_of(named):
            named += " UTC"
        result[role] = _one_kind([_on_named_clock(column, named) for column in times[own]], summary).alias(names[role])
        if of_steps and _name_their_ends(filled[own], names[role]):
            result[role] = _beginnings(result[role], summary)
        if number and any(part.shares_date for part in filled[own]):
            end, start = result[role], next(iter(result.values()))
            result[role] = end.dt.offset_by("1d").zip_with((end < start).fill_null(False), end)
    if len({column.dtype == _NAIVE for column in result.values() if column.count()}) > 1:
        raise _mixed_kinds(summary)
    kind = next((column.dtype for column in result.values() if column.count()), _NAIVE)
    return {role: column.cast(kind) for role, column in result.items()}


def has_no_time_of_day(times: pl.Series) -> bool:
    return all(some.dt.time().max() == time() for some in (times.drop_nulls().head(1000), times))


@dataclass(frozen=True)
class _Saved:
    column: pl.Series
    """With its date in it."""
    hours: pl.Series | None = None
    """Of the day, where they are still to be added."""
    shares_date: bool = False
    """The date is another role's, so an end may lie on the day after it."""


def _date_role(role: str) -> str:
    return "date" if role == "time" else f"{role.removesuffix('_time')}_date"


def _saved(rows: pl.DataFrame, role: str, summary: Summary) -> _Saved | None:
    own, date = (rows.get_column(name, default=None) for name in (role, _date_role(role)))
    hour = rows.get_column("hour", default=None) if role == "time" else None
    if role == "time" and "year" in rows.columns:
        date = parse_ids(rows["year"]) + "-" + parse_ids(rows["month"]) + "-" + parse_ids(rows["day"])
    if own is None and (date is None or hour is None):
        return next((_Saved(column) for column in (date, hour) if column is not None), None)
    within_day = hour if own is None else own
    assert within_day is not None
    shares_date = date is None
    if date is None:
        date = next((rows[name] for name in ("start_date", "date") if name in rows.columns), None)
    sample = trimmed(within_day.drop_nulls().head(200))
    if date is not None and is_clock_only(sample):
        return _Saved(join_date_and_clock(date, within_day), shares_date=shares_date)
    if (
        date is not None
        and len(sample)
        and sample.str.contains(r"(?i)^\d{1,6}(\.0)? ?(h|[ap]m)?( ?- ?\d{1,4} ?(h|[ap]m)?)?$").all()
    ):
        return _Saved(date, _hours(within_day, rows.get_column("minute", default=None)), shares_date)
    if own is None and hour is not None and not hour.count() and date is not None:
        return _Saved(date)
    if not shares_date:
        summary.columns.pop(_date_role(role), None)
    return _Saved(within_day, None if hour is None or own is None else _hours(hour, None))


def _hours(column: pl.Series, minutes: pl.Series | None) -> pl.Series:
    """From `7`, `7-8`, `7 PM`, `07:00`, `0730` or `73015`."""
    distinct = column.unique().drop_nulls()
    text = trimmed(distinct).str.to_uppercase()
    hours = text.str.extract(r"^(\d+)").cast(pl.Float64)
    if (hours > 2459).any():
        hours = hours // 10_000 + hours // 100 % 100 / 60 + hours % 100 / 3600
    elif (hours > 99).any():
        hours = hours // 100 + hours % 100 / 60
    half = text.str.extract("([AP])M")
    hours = (hours % 12 + 12 * (half == "P").cast(pl.Int8)).fill_null(hours)
    hours = column.replace_strict(distinct, hours, return_dtype=pl.Float64)
    return hours if minutes is None else hours + parse_numbers(minutes) / 60


def _with_hours(times: pl.Series, hours: pl.Series) -> pl.Series:
    """A column of hours beside times that have their own is only a copy."""
    if (times.dt.hour() != 0).any():
        return times
    # Hours numbered from 1 to 24 name their ends.
    hours = hours - 1 if 24 <= hours.to_frame().max().item() < 25 and not (hours < 1).any() else hours  # fmt: skip
    return times + (hours * _HOUR_US).round().cast(pl.Int64, strict=False).cast(pl.Duration("us"))


def _name_their_ends(parts: Sequence[_Saved], name: str) -> bool:
    if {"ending", "end"} & set(words_of(name)):
        return all(part.hours is None for part in parts)
    texts = [part.column.unique().cast(pl.String) for part in parts if _is_text(part.column)]
    at = [
        any(text.str.contains(rf"\d[ T]+{hour}:00(:00(\.0+)?)?\s*$").any() for text in texts) for hour in ("24", "0?0")
    ]
    is_range = any(text.str.contains(r":\d\d\s*[-\u2013]\s*24:00").any() for text in texts)
    return at[0] and not at[1] and not is_range


def _beginnings(ends: pl.Series, summary: Summary) -> pl.Series:
    gaps = ends.drop_nulls().unique().sort().diff().drop_nulls()
    if gaps.is_empty():
        return ends
    summary.warn(f"{ends.name} names the end of each step; results name its beginning.")
    # 00:14 and 00:14:59 are the last minute and second of a step that ends at 00:15.
    if (ends.dt.minute() % 5 == 4).all():
        ends = ends.dt.truncate("1m") + timedelta(minutes=1)
    return ends - gaps.mode().sort()[0]  # type: ignore[no-any-return]


def _on_named_clock(times: pl.Series, name: str) -> pl.Series:
    """Times with no zone are UTC where their column says so in a word of its own, or `UTC+1` where it says that."""
    is_utc = {"utc", "gmt"} & set(words_of(name)) or any(re.fullmatch("utc.*|.*utc", plain(n)) for n in name.split())
    if times.dtype != _NAIVE or not is_utc:
        return times
    if offset := re.search(r"(?i)(?:utc|gmt) ?([-+])(\d\d?)(?::?(\d\d))?", name):
        times = times - int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
    return times.dt.replace_time_zone("UTC")


def _one_kind(times: list[pl.Series], summary: Summary) -> pl.Series:
    kinds = {column.dtype for column in times if column.count()} or {times[0].dtype}
    if len(kinds) > 1 and _NAIVE in kinds:
        raise _mixed_kinds(summary)
    return pl.concat([column.cast(min(kinds, key=str)) for column in times])


def _mixed_kinds(summary: Summary) -> InputError:
    return InputError(f"{summary.source or 'The data'} has times with a zone and times without; use one kind.")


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


def _holds_numbers(sample: pl.Series) -> bool:
    """Any number could pass for an epoch time, so only its name can make it one."""
    if sample.dtype.is_temporal():
        return False
    return not _is_text(sample) or not trimmed(sample.head(100)).str.contains(r"\d[-/. ]+\w+[-/., ]+\d").any()


def time_kind(table: Table, name: str) -> str | None:
    """`moment` or `date`, where the first rows of the column are such."""
    sample = table.sample[name].drop_nulls()
    sample = sample.gather_every(max(len(sample) // 50, 1))
    if sample.is_empty() or is_clock_only(sample):
        return None
    for date_format in (None, "%d/%m/%Y"):
        try:
            times = parse_times(sample, date_format)
        except InputError:
            continue
        if times.count() > len(sample) / 2:
            return "date" if has_no_time_of_day(times) else "moment"
    return None


def _the_one(names: Sequence[str]) -> str | None:
    """Of a start and an end, the start."""
    chosen = [name for name in names if _STARTS & set(words_of(name))] or names
    return chosen[0] if len(chosen) == 1 else None


def _date_parts(table: Table, names: Sequence[str]) -> dict[str, str]:
    numeric = [n for n in names if plain(n) != "day" or trimmed(table.sample[n]).str.contains(r"^\d\d?$").any()]
    parts = find_columns(numeric, _DATE_PARTS)
    return parts if len(parts) == len(_DATE_PARTS) else {}
