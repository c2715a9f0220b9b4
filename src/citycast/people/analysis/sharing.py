"""From a panel's counts to what may be shared: nobody adds more to a row than its rounding hides."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.people.analysis.accumulator import Accumulator
from citycast.people.analysis.counting import Count
from citycast.people.analysis.od import OdCount
from citycast.people.analysis.patterns import DepartureCount, TripCount
from citycast.people.analysis.periods import periods_of
from citycast.people.analysis.presence import PresenceCount
from citycast.people.analysis.privacy import amount_in, exact_withheld_share, is_released, safe_rows
from citycast.people.analysis.rounding import (
    Rounding,
    doubled_to_cover,
    next_step_above,
    people_step,
    share_step,
    under,
)
from citycast.people.analysis.weights import THIN_ZONE_WEIGHT
from citycast.people.analysis.zoning import Zoning

TRIMMED_SHARE = 0.005
"""Of the trips: losing more than this to many people's bounds is worse than a coarser step."""
EFFECTIVE_SHARE_STEP = 0.1


@dataclass(frozen=True)
class Released:
    table: pl.DataFrame
    steps: str
    """Of its counts, in words."""
    withheld: float
    """The exact share of the count that is withheld or trimmed, which is not to be shared."""
    withheld_in_words: str


def bounded_flows(rounding: Rounding, zoning: Zoning, period: str) -> OdCount:
    """An empty count in which nobody adds more than half a step to a row.

    Someone can make dozens of trips between the same two zones, and a step that covered them would tell of them and
    blur every row. So theirs are trimmed, and the step doubles only for what many people do in the first future.
    """
    panel, by_day = rounding.panel, rounding.by_day(rounding.panel.trip_rate.factor)
    periods = periods_of(period, panel.days, panel.timelines.slots)
    usual = float(np.quantile(by_day[rounding.is_shown], 0.5, method="lower"))
    steps, factor = np.array([usual]) if len(periods.minutes) == 1 else by_day[periods.minutes // 1440], 1.0
    while True:
        trial = OdCount(panel, zoning, period, steps * factor / 2)
        panel.count([trial], 1)
        accumulator = trial.accumulator
        if (
            accumulator.trimmed_people < rounding.min_people
            or accumulator.trimmed <= TRIMMED_SHARE * accumulator.amount
        ):
            break
        factor *= 2
    factor = _step_of_people(usual * factor, accumulator, rounding) / usual
    return OdCount(panel, zoning, period, steps * factor / 2)


def released(count: Count, table: pl.DataFrame, rounding: Rounding) -> Released:
    """The `table` of a count, which for flows must be one of `bounded_flows`."""
    panel, min_people = rounding.panel, rounding.min_people
    steps = _steps(count, table, rounding)
    rows, is_kept = safe_rows(table, min_people, steps=steps), is_released(table, min_people, steps)
    withheld = exact_withheld_share(table, min_people, steps, count.accumulator.trimmed / panel.futures)
    total = float(table[amount_in(table)].sum())
    step = rounding.trips_share_step(total) if amount_in(table) == "trips" else rounding.share_step
    used = np.unique(steps[is_kept] if is_kept.any() else rounding.step())
    words = " to ".join(dict.fromkeys(f"{step:,.0f}" for step in used[[0, -1]]))
    return Released(rows, words, withheld, under(withheld, step))


def scaling_note(rounding: Rounding) -> str:
    """How far the scaling was stretched, in steps that no one person's change of home can cross two of.

    The words must hold where no zone is thin, since one person can be the reason that one is.
    """
    scaling = rounding.panel.scaling
    assert scaling is not None
    pooled = under(scaling.pooled_share, share_step(rounding.step() / scaling.residents))
    step = max(EFFECTIVE_SHARE_STEP, rounding.share_step)
    effective = next_step_above(scaling.effective_share, step)
    return (
        "If any zone has too few phones for its residents, other zones' phones help to stand for them. The share of "
        f"the population that needs this is {pooled}. Nobody stands for more than "
        f"{doubled_to_cover(THIN_ZONE_WEIGHT, scaling.heaviest):.0f} times as many residents as the mean person, and "
        f"the effective sample is {effective - step:.0%} to {effective:.0%} of the people in the data."
    )


def _steps(count: Count, table: pl.DataFrame, rounding: Rounding) -> Array:
    """[row]."""
    panel = rounding.panel
    if isinstance(count, PresenceCount):
        return np.asarray(rounding.by_day()[_period_of(table, panel.times(1440 * np.arange(panel.days)))])
    if isinstance(count, OdCount):
        assert count.most is not None
        return np.asarray(2 * count.most[_period_of(table, panel.times(count.periods.minutes))])
    if isinstance(count, TripCount) and not isinstance(count, DepartureCount):
        # A person moves the ends of an interval up to twice as far, which the allowance for moving house covers too.
        slots = int((count.periods.of_slot == 0).sum()) * panel.trip_rate.factor
        return np.full(len(table), rounding.step(slots if panel.scaling else 2 * slots))
    # Each day adds one at most to a motif, a distance or a slot's departures.
    return np.full(
        len(table), _step_of_people(rounding.step(int((panel.people_by_day > 0).sum())), count.accumulator, rounding)
    )


def _step_of_people(least: float, accumulator: Accumulator, rounding: Rounding) -> float:
    """The doubling of `least` that is nearest to what a step of people adds to a row, which hides withheld rows."""
    return float(
        doubled_to_cover(least, people_step(rounding.min_people) * accumulator.amount_per_person / math.sqrt(2))
    )


def _period_of(table: pl.DataFrame, starts: Array) -> Array:
    return np.asarray(np.searchsorted(starts, table["time"].to_numpy(), "right") - 1)
