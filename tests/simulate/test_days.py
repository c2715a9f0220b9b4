import polars as pl

from citycast import simulate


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
