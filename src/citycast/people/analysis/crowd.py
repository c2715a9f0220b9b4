"""A panel whose people are with the workers, in groups. Each group is counted on its own, and the counts are merged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.cluster import Kept, Workers
from citycast.people.analysis.accumulator import Share
from citycast.people.analysis.panel import Count, Panel, Recipe
from citycast.people.analysis.zoning import Zoning
from citycast.people.slots.timelines import Timelines
from citycast.space.zones import Zones


@dataclass(frozen=True)
class Group:
    people: int
    roster: Kept
    """Their timelines, without any days."""
    past: Kept
    """[person, day, slot] cells, like each of the `futures`."""
    futures: list[Kept]


def _not_here(future: int) -> Array:
    raise TypeError("A crowd's futures are with the workers, and can only be counted.")


@dataclass(frozen=True, eq=False, kw_only=True)
class Crowd(Panel):
    """`counted` and `weights` are of everyone, group after group. `timelines` are of a sample."""

    cells_of: Callable[[int], Array] = _not_here
    workers: Workers
    groups: list[Group]
    home_keys: Array
    """[person] each one's home zone, where there is a population to scale to."""
    skipped_days: int = 0
    """Of the groups' cells, before `first_day`."""

    def homes(self, zoning: Zoning) -> Array:
        return zoning.numbers_of_keys(self.home_keys[self.members])

    def count(self, counts: Sequence[Count], futures: int | None = None) -> None:
        """A future at a time, since an interval needs each future's sum over all the groups."""
        zonings: list[Zoning | None] = [getattr(count, "zoning", None) for count in counts]
        others = next((zoning.others for zoning in zonings if zoning and zoning.others is not None), None)
        recipes = [
            (count.recipe, zoning.zones if zoning else None) for count, zoning in zip(counts, zonings, strict=True)
        ]
        edges = pairwise(np.cumsum([0, *(group.people for group in self.groups)]))
        rows = [(self.counted[a:b], None if self.weights is None else self.weights[a:b]) for a, b in edges]
        parts = [
            (group.roster, group.futures[future], *own)
            for future in range(futures or self.futures)
            for group, own in zip(self.groups, rows, strict=True)
        ]
        work = partial(_shares, recipes, others, self.first_day, self.skipped_days)
        for done, shares in enumerate(self.workers.map(work, parts, "Counting sampled futures"), 1):
            for count, (share, zone_keys) in zip(counts, shares, strict=True):
                count.accumulator.add_share(share if zone_keys is None else _renumbered(share, zone_keys, count))
                if done % len(self.groups) == 0:
                    count.accumulator.end_future()


def roster_of(past: Timelines) -> Timelines:
    return replace(past, cells=past.cells[:, :0].copy(), observed=past.observed[:, :0].copy(), exporter=None)


def _shares(
    recipes: Sequence[tuple[Recipe, Zones | None]],
    others: pl.DataFrame | None,
    first_day: date,
    skipped_days: int,
    roster: Timelines,
    cells: Array,
    counted: Array,
    weights: Array | None,
) -> list[tuple[Share, Array | None]]:
    """Of one future, each with the keys of the zones that it numbered."""
    panel = Panel(roster, first_day, counted, lambda _: cells[:, skipped_days:], weights=weights)
    zonings = {zones: Zoning(roster, zones, others=others) for _, zones in recipes if zones}
    counts = [recipe(panel, zonings[zones]) if zones else recipe(panel) for recipe, zones in recipes]
    for visits in panel.visits(0):
        for count in counts:
            count.add(visits)
    return [
        (c.accumulator.share(), zonings[zones].keys if zones else None)
        for c, (_, zones) in zip(counts, recipes, strict=True)
    ]


def _renumbered(share: Share, zone_keys: Array, count: Any) -> Share:
    return replace(share, keys=count.zoning.renumbered(share.keys, count.zones_in_key, zone_keys))
