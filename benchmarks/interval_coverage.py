"""How often the 80% intervals of flows and presence hold the truth, on the last 30% of the days.

    python -m benchmarks.interval_coverage RECORDS

RECORDS is a file, or `simulated`. Both sides count the same people: those seen on the day.
"""

from dataclasses import replace

import polars as pl

from benchmarks.people_sets import read_timelines, records_parser
from citycast import people, simulate
from citycast.people.aggregates import OdCount, PresenceCount
from citycast.people.city_scores import SMALLEST_CHECKED, coverage
from citycast.people.evaluation import FITTED_SHARE
from citycast.people.panel import Panel, panel_of
from citycast.people.patterns import TripCount
from citycast.people.periods import periods_of
from citycast.people.zoning import Zoning
from citycast.report.text import aligned


def counts_of(panel, zoning):
    counts = {
        "flows by day": OdCount(panel, zoning, "day"),
        "flows by 3 hours": OdCount(panel, zoning, "3h"),
        "all trips by hour": TripCount(panel, periods_of("1h", panel.days, panel.timelines.slots)),
        "presence": PresenceCount(panel, zoning),
    }
    panel.count(list(counts.values()))
    return counts


def backtests(timelines, model, days, zones, samples):
    """The true counts and the forecast ones, for each origin."""
    for origin in range(timelines.covered_days - days, int(timelines.covered_days * FITTED_SHARE) - 1, -days):
        known = timelines.take(timelines.seen_before(origin))
        forecast = people.forecast(known, days=days, model=model, start=known.date_of(origin))
        ahead, zoning = panel_of(forecast, samples), Zoning(known, zones)
        counted, cells = ahead.counted & known.whole[:, origin : origin + days], known.cells[:, origin : origin + days]
        truth = Panel(known, ahead.first_day, counted, [cells].__getitem__)
        yield counts_of(truth, zoning), counts_of(replace(ahead, counted=counted), zoning)


def covered(pairs, name):
    truth, guess = (pl.concat(counts[name].table() for counts in side) for side in zip(*pairs, strict=True))
    amount = "people" if name == "presence" else "trips"
    share, rows = coverage(truth, guess, amount), (guess[amount] >= SMALLEST_CHECKED).sum()
    return "" if share is None else f"{share:.0%} of {rows:,}"


def main():
    parser = records_parser(__doc__)
    parser.add_argument("--zones", default="4km")
    parser.add_argument("--models", nargs="+", default=["routine", "habit"])
    parser.add_argument("--samples", type=int, help="by default, as many as the product draws")
    parser.add_argument("--validation", action="store_true", help="use the first 70%% of the days alone, for tuning")
    arguments = parser.parse_args()
    if arguments.records == "simulated":
        arguments.records = simulate.city().pings
    timelines, rows = read_timelines(arguments), []
    if arguments.validation:
        timelines = timelines.before(int(timelines.covered_days * FITTED_SHARE))
    for name in arguments.models:
        model = people.fit(timelines.before(int(timelines.covered_days * FITTED_SHARE)), model=name)
        for horizon, days in (("day", 1), ("week", 7)):
            pairs = list(backtests(timelines, model, days, arguments.zones, arguments.samples))
            rows.append([name, horizon, *(covered(pairs, table) for table in pairs[0][0])])
    print(aligned([["model", "horizon", *pairs[0][0]], *rows]))


if __name__ == "__main__":
    main()
