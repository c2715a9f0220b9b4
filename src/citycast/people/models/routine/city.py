"""What a fitted model knows of the whole city: which cells draw visitors, when people set out, and how days vary."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.people.models.amenities import Amenities
from citycast.people.slots.timelines import Timelines
from citycast.people.slots.trips import trips_in

FEWEST_VISITORS = 16
"""Cells that fewer people went to are not kept, so that a saved model holds nobody's own places."""
PRIOR_DAY_SPREAD = 0.07
PRIOR_UNREST = 0.14
PRIOR_SPREAD_DAYS = 3
RECENT_DAYS = 28
PEOPLE_READ = 20_000


@dataclass(frozen=True)
class CityProfile:
    cells: Array = field(default_factory=lambda: np.empty(0, np.int64))
    pull: Array = field(default_factory=lambda: np.empty(0, np.float32))
    """For each of the sorted `cells`, its visitors over those of a typical cell that is not kept."""
    day_spread: float = PRIOR_DAY_SPREAD
    """The standard deviation of the logarithm of a day's trips per person, among days of one kind."""
    unrest: float = PRIOR_UNREST
    """Added to the log odds of leaving, so that samples make as many trips as these people do."""
    hourly_unrest: Array = field(default_factory=lambda: np.zeros((2, 1)))
    """[(workday, day off), slot of arrival]: added as well, so that they make them at the same times."""

    @classmethod
    def of(cls, timelines: Timelines, amenities: Amenities | None = None) -> Self:
        timelines = timelines.at_most(PEOPLE_READ)
        is_recent = np.arange(timelines.days) >= timelines.days - RECENT_DAYS
        whole = timelines.whole & is_recent
        person, day, _, _, destination = trips_in(timelines.cells, whole)
        visitors = pl.DataFrame({"person": person, "cell": destination}).unique().group_by("cell").len().sort("cell")
        cells, counts = visitors["cell"].to_numpy(), visitors["len"].to_numpy()
        is_kept = counts >= FEWEST_VISITORS
        # Among the cells left out are all those that nobody went to.
        typical = max(np.median(counts[~is_kept]) / 2, 1) if not is_kept.all() else 1
        trips = np.bincount(person * timelines.days + day, minlength=whole.size).reshape(whole.shape)
        spread = _day_spread(trips, whole, timelines.days_off())
        kept, pull = cells[is_kept], counts[is_kept] / typical
        if amenities is not None and len(guessed := np.setdiff1d(amenities.cells, kept)):
            guesses = (
                1
                + amenities.of(guessed)
                @ _visitors_per_place(amenities, guessed, cells[~is_kept], counts[~is_kept])
                / typical
            )
            kept, order = np.unique(np.append(kept, guessed), return_index=True)
            pull = np.append(pull, guesses)[order]
        return cls(kept, pull.astype(np.float32), spread)

    def unrest_on(self, days_off: Array, slots: int) -> Array:
        """[day, slot], also for slots of another length than those that were fitted."""
        wanted, fitted = (np.arange(count) / count for count in (slots, self.hourly_unrest.shape[1]))
        by_kind = np.array([np.interp(wanted, fitted, kind, period=1) for kind in self.hourly_unrest])
        return np.asarray(self.unrest + by_kind[days_off.astype(np.int64)])


def _visitors_per_place(amenities: Amenities, quiet: Array, visited: Array, visitors: Array) -> Array:
    """For each kind, fitted over all the quiet cells, so that one's pull says nothing of who went there."""
    from scipy.optimize import nnls

    cells = np.union1d(quiet, visited)
    counts = np.zeros(len(cells))
    counts[np.searchsorted(cells, visited)] = visitors
    return np.asarray(nnls(np.column_stack([np.ones(len(cells)), amenities.of(cells)]), counts)[0][1:])


def _day_spread(trips: Array, whole: Array, days_off: Array) -> float:
    """Each day's trips against its people's means, less the sampling noise of a panel of this size."""
    variance, degrees = PRIOR_DAY_SPREAD**2 * PRIOR_SPREAD_DAYS, PRIOR_SPREAD_DAYS
    for is_kind in (days_off, ~days_off):
        made, present = trips[:, is_kind], whole[:, is_kind]
        means = present * (made.sum(1) / np.maximum(present.sum(1), 1))[:, None]
        is_busy = means.sum(0) >= 10
        surplus, expected = (made - means)[:, is_busy], means.sum(0)[is_busy]
        variance += max(((surplus.sum(0) ** 2 - (surplus**2).sum(0)) / expected**2).sum(), 0)
        degrees += max(is_busy.sum() - 1, 0)
    return float(np.sqrt(variance / degrees))
