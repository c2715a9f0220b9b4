"""Backtests: models beside the simple rules, on days that none of them has seen."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.learning.choice import Options
from citycast.messages import log, progress
from citycast.people.forecasting import Forecast, ModelChoice, fit, forecast, require_timelines
from citycast.people.models import CATALOGUE, DEFAULT
from citycast.people.models.protocol import Model
from citycast.people.scoring import metrics
from citycast.people.scoring.city_metrics import CityScorer
from citycast.people.scoring.metrics import Comparison, Ratios, Scorer
from citycast.people.scoring.trajectory_metrics import trajectories
from citycast.people.slots.timelines import Timelines
from citycast.space.grid import NO_CELL
from citycast.space.zones import ZoneChoice

FITTED_SHARE = 0.7
"""Six tenths to train and one to validate."""
SAMPLES = 4
RESAMPLES = 400
SCORERS: tuple[Scorer, ...] = (metrics.pointwise, metrics.travel)
SCHEMA: dict[str, Any] = {
    "model": pl.String,
    "horizon": pl.String,
    "future": pl.String,
    "metric": pl.String,
    "days_ahead": pl.Int64,
    **dict.fromkeys(("value", "low", "high"), pl.Float64),
    **dict.fromkeys(("people", "slots"), pl.Int64),
}


@dataclass(frozen=True)
class Trial:
    """One model's forecasts from several origins, end to end along the day axis."""

    best: Comparison
    samples: list[Comparison]
    days: int
    seconds: float


def evaluate(
    timelines: Timelines,
    models: Sequence[ModelChoice] | Mapping[str, ModelChoice] = (DEFAULT,),
    *,
    options: Options | None = None,
    max_minutes: float | None = None,
    zones: ZoneChoice = None,
) -> pl.DataFrame:
    """Score models and the simple rules on the last 30% of the days, a day and a week ahead.

    Names and classes are fitted on the first 70%. Saved and fitted models are taken as they are, so they must not have
    seen the last 30%. A mapping gives models labels of your own. `options` are the model's own settings; with several
    models, give each one's under its label.

    The result has a row for each `model`, `horizon` (`day`, `week`), `future` (`best`, `sample`) and `metric`, with its
    `value`, a 95% interval from a bootstrap over people (`low`, `high`), and the `people` and `slots` scored. `n`, the
    count of values scored in every part, is the slots. `days_ahead` is null but for a week's single days. Scores of the
    city as a whole have no interval; those of `zones` go by blocks four cells wide where none are given.
    """
    require_timelines(timelines)
    days = timelines.covered_days
    first = max(int(days * FITTED_SHARE), 1)
    if first >= days:
        raise InputError("The data covers one day, which leaves none to test on; give at least two.")
    origins = {"day": (range(first, days), 1), "week": (range(days - 7, first - 1, -7)[::-1], 7)}
    if not origins["week"][0]:
        log.warning("The last 30%% of the data is under a week, so forecasts of a week are not scored.")
    rows, city = [], CityScorer(timelines, zones)
    for label, chosen in CATALOGUE.labelled(models, options).items():
        model, began = chosen.model, time.perf_counter()
        if not chosen.is_made:
            log.info("Fitting %s", label)
            fit(timelines.before(first), model=model, max_minutes=max_minutes)
        rows.append({"model": label, "metric": "FitSeconds", "value": time.perf_counter() - began})
        for horizon, (starts, ahead) in origins.items():
            if starts:
                trial = run_trial(timelines, model, starts, ahead)
                found = [*scored(trial, (*SCORERS, trajectories)), *city.rows(trial.best, trial.samples)]
                rows += [{"model": label, "horizon": horizon, **row} for row in found]
    return pl.DataFrame(rows, SCHEMA).with_columns(n="slots")


def run_trial(
    timelines: Timelines,
    model: Model,
    origins: Sequence[int],
    days: int,
    samples: int = SAMPLES,
    each: Callable[[Forecast], None] | None = None,
) -> Trial:
    """People are scored from the first origin before which they were seen. `each` is shown every forecast."""
    shape = (len(timelines.people), len(origins) * days, timelines.slots)
    truth, observed = np.full(shape, NO_CELL), np.zeros(shape, bool)
    guesses, seconds = np.full((1 + samples, *shape), NO_CELL), 0.0
    for number, origin in enumerate(progress(origins, "Backtest")):
        known = timelines.seen_before(origin)
        if not known.any():
            continue
        here, there = (known, slice(number * days, (number + 1) * days)), (known, slice(origin, origin + days))
        truth[here], observed[here] = timelines.cells[there], timelines.observed[there]
        began = time.perf_counter()
        future = forecast(timelines.take(known), days=days, model=model, start=timelines.date_of(origin))
        guesses[0][here] = future.best_cells[0]
        seconds += time.perf_counter() - began
        for seed in range(samples):
            guesses[1 + seed][here] = future.sample_cells(seed)
        if each:
            each(future)
    best, *drawn = (Comparison(guess, truth, observed, timelines.grid) for guess in guesses)
    return Trial(best, drawn, days, seconds / len(origins))


def scored(trial: Trial, scorers: Sequence[Scorer] = SCORERS) -> Iterator[dict[str, Any]]:
    for future, pairs in (("best", [trial.best]), ("sample", trial.samples)):
        for scorer in scorers if pairs else ():
            yield from _rows([scorer(pair) for pair in pairs], trial.best.observed, future=future)
    for day in range(trial.days if trial.days > 1 else 0):
        only = trial.best.observed & (np.arange(trial.best.observed.shape[1]) % trial.days == day)[:, None]
        yield from _rows(
            [metrics.pointwise(replace(trial.best, observed=only))], only, future="best", days_ahead=day + 1
        )
    yield {"future": "best", "metric": "ForecastSeconds", "value": trial.seconds}


def _rows(draws: list[Ratios], observed: Array, **labels: Any) -> Iterator[dict[str, Any]]:
    """Every model meets the same resamples of people."""
    is_scored = observed.any((1, 2))
    people, names = int(is_scored.sum()), list(draws[0])
    parts = np.array([np.mean([np.stack(draw[name]) for draw in draws], 0)[:, is_scored] for name in names])
    generator = np.random.default_rng(0)
    resamples = [np.bincount(generator.integers(people or 1, size=people), minlength=people) for _ in range(RESAMPLES)]
    for name, (top, bottom) in zip(
        names, np.stack([parts @ w for w in [np.ones(people), *resamples]], -1), strict=True
    ):
        row = {**labels, "metric": name, "people": people, "slots": int(observed.sum())}
        if bottom[0]:
            low, high = (
                np.quantile(top[bottom > 0] / bottom[bottom > 0], [0.025, 0.975]) if people > 1 else (None, None)
            )
            row |= {"value": top[0] / bottom[0], "low": low, "high": high}
        yield row
