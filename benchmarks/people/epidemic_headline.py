"""MSTDP's sections V-C and V-F on any records: flows, motifs and epidemics from a forecast of the last week.

    python -m benchmarks.people.epidemic_headline RECORDS --kept FOLDER/mstdp FOLDER/htaed

RECORDS is a file, or `simulated`. The kept models are those of `benchmarks.people.tables`; `routine` and `habit` are
fitted here, on the same days. As in the paper, 4.5 million residents move by transition matrices, 1,000 of them start
infectious all over the city, and each of 100 runs is compared with one on the true week that has its own chance.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.people.sets import read_timelines, records_parser
from benchmarks.people.tables import load_kept
from citycast import people, simulate
from citycast.people.analysis.motif_shapes import STANDARD_WALKS
from citycast.people.analysis.panel import Panel
from citycast.people.analysis.patterns import MotifCount
from citycast.people.analysis.zoning import Zoning
from citycast.people.scoring.city_metrics import CityScorer
from citycast.people.scoring.evaluation import FITTED_SHARE, run_trial
from citycast.report.text import aligned

RESIDENTS, SEED_CASES, TOP_MOTIFS = 4_500_000, 1000, 5
SCORES = ("CellR2", "CellCPC", "ZoneR2", "ZoneCPC", "Motifs")


@dataclass
class Drawn:
    """A prediction whose futures are already there."""

    futures: list

    def sample(self, seed):
        return self.futures[seed]


def motif_shares(timelines, futures, counted):
    count = MotifCount(Panel.of(timelines, timelines.first_day, counted, futures))
    count.panel.count([count])
    return count.table()


def outbreaks(subject, zones, census, seed, samples=1):
    """One seeded all over the city, and one in its most populous zone."""
    everywhere = np.random.default_rng(0).multinomial(SEED_CASES, census["population"] / census["population"].sum())
    seedings = dict(zip(census["area"], everywhere, strict=True)), {census["area"][0]: SEED_CASES}
    options = {"population": census, "mixing": "moves", "seed": seed, "samples": samples}
    return [people.epidemic(subject, zones, seed_cases=cases, **options) for cases in seedings]


def epidemic_errors(guess, truth):
    ends = [
        one.by_zone.filter(pl.col("day") == pl.col("day").max()).select("area", "cases") for one in (guess[1], truth[1])
    ]
    ours, theirs = ends[0].join(ends[1], on="area", how="full", coalesce=True).drop("area").fill_null(0)
    misplaced = (ours - theirs).abs().sum() / (ours + theirs).sum()
    return [*(f"{error:.1f}" for error in guess[0].errors(truth[0]).values()), f"{misplaced:.1%}"]


def main():
    parser = records_parser(__doc__)
    parser.add_argument("--kept", nargs="*", type=Path, default=[])
    parser.add_argument("--zones", default="2km")
    arguments = parser.parse_args()
    if arguments.records == "simulated":
        arguments.records = simulate.city().pings
    timelines = read_timelines(arguments)
    training, origin = timelines.before(int(timelines.covered_days * FITTED_SHARE)), timelines.covered_days - 7
    timelines = timelines.take(timelines.seen_before(origin))
    past, week = timelines.before(origin), np.s_[:, origin : origin + 7]
    seen = {"cells": timelines.cells[week], "observed": timelines.observed[week], "covered_days": 7, "cut_off": None}
    true_week = replace(timelines, first_day=timelines.date_of(origin), **seen)
    zoning = Zoning(past, arguments.zones)
    homes = zoning.homes(np.arange(len(past.people)))
    census = (
        zoning.zones.ids(zoning.keys[homes]).value_counts(name="population").sort("population", "area", descending=True)
    )
    census = census.with_columns(pl.col("population") * RESIDENTS / len(homes))

    truth = outbreaks(true_week, zoning.zones, census, 0)
    top = motif_shares(past, [true_week.cells], true_week.whole).head(TOP_MOTIFS)
    walks = [STANDARD_WALKS[n - 1] if n else motif for motif, n in top.select("motif", "number").rows()]
    floor = epidemic_errors(outbreaks(true_week, zoning.zones, census, 1), truth)
    rows = [["", "MAE, active", "MAE, cumulative", "misplaced", *SCORES, *walks]]
    rows.append(["truth against truth", *floor, *[""] * len(SCORES), *(f"{share:.1%}" for share in top["share"])])
    models = {folder.name: load_kept(folder) for folder in arguments.kept}
    for name, model in (models | {name: people.fit(training, model=name) for name in ("routine", "habit")}).items():
        trial = run_trial(timelines, model, [origin], 7)
        scores = pl.DataFrame(CityScorer(past, zoning.zones).rows(trial.best, trial.samples))
        for future, pairs in (("best", [trial.best]), ("sample", trial.samples)):
            futures = [pair.guess for pair in pairs]
            forecast = people.Forecast(past, 7, Drawn(futures), np.ones((len(past.people), 7), np.float32))
            errors = epidemic_errors(outbreaks(forecast, zoning.zones, census, 1, len(futures)), truth)
            found = dict(scores.filter(future=future).select("metric", "value").rows())
            shares = dict(motif_shares(past, futures, true_week.whole).select("motif", "share").rows())
            cells = [*(f"{found[score]:.3f}" for score in SCORES), *(f"{shares.get(m, 0):.1%}" for m in top["motif"])]
            rows.append([f"{name}, {future}", *errors, *cells])
    print(aligned(rows))


if __name__ == "__main__":
    main()
