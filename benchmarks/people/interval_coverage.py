"""How often the 80% intervals of tables that are scaled to a population hold the truth.

    python -m benchmarks.people.interval_coverage 500 2000

scales panels of those sizes up to a simulated city of 20,000, and takes the truth from all of its people.
`past_weeks.py` checks the intervals of unscaled tables.
"""

import argparse

import numpy as np
import polars as pl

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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("phones", type=int, nargs="+")
    parser.add_argument("--zones", default="4km")
    arguments = parser.parse_args()
    report_scaled(arguments.zones, arguments.phones)


if __name__ == "__main__":
    main()
