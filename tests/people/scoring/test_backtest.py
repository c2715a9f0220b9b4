from datetime import datetime, time

import polars as pl
import pytest

from citycast import people, simulate
from citycast.people.models.habit import Habit
from citycast.people.scoring import backtest as module
from citycast.people.scoring.backtest import backtest
from citycast.report.people_backtest import UNTESTED, Findings, backtest_figure, verdict
from citycast.space.zones import zones_from
from tests.people.made_up import AT_WORK, WEEK
from tests.people.made_up_zones import crowd, squares

FUTURES = 4


class Replaying(Habit):
    replays_past_days = True


def scored(timelines, days, model=None, zones=None, period="day", everyone=None):
    zones = zones_from(zones or squares("ABCDEFGHI"), geographic=timelines.grid.geographic)
    everyone = everyone or len(timelines.people)
    return backtest(timelines, model or Habit(), "mine", days, zones, period, samples=FUTURES, people=everyone)


def words(result):
    return verdict(Findings.of(result), "zones", "day")


@pytest.fixture(scope="module")
def city():
    """A fifth of the people are first seen in the last week."""
    pings = simulate.city(people=100, days=21, seed=3).pings
    is_last_week = pl.col("time") >= pl.col("time").min().dt.truncate("1d") + pl.duration(days=14)
    return people.timelines(pings.filter(is_last_week | (pl.col("person").rank("dense") > 20)))


@pytest.mark.parametrize(("name", "amount"), [("Flow", "trips"), ("Presence", "people")])
def test_scores_are_those_of_the_public_tables(city, name, amount):
    def rows(subject):
        options = {"samples": FUTURES} | ({"period": "3h"} if name == "Flow" else {})
        table = (people.od if name == "Flow" else people.presence)(subject, "4km", **options)
        keys = [key for key in ("origin", "destination", "area") if key in table.columns]
        return {
            (*(row[key] for key in keys), (row["time"] - start).total_seconds() / 3600): row
            for row in table.iter_rows(named=True)
        }

    start = datetime.combine(city.date_of(14), time())
    seen, forecast = rows(city), rows(people.forecast(city, days=7, model=Replaying(), start=start))
    observed = {key: row[amount] for key, row in seen.items() if key[-1] >= 0}
    average = {}
    for (*where, hour), row in seen.items():
        if hour < 0:
            average[*where, hour % 168] = average.get((*where, hour % 168), 0) + row[amount] / 2
    score = scored(city, 7, Replaying(), "4km", "3h").tables[name]
    total = sum(observed.values())
    for miss, guess in ((score.forecast, {k: row[amount] for k, row in forecast.items()}), (score.past_weeks, average)):
        error = sum(abs(guess.get(key, 0) - observed.get(key, 0)) for key in {*guess, *observed})
        assert miss == pytest.approx((error / total, sum(guess.values()) / total - 1))
    held = [row["low"] <= observed.get(key, 0) <= row["high"] for key, row in forecast.items() if row[amount] >= 5]
    assert score.coverage == (pytest.approx(sum(held) / len(held)) if held else None)


def test_newcomers_are_observed():
    regulars, everyone = crowd(30, *[AT_WORK] * 21), crowd(10, *[AT_WORK] * 21, prefix="new")
    newcomers = everyone.filter(pl.col("time") >= pl.col("time").min() + pl.duration(days=14))
    result = scored(people.timelines(pl.concat([regulars, newcomers])), 7)
    assert all(score.forecast == score.past_weeks == (0.25, -0.25) for score in result.tables.values())
    assert "Flows were off by 25%, against 25% for the average of past weeks. Presence was" in words(result)
    assert "true" not in words(result)


def test_a_large_panel_is_scored_on_fewer_days_and_on_everyone(city, monkeypatch):
    whole = scored(city, 7, Replaying(), "4km")
    monkeypatch.setattr(module, "MODELLED_PEOPLE", 10)
    monkeypatch.setattr(module, "PERSON_DAYS", 200)
    part = scored(city, 7, Replaying(), "4km")
    assert (part.is_partly_modelled, part.is_of_sample) == (True, False)
    assert part.tables["Flow"].past_weeks == whole.tables["Flow"].past_weeks
    assert part.tables["Flow"].forecast.error == pytest.approx(whole.tables["Flow"].forecast.error, rel=0.1)
    assert scored(city, 1, Replaying(), "4km").days == 2


def test_a_samples_errors_are_called_upper_bounds(city):
    result = scored(city, 7, zones="4km", everyone=1000)
    assert "upper bounds" in words(result)
    assert backtest_figure(Findings.of(result)) == []


def test_a_day_that_the_data_covers_in_part_is_not_scored():
    records = crowd(30, *[AT_WORK] * 21)
    timelines = people.timelines(records.filter(pl.col("time") < pl.col("time").max() - pl.duration(hours=9)))
    assert [score.forecast for score in scored(timelines, 7).tables.values()] == [(0, 0)] * 3


def test_a_short_history_says_what_it_lacks():
    assert "too short to compare" in words(scored(people.timelines(crowd(20, *WEEK)), 1))
    assert words(scored(people.timelines(crowd(20, AT_WORK, AT_WORK)), 1)) == UNTESTED


def test_only_scores_that_nobody_can_sway_are_shared():
    small, large = (scored(people.timelines(crowd(size, *[AT_WORK] * 12)), 2) for size in (100, 600))
    assert list(Findings.to_share(small, 16).tables) == ["Presence"]
    assert list(Findings.to_share(large, 16).tables) == ["Flow", "Presence", "Hourly"]
    assert Findings.to_share(small, 200).tables == Findings.to_share(small, 200).accuracy == {}
