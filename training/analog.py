"""Train the weights of `analog`, the default area model.

    python training/analog.py DATA -o trial --steps 2000 --learning-rate 3e-3 --leave-out chicago beijing montevideo
    python training/analog.py DATA -o src/citycast/flows/models/analog/weights --start-from trial --seed 1

DATA has a folder for each set named in analog_sources.py. With --leave-out, those cities are not trained on, and their
errors are printed: that is how settings are chosen. Without it all are trained on, and the errors only track progress.
"""

import argparse
import json
import logging
from pathlib import Path

import numpy as np
import torch
from analog_optimiser import Soap
from analog_sources import RealSet, draw_source, load

from citycast.flows.models.analog.inputs import PAST_DAYS, past_days_in, stack
from citycast.flows.models.analog.lessons import Lesson, Source, draw_ahead, loss
from citycast.flows.models.analog.network import Network
from citycast.learning.folders import SavedModel
from citycast.learning.loop import Plan, train
from citycast.learning.weights import load_weights, weights_of

AREAS_A_LESSON = 14
SOURCES_KEPT = 40
LESSONS_A_SOURCE = 40


class Curriculum:
    """Batches of lessons. Making a source costs far more than a lesson, so each is kept for a while."""

    def __init__(self, sets: list[RealSet], simulated_share: float) -> None:
        self.sets, self.simulated_share = sets, simulated_share
        self.kept: dict[tuple[int, bool, int], Source] = {}

    def batches(self, generator: np.random.Generator) -> list[list[Lesson]]:
        """Lessons in one batch share a shape: two batches with weeks of history, and one with under a day."""
        usual = [self._batch(generator, 8, 1, False, 28), self._batch(generator, 4, 2, False, 28)]
        features = int(generator.integers(1, 3))
        kind = generator.random()
        if kind < 0.25:
            usual[features - 1] = self._batch(
                generator, 8 // features, features, False, int(generator.choice([3, 8, 15, PAST_DAYS]))
            )
        elif kind < 0.5:
            usual[features - 1] = self._batch(
                generator, 8 // features, features, True, int(generator.choice([7, 28, PAST_DAYS, PAST_DAYS]))
            )
        return [*usual, self._batch(generator, 8 // features, features, False, 1, areas=AREAS_A_LESSON * 2 // 3)]

    def _batch(
        self,
        generator: np.random.Generator,
        size: int,
        features: int,
        daily: bool,
        past_days: int,
        areas: int = AREAS_A_LESSON,
    ) -> list[Lesson]:
        # Now and then a user has a single counter, or a few.
        areas = areas if generator.random() < 0.92 else int(generator.integers(1, 5))
        return [self._lesson(generator, features, daily, past_days, areas) for _ in range(size)]

    def _lesson(self, generator: np.random.Generator, features: int, daily: bool, past_days: int, areas: int) -> Lesson:
        while True:
            source = self._source(generator, features, daily)
            day, steps = source.calendar.steps_a_day, source.counts.shape[2]
            if past_days == 1:
                history = 12 if generator.random() < 0.7 else int(generator.integers(2, max(day, 13)))
            elif daily and past_days == PAST_DAYS:
                history = int(generator.integers(PAST_DAYS, 450))
            else:
                history = (
                    past_days * day if generator.random() < 0.6 else int(generator.uniform(0.4, 1) * past_days * day)
                )
            horizon = generator.choice(
                [12, 28] if daily else [12, day, 7 * day], p=[0.5, 0.5] if daily else [0.66, 0.19, 0.15]
            )
            ahead = draw_ahead(generator, int(horizon))
            latest = steps - int(ahead.max()) - 1
            origin = int(generator.integers(min(history, latest // 2), latest + 1))
            if not daily and horizon > 12 and generator.random() < 0.4:
                origin = max(origin // day, 1) * day
            chosen = generator.choice(len(source.counts) - 1, areas, replace=len(source.counts) <= areas)
            if np.isnan(source.counts[-1, 0, origin + ahead]).mean() > 0.7:
                continue
            if areas < 5:
                source = Source.with_total(source.counts[chosen], source.first_moment, source.calendar)
                chosen = np.arange(areas)
            return source.lesson(chosen, origin, ahead, past_days, history)

    def _source(self, generator: np.random.Generator, features: int, daily: bool) -> Source:
        key = features, daily, int(generator.integers(SOURCES_KEPT))
        if key not in self.kept or generator.random() < 1 / LESSONS_A_SOURCE:
            self.kept[key] = draw_source(
                generator, self.sets, features=features, daily=daily, simulated_share=self.simulated_share
            )
        return self.kept[key]


class Check:
    """Pinball loss and MAE on fixed windows of unaltered sets, from 28 days and from 12 steps."""

    def __init__(self, sets: list[RealSet], origins: int = 24) -> None:
        self.cases: dict[str, list[Lesson]] = {}
        for real in sets:
            generator = np.random.default_rng(0)
            source = Source.with_total(real.counts, real.first_day * 1440, real.calendar)
            day, steps = real.calendar.steps_a_day, real.counts.shape[2]
            whole = np.convolve(np.isfinite(source.counts[-1, 0]), np.ones(24), "same") == 24
            starts = generator.choice([s for s in np.flatnonzero(whole) if 14 * day < s < steps - 12], origins)
            for name, history in (("28 days", 28 * day), ("12 steps", 12))[: 1 + (day > 1)]:
                days = past_days_in(history, real.calendar)
                self.cases[f"{real.name} from {name}"] = [
                    source.lesson(
                        generator.permutation(len(real.counts))[:64], int(start), np.arange(12), days, history
                    )
                    for start in starts
                ]

    def scores(self, network: Network) -> dict[str, tuple[float, float, float]]:
        """Pinball loss, MAE and the coverage of the 80% interval."""
        scores = {}
        for name, lessons in self.cases.items():
            outputs = network(stack([lesson[0] for lesson in lessons], torch.device("cpu")))
            truth = np.stack([lesson[1] for lesson in lessons])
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
    parser.add_argument("--minutes", type=float, help="a limit, beside that of the steps")
    parser.add_argument("--steps", type=int, default=10_500)
    parser.add_argument("--leave-out", nargs="*", default=[], metavar="CITY")
    parser.add_argument("--simulated-share", type=float, default=0.35)
    parser.add_argument("--learning-rate", type=float, default=2e-3)
    parser.add_argument("--start-from", type=Path, metavar="FOLDER", help="a model to go on training")
    parser.add_argument("--seed", type=int, default=0, help="give each further run another, for new batches")
    parser.add_argument("--sizes", type=json.loads, default={}, help="the network's widths, as JSON")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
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

    def batch_loss(generator: np.random.Generator) -> torch.Tensor:
        *long, short = (loss(network, batch) for batch in curriculum.batches(generator))
        return sum(long) + 0.6 * short

    plan = Plan(
        max_steps=options.steps,
        max_minutes=options.minutes,
        learning_rate=options.learning_rate,
        weight_decay=0.05,
        validate_every=2000,
        seed=options.seed,
        patience=10**6,
        checkpoint=options.output.with_suffix(".checkpoint"),
    )
    outcome = train(network, batch_loss, lambda: check.loss(network), plan, Soap)
    SavedModel("flows", "analog", {"sizes": options.sizes}, weights_of(network, half=True)).write(options.output)
    print(f"{outcome.steps} steps in {outcome.seconds / 60:.1f} minutes; mean log pinball loss {outcome.best_loss:.4f}")
    with torch.no_grad():
        for name, (pinball, mae, coverage) in check.scores(network).items():
            print(f"{name:40} pinball {pinball:8.3f}  MAE {mae:8.3f}  coverage {coverage:.2f}")


if __name__ == "__main__":
    main()
