"""The scripts that rebuild the shipped weights."""

import sys
from pathlib import Path

import polars as pl
import pytest
import torch

from citycast import flows
from citycast.learning.loop import Plan, train
from tests.flows.made_up import counts


@pytest.fixture(autouse=True)
def _scripts(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "training")


def test_soap_solves_a_badly_conditioned_regression():
    from analog_optimiser import Soap

    torch.manual_seed(0)
    inputs = torch.randn(256, 8) * torch.logspace(-1.5, 0.5, 8) @ torch.linalg.qr(torch.randn(8, 8)).Q
    targets, network = inputs @ torch.randn(8, 3), torch.nn.Linear(8, 3)

    def error(generator=None):
        return (network(inputs) - targets).square().mean()

    outcome = train(network, error, error, Plan(max_steps=300, learning_rate=0.05, weight_decay=0), Soap)
    assert outcome.best_loss < 1e-5 * outcome.first_loss


def test_the_script_writes_a_model_that_forecasts(tmp_path, monkeypatch):
    import analog

    for name in ("chicago_rideshare", "nyc_taxi_grid"):
        (tmp_path / name).mkdir()
        table = counts(dict.fromkeys("abcd", 20), days=30).with_columns(back=pl.col("trips").reverse())
        table.write_parquet(tmp_path / name / "counts.parquet")
    monkeypatch.setattr(analog, "SOURCES_KEPT", 1)
    monkeypatch.setattr(torch, "set_flush_denormal", lambda on: None)
    monkeypatch.setattr(analog.logging, "basicConfig", lambda **options: None)
    options = '--steps 2 --leave-out chicago --simulated-share 0.5 --sizes {"series_width":8,"step_width":8}'
    monkeypatch.setattr(sys, "argv", ["analog", str(tmp_path), "-o", str(tmp_path / "model"), *options.split()])
    analog.main()
    assert flows.forecast(counts(), model=tmp_path / "model")["mean"].is_finite().all()
