"""Scaling a panel's trips up to those that its people really make."""

import math
from dataclasses import replace

from citycast.errors import InputError, require_between
from citycast.messages import log
from citycast.people.analysis.missed_trips import MissedTrips, missed_trips
from citycast.people.analysis.panel import Panel, TripRate

MOST_TRIPS_PER_DAY = 20
LOG_STEP = 0.05
"""The factor goes in such steps, so that one person's trips all but never move every shared figure with it."""
LARGE_FACTOR = 1.5
"""From here on a third of the trips are unseen, and one factor cannot put them at their own hours and days."""
_WIDTH_OF_80 = 2 * 1.2816


def with_trip_rate(panel: Panel, trips_per_day: float | None) -> Panel:
    """Scaled to a surveyed rate, or else, where it stands for a population, for the trips that its records miss."""
    require_trips_per_day(trips_per_day)
    if trips_per_day is None and panel.scaling is None:
        return panel
    missed = missed_trips(panel.timelines)
    if trips_per_day is None:
        rate = _estimated(missed)
    elif missed.counted_per_day:
        factor = _stepped(trips_per_day / missed.counted_per_day)
        rate = TripRate(
            factor, 0, f"Trips are multiplied by {factor:g}, to make about {trips_per_day:g} a person a day."
        )
    else:
        raise InputError("The records show no trip to scale up; give smaller cells, or leave out trips_per_day.")
    if rate.factor >= LARGE_FACTOR:
        caution = "The factor corrects only the total: the split by hour and by weekday can be far off."
        rate = replace(rate, note=f"{rate.note} {caution}")
    if rate.note:
        log.warning("%s", rate.note)
    return replace(panel, trip_rate=rate)


def require_trips_per_day(trips_per_day: float | None) -> None:
    if trips_per_day is not None:
        require_between("trips_per_day", trips_per_day, 0.01, MOST_TRIPS_PER_DAY)


def _estimated(missed: MissedTrips) -> TripRate:
    factor = _stepped(missed.factor)
    notes = [f"Trips are multiplied by {factor:g}, for those that fall between records."] * (factor > 1)
    if missed.basis in ("made by trips", "too few") or missed.is_capped:
        notes.append("More trips may fall between records than they can show; --trips-per-day takes a surveyed rate.")
    spread = math.log(missed.high / missed.low) / _WIDTH_OF_80 if missed.basis == "estimated" else 0
    return TripRate(factor, LOG_STEP * round(spread / LOG_STEP), " ".join(notes))


def _stepped(factor: float) -> float:
    return float(f"{math.exp(LOG_STEP * round(math.log(factor) / LOG_STEP)):.3g}")
