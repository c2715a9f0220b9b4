"""The tables that users act on, against those of the observed days, beside the average of past weeks."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.cluster import Deferred
from citycast.people.analysis.attendance import slots_seen
from citycast.people.analysis.od import OdCount
from citycast.people.analysis.panel import Panel, Partition
from citycast.people.analysis.patterns import TripCount
from citycast.people.analysis.periods import hourly_periods
from citycast.people.analysis.presence import PresenceCount
from citycast.people.analysis.subjects import panel_of
from citycast.people.analysis.zoning import Zoning
from citycast.people.forecasting import Forecast
from citycast.people.models.analog_days import AnalogDays
from citycast.people.scoring.city_metrics import SMALLEST_CHECKED, aligned_values, coverage
from citycast.people.slots.timelines import Timelines
from citycast.space.zones import Zones

PAST_WEEKS = 4
TABLES = {
    "Flow": (["origin", "destination", "time"], "trips"),
    "Presence": (["area", "time"], "people"),
    "Hourly": (["time"], "trips"),
}
"""Each one's keys and amount, under the name with which its metrics begin."""

Tables = dict[str, pl.DataFrame]


class Miss(NamedTuple):
    """Both are shares of the sum observed."""

    error: float
    """The sum of the rows' absolute errors."""
    bias: float


@dataclass(frozen=True)
class TableScore:
    forecast: Miss
    past_weeks: Miss | None
    """None where some scored day has no week before it."""
    coverage: float | None
    intervals: int
    """How many were checked for `coverage`."""
    sway: float
    """Of the sum observed, the most that one person can make up."""


class TableScorer:
    """Gathers the unscaled tables of forecasts from several origins within `timelines`, and of what was then seen."""

    def __init__(self, timelines: Timelines, zones: Zones, period: str, samples: int | None = None) -> None:
        self._timelines, self._zoning, self._seen = timelines, Zoning(timelines, zones), slots_seen(timelines)
        self._period, self._samples = period, samples
        self._forecast: list[Tables] = []
        self._observed: list[Tables] = []
        self._averages: list[Tables] = []
        self._days = 0

    def add(self, forecast: Forecast) -> None:
        """Where it replays past days, it may be of some of the people. The others then replay in every future."""
        origin, days = forecast.past.days, np.arange(forecast.days)
        weeks = origin - 7 * np.arange(1, min(origin // 7, PAST_WEEKS) + 1)[:, None] + days
        # A week with an outage would make the average too easy to beat.
        weeks = weeks[np.asarray(self._seen.any(0))[weeks].all(1)]
        self._forecast.append(self._tables(self._of_everyone(forecast)))
        self._observed.append(self._tables(self._mean_of(origin + days[None], origin)))
        if len(weeks):
            self._averages.append(self._tables(self._mean_of(weeks, origin)))
        self._days += forecast.days

    def scores(self) -> dict[str, TableScore]:
        """Of the tables in which anything was observed."""
        found = {}
        for name, (keys, amount) in TABLES.items() if self._days else ():
            observed, forecast = (_joined(tables, name) for tables in (self._observed, self._forecast))
            if not (total := float(observed[amount].sum())):
                continue
            has_average = len(self._averages) == len(self._observed)
            found[name] = TableScore(
                _miss(observed, forecast, keys, amount),
                _miss(observed, _joined(self._averages, name), keys, amount) if has_average else None,
                coverage(observed, forecast, amount),
                int((forecast[amount] >= SMALLEST_CHECKED).sum()),
                self._days * self._timelines.slots / total,
            )
        return found

    def _of_everyone(self, forecast: Forecast) -> Panel:
        past = self._timelines.before(forecast.past.days)
        panel = panel_of(replace(forecast, past=past), self._samples)
        is_forecast = past.people.is_in(forecast.past.people.implode()).to_numpy()

        def cells(analogs: AnalogDays, future: int) -> Array:
            everyones = past.cells[:, analogs.sources[future]]
            everyones[is_forecast] = forecast.city_cells(analogs, future)
            return np.asarray(everyones)

        futures = [Deferred(cells, panel.analogs, future) for future in range(panel.futures)]
        return replace(panel, partitions=[Partition.of(past, futures)])

    def _mean_of(self, sources: Array, origin: int) -> Panel:
        """The observed days `sources` [week, day], as if each week began at `origin`."""
        timelines, counted = self._timelines, self._seen > 0
        weeks = Partition.of(timelines, [timelines.cells[:, days] for days in sources])
        analogs = AnalogDays(sources, np.zeros(sources.shape[1], np.int64), np.asarray(counted.any(0)))
        return Panel(timelines, [weeks], self._seen, timelines.date_of(origin), counted, analogs=analogs)

    def _tables(self, panel: Panel) -> Tables:
        flows, presence = OdCount(panel, self._zoning, self._period), PresenceCount(panel, self._zoning)
        hourly = TripCount(panel, hourly_periods(panel.days, panel.timelines.slots))
        panel.count([flows, presence, hourly])
        return dict(zip(TABLES, (flows.table(), presence.table(), hourly.table()), strict=True))


def _joined(tables: list[Tables], name: str) -> pl.DataFrame:
    return pl.concat(one[name].drop("heaviest", strict=False) for one in tables)


def _miss(observed: pl.DataFrame, guess: pl.DataFrame, keys: list[str], amount: str) -> Miss:
    seen, guessed = aligned_values(observed, guess, keys, amount)
    return Miss(float(np.abs(guessed - seen).sum() / seen.sum()), float(guessed.sum() / seen.sum() - 1))
