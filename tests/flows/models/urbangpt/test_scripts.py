"""The script that rebuilds the weights, the baselines and the tables."""

import sys
from datetime import datetime

import numpy as np
import polars as pl
import pytest
import torch

from benchmarks.flows import tables
from benchmarks.flows.baselines import BASELINES, shared
from citycast import flows
from citycast.flows.models.urbangpt import model, pretraining
from tests.flows.made_up import counts
from training.flows import urbangpt_sets

TAXI = "nyc_taxi_manhattan"


@pytest.fixture
def data(tmp_path, monkeypatch):
    table = counts({"4": 20, "50": 60, "100": 9, "120": 30}, days=70, start=datetime(2019, 11, 11))
    for name in (TAXI, "chicago_rideshare"):
        (tmp_path / name).mkdir()
        table.write_parquet(tmp_path / name / "counts.parquet")
        areas = table.select("area").unique().with_columns(description="Zone " + pl.col("area") + ". Shops.")
        areas.write_csv(tmp_path / name / "areas.csv")
    monkeypatch.setattr(urbangpt_sets, "WEIGHTS", {(TAXI, "1h"): (2, 1)})
    return tmp_path


def test_held_out_areas_test_periods_and_chicago_are_not_trained_on(data):
    training, _ = urbangpt_sets.samplers(data)
    assert {tuple(each.areas["area"]) for each in training.sets} == {("4", "50")}
    assert {each.clock.time_of(each.steps) for each in training.sets} == {datetime(2019, 12, 1)}


def test_the_script_writes_a_model_that_forecasts(data, monkeypatch):
    from training.flows import urbangpt

    monkeypatch.setattr(torch, "set_flush_denormal", lambda on: None)
    monkeypatch.setattr(urbangpt.logging, "basicConfig", lambda **options: None)
    monkeypatch.setattr(pretraining, "VALIDATION_DRAWS", 2)
    monkeypatch.setattr(model, "CALIBRATION_DRAWS", 2)
    options = ["--option", "language_model=false", "--option", "pretraining_steps=2"]
    monkeypatch.setattr(sys, "argv", ["urbangpt", str(data), "-o", str(data / "model"), *options])
    urbangpt.main()
    assert flows.forecast(counts(), model=data / "model")["mean"].is_finite().all()


@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_learns_and_forecasts_new_areas(name, monkeypatch):
    monkeypatch.setattr(shared, "AREAS_A_BATCH", 24)
    monkeypatch.setattr(shared, "VALIDATION_BATCHES", 2)
    fitted = flows.fit(counts(), BASELINES[name](steps=60))
    scores = flows.evaluate(counts({"a": 40, "x": 80}, seed=1), {name: fitted}, history=12)
    errors = dict(scores.filter(pl.col("steps_ahead").is_null(), metric="MAE").select("model", "value").rows())
    assert errors[name] < 0.9 * errors["last-value"]


def test_the_tables_hold_each_rows_own_error_on_its_own_areas(data):
    panels = [tables.PANELS[0], tables.PANELS[5]]
    rows = {"last value": tables.Row("last-value"), "LSTM": tables.Row("ST-LSTM")}
    printed = tables.report(tables.Trial({TAXI: data / TAXI}, baseline_steps=1, origins=1), rows, panels)
    zero_shot, supervised = printed.split("Supervised")
    found = urbangpt_sets.read(data / TAXI)
    first = found.clock.step_beginning("2020-01-01", "start")
    origin = first + tables.rolling_origins(found.between(first, first + 14 * 24), 12, 1, 1)[0]
    for table, areas in ((zero_shot, ["100", "120"]), (supervised, ["4", "50"])):
        values = found.values[found.areas["area"].is_in(areas).to_numpy(), 0]
        error = np.abs(values[:, origin : origin + 12] - values[:, origin - 1, None]).mean()
        assert f"| last value | {error:.2f} /" in table and "| LSTM" in table
