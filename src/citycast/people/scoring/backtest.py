"""A short backtest on the last days, for telling users how far to trust a forecast."""

import polars as pl

from citycast.people.models.habit import Habit
from citycast.people.models.protocol import Model
from citycast.people.scoring.city_metrics import CityScorer
from citycast.people.scoring.evaluation import SAMPLES, SCHEMA, run_trial, scored
from citycast.people.slots.timelines import Timelines

PEOPLE = 2000
LONGEST_DAYS = 7


def held_out_days(past: Timelines) -> int:
    """A week, so that every weekday counts, or a third of a shorter history."""
    return min(LONGEST_DAYS, past.days // 3)


def backtest(past: Timelines, model: Model, label: str, days: int) -> pl.DataFrame:
    """Rows like `evaluate`'s for `model` and the habit rule, `days` ahead, on up to 2,000 people.

    The model must not have been fitted on the last `held_out_days(past)` days. With none, there are no rows.
    """
    held, sample, rows = held_out_days(past), past.at_most(PEOPLE), []
    ahead = min(days, held)
    for name, candidate in {label: model, "habit": Habit()}.items() if held else ():
        origins = range(past.days - ahead, past.days - held - 1, -ahead)[::-1]
        trial = run_trial(sample, candidate, origins, ahead, samples=SAMPLES if name == label else 0)
        found = [*scored(trial), *(CityScorer(sample).rows(None, trial.samples) if name == label else ())]
        horizon = "day" if ahead == 1 else "week" if ahead == 7 else f"{ahead} days"
        rows += [{"model": name, "horizon": horizon, **row} for row in found]
    return pl.DataFrame(rows, SCHEMA)
