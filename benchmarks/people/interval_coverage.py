"""How often the 80% intervals of flows and presence hold the truth, on the last 30% of the days.

    python -m benchmarks.people.interval_coverage RECORDS

RECORDS is a file, or `simulated`. Both sides count the same people: those seen on the day.

    python -m benchmarks.people.interval_coverage simulated --scaled 500 2000

scales panels of those sizes up to a simulated city of 20,000, and takes the truth from all of its people.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from benchmarks.people.sets import read_timelines, records_parser
from citycast import people, simulate
from citycast.people.analysis.od import OdCount
from citycast.people.analysis.panel import Panel
from citycast.people.analysis.patterns import TripCount
from citycast.people.analysis.periods import periods_of
from citycast.people.analysis.presence import PresenceCount
from citycast.people.analysis.privacy import amount_in
from citycast.people.analysis.subjects import panel_of
from citycast.people.analysis.weights import scaled
from citycast.people.analysis.zoning import Zoning
from citycast.people.scoring.city_metrics import SMALLEST_CHECKED, coverage
from citycast.people.scoring.evaluation import FITTED_SHARE
from citycast.report.text import aligned

CITY_PEOPLE, CITY_DAYS, PANELS = 20_000, 28, 3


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
        truth = Panel.of(known, ahead.first_day, counted, [cells])
        yield counts_of(truth, zoning), counts_of(replace(ahead, counted=counted), zoning)


def scaled_panels(city, zones, phones):
    """For the last week, as observed and as forecast: the whole city's counts, and those of panels scaled up to it."""
    origin, start, found = city.days - 7, city.date_of(city.days - 7), {"observed": [], "forecast": []}
    zoning = Zoning(city, zones)
    residents = np.bincount(zoning.homes(np.arange(len(city.people))))
    census = dict(zip(zoning.zones.ids(zoning.keys), residents.tolist(), strict=True))

    def counts(panel):
        zoning = Zoning(panel.timelines, zones)
        return counts_of(scaled(panel, zoning, census), zoning)

    def last_week(timelines):
        return Panel.of(timelines, start, timelines.whole[:, origin:], [timelines.cells[:, origin:]])

    truth = counts(last_week(city))
    for seed in range(PANELS):
        sample = city.at_positions(np.random.default_rng(seed).choice(len(city.people), phones, replace=False))
        found["observed"].append((truth, counts(last_week(sample))))
        found["forecast"].append((truth, counts(panel_of(people.forecast(sample, days=7, start=start)))))
    return found


def covered(pairs, name, least=0, most=np.inf):
    """Of the rows that rest on `least` people or more, and fewer than `most`."""
    held = rows = 0
    for truth, guess in ((truth[name].table(), guess[name].table()) for truth, guess in pairs):
        amount, guess = amount_in(guess), guess.filter(pl.col("people").is_between(least, most, "left"))
        checked = (guess[amount] >= SMALLEST_CHECKED).sum()
        held, rows = held + checked * (coverage(truth, guess, amount) or 0), rows + checked
    return f"{held / rows:.0%} of {rows:,}" if rows else ""


def report_scaled(zones, sizes):
    city, rows = people.timelines(simulate.city(people=CITY_PEOPLE, days=CITY_DAYS).pings), []
    for phones in sizes:
        for days, pairs in scaled_panels(city, zones, phones).items():
            for label, *ends in (("under 2", 0, 2), ("2 to 15", 2, 16), ("16 or more", 16, np.inf)):
                rows.append([f"{phones:,}", days, label, *(covered(pairs, name, *ends) for name in pairs[0][0])])
    print(aligned([["phones", "days", "people in the row", *pairs[0][0]], *rows]))


def main():
    parser = records_parser(__doc__)
    parser.add_argument("--zones", default="4km")
    parser.add_argument("--models", nargs="+", default=["routine", "habit"])
    parser.add_argument("--samples", type=int, help="by default, as many as the product draws")
    parser.add_argument("--validation", action="store_true", help="use the first 70%% of the days alone, for tuning")
    parser.add_argument("--scaled", type=int, nargs="+", metavar="PHONES", help="scale such panels up to a city")
    arguments = parser.parse_args()
    if arguments.scaled:
        report_scaled(arguments.zones, arguments.scaled)
        return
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
