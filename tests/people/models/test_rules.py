from collections import Counter

import numpy as np

from citycast import people
from tests.people.made_up import AT_HOME, WEEK, diary, letters


def test_habit_is_a_commonest_cell_of_that_slot_and_kind_of_day(small_timelines):
    past = small_timelines
    cells, off = people.forecast(past, days=7, model="habit").best_cells[0], past.days_off(7)
    for person, day, slot in np.ndindex(10, 7, 24):
        alike = past.observed[person, :, slot] & (off[: past.days] == off[past.days + day])
        counts = Counter(past.cells[person, alike, slot].tolist())
        assert counts[cells[person, day, slot]] == max(counts.values(), default=0)


def test_last_week_reaches_further_back_for_a_missing_day():
    forecast = people.forecast(
        people.timelines(diary("B" * 24, *WEEK[1:], "", "D" * 24, *WEEK[2:])), days=2, model="last-week"
    )
    assert letters(forecast.best_cells[0][0], forecast.past.grid) == ["B" * 24, "D" * 24]


def test_markovs_probabilities_are_the_shares_of_its_samples(small_timelines):
    forecast = people.forecast(small_timelines.at_positions(np.arange(3)), days=2, model="markov")
    cells, probability = forecast.best_cells
    agreeing = np.mean([forecast.sample_cells(seed) == cells for seed in range(600)], 0)
    np.testing.assert_allclose(agreeing, probability, atol=0.08)


def test_markov_follows_on_from_where_the_person_is():
    forecast = people.forecast(people.timelines(diary(*[AT_HOME] * 7, "B" * 24, "B" * 24)), days=1, model="markov")
    assert letters(forecast.best_cells[0][0], forecast.past.grid) == ["B" * 24]
