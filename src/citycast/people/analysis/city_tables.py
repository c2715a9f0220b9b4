"""The main job's tables of a forecast, complete and released. Everyone is counted before anything is withheld."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import polars as pl

from citycast.people.analysis.coarsening import RELEASED_SHARE, finest_release, released_share
from citycast.people.analysis.margins import Margins
from citycast.people.analysis.od import OdCount
from citycast.people.analysis.panel import Panel
from citycast.people.analysis.patterns import DistanceCount, MotifCount, TripCount
from citycast.people.analysis.periods import hourly_periods
from citycast.people.analysis.presence import PresenceCount
from citycast.people.analysis.recent import beside, recent_panel
from citycast.people.analysis.rounding import Rounding
from citycast.people.analysis.sharing import bounded_flows, released
from citycast.people.analysis.zoning import Zoning

MARGIN = 0.1

Value = TypeVar("Value")


@dataclass(frozen=True)
class Versions(Generic[Value]):
    """What is for its owner alone, and what is for sharing."""

    private: Value
    shared: Value


class Patterns(NamedTuple):
    trips: pl.DataFrame
    """`time`, `trips`, `low`, `high` for the whole city. Recent ones have the forecast's `time`, and a `week`."""
    motifs: pl.DataFrame
    distances: pl.DataFrame


class PatternCounts(NamedTuple):
    trips: TripCount
    motifs: MotifCount
    distances: DistanceCount

    @classmethod
    def of(cls, panel: Panel) -> "PatternCounts":
        hourly = hourly_periods(panel.days, panel.timelines.slots)
        return cls(TripCount(panel, hourly), MotifCount(panel), DistanceCount(panel))

    def tables(self) -> Patterns:
        return Patterns(self.trips.table(), self.motifs.table(), self.distances.table())

    def with_released(self, tables: Patterns, rounding: Rounding) -> Versions[Patterns]:
        safe = (released(count, table, rounding).table for count, table in zip(self, tables, strict=True))
        return Versions(tables, Patterns(*safe))


@dataclass(frozen=True)
class CityTables:
    """Everything that the report draws."""

    od: pl.DataFrame
    od_totals: pl.DataFrame
    """`origin`, `destination` and `trips` over the whole horizon."""
    outflows: pl.DataFrame | None
    """`origin`, `time` and all the `trips` that start there. None where `od` has them all."""
    presence: pl.DataFrame
    ahead: Patterns
    recent: Patterns
    """On the same weekdays of the last weeks."""

    @property
    def areas(self) -> pl.Series:
        """The zones that any row names."""
        ends = (table[end] for table in (self.od, self.od_totals) for end in ("origin", "destination"))
        origins = [] if self.outflows is None else [self.outflows["origin"]]
        return pl.concat([*ends, *origins, self.presence["area"]])


@dataclass(frozen=True)
class CityCounts:
    """Flows and presence stay counts, since a large city's complete tables are written in parts."""

    rounding: Rounding
    period: str
    flows: Versions[OdCount]
    shared_margins: Margins
    presence: Versions[PresenceCount]
    ahead: Versions[Patterns]
    time_step: str
    """Of the patterns' trips, in words."""
    recent: Versions[Patterns]
    recently_filled: float | None
    """The share of the recent slots that were not observed; None with no recent days."""

    @property
    def trips(self) -> float:
        return float(self.ahead.private.trips["trips"].sum())


def count_city(rounding: Rounding, own: Zoning, period: str | None, *, shares_own: bool) -> CityCounts:
    """Private counts are by the `own` zones. Unless `shares_own`, shared ones are by the finest that will do."""
    panel, min_people, tried = rounding.panel, rounding.min_people, None
    # A choice made on the first futures can fall just short on all of them, and is then made again with a margin.
    for share in (RELEASED_SHARE, RELEASED_SHARE + MARGIN):
        shared, chosen = finest_release(panel, own if shares_own else None, period, min_people, share)
        if (shared.zones, chosen) == tried:
            break
        tried, shared = (shared.zones, chosen), own if shared.zones == own.zones else shared
        flows = Versions(OdCount(panel, own, chosen), bounded_flows(rounding, shared, chosen))
        present = {zoning: PresenceCount(panel, zoning) for zoning in (own, shared)}
        presence, patterns = Versions(present[own], present[shared]), PatternCounts.of(panel)
        margins = Margins.of(rounding, flows.shared, chosen)
        panel.count([*dict.fromkeys([flows.private, flows.shared, *margins]), *present.values(), *patterns])
        if released_share(flows.shared, min_people) >= RELEASED_SHARE:
            break
    ahead, recent = patterns.with_released(patterns.tables(), rounding), recent_panel(panel)
    lately, filled = _recent_patterns(recent, ahead.private, min_people), recent.filled_share if recent else None
    return CityCounts(rounding, chosen, flows, margins, presence, ahead, patterns.trips.periods.label, lately, filled)


def _recent_patterns(recent: Panel | None, ahead: Patterns, min_people: int) -> Versions[Patterns]:
    if recent is None:
        empty = Patterns(*(table.clear().with_columns(week=0) for table in ahead))
        return Versions(empty, empty)
    counts = PatternCounts.of(recent)
    recent.count(counts)
    seen, tables = pl.Series(recent.times(1440 * np.flatnonzero(recent.counted.any(0)))).implode(), counts.tables()
    # Weeks are numbered before any row is withheld.
    trips = beside(ahead.trips["time"], tables.trips.filter(pl.col("time").dt.truncate("1d").is_in(seen)))
    return counts.with_released(tables._replace(trips=trips), Rounding(recent, min_people))
