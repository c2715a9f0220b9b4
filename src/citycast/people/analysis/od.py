"""Trips between zones."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.messages import log
from citycast.people.analysis.counting import Count, Visits
from citycast.people.analysis.intervals import trips_spread
from citycast.people.analysis.panel import Panel
from citycast.people.analysis.periods import NO_PERIOD, Periods, periods_of
from citycast.people.analysis.population import Population, with_choices
from citycast.people.analysis.population_parts import RowChoice
from citycast.people.analysis.subjects import Subject, announced_panel
from citycast.people.analysis.trip_rates import with_trip_rate
from citycast.people.analysis.weights import scaled
from citycast.people.analysis.zoning import Zoning, packed
from citycast.space.zones import ZoneChoice

PERIOD = "day"
ROWS_AT_A_TIME = 2_000_000
MAX_MATRIX_CELLS = 25_000_000


def od(
    subject: Subject,
    zones: ZoneChoice = None,
    *,
    period: str = PERIOD,
    population: Population = None,
    population_columns: Mapping[str, str] | None = None,
    population_rows: RowChoice | None = None,
    trips_per_day: float | None = None,
    samples: int | None = None,
) -> pl.DataFrame:
    """Origin-destination flows of a forecast or of timelines, by time, origin and destination.

    A trip is a change of cell between two slots of one day, and departs in the first. It may stay within a zone; a
    place in no zone is `outside`. With no `zones`, each cell is one. `period` is `slot`, `day`, `all`, a length such as
    `3h`, or bands of hours such as `7-10,16-19`.

    The columns are `origin`, `destination`, `time` (the period's start), `trips`, and the distinct `people` who make
    them. A pair with no trips has no row. For a forecast both are means over the `samples` futures of
    `Forecast.city_samples`, and `low` and `high` bound `trips` with 80% probability. Unscaled, it is the table that
    those days' records are expected to give.

    `population` scales the trips, but never `people`, up to the city, and corrects for the trips that fall between
    records. `low` and `high` then allow for how few people a row rests on, and observed days have them too.
    `trips_per_day` is a surveyed rate for each person, to scale to in place of that correction. `population_columns`
    names a table's `area` and `population`, and `population_rows` the values to keep in its other columns. `heaviest`
    is there only if one person adds far more to a row than most.
    """
    panel = announced_panel(subject, samples)
    zoning = Zoning(panel.timelines, zones)
    population = with_choices(population, population_columns, population_rows)
    count = OdCount(with_trip_rate(scaled(panel, zoning, population), trips_per_day), zoning, period)
    count.panel.count([count])
    log.info("%s", count.meaning)
    return count.table()


def od_matrix(flows: pl.DataFrame, *, absent: float | None = 0) -> pl.DataFrame:
    """An `od` table as a square for each time: a row for each origin, and a column of trips for each destination.

    Give `absent=None` for a released table, in which a missing row may be withheld and not zero.
    """
    zones = pl.concat([flows["origin"], flows["destination"]]).unique().alias("origin")
    zones = zones.to_frame().sort(pl.col("origin").str.len_chars(), "origin").to_series()
    times = flows["time"].unique().sort()
    if len(times) * len(zones) ** 2 > MAX_MATRIX_CELLS:
        raise InputError(
            f"A matrix of {len(zones):,} zones at {len(times):,} times passes the limit of {MAX_MATRIX_CELLS:,} cells; "
            "give larger zones or period 'all', or keep the long table."
        )
    origin, destination = (
        flows[end].cast(pl.Enum(zones)).to_physical().to_numpy() for end in ("origin", "destination")
    )
    trips = np.full((len(times), len(zones), len(zones)), np.nan if absent is None else float(absent))
    trips[times.search_sorted(flows["time"]).to_numpy(), origin, destination] = flows["trips"].to_numpy()
    rows = times.to_frame().join(zones.to_frame(), how="cross", maintain_order="left_right")
    names = [f"{zone} " if zone in rows.columns else zone for zone in zones]
    columns = trips.reshape(len(rows), len(zones)).T
    return rows.hstack([pl.Series(name, column, nan_to_null=True) for name, column in zip(names, columns, strict=True)])


class OdCount(Count):
    zoning: Zoning
    zones_in_key = 2

    def __init__(self, panel: Panel, zoning: Zoning, period: str, most: Array | None = None) -> None:
        """`most` [period] bounds what one person adds to a row."""
        super().__init__(partial(type(self), period=period, most=most), zoning, is_weighted=panel.weights is not None)
        self.panel, self.most = panel, most
        self.periods = periods_of(period, panel.days, panel.timelines.slots)

    @property
    def meaning(self) -> str:
        unit = "by the people in the data" if self.panel.weights is None else "scaled up to the population"
        flows = f"Flows are trips per {self.periods.label}, {unit}, between {self.zoning.zones.label}."
        return f"{what_a_trip_is(self.panel)} {flows} {self.panel.trip_rate.note}".strip()

    def add(self, visits: Visits) -> None:
        leaving, period = departing(visits, self.periods)
        zone = visits.zones(self.zoning)
        keys = packed(period, *self._ends(zone, leaving))
        most = [] if self.most is None else [self.most[period]]
        self.accumulator.add(keys, visits.person[leaving], visits.weight[leaving] * self.panel.trip_rate.factor, *most)

    def _ends(self, zone: Array, leaving: Array) -> tuple[Array, Array]:
        return zone[leaving], zone[leaving + 1]

    def table(self) -> pl.DataFrame:
        return pl.concat(self.parts())

    def parts(self) -> Iterator[pl.DataFrame]:
        """The table, some periods at a time, since a large city's takes several times the accumulator's memory."""
        keys, ids = self.accumulator.keys, self.zoning.zones.ids(np.sort(self.zoning.keys))
        periods = np.linspace(0, len(self.periods.minutes), len(keys) // ROWS_AT_A_TIME + 2).astype(np.int64)
        for first, stop in pairwise(packed(periods, 0 * periods, 0 * periods)):
            rows = self.accumulator.result(trips_spread(self.panel), (keys >= first) & (keys < stop))
            order, period, (origin, destination) = self.zoning.unpacked(rows["key"].to_numpy(), 2)
            where = {"origin": ids.gather(origin), "destination": ids.gather(destination)}
            where["time"] = pl.Series(self.panel.times(self.periods.minutes)[period])
            yield pl.DataFrame(where).hstack(rows.drop("key").rename({"amount": "trips"})[order])


def what_a_trip_is(panel: Panel) -> str:
    timelines = panel.timelines
    return (
        f"A trip is a change of {timelines.grid.cell_m:g} m cell from one {timelines.slot_minutes}-minute slot to the "
        "next within a day, so shorter moves and briefer stops are not counted."
    )


def departing(visits: Visits, periods: Periods) -> tuple[Array, Array]:
    """The visits that end in a trip within some period, and that period."""
    leaving = visits.leaving
    period = periods.of_slot[visits.day[leaving], visits.slot[leaving + 1] - 1]
    return leaving[period != NO_PERIOD], period[period != NO_PERIOD]
