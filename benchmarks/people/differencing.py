"""How often subtraction finds the only phone of a populous zone in shared presence, on a simulated city.

    python -m benchmarks.people.differencing

In each hour that the person spends outside their home zone, the guess is the other zone where `population` most
exceeds the median weight times `people`. Beside it stands the same guess on a release without that person, which is
what chance and the city's own patterns give.
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from citycast import people, simulate
from citycast.jobs.people_forecast import forecast_people
from citycast.jobs.people_tables import write_analysis
from citycast.people.analysis.zoning import Zoning
from citycast.report.text import aligned

LONERS, RESIDENTS = 5, 20_000


def found(shared, track, home):
    """The hours in which the guess is right, and all the hours away from home."""
    weight = (pl.col("population") / pl.col("people")).median()
    excess = shared.with_columns(excess=pl.col("population") - weight * pl.col("people")).filter(pl.col("area") != home)
    guesses = excess.sort("excess", "area").unique("time", keep="last")
    away = track.filter(pl.col("area") != home, pl.col("time").is_in(shared["time"].implode()))
    return len(away.join(guesses, on=["area", "time"])), len(away)


def releases(pings, zones, out):
    forecast_people(pings, out, model="last-week", zones=zones, population=zones)
    write_analysis("presence", people.timelines(pings), out / "p.parquet", zones=zones, population=zones, release=True)
    return pl.read_parquet(out / "share/presence.parquet"), pl.read_parquet(out / "p.parquet")


def main():
    city = simulate.city(days=14)
    timelines = people.timelines(city.pings)
    zoning = Zoning(timelines, city.districts)
    homes = np.asarray(zoning.homes(np.arange(len(timelines.people))))
    homes, sums = zoning.zones.ids(zoning.keys[homes]), np.zeros((2, 2, 2), int)
    for home in homes.value_counts().sort("count", "area")["area"].head(LONERS):
        neighbours = timelines.people.filter(homes == home)
        zones = city.districts.with_columns(population=pl.when(area=home).then(RESIDENTS).otherwise("population"))
        own = people.timelines(city.pings.filter(person=neighbours[0]))
        tracks = [people.presence(days, zones, zeros=False) for days in (people.forecast(own, model="last-week"), own)]
        for column, gone in enumerate((neighbours[1:], neighbours)):
            with tempfile.TemporaryDirectory() as out:
                shared = releases(city.pings.filter(~pl.col("person").is_in(gone.implode())), zones, Path(out))
            sums[:, column] += [found(*pair, home) for pair in zip(shared, tracks, strict=True)]
    names = ("share/presence", "presence --release")
    rows = [[name, *(f"{right} of {hours}" for right, hours in row)] for name, row in zip(names, sums, strict=True)]
    print(aligned([["table", "hours found", "without the person"], *rows]))


if __name__ == "__main__":
    main()
