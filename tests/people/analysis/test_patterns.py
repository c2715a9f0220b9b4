from datetime import time
from itertools import pairwise, permutations

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from citycast import InputError, people
from citycast.people.analysis.motif_shapes import STANDARD_WALKS, name_of, shape_of_walk, standard_numbers
from tests.people.made_up import AT_HOME, AT_WORK, diary

WALKS = st.text("ABCDEF", min_size=1, max_size=9)


def are_isomorphic(one, other):
    ours, theirs = ({pair for pair in pairwise(walk) if pair[0] != pair[1]} for walk in (one, other))
    namings = (dict(zip(sorted(set(one)), order, strict=True)) for order in permutations(set(other)))
    return len(set(one)) == len(set(other)) and any({(n[a], n[b]) for a, b in ours} == theirs for n in namings)


@given(WALKS, WALKS)
def test_walks_share_a_shape_just_when_their_graphs_are_isomorphic(one, other):
    for second in (other, one[::-1], one[1:] + one[:2]):
        assert (shape_of_walk(one) == shape_of_walk(second)) == are_isomorphic(one, second)


def test_the_published_motifs_are_distinct_and_repeats_do_not_count():
    assert len(standard_numbers()) == len(STANDARD_WALKS) == 17
    assert shape_of_walk("ABABA") == shape_of_walk("ABA") != shape_of_walk("AB")
    assert shape_of_walk("ABCBA") == shape_of_walk("ABACA")
    assert name_of(shape_of_walk("ABCDEFGA")) == name_of(shape_of_walk("ABACDEFG")) == "7 places"


@pytest.fixture(scope="module")
def days():
    round_trip = "A" * 8 + "B" * 4 + "F" * 4 + "A" * 8
    return people.timelines(
        pl.concat([diary(AT_WORK, AT_WORK, AT_HOME), diary(AT_WORK, "." * 24, round_trip, person="b")])
    )


def test_motifs_count_days_and_distinct_people(days):
    assert people.motifs(days).with_columns(pl.col("share").round(9)).rows() == [
        ("A>B B>A", 2, 2, 3, 0.6, 2),
        ("A", 1, 1, 1, 0.2, 1),
        ("A>B B>C C>A", 4, 3, 1, 0.2, 1),
    ]


def test_distances_are_binned_up_to_and_including_each_edge(days):
    found = people.distances(days, edges_km=[4, 9.5]).select("up_to_km", "days").rows()
    assert found == [(0, 1), (4, 3), (9.5, 0), (float("inf"), 1)]
    with pytest.raises(InputError, match="ascending"):
        people.distances(days, edges_km=[5, 2])


def test_trips_depart_in_the_slot_before_the_change(days):
    found = people.departures(days).filter(pl.col("trips") > 0).select("time", "trips").rows()
    assert found == [(time(7), 1), (time(8), 3), (time(11), 1), (time(15), 1), (time(16), 3)]
