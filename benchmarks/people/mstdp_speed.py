"""MSTDP's throughput on a CPU in training and forecasting, against its plain form on the same weights and windows.

    python -m benchmarks.people.mstdp_speed RECORDS --model FOLDER

RECORDS is a file, or `simulated` for the simulated city. FOLDER is an MSTDP fitted on them: an untrained one seldom
ends its chains, which would flatter the fast form. Without it, training alone is timed, on a new network of `--preset`.
"""

import time

import numpy as np
import torch

from benchmarks.people import mstdp_plain
from benchmarks.people.sets import read_timelines, records_parser
from citycast import people, simulate
from citycast.people.models.mstdp.graph import Graph
from citycast.people.models.mstdp.model import RUN_DAYS
from citycast.people.models.mstdp.network import Network
from citycast.people.models.mstdp.rollout import PEOPLE_AT_ONCE, roll_out
from citycast.people.models.mstdp.settings import PRESETS
from citycast.people.models.mstdp.windows import WEEK, DayCorpus, latest_weeks
from citycast.people.scoring.evaluation import FITTED_SHARE
from citycast.report.text import aligned
from citycast.rng import day_keys


def compare(job, count, fast, plain, repeats):
    """The median seconds of each, taking turns, after one run of the fast form to warm up."""
    fast()
    seconds = np.zeros((repeats, 2))
    for repeat, form in np.ndindex(seconds.shape):
        began = time.perf_counter()
        (fast, plain)[form]()
        seconds[repeat, form] = time.perf_counter() - began
    fast_rate, plain_rate = count / np.median(seconds, 0)
    return [job, f"{fast_rate:,.0f}", f"{plain_rate:,.0f}", f"{fast_rate / plain_rate:.1f}"]


def training_row(settings, corpus, steps, repeats):
    network = Network(settings, Graph.of(corpus.training_tokens, corpus.vocabulary))
    optimiser = torch.optim.AdamW(network.parameters(), settings.learning_rate / 100, fused=True)
    runs, generator = corpus.runs(RUN_DAYS), np.random.default_rng(0)
    batches = [corpus.batch(runs, network.settings.batch_windows, generator) for _ in range(steps)]

    def run(loss):
        for batch in batches:
            optimiser.zero_grad()
            loss(batch.weeks, batch.targets).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()

    return compare(
        "training, windows",
        sum(len(batch.day) for batch in batches),
        lambda: run(lambda weeks, targets: network.loss(network.places(), weeks, targets)),
        lambda: run(lambda weeks, targets: mstdp_plain.loss(network, weeks, targets)),
        repeats,
    )


def forecast_rows(fitted, past, repeats):
    weeks, network = fitted.vocabulary.tokens(latest_weeks(past)), fitted.network.cpu()
    places = fitted.places.cpu()
    for job, keys in (("greedy", None), ("sampled", day_keys(past.keys, 0, 0, WEEK))):
        yield compare(
            f"a {job} week, person-days",
            WEEK * len(weeks),
            lambda keys=keys: roll_out(network, places, weeks, WEEK, [keys]),
            lambda keys=keys: mstdp_plain.roll_out(network, weeks, WEEK, keys),
            repeats,
        )


def main():
    parser = records_parser(__doc__)
    parser.add_argument("--model", help="a folder, fitted on the first 70%% of the days")
    parser.add_argument("--preset", choices=PRESETS, default="small")
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1, help="the small preset gives each batch one")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    if arguments.records == "simulated":
        arguments.records = simulate.city().pings
    timelines = read_timelines(arguments)
    past = timelines.before(int(timelines.covered_days * FITTED_SHARE))
    model = people.load(arguments.model) if arguments.model else None
    settings = model.settings if model else PRESETS[arguments.preset]
    rows = [["per second", "fast", "plain", "ratio"]]
    rows.append(training_row(settings, DayCorpus.of(past), arguments.steps, arguments.repeats))
    if model:
        sample = past.take(past.seen_before(past.days)).at_most(PEOPLE_AT_ONCE)
        rows += forecast_rows(model.fitted, sample, arguments.repeats)
    print(f"{timelines}, {torch.get_num_threads()} threads\n{aligned(rows)}")


if __name__ == "__main__":
    main()
