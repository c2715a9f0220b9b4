"""What UrbanGPT's shipped weights learn from, and what is kept from them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from citycast import flows
from citycast.flows.models.urbangpt.training_data import WindowSampler

HELD_OUT_ZONES = [str(zone) for zone in range(81, 161)]
"""New York's taxi zones, as in the paper. The sets on grids overlap them, and are not used."""
TRAINED_UNTIL = {
    "nyc_taxi_manhattan": "2019-12-01",
    "nyc_bike_manhattan": "2019-12-01",
    "nyc_crime_zones": "2015-06-01",
}
SUBJECTS = {
    "beijing_metro": "metro passengers",
    "chicago_crime": "crimes",
    "chicago_rideshare": "ride-hailing trips",
    "chicago_taxi": "taxi trips",
    "montevideo_bus": "bus passengers",
    "muenster_road_traffic": "road vehicles",
    "nyc_bike": "bike trips",
    "nyc_crime": "crimes",
    "nyc_taxi": "taxi trips",
}
# A set and a step: how often it is drawn as it is, and with its counts thinned.
WEIGHTS = {
    ("nyc_taxi_manhattan", "30min"): (2.0, 0.5),
    ("nyc_taxi_manhattan", "1h"): (1.5, 2.0),
    ("nyc_taxi_manhattan", "1d"): (0.15, 0),
    ("nyc_bike_manhattan", "30min"): (1.8, 0),
    ("nyc_bike_manhattan", "1h"): (0.8, 0.5),
    ("nyc_bike_manhattan", "1d"): (0.1, 0),
    ("nyc_taxi_zones_2022_01", "1h"): (0.3, 0),
    ("nyc_taxi_zones_2023_01", "1h"): (0.3, 0),
    ("nyc_taxi_zones_2024_01", "1h"): (0.3, 0),
    ("nyc_crime_zones", "1d"): (1.5, 0),
    ("muenster_road_traffic", "1h"): (0.6, 0.6),
    ("muenster_road_traffic", "1d"): (0.15, 0),
    ("beijing_metro", "15min"): (0.4, 0.1),
    ("beijing_metro", "1h"): (0.2, 0.1),
    ("montevideo_bus", "1h"): (0.3, 0),
}
LEAST_MEAN = 0.1
"""Of an area's counts; an emptier one teaches nothing."""


def read(folder: Path, step: str | None = None) -> flows.Counts:
    subject = next(subject for start, subject in SUBJECTS.items() if folder.name.startswith(start))
    return flows.read(folder / "counts.parquet", areas=folder / "areas.csv", step=step, subject=subject)


def is_held_out(counts: flows.Counts) -> np.ndarray:
    return counts.areas["area"].is_in(HELD_OUT_ZONES).to_numpy()


def samplers(data: Path) -> tuple[WindowSampler, WindowSampler]:
    """For training; and for validation, the month after it in New York, and Chicago's ride-hailing."""
    generator = np.random.default_rng(0)
    training, validation = [], []
    for (name, step), (weight, thinned_weight) in WEIGHTS.items():
        counts = read(data / name, step)
        is_unseen = is_held_out(counts) & name.startswith("nyc")
        counts = counts.of_areas(~is_unseen & (np.nanmean(counts.values, (1, 2)) >= LEAST_MEAN))
        if name in TRAINED_UNTIL:
            cut = counts.clock.step_beginning(TRAINED_UNTIL[name], "cut")
            if weight >= 1.5:
                validation.append(counts.between(cut, cut + 30 * counts.clock.steps_a_day))
            counts = counts.between(0, cut)
        training += _retold(counts, weight)
        if thinned_weight:
            training += _retold(_thinned(counts, generator), thinned_weight)
    rides = read(data / "chicago_rideshare")
    rides = rides.between(rides.steps - 365 * 24, rides.steps)
    validation += [rides, _thinned(rides, generator)]
    return WindowSampler(*zip(*training, strict=True)), WindowSampler(validation, first_origin=12)


def _thinned(counts: flows.Counts, generator: np.random.Generator) -> flows.Counts:
    shares = np.exp(generator.uniform(np.log(0.015), np.log(0.4), (len(counts.areas), 1, 1)))
    kept = generator.binomial(np.nan_to_num(counts.values).astype(int), shares)
    return replace(counts, values=(kept + 0 * counts.values).astype(np.float32))


def _retold(counts: flows.Counts, weight: float) -> list[tuple[flows.Counts, float]]:
    """Users often give no subject, and a short description or none."""
    brief = counts.areas.with_columns(pl.col("description").str.split(". ").list.first())
    blank = counts.areas.with_columns(name=pl.lit(None, pl.String), description=pl.lit(None, pl.String))
    return [
        (counts, 0.55 * weight),
        (replace(counts, areas=brief, subject=None), 0.25 * weight),
        (replace(counts, areas=blank), 0.1 * weight),
        (replace(counts, areas=blank, subject=None), 0.1 * weight),
    ]
