"""Counts past the door: one array of area x feature x step, in which NaN is missing and 0 is zero."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.display import html_summary
from citycast.errors import InputError
from citycast.flows.clock import Clock
from citycast.space.zones import Zones
from citycast.tables.durations import spelled
from citycast.tables.summary import Summary

MOST_VALUES = 1_000_000_000
AREAS_AT_A_TIME = 2000
RETIRED_AFTER_DAYS = 7
"""Of silence, for an area that the table has stopped listing."""
RETIRED_AFTER_DAYS_IF_LISTED = 28
"""A counter that is still listed, with blanks, is more likely under repair."""


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    areas: pl.DataFrame
    """`area`, `name`, `lat`, `lon`, `description`, sorted by `area`. What is not known is null."""
    features: tuple[str, ...]
    values: Array
    """float32 [area, feature, step]. The last step is where the well-covered data ends."""
    clock: Clock
    country: str | None = None
    """Whose public holidays apply."""
    summary: Summary = field(default_factory=Summary)
    zones: Zones | None = None
    """The areas' shapes, where they have any."""
    listed_steps: Array | None = None
    """[area]: the step after each area's last row, blank or not."""
    next_microsecond: int | None = None
    """When the step after the last begins, which the wall clock alone does not tell in a repeated hour."""
    subject: str | None = None
    """What is counted, in a few words, for the models that read text."""
    city_is_whole: bool | None = None
    """Where these are some of a city's areas, what `is_whole` says of them all."""

    def __repr__(self) -> str:
        return (
            f"{len(self.areas):,} areas x {self.steps:,} steps of {spelled(self.clock.step_minutes)} "
            f"({', '.join(self.features)}) up to {self.clock.time_of(self.steps):%Y-%m-%d %H:%M}"
        )

    def _repr_html_(self) -> str:
        first, end = (f"{self.clock.time_of(step):%Y-%m-%d %H:%M}" for step in (0, self.steps))
        missing = sum(int(np.isnan(block).sum()) for block in blocks(self.values))
        facts = {
            "Areas": f"{len(self.areas):,}",
            "Features": ", ".join(self.features),
            "Steps": f"{self.steps:,} of {spelled(self.clock.step_minutes)}, from {first} to {end}",
            "Missing": f"{missing / max(self.values.size, 1):.1%} of the counts",
            "Holidays": self.country or "none",
        }
        return html_summary("Counts", facts, self.areas)

    @property
    def steps(self) -> int:
        return int(self.values.shape[2])

    @cached_property
    def is_whole(self) -> bool:
        """Whether these are numbers of events, as opposed to estimates or rates. A sample of the areas tells."""
        if self.city_is_whole is not None:
            return self.city_is_whole
        sample = self.values[:: max(len(self.values) // 16, 1), :, -2000:]
        # The mean of a repeated hour's two counts may be a half.
        return bool((sample > np.floor(sample)).sum() <= 0.02 * (sample > 0).sum())

    def between(self, first: int, stop: int) -> Self:
        """Only the steps from `first` up to `stop`."""
        first = max(first, 0)
        return replace(
            self,
            values=self.values[:, :, first:stop],
            clock=self.clock.from_step(first),
            listed_steps=None if self.listed_steps is None else self.listed_steps - first,
            next_microsecond=self.next_microsecond if stop >= self.steps else None,
        )

    def of_areas(self, chosen: Array) -> Self:
        """Only the areas where the mask `chosen` is true."""
        if chosen.all():
            return self
        listed = None if self.listed_steps is None else self.listed_steps[chosen]
        return replace(self, areas=self.areas.filter(chosen), values=self.values[chosen], listed_steps=listed)

    def live_series(self) -> Array:
        """[area, feature]: which have been heard from lately enough to forecast."""

        def heard_within(days: int, areas: Array | slice) -> Array:
            return np.asarray(~np.isnan(self.values[areas, :, -days * self.clock.steps_a_day - 1 :]).all(-1))

        live = ~np.isnan(self.values[:, :, -1])
        if len(doubtful := np.flatnonzero(~live.all(1))):
            is_listed = True if self.listed_steps is None else self.listed_steps[doubtful, None] >= self.steps
            live[doubtful] = heard_within(RETIRED_AFTER_DAYS, doubtful) | (
                is_listed & heard_within(RETIRED_AFTER_DAYS_IF_LISTED, doubtful)
            )
        return np.asarray(live)


def blocks(values: Array) -> list[Array]:
    """Views of a few areas each, so that temporary arrays stay small."""
    return [values[first : first + AREAS_AT_A_TIME] for first in range(0, len(values), AREAS_AT_A_TIME)]


def require_size(areas: int, features: int, steps: int) -> None:
    if areas * features * steps > MOST_VALUES:
        raise InputError(
            f"{areas:,} areas x {features} features x {steps:,} steps are over {MOST_VALUES:,} counts; "
            "give a longer step, larger zones or a shorter period."
        )
