import copy
import sys
from dataclasses import astuple

import numpy as np
import polars as pl
import pytest
import torch
from typer.testing import CliRunner

from benchmarks.flows.urbangpt_speed import generated
from citycast import InputError, flows
from citycast.cli.main import app
from citycast.flows.models.urbangpt import backbone, head_fitting, model, tuning
from citycast.flows.models.urbangpt.examples import batches
from citycast.flows.models.urbangpt.model import UrbanGPT
from citycast.flows.models.urbangpt.network import Head, States
from citycast.flows.models.urbangpt.training_data import WindowSampler
from citycast.flows.models.urbangpt.windows import Windows, forecast_loss
from citycast.learning.device import one_core
from citycast.learning.folders import SavedModel
from tests.flows.made_up import counts
from tests.flows.models.urbangpt import tiny


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    monkeypatch.setattr(tuning, "VALIDATION_BATCHES", 1)
    monkeypatch.setattr(model, "CALIBRATION_DRAWS", 8)
    with one_core():
        yield


def examples(chosen, *sets):
    return batches(WindowSampler(sets), chosen.writer, chosen.encoder, np.random.default_rng(0))


@pytest.mark.parametrize(("kind", "rank"), [("llama", 0), ("llama", 2), ("gpt2", 0)])
def test_one_batched_pass_equals_generating_for_each_area(kind, rank):
    chosen = tiny.untrained(kind, lora_rank=rank)
    windows = Windows.cut(tiny.city(3), np.arange(11) % 3, np.arange(3), 5 + 7 * np.arange(11))
    expected, _ = generated(chosen, windows)
    for _ in ("reading the prefixes", "having kept them"):
        torch.testing.assert_close(chosen.outputs(windows, windows.series()), expected, atol=1e-4, rtol=1e-4)


def test_kept_prefixes_are_not_read_again_and_their_memory_is_bounded(monkeypatch):
    chosen, city, passes = tiny.untrained(), tiny.city(), []
    reader = chosen.network.backbone
    expected = chosen.predict(city, 12).mean
    with reader.model.base_model.register_forward_hook(lambda *_: passes.append(1)):
        chosen.predict(city.between(0, 100), 12)
    assert len(passes) == 1
    monkeypatch.setattr(backbone, "MOST_KEPT_BYTES", 40_000)
    for _ in range(2):
        np.testing.assert_allclose(chosen.predict(city, 12).mean, expected, rtol=1e-4)
        assert 0 < sum(state.nbytes for state in reader.kept.values()) <= 40_000


def test_a_description_changes_the_forecast_of_its_own_area_alone():
    chosen, city = tiny.untrained(), tiny.city()
    other = flows.read(city, areas=pl.DataFrame({"area": ["b"], "description": ["An airport."]}))
    change = np.abs(chosen.predict(other, 12).mean / chosen.predict(city, 12).mean - 1).max((1, 2))
    assert change[1] > 1e-3 > max(change[0], change[2])


def test_many_features_long_horizons_and_gaps_are_forecast():
    chosen, city = tiny.untrained(), tiny.city(5)
    city.values[0, 1, -20:] = np.nan
    long, short = chosen.predict(city, 30), chosen.predict(city, 5)
    assert all(part.shape == (3, 5, 30) and np.isfinite(part).all() for part in astuple(long))
    np.testing.assert_allclose(long.mean[..., :5], short.mean, rtol=1e-4)
    assert np.isfinite(chosen.predict(city.between(0, 2), 12).mean).all()


@pytest.mark.parametrize("rank", [0, 2])
def test_the_summed_loss_reaches_every_trained_part_and_no_other(rank):
    chosen = tiny.untrained(lora_rank=rank)
    tuning.summed_loss(chosen.network, next(examples(chosen, tiny.city(), tiny.crimes())))[0].backward()
    reached = {
        name for name, weight in chosen.network.named_parameters() if weight.grad is not None and weight.grad.any()
    }
    assert {name.split(".")[0] for name in reached if "lora" not in name} == {
        *("projection", "token_inputs", "token_outputs", "head")
    }
    assert any("lora" in name for name in reached) == bool(rank)
    assert all(
        weight.grad is None for part in (chosen.encoder, chosen.network.backbone.model) for weight in part.parameters()
    )


def test_the_head_stops_the_gradient_at_the_history():
    states = States(*(torch.randn(2, 8, requires_grad=True) for _ in range(2)))
    Head(8)(states).sum().backward()
    assert states.history.grad is None and states.answer.grad.any()


def test_the_warm_start_forecasts_as_well_as_the_encoder():
    chosen = tiny.untrained()
    drawn = examples(chosen, tiny.city())
    tuning.warm_start(chosen.network, chosen.encoder, [next(drawn) for _ in range(10)], 2, None)
    ours = alone = 0
    for batch in (next(drawn) for _ in range(4)):
        states, _ = chosen.network(batch.instructions, batch.encoded)
        ours += forecast_loss(chosen.network.head(states), batch.series, batch.truth)
        alone += forecast_loss(chosen.encoder.forecast(batch.series.channels), batch.series, batch.truth)
    assert ours < 1.1 * alone


def test_the_head_learns_what_only_the_answers_state_tells():
    chosen = tiny.untrained()
    drawn, seen = examples(chosen, tiny.city(1)), []
    for batch in (next(drawn) for _ in range(30)):
        hours = torch.tensor([sample.windows.origins[0] % 24 for sample in batch.samples])
        seen.append(head_fitting.Seen(batch, States(batch.encoded, torch.eye(64)[hours])))
    _, outcome = head_fitting.fit_head(Head(64), chosen.encoder, seen, [], None)
    assert outcome.best_loss < 0.8 * outcome.first_loss


@pytest.mark.parametrize("rank", [0, 2])
def test_one_model_fits_trips_and_crime_and_is_saved_without_its_backbone(rank, tmp_path):
    options = {"backbone": tiny.backbone(), "lora_rank": rank, "pretraining_steps": 0, "tuning_steps": 2}
    fitted = flows.fit({"taxi": tiny.city(), "crime": tiny.crimes()}, "urbangpt", options=options)
    fitted.save(tmp_path)
    assert not [name for name in SavedModel.read(tmp_path, "flows").arrays if "language" in name and "lora" not in name]
    for counted in (tiny.city(), tiny.crimes()):
        expected = flows.forecast(counted, model=fitted)
        assert flows.forecast(counted, model=tmp_path).equals(expected)
        assert flows.forecast(counted, model=copy.deepcopy(fitted)).equals(expected)
    quiet, busy = expected.group_by("area", maintain_order=True).agg(pl.col("p_any").mean())["p_any"]
    assert quiet < 0.3 < busy


def test_pre_training_improves_the_encoder(monkeypatch):
    monkeypatch.setattr("citycast.flows.models.urbangpt.pretraining.VALIDATION_DRAWS", 8)
    options = {"pretrained": False, "pretraining_steps": 60}
    fitted = flows.fit(counts(), "urbangpt-encoder", options=options)
    scores = flows.evaluate(counts(seed=1), {"ours": fitted}).filter(pl.col("steps_ahead").is_null())
    errors = dict(scores.filter(metric="MAE").select("model", "value").rows())
    assert errors["ours"] < 0.7 * errors["last-value"]


def test_the_shipped_weights_fit_their_backbones_width():
    saved = SavedModel.read(model.SHIPPED, "flows")
    assert model.Settings(**saved.settings).design == model.Settings().design
    assert saved.arrays["projection.weight"].shape == (576, 64)
    assert sum(array.nbytes for array in saved.arrays.values()) < 1_000_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lora": 4}, "no option 'lora'.*lora_rank"),
        ({"lora_rank": -1}, "lora_rank is -1"),
        ({"context": "no"}, "context is 'no'; give a value like True"),
        ({"tuning_steps": 1.5}, "tuning_steps is 1.5"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        flows.fit(counts(), "urbangpt", options=options)


def test_what_cannot_be_done_is_refused(monkeypatch):
    with pytest.raises(InputError, match="fit the model first"):
        UrbanGPT(backbone=tiny.backbone()).predict(tiny.city(), 12)
    with pytest.raises(InputError, match="too few counts"):
        tiny.untrained().fit([tiny.city().between(0, 2)], 12, None)
    monkeypatch.setattr(model, "MOST_INSTRUCTIONS", 5)
    with pytest.raises(InputError, match="takes 6 instructions"):
        tiny.untrained().predict(tiny.city(), 13)


def test_without_the_text_extra_the_error_says_what_to_install(monkeypatch):
    backbone.shared_backbone.cache_clear()
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"pip install 'citycast\[text\]'"):
        flows.forecast(counts(), model="urbangpt")
    assert len(flows.forecast(counts(), model="urbangpt-encoder")) == 36


def test_the_command_shows_the_prompt_or_forecasts(tmp_path):
    counts().write_csv(tmp_path / "counts.csv")
    tiny.untrained().save(tmp_path / "model")

    def run(*options):
        arguments = ["flows", "forecast", tmp_path / "counts.csv", "--model", tmp_path / "model", *options]
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout

    shown = run("--show-prompt", "b", "--subject", "bus rides", "--start", "2024-09-04 09:00")
    assert "Data: bus rides" in shown and "Wednesday 9 am" in shown
    assert "Forecast 3 areas for 12 steps" in run("-o", tmp_path / "out")
    for options, message in (
        (["--show-prompt", "z"], "no area 'z'"),
        (["--show-prompt", "a", "--model", "last-week"], "reads no instruction"),
        ([], "give --out"),
    ):
        with pytest.raises(InputError, match=message):
            run(*options)
