import math
from datetime import date

import numpy as np
import polars as pl
import pytest
from numba import njit

from citycast import InputError, people
from citycast.people.epidemics.draws import binomial
from citycast.people.epidemics.mixing import repeated_days
from citycast.rng import subkey
from tests.people.epidemics.plain_seir import plain_seir
from tests.people.made_up import AT_HOME, WEEK, diary
from tests.people.made_up_zones import squares

ZONES, RESIDENTS, SEEDED = squares("ABCD"), np.array([3000, 2000, 1000, 500]), np.array([40, 0, 0, 0])
CITY = {"population": dict(zip("ABCD", RESIDENTS.tolist(), strict=True)), "seed_cases": {"A": 40}}
MIXINGS = pytest.mark.parametrize("mixing", ["residents", "moves"])


@pytest.fixture(scope="module")
def where():
    """[person, hour] of a week, at home until six and then anywhere."""
    days = np.random.default_rng(0).integers(4, size=(9, 7, 8)).repeat(3, 2)
    days[..., :6] = np.arange(9)[:, None, None] % 3
    return days.reshape(9, -1)


def timelines_of(where):
    weeks = [["".join("ABCD"[zone] for zone in day) for day in person.reshape(-1, 24)] for person in where]
    return people.timelines(pl.concat(diary(*week, person=f"p{k}") for k, week in enumerate(weeks)))


@pytest.fixture(scope="module")
def week(where):
    return timelines_of(where)


def oracle(where, mixing, **options):
    return np.stack(
        list(plain_seir(where, where[:, 0], RESIDENTS, SEEDED, slots=24, moves=mixing == "moves", **options)), 1
    )


@MIXINGS
def test_one_zone_meets_the_published_values(mixing):
    still = people.timelines(diary(*[AT_HOME] * 7), slot_minutes=30)
    last = (
        people.epidemic(still, population=10**6, mixing=mixing, runs=1, stochastic=False).curves().row(-1, named=True)
    )
    assert (last["infectious"], last["cases"]) == pytest.approx((6000.7, 7393.4), abs=0.05)


@MIXINGS
def test_expected_values_equal_the_plain_version(where, week, mixing):
    found = people.epidemic(week, ZONES, **CITY, mixing=mixing, runs=1, stochastic=False)
    expected = oracle(where, mixing)
    assert found.totals["baseline"] == pytest.approx(expected.sum(2))
    assert found.by_zone["infectious"].to_numpy() == pytest.approx(expected[0, 24::24, :, 2].ravel())


@MIXINGS
def test_draws_scatter_as_in_the_plain_version_and_conserve_people(where, week, mixing):
    found = people.epidemic(week, ZONES, **CITY, mixing=mixing, runs=400).totals["baseline"]
    expected = oracle(where, mixing, runs=400, generator=np.random.default_rng(0)).sum(2)[:, -1]
    assert (found.sum(2) == RESIDENTS.sum()).all()
    assert (np.abs(found[:, -1].mean(0) - expected.mean(0)) < 0.3 * expected.std(0)).all()
    assert found[:, -1].std(0) == pytest.approx(expected.std(0), rel=0.2)


@njit
def draws(trials, chance, count):
    return np.array([binomial(trials, chance, subkey(1, k)) for k in range(count)])


@pytest.mark.parametrize(("trials", "chance"), [(1, 0.3), (4000, 1e-4), (40, 0.3), (30, 0.5), (900, 0.04), (200, 0.97)])
def test_draws_are_binomial(trials, chance):
    counts = range(trials + 1 if trials < 1000 else 20)
    exact = np.cumsum([math.comb(trials, k) * chance**k * (1 - chance) ** (trials - k) for k in counts])
    found = np.bincount(draws(float(trials), chance, 200_000).astype(int), minlength=len(exact)).cumsum() / 200_000
    assert np.abs(found - exact).max() < 0.004


@MIXINGS
@pytest.mark.parametrize("measure", [{"cut_contacts": 0.5}, {"close_zones": ["B"]}])
def test_a_scenario_is_the_baseline_until_it_starts(week, mixing, measure):
    scenarios = {"s": people.Scenario(**measure, first_day=date(2024, 5, 9))}
    totals = people.epidemic(week, ZONES, **CITY, mixing=mixing, runs=5, scenarios=scenarios).totals
    alone = people.epidemic(week, ZONES, **CITY, mixing=mixing, runs=3).totals["baseline"]
    assert np.array_equal(totals["baseline"][:3], alone)
    assert np.array_equal(totals["s"][:, : 3 * 24 + 1], totals["baseline"][:, : 3 * 24 + 1])
    assert not np.array_equal(totals["s"], totals["baseline"])


def test_no_contact_stops_exposure_for_those_days_alone(week):
    scenarios = {"s": people.Scenario(cut_contacts=1, first_day=2, last_day=3)}
    found = people.epidemic(week, ZONES, **CITY, runs=20, scenarios=scenarios)
    daily = np.diff(found.totals["s"][:, ::24, 0].mean(0))
    assert (daily == 0).tolist() == [False, True, True, False, False, False, False]
    cases = found.summary().filter(measure="cases")
    assert cases["difference"][1] == pytest.approx(cases["mean"][1] - cases["mean"][0])
    assert cases["difference_low"][1] < cases["difference"][1] < cases["difference_high"][1] < 0


@MIXINGS
def test_a_closed_zone_sends_its_visitors_home_and_keeps_its_residents(where, week, mixing):
    scenarios = {"s": people.Scenario(close_zones="B")}
    found = people.epidemic(week, ZONES, **CITY, mixing=mixing, runs=1, stochastic=False, scenarios=scenarios)
    assert found.totals["s"] == pytest.approx(oracle(np.where(where == 1, where[:, :1], where), mixing).sum(2))


def test_pairing_makes_a_difference_far_steadier_than_the_runs(week):
    scenarios = {"s": people.Scenario(cut_contacts=0.02)}
    totals = people.epidemic(week, ZONES, **CITY, scenarios=scenarios).totals
    assert (totals["s"] - totals["baseline"])[:, -1, 0].std() < 0.3 * totals["baseline"][:, -1, 0].std()


def test_whole_weeks_repeat_on_their_own_weekdays():
    assert repeated_days(9, 18).tolist() == [*range(9), *range(2, 9), 2, 3]
    assert repeated_days(2, 5).tolist() == [0, 1, 0, 1, 0]


def test_a_forecast_runs_for_any_number_of_days_from_random_seeds():
    forecast = people.forecast(people.timelines(diary(*WEEK)), model="habit")
    found = people.epidemic(forecast, population=50_000, days=40, runs=4, r0=2)
    assert found.times[[0, -1]].dt.date().to_list() == [date(2024, 5, 13), date(2024, 6, 22)]
    assert found.totals["baseline"][:, 0].tolist() == [[49_500, 0, 500, 0]] * 4
    assert found.errors(found) == {"active": 0, "cumulative": 0}
    assert not found.settings["is_illustrative"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"r0": -1}, "r0 is -1"),
        ({"latent_days": 0}, "latent_days is 0"),
        ({"days": 10**6}, "days is"),
        ({"mixing": "other"}, "'residents' or 'moves'"),
        ({"seed_cases": 10**6}, "seed_cases is"),
        ({"seed_cases": {"Z": 1}}, "'Z'"),
        ({"scenarios": {"s": people.Scenario(close_zones=["Z"])}}, "Cannot close 'Z'"),
        ({"scenarios": {"s": people.Scenario(first_day=9)}}, "from day 9"),
        ({"scenarios": {"baseline": people.Scenario()}}, "another name"),
    ],
)
def test_bad_settings_are_named(week, options, message):
    with pytest.raises(InputError, match=message):
        people.epidemic(week, ZONES, **CITY | options)
