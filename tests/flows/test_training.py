"""The scripts that rebuild the shipped weights."""

import sys

import numpy as np
import polars as pl
import pytest
import torch

from citycast import flows
from citycast.flows.models.analog.calendar import Calendar
from citycast.learning.loop import Plan, train
from tests.flows.made_up import counts


def test_soap_solves_a_badly_conditioned_regression():
    from training.flows.analog_optimiser import Soap

    torch.manual_seed(0)
    inputs = torch.randn(256, 8) * torch.logspace(-1.5, 0.5, 8) @ torch.linalg.qr(torch.randn(8, 8)).Q
    targets, network = inputs @ torch.randn(8, 3), torch.nn.Linear(8, 3)

    def error(generator=None):
        return (network(inputs) - targets).square().mean()

    outcome = train(network, error, error, Plan(max_steps=300, learning_rate=0.05, weight_decay=0), Soap)
    assert outcome.best_loss < 1e-5 * outcome.first_loss


@pytest.mark.parametrize("first_day", range(19_000, 19_007))
def test_a_mirrored_city_keeps_its_days_off(first_day):
    from training.flows.analog_variants import mirrored

    calendar = Calendar(1440, np.array([first_day + 3]))
    is_off, first_day, calendar = mirrored(calendar.days_off(first_day, first_day + 9)[None, None], first_day, calendar)
    assert (is_off[0, 0] == calendar.days_off(first_day, first_day + 9)).all()


def test_varied_counts_stay_whole_and_missing_where_they_were():
    from training.flows import analog_variants as variants

    generator = np.random.default_rng(0)
    real = generator.poisson(20, (6, 2, 14 * 24)).astype(np.float32)
    real[0, :, 100:140] = np.nan
    for varied in (
        variants.mixed(generator, real, np.ones_like(real)),
        variants.with_other_week(generator, real, 19_000, Calendar(60, np.array([19_003]))),
        variants.with_upsets(generator, real, 24),
        variants.with_crowds(generator, real, 24),
        variants.with_other_clock(generator, real, 24),
    ):
        assert np.isnan(varied[0, :, 105:135]).all()
        assert (varied[1:] == varied[1:].clip(0).round()).all()
    assert variants.rescaled(generator, real[1:], np.float32(0.01)).mean() == pytest.approx(0.2, rel=0.1)


def test_the_script_writes_a_model_that_forecasts(tmp_path, monkeypatch):
    from training.flows import analog

    for name in ("chicago_rideshare", "nyc_taxi_grid"):
        (tmp_path / name).mkdir()
        table = counts(dict.fromkeys("abcd", 20), days=30).with_columns(back=pl.col("trips").reverse())
        table.write_parquet(tmp_path / name / "counts.parquet")
    monkeypatch.setattr("training.flows.analog_curriculum.SOURCES_KEPT", 1)
    monkeypatch.setattr(torch, "set_flush_denormal", lambda on: None)
    monkeypatch.setattr(analog.logging, "basicConfig", lambda **options: None)
    options = '--steps 2 --leave-out chicago --simulated-share 0.5 --sizes {"series_width":8,"step_width":8}'
    monkeypatch.setattr(sys, "argv", ["analog", str(tmp_path), "-o", str(tmp_path / "model"), *options.split()])
    analog.main()
    assert flows.forecast(counts(), model=tmp_path / "model")["mean"].is_finite().all()
