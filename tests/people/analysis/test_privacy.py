import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from citycast import InputError, people
from citycast.people.analysis.coarsening import finest_release
from citycast.people.analysis.privacy import withheld_share
from citycast.people.analysis.subjects import panel_of
from citycast.people.analysis.zoning import Zoning
from citycast.tables.output import write_table
from tests.people.made_up import AT_WORK, diary
from tests.people.made_up_zones import crowd, squares


def flows(*persons, each=1.0):
    counts = pl.Series(persons, dtype=pl.Float64)
    return pl.DataFrame({"origin": [f"0{k}" for k in range(len(counts))], "trips": counts * each, "people": counts})


@given(st.lists(st.floats(0, 500)), st.integers(1, 40), st.sampled_from([1, 2.3, 187]))
def test_released_rows_rest_on_enough_people_and_keep_their_interval(persons, least, each):
    table = flows(*persons, each=each).with_columns(low=pl.col("trips") * 0.99, high=pl.col("trips") * 1.01)
    released = people.release(table, min_people=least)
    assert released["origin"].to_list() == table.filter(pl.col("people") >= least)["origin"].to_list()
    assert released.select(((pl.col("people") >= least) & pl.col("trips").is_between("low", "high")).all()).item()


def test_many_trips_by_few_people_are_withheld():
    assert people.release(flows(15, 15.9, None, float("nan"), each=1000)).is_empty()


def test_a_row_with_no_count_is_dropped_aloud(caplog):
    assert people.release(flows(24, 32).with_columns(trips=pl.Series([None, 32.0])))["origin"].to_list() == ["01"]
    assert "Dropped 1 of the rows" in caplog.text


def test_what_is_released_does_not_tell_how_many_were_withheld():
    one, three = flows(199, 1), flows(197, 3)
    assert people.release(one).equals(people.release(three))
    assert withheld_share(one) == pytest.approx(withheld_share(three), abs=0.001)
    assert people.release(one, rounded=False)["trips"].to_list() == [199]


def test_shares_do_not_undo_the_rounding():
    tables = [
        pl.DataFrame({"days": [n, 200 - n], "share": [n / 200, 1 - n / 200], "people": [n, 200 - n]})
        for n in (199, 197)
    ]
    assert people.release(tables[0]).equals(people.release(tables[1]))


def test_a_csv_is_released_like_its_table(tmp_path):
    table = people.od(people.timelines(crowd(20, AT_WORK)), squares(["007", "x", "1e3"]))
    write_table(table, tmp_path / "od.csv")
    assert people.release(tmp_path / "od.csv").equals(people.release(table))


@pytest.mark.parametrize("table", [diary(AT_WORK), diary(AT_WORK).with_columns(people=99), flows(20).drop("people")])
def test_only_aggregates_are_released(table):
    with pytest.raises(InputError, match="only an aggregate"):
        people.release(table)


@pytest.mark.parametrize(("homes", "km"), [("AA", 1), ("AB", 2), ("AD", 4)])
def test_the_finest_blocks_that_release_half_are_chosen(homes, km):
    records = pl.concat(crowd(8, home * 8 + "M" * 8 + home * 8, prefix=f"{k}-") for k, home in enumerate(homes))
    zoning, period = finest_release(panel_of(people.timelines(records)), None, None, 16)
    assert (zoning.zones.label, period) == (f"{km} km squares", "slot")


def test_the_period_is_as_short_as_releases_half_and_given_zones_stay():
    days = ["A" * hour + "M" * 10 + "A" * (14 - hour) for hour in (7, 9)]
    timelines = people.timelines(pl.concat(crowd(8, day, prefix=day) for day in days))
    assert finest_release(panel_of(timelines), None, None, 16)[1] == "3h"
    given = Zoning(timelines, squares("ABC"))
    assert finest_release(panel_of(timelines), given, None, 99) == (given, "day")
