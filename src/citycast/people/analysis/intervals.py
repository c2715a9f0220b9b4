"""Which tables have an interval, and what it allows for."""

import math
from dataclasses import replace

from citycast.people.analysis.accumulator import INTERVAL, Spread
from citycast.people.analysis.panel import Panel
from citycast.people.models.analog_days import MODEL_DAYS

TRIPS_SWING, PRESENCE_SWING = 0.1, 0.03
"""See `Spread`. `benchmarks/people/past_weeks.py` checks them."""


def what_an_interval_is(panel: Panel) -> str:
    means = f"Figures are means over {panel.futures} sampled futures, and low" if panel.is_forecast else "Low"
    sample = ", which allows for how few people a figure rests on" if panel.scaling else ""
    return f"{means} to high is an {INTERVAL:.0%} interval{sample}."


def trips_spread(panel: Panel) -> Spread | None:
    spread = _spread(panel, TRIPS_SWING)
    return spread and replace(spread, swing=math.hypot(spread.swing, panel.trip_rate.spread))


def presence_spread(panel: Panel) -> Spread | None:
    return _spread(panel, PRESENCE_SWING)


def _spread(panel: Panel, swing: float) -> Spread | None:
    """What was observed has an interval only once it is scaled up. Replayed days bring their own swings."""
    if not panel.is_forecast:
        return Spread(is_forecast=False) if panel.scaling else None
    drawn = 1.0 if panel.analogs is None else panel.analogs.drawn_share
    return Spread(swing * drawn, replayed_days=MODEL_DAYS * (1 - drawn) / max(drawn, 0.01))
