"""The one training loop: a schedule, validation, early stopping, a time limit and resuming."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch.optim.adamw import adamw

from citycast.errors import InputError
from citycast.learning.device import mixed_precision
from citycast.learning.weights import trained_state
from citycast.messages import SECONDS_BETWEEN_REPORTS, log
from citycast.tables.output import replacing

WARM_UP_STEPS = 100
FINAL_RATE_SHARE = 0.02

Weights = dict[str, torch.Tensor]


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Training ends at `max_steps`, at `max_minutes`, or after `patience` validations without a new best."""

    max_steps: int
    max_minutes: float | None = None
    learning_rate: float = 1e-3
    weight_decay: float = 0.01
    validate_every: int = 100
    patience: int = 8
    seed: int = 0
    bfloat16: bool = False
    checkpoint: Path | None = None
    """A file rewritten at each validation, read if it is there at the start, and removed at the end."""
    fingerprint: str = ""
    """Names the data and settings, so that another run's checkpoint is refused."""


@dataclass
class Outcome:
    steps: int = 0
    seconds: float = 0.0
    first_loss: float = math.inf
    best_loss: float = math.inf
    checks_since_best: int = 0
    converged: bool = False
    """Validation stopped improving before a limit was reached."""

    @property
    def improved(self) -> bool:
        return self.best_loss < self.first_loss


class Optimiser(Protocol):
    states: list[dict[str, torch.Tensor]]
    """For each parameter, what a checkpoint keeps. A resumed run copies into these tensors."""

    def step(self, learning_rate: float) -> None: ...


class AdamW:
    """PyTorch's own update, without its optimiser class, which takes seconds to import a compiler that is not used."""

    def __init__(
        self,
        parameters: list[torch.nn.Parameter],
        weight_decay: float,
        *,
        rate_shares: Sequence[float] | None = None,
        fused: bool = True,
    ) -> None:
        """`rate_shares` holds each parameter's share of the learning rate. The `fused` update rounds differently."""
        self.parameters, self.rate_shares = parameters, rate_shares or [1.0] * len(parameters)
        self.settings: dict[str, Any] = {"weight_decay": weight_decay, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8}
        self.settings |= {"fused": fused or None, "amsgrad": False, "maximize": False}
        self.states = [
            {
                "step": torch.zeros((), device=p.device if fused else "cpu"),
                "exp_avg": torch.zeros_like(p),
                "exp_avg_sq": torch.zeros_like(p),
            }
            for p in parameters
        ]

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        groups = defaultdict(list)
        for parameter, state, share in zip(self.parameters, self.states, self.rate_shares, strict=True):
            if parameter.grad is not None:
                groups[share].append((parameter, parameter.grad, state["exp_avg"], state["exp_avg_sq"], state["step"]))
        for share, group in groups.items():
            parameters, gradients, means, squares, steps = map(list, zip(*group, strict=True))
            adamw(parameters, gradients, means, squares, [], steps, lr=learning_rate * share, **self.settings)


def train(
    network: torch.nn.Module,
    batch_loss: Callable[[np.random.Generator], torch.Tensor],
    validation_loss: Callable[[], float],
    plan: Plan,
    make_optimiser: Callable[[list[torch.nn.Parameter], float], Optimiser] = AdamW,
) -> Outcome:
    """Train, by default with AdamW, and leave the network in eval mode with the weights that validated best.

    The starting weights compete too, so tuning never makes a network validate worse. `batch_loss` draws its batch
    from the generator it is given, which is keyed by the step: a resumed run sees the batches it would have seen.
    """
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = make_optimiser(parameters, plan.weight_decay)
    outcome, best = Outcome(), _snapshot(network)

    def validate() -> float:
        network.eval()
        with torch.no_grad():
            return float(validation_loss())

    if plan.checkpoint and plan.checkpoint.exists():
        outcome, best = _resume(plan.checkpoint, plan.fingerprint, network, optimiser)
        log.info("Resuming from step %d", outcome.steps)
    began = reported = time.monotonic()
    began -= outcome.seconds
    if not outcome.steps:
        outcome.first_loss = outcome.best_loss = validate()

    with torch.random.fork_rng():
        while _share_done(plan, outcome) < 1 and not outcome.converged:
            generator = np.random.default_rng([plan.seed, outcome.steps])
            torch.manual_seed(int(generator.integers(2**62)))
            network.train()
            with mixed_precision(parameters[0].device, plan.bfloat16):
                loss = batch_loss(generator)
            network.zero_grad()
            loss.backward()
            if torch.nn.utils.clip_grad_norm_(parameters, 1.0).isfinite():
                optimiser.step(_learning_rate(plan, outcome))
            outcome.steps += 1
            outcome.seconds = time.monotonic() - began

            if outcome.steps % plan.validate_every == 0 or _share_done(plan, outcome) >= 1:
                current = validate()
                outcome.checks_since_best += 1
                if current < outcome.best_loss:
                    outcome.best_loss, outcome.checks_since_best, best = current, 0, _snapshot(network)
                outcome.converged = outcome.checks_since_best >= plan.patience
                if plan.checkpoint:
                    _keep(plan.checkpoint, plan.fingerprint, network, optimiser, outcome, best)
            if time.monotonic() - reported > SECONDS_BETWEEN_REPORTS:
                done = 100 * min(_share_done(plan, outcome), 1)
                log.info("Training: %d%%, step %d, best validation loss %.4f", done, outcome.steps, outcome.best_loss)
                reported = time.monotonic()

    network.load_state_dict(best, strict=False)
    network.eval()
    if plan.checkpoint:
        plan.checkpoint.unlink(missing_ok=True)
    return outcome


def _share_done(plan: Plan, outcome: Outcome) -> float:
    of_time = 0.0 if plan.max_minutes is None else outcome.seconds / max(60 * plan.max_minutes, 1e-9)
    return max(outcome.steps / plan.max_steps, of_time)


def _learning_rate(plan: Plan, outcome: Outcome) -> float:
    """Warm up, then fall along a cosine that ends with whichever limit is nearer."""
    done = _share_done(plan, outcome)
    warm = min(1.0, max((outcome.steps + 1) / WARM_UP_STEPS, 20 * done))
    return plan.learning_rate * warm * (FINAL_RATE_SHARE + (1 - FINAL_RATE_SHARE) * (1 + math.cos(math.pi * done)) / 2)


def _snapshot(network: torch.nn.Module) -> Weights:
    return {name: value.detach().clone().contiguous() for name, value in trained_state(network).items()}


def _keep(
    path: Path,
    fingerprint: str,
    network: torch.nn.Module,
    optimiser: Optimiser,
    outcome: Outcome,
    best: Weights,
) -> None:
    groups = {"now": _snapshot(network), "best": best, **{str(i): state for i, state in enumerate(optimiser.states)}}
    tensors = {f"{group}/{name}": value.contiguous() for group in groups for name, value in groups[group].items()}
    with replacing(path, private=True) as draft:
        save_file(tensors, draft, {"outcome": json.dumps(asdict(outcome)), "fingerprint": fingerprint})


def _resume(path: Path, fingerprint: str, network: torch.nn.Module, optimiser: Optimiser) -> tuple[Outcome, Weights]:
    groups: dict[str, Weights] = {}
    try:
        with safe_open(path, "pt") as file:
            notes = file.metadata() or {}
            if notes.get("fingerprint") != fingerprint:
                raise InputError(f"The checkpoint {path} is from other data or settings; delete it or name another.")
            for key in file.keys():  # noqa: SIM118 - not a mapping
                group, name = key.split("/", 1)
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
    except SafetensorError as error:
        raise InputError(f"{path} is not a checkpoint ({error}); name another file.") from error
    network.load_state_dict(groups.pop("now"), strict=False)
    for number, state in enumerate(optimiser.states):
        for name, value in groups.get(str(number), {}).items():
            state[name].copy_(value)
    return Outcome(**json.loads(notes["outcome"])), groups["best"]
