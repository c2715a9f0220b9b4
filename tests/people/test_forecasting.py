import weakref
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from citycast import InputError, people
from tests.people.made_up import WEEK, diary, letters, pings

READY = ["routine", "habit", "last-week", "markov"]


class StayHome:
    def fit(self, timelines, max_minutes):
        self.days_fitted = timelines.days

    def predict(self, past, days):
        self.cells = np.broadcast_to(past.homes[:, None, None], (len(past.people), days, past.slots))
        return self

    def best(self):
        return self.cells, 0.5

    def sample(self, seed):
        return self.cells


@pytest.mark.parametrize("model", READY)
class TestEveryModel:
    def test_a_strict_week_is_repeated(self, model):
        forecast = people.forecast(people.timelines(diary(*WEEK * 3)), days=14, model=model)
        assert letters(forecast.best_cells[0][0], forecast.past.grid) == WEEK * 2
        assert forecast.best().columns == ["person", "time", "cell", "x", "y", "probability", "present"]
        assert forecast.best()["probability"].is_between(0.5, 1).all()

    def test_everyone_is_forecast_even_from_one_old_record(self, model):
        table = pl.concat([diary(*WEEK * 15), pings((30, 9500), person="once")])
        forecast = people.forecast(people.timelines(table), days=2, model=model)
        assert forecast.best().filter(person="once")["x"].to_list() == [9500] * 48
        assert len(forecast.sample()) == 96
        assert forecast.chance_seen[:, 0].round().tolist() == [1, 0]

    def test_draws_depend_on_the_seed_person_and_day_alone(self, model, small_timelines):
        some = np.arange(5, 60, 3)
        everyone = people.forecast(small_timelines, days=3, model=model)
        part = people.forecast(small_timelines.at_positions(some), days=2, model=model)
        np.testing.assert_array_equal(part.sample_cells(4), everyone.sample_cells(4)[some, :2])
        assert (everyone.sample_cells(4) != everyone.sample_cells(5)).any()

    def test_records_from_the_start_on_change_nothing(self, model, small_city, small_timelines):
        start = datetime(2024, 2, 15)
        cut = people.timelines(small_city.pings.filter(pl.col("time") < start))
        whole, blind = (people.forecast(t, days=2, model=model, start=start) for t in (small_timelines, cut))
        assert whole.best().equals(blind.best())
        assert whole.sample(1).equals(blind.sample(1))

    def test_a_saved_model_repeats_itself(self, model, small_timelines, tmp_path):
        fitted = people.fit(small_timelines, model=model, max_minutes=0.01)
        fitted.save(tmp_path)
        before, after = (people.forecast(small_timelines, days=1, model=m) for m in (fitted, tmp_path))
        assert before.best().equals(after.best())
        assert before.sample().equals(after.sample())


@pytest.mark.parametrize("model", [StayHome, StayHome(), f"{__name__}:StayHome"])
def test_a_researchers_own_class_works(model):
    timelines = people.timelines(diary(*WEEK))
    assert people.fit(timelines, model=model).days_fitted == 7
    assert people.forecast(timelines, days=1, model=model).best()["x"].to_list() == [500] * 24


def test_a_later_start_keeps_the_weekday():
    forecast = people.forecast(people.timelines(diary(*WEEK)), days=3, model="habit", start="2024-05-24")
    assert letters(forecast.best_cells[0][0], forecast.past.grid) == WEEK[4:]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"days": 0}, "days is 0"),
        ({"days": 1.5}, "whole number"),
        ({"model": "habbit"}, "habit, last-week"),
        ({"model": "no_such_module:Model"}, "cannot be imported"),
        ({"model": object()}, "fit, predict"),
        ({"start": date(2020, 1, 1)}, "runs from 2024-05-06"),
        ({"start": datetime(2024, 5, 9, 12)}, "midnight"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        people.forecast(people.timelines(diary(*WEEK)), **options)


def test_a_forecasts_futures_are_drawn_one_at_a_time_and_let_go():
    drawn = []

    class Watched:
        is_ready = True

        def __init__(self, cell):
            self.cell = cell

        def fit(self, timelines, max_minutes): ...

        def predict(self, past, days):
            return self

        def sample(self, seed):
            assert all(future() is None for future in drawn)
            drawn.append(weakref.ref(cells := np.full((1, 1, 24), self.cell)))
            return cells

    timelines = people.timelines(diary(*WEEK))
    forecast = people.forecast(timelines, days=1, model=Watched, options={"cell": timelines.homes[0]})
    assert people.motifs(forecast, samples=3)["motif"].to_list() == ["A"]
    assert len(drawn) == 3


def test_a_setting_that_the_model_lacks_is_refused_with_those_it_has():
    with pytest.raises(InputError, match=r"'width'; its options are: none"):
        people.fit(people.timelines(diary(*WEEK)), "habit", width=8)


def test_results_show_themselves_in_a_notebook_and_ids_stay_text():
    timelines = people.timelines(diary(*WEEK, person="<b>"))
    forecast = people.forecast(timelines, days=2, model="habit")
    assert "&lt;b&gt;" in timelines._repr_html_()
    assert "<b>" not in timelines._repr_html_()
    assert f"2, from {forecast.start:%Y-%m-%d}" in forecast._repr_html_()
    assert "peak_infectious" in people.epidemic(forecast, runs=2)._repr_html_()
