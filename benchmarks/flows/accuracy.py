"""Zero-shot accuracy of `analog`, beside Chronos-2 (`pip install chronos-forecasting`) and the simple rules.

python -m benchmarks.flows.accuracy ahead SETS     # a day and a week ahead
python -m benchmarks.flows.accuracy crime SET      # tomorrow's chance of each kind of crime

A set is a folder with counts.parquet and areas.csv. SETS is a folder of them.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
import torch

from citycast import flows
from citycast.report.flows_text import overall
from citycast.report.text import aligned

SERIES, ORIGINS = 24, 8
"""Of each set, since Chronos-2 takes up to a second for each."""


class Chronos2:
    """An area's features are forecast together, as the variates of one series."""

    name = "Chronos-2"
    is_ready = True

    def __init__(self):
        from chronos import BaseChronosPipeline

        self.pipeline = BaseChronosPipeline.from_pretrained("amazon/chronos-2", device_map="cpu")

    def fit(self, sets, horizon, max_minutes):
        raise NotImplementedError("Chronos-2 is compared zero-shot only.")

    def predict(self, past, horizon):
        quantiles, _ = self.pipeline.predict_quantiles(
            torch.tensor(past.values), prediction_length=horizon, quantile_levels=[0.1, 0.5, 0.9]
        )
        low, middle, high = torch.stack(quantiles).permute(3, 0, 1, 2).numpy()
        return flows.Prediction(middle, low, middle, high)


def read(folder):
    return flows.read(folder / "counts.parquet", areas=folder / "areas.csv")


def ahead(root):
    """Each model forecasts a week from 28 days; the day's scores are those of the week's first day."""
    models, shown = ["analog", Chronos2()], ("analog", "Chronos-2", "weekly-median")
    rows, ratios = [], {"day": [], "week": []}
    for folder in sorted(path for path in root.iterdir() if path.is_dir()):
        counts = read(folder)
        sample = np.random.default_rng(0).permutation(len(counts.areas)) < SERIES // len(counts.features)
        scores = flows.evaluate(
            counts.of_areas(sample), models, horizon="7d", history="28d", origins=ORIGINS, test_share=0.5
        )
        for name, days in (("day", 1), ("week", 7)):
            within = scores.filter(
                pl.col("feature").is_null(), pl.col("steps_ahead") <= days * counts.clock.steps_a_day
            )
            pooled = within.group_by("model", "metric").agg((pl.col("value") * pl.col("n")).sum() / pl.col("n").sum())
            found = {(model, metric): value for model, metric, value in pooled.rows()}
            errors = [f"{found[model, 'MAE']:.2f} / {found[model, 'pinball']:.2f}" for model in shown]
            rows.append([folder.name, name, *errors])
            ratios[name].append([found["analog", metric] / found["Chronos-2", metric] for metric in ("MAE", "pinball")])
    print(aligned([["set", "ahead", *shown], *rows]))
    for name, values in ratios.items():
        mae, pinball = np.exp(np.log(values).mean(0))
        print(f"A {name} ahead, analog / Chronos-2: MAE {mae:.3f}, pinball {pinball:.3f} (geometric means)")


def crime(folder):
    scores = flows.evaluate(read(folder), horizon=1, origins=200)
    metrics = ("macro-F1", "recall", "Brier", "RMSE")
    rows = [
        [feature, model, *(f"{overall(scores, feature)[model][metric]:.3f}" for metric in metrics)]
        for feature in scores["feature"].drop_nulls().unique(maintain_order=True)
        for model in ("analog", "historical-rate")
    ]
    print(aligned([["kind", "model", *metrics], *rows]))


if __name__ == "__main__":
    {"ahead": ahead, "crime": crime}[sys.argv[1]](Path(sys.argv[2]))
