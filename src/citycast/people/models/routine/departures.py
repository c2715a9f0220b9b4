"""Setting a city's unrest, so that samples set out as often as its people do, and at the same times."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from citycast.arrays import Array
from citycast.people.models.routine.city import CityProfile
from citycast.people.models.routine.prediction import RoutinePrediction
from citycast.people.slots.timelines import Timelines

WEEKS = 3
TRIPS_DRAWN, MOST_DRAWS = 13_000, 5
GAINS = (1.0, 0.6, 0.4)
"""The share of its step that each round takes. Smaller ones average out the chance in the draws."""
PRIOR_TRIPS = 300
PRIOR_TRIPS_A_SLOT = 30
TRIPS_PER_UNREST = 0.65
TRIPS_PER_SLOTS_UNREST = 0.8
"""Roughly how the logarithm of the trips grows with the unrest; later rounds make up the difference."""


class _Trial(NamedTuple):
    prediction: RoutinePrediction
    truth: Array
    whole: Array

    def departures(self, cells: Array) -> Array:
        """[(workday, day off), slot], on the days that the records show whole."""
        by_day = ((cells[..., 1:] != cells[..., :-1]) & self.whole[..., None]).sum(0)
        days_off = self.prediction.days_off
        return np.asarray(np.stack([~days_off, days_off]) @ by_day)


def with_departures_matched(
    city: CityProfile, timelines: Timelines, predict: Callable[[Timelines, int], RoutinePrediction]
) -> CityProfile:
    """By forecasting the last weeks. With few trips to go by, in all or in a slot, the unrest hardly moves."""
    trials = list(_trials(timelines, predict))
    if not trials:
        return city
    true = np.sum([trial.departures(trial.truth) for trial in trials], 0)
    # With no day effects, a few draws are enough.
    draws = int(np.clip(TRIPS_DRAWN // max(true.sum(), 1), 1, MOST_DRAWS))
    calm, hourly = replace(city, day_spread=0.0), np.zeros(true.shape)
    for turn, gain in enumerate(GAINS):
        drawn, seeds = np.zeros(true.shape), range(turn * draws, (turn + 1) * draws)
        for trial in trials:
            trial.prediction.city = calm
            drawn += np.mean([trial.departures(trial.prediction.sample(seed)) for seed in seeds], 0)
        shortfall = (true.sum() + 1) / (drawn.sum() + 1)
        unrest = float(np.clip(calm.unrest + gain * np.log(shortfall) / TRIPS_PER_UNREST, -1, 1))
        hourly += gain * _hourly_step(hourly, true, drawn * shortfall)
        # A move into a day's first slot is no trip, so nothing says how it should change.
        calm = replace(calm, unrest=unrest, hourly_unrest=np.pad(hourly, ((0, 0), (1, 0))))
    unrest = city.unrest + (calm.unrest - city.unrest) * true.sum() / (true.sum() + PRIOR_TRIPS)
    return replace(city, unrest=float(unrest), hourly_unrest=calm.hourly_unrest)


def _trials(timelines: Timelines, predict: Callable[[Timelines, int], RoutinePrediction]) -> Iterator[_Trial]:
    days = min(7, timelines.days // 2)
    for origin in range(timelines.days - days, timelines.days // 2 - 1, -days)[:WEEKS] if days else ():
        known, ahead = timelines.take(timelines.seen_before(origin)), slice(origin, origin + days)
        if (whole := known.whole[:, ahead]).any():
            yield _Trial(predict(known.before(origin), days), known.cells[:, ahead], whole)


def _hourly_step(hourly: Array, true: Array, drawn: Array) -> Array:
    """Towards the true counts, as if each slot also had `PRIOR_TRIPS_A_SLOT` trips that are right with no unrest."""
    prior_drawn = PRIOR_TRIPS_A_SLOT * np.exp(TRIPS_PER_SLOTS_UNREST * hourly)
    return np.asarray(np.log((true + PRIOR_TRIPS_A_SLOT) / (drawn + prior_drawn)) / TRIPS_PER_SLOTS_UNREST)
