import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from citycast import flows
from citycast.flows.models.rules import HistoricalRate, LastValue, LastWeek, WeeklyMedian
from tests.flows.made_up import counts

DAY = 4


def plain_rule(series, ahead, pick):
    for period, count in ((7 * DAY, 8), (DAY, 7)):
        steps = [len(series) + ahead % period - back * period for back in range(1, count + 1)]
        if seen := [series[step] for step in steps if step >= 0 and not np.isnan(series[step])]:
            return pick(seen)
    return series[~np.isnan(series)][-1]


@given(st.integers(0, 1000), st.integers(1, 300))
def test_rules_equal_plain_loops(seed, steps):
    series = np.random.default_rng(seed).choice([0, 1, 2, 5, 9, np.nan, np.nan], steps).astype(np.float32)
    series[0] = 3
    for rule, pick in ((LastWeek(), lambda seen: seen[0]), (WeeklyMedian(), np.median)):
        assert rule.point(series, DAY, 40).tolist() == [plain_rule(series, ahead, pick) for ahead in range(40)]
    assert LastValue().point(series, DAY, 2).tolist() == [series[~np.isnan(series)][-1]] * 2
    assert HistoricalRate().point(series, DAY, 1)[0] == pytest.approx(np.nanmean(series))


def test_a_rules_interval_holds_about_eight_in_ten():
    table = counts({str(area): 200 for area in range(30)}, days=28)
    scores = flows.evaluate(table, [], origins=4).filter(model="last-week", metric="coverage")
    assert 0.73 < scores["value"][0] < 0.87
