"""Thin records, and see how near the counted trips times `missed_trips`' factor come to the trips before thinning.

With no file, the records are the simulator's, and the truth is its stays on the same grid, and all of its own trips.
With a file, the first 70% of its days are thinned, and set against their unthinned count times its own factor.
Trips are by day on which a person was seen.
"""

import argparse
import logging
import time
from datetime import timedelta

import numpy as np
import polars as pl

from citycast import people, simulate
from citycast.messages import log
from citycast.people.analysis.missed_trips import missed_trips
from citycast.people.scoring.evaluation import FITTED_SHARE
from citycast.report.text import aligned

RATE_SPREAD = 0.8
DAY = pl.col("time").dt.date()


def thinned(records, per_day, shares, generator):
    """About `per_day` records a day, times each person's share, at the hours when their phone reports anyway."""
    own_rate = records.select(pl.len().over("person") / DAY.n_unique().over("person")).to_series().to_numpy()
    person = records["person"].rank("dense").to_numpy() - 1
    return records.filter(generator.random(len(records)) < per_day * shares[person] / shares.mean() / own_rate)


def on_the_clock(records, per_day):
    """Only every few hours, so that no two records are close together."""
    step = 24 // per_day
    return records.filter(pl.col("time").dt.hour() % step == pl.col("person").rank("dense") % step)


def thinnings(records, rates, generator, trips_by_person=None):
    count = records["person"].n_unique()
    shares = {"alike": np.ones(count), "rates differ": generator.lognormal(0, RATE_SPREAD, count)}
    if trips_by_person is not None:
        shares["travellers seen more"] = trips_by_person**2
    yield "unthinned", records
    for per_day in rates:
        for name, share in shares.items():
            yield f"{per_day} a day, {name}", thinned(records, per_day, share, generator)
        yield f"every {24 // per_day} hours", on_the_clock(records, per_day)


def row(name, timelines, truths):
    began = time.perf_counter()
    missed = missed_trips(timelines)
    seconds = time.perf_counter() - began
    counted = missed.counted_per_day
    figures = [f"{missed.slots_per_day:.1f}", f"{counted:.2f}", f"{missed.factor:.2f}"]
    figures += [f"{missed.low:.2f} to {missed.high:.2f}", missed.basis, f"{counted / truths[0]:.2f}"]
    return [name, *figures, *(f"{counted * missed.factor / truth:.2f}" for truth in truths), f"{seconds:.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", nargs="?", help="a Parquet file with `person`, `time` and a position")
    parser.add_argument("--cell-m", type=float, default=1000)
    parser.add_argument("--slot-minutes", type=int, default=60)
    parser.add_argument("--per-day", type=int, nargs="+", default=[8, 4, 2])
    parser.add_argument("--share-of-days", type=float, default=FITTED_SHARE)
    parser.add_argument("--people", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    log.setLevel(logging.ERROR)

    def gridded(records):
        return people.timelines(records, cell_m=arguments.cell_m, slot_minutes=arguments.slot_minutes)

    if arguments.records:
        table = pl.scan_parquet(arguments.records)
        first, last = table.select(first=DAY.min(), last=DAY.max()).collect().row(0)
        days = int(((last - first).days + 1) * arguments.share_of_days)
        records = table.filter(first + timedelta(days) > DAY).sort("person", "time").collect()
        whole, trips_by_person = missed_trips(gridded(records)), None
        truths = {"unthinned": whole.counted_per_day * whole.factor}
    else:
        days = 28
        city = simulate.city(people=arguments.people, days=days, seed=arguments.seed)
        records, trips_by_person = city.pings, city.stays.group_by("person").len().sort("person")["len"].to_numpy()
        on_grid = missed_trips(gridded(city.stays)).counted_per_day
        truths = {"true on grid": on_grid, "all true": len(city.trips) / arguments.people / days}

    header = ["records", "slots a day", "trips a day", "factor", "80% range", "basis", "before"]
    header += [*(f"after / {name} ({trips:.2f})" for name, trips in truths.items()), "seconds"]
    cases = thinnings(records, arguments.per_day, np.random.default_rng(arguments.seed), trips_by_person)
    print(aligned([header, *(row(name, gridded(some), list(truths.values())) for name, some in cases)]))


if __name__ == "__main__":
    main()
