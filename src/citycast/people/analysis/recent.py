"""The last weeks before a forecast, counted so that they can be set beside it."""

from dataclasses import replace

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.people.analysis.crowd import Crowd
from citycast.people.analysis.panel import unobserved_share
from citycast.tables.coverage import COVERED_SHARE

WEEKS = 3


def recent_crowd(forecast: Crowd, observed: Array) -> tuple[Crowd, float] | None:
    """The same people on the same weekdays, and the share of their slots that were filled in.

    `observed` [person, day] is the slots seen on each whole past day. Each day is scaled up for silent phones.
    """
    past, seen = forecast.timelines, (observed > 0) & forecast.counted[:, :1]
    if not seen.any():
        return None
    is_covered = seen.sum(0) >= max(COVERED_SHARE * seen.sum(0).max(), 1)
    day = np.arange(len(is_covered))
    first = max(day[is_covered].max(initial=0) + 1 - 7 * WEEKS, 0)
    counted = (seen & is_covered & ((day - past.days) % 7 < forecast.days))[:, first:]
    if not counted.any():
        return None
    weight = forecast.counted[:, :1] * (1.0 if forecast.weights is None else forecast.weights[:, :1])
    weights = weight * weight.sum() / np.maximum((weight * counted).sum(0), 1e-9)
    groups = [replace(group, futures=[group.past]) for group in forecast.groups]
    days = {"first_day": past.date_of(first), "counted": counted, "weights": weights, "skipped_days": first}
    recent = replace(forecast, **days, groups=groups, futures=1, is_forecast=False)
    return recent, unobserved_share(observed[:, first:][counted], past.slots)


def beside(forecast_times: pl.Series, recent: pl.DataFrame) -> pl.DataFrame:
    """Rows of recent days moved to the forecast's `time` in the week, with `week`: 1 for the latest such weekday."""
    in_week = (pl.col("time").dt.epoch("s") % (7 * 86_400)).alias("in week")
    latest_first = (
        pl.col("time").rank("dense", descending=True).over(pl.col("time").dt.weekday(), pl.col("time").dt.time())
    )
    rows = recent.with_columns(in_week, week=latest_first).drop("time")
    return forecast_times.to_frame().with_columns(in_week).join(rows, on="in week").drop("in week").sort("week", "time")
