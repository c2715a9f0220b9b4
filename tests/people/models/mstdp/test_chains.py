import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from citycast.people.models.mstdp.chains import ABSENT, couple, decouple, distinct_rows, fill_day
from citycast.people.models.mstdp.packing import Packing

SHAPES = st.tuples(st.integers(1, 8), st.integers(1, 48))
DAYS = arrays(np.int32, SHAPES, elements=st.integers(0, 3))


def test_the_decoupler_gives_the_chains_of_the_papers_example():
    locations, durations = decouple(np.array([[1] * 3 + [2] * 18 + [3] + [1] * 2, [1] * 24]))
    assert locations.tolist() == [[1, 2, 3, 1], [1, ABSENT, ABSENT, ABSENT]]
    assert durations.tolist() == [[3, 18, 1, 2], [24, ABSENT, ABSENT, ABSENT]]


@given(DAYS)
def test_days_come_back_from_their_chains_without_loss(days):
    chains = decouple(days)
    assert np.array_equal(couple(chains), days)
    assert not ((chains.locations[:, 1:] == chains.locations[:, :-1]) & (chains.locations[:, 1:] != ABSENT)).any()


@given(DAYS, st.data())
def test_any_real_durations_become_positive_ones_that_fill_the_day(days, data):
    is_stay = decouple(days).locations != ABSENT
    asked = data.draw(arrays(np.float32, is_stay.shape, elements=st.floats(-5, 500, width=32)))
    durations = fill_day(asked, is_stay, days.shape[1])
    assert (durations[is_stay] >= 1).all()
    assert (durations.sum(1, where=is_stay) == days.shape[1]).all()


@given(DAYS)
def test_durations_that_already_fill_the_day_are_kept(days):
    durations = decouple(days).durations
    assert np.array_equal(fill_day(durations, durations != ABSENT, days.shape[1]), durations)


@given(DAYS)
def test_distinct_rows_are_distinct_and_give_back_the_rest(days):
    distinct, position = distinct_rows(days)
    assert len(distinct) == len(np.unique(days, axis=0))
    assert np.array_equal(distinct[position], days)


@given(arrays(bool, SHAPES), st.booleans())
def test_a_packed_token_sees_its_own_sequence_and_nothing_else(is_token, causal):
    is_token[:, 0] = True
    packing = Packing(is_token, torch.device("cpu"), causal=causal)
    row, column = np.divmod(packing.places.numpy(), packing.shape[1])
    sequence, position = np.nonzero(is_token)
    expected = (sequence[:, None] == sequence) & ((position[:, None] >= position) | (not causal))
    visible = packing.visible.numpy()[row, 0, column]
    assert np.array_equal(visible[:, column] & (row[:, None] == row), expected)
    assert np.array_equal(visible.sum(1), expected.sum(1))


def test_packing_wastes_little():
    lengths = np.random.default_rng(0).geometric(0.25, 500).clip(max=24)
    rows, capacity = Packing(np.arange(24) < lengths[:, None], torch.device("cpu")).shape
    assert rows * capacity < 1.03 * lengths.sum()
