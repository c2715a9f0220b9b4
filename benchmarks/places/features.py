"""Whether a description of each cell's places helps the models of people, on simulated cities.

python -m benchmarks.places.features [--model mstdp --steps 300]
"""

import argparse
import logging

import numpy as np
import polars as pl

from citycast import people, simulate
from citycast.messages import log
from citycast.people.slots.trips import trips_in
from citycast.places.describing import describe

DAYS, SAMPLES = 28, 8


def arrivals_somewhere_new(past, cells):
    """The share of each cell among the first arrivals of people who had never been there."""
    person, *_, cell = trips_in(cells, (cells >= 0).all(2))
    known = pl.DataFrame({"person": np.indices(past.cells.shape)[0].ravel(), "cell": past.cells.ravel()}).unique()
    arrivals = pl.DataFrame({"person": person, "cell": cell}, known.schema).unique()
    return arrivals.join(known, on=["person", "cell"], how="anti")["cell"]


def scores(timelines, model):
    past, truth = timelines.before(DAYS - 7), timelines.cells[:, DAYS - 7 : DAYS]
    forecast = people.forecast(past, days=7, model=model)
    true = arrivals_somewhere_new(past, truth)
    drawn = pl.concat(arrivals_somewhere_new(past, forecast.sample_cells(seed)) for seed in range(SAMPLES))
    shares = true.value_counts(normalize=True).join(drawn.value_counts(normalize=True), on="cell")
    return {
        "accuracy": (forecast.best_cells[0] == truth)[timelines.observed[:, DAYS - 7 : DAYS]].mean(),
        "overlap of new places": np.minimum(shares["proportion"], shares["proportion_right"]).sum(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="routine")
    parser.add_argument("--steps", type=int, default=300, help="Of MSTDP.")
    parser.add_argument("--people", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--cell-m", type=int, default=500)
    parser.add_argument("--cities", type=int, default=3)
    arguments = parser.parse_args()
    log.setLevel(logging.ERROR)
    # Adapting routine's network does not involve places, and would only add noise.
    options = {"max_minutes": 0} if arguments.model == "routine" else {"max_steps": arguments.steps, "draws": 2}
    for count in arguments.people:
        for seed in range(arguments.cities):
            city = simulate.city(people=count, days=DAYS, seed=seed)
            timelines = people.timelines(city.pings, cell_m=arguments.cell_m)
            for places in (None, describe(city.places, zones=arguments.cell_m)):
                model = people.fit(timelines.before(DAYS - 7), model=arguments.model, places=places, **options)
                told = ", ".join(f"{name} {value:.3f}" for name, value in scores(timelines, model).items())
                print(f"{count} people, city {seed}, {'without' if places is None else 'with'} places: {told}")


if __name__ == "__main__":
    main()
