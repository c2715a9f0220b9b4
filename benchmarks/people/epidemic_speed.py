"""The size of MSTDP's experiment: 1,126 zones, 4.5 million residents, 336 half-hours and 100 runs.

    python -m benchmarks.people.epidemic_speed

The movements are a simulated week of 16,151 people. `people.epidemic` is timed from timelines to its result, and the
plain NumPy version of the tests from each person's zone in each slot. Times are processor seconds,
so threads gain nothing.
"""

import argparse
import time

import numpy as np
import polars as pl
import shapely

from citycast import people, simulate
from citycast.people.analysis.zoning import Zoning
from citycast.report.text import aligned
from citycast.space.zones import zones_from
from tests.people.epidemics.plain_seir import plain_seir

PEOPLE, ZONES, RESIDENTS, SEED_CASES, RUNS = 16_151, 1126, 4_500_000, 1000, 100


def tracts(stays):
    """Around some people's homes, so that they are small where the city is dense."""
    homes = stays.filter(activity="home").unique("person", maintain_order=True).head(ZONES)
    shapes = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(homes.select("lon", "lat").to_numpy())))
    return zones_from(pl.DataFrame({"geometry": shapely.to_wkb(shapes).tolist()}))


def zones_by_slot(timelines, zones):
    """[person, step] and [person] keys of where each is, and lives."""
    zoning, everyone = Zoning(timelines, zones), np.arange(len(timelines.people))
    where = zoning.numbers(everyone.repeat(timelines.cells[0].size), timelines.cells.ravel())
    homes = zoning.homes(everyone)
    return zoning.keys[where].reshape(len(everyone), -1), zoning.keys[homes]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mixing", nargs="+", default=["residents", "moves"])
    stays = simulate.city(people=PEOPLE, days=7).stays
    timelines, zones = people.timelines(stays, cell_m=250, slot_minutes=30), tracts(stays)
    where, homes = zones_by_slot(timelines, zones)
    residents = np.rint(np.bincount(homes, minlength=ZONES) * RESIDENTS / PEOPLE).astype(int)
    seeded = np.random.default_rng(0).multinomial(SEED_CASES, residents / residents.sum())
    rows = [["mixing", "citycast (s)", "plain NumPy (s)", "times as fast", "infectious at the end", "plain NumPy's"]]
    for mixing in parser.parse_args().mixing:
        people.epidemic(timelines.at_most(20), zones, population=RESIDENTS, mixing=mixing, runs=1)
        began = time.process_time()
        ours = people.epidemic(timelines, zones, population=RESIDENTS, mixing=mixing, runs=RUNS).totals["baseline"]
        between = time.process_time()
        options = {"slots": 48, "moves": mixing == "moves", "runs": RUNS, "generator": np.random.default_rng(0)}
        plain = np.stack([state.sum(1) for state in plain_seir(where, homes, residents, seeded, **options)], 1)
        mine, theirs = between - began, time.process_time() - between
        ends = (f"{totals[:, -1, 2].mean():.0f}" for totals in (ours, plain))
        rows.append([mixing, f"{mine:.2f}", f"{theirs:.1f}", f"{theirs / mine:.1f}", *ends])
    print(aligned(rows))


if __name__ == "__main__":
    main()
