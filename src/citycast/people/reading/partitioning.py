"""From tables in any order to groups of rows, each of which holds all the rows of a range of the sorted ids."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.cluster import Kept, Workers
from citycast.messages import log
from citycast.people.reading.record_columns import Layout
from citycast.people.reading.records import person_runs, saved_rows
from citycast.tables.pieces import pieces, size_of
from citycast.tables.sources import Table
from citycast.tables.summary import Summary

GROUPS_PER_THREAD = 2


def rows_by_group(
    tables: Sequence[Table], layout: Layout, summary: Summary, workers: Workers, most_rows: int | None
) -> list[list[Kept]]:
    """For each group, frames as `saved_rows` gives them. With no `most_rows`, or in one process that few, one group."""
    sizes = [size_of(table) for table in tables] if most_rows else []
    if not most_rows or not sum(sizes) or (sum(sizes) <= most_rows and not workers.is_cluster):
        return [[saved_rows(tables, layout, summary)]]
    count = max(-(-sum(sizes) // most_rows), GROUPS_PER_THREAD * workers.threads)
    log.info("Sorting the records into %d groups of people", count)
    read, people = [], pl.DataFrame(schema={"person": pl.String, "rows": pl.Int64})
    parts = ((piece,) for piece in pieces(tables, sizes, -(-sum(sizes) // count)))
    for (about, found), kept in workers.keep(partial(_read, layout), parts, "Reading"):
        summary.add(about)
        people = pl.concat([people, found]).group_by("person").sum()
        read.append(tuple(kept))
    people = people.sort("person")
    before = people["rows"].to_numpy().cumsum() - people["rows"].to_numpy()
    firsts = people["person"].gather(np.flatnonzero(np.diff(before * count // max(people["rows"].sum(), 1))) + 1)
    groups: list[list[Kept]] = [[] for _ in range(len(firsts) + 1)]
    for numbers, kept in workers.keep(partial(_split, firsts), read, "Sorting"):
        for number, rows in zip(numbers, kept, strict=True):
            groups[number].append(rows)
    return list(filter(None, groups))


def _read(layout: Layout, tables: Sequence[Table]) -> tuple[tuple[Summary, pl.DataFrame], list[pl.DataFrame]]:
    rows = saved_rows(tables, layout, summary := Summary())
    people, owners, lengths = person_runs(rows["person"])
    counts = np.bincount(owners, lengths, len(people) + 1)[:-1].astype(np.int64)
    return (summary, pl.DataFrame({"person": people, "rows": counts})), [rows]


def _split(firsts: pl.Series, rows: pl.DataFrame) -> tuple[Array, Iterator[pl.DataFrame]]:
    """`firsts` are the ids that begin each group but the first, which also takes the rows with no person."""
    people, owners, lengths = person_runs(rows["person"])
    group = np.append(firsts.search_sorted(people, side="right").to_numpy(), 0).astype(np.int32)[owners]
    parts = rows.with_columns(group=np.repeat(group, lengths)).partition_by("group", include_key=False)
    return pl.Series(group).unique(maintain_order=True).to_numpy(), iter(parts)
