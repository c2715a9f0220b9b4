"""The public doors: `count` for trips and events, and `read` for anything that is to be forecast."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from citycast.errors import InputError
from citycast.flows.clock import Clock, step_minutes
from citycast.flows.counts import Counts
from citycast.flows.reading import count_columns, count_tables, event_columns, events
from citycast.flows.reading.aggregating import in_zones
from citycast.flows.reading.areas import described, positions, read_areas
from citycast.flows.reading.counting import Counted, count_events
from citycast.flows.reading.layouts import as_counts, refuse_totals
from citycast.flows.reading.pivot_tables import flattened
from citycast.flows.reading.regularising import arrange
from citycast.space.calendars import country_at, country_of, local_zone, weekend_of, zone_at
from citycast.space.zones import ZoneChoice
from citycast.tables.columns import usual_names
from citycast.tables.durations import Duration, minutes_in, spelled
from citycast.tables.sources import Source, Table, describe, open_tables
from citycast.tables.summary import Summary

DEFAULT_STEP = "1h"
_HEADER_NAMES = usual_names(event_columns.ROLES) | usual_names(count_columns.ROLES)
_TIME_NAMES = usual_names({role: event_columns.ROLES[role] for role in ("start_time", "start_date", "time", "date")})


def count(
    trips: Source,
    zones: ZoneChoice = None,
    step: Duration = DEFAULT_STEP,
    *,
    by: str | None = None,
    tz: str | None = None,
    date_format: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> pl.DataFrame:
    """`area`, `time`, and `inflow` (trips ending) and `outflow` (trips starting), or `events`; by area and time.

    Areas are the table's own stations or zones, or else `zones`: polygons, `"h3:8"` or squares such as `"500m"`
    (1 km if there are only coordinates). `by` names a column, such as the offence, whose kinds are counted apart.

    A step without trips is 0. A null is missing: the whole system was silent for longer than chance allows, or the
    station was not open. A station that has been gone for a week has no further rows. Only steps that the departures
    cover from end to end are given.
    """
    return counted(trips, zones, step, by=by, tz=tz, date_format=date_format, columns=columns).table


def counted(
    trips: Source,
    zones: ZoneChoice = None,
    step: Duration = DEFAULT_STEP,
    *,
    by: str | None = None,
    tz: str | None = None,
    date_format: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Counted:
    """As `count`, with the areas' names and positions."""
    minutes = step_minutes(step)
    tables, summary = _opened(trips, columns)
    for table in tables:
        refuse_totals(table, columns)
    found = count_events(
        events.read_events(tables, columns, by, date_format, summary), zones, minutes, tz, None, summary
    )
    summary.announce()
    return found


def read(
    source: Source | Counts,
    *,
    areas: Source | None = None,
    zones: ZoneChoice = None,
    step: Duration | None = None,
    by: str | None = None,
    features: Sequence[str] | None = None,
    tz: str | None = None,
    country: str | None = None,
    subject: str | None = None,
    date_format: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Counts:
    """Counts, long or wide, or trips or events to be counted as `count` does.

    `areas` is a table of `area` and any of `name`, `lat`, `lon` and `description`. `features` picks the columns of
    counts. A `step` longer than a table's own adds its steps up, and `zones` its areas. `by` makes each kind of a
    column a feature.
    `country` is whose holidays apply, where the
    coordinates or the time zone do not tell. `subject` says what is counted, such as `"taxi trips"`.
    """
    known = None if areas is None else read_areas(areas)
    weekend_of(country)  # refuses an unknown country before the file is read
    if isinstance(source, Counts):
        if any(option is not None for option in (zones, step, by, features, tz, date_format, columns)):
            raise InputError("These counts have been read already; give the options for reading to flows.read.")
        about = described(source.areas["area"], known, source.areas)
        # A forecast adds its warnings to the summary, and they may not hold for the next one from the same counts.
        own = replace(source, areas=about, summary=copy.deepcopy(source.summary))
        return replace(own, country=country or source.country, subject=subject or source.subject)
    features = [features] if isinstance(features, str) else features
    minutes = None if step is None else step_minutes(step)
    tables, summary = _opened(source, columns)
    named = {**(columns or {}), **({"kind": by} if by else {})}
    if not (layouts := as_counts(tables, named, features)):
        for table in tables:
            refuse_totals(table, columns)
        minutes = minutes or step_minutes(DEFAULT_STEP)
        found = events.read_events(tables, columns, by, date_format, summary)
        counts = _from_events(count_events(found, zones, minutes, tz, known, summary), features, minutes, summary)
    else:
        rows = count_tables.read_count_rows(layouts, by, date_format, summary)
        counts = _from_count_rows(rows, zones, minutes, tz, known, summary)
    ids = counts.areas["area"]
    if known is not None and zones is None and not known["area"].is_in(ids.implode()).any():
        summary.warn(f"No id of the areas table is among the counts', such as {ids[0]!r}, so it is not used.")
    summary.announce()
    return replace(counts, country=country or _country(counts), subject=subject)


def require_fresh(counts: Counts, max_age: Duration) -> None:
    """Times without a zone are taken on the clock of the areas' coordinates, or else of this computer."""
    zone, end = _time_zone(counts), counts.clock.time_of(counts.steps)
    age = (datetime.now().timestamp() - end.replace(tzinfo=ZoneInfo(zone) if zone else None).timestamp()) / 60
    if age > minutes_in(max_age, "max_age"):
        raise InputError(
            f"The data ends at {end:%Y-%m-%d %H:%M}, {timedelta(minutes=round(age))} ago, which is older than max_age "
            f"(--max-age) {max_age}; bring it up to date."
        )


def _opened(source: Source, columns: Mapping[str, str] | None) -> tuple[list[Table], Summary]:
    named = usual_names({"named": ()}, columns)
    tables = open_tables(source, _HEADER_NAMES | named, needs=_TIME_NAMES | named)
    return list(map(flattened, tables)), Summary(describe(tables))


def _country(counts: Counts) -> str | None:
    return (country_at(*where) if (where := positions(counts.areas)) else None) or country_of(counts.clock.zone)


def _time_zone(counts: Counts) -> str | None:
    return counts.clock.zone or (zone_at(*where) if (where := positions(counts.areas)) else None)


def _from_events(found: Counted, features: Sequence[str] | None, minutes: int, summary: Summary) -> Counts:
    ids, times, *columns = found.table
    by_name = {column.name: column for column in columns}
    if unknown := set(features or ()) - by_name.keys():
        raise InputError(f"There is no feature {min(unknown)!r}; choose from {', '.join(by_name)}.")
    rows = count_tables.CountRows(ids, times, pl.DataFrame([by_name[name] for name in features or by_name]))
    counts = arrange(rows, getattr(times.dtype, "time_zone", None), minutes, Summary(summary.source), is_ours=True)
    return replace(counts, areas=described(counts.areas["area"], found.areas), summary=summary, zones=found.zones)


def _from_count_rows(
    rows: count_tables.CountRows,
    zones: ZoneChoice,
    minutes: int | None,
    tz: str | None,
    known: pl.DataFrame | None,
    summary: Summary,
) -> Counts:
    where = positions(known) or positions(rows.about)
    zone = local_zone(rows.times.alias(summary.columns.get("time", "time")), tz, *where)
    summary.time_zone = zone or summary.time_zone
    counts = arrange(rows, zone, minutes, summary, is_ours=False)
    if zones is None:
        counts = replace(counts, areas=described(counts.areas["area"], known, rows.about))
    else:
        counts = in_zones(counts, zones, known, rows.about)
    return _lengthened(counts, minutes)


def _lengthened(counts: Counts, minutes: int | None) -> Counts:
    """Add up steps; a longer step is missing if any part of it is."""
    own = counts.clock
    if minutes is None or minutes == own.step_minutes:
        return counts
    if minutes % own.step_minutes:
        raise InputError(
            f"step is {spelled(minutes)}; give a multiple of the table's own, {spelled(own.step_minutes)}."
        )
    parts = minutes // own.step_minutes
    first = -(own.first_minute // own.step_minutes) % parts
    steps = (counts.steps - first) // parts
    if steps < 1:
        raise InputError(f"{counts.summary.source} covers no whole step of {spelled(minutes)}; give a shorter step.")
    values = counts.values[:, :, first : first + steps * parts].reshape(*counts.values.shape[:2], steps, parts)
    # A time of day at which nothing is ever recorded, as when a metro is shut, does not make its whole day missing.
    clock = Clock(own.minute_of(first), minutes, own.zone)
    phase = (first + np.arange(steps * parts)) % own.steps_a_day
    is_recorded = np.bincount(phase, ~np.isnan(values).all((0, 1)).ravel())[phase].reshape(steps, parts) > 0
    sums = np.where(is_recorded.any(1), values.sum(-1, where=is_recorded), np.float32("nan"))
    listed = None if counts.listed_steps is None else (counts.listed_steps - first) // parts
    return replace(counts, values=sums, clock=clock, listed_steps=listed, next_microsecond=None)
