import numpy as np
import polars as pl
import pytest

from citycast import InputError, simulate
from citycast.simulate.days import FIRST_DAY


def test_the_seed_alone_decides_the_city():
    first, again, other = (simulate.city(people=5, days=3, seed=seed).pings for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_trips_join_each_persons_stays_without_overlap(small_city):
    stays = small_city.stays.with_columns(following=pl.col("start").shift(-1).over("person"))
    assert stays.select(((pl.col("start") < pl.col("end")) & (pl.col("end") < pl.col("following"))).all()).item()
    assert len(small_city.trips) == len(stays) - 60


def test_few_work_at_weekends(small_city):
    weekday = small_city.stays.filter(activity="work")["start"].dt.weekday()
    assert (weekday == 7).sum() < (weekday == 3).sum() / 3


def city(**options):
    return simulate.city(people=150, days=28, seed=4, **options)


def starts_by_day(simulated, activity):
    days = (simulated.stays.filter(activity=activity)["start"].dt.date() - FIRST_DAY).dt.total_days()
    return np.bincount(days, minlength=28)


def test_visitors_come_for_one_day_and_leave_the_residents_as_they_were():
    plain, visited = city(), city(visitors=20)
    is_visitor = pl.col("person").str.starts_with("v")
    assert visited.pings.filter(~is_visitor).equals(plain.pings)
    for table, column in ((visited.pings, "time"), (visited.stays, "start"), (visited.stays, "end")):
        days = table.filter(is_visitor).group_by("person").agg(pl.col(column).dt.date().n_unique())[column]
        assert days.max() == 1
        assert len(days) == pytest.approx(20 * 28, rel=0.15)
    assert len(visited.trips) == len(visited.stays) - visited.stays["person"].n_unique()


def test_movers_change_home_once_and_keep_their_job():
    plain, stays = city().stays, city(movers=0.3).stays
    homes = stays.filter(activity="home").group_by("person").agg(pl.col("lat").rle_id().max())
    assert homes["lat"].max() == 1
    assert homes["lat"].mean() == pytest.approx(0.3, abs=0.08)
    assert stays.filter(activity="work").group_by("person").agg(pl.col("lat").n_unique())["lat"].max() == 1
    has_stayed = pl.col("person").is_in(homes.filter(lat=0)["person"].to_list())
    assert stays.filter(has_stayed).equals(plain.filter(has_stayed))


@pytest.mark.parametrize(("trend", "low", "high"), [(-0.2, 0.5, 0.75), (0.15, 1.2, 1.6)])
def test_a_trend_changes_outings_more_and_more(trend, low, high):
    weekly = [starts_by_day(one, "errand").reshape(4, 7).sum(1) for one in (city(trend=trend), city())]
    ratios = weekly[0] / weekly[1]
    assert (np.sign(np.diff(ratios)) == np.sign(trend)).all()
    assert low < ratios[-1] < high


def test_rain_keeps_people_from_outings_on_the_days_that_the_weather_names():
    plain, wet = city(), city(rainy_days=0.4)
    is_rainy = (wet.weather["precipitation"] > 0).to_numpy()
    assert plain.weather["precipitation"].sum() == 0
    assert is_rainy.mean() == pytest.approx(0.4, abs=0.2)
    usual, errands = starts_by_day(plain, "errand"), starts_by_day(wet, "errand")
    np.testing.assert_array_equal(errands[~is_rainy], usual[~is_rainy])
    assert errands[is_rainy].sum() < 0.85 * usual[is_rainy].sum()
    np.testing.assert_array_equal(starts_by_day(wet, "work"), starts_by_day(plain, "work"))


@pytest.mark.parametrize("option", [{"visitors": -1}, {"movers": 30}, {"trend": 3}, {"rainy_days": 5}])
def test_an_option_out_of_range_is_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        city(**option)
