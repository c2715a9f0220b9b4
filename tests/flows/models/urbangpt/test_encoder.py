import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from citycast import flows
from citycast.flows.models.urbangpt.encoder import Encoder, GatedLayer
from citycast.flows.models.urbangpt.intervals import DEFAULT_MARGINS, distribution
from citycast.flows.models.urbangpt.training_data import WindowSampler, alike, split
from citycast.flows.models.urbangpt.windows import Series, Truth, Windows, forecast_loss
from tests.flows.made_up import counts


def numbered():
    """Each count spells out its area and step."""
    found = flows.read(counts())
    found.values[:] = 1000 * np.arange(3)[:, None, None] + np.arange(found.steps)
    return found


def one_row(is_rare):
    return Series(torch.zeros(1, 12, 2), torch.ones(1, 1), torch.tensor([[is_rare]]))


def test_the_encoder_has_as_many_parameters_as_the_original():
    assert sum(weight.numel() for weight in Encoder().parameters()) == 95_052


def test_one_product_equals_the_eight_convolutions():
    layer, steps = GatedLayer(14).eval(), torch.randn(3, 20, 32)
    filtered, gate = (
        torch.cat([part(steps.mT)[..., -14:] for part in parts], 1) for parts in (layer.filters, layer.gates)
    )
    gated = (filtered.tanh() * gate.sigmoid()).mT
    torch.testing.assert_close(layer(steps), (layer.residual(gated) + steps[:, -14:], layer.skip(gated.flatten(1))))


def test_each_window_of_a_batch_has_the_future_of_its_own_area():
    windows, _, truth = WindowSampler([numbered()]).draw(np.random.default_rng(0), 20)
    assert len(set(windows.areas)) == 3
    assert np.array_equal(truth.counts[:, 0], 1000 * windows.areas + windows.origins)
    assert np.array_equal(windows.history[:, 0, -1] + 1, truth.counts[:, 0])


def test_no_count_is_a_target_of_both_training_and_validation():
    training, validation = (
        part.draw(np.random.default_rng(0), 3000).truth.counts % 1000 for part in split([numbered()])
    )
    assert np.nanmax(training) + 1 == np.nanmin(validation)


def test_alike_windows_share_the_time_of_the_week():
    generator = np.random.default_rng(0)
    sample = WindowSampler([numbered()]).draw(generator)
    windows = alike(sample, generator, 40).windows
    assert set(windows.origins % 168) == set(sample.windows.origins % 168)
    assert len(set(windows.origins)) == len(set(windows.areas)) == 3


@given(st.lists(st.none() | st.integers(0, 10**6), min_size=12, max_size=12))
def test_a_missing_count_becomes_the_one_before_it(values):
    last, filled = next((value for value in values if value is not None), 7), []
    for value in values:
        filled.append(last := last if value is None else value)
    series = Windows(CITY, np.array([0]), np.array([0]), np.array([12]), np.float32([[values]])).series(7)
    np.testing.assert_allclose((series.channels[0, :, 0] * series.scale[0]).numpy(), filled, rtol=1e-5)


CITY = numbered()


@pytest.mark.parametrize("is_rare", [False, True])
def test_a_row_counts_towards_its_own_task_where_its_future_is_known(is_rare):
    outputs, future = torch.randn(1, 12), torch.tensor([[0.0, 3.0] * 5 + [np.nan] * 2])
    known = outputs[:, :10], future[:, :10]
    expected = (
        functional.binary_cross_entropy(known[0].sigmoid(), known[1].sign())
        if is_rare
        else functional.l1_loss(known[0].exp(), known[1])
    )
    torch.testing.assert_close(
        forecast_loss(outputs, one_row(is_rare), Truth(future, torch.tensor([[16.0]]))), expected
    )


def test_a_confident_no_is_not_read_as_a_yes():
    mean, _, middle, _, p_any = distribution(torch.tensor([[-6.0, 2.0] * 6]), one_row(True), DEFAULT_MARGINS)[:, 0, :2]
    assert p_any == pytest.approx([0.00247, 0.881], rel=1e-2) and middle.tolist() == [0, 2]
    assert -np.expm1(-mean) == pytest.approx(p_any, rel=1e-4)
