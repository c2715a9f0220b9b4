"""The simulated city's places, classified, matched and described. Its tables are kept as examples of the input."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import polars as pl

from citycast import places, simulate
from citycast.places.matching.scores import match_scores
from citycast.tables.output import replacing_files, write_json, write_table

UNTYPED_EVERY = 3


@dataclass(frozen=True)
class PlacesDemo:
    is_right: pl.Series
    """For each type that was filled in."""
    pairs: pl.DataFrame
    pair_scores: dict[str, float]
    areas: pl.DataFrame


def demo_places(out: Path, seed: int = 0, model: str | None = None) -> PlacesDemo:
    city = simulate.city(people=1, days=1, seed=seed)
    given = city.places.with_columns(type=pl.when(pl.int_range(pl.len()) % UNTYPED_EVERY > 0).then("type"))
    listings = city.listings.drop("place")
    typed = places.classify(given, model=model)
    pairs = places.match(given, listings, model=model)
    areas = places.describe(typed, zones=city.districts)
    tables = {"simulated_places": given, "simulated_listings": listings, "classified": typed, "matches": pairs}
    files = {f"{name}.csv": table for name, table in (tables | {"areas": areas}).items()}
    run = {"citycast": version("citycast"), "settings": {"seed": seed, "model": model}}
    if (out / "simulated_places.csv").is_file() and not (out / "run.json").exists():
        write_json(run, out / "run.json")  # Version 0.1 left none, and without one its files would pass for the user's.
    with replacing_files(out) as draft:
        for name, table in files.items():
            write_table(table, draft / name)
        write_json(run, draft / "run.json")

    is_right = (typed["type"] == city.places["type"]).filter(given["type"].is_null())
    scores = match_scores(pairs, city.listings.with_row_index("right").rename({"place": "left"}))
    return PlacesDemo(is_right, pairs, scores, areas)
