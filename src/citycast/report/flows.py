"""The page of an area forecast: the whole city, the busiest areas, a map, the backtest and the data."""

import numpy as np
import polars as pl
from markupsafe import Markup

from citycast.arrays import Array
from citycast.flows.counts import Counts
from citycast.flows.forecasting import AreaForecast
from citycast.flows.scoring.metrics import METRICS
from citycast.report import parts
from citycast.report.charts import Line, line_chart
from citycast.report.flows_text import LEGEND, overall
from citycast.report.maps import Atlas, area_map
from citycast.tables.durations import spelled

AREAS_CHARTED, AREAS_LISTED, FEATURES_SHOWN = 6, 15, 4
MOST_MAP_FRAMES = 56
REPORTING_SHARE = 0.9


def flows_report(area_forecast: AreaForecast, scores: pl.DataFrame, verdict: str, *, banner: str | None = None) -> str:
    past = area_forecast.past
    table = area_forecast.table.with_columns(pl.col("time").dt.replace_time_zone(None))
    # Both passes of a repeated hour have one forecast, and one place on the wall clock.
    charted = table.unique(["area", "feature", "time"], maintain_order=True) if past.clock.zone else table
    steps = area_forecast.table["time"].n_unique()
    shown = max(min(7 * past.clock.steps_a_day, 6 * steps), 2 * steps, 56)
    recent = past.between(past.steps - shown, past.steps)
    totals = dict(table.group_by("feature").agg(pl.col("mean").sum()).rows())
    features = sorted(totals, key=lambda feature: (-round(totals[feature], -1), feature))[:FEATURES_SHOWN]
    by_feature = {feature: charted.filter(feature=feature) for feature in features}
    length = spelled(steps * past.clock.step_minutes)
    return parts.page(
        "Area forecast",
        f"{length} from {table['time'][0]:%A %d %B %Y, %H:%M}, in steps of {spelled(past.clock.step_minutes)}",
        parts.figures(
            (f"{len(past.areas):,}", "areas"),
            *((parts.number(totals[feature]), f"{feature}, summed over the steps") for feature in features),
        ),
        parts.section(
            "All areas together",
            *(_total_chart(recent, feature, rows) for feature, rows in by_feature.items()),
            parts.note("The sum of the areas' means. It has no band, since intervals do not add up."),
        ),
        _busiest(recent, features[0], by_feature[features[0]]),
        *_maps(past, by_feature),
        _backtest(scores, verdict),
        _data(area_forecast),
        banner=banner,
    )


def _unit(past: Counts, feature: str) -> str:
    return f"{feature} per {spelled(past.clock.step_minutes).removeprefix('1 ')}"


def _observed(recent: Counts, values: Array) -> Line:
    return Line("observed", recent.clock.wall_times(np.arange(recent.steps)), values, style="ink")


def _total_chart(recent: Counts, feature: str, rows: pl.DataFrame) -> Markup:
    values = recent.values[:, recent.features.index(feature)]
    reporting = (~np.isnan(values)).sum(0)
    # A sum over too few of the areas would look like a fall in demand.
    is_whole = (reporting > 0) & (reporting >= REPORTING_SHARE * np.median(reporting))
    total = rows.group_by("time").agg(pl.col("mean").sum()).sort("time")
    lines = [
        _observed(recent, np.where(is_whole, np.nansum(values, 0), np.nan)),
        Line("forecast", total["time"], total["mean"]),
    ]
    return line_chart(lines, unit=_unit(recent, feature))


def _busiest(recent: Counts, feature: str, rows: pl.DataFrame) -> Markup:
    peak = pl.col("mean").arg_max()
    busiest = (
        rows.group_by("area")
        .agg(
            pl.col("time").get(peak),
            total=pl.col("mean").sum(),
            peak=pl.col("mean").max(),
            high=pl.col("q90").get(peak),
        )
        .sort("total", "area", descending=[True, False])
        .head(AREAS_LISTED)
        .join(recent.areas.with_row_index(), on="area", maintain_order="left")
        .with_columns(label=pl.coalesce("name", "area"))
    )
    charts = []
    for area, label, index in busiest.head(AREAS_CHARTED).select("area", "label", "index").rows():
        own = rows.filter(area=area)
        band = (own["q10"], own["q90"]) if own["q10"].count() and own["q90"].count() else (None, None)
        lines = [
            _observed(recent, recent.values[index, recent.features.index(feature)]),
            Line("forecast", own["time"], own["mean"], *band),
        ]
        charts.append(line_chart(lines, unit=_unit(recent, feature), title=label, small=True))
    spelling = "%a %d %b" if recent.clock.steps_a_day == 1 else "%a %d %b %H:%M"
    listing = busiest.select("label", pl.col("time").dt.strftime(spelling), "peak", "high", "total")
    return parts.section(
        "The busiest areas",
        *(parts.side_by_side(*charts[first : first + 2]) for first in range(0, len(charts), 2)),
        parts.note("The line is the mean. Eight counts in ten should fall in the band."),
        parts.table(
            ["area", "busiest step", "mean then", "q90 then", f"{feature} in all"], listing.rows(), text_columns=2
        ),
    )


def _maps(past: Counts, by_feature: dict[str, pl.DataFrame]) -> list[Markup]:
    if past.zones is not None:
        atlas = Atlas.of(past.zones, past.areas["area"])
    elif past.areas["lat"].count():
        atlas = Atlas(past.areas)
    else:
        return []
    maps = []
    for feature, rows in list(by_feature.items())[:2]:
        times = rows["time"].unique().sort()
        merged = -(-len(times) // MOST_MAP_FRAMES)
        frames = times.to_frame().with_columns(frame=times.gather(np.arange(len(times)) // merged * merged))
        values = rows.join(frames, on="time").group_by("area", pl.col("frame").alias("time")).agg(pl.col("mean").mean())
        maps.append(area_map(atlas, values, "mean", unit=_unit(past, feature), absent="no forecast"))
    return [parts.section("Map", parts.side_by_side(*maps))]


def _backtest(scores: pl.DataFrame, verdict: str) -> Markup:
    if not scores["value"].count():
        return parts.section("How far to trust it", verdict)
    by_step = scores.filter(pl.col("feature").is_null(), pl.col("steps_ahead").is_not_null(), metric="MAE")
    lines = [
        Line(str(model), rows["steps_ahead"], rows["value"])
        for (model,), rows in by_step.group_by("model", maintain_order=True)
    ]
    rows = [
        [feature, model, *(values[metric] for metric in METRICS)]
        for feature in scores["feature"].drop_nulls().unique(maintain_order=True).head(FEATURES_SHOWN)
        for model, values in overall(scores, feature).items()
    ]
    return parts.section(
        "How far to trust it",
        verdict,
        line_chart(lines, unit="mean error", title="Error by steps ahead") if len(lines[0].x) > 1 else None,
        parts.table(["feature", "model", *METRICS], rows, text_columns=2),
        parts.note(LEGEND),
    )


def _data(area_forecast: AreaForecast) -> Markup:
    past = area_forecast.past
    summary, clock = past.summary, past.clock
    facts = [
        f"{summary.rows:,} rows of {summary.kind}, from {clock.time_of(0):%Y-%m-%d %H:%M} to "
        f"{clock.time_of(past.steps):%Y-%m-%d %H:%M} ({summary.time_zone}).",
        *([f"Public holidays are those of {past.country}."] if past.country else []),
        *(f"Dropped {rows:,}: {reason}." for reason, rows in summary.dropped.items()),
        *summary.warnings,
    ]
    return parts.section("The data", parts.bullets(facts))
