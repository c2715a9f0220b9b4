"""The door for people's records: any table of pings, call records or stays becomes typed, ordered arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from citycast.arrays import Array, read_only
from citycast.errors import InputError
from citycast.people.reading import formats, yjmob
from citycast.people.reading.adapters import Adapter, Exporter
from citycast.people.reading.cleaning import DROP_REASONS, OUTLIER_JUMP_M, OUTLIER_KMH, clean_rows, group_rows
from citycast.people.reading.record_columns import NEEDED_NAMES, ROLES, Layout, chosen_rows
from citycast.people.reading.towers import read_towers
from citycast.space.calendars import in_zone, local_zone
from citycast.space.distance import metres_between
from citycast.tables.columns import plain, usual_names
from citycast.tables.positions import parsed_coordinates
from citycast.tables.row_times import has_no_time_of_day, parsed_times
from citycast.tables.sources import Source, Table, describe, open_tables
from citycast.tables.summary import Summary
from citycast.tables.values import check_unrounded, parse_ids, parse_numbers
from citycast.threads import in_threads

MOST_JUMPS_OF_ONE_PERSON = 0.2
"""The share of records that lie too far from the one before, past which a table with no ids is of several people."""
EXPORTED_FILES = (yjmob.Submission.file_name,)
"""Every name that an exporter may write under."""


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
    exporter: Exporter | None
    """Only for records that came through an adapter."""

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
        if count == 1:
            yield self
            return
        for some in np.array_split(np.arange(len(self.people)), count):
            people = self.people.gather(some)
            exporter = self.exporter.of(people) if self.exporter else None
            yield replace(self, people=people, bounds=self.bounds[some], exporter=exporter)


def read_records(
    source: Source,
    *,
    towers: Source | None = None,
    tz: str | None = None,
    date_format: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Records:
    """Read and clean. The caller announces the summary, once it has added its own findings."""
    tables, layout = open_records(source, columns, towers)
    summary = Summary(describe(tables))
    records = cleaned([saved_rows(tables, layout, summary)], layout.adapter, summary, tz, date_format)
    require_usable(summary, len(records.people), columns)
    return records


def open_records(source: Source, named: Mapping[str, str] | None, towers: Source | None) -> tuple[list[Table], Layout]:
    names = usual_names(ROLES, named) | usual_names(yjmob.ROLES)
    needs = NEEDED_NAMES | {plain(name) for role, name in (named or {}).items() if role in ("time", "start", "date")}
    tables = open_tables(source, names, needs=needs, openers=formats.OPENERS)
    adapter = None if named else yjmob.adapter_for(tables)
    return tables, Layout(named or {}, None if towers is None else read_towers(towers, named), adapter)


def saved_rows(tables: Sequence[Table], layout: Layout, summary: Summary) -> pl.DataFrame:
    if layout.adapter:
        return _joined([layout.adapter.saved_rows(table, summary) for table in tables])
    return _joined([chosen_rows(table, layout, summary) for table in tables])


def cleaned(
    parts: list[pl.DataFrame], adapter: Adapter | None, summary: Summary, tz: str | None, date_format: str | None
) -> Records:
    """From `saved_rows`, which must hold all the rows of their people. The list is emptied, to free their memory."""
    rows, exporter = _joined(parts), None
    parts.clear()
    if adapter:
        rows, exporter = adapter.pings(rows, summary)
    else:
        rows = _parsed(rows, date_format, summary)
    summary.kind = adapter.kind if adapter else "stays" if "end" in rows.columns else "pings"

    for name in ("person", "time", "end"):
        if name in rows.columns and rows[name].has_nulls():
            summary.drop("no person" if name == "person" else "no readable time", rows[name].null_count())
            rows = rows.drop_nulls(name)
    geographic = "lat" in rows.columns
    x, y = (read_only(rows[name].to_numpy()) for name in (("lon", "lat") if geographic else ("x", "y")))
    zone = local_zone(rows["time"], tz, *((y, x) if geographic else ()))
    summary.time_zone = zone or summary.time_zone
    start = _microseconds(in_zone(rows["time"], zone))
    end = _microseconds(in_zone(rows["end"], zone)) if "end" in rows.columns else start

    people, order, bounds = _by_person(rows["person"], summary)
    check_unrounded(people, summary.columns.get("person", "person"))
    if "person" not in summary.columns and not adapter:
        _require_single_people(order, bounds, start, x, y, geographic)
    accuracy = read_only(rows["accuracy"].to_numpy() if "accuracy" in rows.columns else np.empty(0))
    dropped = sum(in_threads(clean_rows, len(people), order, bounds, start, end, x, y, accuracy, geographic))
    for reason, count in zip(DROP_REASONS, np.asarray(dropped), strict=True):
        summary.drop(reason, count)
    has_rows = bounds[:, 1] > bounds[:, 0]
    return Records(
        people.filter(has_rows), order, bounds[has_rows], start, end, x, y, geographic, zone, summary, exporter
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


def _joined(parts: list[pl.DataFrame]) -> pl.DataFrame:
    """Files are parsed as one, so that a day past the 12th in any of them settles the order of day and month."""
    if len(parts) == 1:
        return parts[0]
    if len(kinds := {tuple(sorted(set(part.columns) - {"accuracy"})) for part in parts}) > 1:
        raise InputError(f"The files hold different kinds of records, {' and '.join(map(str, kinds))}; give one kind.")
    for name in {name for part in parts for name in part.columns}:
        if len({part[name].dtype for part in parts if name in part.columns}) > 1:
            parts = [part.with_columns(parse_ids(part[name])) if name in part.columns else part for part in parts]
    return pl.concat(parts, how="diagonal", rechunk=True)


def _parsed(rows: pl.DataFrame, date_format: str | None, summary: Summary) -> pl.DataFrame:
    is_dated = "time" not in rows.columns or rows["time"].dtype == pl.Date
    times = parsed_times([rows], ("time", "end"), date_format, summary)
    if is_dated and has_no_time_of_day(times["time"]):
        raise InputError(
            f"{times['time'].name} holds dates but no times of day; name the column that has them with "
            "--column time=NAME."
        )
    parsed = {"person": rows["person"], **times, **parsed_coordinates(rows, summary)}
    if "accuracy" in rows.columns:
        parsed["accuracy"] = _metres(rows["accuracy"])
    return pl.DataFrame(parsed)


def _metres(accuracy: pl.Series) -> pl.Series:
    """A word such as `high` says nothing in metres, and is no reason to refuse the file."""
    if accuracy.dtype.is_numeric():
        return parse_numbers(accuracy)
    return parse_ids(accuracy).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _require_single_people(order: Array, bounds: Array, start: Array, x: Array, y: Array, geographic: bool) -> None:
    for first, stop in bounds:
        rows = order[first:stop][np.argsort(start[order[first:stop]], kind="stable")]
        metres = metres_between(x[rows[:-1]], y[rows[:-1]], x[rows[1:]], y[rows[1:]], geographic)
        is_jump = (metres > OUTLIER_JUMP_M) & (metres > np.diff(start[rows]) * OUTLIER_KMH / 3.6e6)
        if is_jump.sum() > max(MOST_JUMPS_OF_ONE_PERSON * len(rows), 2):
            raise InputError(
                f"There is no person column, and {is_jump.mean():.0%} of the records lie too far from the one before "
                "to be one person's; add the ids, or name them with --column person=NAME, where NAME may be sheet."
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
