"""What `benchmarks.sweep` runs, and on what."""

import inspect
import sys
from functools import cached_property
from pathlib import Path

SEED = 7919
"""Used by no test, demo or training."""
DAYS = 28
SIZES = {"small": 1, "large": 20}
PEOPLE, PLACES, TEXTS = 200, 100, 5
"""Of the small city."""

COMMANDS = {
    "--help": "",
    "inspect": "pings.csv",
    "people stays": "pings.csv -o out/stays.csv",
    "people timelines": "pings.csv -o out/timelines.parquet",
    "people fit": "pings.csv -o out/routine",
    "people evaluate": "pings.csv",
    "people forecast": "pings.csv --zones districts.csv --population districts.csv -o out/people",
    "people od": "pings.csv -o out/od.csv",
    "people presence": "pings.csv -o out/presence.csv",
    "people motifs": "pings.csv -o out/motifs.csv",
    "people distances": "pings.csv -o out/distances.csv",
    "people departures": "pings.csv -o out/departures.csv",
    "people epidemic": "pings.csv --zones districts.csv --population districts.csv -o out/epidemic",
    "people release": "od.csv -o out/safe.csv",
    "flows count": "trips.csv --zones 500m -o out/counts.csv",
    "flows forecast": "counts.csv --horizon 24h -o out/flows",
    "flows fit": "counts.csv --max-minutes 0.2 -o out/analog",
    "flows evaluate": "counts.csv",
    "places classify": "half_typed.csv -o out/typed.csv",
    "places embed": "places.csv -o out/vectors.parquet",
    "places match": "places.csv listings.csv -o out/pairs.csv",
    "places describe": "places.csv -o out/areas.csv",
    "places geoparse": "texts.csv -o out/names.csv",
    "places fit": "places.csv --max-steps 2 -o out/spabert",
    "places evaluate": "places.csv",
    "demo": "-o out/demo",
    "demo flows": "-o out/demo-flows",
    "demo places": "-o out/demo-places",
}


def function_cases():
    from citycast import flows, forecast_flows, forecast_people, people, places, simulate, zones_from

    return {
        "citycast.forecast_people": lambda pings, folder: forecast_people(pings, folder / "out/people"),
        "citycast.forecast_flows": lambda counts, folder: forecast_flows(counts, folder / "out/flows", horizon="24h"),
        "citycast.zones_from": lambda districts: zones_from(districts),
        "simulate.city": lambda scale: simulate.city(people=PEOPLE * scale, days=DAYS, seed=SEED),
        "people.stays": lambda pings: people.stays(pings),
        "people.home_and_work": lambda pings: people.home_and_work(pings),
        "people.timelines": lambda pings: people.timelines(pings),
        "people.fit": lambda timelines: people.fit(timelines),
        "people.load": lambda routine: people.load(routine),
        "people.forecast": lambda timelines: people.forecast(timelines).best(),
        "Forecast.sample": lambda forecast: forecast.sample(),
        "people.od": lambda forecast: people.od(forecast),
        "people.presence": lambda forecast: people.presence(forecast),
        "people.motifs": lambda forecast: people.motifs(forecast),
        "people.distances": lambda forecast: people.distances(forecast),
        "people.departures": lambda forecast: people.departures(forecast),
        "people.epidemic": lambda timelines, districts: people.epidemic(timelines, districts, population=districts),
        "people.od_matrix": lambda od: people.od_matrix(od),
        "people.od_scores": lambda od: people.od_scores(od, od),
        "people.release": lambda od: people.release(od),
        "people.evaluate": lambda timelines: people.evaluate(timelines),
        "flows.count": lambda trips: flows.count(trips, "500m"),
        "flows.read": lambda counts: flows.read(counts),
        "flows.forecast": lambda counts: flows.forecast(counts, "24h"),
        "flows.fit": lambda counts: flows.fit(counts, max_minutes=0.2),
        "flows.load": lambda analog: flows.load(analog),
        "flows.evaluate": lambda counts: flows.evaluate(counts),
        "places.embed": lambda venues: places.embed(venues),
        "places.classify": lambda half_typed: places.classify(half_typed),
        "places.match": lambda venues, listings: places.match(venues, listings),
        "places.describe": lambda venues: places.describe(venues),
        "places.geoparse": lambda texts: places.geoparse(texts["text"].to_list()),
        "places.fit": lambda venues: places.fit(venues, max_steps=2),
        "places.load": lambda spabert: places.load(spabert),
        "places.evaluate": lambda venues: places.evaluate(venues),
    }


def uncovered():
    """The public functions and commands that have no case."""
    import typer

    import citycast
    from citycast import flows, people, places
    from citycast.cli.main import app

    parts = {"citycast": citycast, "people": people, "flows": flows, "places": places}
    names = [f"{part}.{n}" for part, m in parts.items() for n in m.__all__ if inspect.isfunction(getattr(m, n))]
    groups = typer.main.get_command(app).commands
    names += [f"{group} {name}".strip() for group in groups for name in getattr(groups[group], "commands", [""])]
    return sorted(set(names) - {*function_cases(), *COMMANDS})


class Inputs:
    """By the names that cases ask for. Any name not defined here is one of the folder's tables, as a frame."""

    def __init__(self, folder):
        self.folder, self.scale = folder, SIZES[folder.name]

    def __getattr__(self, name):
        import polars as pl

        file = self.folder / f"{'places' if name == 'venues' else name}.parquet"
        return vars(self).setdefault(name, pl.read_parquet(file))

    @cached_property
    def timelines(self):
        from citycast import people

        return people.timelines(self.pings)

    @cached_property
    def forecast(self):
        from citycast import people

        return people.forecast(self.timelines)

    @cached_property
    def routine(self):
        return self._saved("people", "routine")

    @cached_property
    def analog(self):
        return self._saved("flows", "analog")

    @cached_property
    def spabert(self):
        from citycast import places

        places.fit(self.venues.head(PLACES), max_steps=1).save(self.folder / "spabert")
        return self.folder / "spabert"

    def _saved(self, part, name):
        from importlib import import_module

        import_module(f"citycast.{part}.models").CATALOGUE.resolve(name).save(self.folder / name)
        return self.folder / name


def write_inputs(folder):
    import polars as pl

    from citycast import flows, people, simulate
    from citycast.tables.output import replacing_files, write_table

    scale = SIZES[folder.name]
    city = simulate.city(people=PEOPLE * scale, days=DAYS, seed=SEED)
    others = [simulate.city(people=1, days=1, seed=SEED + copy) for copy in range(scale)]

    def side_by_side(name):
        """The middle of each other city, a degree further east."""
        near = (pl.col("lat", "lon") - pl.col("lat", "lon").median()).abs()
        middles = (getattr(other, name).sort(pl.sum_horizontal(near)).head(PLACES) for other in others)
        return pl.concat(middle.with_columns(pl.col("lon") + copy) for copy, middle in enumerate(middles))

    venues = side_by_side("places")
    notice = "The road from {} to Salzburg is shut on Monday, and buses from Munich will stop at {}."
    tables = {
        "pings": city.pings,
        "trips": city.trips,
        "districts": city.districts,
        "od": people.od(people.timelines(city.pings), "2km"),
        # Areas grow in number with the people.
        "counts": flows.count(city.trips, 4000 / scale**0.5),
        "places": venues,
        "listings": side_by_side("listings").drop("place"),
        "half_typed": venues.with_columns(pl.when(pl.int_range(pl.len()) % 2 == 0).then("type")),
        "texts": venues.head(TEXTS * scale).select(text=pl.format(notice, "address", "name")),
    }
    with replacing_files(folder) as draft:
        for name, table in tables.items():
            print(f"{folder.name} {name}: {len(table):,} rows")
            for ending in ("csv", "parquet"):
                write_table(table, draft / f"{name}.{ending}")


if __name__ == "__main__":
    write_inputs(Path(*sys.argv[1:]))
