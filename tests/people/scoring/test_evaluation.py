import numpy as np
import polars as pl
import pytest

from citycast import InputError, people
from citycast.people.scoring.metrics import Comparison, jensen_shannon, pointwise, travel
from tests.people.made_up import AT_HOME, AT_WORK, diary
from tests.people.test_forecasting import StayHome


def test_divergence_meets_its_test_values():
    p, q = np.array([[1, 0], [0, 0], [0, 0], [2, 6]]), np.array([[1, 1], [1, 0], [0, 0], [1, 3]])
    np.testing.assert_allclose(jensen_shannon(p, q), [0.21576, np.log(2), 0, 0], atol=1e-5)


def test_scores_of_a_day_worked_by_hand():
    truth, guess = (
        people.timelines(diary(day)) for day in (AT_WORK[:12] + ".." + AT_WORK[14:], "A" * 10 + "C" * 7 + "A" * 7)
    )
    pair = Comparison(guess.cells, truth.cells, truth.observed, truth.grid)
    found = {name: (top / bottom).item() for name, (top, bottom) in (pointwise(pair) | travel(pair)).items()}
    expected = {"Acc": 21 / 22, "DevDist": 2 / 22, "TravelDist": 0, "DepartTime": np.log(2) / 2, "Trips": 1}
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_evaluate_agrees_with_forecasts_made_one_by_one(small_timelines):
    model = people.evaluate(small_timelines, models=[StayHome])
    assert model["model"].unique(maintain_order=True).to_list() == ["StayHome", "habit", "last-week", "markov"]
    truth = small_timelines.to_frame().filter("observed")
    starts = [small_timelines.date_of(day) for day in range(19, 28)]
    guesses = pl.concat(people.forecast(small_timelines, days=1, model="habit", start=start).best() for start in starts)
    both = guesses.join(truth, on=["person", "time"])
    row = model.filter(model="habit", horizon="day", future="best", metric="Acc").row(0, named=True)
    assert row["value"] == pytest.approx((both["cell"] == both["cell_right"]).mean())
    assert (row["people"], row["slots"]) == (60, len(both))
    assert row["low"] < row["value"] < row["high"]
    assert model.filter(model="habit", metric="Acc")["days_ahead"].drop_nulls().to_list() == [1, 2, 3, 4, 5, 6, 7]


def test_a_ratio_of_no_trips_is_undefined():
    scores = people.evaluate(people.timelines(diary(*[AT_HOME] * 4)), models=[])
    assert scores.filter(metric="Trips")["value"].is_null().all()
    with pytest.raises(InputError, match="one day"):
        people.evaluate(people.timelines(diary(AT_HOME)))
