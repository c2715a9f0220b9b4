"""A short backtest on the last days, for telling users how far to trust the tables that they get."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from citycast.people.forecasting import replays_past_days
from citycast.people.models.habit import Habit
from citycast.people.models.protocol import Model
from citycast.people.scoring import metrics
from citycast.people.scoring.evaluation import SCHEMA, run_trial, scored
from citycast.people.scoring.table_scores import TableScore, TableScorer
from citycast.people.slots.timelines import Timelines
from citycast.space.zones import Zones

LONGEST_DAYS = 7
PERSON_DAYS = 35_000
"""A large panel is scored on fewer days, and not on fewer people, whose thinner rows would overstate the error."""
MODELLED_PEOPLE = 2000
"""Of a model whose futures mostly replay past days. The other people count too, and replay in all of them."""
PEOPLE_WITHOUT_REPLAYS = 10_000
NEARLY_EVERYONE = 0.9
"""Chance makes the errors of such a share of the people only about a twentieth larger than everyone's."""
PAST_WEEKS_LABEL = "past weeks"


@dataclass(frozen=True)
class Backtest:
    scores: pl.DataFrame
    """Rows like `evaluate`'s. There are none where the history is too short."""
    tables: Mapping[str, TableScore]
    dates: tuple[date, ...]
    """Those that were scored, in order."""
    ahead: int
    counted_share: float
    """Of everyone, those whom the tables count."""
    is_partly_modelled: bool
    """The model drew days for only some of those."""

    @property
    def days(self) -> int:
        return len(self.dates)

    @property
    def is_of_sample(self) -> bool:
        return self.counted_share < NEARLY_EVERYONE


def held_out_days(past: Timelines) -> int:
    """A week, so that every weekday counts, or a third of a shorter history."""
    return min(LONGEST_DAYS, past.days // 3)


def backtest(
    past: Timelines, model: Model, label: str, days: int, zones: Zones, period: str, *, samples: int, people: int
) -> Backtest:
    """The tables of `model`, `days` ahead, beside the average of past weeks, and its best guesses beside habit's.

    `past` holds all of the `people`, or a sample. The model must not have been fitted on its `held_out_days`.
    """
    replays = replays_past_days(model)
    counted = past if replays else past.at_most(PEOPLE_WITHOUT_REPLAYS)
    modelled = counted.at_most(MODELLED_PEOPLE) if replays else counted
    origins, ahead = _origins(counted, days)
    scorer, rows = TableScorer(counted, zones, period, samples), []
    for name, candidate in {label: model, "habit": model if label == "habit" else Habit()}.items() if origins else ():
        trial = run_trial(modelled, candidate, origins, ahead, samples=0, each=scorer.add if name == label else None)
        rows += [{"model": name, **row} for row in scored(trial, [metrics.pointwise])]
    tables, scored_days = scorer.scores(), np.add.outer(origins, np.arange(ahead)).ravel().astype(np.int64)
    observed = counted.observed[:, scored_days]
    size = {"future": "sample", "people": int(observed.any((1, 2)).sum()), "slots": int(observed.sum())}
    horizon = "day" if ahead == 1 else "week" if ahead == 7 else f"{ahead} days"
    rows = [*({**row, **size} for row in _table_rows(tables, label)), *rows]
    scores = pl.DataFrame([{**row, "horizon": horizon} for row in rows], SCHEMA)
    is_partly_modelled = len(modelled.people) < len(counted.people)
    dates = tuple(map(past.date_of, scored_days.tolist()))
    return Backtest(scores, tables, dates, ahead, len(counted.people) / people, is_partly_modelled)


def _origins(past: Timelines, days: int) -> tuple[list[int], int]:
    """The first days of the forecasts, which end with the last whole day of data, and how many days each has."""
    first = past.days - held_out_days(past)
    seen = np.asarray(past.observed[:, first : past.uncut_days].any(2))
    if not seen.any():
        return [], 0
    end = first + int(np.flatnonzero(seen.any(0))[-1]) + 1
    ahead = min(days, end - first)
    origins = [day for day in range(end - ahead, first - 1, -ahead) if seen[:, day - first :][:, :ahead].any()]
    affordable = max(PERSON_DAYS // (int(seen.sum(0).max()) * ahead), 1)
    if len(origins) > affordable:
        # The latest working days, since a weekend alone would say little of the flows that matter most.
        origins = sorted(origins, key=lambda day: past.days_off()[day : day + ahead].sum())[:affordable]
    return sorted(origins), ahead


def _table_rows(tables: Mapping[str, TableScore], label: str) -> Iterator[dict[str, Any]]:
    for table, score in tables.items():
        for model, miss in ((label, score.forecast), (PAST_WEEKS_LABEL, score.past_weeks)):
            if miss:
                yield {"model": model, "metric": f"{table}Error", "value": miss.error}
                yield {"model": model, "metric": f"{table}Bias", "value": miss.bias}
        yield {"model": label, "metric": f"{table}Cover", "value": score.coverage}
