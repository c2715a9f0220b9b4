"""From a file of counts, trips or events to each area's forecast, its backtest and a report."""

import copy
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from citycast import flows
from citycast.cluster import Scheduler
from citycast.flows.forecasting import HORIZON, area_forecast, needs_fitting
from citycast.flows.models import CATALOGUE, DEFAULT, SIMPLE_RULES
from citycast.flows.reading.sources import require_fresh
from citycast.flows.scoring import evaluation
from citycast.messages import log
from citycast.report.flows import flows_report
from citycast.report.flows_text import flows_backtest
from citycast.report.parts import write_page
from citycast.tables.durations import Duration
from citycast.tables.output import replacing_files, write_json, write_table
from citycast.tables.scope import sparing
from citycast.tables.sources import Source

BACKTEST_DAYS = 28
MOST_BACKTESTED_VALUES = 400_000
"""Past this many forecast values, the backtest takes fewer origins and then a sample of the areas. A slow model sets
its own `most_backtested_values`."""
FEWEST_ORIGINS = 4
FILES = ("forecast.csv", "forecast.parquet", "backtest.csv", "report.html", "run.json")
MOST_ROWS_AS_TEXT = 1_000_000
"""A spreadsheet opens no more."""


def forecast_flows(
    data: Source,
    out: Path,
    reading: Mapping[str, Any],
    *,
    horizon: int | Duration = HORIZON,
    start: str | None = None,
    model: str = DEFAULT,
    max_age: Duration | None = None,
    scheduler: Scheduler = None,
    banner: str | None = None,
) -> str:
    """Write the folder `out`, and return what to tell the user. `reading` holds the options of `flows.read`."""
    chosen = CATALOGUE.resolve(model)
    with sparing(data, reading.get("zones"), reading.get("areas")), replacing_files(out, stale=FILES) as draft:
        counts = flows.read(data, **reading)
        if max_age is not None:
            require_fresh(counts, max_age)
        unfitted = copy.deepcopy(chosen) if needs_fitting(model, chosen) else None
        found = area_forecast(counts, horizon, chosen, start, fit_first=unfitted is not None, scheduler=scheduler)
        if Path(model).is_dir() and model not in CATALOGUE.classes:
            counts.summary.warn("If the saved model was fitted on these last days, the backtest flatters it.")
            log.warning("%s", counts.summary.warnings[-1])
        steps = counts.clock.horizon(horizon)
        scores, tested = _backtest(found.past, model, unfitted or chosen, steps, fit_first=unfitted is not None)

        write_table(found.table, draft / "forecast.parquet")
        if len(found.table) <= MOST_ROWS_AS_TEXT:
            write_table(found.table.with_columns(pl.col(pl.Float64).round(4)), draft / "forecast.csv")
        write_table(scores, draft / "backtest.csv")
        verdict = flows_backtest(scores, tested)
        write_page(flows_report(found, scores, verdict, banner=banner), draft / "report.html")
        first = found.table["time"][0]
        settings = {"horizon_steps": steps, "step_minutes": counts.clock.step_minutes, "start": first, "model": model}
        run = {
            "citycast": version("citycast"),
            "settings": {**settings, "country": counts.country},
            "data": {
                "from": counts.clock.time_of(0),
                "to": counts.clock.time_of(counts.steps),
                "areas": len(found.past.areas),
                "features": counts.features,
                "retired": found.retired,
                **counts.summary.as_dict(),
            },
            "backtest": scores.filter(pl.col("steps_ahead").is_null()).drop("steps_ahead").to_dicts(),
        }
        write_json(run, draft / "run.json")
    return (
        f"{verdict}\nForecast {len(found.past.areas):,} areas for {steps:,} steps from {first:%Y-%m-%d %H:%M}: "
        f"{out / 'forecast.parquet'}, {out / 'report.html'}"
    )


def _backtest(
    past: flows.Counts, label: str, model: flows.Model, steps: int, *, fit_first: bool
) -> tuple[pl.DataFrame, str]:
    """The scores on the last weeks, and what they were taken on."""
    share = min(evaluation.TEST_SHARE, (BACKTEST_DAYS * past.clock.steps_a_day + steps) / past.steps)
    values = len(past.areas) * len(past.features) * steps
    most = getattr(model, "most_backtested_values", MOST_BACKTESTED_VALUES)
    wanted = int(np.clip(most // values, FEWEST_ORIGINS, evaluation.ORIGINS))
    origins = evaluation.rolling_origins(past, steps, wanted, share)
    if not len(origins):
        return pl.DataFrame(schema=evaluation.SCHEMA), ""
    every = -(-values * len(origins) // most)
    sample = past.of_areas(np.arange(len(past.areas)) % every == 0)
    if fit_first:
        model.fit([past.between(0, int(origins[0]))], steps, None)
    models = {label: model} | {rule: CATALOGUE.resolve(rule) for rule in SIMPLE_RULES if rule != label}
    of_areas = f" for {len(sample.areas):,} of the areas" if len(sample.areas) < len(past.areas) else ""
    forecasts = "1 forecast" if len(origins) == 1 else f"{len(origins)} forecasts"
    tested = f"{forecasts}{of_areas} since {past.clock.time_of(int(origins[0])):%Y-%m-%d}"
    return evaluation.backtest(sample, models, origins, steps), tested
