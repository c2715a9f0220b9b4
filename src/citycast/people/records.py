"""The door for people's records: any table of pings, call records or stays becomes typed, ordered arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import time
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from citycast.arrays import Array, read_only
from citycast.errors import InputError
from citycast.people import layouts
from citycast.people.cleaning import DROP_REASONS, clean_rows, group_rows
from citycast.space.calendars import in_zone, local_zone
from citycast.tables.columns import LATITUDE, LONGITUDE, find_columns, missing_column, plain, usual_names
from citycast.tables.points import check_degrees, point_coordinates
from citycast.tables.sources import Source, Table, describe, open_tables
from citycast.tables.summary import Summary
from citycast.tables.times import is_clock_only, join_date_and_clock, parse_times
from citycast.tables.values import parse_ids, parse_numbers
from citycast.threads import in_threads

_ROLES = {
    "person": "person_id user_id uid user device_id device subscriber_id subscriber caller_id caller maid ad_id "
    "advertiser_id imsi msisdn participant_id participant individual_id agent_id id",
    "start": "started_at start_time start_datetime start_timestamp arrival_time arrival arrived_at begin t_start",
    "end": "finished_at ended_at end_time end_datetime end_timestamp leaving_datetime departure_time departure left_at "
    "stop_time t_end",
    "time": "timestamp datetime tracked_at recorded_at local_time utc_timestamp timestamp_utc time_utc timestamp_ms "
    "unix_time epoch event_time call_time ts t",
    "date": "day local_date call_date",
    "lat": " ".join(LATITUDE) + " tower_lat cell_lat",
    "lon": " ".join(LONGITUDE) + " tower_lon cell_lon",
    "x": "easting x_m",
    "y": "northing y_m",
    "geometry": "geom wkt",
}
ROLES = {role: names.split() for role, names in _ROLES.items()}


@dataclass(frozen=True)
class Records:
    people: pl.Series
    """Ids as text, sorted."""
    order: Array
    bounds: Array
    """Person `p` has the rows `order[bounds[p, 0] : bounds[p, 1]]`, in time order."""
    start: Array
    end: Array
    """Microseconds since 1970: UTC where there is a `zone`, else wall clock. A ping ends when it starts."""
    x: Array
    y: Array
    geographic: bool
    zone: str | None
    summary: Summary
    hidden: pl.DataFrame | None
    """`person`, `time` of the rows to forecast, for YJMob's layout; None for any other."""

    def as_times(self, microseconds: Array) -> pl.Series:
        return pl.Series(microseconds).cast(pl.Datetime("us", self.zone))

    def wall_clock(self, microseconds: Array) -> Array:
        if self.zone is None:
            return read_only(microseconds)
        return _microseconds(self.as_times(microseconds).dt.replace_time_zone(None))

    @cached_property
    def on_wall_clock(self) -> tuple[Array, Array, Array, Array]:
        """`order`, `bounds`, `start` and `end`, as kernels take them."""
        start = self.wall_clock(self.start)
        return self.order, self.bounds, start, start if self.end is self.start else self.wall_clock(self.end)

    def split(self, most_people: int) -> Iterator[Self]:
        """Groups of about equal size, which share the columns."""
        count = -(-len(self.people) // most_people)
        for some in np.array_split(np.arange(len(self.people)), count):
            people, hidden = self.people.gather(some), self.hidden
            if hidden is not None and count > 1:
                hidden = hidden.filter(pl.col("person").is_in(people.implode()))
            yield replace(self, people=people, bounds=self.bounds[some], hidden=hidden) if count > 1 else self


def read_records(
    source: Source, *, tz: str | None = None, date_format: str | None = None, columns: Mapping[str, str] | None = None
) -> Records:
    """Read and clean. The caller announces the summary, once it has added its own findings."""
    tables = open_records(source, columns)
    summary = Summary(describe(tables))
    records = cleaned([saved_rows(tables, columns, are_yjmob(tables, columns), summary)], summary, tz, date_format)
    require_usable(summary, len(records.people), columns)
    return records


def open_records(source: Source, named: Mapping[str, str] | None) -> list[Table]:
    return open_tables(source, usual_names(ROLES, named) | usual_names(layouts.YJMOB_ROLES), openers=layouts.OPENERS)


def are_yjmob(tables: Sequence[Table], named: Mapping[str, str] | None) -> bool:
    return not named and all(layouts.is_yjmob(table) for table in tables)


def saved_rows(
    tables: Sequence[Table], named: Mapping[str, str] | None, is_yjmob: bool, summary: Summary
) -> pl.DataFrame:
    return _joined([layouts.read_yjmob(t, summary) if is_yjmob else _chosen(t, named, summary) for t in tables])


def cleaned(parts: list[pl.DataFrame], summary: Summary, tz: str | None, date_format: str | None) -> Records:
    """From `saved_rows`, which must hold all the rows of their people. The list is emptied, to free their memory."""
    rows, hidden = _joined(parts), None
    parts.clear()
    if "d" in rows.columns:
        rows, hidden = layouts.yjmob_pings(rows, summary)
    else:
        rows = _parsed(rows, date_format, summary)
    summary.kind = "YJMob's layout" if hidden is not None else "stays" if "end" in rows.columns else "pings"

    for name in ("person", "time", "end"):
        if name in rows.columns and rows[name].has_nulls():
            summary.drop("no person" if name == "person" else "no readable time", rows[name].null_count())
            rows = rows.drop_nulls(name)
    geographic = "lat" in rows.columns
    x, y = (read_only(rows[name].to_numpy()) for name in (("lon", "lat") if geographic else ("x", "y")))
    if geographic:
        check_degrees(y, x)
    zone = local_zone(rows["time"], tz, *((y, x) if geographic else ()))
    summary.time_zone = zone or summary.time_zone
    start = _microseconds(in_zone(rows["time"], zone))
    end = _microseconds(in_zone(rows["end"], zone)) if "end" in rows.columns else start

    people, order, bounds = _by_person(rows["person"], summary)
    dropped = sum(in_threads(clean_rows, len(people), order, bounds, start, end, x, y, geographic))
    for reason, count in zip(DROP_REASONS, np.asarray(dropped), strict=True):
        summary.drop(reason, count)
    has_rows = bounds[:, 1] > bounds[:, 0]
    return Records(
        people.filter(has_rows), order, bounds[has_rows], start, end, x, y, geographic, zone, summary, hidden
    )


def require_usable(summary: Summary, people: int, named: Mapping[str, str] | None) -> None:
    """Once all the rows have been cleaned, leaving that many `people`."""
    is_guessed_id = plain(summary.columns.get("person", "")) == "id" and "person" not in (named or {})
    if is_guessed_id and people == summary.rows - summary.dropped.total() > 1:
        raise InputError(
            f"In {summary.source}, id differs on every row, so it seems to name rows and not people; "
            "name the person column with --column person=NAME."
        )
    if not people and summary.dropped.keys() - {"empty"}:
        reasons = "; ".join(f"{rows:,} with {reason}" for reason, rows in summary.dropped.items() if reason != "empty")
        raise InputError(f"{summary.source} has no usable rows ({reasons}); each needs a person, time and position.")


def _chosen(table: Table, named: Mapping[str, str] | None, summary: Summary) -> pl.DataFrame:
    """The table's columns that matter, under our names and as they were saved."""
    found = find_columns(table.columns, ROLES, named)
    # scikit-mobility's stays have `datetime` and `leaving_datetime`; calls may have a start alone.
    preferred = ("start", "time") if "end" in found and "time" not in (named or {}) else ("time", "start")
    when = next((found[role] for role in (*preferred, "date") if role in found), None)
    if when is None:
        raise missing_column("time", table.columns, table.name)
    if "person" not in found:
        raise missing_column("person", table.columns, table.name)
    chosen = {"person": found["person"], "time": when}
    chosen |= {role: found[role] for role in ("end", "date") if found.get(role, when) != when}
    choices = sorted((("lat", "lon"), ("x", "y"), ("geometry",)), key=lambda roles: roles[0] not in (named or {}))
    position = next((roles for roles in choices if all(role in found for role in roles)), None)
    if position is None:
        raise missing_column("lon" if "lat" in found else "lat", table.columns, table.name)
    rows = table.read(chosen | {role: found[role] for role in position}, summary)
    if "geometry" in position:
        x, y = point_coordinates(rows.drop_in_place("geometry"))
        rows = rows.with_columns(
            **dict(zip(("lon", "lat") if table.is_longitude_latitude else "xy", (x, y), strict=True))
        )
    return rows


def _joined(parts: list[pl.DataFrame]) -> pl.DataFrame:
    """Files are parsed as one, so that a day past the 12th in any of them settles the order of day and month."""
    if len(parts) == 1:
        return parts[0]
    if len(kinds := {tuple(sorted(part.columns)) for part in parts}) > 1:
        raise InputError(f"The files hold different kinds of records, {' and '.join(map(str, kinds))}; give one kind.")
    for name in parts[0].columns:
        if len({part[name].dtype for part in parts}) > 1:
            parts = [part.with_columns(parse_ids(part[name])) for part in parts]
    return pl.concat(parts, how="diagonal", rechunk=True)


def _parsed(rows: pl.DataFrame, date_format: str | None, summary: Summary) -> pl.DataFrame:
    parsed = {"person": rows["person"], **_parsed_times(rows, date_format, summary)}
    for name in (name for name in ("lat", "lon", "x", "y") if name in rows.columns):
        parsed[name] = parse_numbers(rows[name].alias(summary.columns.get(name, name)), grouped=name in "xy")
    if "x" in parsed:
        _check_metres(parsed["x"], parsed["y"])
    return pl.DataFrame(parsed)


def _parsed_times(rows: pl.DataFrame, date_format: str | None, summary: Summary) -> dict[str, pl.Series]:
    saved = {name: rows[name].alias(summary.columns[name]) for name in ("time", "end") if name in rows.columns}
    clocks = [name for name in saved if "date" in rows.columns and is_clock_only(saved[name])]
    if not clocks:
        summary.columns.pop("date", None)
    saved |= {name: join_date_and_clock(rows["date"], saved[name]) for name in clocks}
    if "end" in saved and saved["time"].dtype == saved["end"].dtype == pl.String:
        # Either column may hold the date that tells day from month.
        both = parse_times(pl.concat(saved.values()), date_format)
        times = {"time": both.head(len(rows)), "end": both.tail(len(rows))}
    else:
        times = {name: parse_times(column, date_format) for name, column in saved.items()}
    if "end" in clocks:
        times["end"] = times["end"].dt.offset_by("1d").zip_with(times["end"] < times["time"], times["end"])
    is_named_date = plain(summary.columns["time"]) in usual_names({"date": ROLES["date"]})
    if (is_named_date or rows["time"].dtype == pl.Date) and times["time"].dt.time().max() == time():
        raise InputError(
            f"{summary.columns['time']} holds dates but no times of day; name the column that has them with "
            "--column time=NAME."
        )
    if "utc" in plain(summary.columns["time"]):
        return {name: in_zone(column, "UTC") for name, column in times.items()}
    return times


def _check_metres(x: pl.Series, y: pl.Series) -> None:
    """GIS programs call longitude and latitude X and Y too. Read as metres, a whole city would be one cell."""
    sample = pl.DataFrame({"x": x, "y": y}).gather_every(max(len(x) // 1000, 1)).drop_nulls().drop_nans()
    is_degrees = (pl.col("x").abs() <= 180) & (pl.col("y").abs() <= 90)
    if len(sample) and sample.select((is_degrees.mean() > 0.99) & (pl.col("x") % 1 != 0).any()).item():
        raise InputError(
            f"{x.name} and {y.name} are read as metres, but {sample.row(0)} looks like degrees; "
            f"if so, name them with --column lon={x.name} --column lat={y.name}."
        )


def person_runs(ids: pl.Series) -> tuple[pl.Series, Array, Array]:
    """The sorted ids, and for each run of rows its person's place among them (past the last, for none) and its length.

    Only the distinct ids become text.
    """
    if ids.dtype.is_nested():
        raise InputError(f"The person column holds {ids.dtype}; ids must be text or numbers.")
    runs = ids.rle()
    lengths, values = runs.struct.field("len").to_numpy().astype(np.int64), runs.struct.field("value")
    distinct = values.unique().to_frame("saved")
    distinct = distinct.with_columns(person=parse_ids(distinct["saved"]))
    people = distinct["person"].drop_nulls().unique().sort()
    numbered = distinct.join(people.to_frame().with_row_index("number"), on="person", how="left")
    numbers = values.to_frame("saved").join(numbered, on="saved", how="left", maintain_order="left")["number"]
    return people, numbers.cast(pl.Int64).fill_null(len(people)).to_numpy(), lengths


def _by_person(ids: pl.Series, summary: Summary) -> tuple[pl.Series, Array, Array]:
    """A file that is already grouped by person is never sorted."""
    people, owners, lengths = person_runs(ids)
    counts = np.bincount(owners, lengths, len(people) + 1).astype(np.int64)
    summary.drop("no person", counts[-1])
    stops = counts[:-1].cumsum()
    bounds = np.stack([stops - counts[:-1], stops], 1)
    order = np.empty(len(ids), np.uint32)
    group_rows(read_only(owners), np.append(0, lengths.cumsum()), bounds[:, 0].copy(), order)
    return people, order, bounds


def _microseconds(times: pl.Series) -> Array:
    return read_only(times.to_physical().to_numpy())
