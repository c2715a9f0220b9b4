"""The last weeks before a forecast, counted so that they can be set beside it."""

from dataclasses import replace

import polars as pl

from citycast.people.analysis.attendance import on_recent_days
from citycast.people.analysis.panel import Panel
from citycast.people.analysis.weights import levelled


def recent_panel(forecast: Panel) -> Panel | None:
    """The same people on the same weekdays; None where there are no such days."""
    first, counted = on_recent_days(forecast.attendance, forecast.timelines.days, forecast.days)
    if not counted.any():
        return None
    return replace(
        forecast,
        partitions=[replace(one, futures=[one.past]) for one in forecast.partitions],
        first_day=forecast.timelines.date_of(first),
        skipped_days=first,
        counted=counted,
        weights=levelled(forecast, counted),
        is_forecast=False,
    )


def beside(forecast_times: pl.Series, recent: pl.DataFrame) -> pl.DataFrame:
    """Rows of recent days moved to the forecast's `time` in the week, with `week`: 1 for the latest such weekday."""
    in_week = (pl.col("time").dt.epoch("s") % (7 * 86_400)).alias("in week")
    latest_first = (
        pl.col("time").rank("dense", descending=True).over(pl.col("time").dt.weekday(), pl.col("time").dt.time())
    )
    rows = recent.with_columns(in_week, week=latest_first).drop("time")
    return forecast_times.to_frame().with_columns(in_week).join(rows, on="in week").drop("in week").sort("week", "time")
