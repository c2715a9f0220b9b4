"""The finest zones and period at which enough trips can be released."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from citycast.people.aggregates import OdCount
from citycast.people.panel import Panel, Visits
from citycast.people.periods import finer_periods
from citycast.people.zoning import Zoning
from citycast.space.grid import MAX_CELL_M

RELEASED_SHARE = 0.5
BLOCK_SIDES = (1, 2, 4, 8, 16, 32, 64)
"""In cells."""
TRIAL_PERSON_DAYS = 50_000


def finest_release(panel: Panel, given: Zoning | None, period: str | None, min_people: int) -> tuple[Zoning, str]:
    """The smallest blocks that release half of the trips by day, and then the shortest period that still does.

    Zones or a period that are `given` stay as they are. The whole horizon is one period only where no days will do.
    Where nothing releases half, the coarsest choice is returned. A large forecast is judged on its first futures.
    """
    futures = int(np.clip(TRIAL_PERSON_DAYS // max(panel.counted.sum(), 1), 1, panel.futures))
    drawn = [list(panel.visits(future)) for future in range(futures)]
    sides = [side * panel.timelines.grid.cell_m for side in BLOCK_SIDES]
    zonings = [given] if given else [Zoning(panel.timelines, side) for side in sides if side <= MAX_CELL_M]

    def releases_half(zoning: Zoning, period: str) -> bool:
        return (
            _released_share(OdCount(replace(panel, is_forecast=False), zoning, period), drawn, min_people)
            >= RELEASED_SHARE
        )

    for longest in [period] if period else ["day", "all"][: panel.days]:
        for zoning in zonings:
            if releases_half(zoning, longest):
                shorter = finer_periods(panel.timelines.slots) if longest == "day" and not period else []
                return zoning, _last_that(lambda choice: releases_half(zoning, choice), longest, shorter)  # noqa: B023
    return zonings[-1], longest


def _last_that(holds: Callable[[str], bool], first: str, others: Sequence[str]) -> str:
    for choice in others:
        if not holds(choice):
            break
        first = choice
    return first


def _released_share(count: OdCount, drawn: list[list[Visits]], min_people: int) -> float:
    for future in drawn:
        for visits in future:
            count.add(visits)
        count.tally.end_future()
    rows = count.tally.result()
    trips = rows["amount"].to_numpy()
    return float(trips[rows["people"].to_numpy() >= min_people].sum() / max(trips.sum(), 1e-9))
