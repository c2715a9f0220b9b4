"""`routine` against days of history, and by hour of departure.

Forecasts are of the last 30% of the days.

python -m benchmarks.people.routine RECORDS
"""

from dataclasses import replace

import numpy as np

from benchmarks.people.sets import read_timelines, records_parser
from citycast import people
from citycast.people.models.routine import Routine
from citycast.people.scoring.evaluation import FITTED_SHARE, run_trial
from citycast.people.slots.trips import trips_in
from citycast.report.text import aligned

HISTORIES = (1, 3, 7, 14, 21, 42)
SAMPLES = 16


def accuracy_by_history(timelines, first):
    """Next-day accuracy with the shipped weights, on the same slots of the same people for every length."""
    lengths = [days for days in HISTORIES if days <= first]
    right, slots = {name: np.zeros(len(lengths)) for name in ("routine", "habit")}, 0
    for origin in range(first, timelines.covered_days):
        known = timelines.take(timelines.observed[:, origin - 1].any(1))
        slots += known.observed[:, origin].sum()
        for column, days in enumerate(lengths):
            is_recent = (np.arange(known.days) >= origin - days)[:, None]
            past = replace(known, observed=known.observed & is_recent).refilled()
            for name in right:
                cells = people.forecast(past, days=1, model=name, start=known.date_of(origin)).best_cells[0]
                right[name][column] += (cells[:, 0] == known.cells[:, origin])[known.observed[:, origin]].sum()
    rows = [[name, *(f"{share:.3f}" for share in counts / slots)] for name, counts in right.items()]
    return aligned([["days of history", *map(str, lengths)], *rows])


def departures_by_hour(timelines, first):
    """Sampled over true trips on the workdays of whole weeks, with each side scaled to the same total."""
    fitted = people.fit(timelines.before(first))
    origins, hours = range(first, timelines.covered_days - 6, 7), range(6, 21)
    rows = [["hour of departure", *map(str, hours), "misplaced"]]
    is_workday = ~timelines.days_off()[np.add.outer(origins, np.arange(7))].ravel()

    def shares(pair, cells):
        slot = trips_in(cells, pair.whole & is_workday)[2]
        return np.bincount(slot * 24 // timelines.slots, minlength=24) / len(slot)

    for name, model in (("not fitted", Routine()), ("fitted", fitted)):
        trial = run_trial(timelines, model, origins, 7, SAMPLES)
        true = shares(trial.best, trial.best.truth)
        drawn = np.mean([shares(pair, pair.guess) for pair in trial.samples], 0)
        ratios = (f"{drawn[hour] / true[hour]:.2f}" if true[hour] else "" for hour in hours)
        rows.append([name, *ratios, f"{np.abs(drawn - true).sum() / 2:.1%}"])
    return aligned(rows)


def main():
    arguments = records_parser(__doc__).parse_args()
    timelines = read_timelines(arguments)
    first = int(timelines.covered_days * FITTED_SHARE)
    print(accuracy_by_history(timelines, first))
    print(f"\n{departures_by_hour(timelines, first)}")


if __name__ == "__main__":
    main()
