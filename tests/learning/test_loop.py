from dataclasses import replace

import pytest
import torch

from citycast import InputError
from citycast.learning.loop import AdamW, Plan, train

INPUTS = torch.linspace(-1, 1, 32)[:, None]
PLAN = Plan(max_steps=60, learning_rate=0.1, validate_every=10, fingerprint="line")


def fitted(plan, dies_after=None, validation_slope=3):
    torch.manual_seed(0)
    network, batches = torch.nn.Linear(1, 1), []

    def batch_loss(generator):
        batches.append(INPUTS[generator.integers(32, size=8)])
        if len(batches) == dies_after:
            raise KeyboardInterrupt
        return (network(batches[-1]) - 3 * batches[-1]).square().mean()

    outcome = train(network, batch_loss, lambda: (network(INPUTS) - validation_slope * INPUTS).square().mean(), plan)
    return network.weight.item(), outcome, len(batches)


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    plan = replace(PLAN, checkpoint=tmp_path / "checkpoint")
    with pytest.raises(KeyboardInterrupt):
        fitted(plan, dies_after=35)
    with pytest.raises(InputError, match="other data"):
        fitted(replace(plan, fingerprint="curve"))
    slope, _, batches = fitted(plan)
    assert (slope, batches) == (fitted(PLAN)[0], 30)
    assert slope > 2
    assert not plan.checkpoint.exists()


def test_training_that_validates_worse_stops_early_and_is_undone():
    slope, outcome, batches = fitted(replace(PLAN, patience=2), validation_slope=-3)
    assert (outcome.converged, outcome.improved, batches) == (True, False, 20)
    assert abs(slope) < 0.1


def test_the_time_limit_ends_training():
    assert fitted(replace(PLAN, max_steps=10**9, max_minutes=0))[2] == 1


@pytest.mark.parametrize("fused", [True, False])
def test_adamw_with_shares_of_the_rate_equals_pytorchs_groups(fused):
    start, shares = torch.linspace(-1, 1, 12).view(3, 4), [1.0, 0.1, 1.0]
    ours, theirs = ([torch.nn.Parameter(row.clone()) for row in start] for _ in range(2))
    optimiser = AdamW(ours, 0.05, rate_shares=shares, fused=fused)
    groups = [{"params": [weight], "lr": 0.01 * share} for weight, share in zip(theirs, shares, strict=True)]
    reference = torch.optim.AdamW(groups, weight_decay=0.05, fused=fused)
    for _ in range(3):
        for weight in (*ours, *theirs):
            weight.grad = weight.detach().sin()
        optimiser.step(0.01)
        reference.step()
    assert torch.equal(torch.stack(ours), torch.stack(theirs))
    assert not torch.equal(torch.stack(ours), start)
