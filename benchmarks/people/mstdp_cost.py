"""What a preset of MSTDP costs on the simulated city: processor time and peak memory, to fit and to forecast.

    python -m benchmarks.people.mstdp_cost --preset paper

It trains for a few steps and forecasts for some of the people, and says which figures are scaled up from those.
"""

import argparse
import resource
import sys
import time
from unittest import mock

import numpy as np

from citycast import people, simulate
from citycast.people.models.mstdp.network import Network
from citycast.people.models.mstdp.settings import PRESETS
from citycast.people.models.mstdp.windows import WEEK, DayCorpus


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def fitted_and_timed(timelines, preset, steps):
    """The model, and the seconds of a training step without validation: from one step's start to the next's."""
    starts, loss = [], Network.loss

    def timed_loss(network, *arguments):
        starts.extend([time.process_time()] * network.training)
        return loss(network, *arguments)

    with mock.patch.object(Network, "loss", timed_loss):
        model = people.fit(timelines, model="mstdp", preset=preset, max_steps=steps)
    return model, np.median(np.diff(starts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", choices=PRESETS, default="paper")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--people", type=int, default=200, help="to forecast")
    arguments = parser.parse_args()
    timelines = people.timelines(simulate.city().pings)
    model, step = fitted_and_timed(timelines, arguments.preset, arguments.steps)
    settings, epoch = model.settings, DayCorpus.of(timelines).epoch_steps(model.settings.batch_windows)
    weights = sum(parameter.numel() for parameter in model.fitted.network.parameters())
    print(f"{timelines}\n{arguments.preset}: {weights / 1e6:.1f} M weights. Times are processor seconds.")
    print(
        f"Fit: {step:.3f} s a step over {arguments.steps} steps; scaled to an epoch of {epoch}, {step * epoch:,.0f} s."
    )
    print(f"Peak memory after fitting: {peak_gigabytes():.2f} GB", flush=True)

    some, began = timelines.at_most(arguments.people), time.process_time()
    week = people.forecast(some, days=WEEK, model=model).prediction.future(None)
    seconds, stays = time.process_time() - began, 1 + (week[..., 1:] != week[..., :-1]).sum(2).mean()
    everyone = seconds * len(timelines.people) / len(some.people)
    print(f"A greedy week: {seconds:.1f} s for {len(some.people):,} people, at {stays:.1f} stays a day.")
    print(f"Scaled to everyone, {everyone:,.0f} s; best() adds {settings.draws} drawn weeks for its probabilities.")
    print(f"Peak memory after forecasting: {peak_gigabytes():.2f} GB")


if __name__ == "__main__":
    main()
