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
    [["x", "007", "x"], {"007", "x"}, pl.Series(["007", "x"]), [2, 0], np.array([True, False, True]), slice(0, 3, 2)],
)
def test_people_are_taken_by_id_position_or_mask(timelines, chosen):
    assert_frame_equal(timelines.take(chosen).to_frame(), timelines.to_frame().filter(pl.col("person") != "7"))


def test_one_id_is_not_taken_for_its_letters(timelines):
    assert timelines.take("007").people.to_list() == ["007"]


@pytest.mark.parametrize(("chosen", "cause"), [(["7", "y"], "Nobody has the id '?y"), ([7], "to choose by id")])
def test_people_who_are_not_there_are_refused(timelines, chosen, cause):
    with pytest.raises(InputError, match=cause):
        timelines.take(chosen)
