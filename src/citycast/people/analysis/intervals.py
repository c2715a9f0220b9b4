"""Which tables have an interval, and what it allows for."""

from citycast.people.analysis.accumulator import INTERVAL
from citycast.people.analysis.panel import Panel

TRIPS_SWING, PRESENCE_SWING = 0.1, 0.03
"""See `Accumulator.result`. `benchmarks/people/interval_coverage.py` checks them."""


def what_an_interval_is(panel: Panel) -> str:
    means = f"Figures are means over {panel.futures} sampled futures, and low" if panel.is_forecast else "Low"
    sample = ", which allows for how few people a figure rests on" if panel.scaling else ""
    return f"{means} to high is an {INTERVAL:.0%} interval{sample}."


def swing_of(panel: Panel, swing: float) -> float | None:
    """For `Accumulator.result`. What was observed has an interval only once it is scaled up."""
    return swing if panel.is_forecast else 0.0 if panel.scaling else None
