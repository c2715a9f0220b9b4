from datetime import datetime, time

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from citycast import InputError, people
from tests.people.made_up import diary


@pytest.fixture(scope="module")
def timelines():
    return people.timelines(
        pl.concat(diary(cell * 24, person=id) for id, cell in {"007": "A", "7": "B", "x": "C"}.items())
    )


@pytest.mark.parametrize(
    "chosen",
    [["x", "007", "x"], {"007", "x"}, pl.Series(["007", "x"]), np.array([True, False, True]), slice(0, 3, 2)],
)
def test_people_are_taken_by_id_slice_or_mask(timelines, chosen):
    assert_frame_equal(timelines.take(chosen).to_frame(), timelines.to_frame().filter(pl.col("person") != "7"))


def test_one_id_is_not_taken_for_its_letters(timelines):
    assert timelines.take("007").people.to_list() == ["007"]


@pytest.mark.parametrize(
    ("chosen", "cause"), [(["7", "y"], "Nobody has the id '?y"), ([0], "Nobody has the id '?0"), ([True], "3 in all")]
)
def test_people_who_are_not_there_are_refused(timelines, chosen, cause):
    with pytest.raises(InputError, match=cause):
        timelines.take(chosen)


@pytest.mark.parametrize("chosen", [[2, 1], np.array([1, 2]), pl.Series([1, 2]), range(1, 3), [1.0, 2.0], [1, "2"]])
def test_numbers_are_ids_and_not_positions(chosen):
    numbered = people.timelines(pl.concat(diary("A" * 24, person=id) for id in ("1", "10", "2")))
    assert numbered.take(chosen).people.to_list() == ["1", "2"]
    assert numbered.take(10).people.to_list() == ["10"]
    assert numbered.at_positions([2, 1]).people.to_list() == ["10", "2"]


def test_nobody_can_be_taken(timelines):
    assert timelines.take([]).people.is_empty()


@pytest.mark.parametrize("written", [lambda day: day, str, np.datetime64, lambda day: datetime.combine(day, time())])
def test_the_days_before_a_date_leave_that_date_out(small_timelines, written):
    earlier = small_timelines.before(written(small_timelines.date_of(3)))
    np.testing.assert_array_equal(earlier.cells, small_timelines.before(3).cells)


@pytest.mark.parametrize("day", ["soon", "", "1999-01-01", "2999-01-01", "2024-09-03 08:00", 1.5, -1, None, True])
def test_what_is_no_day_of_the_timelines_is_refused(small_timelines, day):
    with pytest.raises(InputError, match=r"day is .*; give .*a date"):
        small_timelines.before(day)
