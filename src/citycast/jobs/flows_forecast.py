"""From a file of counts, trips or events to each area's forecast, its backtest and a report."""

import copy
from dataclasses import dataclass
from datetime import date, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Unpack

import numpy as np
import polars as pl

from citycast import flows
from citycast.cluster import Scheduler
from citycast.flows.forecasting import HORIZON, ModelChoice, Reading, area_forecast
from citycast.flows.models import CATALOGUE, DEFAULT, SIMPLE_RULES
from citycast.flows.models.protocol import LimitsBacktest
from citycast.flows.reading.sources import require_fresh
from citycast.flows.scoring import evaluation
from citycast.jobs.results import Run, files_in, warnings_in
from citycast.learning.choice import Chosen, Options
from citycast.messages import log
from citycast.report.flows import flows_report
from citycast.report.flows_text import flows_backtest
from citycast.report.parts import write_page
from citycast.tables.durations import Duration
from citycast.tables.keywords import require_known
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


@dataclass(frozen=True, repr=False)
class FlowsRun(Run):
    """What `forecast_flows` wrote. `scores` has the columns of `flows.evaluate`."""

    verdict: str
    """The backtest in plain words."""
    areas: int
    """How many were forecast."""
    start: datetime
    steps: int

    def __str__(self) -> str:
        return (
            f"{self.verdict}\nForecast {self.areas:,} areas for {self.steps:,} steps from {self.start:%Y-%m-%d %H:%M}: "
            f"{self.files['forecast.parquet']}, {self.report}"
        )


def forecast_flows(
    data: Source | flows.Counts,
    out: str | Path,
    *,
    horizon: int | Duration = HORIZON,
    start: str | date | None = None,
    model: ModelChoice = DEFAULT,
    options: Options | None = None,
    max_age: Duration | None = None,
    scheduler: Scheduler = None,
    banner: str | None = None,
    **reading: Unpack[Reading],
) -> FlowsRun:
    """Forecast each area, test the model on the last weeks, and write both with a report into the folder `out`.

    This is `citycast flows forecast`. The folder gets `forecast.parquet`, `forecast.csv` (up to a million rows),
    `backtest.csv`, `report.html` and `run.json`. `banner` is a line of text for the top of the report. The other
    keywords are those of `flows.forecast` and `flows.read`.
    """
    require_known(reading, Reading, forecast_flows, "forecast_flows")
    chosen, folder = CATALOGUE.choose(model, options), Path(out)
    with sparing(data, reading.get("zones"), reading.get("areas")), replacing_files(folder, stale=FILES) as draft:
        counts = flows.read(data, **reading)
        if max_age is not None:
            require_fresh(counts, max_age)
        unfitted = copy.deepcopy(chosen) if chosen.needs_fitting else chosen
        found = area_forecast(counts, horizon, chosen, start, scheduler)
        if chosen.is_made:
            counts.summary.warn("If the saved model was fitted on these last days, the backtest flatters it.")
            log.warning("%s", counts.summary.warnings[-1])
        steps = counts.clock.horizon(horizon)
        scores, tested = _backtest(found.past, unfitted, steps)

        write_table(found.table, draft / "forecast.parquet")
        if len(found.table) <= MOST_ROWS_AS_TEXT:
            write_table(found.table.with_columns(pl.col(pl.Float64).round(4)), draft / "forecast.csv")
        write_table(scores, draft / "backtest.csv")
        verdict = flows_backtest(scores, tested)
        write_page(flows_report(found, scores, verdict, banner=banner), draft / "report.html")
        first = found.table["time"][0]
        settings = {"horizon_steps": steps, "step_minutes": counts.clock.step_minutes, "start": first}
        settings |= {"model": chosen.label, **({"options": dict(options)} if options else {})}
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
        files = files_in(draft, folder)
    return FlowsRun(
        folder,
        report=files["report.html"],
        files=files,
        scores=scores,
        warnings=warnings_in(counts.summary),
        verdict=verdict,
        areas=len(found.past.areas),
        start=first,
        steps=steps,
    )


def _backtest(past: flows.Counts, chosen: Chosen[flows.Model], steps: int) -> tuple[pl.DataFrame, str]:
    """The scores on the last weeks, and what they were taken on."""
    model, label = chosen.model, chosen.label
    share = min(evaluation.TEST_SHARE, (BACKTEST_DAYS * past.clock.steps_a_day + steps) / past.steps)
    values = len(past.areas) * len(past.features) * steps
    most = model.most_backtested_values if isinstance(model, LimitsBacktest) else MOST_BACKTESTED_VALUES
    wanted = int(np.clip(most // values, FEWEST_ORIGINS, evaluation.ORIGINS))
    origins = evaluation.rolling_origins(past, steps, wanted, share)
    if not len(origins):
        return pl.DataFrame(schema=evaluation.SCHEMA), ""
    every = -(-values * len(origins) // most)
    sample = past.of_areas(np.arange(len(past.areas)) % every == 0)
    if chosen.needs_fitting:
        model.fit([past.between(0, int(origins[0]))], steps, None)
    models = {label: model} | {rule: CATALOGUE.resolve(rule) for rule in SIMPLE_RULES if rule != label}
    of_areas = f" for {len(sample.areas):,} of the areas" if len(sample.areas) < len(past.areas) else ""
    forecasts = "1 forecast" if len(origins) == 1 else f"{len(origins)} forecasts"
    tested = f"{forecasts}{of_areas} since {past.clock.time_of(int(origins[0])):%Y-%m-%d}"
    return evaluation.backtest(sample, models, origins, steps), tested
