"""What `analog` is asked in training: which cities, from how much history, and how far ahead."""

import numpy as np

from citycast.flows.models.analog.inputs import PAST_DAYS
from citycast.flows.models.analog.training_data import Example, TrainingCounts, draw_ahead
from training.flows.analog_sources import Need, RealSet, draw_source

AREAS_AN_EXAMPLE = 14
SOURCES_KEPT = 60
EXAMPLES_A_SOURCE, EXAMPLES_A_BRIEF_SOURCE = 25, 8
HOLIDAY_SHARE = 0.08
"""Holidays are few, and hold many of the errors. Only listed ones are sought out, so no forecast is biased."""


class Curriculum:
    """Batches of examples. Making a source costs far more than an example, so each is kept for a while."""

    def __init__(self, sets: list[RealSet], simulated_share: float) -> None:
        self.sets, self.simulated_share = sets, simulated_share
        self.kept: dict[tuple[Need, int], TrainingCounts] = {}

    def batches(self, generator: np.random.Generator) -> list[list[Example]]:
        """Examples in one batch share a shape: two batches with weeks of history, and one with under a day."""
        shapes = [(Need(1), 28), (Need(2), 28)]
        features, kind = int(generator.integers(1, 3)), generator.random()
        if kind < 0.25:
            shapes[features - 1] = Need(features), int(generator.choice([3, 8, 15, PAST_DAYS, PAST_DAYS]))
        elif kind < 0.45:
            shapes[features - 1] = Need(features, daily=True), int(generator.choice([7, 28, PAST_DAYS, PAST_DAYS]))
        return [self._batch(generator, need, days) for need, days in (*shapes, (Need(features, brief=True), 1))]

    def _batch(self, generator: np.random.Generator, need: Need, past_days: int) -> list[Example]:
        areas = AREAS_AN_EXAMPLE * 2 // 3 if need.brief else AREAS_AN_EXAMPLE
        # Now and then a user has a single counter, or a few.
        areas = areas if generator.random() < 0.92 else int(generator.integers(1, 5))
        return [self._example(generator, need, past_days, areas) for _ in range(8 // need.features)]

    def _example(self, generator: np.random.Generator, need: Need, past_days: int, areas: int) -> Example:
        while True:
            source = self._source(generator, need)
            day = source.calendar.steps_a_day
            history = _draw_history(generator, need, past_days, day)
            horizons, shares = ([12, 28], [0.5, 0.5]) if need.daily else ([12, day, 7 * day], [0.68, 0.19, 0.13])
            horizon = int(generator.choice(horizons, p=shares))
            ahead = draw_ahead(generator, horizon)
            origin = _draw_origin(generator, source, history, horizon)
            if np.isnan(source.counts[-1, 0, origin + ahead]).mean() <= 0.7:
                break
        chosen = generator.choice(len(source.counts) - 1, areas, replace=len(source.counts) <= areas)
        late = generator.integers(1, 13, 3) if areas >= 5 and generator.random() < 0.12 else ()
        if areas < 5:
            source = TrainingCounts.with_total(source.counts[chosen], source.first_moment, source.calendar)
            chosen = np.arange(areas)
        return source.example(chosen, origin, ahead, past_days, history, late)

    def _source(self, generator: np.random.Generator, need: Need) -> TrainingCounts:
        key = need, int(generator.integers(SOURCES_KEPT))
        examples = EXAMPLES_A_BRIEF_SOURCE if need.brief else EXAMPLES_A_SOURCE
        if key not in self.kept or generator.random() < 1 / examples:
            self.kept[key] = draw_source(generator, self.sets, need, self.simulated_share)
        return self.kept[key]


def _draw_history(generator: np.random.Generator, need: Need, past_days: int, day: int) -> int:
    if need.brief:
        return 12 if generator.random() < 0.7 else int(generator.integers(2, max(day, 13)))
    if need.daily and past_days == PAST_DAYS:
        return int(generator.integers(PAST_DAYS, 450))
    return int(past_days * day * (1 if generator.random() < 0.6 else generator.uniform(0.4, 1)))


def _draw_origin(generator: np.random.Generator, source: TrainingCounts, history: int, horizon: int) -> int:
    day, holidays = source.calendar.steps_a_day, source.calendar.holidays
    latest = source.counts.shape[2] - horizon
    origins = np.arange(min(history, 2 * latest // 3), latest + 1)
    if holidays is not None and generator.random() < HOLIDAY_SHARE:
        is_near = np.isin(source.first_moment // 1440 + (origins + horizon // 2) // day, holidays)
        origins = origins[is_near] if is_near.any() else origins
    origin = int(generator.choice(origins))
    # Nightly runs begin at midnight.
    return max(origin // day, 1) * day if horizon > 12 and generator.random() < 0.4 else origin
