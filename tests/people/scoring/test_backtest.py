import re
from dataclasses import replace
from datetime import date, datetime, time

import polars as pl
import pytest

from citycast import people, simulate
from citycast.people.models.habit import Habit
from citycast.people.scoring import backtest as module
from citycast.people.scoring.backtest import backtest
from citycast.people.scoring.table_scores import Miss, TableScore
from citycast.report.people_backtest import UNTESTED, Findings, backtest_figure, backtest_section, verdict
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


def of_flows(forecast, past_weeks, coverage=None, step=0.0):
    score = TableScore(Miss(*forecast), Miss(*past_weeks), coverage, 100, 0.001)
    return Findings(7, 7, {"Flow": score}, {}, None, False, False, (), step)


@pytest.mark.parametrize(
    ("ours", "theirs", "step", "is_said"),
    [
        (0.23, 0.09, 0, True),
        (0.09, 0.23, 0, False),
        (0.02, 0.01, 0, False),
        (0.55, 0.5, 0, False),
        (0.25, 0.1, 0.05, True),
        (0.4, 0.3, 0.1, False),
    ],
)
def test_it_is_said_where_past_weeks_clearly_did_better(ours, theirs, step, is_said):
    findings = of_flows((ours, 0), (theirs, 0), step=step)
    for text in (verdict(findings, "zones", "day"), backtest_section(findings, "zones", "day")):
        assert ("The average of past weeks did better than the forecast for the flows." in text) == is_said


def test_rounding_does_not_make_a_score_look_perfect():
    def row(*scores, **options):
        return re.findall("<td.*?>(.*?)</td>", backtest_section(of_flows(*scores, **options), "zones", "day"))[1:]

    assert row((0.2, 0), (0, 0.1), 1.0, step=0.1) == ["20%", "under 5%", "within 5%", "+10%", "over 90%"]
    assert row((0.2, 0), (0, 0.1), 0.8, step=0.1)[-1] == "80%"
    assert row((0.2, 0), (0, 0.1), 1.0) == ["20%", "0%", "+0%", "+10%", "100%"]


def test_the_verdict_names_the_scored_dates():
    result = scored(people.timelines(crowd(20, *[AT_WORK] * 21)), 3)
    assert "6 held-out days (2024-05-21 to 2024-05-26), 3 days ahead" in words(result)
    apart = replace(result, dates=tuple(date(2024, 5, day) for day in (21, 23, 24)))
    assert "(2024-05-21, 2024-05-23 to 2024-05-24)" in words(apart)
    assert "2024" not in backtest_section(Findings.to_share(result, 16), "zones", "day")
