from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from citycast import people
from citycast.people.analysis.panel import Panel
from citycast.people.analysis.rounding import Rounding
from citycast.people.analysis.sharing import scaling_note
from citycast.people.analysis.weights import scaled
from citycast.people.analysis.zoning import Zoning
from citycast.people.scoring.city_metrics import coverage
from citycast.space.zones import zones_from
from tests.people.made_up import AT_HOME, MONDAY, diary
from tests.people.made_up_zones import crowd, squares

AREAS = "ABCDEFGH"
ZONES, EACH = zones_from(squares(AREAS), geographic=False), 40
PHONES = st.lists(st.integers(0, EACH - 1), min_size=8, max_size=8).filter(any)
RESIDENTS = st.lists(st.integers(1, 10**5), min_size=8, max_size=8)


@pytest.fixture(scope="module")
def everywhere():
    return people.timelines(pl.concat(crowd(EACH, area * 24, prefix=area) for area in AREAS))


def carried_by_zone(everywhere, residents, *days):
    """[day, zone] what each zone's phones stand for together, when so many of them count on each day."""
    counted = (np.arange(EACH)[:, None] < np.array(days).T[:, None]).reshape(-1, len(days))
    panel = Panel.of(everywhere, everywhere.first_day, counted, [])
    weights = scaled(panel, Zoning(everywhere, ZONES), dict(zip(AREAS, residents, strict=True))).weights
    return weights.reshape(8, EACH, -1).sum(1).T


@given(RESIDENTS, PHONES, PHONES)
def test_every_days_weights_are_bounded_and_add_up(everywhere, residents, monday, tuesday):
    days = np.array([monday, tuesday])
    for carried, phones in zip(carried_by_zone(everywhere, residents, *days), days, strict=True):
        assert carried.sum() == pytest.approx(sum(residents))
        assert (carried <= 1.000001 * phones * np.maximum(2, phones / 2) * sum(residents) / phones.sum()).all()


@given(RESIDENTS, PHONES, st.integers(0, 7))
def test_a_change_of_home_tips_no_zone(everywhere, residents, phones, new):
    moved = np.array(phones)
    moved[np.flatnonzero(moved)[0]] -= 1
    moved[new] += 1
    before, after = carried_by_zone(everywhere, residents, phones, moved)
    heaviest = max((before / np.maximum(phones, 1)).max(), (after / np.maximum(moved, 1)).max())
    assert np.abs(after - before).max() <= 3 * heaviest


def test_a_thin_zone_leans_on_its_neighbour_and_the_rest_keep_their_own(everywhere, caplog):
    residents = [1000, 77_000, 9000, 30_000, 4000, 2000, 20_000, 3000]
    covered, thin = carried_by_zone(everywhere, residents, [20] * 8, [20] * 6 + [1, 20])
    assert covered == pytest.approx(residents)
    most = 2 * sum(residents) / 141
    assert thin == pytest.approx([*residents[:6], most, 23_000 - most])
    assert "too few phones" in caplog.text


def test_a_row_of_one_phone_has_a_wide_interval_and_a_crowds_a_narrow_one():
    records = pl.concat([crowd(99, "A" * 9 + "B" * 15), diary("A" * 9 + "C" * 15, person="one")])
    many, one = people.od(people.timelines(records), squares("ABC"), population=100_000).rows(named=True)
    assert (one["trips"], one["low"] < 150, one["high"] > 2000) == (1000, True, True)
    assert 0.85 < many["low"] / many["trips"] < many["high"] / many["trips"] < 1.15
    present = people.presence(people.timelines(records), squares("ABC"), population=100_000)
    assert present.filter(area="C", time=MONDAY).select("low", "population", "high").row(0) == (0, 0, 1608)


def test_a_panel_of_everyone_has_no_sampling_error():
    present = people.presence(people.timelines(crowd(30, AT_HOME)), population=30)
    assert present.select("low", "high").unique().rows() == [(30, 30)]


def test_intervals_of_a_sample_hold_the_whole_citys_flows(small_timelines):
    whole, everyone, held = people.od(small_timelines, "4km"), len(small_timelines.people), []
    for seed in range(5):
        sample = small_timelines.take(np.random.default_rng(seed).random(everyone) < 0.2)
        held.append(coverage(whole, people.od(sample, "4km", population=everyone), "trips", 15))
    assert 0.65 < np.mean(held) < 0.95


def test_a_lone_phone_does_not_lead_its_zone_into_an_epidemic():
    def cases_in_c(work):
        records = pl.concat([crowd(100, *[AT_HOME] * 7), diary(*["C" * 9 + work * 8 + "C" * 7] * 7, person="one")])
        options = {"population": {"A": 10_000, "C": 50_000}, "seed_cases": {"A": 5000}, "stochastic": False}
        found = people.epidemic(people.timelines(records), squares("ABC"), **options, days=1, runs=1)
        return found.by_zone.filter(area="C")["cases"].item()

    assert cases_in_c("B") == 0
    assert 0 < cases_in_c("A") < 0.05 * 2 * 60_000 / 101


def test_the_shared_note_reads_the_same_with_no_thin_zone_as_with_one(everywhere):
    panel = Panel.of(everywhere, everywhere.first_day, np.ones((8 * EACH, 1), bool), [])
    panel = scaled(panel, Zoning(everywhere, ZONES), dict.fromkeys(AREAS, 1000))
    assert panel.scaling.thin_zones == 0
    note = scaling_note(Rounding(panel))
    assert note.startswith("If any zone has too few phones")
    assert "The share of the population that needs this is under 5%." in note
    one_thin = replace(panel, scaling=replace(panel.scaling, thin_zones=1, pooled_share=0.01))
    assert scaling_note(Rounding(one_thin)) == note
