"""Scores of area forecasts, in words and for the terminal."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from citycast.flows.scoring.metrics import LARGE_COUNT, METRICS
from citycast.report.text import aligned

STEPS_SHOWN = 8
LEGEND = (
    "MAE: mean error of the median. RMSE: of the mean. pinball: loss of the three quantiles. coverage: share inside "
    f"the 80% interval, where the median is {LARGE_COUNT} or more. macro-F1, recall, Brier: of at least one event. "
    "Zeros are scored; missing counts are not."
)


def overall(scores: pl.DataFrame, feature: str | None = None) -> dict[str, dict[str, float | None]]:
    """Model -> metric -> value, over all steps ahead."""
    found: dict[str, dict[str, float | None]] = {}
    rows = scores.filter(pl.col("steps_ahead").is_null(), pl.col("feature").eq_missing(feature))
    for model, metric, value in rows.select("model", "metric", "value").rows():
        found.setdefault(model, {})[metric] = value
    return found


def flows_scores(scores: pl.DataFrame) -> str:
    """The result of `flows.evaluate`."""
    parts = []
    for feature in scores["feature"].drop_nulls().unique(maintain_order=True):
        rows = [[model, *_spelled([values[m] for m in METRICS])] for model, values in overall(scores, feature).items()]
        parts.append(
            f"{feature} ({scores.filter(feature=feature)['n'][0]:,} counts)\n{aligned([['model', *METRICS], *rows])}"
        )
    by_step = scores.filter(pl.col("feature").is_null(), pl.col("steps_ahead").is_not_null(), metric="MAE")
    shown = np.unique(np.linspace(1, by_step["steps_ahead"].n_unique(), STEPS_SHOWN).round().astype(int)).tolist()
    by_model = by_step.filter(pl.col("steps_ahead").is_in(shown)).group_by("model", maintain_order=True).agg("value")
    table = aligned([["model", *map(str, shown)], *([model, *_spelled(values)] for model, values in by_model.rows())])
    return "\n\n".join([*parts, f"MAE by steps ahead\n{table}", LEGEND])


def flows_backtest(scores: pl.DataFrame, tested: str) -> str:
    """In plain words: the first model against the best of the others. `tested` says what was forecast."""
    errors = {model: values["MAE"] for model, values in overall(scores).items() if values["MAE"] is not None}
    if not errors:
        return "There is too little history for a backtest, so the forecast is untested."
    model, *rules = errors
    best = min(rules, key=errors.__getitem__)
    text = (
        f"Backtest of {tested}: {model} was off by {_spelled([errors[model]])[0]} a step on average, and the best "
        f"simple rule, {best}, by {_spelled([errors[best]])[0]}."
    )
    coverage = overall(scores)[model]["coverage"]
    if coverage is None:
        return text
    return f"{text} Where {LARGE_COUNT} or more were forecast, the 80% interval held {coverage:.0%} of the counts."


def _spelled(values: Sequence[float | None]) -> list[str]:
    return ["-" if value is None else f"{value:,.3f}" if value < 10 else f"{value:,.1f}" for value in values]
