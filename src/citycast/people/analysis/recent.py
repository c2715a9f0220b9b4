"""The last weeks before a forecast, counted so that they can be set beside it."""

from dataclasses import replace

import numpy as np
import polars as pl

from citycast.people.analysis.panel import Panel

RECENT_WEEKS = 3


def recent_panel(forecast: Panel) -> Panel | None:
    """The last weeks' days on the forecast's weekdays, as they were observed; None where there are no such days."""
    past, day = forecast.timelines, np.arange(forecast.counted.shape[1])
    is_whole = forecast.counted.any(0) & (day < past.uncut_days)
    first = int(max(day[is_whole].max(initial=0) + 1 - 7 * RECENT_WEEKS, 0))
    counted = (forecast.counted & is_whole & ((day - past.days) % 7 < forecast.days))[:, first:]
    if not counted.any():
        return None
    return replace(
        forecast,
        partitions=[replace(one, futures=[one.past]) for one in forecast.partitions],
        first_day=past.date_of(first),
        skipped_days=first,
        counted=counted,
        weights=None if forecast.weights is None else forecast.weights[:, first:] * counted,
        is_forecast=False,
        analogs=None,
    )


def beside(forecast_times: pl.Series, recent: pl.DataFrame) -> pl.DataFrame:
    """Rows of recent days moved to the forecast's `time` in the week, with `week`: 1 for the latest such weekday."""
    in_week = (pl.col("time").dt.epoch("s") % (7 * 86_400)).alias("in week")
    latest_first = (
        pl.col("time").rank("dense", descending=True).over(pl.col("time").dt.weekday(), pl.col("time").dt.time())
    )
    rows = recent.with_columns(in_week, week=latest_first).drop("time")
    return forecast_times.to_frame().with_columns(in_week).join(rows, on="in week").drop("in week").sort("week", "time")
