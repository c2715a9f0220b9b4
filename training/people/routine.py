"""Rebuild the starting weights of `routine`.

    python -m training.people.routine DATA_FOLDER

The folder holds `yjmob_32_days.csv` and `yjmob_short_histories.parquet` (samples of YJMob100K in its own layout), and
`studentlife_pings.parquet`, `mibici_riders.parquet` and `foursquare_new_york.parquet` (an id, time, lat, lon). Only the
first 70% of each panel's days are learned from, and of the riders only the first 10 weeks. `--days-share` lowers both
in proportion, to leave days for choosing settings.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import torch

from citycast import people, simulate
from citycast.learning.device import best_device
from citycast.learning.folders import SavedModel
from citycast.learning.loop import Plan, train
from citycast.learning.weights import weights_of
from citycast.people.models.routine.model import SHIPPED
from citycast.people.models.routine.network import Network
from citycast.people.models.routine.training_data import PersonDays

PANEL_DAYS = {"yjmob": 32, "studentlife": 61, "foursquare": 319}
DAYS_SHARE, RIDERS_WEEKS = 0.7, 10
SLOTS_PER_SOURCE = 576
SOURCES_PER_STEP = 3


def thinned(timelines, share, generator):
    kept = generator.random(timelines.observed.shape) < share
    return replace(timelines, observed=timelines.observed & kept).refilled()


def first_days(path, days):
    records = pl.read_parquet(path)
    return records.filter(pl.col("time") < pl.col("time").min().dt.truncate("1d") + pl.duration(days=days))


def sources(folder, days_share):
    """(weight, timelines) on several grids, shifted so that the cells' edges fall in different places."""
    generator = np.random.default_rng(0)
    days = {name: int(count * days_share) for name, count in PANEL_DAYS.items()}
    panel, short = pl.read_csv(folder / "yjmob_32_days.csv"), pl.read_parquet(folder / "yjmob_short_histories.parquet")
    grids = [(1000, 60, 0, 0), (1000, 60, 1, 1), (1000, 60, 0, 1), (500, 30, 0, 0), (1000, 30, 1, 0), (2000, 120, 0, 0)]
    for cell_m, slot_minutes, east, north in grids:
        shift = [pl.col("x") + east, pl.col("y") + north]
        # Each short history stops in mid-day, which would pass for a day spent standing still.
        whole_days = short.filter(pl.col("d") < pl.col("d").max().over("uid"))
        for weight, rows in ((6, panel.filter(pl.col("d") < days["yjmob"])), (2, whole_days)):
            yield weight, people.timelines(rows.with_columns(shift), cell_m=cell_m, slot_minutes=slot_minutes)

    pings = pl.read_parquet(folder / "studentlife_pings.parquet")
    for cell_m, slot_minutes in [(250, 30), (240, 30), (260, 30), (200, 60), (100, 15), (500, 60), (1000, 60)]:
        students = people.timelines(pings, cell_m=cell_m, slot_minutes=slot_minutes).before(days["studentlife"])
        yield 3.5, students
        yield 0.7, thinned(students, generator.uniform(0.1, 0.6), generator)

    riders = first_days(folder / "mibici_riders.parquet", 7 * round(RIDERS_WEEKS * days_share / DAYS_SHARE))
    check_ins = first_days(folder / "foursquare_new_york.parquet", days["foursquare"])
    for cell_m, slot_minutes in [(250, 30), (500, 60), (1000, 60)]:
        for weight, records in ((3.9, riders), (2.6, check_ins)):
            yield weight, people.timelines(records, cell_m=cell_m, slot_minutes=slot_minutes)

    # From March to May, for the holidays. Day visitors would teach nothing, since they have no history.
    first_day = simulate.days.FIRST_DAY.replace(month=3, day=11)
    cities = [(1000, 60, 0.03), (250, 30, -0.04), (500, 15, 0), (3000, 60, 0.06)]
    for seed, (cell_m, slot_minutes, trend) in enumerate(cities, 100):
        city = simulate.city(
            people=300, days=84, seed=seed, first_day=first_day, movers=0.25, trend=trend, rainy_days=0.25
        )
        simulated = people.timelines(city.pings, cell_m=cell_m, slot_minutes=slot_minutes)
        yield 2, simulated
        yield 0.7, thinned(simulated, generator.uniform(0.1, 0.5), generator)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=SHIPPED)
    parser.add_argument("--days-share", type=float, default=DAYS_SHARE)
    parser.add_argument("--steps", type=int, default=9000)
    arguments = parser.parse_args()
    weights, sets = zip(*sources(arguments.data, arguments.days_share), strict=True)
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    examples, shares = (
        [PersonDays(timelines, 0, timelines.days) for timelines in sets],
        np.divide(weights, sum(weights)),
    )
    torch.manual_seed(0)
    network = Network().to(best_device())

    def loss(generator, count=SOURCES_PER_STEP):
        drawn = generator.choice(len(examples), count, p=shares)
        return sum(examples[source].loss(network, generator, SLOTS_PER_SOURCE) for source in drawn) / count

    # The number of steps was chosen on later days, so every day given is learned from and the check only reports.
    plan = Plan(max_steps=arguments.steps, learning_rate=6e-3, weight_decay=0.05, validate_every=arguments.steps // 4)
    print(train(network, loss, lambda: loss(np.random.default_rng(0), 60), plan))
    SavedModel("people", "routine", {}, weights_of(network, half=True)).write(arguments.out)


if __name__ == "__main__":
    main()
