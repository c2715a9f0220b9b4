"""Train the weights of `analog`, the default area model.

    torchrun --nproc-per-node 2 -m training.flows.analog DATA -o first
    torchrun --nproc-per-node 2 -m training.flows.analog DATA -o src/citycast/flows/models/analog/weights \\
        --start-from first --steps 2000 --learning-rate 2.5e-4 --seed 1
    python -m training.flows.analog DATA -o trial --steps 4000 --leave-out chicago_rideshare beijing muenster

DATA has a folder for each set named in analog_sources.py. With --leave-out, those cities are not trained on, and their
errors are printed: that is how settings are chosen. Without it all are trained on, and the errors only track progress.
Under torchrun, each process draws its own examples, and they share their weights.
"""

import argparse
import itertools
import json
import logging
from pathlib import Path

import numpy as np
import torch
from torch import distributed

from citycast.flows.models.analog.inputs import past_days_in, stack
from citycast.flows.models.analog.network import Network
from citycast.flows.models.analog.training_data import Example, TrainingCounts, loss
from citycast.learning.folders import SavedModel
from citycast.learning.loop import Plan, train
from citycast.learning.weights import load_weights, weights_of
from training.flows.analog_curriculum import Curriculum
from training.flows.analog_optimiser import Soap
from training.flows.analog_sources import RealSet, load

STEPS_AN_AVERAGE = 25
"""Processes average their weights only now and then, and so seldom wait for each other."""


class Check:
    """Pinball loss and MAE on fixed windows of unaltered sets, from 28 days and from 12 steps."""

    def __init__(self, sets: list[RealSet], origins: int = 24) -> None:
        self.cases: dict[str, list[Example]] = {}
        for real in sets:
            generator = np.random.default_rng(0)
            source = TrainingCounts.with_total(real.counts, real.first_day * 1440, real.calendar)
            day, steps = real.calendar.steps_a_day, real.counts.shape[2]
            whole = np.convolve(np.isfinite(source.counts[-1, 0]), np.ones(24), "same") == 24
            starts = generator.choice([s for s in np.flatnonzero(whole) if 14 * day < s < steps - 12], origins)
            for name, history in (("28 days", 28 * day), ("12 steps", 12))[: 1 + (day > 1)]:
                days = past_days_in(history, real.calendar)
                self.cases[f"{real.name} from {name}"] = [
                    source.example(
                        generator.permutation(len(real.counts))[:64], int(start), np.arange(12), days, history
                    )
                    for start in starts
                ]

    def scores(self, network: Network) -> dict[str, tuple[float, float, float]]:
        """Pinball loss, MAE and the coverage of the 80% interval."""
        scores = {}
        for name, examples in self.cases.items():
            outputs = network(stack([example.inputs for example in examples], torch.device("cpu")))
            truth = np.stack([example.truth for example in examples])
            known = np.isfinite(truth)
            low, middle, high = (q.numpy()[known].clip(0).round() for q in (outputs.q10, outputs.q50, outputs.q90))
            truth = truth[known]
            pinball = np.mean(
                [
                    np.maximum(s * (truth - q), (s - 1) * (truth - q))
                    for s, q in ((0.1, low), (0.5, middle), (0.9, high))
                ]
            )
            covered = ((low <= truth) & (truth <= high))[middle >= min(5, middle.max())].mean()
            scores[name] = float(pinball), float(np.abs(truth - middle).mean()), float(covered)
        return scores

    def loss(self, network: Network) -> float:
        return float(np.mean([np.log(pinball) for pinball, _, _ in self.scores(network).values()]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=18_000)
    parser.add_argument("--leave-out", nargs="*", default=[], metavar="CITY")
    parser.add_argument("--simulated-share", type=float, default=0.28)
    parser.add_argument("--learning-rate", type=float, default=2e-3)
    parser.add_argument("--start-from", type=Path, metavar="FOLDER", help="a model to go on training")
    parser.add_argument("--seed", type=int, default=0, help="give each further run another, for new batches")
    parser.add_argument("--sizes", type=json.loads, default={}, help="the network's widths, as JSON")
    options = parser.parse_args()
    is_shared = distributed.is_torchelastic_launched()
    if is_shared:
        distributed.init_process_group("gloo")
    rank = distributed.get_rank() if is_shared else 0
    logging.basicConfig(level=logging.WARNING if rank else logging.INFO, format="%(message)s")
    torch.set_flush_denormal(True)
    torch.manual_seed(0)

    sets = load(options.data)
    left_out = [real for real in sets if real.name.startswith(tuple(options.leave_out))]
    curriculum = Curriculum(
        [real for real in sets if not real.name.startswith(tuple(options.leave_out))], options.simulated_share
    )
    check = Check(left_out or [real for real in sets if real.weight >= 2])
    network = Network(**options.sizes)
    if options.start_from:
        load_weights(network, SavedModel.read(options.start_from, "flows").arrays)

    steps = itertools.count()

    def batch_loss(generator: np.random.Generator) -> torch.Tensor:
        if is_shared and next(steps) % STEPS_AN_AVERAGE == 0:
            for weight in network.parameters():
                distributed.all_reduce(weight.data.div_(distributed.get_world_size()))
        *long, short = (loss(network, batch) for batch in curriculum.batches(generator))
        return sum(long) + 0.6 * short

    plan = Plan(
        max_steps=options.steps,
        learning_rate=options.learning_rate,
        weight_decay=0.05,
        validate_every=2000,
        seed=1000 * rank + options.seed,
        bfloat16=True,
        patience=10**6,
        checkpoint=options.output.with_suffix(f".{rank}.checkpoint"),
    )
    outcome = train(network, batch_loss, lambda: check.loss(network), plan, Soap)
    if rank:
        return
    SavedModel("flows", "analog", {"sizes": options.sizes}, weights_of(network, half=True)).write(options.output)
    print(f"{outcome.steps} steps in {outcome.seconds / 60:.1f} minutes; mean log pinball loss {outcome.best_loss:.4f}")
    with torch.no_grad():
        for name, (pinball, mae, coverage) in check.scores(network).items():
            print(f"{name:40} pinball {pinball:8.3f}  MAE {mae:8.3f}  coverage {coverage:.2f}")


if __name__ == "__main__":
    main()
