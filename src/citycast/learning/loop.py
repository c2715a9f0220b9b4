"""The one training loop: a schedule, validation, early stopping, a time limit and resuming."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from citycast.errors import InputError
from citycast.learning.device import mixed_precision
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


def train(
    network: torch.nn.Module,
    batch_loss: Callable[[np.random.Generator], torch.Tensor],
    validation_loss: Callable[[], float],
    plan: Plan,
) -> Outcome:
    """Train with AdamW, and leave the network in eval mode with the weights that validated best.

    The starting weights compete too, so tuning never makes a network validate worse. `batch_loss` draws its batch
    from the generator it is given, which is keyed by the step: a resumed run sees the batches it would have seen.
    """
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(parameters, plan.learning_rate, weight_decay=plan.weight_decay, fused=True)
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
            for group in optimiser.param_groups:
                group["lr"] = _learning_rate(plan, outcome)
            generator = np.random.default_rng([plan.seed, outcome.steps])
            torch.manual_seed(int(generator.integers(2**62)))
            network.train()
            with mixed_precision(parameters[0].device, plan.bfloat16):
                loss = batch_loss(generator)
            optimiser.zero_grad()
            loss.backward()
            if torch.nn.utils.clip_grad_norm_(parameters, 1.0).isfinite():
                optimiser.step()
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
    frozen = {name for name, parameter in network.named_parameters() if not parameter.requires_grad}
    state = network.state_dict()
    return {name: state[name].detach().clone().contiguous() for name in state if name not in frozen}


def _keep(
    path: Path,
    fingerprint: str,
    network: torch.nn.Module,
    optimiser: torch.optim.Optimizer,
    outcome: Outcome,
    best: Weights,
) -> None:
    groups = {"now": _snapshot(network), "best": best, **optimiser.state_dict()["state"]}
    tensors = {f"{group}/{name}": value.contiguous() for group in groups for name, value in groups[group].items()}
    with replacing(path, private=True) as draft:
        save_file(tensors, draft, {"outcome": json.dumps(asdict(outcome)), "fingerprint": fingerprint})


def _resume(
    path: Path, fingerprint: str, network: torch.nn.Module, optimiser: torch.optim.Optimizer
) -> tuple[Outcome, Weights]:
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
    best = groups.pop("best")
    optimiser.load_state_dict({**optimiser.state_dict(), "state": {int(k): state for k, state in groups.items()}})
    return Outcome(**json.loads(notes["outcome"])), best
