"""The forecast's tables beside the average of the last four weeks, on each of the last weeks of a panel.

    python -m benchmarks.people.past_weeks RECORDS --zones 4km --weeks 3

RECORDS is a file, `simulated`, or `visitors` for a simulated city with day visitors. The model is the default, with
the weights that it ships with. The last line checks `present` against who was then seen.
"""

import numpy as np

from benchmarks.people.sets import read_timelines, records_parser
from citycast import people, simulate
from citycast.people.scoring.table_scores import TableScorer
from citycast.report.text import aligned
from citycast.space.zones import zones_from

SIMULATED = {"simulated": {}, "visitors": {"visitors": 100}}
CHANCE_BINS = 10


def calibration_error(chances, outcomes):
    """The mean distance between a stated chance and how often it came true."""
    bins = np.minimum(chances * CHANCE_BINS, CHANCE_BINS - 1).astype(int)
    return np.abs(np.bincount(bins, chances - outcomes)).sum() / len(chances)


def main():
    parser = records_parser(__doc__)
    parser.add_argument("--zones", default="4km")
    parser.add_argument("--period", default="3h")
    parser.add_argument("--weeks", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if (options := SIMULATED.get(arguments.records)) is not None:
        arguments.records = simulate.city(days=49, seed=arguments.seed, **options).pings
    timelines = read_timelines(arguments)
    zones = zones_from(arguments.zones, geographic=timelines.grid.geographic)
    scorer, chances, outcomes = TableScorer(timelines, zones, arguments.period), [], []
    end = timelines.cut_off[0] if timelines.cut_off else timelines.covered_days
    for origin in end - 7 * np.arange(arguments.weeks, 0, -1):
        forecast = people.forecast(timelines, days=7, start=timelines.date_of(int(origin)))
        scorer.add(forecast)
        chances.append(forecast.chance_seen.ravel())
        outcomes.append(timelines.observed[timelines.seen_before(origin), origin : origin + 7].any(2).ravel())
    rows = [["table", "error", "past weeks' error", "ratio", "bias", "80% intervals held"]]
    for table, score in scorer.scores().items():
        errors = (score.forecast.error, score.past_weeks.error)
        held = "" if score.coverage is None else f"{score.coverage:.0%} of {score.intervals:,}"
        shares = (f"{error:.1%}" for error in errors)
        rows.append([table, *shares, f"{errors[0] / errors[1]:.2f}", f"{score.forecast.bias:+.1%}", held])
    print(aligned(rows))
    print(f"`present` is off by {calibration_error(np.concatenate(chances), np.concatenate(outcomes)):.3f} on average")


if __name__ == "__main__":
    main()
