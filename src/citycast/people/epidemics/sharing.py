"""An epidemic's figures, as they may be passed on."""

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.people.analysis.rounding import people_step, rounded_people, step_of_residents
from citycast.people.epidemics.outcomes import BASELINE, COMPARTMENTS, Epidemic, Outcomes

CITY_STEP, ZONE_STEP = 1 / 8, 1
"""The coarsest that a step gets, as a share of its figure; halving leaves it over half of that."""


def why_private(epidemic: Epidemic, min_people: int) -> str | None:
    """No rounding hides an outbreak that retraces the days of a few people."""
    if epidemic.settings["fewest_people"] < min_people:
        return f"fewer than {min_people} of the people in the data live where this starts"
    if epidemic.settings["mixing"] == "moves" and epidemic.settings["scaled_by"] == "zone":
        return "with the mixing 'moves', a person who is alone in a zone takes all its residents along"
    return None


def rounded_outcomes(epidemic: Epidemic, exact: Outcomes, min_people: int) -> Outcomes:
    """Counts are rounded to as many residents as a step of people stands for.

    A person sways only the infected part of those for whom they stand. So the step halves for small counts, and the
    start of an outbreak in a large city does not vanish.
    """
    scaled_by, least = epidemic.settings["scaled_by"], people_step(min_people)
    people = int(exact.by_zone.unique("area")["people"].sum())
    population = exact.population if scaled_by else int(rounded_people(people, min_people))
    step = float(step_of_residents(population, people, min_people))
    share = max(CITY_STEP, 4 * step / max(population, 1))

    def steps(counts: pl.Series, share: float = share) -> Array:
        halvings = np.ceil(np.log2(step / np.maximum(share * counts.to_numpy(), 1e-9))).clip(0)
        return np.asarray(np.maximum(np.rint(step / 2**halvings), least))

    curves = exact.curves
    for name in (*COMPARTMENTS[1:], "cases"):
        curves = _rounded(curves, curves.select(f"^{name}.*$").columns, steps(exact.curves[name]))
    # Counted down from the rounded population, since at first nearly everyone is susceptible.
    infected = exact.population - exact.curves["susceptible"]
    infected = _rounded(infected.to_frame(), ["susceptible"], steps(infected)).to_series()
    curves = curves.with_columns((population - infected).clip(0))
    curves = curves.with_columns(pl.exclude("scenario", "time").clip(upper_bound=population))

    summary, is_day = exact.summary, exact.summary["measure"] == "peak_day"
    of_baseline = summary.select(pl.col("mean").filter(scenario=BASELINE).first().over("measure")).to_series()
    summary = _rounded(summary, ["mean", "low", "high"], np.where(is_day, 1, steps(summary["mean"])))
    summary = summary.with_columns(
        pl.when(is_day).then(pl.col(end)).otherwise(pl.col(end).clip(upper_bound=population))
        for end in ("mean", "low", "high")
    )
    step_of_difference = pl.Series(np.where(is_day, 1, steps(of_baseline)), dtype=pl.Float64)
    summary = _rounded(summary, summary.select("^difference.*$").columns, step_of_difference.to_numpy())
    # A standard error of zero would read as no uncertainty.
    summary = summary.with_columns(pl.col("difference_error").clip(lower_bound=step_of_difference))

    by_zone = exact.by_zone.filter(pl.col("people") >= min_people).drop("people")
    for name in ("infectious", "cases"):
        by_zone = _rounded(by_zone, [name], steps(by_zone[name], ZONE_STEP))
    if scaled_by != "zone":
        # Without a census, a zone's residents are in proportion to the people in the data who live there.
        by_zone = _rounded(by_zone, ["population"], np.full(len(by_zone), step))
    return Outcomes(curves, summary, by_zone, population)


def _rounded(table: pl.DataFrame, names: list[str], steps: Array) -> pl.DataFrame:
    """The ends of intervals round outwards, and standard errors up."""
    step, offsets = pl.Series(steps, dtype=pl.Float64), {"low": 0, "high": 1 - 1e-9, "error": 1 - 1e-9}
    return table.with_columns((table[n] / step + offsets.get(n.split("_")[-1], 0.5)).floor() * step for n in names)
