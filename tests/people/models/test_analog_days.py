from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from citycast import InputError, people, simulate
from citycast.people.models.analog_days import AnalogDays, _spread
from tests.people.made_up import AT_HOME, AT_WORK, MONDAY, WEEK, diary

COMMUTERS = pl.concat(diary(*WEEK * 4, person=f"p{k}") for k in range(20))


def visitors(each_day):
    return pl.concat(
        diary(AT_WORK, person=f"v{day}-{k}").with_columns(pl.col("time") + timedelta(days=day))
        for day in range(28)
        for k in range(each_day)
    )


def people_by_day(subject):
    by_slot = people.presence(subject).group_by("time", maintain_order=True).agg(pl.sum("people"))["people"].to_numpy()
    return by_slot.reshape(-1, 24).mean(1)


@pytest.mark.parametrize("model", ["routine", "habit"])
def test_visitors_come_at_their_usual_rate_and_do_not_stay_for_ever(model):
    forecast = people.forecast(people.timelines(pl.concat([COMMUTERS, visitors(3)])), model=model)
    np.testing.assert_allclose(people_by_day(forecast), 23)
    present = forecast.best().group_by(pl.col("person").str.head(1)).agg(low=pl.min("present"), high=pl.max("present"))
    assert present.filter(person="p")["low"].item() > 0.9 and present.filter(person="v")["high"].item() < 0.2


def test_days_come_from_days_of_their_kind_and_a_holiday_from_days_off():
    past = people.timelines(COMMUTERS, country="DE")
    is_off = past.days_off(15)
    assert is_off[past.days :].sum() > 4 or past.holidays().any()
    analogs = AnalogDays.of(past, 15, 30, replays=True)
    assert (is_off[analogs.sources] == is_off[past.days :]).all()
    assert (analogs.drawn > 0).all() and (analogs.drawn < 10).all()


def test_a_kind_of_day_that_was_never_seen_is_left_to_the_model():
    analogs = AnalogDays.of(people.timelines(diary(*WEEK[:4])), 3, 10, replays=True)
    assert analogs.drawn[0] < 10 and analogs.drawn[1:].tolist() == [10, 10]


def test_an_outage_and_a_day_that_is_cut_short_are_not_replayed():
    day = (pl.col("time") - MONDAY).dt.total_hours() / 24
    past = people.timelines(COMMUTERS.filter((day.floor() != 9) | (pl.col("person") == "p0"), day < 24.4))
    assert not {9, 24} & set(AnalogDays.of(past, 7, 60, replays=True).sources.ravel())


def test_a_city_that_has_changed_is_forecast_from_its_last_days():
    locked_down = pl.concat(diary(*WEEK * 3, *[AT_HOME] * 12, person=f"p{k}") for k in range(40))
    assert people.od(people.forecast(people.timelines(locked_down)))["trips"].sum() < 0.1 * 40 * 2 * 5


@given(
    st.lists(st.floats(0, 9), min_size=1, max_size=30).filter(lambda weights: sum(weights) > 0.1), st.integers(0, 60)
)
def test_each_day_is_taken_as_often_as_its_weight_says(weights, count):
    weights = np.array(weights) / sum(weights)
    taken = np.bincount(_spread(weights, np.arange(len(weights))[::-1], count), minlength=len(weights))
    assert (np.abs(taken - count * weights) < 1 + 1e-9).all() and not taken[weights == 0].any()


def test_sparse_records_are_corrected_only_when_scaled():
    city = simulate.city(people=400, days=14, seed=2)
    sparse = people.timelines(city.pings.sample(4 * 400 * 14, seed=0))
    true = people.od(people.timelines(city.stays))["trips"].sum() / (400 * 14)
    assert people.od(sparse)["trips"].sum() / sparse.whole.sum() < 0.6 * true
    assert people.od(sparse, population=4000)["trips"].sum() / (4000 * 14) == pytest.approx(true, rel=0.15)
    assert people.od(sparse, trips_per_day=3.2)["trips"].sum() / sparse.whole.sum() == pytest.approx(3.2, rel=0.03)
    with pytest.raises(InputError, match="trips_per_day"):
        people.od(sparse, trips_per_day=-1)


def test_a_larger_panel_leans_more_on_the_same_weekday():
    def own_weekday_share(size):
        past = people.timelines(simulate.city(people=size, days=28, seed=0).pings)
        return (AnalogDays.of(past, 1, 200, replays=True).sources % 7 == past.days % 7).mean()

    assert 0.25 < own_weekday_share(50) < own_weekday_share(1200) - 0.15


def test_a_friday_that_differs_is_not_blended_with_the_other_workdays():
    week = [*[AT_WORK] * 4, AT_HOME, *WEEK[5:]]
    past = people.timelines(pl.concat(diary(*week * 5, person=f"p{k}") for k in range(60)))
    trips = dict(
        people.od(people.forecast(past), period="day").group_by(pl.col("time").dt.weekday()).agg(pl.sum("trips")).rows()
    )
    assert trips[4] > 0.95 * 120 and trips.get(5, 0) < 0.1 * 120


def test_a_regular_who_has_fallen_silent_is_unlikely_to_be_present():
    gone = diary(*(WEEK * 4)[:-5], person="gone")
    present = people.forecast(people.timelines(pl.concat([COMMUTERS, gone]))).best().filter(person="gone")["present"]
    assert present.max() < 0.2
