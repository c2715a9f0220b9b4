from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from citycast import people, simulate
from citycast.people.analysis import missed_trips as module
from citycast.people.analysis.missed_trips import MAX_FACTOR, missed_trips
from citycast.people.slots.trips import trips_in
from tests.people.made_up import AT_HOME, AT_WORK, WEEK, diary


@pytest.fixture(scope="module")
def town():
    return simulate.city(people=300, days=21, seed=3)


@pytest.fixture(scope="module")
def phones(town):
    return people.timelines(town.pings)


@pytest.fixture(scope="module")
def truth(town):
    return people.timelines(town.stays)


def trips_per_day(timelines):
    return len(trips_in(timelines.cells, timelines.whole)[0]) / timelines.whole.sum()


def keeping(timelines, kept):
    return replace(timelines, observed=timelines.observed & kept).refilled()


def thinned(timelines, per_day, shares=1.0):
    chance = per_day * shares / np.mean(shares) * timelines.whole.sum() / timelines.observed.sum()
    return keeping(timelines, np.random.default_rng(0).random(timelines.cells.shape) < np.reshape(chance, (-1, 1, 1)))


def corrected(timelines):
    return trips_per_day(timelines) * missed_trips(timelines).factor


@pytest.mark.parametrize("spread", [0, 0.8])
@pytest.mark.parametrize("per_day", [4, 8, 24])
def test_corrected_trips_come_near_the_true_ones(phones, truth, per_day, spread):
    sparse = thinned(phones, per_day, np.random.default_rng(1).lognormal(0, spread, len(phones.people)))
    assert missed_trips(sparse).basis == "estimated"
    assert missed_trips(sparse).counted_per_day == pytest.approx(trips_per_day(sparse))
    assert corrected(sparse) == pytest.approx(trips_per_day(truth), rel=0.15)


def test_travellers_who_are_seen_more_do_not_stand_for_everyone(phones, truth):
    trips = np.bincount(trips_in(truth.cells, truth.whole)[0], minlength=len(truth.people))
    assert corrected(thinned(phones, 4, trips**2.0)) == pytest.approx(trips_per_day(truth), rel=0.15)


def test_records_that_are_never_close_together_get_a_wider_range(phones, truth):
    regular = keeping(phones, np.arange(24) % 6 == np.arange(len(phones.people))[:, None, None] % 6)
    missed, by_chance = missed_trips(regular), missed_trips(thinned(phones, 3))
    assert missed.low < trips_per_day(truth) / trips_per_day(regular) < missed.high
    assert missed.high / missed.low > by_chance.high / by_chance.low


def test_whole_days_and_stays_miss_nothing(town):
    with_gaps = town.stays.filter(pl.col("activity") != "work")
    for records in (diary(*WEEK), with_gaps):
        missed = missed_trips(people.timelines(records))
        assert (missed.factor, missed.low, missed.high, missed.basis) == (1, 1, 1, "complete")


def test_silent_nights_at_home_hide_no_trips():
    missed = missed_trips(people.timelines(diary(*["." * 5 + AT_WORK[5:]] * 28)))
    assert missed.factor == pytest.approx(1, abs=0.02)


def test_a_few_short_and_busy_days_do_not_stand_for_the_rest():
    days = [AT_WORK[:3] + "." + AT_WORK[4:]] * 95 + ["." * 12 + "ABAB" + "." * 8] * 5
    assert missed_trips(people.timelines(diary(*days))).factor < 1.5


def test_records_at_the_two_ends_of_trips_are_not_inflated(town):
    is_same = pl.col("person") == pl.col("person").shift(-1)
    ridden = town.stays.with_columns(rides=is_same & (np.random.default_rng(0).random(len(town.stays)) < 0.4))
    docks = pl.concat(
        ridden.filter(rows).select("person", "lat", "lon", time=time)
        for rows, time in ((pl.col("rides"), "end"), (pl.col("rides").shift(1), "start"))
    )
    missed = missed_trips(people.timelines(docks))
    assert (missed.factor, missed.low, missed.basis) == (1, 1, "made by trips")
    assert missed.high > 2


@pytest.mark.parametrize("evening", [14, 18])
def test_a_ticket_each_way_is_not_inflated(evening):
    day = "." * 8 + "A" + "." * (evening - 9) + "C" + "." * (23 - evening)
    assert missed_trips(people.timelines(diary(*[day] * 40))).factor == 1


@pytest.mark.parametrize("day", ["." + AT_HOME[1:], "." * 12 + "A" + "." * 11])
def test_without_moves_or_pairs_nothing_can_be_told(day):
    missed = missed_trips(people.timelines(diary(*[day] * 7)))
    assert (missed.factor, missed.high, missed.basis) == (1, MAX_FACTOR, "too few")


def test_the_factor_is_capped(phones):
    missed = missed_trips(thinned(phones, 0.7))
    assert missed.factor == missed.high == MAX_FACTOR
    assert missed.is_capped


def test_the_order_of_rows_changes_nothing(town, phones):
    assert missed_trips(people.timelines(town.pings.sample(fraction=1, shuffle=True, seed=0))) == missed_trips(phones)


def test_a_restless_person_adds_only_their_own_trips(phones):
    sparse = thinned(phones, 4)
    cells, observed = sparse.cells.copy(), sparse.observed.copy()
    cells[0], observed[0] = np.resize(np.unique(cells)[-2:], cells[0].shape), True
    with_restless = replace(sparse, cells=cells, observed=observed)
    expected = corrected(sparse) + 23 * sparse.days / sparse.whole.sum()
    assert corrected(with_restless) == pytest.approx(expected, rel=0.03)


def test_leaving_one_person_out_moves_the_factor_little(phones):
    sparse = thinned(phones, 4)
    factors = [missed_trips(sparse.take(np.arange(len(sparse.people)) != left_out)).factor for left_out in range(10)]
    assert factors == pytest.approx([missed_trips(sparse).factor] * 10, rel=0.01)


def test_only_a_sample_is_read(phones, monkeypatch):
    of_sample = missed_trips(phones.at_most(50))
    monkeypatch.setattr(module, "SAMPLE_SLOTS", 50 * phones.days * phones.slots)
    assert missed_trips(phones) == of_sample


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.text("AAC....", min_size=23, max_size=23).map("A".__add__), min_size=1, max_size=12))
def test_any_diary_has_an_ordered_range_and_the_pairs_of_a_plain_count(days):
    timelines = people.timelines(diary(*days))
    missed = missed_trips(timelines)
    assert 1 <= missed.low <= missed.factor <= missed.high <= MAX_FACTOR
    seen = [[(hour, letter) for hour, letter in enumerate(day) if letter != "."] for day in days]
    differ = [a != b for day in seen for (i, a), (j, b) in combinations(day, 2) if j - i <= 12]
    pairs = module._pairs(timelines.cells[0], timelines.observed[0])
    assert (pairs.count.sum(), pairs.changes.sum()) == (len(differ), sum(differ))


@pytest.mark.parametrize(("rate", "factor", "is_said"), [(2.8, 1.42, False), (3.1, 1.57, True)])
def test_a_large_factor_is_said_to_correct_only_the_total(rate, factor, is_said, caplog):
    people.od(people.timelines(diary(*[AT_WORK] * 7)), trips_per_day=rate)
    assert f"multiplied by {factor}," in caplog.text
    assert ("the split by hour and by weekday can be far off" in caplog.text) == is_said
