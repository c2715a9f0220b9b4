from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from citycast import people, simulate
from citycast.learning.weights import weights_of
from citycast.people.models.routine import Routine
from citycast.people.models.routine.city import CityProfile
from citycast.people.models.routine.departures import with_departures_matched
from citycast.people.models.routine.features import Features, History, _smooth
from citycast.people.models.routine.memory import CHOICES
from citycast.people.scoring.evaluation import run_trial
from citycast.people.slots.trips import trips_in
from tests.people.made_up import AT_HOME, AT_WORK, WEEK, diary, letters


def trips(cells, days=None):
    return len(trips_in(cells, np.ones(cells.shape[:2], bool) if days is None else days)[0])


@given(st.integers(0, 99), st.sampled_from([12, 24, 96]))
def test_smoothing_equals_the_weighted_sum_round_the_clock(seed, slots):
    counts = np.random.default_rng(seed).random((slots, CHOICES), np.float32)
    smoothed, apart = np.empty_like(counts), np.abs(np.arange(slots)[:, None] - np.arange(slots))
    _smooth(counts, 0.7, smoothed)
    np.testing.assert_allclose(
        smoothed, np.exp(-np.minimum(apart, slots - apart) * 24 / slots / 0.7) @ counts, atol=0.01
    )


def test_features_hold_no_position_and_no_later_day():
    def features(table):
        timelines = people.timelines(table)
        batch = Features.of(History.of(timelines, 0), np.array([0]), np.array([7]), np.array([[8]]))
        return np.concatenate([batch.shares.ravel(), batch.traits.ravel(), batch.context.ravel()])

    moved = diary(*WEEK, "D" * 24, "E" * 24).with_columns(pl.col("x") + 70_000)
    np.testing.assert_array_equal(features(diary(*WEEK * 2)), features(moved))


def test_the_shipped_weights_beat_the_habit_and_are_calibrated(small_timelines):
    truth, seen = small_timelines.cells[:, 7:14], small_timelines.observed[:, 7:14]
    (cells, sure), (habit, _) = (
        people.forecast(small_timelines, model=name, start=small_timelines.date_of(7)).best_cells
        for name in ("routine", "habit")
    )
    assert (cells == truth)[seen].mean() > (habit == truth)[seen].mean() + 0.005
    assert sure[seen].mean() == pytest.approx((cells == truth)[seen].mean(), abs=0.03)


def test_fitted_samples_make_the_right_number_of_trips(small_timelines):
    trial = run_trial(small_timelines, people.fit(small_timelines.before(21), max_minutes=0.01), [21], 7, samples=16)
    drawn = np.mean([trips(pair.guess, pair.whole) for pair in trial.samples])
    assert drawn == pytest.approx(trips(trial.best.truth, trial.best.whole), rel=0.12)


def departure_shares(cells, whole):
    slot = trips_in(cells, whole)[2]
    return np.bincount(slot, minlength=cells.shape[2]) / len(slot)


def test_matching_brings_the_hours_of_samples_near_to_the_peoples_own():
    """On the week that was matched, with other seeds, since one later week of a small city is mostly chance."""
    timelines = people.timelines(simulate.city(people=400, days=14, seed=2).pings)
    model, whole = Routine(), timelines.whole[:, 7:] & ~timelines.days_off()[7:]
    true, prediction = departure_shares(timelines.cells[:, 7:], whole), model.predict(timelines.before(7), 7)

    def error(city):
        prediction.city = city
        drawn = np.mean([departure_shares(prediction.sample(seed), whole) for seed in range(100, 104)], 0)
        return np.abs(drawn - true).sum()

    matched = with_departures_matched(model.city, timelines, model.predict)
    assert error(matched) < 0.6 * error(replace(matched, hourly_unrest=model.city.hourly_unrest))


def test_one_persons_trips_hardly_move_the_hours():
    model = Routine()
    matched = with_departures_matched(model.city, people.timelines(diary(*WEEK * 2)), model.predict)
    assert 0 < np.abs(matched.hourly_unrest).max() < 0.15


@pytest.mark.parametrize("slot_minutes", [30, 60, 120])
def test_hourly_unrest_is_saved_and_acts_at_its_time_on_its_kind_of_day(slot_minutes, small_city, tmp_path):
    model, hourly = Routine(), np.zeros((2, 24))
    hourly[1, 4] = 30
    model.city = replace(model.city, hourly_unrest=hourly)
    model.save(tmp_path)
    forecast = people.forecast(people.timelines(small_city.pings, slot_minutes=slot_minutes), model=tmp_path)
    cells, slot = forecast.sample_cells(0), 4 * 60 // slot_minutes
    moved = (cells[..., slot] != cells[..., slot - 1]).mean(0)
    np.testing.assert_array_equal(moved > 0.9, forecast.past.days_off(7)[-7:])


def test_a_day_begins_where_the_last_one_ended():
    forecast = people.forecast(people.timelines(diary(*WEEK * 2, AT_HOME[:12] + "H" * 12)), days=7)
    futures = np.array([forecast.sample_cells(seed)[0] for seed in range(30)])
    assert (futures[:, 0, 0] == forecast.past.cells[0, -1, -1]).mean() > 0.6
    assert (futures[:, 1:, 0] == futures[:, :-1, -1]).mean() > 0.9


def test_a_public_holiday_is_a_day_off():
    timelines = people.timelines(diary(*WEEK * 3), country="US")
    forecast = people.forecast(timelines, days=2)
    assert forecast.start.date() == date(2024, 5, 27)
    assert letters(forecast.best_cells[0][0], timelines.grid) == [AT_HOME, AT_WORK]


def test_a_guess_further_ahead_is_less_sure(small_timelines):
    sure = people.forecast(small_timelines, days=14).best_cells[1]
    assert sure[:, 0].mean() > sure[:, 7].mean()


def test_days_vary_together_across_people(small_timelines):
    def spread(day_spread):
        model = Routine()
        model.city = replace(model.city, day_spread=day_spread)
        forecast = people.forecast(small_timelines, days=1, model=model)
        return np.log([trips(forecast.sample_cells(seed)) for seed in range(300)]).var()

    assert np.sqrt(spread(0.2) - spread(0)) == pytest.approx(0.2, rel=0.25)


def test_samples_reach_new_places(small_timelines):
    cells = people.forecast(small_timelines).sample_cells(0)
    assert (
        0 < np.mean([~np.isin(future, past) for future, past in zip(cells, small_timelines.cells, strict=True)]) < 0.1
    )


def test_a_fitted_model_keeps_no_cell_that_few_people_went_to():
    crowd = [diary(*WEEK, person=f"p{number}") for number in range(16)]
    timelines = people.timelines(pl.concat([*crowd, diary(*["X" * 12 + "Y" * 12] * 7, person="loner")]))
    assert timelines.grid.centres(CityProfile.of(timelines).cells)[0].tolist() == [500, 2500]


def test_fitting_adapts_to_a_strange_city_but_not_to_too_little_data():
    def is_adapted(timelines):
        fitted, shipped = weights_of(people.fit(timelines).network), weights_of(Routine().network)
        return any((fitted[name] != shipped[name]).any() for name in shipped)

    pings = simulate.city(people=40, days=21, seed=3).pings
    night_city = pings.with_columns(pl.col("time").dt.offset_by("12h"))
    assert is_adapted(people.timelines(night_city, slot_minutes=120))
    assert not is_adapted(people.timelines(diary(*WEEK * 2)))
