"""UrbanGPT's two tables, 12 steps from 12: zero-shot, and supervised.

    python -m benchmarks.flows.tables SETS [SETS ...] --no-context FOLDER

Each of SETS is a folder of sets; a set is a folder with counts.parquet and areas.csv, named as in PANELS. FOLDER is a
model from `training/flows/urbangpt.py --option context=false`. Times are processor time, so run it on one thread.
"""

import argparse
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.flows.baselines import BASELINES
from citycast import flows
from citycast.flows.forecasting import Origin
from citycast.flows.models import CATALOGUE
from citycast.flows.models.urbangpt.windows import STEPS
from citycast.flows.scoring.evaluation import rolling_origins
from citycast.flows.scoring.metrics import ErrorSums
from citycast.report.text import aligned
from training.flows.urbangpt_sets import TRAINED_UNTIL, is_held_out, read

AREAS_AN_ORIGIN = 4
NEW_YEAR = ("2020-01-01", "2020-01-15")
RESAMPLES = 2000


class Panel(NamedTuple):
    title: str
    scored: str
    period: tuple[str, str]
    fitted: str
    """The baselines learn from this set's training areas, at the scored set's step."""
    is_supervised: bool = False
    crimes: tuple[str, ...] = ()


PANELS = (
    Panel("NYC taxi", "nyc_taxi_manhattan", NEW_YEAR, "nyc_taxi_manhattan"),
    Panel("NYC bike", "nyc_bike_manhattan", NEW_YEAR, "nyc_bike_manhattan"),
    Panel("Chicago taxi", "chicago_taxi", ("2024-05-01", "2024-06-01"), "nyc_taxi_manhattan"),
    Panel("NYC", "nyc_crime_zones", ("2015-07-01", "2016-01-01"), "nyc_crime_zones", crimes=("burglary", "robbery")),
    Panel("Chicago", "chicago_crime", ("2017-07-01", "2018-01-01"), "nyc_crime_zones", crimes=("assault", "theft")),
    Panel("NYC taxi", "nyc_taxi_manhattan", NEW_YEAR, "nyc_taxi_manhattan", is_supervised=True),
    Panel("NYC bike", "nyc_bike_manhattan", NEW_YEAR, "nyc_bike_manhattan", is_supervised=True),
)


@dataclass(frozen=True)
class Row:
    model: str
    days: int | None = None
    """Of history; by default twelve steps."""
    by_area: bool = False
    """It reads each area alone, so only the scored ones are forecast."""
    shuffled: bool = False


def rows(no_context):
    found = {
        "last value": Row("last-value"),
        "last week, from 28 days": Row("last-week", 28),
        "weekly median, from 56 days": Row("weekly-median", 56),
        "historical rate, from a year": Row("historical-rate", 364),
        **{f"{name} (reimplemented)": Row(name) for name in BASELINES},
        "UrbanGPT": Row("urbangpt", by_area=True),
        "UrbanGPT, another area's description": Row("urbangpt", by_area=True, shuffled=True),
        "UrbanGPT, no text context": Row(no_context, by_area=True),
        "UrbanGPT's encoder alone": Row("urbangpt-encoder"),
        "analog (has seen these areas)": Row("analog"),
        "analog, from 28 days (has seen these areas)": Row("analog", 28),
    }
    return {label: row for label, row in found.items() if row.model}


class Trial:
    def __init__(self, folders, baseline_steps, origins):
        self.folders, self.baseline_steps, self.origins = folders, baseline_steps, origins
        self.fitted, self.sets = {}, {}
        self.fitting, self.forecasting = defaultdict(list), defaultdict(list)

    def counts(self, name, step_minutes=None):
        if (name, step_minutes) not in self.sets:
            self.sets[name, step_minutes] = read(self.folders[name], step_minutes and f"{step_minutes}min")
        return self.sets[name, step_minutes]

    def model(self, label, row, panel):
        if row.model not in BASELINES:
            return CATALOGUE.resolve(row.model)
        step = self.counts(panel.scored).clock.step_minutes
        if (key := (row.model, panel.fitted, step)) not in self.fitted:
            counts = self.counts(panel.fitted, step)
            counts = counts.between(0, counts.clock.step_beginning(TRAINED_UNTIL[panel.fitted], "the end"))
            began = time.process_time()
            self.fitted[key] = flows.fit(
                _with_own_ids(counts.of_areas(~is_held_out(counts)), panel.fitted),
                BASELINES[row.model](self.baseline_steps),
            )
            self.fitting[label].append(time.process_time() - began)
        return self.fitted[key]

    def score(self, label, row, panel):
        """The tally, and each origin's absolute error. Every row is scored on the same few areas at each origin."""
        counts, model = self.counts(panel.scored), self.model(label, row, panel)
        if panel.scored == panel.fitted:
            counts = counts.of_areas(is_held_out(counts) != panel.is_supervised)
        counts, generator = _with_own_ids(counts, panel.scored), np.random.default_rng(0)
        if row.shuffled:
            order = np.random.default_rng(1).permutation(len(counts.areas))
            others = counts.areas["description"].gather(np.roll(order, 1)[order.argsort()])
            counts = replace(counts, areas=counts.areas.with_columns(others))
        first, stop = (counts.clock.step_beginning(day, "the period") for day in panel.period)
        tally, errors = ErrorSums(len(counts.features), STEPS), []
        for origin in (first + rolling_origins(counts.between(first, stop), STEPS, self.origins, 1)).tolist():
            past = counts.between(origin - (row.days * counts.clock.steps_a_day if row.days else STEPS), origin)
            chosen = (generator.permutation(len(counts.areas)) < AREAS_AN_ORIGIN) & past.live_series().all(1)
            truth = np.where(chosen[:, None, None], counts.values[:, :, origin : origin + STEPS], np.nan)
            given = chosen if row.by_area else np.ones_like(chosen)
            past, began = past.of_areas(given), time.process_time()
            prediction = Origin(past, STEPS).predict(model)
            self.forecasting[label].append((time.process_time() - began) / given.sum())
            tally.add(prediction, truth[given])
            errors.append(np.nansum(np.abs(prediction.q50 - truth[given])))
        return tally, np.array(errors)

    def cells(self, panel, tally):
        """By column heading."""
        features = self.counts(panel.scored).features
        found = {(feature, metric): value for feature, step, metric, value, _ in tally.scores() if step is None}
        metrics = ("macro-F1", "recall") if panel.crimes else ("MAE", "RMSE")
        return {
            f"{panel.title} {name}": " / ".join(f"{found[features.index(name), metric]:.2f}" for metric in metrics)
            for name in panel.crimes or features
        }


def _with_own_ids(counts, name):
    """New York's zone 10 is not Chicago's."""
    return replace(counts, areas=counts.areas.with_columns(area=f"{name} " + counts.areas["area"]))


def gain(ours, theirs):
    """By how much our summed error is lower, with a 95% interval over origins."""
    draws = np.random.default_rng(0).integers(len(ours), size=(RESAMPLES, len(ours)))
    low, high = np.quantile(1 - ours[draws].sum(1) / theirs[draws].sum(1), [0.025, 0.975])
    return f"{1 - ours.sum() / theirs.sum():.1%} ({low:.1%} to {high:.1%})"


def report(trial, chosen, panels=PANELS):
    tables, gains = defaultdict(lambda: defaultdict(dict)), defaultdict(dict)
    for panel in panels:
        protocol = "Supervised" if panel.is_supervised else "Zero-shot"
        cells = tables[f"{protocol}: {'macro-F1 / recall' if panel.crimes else 'MAE / RMSE'}"]
        errors = {}
        for label, row in chosen.items():
            if not row.shuffled or (panel.scored == panel.fitted and not panel.crimes):
                tally, errors[label] = trial.score(label, row, panel)
                cells[label] |= trial.cells(panel, tally)
        for label in errors:
            if label.startswith("UrbanGPT") and label != "UrbanGPT" and "UrbanGPT" in errors and not panel.crimes:
                gains[label][f"{panel.title}, {protocol.lower()}"] = gain(errors["UrbanGPT"], errors[label])
    tables["How much lower UrbanGPT's MAE is"] = gains
    tables["Processor time"] = {
        label: {
            "ms to forecast an area": f"{1000 * np.mean(seconds):.3g}",
            "s to fit a set": f"{np.mean(trial.fitting[label]):.0f}" if trial.fitting[label] else "",
        }
        for label, seconds in trial.forecasting.items()
    }
    return "\n\n".join(f"{title}\n\n{_table(cells)}" for title, cells in tables.items() if cells)


def _table(cells):
    headings = list({heading: None for row in cells.values() for heading in row})
    lines = [[label, *(row.get(heading, "") for heading in headings)] for label, row in cells.items()]
    return aligned([["model", *headings], *lines])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--no-context", metavar="FOLDER")
    parser.add_argument("--baseline-steps", type=int, default=500)
    parser.add_argument(
        "--origins", type=int, default=72, help=f"for each set; {AREAS_AN_ORIGIN} areas are scored at each"
    )
    parser.add_argument("--only", nargs="+", default=[""], metavar="START", help="the rows whose labels start so")
    options = parser.parse_args()
    folders = {folder.name: folder for root in options.sets for folder in root.iterdir()}
    chosen = {label: row for label, row in rows(options.no_context).items() if label.startswith(tuple(options.only))}
    print(report(Trial(folders, options.baseline_steps, options.origins), chosen))


if __name__ == "__main__":
    main()
