"""The two kinds of mixing beside an epidemic simulated person by person.

    python -m benchmarks.people.epidemic_agents RECORDS --copies 200

RECORDS is a file, or `simulated` for a city of 20,000. Each person, or each of their copies, lives the first 21 days
of their timeline, at home on days when they were not seen, and is exposed by those in the same zone in the same slot.
The first cases all live in one zone, the one with the median resident.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from benchmarks.people.epidemic_speed import zones_by_slot
from benchmarks.people.sets import read_timelines, records_parser
from citycast import people, simulate
from citycast.people.epidemics.simulation import ILLUSTRATIVE
from citycast.report.text import aligned
from citycast.space.zones import zones_from

DAYS, SEED_CASES, RUNS = 21, 20, 40
SHOWN_DAYS = (7, 14, 21)


def person_by_person(where, seeded, zones, slots, generator):
    """[day, zone] the infectious at each day's end, and the cases by then. `where` is [step, person]."""
    transmission = ILLUSTRATIVE["r0"] / ILLUSTRATIVE["infectious_days"] / slots
    latent, lasting = (
        generator.geometric(1 / ILLUSTRATIVE[d] / slots, where.shape[1]) for d in ("latent_days", "infectious_days")
    )
    onset, resistance = np.full(where.shape[1], np.inf), generator.exponential(size=where.shape[1])
    onset[seeded], infectious, cases = 0, [], []
    for step, zone in enumerate(where):
        is_infectious = (onset <= step) & (step < onset + lasting)
        share = np.bincount(zone[is_infectious], minlength=zones) / np.maximum(np.bincount(zone, minlength=zones), 1)
        resistance += np.log1p(-transmission * share)[zone]
        exposed = np.flatnonzero((resistance < 0) & (onset == np.inf))
        onset[exposed] = step + 1 + latent[exposed]
        if not (step + 1) % slots:
            is_infectious = (onset <= step + 1) & (step + 1 < onset + lasting)
            infectious.append(np.bincount(where[(step + 1) % len(where)][is_infectious], minlength=zones))
            cases.append((onset <= step + 1).sum() - len(seeded))
    return infectious, cases


def main():
    parser = records_parser(__doc__)
    parser.add_argument("--zones", default="2km")
    parser.add_argument("--copies", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.records == "simulated":
        arguments.records = simulate.city(people=20_000, days=DAYS).stays
    timelines = read_timelines(arguments).before(DAYS)
    timelines = timelines.take(timelines.observed[:, : timelines.covered_days][:, -14:].any((1, 2)))
    timelines = replace(
        timelines, cells=np.where(timelines.whole[..., None], timelines.cells, timelines.homes[:, None, None])
    )
    zones = zones_from(arguments.zones, geographic=timelines.grid.geographic)
    where, homes = zones_by_slot(timelines, zones)
    keys = np.union1d(where, homes)
    where, homes = (np.searchsorted(keys, places).repeat(arguments.copies, 0) for places in (where, homes))
    first = homes[np.argsort(np.bincount(homes)[homes], kind="stable")[len(homes) // 2]]
    generator, where = np.random.default_rng(0), np.ascontiguousarray(where.T)

    def agents():
        seeds = (generator.choice(np.flatnonzero(homes == first), SEED_CASES, replace=False) for _ in range(RUNS))
        runs = [person_by_person(where, seeded, len(keys), timelines.slots, generator) for seeded in seeds]
        return [np.mean(part, 0) for part in zip(*runs, strict=True)]

    def model(mixing):
        options = {"population": len(homes), "seed_cases": {zones.ids(keys)[int(first)]: SEED_CASES}, "mixing": mixing}
        rows = people.epidemic(timelines, zones, **options, runs=10 * RUNS).by_zone
        cases = rows.group_by("day", maintain_order=True).agg(pl.col("cases").sum())["cases"]
        return rows["infectious"].to_numpy().reshape(DAYS, len(keys)), cases.to_numpy()

    truth = agents()
    results = {
        "person by person": truth,
        "the same again": agents(),
        "residents": model("residents"),
        "moves": model("moves"),
    }
    rows = [["", *(f"{what}, day {day}" for what in ("cases", "misplaced") for day in SHOWN_DAYS)]]
    for name, (infectious, cases) in results.items():
        misplaced = np.abs(infectious - truth[0]).sum(1) / (infectious + truth[0]).sum(1)
        rows.append(
            [name, *(f"{cases[d - 1]:,.0f}" for d in SHOWN_DAYS), *(f"{misplaced[d - 1]:.1%}" for d in SHOWN_DAYS)]
        )
    print(f"{len(homes):,} people in {len(keys)} zones\n{aligned(rows)}")


if __name__ == "__main__":
    main()
