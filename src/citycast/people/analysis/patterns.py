"""The shape of people's days: motifs, distances and departure times (MSTDP's section V-C)."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from citycast.errors import InputError
from citycast.people.analysis import motif_shapes
from citycast.people.analysis.accumulator import Numbering
from citycast.people.analysis.counting import Count, Visits
from citycast.people.analysis.intervals import trips_spread
from citycast.people.analysis.od import departing
from citycast.people.analysis.panel import Panel
from citycast.people.analysis.periods import Periods
from citycast.people.analysis.subjects import Subject, announced_panel

EDGES_KM = (1, 2, 5, 10, 20, 50, 100)
_SHARE = (pl.col("amount") / pl.col("amount").sum()).alias("share")
_PEOPLE = pl.col("^(people|heaviest)$")


def motifs(subject: Subject, *, samples: int | None = None) -> pl.DataFrame:
    """Daily motifs, the commonest first: a day's cells and the trips between them, up to isomorphism.

    Days run from midnight, and one that does not end where it began stays open. The columns are `motif` (`A` for no
    trip, `A>B B>A`, ..., or `7 places` for all the graphs of such a size), its `number` among Schneider's 17 or null,
    `places`, person-`days`, their `share`, and the distinct `people`. A forecast gives means over `samples` futures.
    """
    count = MotifCount(announced_panel(subject, samples))
    count.panel.count([count])
    return count.table()


def distances(subject: Subject, *, edges_km: Sequence[float] = EDGES_KM, samples: int | None = None) -> pl.DataFrame:
    """How far people go in a day, in straight lines between the centres of cells.

    The columns are `over_km`, `up_to_km`, person-`days`, their `share`, and the distinct `people`. The first row, up to
    0 km, holds the days with no trip.
    """
    count = DistanceCount(announced_panel(subject, samples), edges_km)
    count.panel.count([count])
    return count.table()


def departures(subject: Subject, *, samples: int | None = None) -> pl.DataFrame:
    """When trips start, over all days: the slot's `time` of day, `trips`, their `share`, and the distinct `people`."""
    count = DepartureCount(announced_panel(subject, samples))
    count.panel.count([count])
    return count.table()


class MotifCount(Count):
    def __init__(self, panel: Panel) -> None:
        super().__init__(MotifCount)
        self.panel = panel
        self._drawn, self._canonical = Numbering(), np.empty(0, np.int64)

    def add(self, visits: Visits) -> None:
        starts = visits.day_starts
        numbers = self._drawn.numbers(motif_shapes.drawn_shapes(visits.cell, starts))
        self._canonical = np.append(self._canonical, motif_shapes.canonical(self._drawn.keys[len(self._canonical) :]))
        self.accumulator.add(self._canonical[numbers], visits.person[starts], visits.weight[starts])

    def table(self) -> pl.DataFrame:
        rows = self.accumulator.result().sort("amount", "key", descending=[True, False])
        shapes = rows["key"].to_list()
        return rows.select(
            pl.Series("motif", map(motif_shapes.name_of, shapes), pl.String),
            pl.Series("number", map(motif_shapes.standard_numbers().get, shapes), pl.Int64),
            pl.Series("places", map(motif_shapes.places_in, shapes), pl.Int64),
            pl.col("amount").alias("days"),
            _SHARE,
            _PEOPLE,
        )


class DistanceCount(Count):
    def __init__(self, panel: Panel, edges_km: Sequence[float] = EDGES_KM) -> None:
        super().__init__(partial(DistanceCount, edges_km=edges_km))
        self.panel = panel
        self._edges = np.array([0, *edges_km, np.inf], np.float64)
        if not (np.diff(self._edges) > 0).all():
            raise InputError(f"edges_km is {edges_km!r}; give finite distances over 0, in ascending order.")

    def add(self, visits: Visits) -> None:
        starts, leaving, cells = visits.day_starts, visits.leaving, Numbering()
        number = cells.numbers(visits.cell)
        centres = self.panel.timelines.grid.km_in_space(cells.keys)
        km = np.linalg.norm(centres[number[leaving + 1]] - centres[number[leaving]], axis=1)
        daily = np.bincount((np.cumsum(visits.slot == 0) - 1)[leaving], km, len(starts))
        # A hair under, so that trips of whole cells do not pass their edge by rounding.
        self.accumulator.add(np.searchsorted(self._edges, daily * 0.9999), visits.person[starts], visits.weight[starts])

    def table(self) -> pl.DataFrame:
        bins = pl.DataFrame({"over_km": [None, *self._edges[:-1].tolist()], "up_to_km": self._edges})
        rows = _every_key(self.accumulator.result(), len(bins))
        return bins.hstack(rows.select(pl.col("amount").alias("days"), _SHARE.fill_nan(None), _PEOPLE))


class TripCount(Count):
    """All trips in each period, wherever they go."""

    def __init__(self, panel: Panel, periods: Periods) -> None:
        super().__init__(partial(TripCount, periods=periods), is_weighted=panel.weights is not None)
        self.panel, self.periods = panel, periods

    def add(self, visits: Visits) -> None:
        leaving, period = departing(visits, self.periods)
        self.accumulator.add(period, visits.person[leaving], visits.weight[leaving] * self.panel.trip_rate.factor)

    def table(self) -> pl.DataFrame:
        rows = _every_key(self.accumulator.result(trips_spread(self.panel)), len(self.periods.minutes))
        return pl.DataFrame({"time": self.panel.times(self.periods.minutes)}).hstack(rows.rename({"amount": "trips"}))


class DepartureCount(TripCount):
    def __init__(self, panel: Panel) -> None:
        slots = np.arange(panel.timelines.slots)
        of_slot = np.broadcast_to(slots, (panel.days, len(slots)))
        super().__init__(panel, Periods(of_slot, slots * panel.timelines.slot_minutes, "slot of the day"))

    def table(self) -> pl.DataFrame:
        share = (pl.col("trips") / pl.col("trips").sum()).fill_nan(None).alias("share")
        return super().table().select(pl.col("time").dt.time(), "trips", share, _PEOPLE)


def _every_key(rows: pl.DataFrame, count: int) -> pl.DataFrame:
    keys = pl.DataFrame({"key": np.arange(count)})
    return keys.join(rows, on="key", how="left", maintain_order="left").drop("key").fill_null(0)
