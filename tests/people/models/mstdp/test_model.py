from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
import torch

from citycast import InputError, people
from citycast.learning.weights import weights_of
from citycast.people.models.mstdp import Mstdp, rollout
from citycast.people.models.mstdp.network import Network
from tests.people.made_up import AT_HOME, AT_WORK, diary, letters
from tests.people.models.mstdp.tiny import TINY


@pytest.fixture(scope="module")
def model(small_timelines):
    return people.fit(small_timelines, model="mstdp", preset=TINY, max_steps=40)


class Tiny(Mstdp):
    """Given as a class, it is fitted by `forecast` itself."""

    def __init__(self):
        super().__init__(preset=TINY)


def commuters(count, weeks, seed):
    """Each has a home, and a daytime place for each weekday."""
    generator = np.random.default_rng(seed)
    homes, places = generator.choice(list("ABC"), count), generator.choice(list("DEFGHI"), (count, 7))
    days = [[home * 9 + place * 8 + home * 7 for place in week] for home, week in zip(homes, places, strict=True)]
    return people.timelines(pl.concat([diary(*week * weeks, person=f"{seed}-{i}") for i, week in enumerate(days)]))


def test_it_learns_a_weekly_pattern_for_people_it_has_never_seen():
    settings = replace(TINY, location_embedding=32, location_width=32, batch_windows=32, max_steps=200)
    strangers = commuters(20, 2, seed=1)
    future = people.forecast(strangers, model=people.fit(commuters(100, 4, seed=0), model="mstdp", preset=settings))
    assert (future.best_cells[0] == strangers.cells[:, :7])[..., 9:17].mean() > 0.9


def test_changing_future_days_changes_no_forecast(small_city):
    start = small_city.pings["time"].min().date() + timedelta(days=20)
    moved = small_city.pings.with_columns(lat=pl.col("lat") + 0.05 * (pl.col("time") >= start))
    first, second = (
        people.forecast(timelines, days=2, start=start, model=Tiny)
        for timelines in (people.timelines(small_city.pings), people.timelines(moved))
    )
    assert first.best().equals(second.best())
    assert first.sample(7).equals(second.sample(7))


def test_probability_is_the_share_of_draws_that_agree(model, small_timelines):
    cells, probability = people.forecast(small_timelines, days=2, model=model).best_cells
    fresh = people.forecast(small_timelines, days=2, model=model)
    draws = np.array([fresh.sample_cells(seed) for seed in range(TINY.draws)])
    assert probability == pytest.approx((draws == cells).mean(0))
    assert not np.array_equal(draws[0], draws[1])


def test_a_sample_depends_on_neither_batches_nor_other_people_nor_earlier_calls(model, small_timelines, monkeypatch):
    everyone = people.forecast(small_timelines, days=2, model=model)
    everyone.best()
    monkeypatch.setattr(rollout, "PEOPLE_AT_ONCE", 7)
    some = people.forecast(small_timelines.at_positions(np.arange(20, 40)), days=2, model=model)
    assert np.array_equal(some.sample_cells(1), everyone.sample_cells(1)[20:40])


def test_a_saved_model_forecasts_the_same(model, small_timelines, tmp_path):
    model.save(tmp_path)
    assert people.load(tmp_path).outcome == model.outcome
    assert (
        people.forecast(small_timelines, days=1, model=tmp_path)
        .best()
        .equals(people.forecast(small_timelines, days=1, model=model).best())
    )


def test_a_stranger_seen_once_in_an_unknown_cell_is_forecast_there(caplog):
    homebodies = people.timelines(pl.concat([diary(*[home * 24] * 4, person=home) for home in "AB"]))
    stranger = people.timelines(diary("...Z", person="z")).before(30)
    future = people.forecast(stranger, days=2, model=people.fit(homebodies, model="mstdp", preset=TINY, max_steps=40))
    assert letters(future.best_cells[0][0], stranger.grid) == ["Z" * 24] * 2
    assert "never saw" in caplog.text


@pytest.mark.parametrize("slot_minutes", [15, 120])
def test_two_days_in_one_cell_are_enough(slot_minutes):
    timelines = people.timelines(diary(AT_HOME, AT_HOME), slot_minutes=slot_minutes)
    future = people.forecast(timelines, days=2, model=people.fit(timelines, model="mstdp", preset=TINY, max_steps=2))
    assert future.best()["probability"].min() == 1


def test_a_killed_training_resumes_and_ends_with_the_same_weights(small_timelines, tmp_path, monkeypatch):
    options = {"preset": TINY, "max_steps": 8, "checkpoint": tmp_path / "checkpoint"}
    monkeypatch.setattr("citycast.people.models.mstdp.windows.LONGEST_INTERVAL", 4)
    model = people.fit(small_timelines, model="mstdp", **options)
    loss, steps = Network.loss, []

    def dying(network, *arguments):
        steps.extend([1] * network.training)
        if len(steps) == 6:
            steps.append(1)
            raise KeyboardInterrupt
        return loss(network, *arguments)

    monkeypatch.setattr(Network, "loss", dying)
    with pytest.raises(KeyboardInterrupt):
        people.fit(small_timelines, model="mstdp", **options)
    with pytest.raises(InputError, match="other data or settings"):
        people.fit(small_timelines, model="mstdp-g", **options)
    resumed = people.fit(small_timelines, model="mstdp", **options)
    assert len(steps) == 7 + 4
    torch.testing.assert_close(weights_of(resumed.fitted.network), weights_of(model.fitted.network))


def test_the_users_zones_become_the_areas(small_city, small_timelines):
    fitted = people.fit(small_timelines, model="mstdp", preset=TINY, max_steps=1, zones=small_city.districts).fitted
    assert 10 < len(fitted.graph.areas.population) <= len(small_city.districts) + 4
    elsewhere = pl.DataFrame({"area": ["a"], "geometry": ["POLYGON ((1 1, 2 1, 2 2, 1 1))"]})
    with pytest.raises(InputError, match="None of the visited cells"):
        people.fit(small_timelines, model="mstdp", zones=elsewhere)


def test_evaluate_scores_it_under_its_name(model, small_timelines):
    scores = people.evaluate(small_timelines.at_most(5).before(4), models=[model])
    assert scores.filter(model="mstdp", metric="GeoBleu")["value"].is_between(0, 1).to_list() == [True, True]


def test_the_paper_preset_has_the_papers_sizes():
    settings = Mstdp(preset="paper").settings
    assert (settings.location_embedding, settings.duration_embedding) == (512, 512)
    assert (settings.location_width, settings.duration_width, settings.layers, settings.heads) == (1024, 512, 2, 8)
    assert (settings.learning_rate, settings.duration_weight) == (1e-4, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "large"}, "small, paper"),
        ({"ablation": "x"}, "d, h, g, ld"),
        ({"heads": 5}, "divides the widths"),
        ({"heads": 2.5}, "whole number"),
        ({"duration_weight": "much"}, "give a number"),
        ({"duration_weight": -1}, "from 0"),
        ({"draws": 0}, "from 1"),
        ({"checkpoint": "."}, "name a file"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        Mstdp(**options)


def test_an_unfitted_model_and_another_grid_are_refused(model):
    planar = people.timelines(diary(AT_WORK, AT_WORK))
    with pytest.raises(InputError, match="not fitted"):
        people.forecast(planar, model=Mstdp())
    with pytest.raises(InputError, match=r"lat/lon.*x/y"):
        people.forecast(planar, model=model)
