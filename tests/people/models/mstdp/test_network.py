"""The fast form against the plain one, for the model and each ablation."""

import copy

import numpy as np
import pytest
import torch

from benchmarks.people import mstdp_plain
from citycast import people
from citycast.people.models.mstdp.chains import ABSENT
from citycast.people.models.mstdp.rollout import choose, roll_out
from citycast.people.models.mstdp.windows import DayCorpus
from citycast.rng import day_keys
from tests.people.models.mstdp.tiny import TINY


@pytest.fixture(scope="module", params=["mstdp", "mstdp-d", "mstdp-h", "mstdp-g", "mstdp-ld"])
def network(request, small_timelines):
    return copy.deepcopy(people.fit(small_timelines, model=request.param, preset=TINY).fitted.network).cpu()


@pytest.fixture(scope="module")
def windows(small_timelines):
    corpus = DayCorpus.of(small_timelines)
    found = corpus.batch(corpus.runs(4), 24, np.random.default_rng(0))
    assert (found.weeks == ABSENT).any()
    return found


def test_the_loss_and_every_gradient_equal_the_plain_forms(network, windows):
    parameters = list(network.parameters())
    fast = network.loss(network.places(), windows.weeks, windows.targets)
    plain = mstdp_plain.loss(network, windows.weeks, windows.targets)
    torch.testing.assert_close(fast, plain)
    gradients = (torch.autograd.grad(loss, parameters, materialize_grads=True) for loss in (fast, plain))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("share", [0, 1])
def test_dense_and_sparse_flow_attention_both_equal_pytorch_geometrics(network, share, monkeypatch):
    monkeypatch.setattr("citycast.people.models.mstdp.embedder.DENSE_SHARE", share)
    torch.testing.assert_close(network.places(), mstdp_plain.places_of(network))


def test_greedy_and_drawn_futures_equal_the_plain_forms(network, windows):
    weeks = windows.weeks[::3]
    keys = [None, day_keys(np.arange(len(weeks)), 0, 0, 3)]
    for chance, fast in zip(keys, roll_out(network, network.places(), weeks, 3, keys), strict=True):
        assert np.array_equal(fast, mstdp_plain.roll_out(network, weeks, 3, chance))


def test_the_loss_in_bfloat16_is_near_that_in_float32(network, windows):
    exact = network.loss(network.places(), windows.weeks, windows.targets)
    with torch.autocast("cpu", torch.bfloat16):
        rough = network.loss(network.places(), windows.weeks, windows.targets)
    assert rough.item() == pytest.approx(exact.item(), rel=0.03)
    assert torch.autograd.grad(rough, network.end_and_start)[0].isfinite().all()


def test_only_ablation_h_is_blind_to_the_day_a_week_ago(network, windows):
    weeks = windows.weeks[(windows.weeks != ABSENT).all((1, 2))]
    changed = weeks.copy()
    changed[:, 0] = 0
    losses = [network.loss(network.places(), given, weeks[:, 0]).item() for given in (weeks, changed)]
    assert (losses[0] == pytest.approx(losses[1], abs=1e-5)) == (network.settings.ablation == "h")


def test_only_ablation_d_lets_a_cell_follow_itself_and_no_chain_starts_with_its_end(network):
    logits = network.logits(network.places(), torch.zeros(2, TINY.location_width), np.array([network.start, 3]))
    assert logits.isinf().nonzero().tolist() == [[0, network.end], [1, 3 if network.is_decoupled else network.end]]


def test_draws_follow_the_softmax_and_never_take_a_banned_token():
    shares = [0, 0.6, 0, 0.1, 0.3, 0]
    drawn = choose(torch.tensor(shares).log().expand(20_000, -1), np.arange(20_000), 0)
    assert np.bincount(drawn, minlength=6) / 20_000 == pytest.approx(shares, rel=0.05)
