"""People in zones."""

import math
from collections.abc import Mapping

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.messages import log
from citycast.people.analysis.accumulator import INTERVAL
from citycast.people.analysis.counting import Count, Visits
from citycast.people.analysis.intervals import presence_spread
from citycast.people.analysis.panel import Panel
from citycast.people.analysis.population import Population, with_choices
from citycast.people.analysis.population_parts import RowChoice
from citycast.people.analysis.subjects import Subject, announced_panel
from citycast.people.analysis.weights import scaled
from citycast.people.analysis.zoning import Zoning, packed
from citycast.space.zones import ZoneChoice

MAX_PRESENCE_ROWS = 100_000_000


def presence(
    subject: Subject,
    zones: ZoneChoice = None,
    *,
    population: Population = None,
    population_columns: Mapping[str, str] | None = None,
    population_rows: RowChoice | None = None,
    samples: int | None = None,
    zeros: bool = True,
) -> pl.DataFrame:
    """How many `people` are in each `area` in the slot from `time`, by time and area. Options are as for `od`.

    With a `population`, a column of that name holds the scaled count. `low` and `high` bound that column, or else a
    forecast's `people`. A zone that anyone visits has a row in every slot, so that the table is input for `flows`,
    where an absent row is missing; `zeros=False` leaves out the empty ones.
    """
    panel = announced_panel(subject, samples)
    zoning = Zoning(panel.timelines, zones)
    population = with_choices(population, population_columns, population_rows)
    count = PresenceCount(scaled(panel, zoning, population), zoning, zeros=zeros)
    count.panel.count([count])
    log.info("%s", count.meaning)
    return count.table()


class PresenceCount(Count):
    zoning: Zoning
    zones_in_key = 1

    def __init__(self, panel: Panel, zoning: Zoning, *, zeros: bool = False) -> None:
        super().__init__(PresenceCount, zoning, is_weighted=panel.weights is not None)
        self.panel, self.zeros = panel, zeros

    @property
    def meaning(self) -> str:
        scale = "" if self.panel.weights is None else ", and `population` is that count scaled up"
        slot, zones = self.panel.timelines.slot_minutes, self.zoning.zones.label
        return f"`people` are those in the data who spent most of a {slot}-minute slot in one of the {zones}{scale}."

    def add(self, visits: Visits) -> None:
        slots, starts = self.panel.timelines.slots, visits.day_starts
        slot = (visits.day[starts, None] * slots + np.arange(slots)).ravel()
        keys = packed(slot, np.repeat(visits.zones(self.zoning), visits.slots))
        self.accumulator.add(keys, np.repeat(visits.person[starts], slots), np.repeat(visits.weight[starts], slots))

    def table(self) -> pl.DataFrame:
        rows = self.accumulator.result(presence_spread(self.panel))
        order, slot, (rank,) = self.zoning.unpacked(rows["key"].to_numpy(), 1)
        scaled_count = [] if self.panel.weights is None else [pl.col("amount").alias("population")]
        rows = rows.select("people", *scaled_count, pl.exclude("key", "people", "amount"))[order]
        if self.zeros:
            rows, slot, rank = _with_zeros(rows, slot, rank)
            if self.panel.scaling:
                # So many residents can be there, and one time in five none of them is in the panel.
                unseen = math.ceil(-math.log(1 - INTERVAL) * max(self.accumulator.mean_weight - 1, 0))
                rows = rows.with_columns(high=pl.when(pl.col("people") > 0).then("high").otherwise(unseen))
        area = self.zoning.zones.ids(np.sort(self.zoning.keys)).gather(rank)
        return pl.DataFrame({"area": area, "time": self.panel.times(slot * self.panel.timelines.slot_minutes)}).hstack(
            rows
        )


def _with_zeros(rows: pl.DataFrame, slot: Array, zone: Array) -> tuple[pl.DataFrame, Array, Array]:
    """A row for every pair of a slot and a zone that occur."""
    (slots, slot), (zones, zone) = (np.unique(numbers, return_inverse=True) for numbers in (slot, zone))
    if len(slots) * len(zones) > MAX_PRESENCE_ROWS:
        raise InputError(
            f"{len(zones):,} zones in {len(slots):,} slots pass the limit of {MAX_PRESENCE_ROWS:,} rows; give larger "
            "zones, or leave out the empty ones with zeros=False (--no-zeros)."
        )
    values = np.zeros((rows.width, len(slots), len(zones)))
    values[:, slot, zone] = rows.to_numpy().T
    every = pl.DataFrame({name: column.ravel() for name, column in zip(rows.columns, values, strict=True)})
    return every, slots.repeat(len(zones)), np.tile(zones, len(slots))
