from collections import Counter, defaultdict
from datetime import timedelta
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from citycast import InputError, flows, people
from citycast.people.analysis import counting
from citycast.people.analysis.accumulator import Numbering
from citycast.people.analysis.od import OdCount
from citycast.people.analysis.presence import PresenceCount
from citycast.people.analysis.subjects import panel_of
from citycast.people.analysis.zoning import Zoning
from citycast.people.scoring.city_metrics import coverage
from tests.people.made_up import AT_HOME, AT_WORK, MONDAY, WEEK, diary
from tests.people.made_up_zones import crowd, squares

PERIODS = {
    "slot": lambda time: time,
    "3h": lambda time: time.replace(hour=time.hour // 3 * 3),
    "7-10,16-19": lambda time: next((time.replace(hour=h) for h in (7, 16) if h <= time.hour < h + 3), None),
    "day": lambda time: time.replace(hour=0),
}


def slow_od(slots, period_of):
    travellers = defaultdict(list)
    for (person, time, cell), (other, later, to) in pairwise(slots.select("person", "time", "cell").iter_rows()):
        if (person, time.date()) == (other, later.date()) and cell != to and period_of(time):
            travellers[str(cell), str(to), period_of(time)].append(person)
    return {key: (len(persons), len(set(persons))) for key, persons in travellers.items()}


def keyed(table, *values):
    keys = [name for name in ("origin", "destination", "area", "time") if name in table.columns]
    return dict(zip(table.select(keys).rows(), table.select(values).rows(), strict=True))


@pytest.fixture(scope="module")
def forecast(small_timelines):
    return people.forecast(small_timelines, days=3, model="habit")


@pytest.mark.parametrize("period", PERIODS)
def test_observed_flows_equal_a_slow_count(small_timelines, period, monkeypatch):
    monkeypatch.setattr("citycast.people.analysis.counting.SLOTS_AT_A_TIME", 5000)
    monkeypatch.setattr("citycast.people.analysis.od.ROWS_AT_A_TIME", 80)
    found = people.od(small_timelines, period=period)
    assert keyed(found, "trips", "people") == slow_od(small_timelines.to_frame(), PERIODS[period])
    assert found.equals(found.sort("time", "origin", "destination"))


def test_a_forecast_is_the_mean_of_its_city_samples(forecast):
    futures = [slow_od(future, lambda _: forecast.start) for future in forecast.city_samples(5)]
    found = people.od(forecast, period="all", samples=5)
    assert keyed(found, "trips", "people") == {
        key: pytest.approx(tuple(np.mean([future.get(key, (0, 0)) for future in futures], 0)))
        for key in set().union(*futures)
    }
    assert found.select(pl.col("trips").is_between("low", "high").all()).item()
    present = Counter(
        (str(c), t) for future in forecast.city_samples(2) for c, t in future.select("cell", "time").rows()
    )
    assert keyed(people.presence(forecast, samples=2, zeros=False), "people") == {
        key: (n / 2,) for key, n in present.items()
    }


def test_intervals_hold_futures_that_they_have_not_seen():
    generator, days = np.random.default_rng(0), ["A" * 9 + work * 8 + "A" * 7 for work in "ABCDE"]
    records = pl.concat(diary(*generator.choice(days, 14), person=f"p{k}") for k in range(60))
    forecast = people.forecast(people.timelines(records), model="habit")
    found = people.od(forecast)
    held = [coverage(people.od(people.timelines(forecast.sample(seed))), found, "trips") for seed in range(100, 110)]
    assert 0.8 <= np.mean(held) <= 0.95


@given(st.lists(st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(0, 9)), min_size=1))
def test_keys_are_numbered_as_they_first_come(batches):
    numbering, expected = Numbering(), {}
    for batch in [*batches, range(2000)]:
        assert numbering.numbers(np.array(batch, np.int64)).tolist() == [
            expected.setdefault(k, len(expected)) for k in batch
        ]


def test_zones_smaller_than_a_cell_get_their_people():
    west, east = (diary(AT_HOME, person=name).with_columns(x=x) for name, x in (("w", 100.0), ("e", 900.0)))
    found = people.presence(people.timelines(pl.concat([west, east])), squares("12345", side=200))
    assert found.filter(time=MONDAY).select("area", "people").rows() == [("1", 1), ("5", 1)]


def test_a_new_cell_goes_by_where_others_were_seen_and_then_by_its_centre():
    class Tour:
        def fit(self, timelines, max_minutes): ...

        def predict(self, past, days):
            self.cells = past.grid.cells_at(np.array([1500.0, 2500.0]), np.full(2, 500.0)).repeat(12)
            return self

        def sample(self, seed):
            return np.broadcast_to(self.cells, (2, 1, 24))

    records = pl.concat([diary(AT_HOME), diary(AT_HOME, person="b").with_columns(x=1100.0)])
    forecast = people.forecast(people.timelines(records), days=1, model=Tour)
    zones = squares([str(k) for k in range(15)], side=200)
    assert people.od(forecast, zones).select("origin", "destination", "trips").rows() == [("5", "12", 2)]


def test_trips_that_leave_the_zones_are_outside_and_those_within_one_stay():
    timelines = people.timelines(diary("A" * 8 + "B" * 4 + "E" * 4 + "A" * 8))
    found = people.od(timelines, squares(["007"], side=2000)).select("origin", "destination", "trips").rows()
    assert found == [("outside", "007", 1), ("007", "outside", 1), ("007", "007", 1)]


def test_many_zones_and_three_trips_cost_three_rows():
    x, y = np.divmod(np.arange(100_000), 100)
    zones = pl.DataFrame({"geometry": shapely.to_wkb(shapely.box(x * 30, y * 30, x * 30 + 30, y * 30 + 30)).tolist()})
    assert len(people.od(people.timelines(diary("A" * 8 + "B" * 4 + "E" * 4 + "A" * 8)), zones)) == 3


def test_population_scales_each_home_zone_on_each_day_but_never_people():
    from_b = "B" * 9 + "C" * 8 + "B" * 7
    records = pl.concat(
        [crowd(3, AT_WORK, AT_WORK), diary(AT_WORK, person="gone"), crowd(2, from_b, from_b, prefix="b")]
    )
    timelines, census = people.timelines(records), {"A": 1200, "B": 50, "C": 0}
    to_work = people.od(timelines, squares("ABC"), population=census).filter(destination="C")
    assert to_work.select("origin", "trips", "people").rows() == [
        ("A", 1200, 4),
        ("B", 50, 2),
        ("A", 1200, 3),
        ("B", 50, 2),
    ]
    for population in (census | {"C": 750}, 2000):
        present = people.presence(timelines, squares("ABC"), population=population)
        assert present.group_by("time").agg(pl.col("population").sum())["population"].to_list() == pytest.approx(
            [2000] * 48
        )


@pytest.mark.parametrize("west", ["1200", "1 200", "1,200", "1.200", "1200.0", "1.200,0"])
def test_a_census_file_is_read_as_it_was_saved(tmp_path, west):
    (tmp_path / "census.csv").write_text(f"Census 2021\n\nName;Tract no;Residents\nWest;01;{west}\nEast;1;7\n;;\n")
    found = people.presence(people.timelines(diary(AT_HOME)), squares(["01", "1"]), population=tmp_path / "census.csv")
    assert found["population"].to_list() == [1207] * 24


def test_past_days_keep_those_who_later_fell_silent():
    timelines = people.timelines(pl.concat([diary(*WEEK * 3), diary(AT_HOME, person="gone")]))
    by_slot = people.presence(timelines).group_by("time", maintain_order=True).agg(pl.sum("people"))["people"]
    assert by_slot.to_list() == [2] * 24 + [1] * 20 * 24


def test_a_day_that_is_cut_short_is_not_counted():
    found = people.presence(people.timelines(crowd(3, AT_WORK, AT_WORK, "A" * 8)), squares("ABC"))
    assert len(found) == 48 * 2
    assert found["time"].max() == MONDAY + timedelta(hours=47)
    assert found["people"].sum() == 48 * 3


def test_presence_is_input_for_flows_with_an_empty_zone_as_zero():
    present = people.presence(people.timelines(crowd(20, *[AT_WORK] * 14)), squares("ABC"))
    ahead = flows.forecast(present, horizon=12, model="last-week")
    assert ahead.filter(area="C")["mean"].to_list() == [0] * 9 + [20] * 3


def test_a_matrix_has_a_column_for_each_destination():
    trips = people.od(people.timelines(diary(AT_WORK)), squares(["time", "x", "2"]))
    assert people.od_matrix(trips).rows() == [(MONDAY, "2", 0, 1), (MONDAY, "time", 1, 0)]
    assert people.od_matrix(trips, absent=None)["2"].to_list() == [None, 1]


def test_scores_of_flows_leave_out_the_diagonal():
    truth = pl.DataFrame({"origin": list("aabb"), "destination": list("abac"), "trips": [99, 4, 2, 6]})
    guess = pl.DataFrame({"origin": list("aaac"), "destination": list("bbcc"), "trips": [1, 2, 1, 50]})
    assert people.od_scores(truth, guess) == pytest.approx({"R2": 1 - (1 + 1 + 4 + 36) / 20, "CPC": 2 * 3 / 16})
    assert people.od_scores(truth.clear(), guess.clear()) == {"R2": None, "CPC": None}


def test_evaluate_scores_a_perfect_forecast_of_the_city_as_perfect():
    week = [AT_WORK, "A" * 9 + "F" * 3 + "K" * 5 + "A" * 7] * 2 + [AT_WORK, AT_HOME, AT_HOME]
    scores = people.evaluate(people.timelines(crowd(6, *week * 4)), models=["last-week"], zones="2km")
    found = dict(scores.filter(model="last-week", horizon="week", future="best").select("metric", "value").rows())
    assert [found[name] for name in ("CellR2", "ZoneCPC", "Motifs", "DailyDist", "Departures")] == [1, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"period": period}, "period is") for period in ("5h", "week", "10-7", "7-10,9-12", "7:30-9", "0-25", "")),
        ({"population": {"X": 5}}, "gives no residents"),
        ({"population": {"A": -5}}, "population of -5"),
        ({"population": {"A": "8.400"}}, "thousands or decimals"),
        ({"population": 0}, "population is 0"),
        ({"population": pl.DataFrame({"area": ["A"], "n": [1]})}, "no column of residents"),
        ({"zones": pl.DataFrame({"geometry": [shapely.box(9e4, 0, 1e5, 1e3).wkt]})}, "Nobody was seen"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        people.od(people.timelines(diary(AT_WORK)), **{"zones": squares("ABC")} | options)


def test_records_are_not_timelines():
    with pytest.raises(InputError, match=r"people\.timelines"):
        people.od(diary(AT_WORK))


def test_counts_made_side_by_side_equal_those_made_in_turn(small_timelines, monkeypatch):
    def tables(fewest_visits):
        monkeypatch.setattr(counting, "FEWEST_VISITS_FOR_THREADS", fewest_visits)
        panel, zoning = panel_of(small_timelines), Zoning(small_timelines, "h3:8")
        counts = [OdCount(panel, zoning, "1h"), OdCount(panel, zoning, "day"), PresenceCount(panel, zoning)]
        panel.count(counts)
        return [count.table() for count in counts]

    for threaded, plain in zip(tables(0), tables(10**9), strict=True):
        assert len(plain) and threaded.equals(plain)
