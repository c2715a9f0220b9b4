"""Trips and events that are there twice, as when two downloads overlap."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.flows.clock import MINUTE
from citycast.tables.row_times import has_no_time_of_day
from citycast.tables.summary import Summary

FEWEST_SHARED_ROWS, SHARED_SHARE = 20, 0.9
"""Without ids, a file repeats another only where nearly all its rows of a stretch of time are in that one too."""


def hashed_id(column: pl.Expr) -> pl.Expr:
    """Eight bytes for each row, however long the ids are."""
    text = column.cast(pl.String).str.strip_chars()
    return pl.when(text != "").then(text.hash())


def without_repeats(rows: pl.DataFrame, file_rows: Sequence[int], summary: Summary) -> pl.DataFrame:
    """An id alone proves nothing, since some files number their rows from 1: the start has to agree as well."""
    times = rows["start_time" if "start_time" in rows.columns else "time"]
    edges = np.cumsum([0, *file_rows])
    has_ids = "trip_id" in rows.columns
    if not times.count() or not (has_ids or _overlap(times, edges)):
        return rows
    places = {name.removeprefix("start_"): name for name in rows.columns}
    start = [places["area"]] if "area" in places else [places[a] for a in ("lat", "lon", "x", "y") if a in places]
    whole_row = pl.struct(pl.exclude("trip_id")).hash()
    minute = pl.col(times.name).to_physical() // MINUTE
    by_id = pl.struct("trip_id", minute, *start, *{"kind"}.intersection(rows.columns)).hash()
    if has_ids and rows["trip_id"].has_nulls():
        by_id = pl.when(pl.col("trip_id").is_null()).then(whole_row).otherwise(by_id)
    keys = rows.select(by_id if has_ids else whole_row).to_series()
    ordered = np.sort(keys.to_numpy())
    suspects = keys.is_in(pl.Series(ordered[1:][ordered[1:] == ordered[:-1]]).implode()).arg_true()
    if suspects.is_empty():
        return rows
    is_sure = rows["trip_id"].gather(suspects).is_not_null() & (not has_no_time_of_day(times)) if has_ids else False
    file = np.searchsorted(edges, suspects.to_numpy(), "right") - 1
    alike = pl.DataFrame({"row": suspects, "key": keys.gather(suspects), "file": file}).with_columns(is_sure=is_sure)
    by_ids = alike.filter("is_sure", ~pl.col("key").is_last_distinct())["row"].to_numpy()
    shared = alike.filter(~pl.col("is_sure"), pl.col("file") > pl.col("file").min().over("key"))
    is_kept = np.ones(len(rows), bool)
    is_kept[by_ids] = False
    for (number,), own in shared.group_by("file"):
        span = times.gather(own["row"]).to_physical()
        within = times[edges[number] : edges[number + 1]].to_physical().is_between(span.min(), span.max()).sum()
        if len(own) >= max(FEWEST_SHARED_ROWS, SHARED_SHARE * int(within)):
            is_kept[own["row"].to_numpy()] = False
    summary.drop(f"the same {summary.columns.get('trip_id')} and start as another, which is counted", len(by_ids))
    summary.drop("in a stretch of time that another file holds too", int((~is_kept).sum()) - len(by_ids))
    return rows.filter(is_kept)


def _overlap(times: pl.Series, edges: Array) -> bool:
    """Whether the time of any file reaches into another's."""
    files = [times[first:stop].to_physical() for first, stop in pairwise(edges.tolist())]
    spans = np.array(sorted((file.min(), file.max()) for file in files if file.count()))
    return bool((spans[1:, 0] <= spans[:-1, 1]).any())
