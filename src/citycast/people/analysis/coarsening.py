"""The finest zones and period at which enough trips can be released."""

from functools import partial
from itertools import takewhile

from citycast.people.analysis.od import OdCount
from citycast.people.analysis.panel import Panel
from citycast.people.analysis.periods import finer_periods
from citycast.people.analysis.zoning import Zoning
from citycast.space.grid import MAX_CELL_M

RELEASED_SHARE = 0.5
KEPT_IN_GIVEN_ZONES = 0.75
"""Someone who brings zones wants their flows, so a period shorter than a day may cost only a quarter of them."""
BLOCK_SIDES = (1, 2, 4, 8, 16, 32, 64)
"""In cells."""
TRIAL_PERSON_DAYS, TRIAL_FUTURES = 20_000, 2


def finest_release(
    panel: Panel, given: Zoning | None, period: str | None, min_people: int, share: float = RELEASED_SHARE
) -> tuple[Zoning, str]:
    """The smallest blocks that release `share` of the trips by day, and then the shortest period that still does.

    Zones or a period that are `given` stay as they are. The whole horizon is one period only where no days will do.
    Where nothing does, the coarsest choice is returned. A large forecast is judged on its first futures.
    """
    futures = min(max(TRIAL_PERSON_DAYS // max(int(panel.people_by_day.sum()), 1), TRIAL_FUTURES), panel.futures)
    sides = [side * panel.timelines.grid.cell_m for side in BLOCK_SIDES]
    zonings = [given] if given else [Zoning(panel.timelines, side) for side in sides if side <= MAX_CELL_M]

    def will_do(zoning: Zoning, period: str, share: float = share) -> bool:
        count = OdCount(panel, zoning, period)
        panel.count([count], futures)
        return released_share(count, min_people) >= share

    for longest in [period] if period else ["day", "all"][: panel.days]:
        for zoning in filter(partial(will_do, period=longest), zonings):
            shorter = finer_periods(panel.timelines.slots) if longest == "day" and not period else []
            keeps_enough = partial(will_do, zoning, share=max(share, KEPT_IN_GIVEN_ZONES) if given else share)
            return zoning, [longest, *takewhile(keeps_enough, shorter)][-1]
    return zonings[-1], longest


def released_share(count: OdCount, min_people: int) -> float:
    rows = count.accumulator.result()
    trips = rows["amount"].to_numpy()
    return float(trips[rows["people"].to_numpy() >= min_people].sum() / max(trips.sum(), 1e-9))
