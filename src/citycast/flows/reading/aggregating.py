"""Adding series up: the kinds of an area, and the counters of a zone."""

from dataclasses import replace

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.flows.counts import Counts
from citycast.flows.reading import areas
from citycast.flows.reading.opening_hours import never_recorded
from citycast.space.zones import OUTSIDE_KEY, ZoneChoice, zones_from
from citycast.tables.columns import listed
from citycast.tables.positions import is_on_earth

MOST_MISSING_SHARE = 0.1
"""A sum is missing where the members that are missing usually carry more than this share of it."""


def added_up(members: Counts, group: Array, groups: int) -> Array:
    """[group, feature, step]. A member counts as nothing before it opens, once it is retired, and at times of the
    week at which it never records. One of group -1 is left out."""
    values, steps = members.values, np.arange(members.steps)
    sums = np.full((groups, *values.shape[1:]), np.nan, np.float32)
    is_live, order = members.live_series(), np.argsort(group, kind="stable")
    edges = np.searchsorted(group[order], np.arange(groups + 1))
    for number in np.flatnonzero(np.diff(edges)):
        own = order[edges[number] : edges[number + 1]]
        is_known = ~np.isnan(block := values[own])
        known = np.where(is_known, block, 0)
        usual = known.sum(2, keepdims=True) / np.maximum(is_known.sum(2, keepdims=True), 1)
        is_open = np.logical_or.accumulate(is_known, 2)
        is_open &= is_live[own, :, None] | np.logical_or.accumulate(is_known[..., ::-1], 2)[..., ::-1]
        if (is_open & ~is_known).any():
            is_open &= ~never_recorded(block, members.clock, steps)
        is_whole = (usual * (is_open & ~is_known)).sum(0) <= MOST_MISSING_SHARE * (usual * is_open).sum(0)
        sums[number] = np.where(is_whole & is_known.any(0), known.sum(0), np.nan)
    return sums


def in_zones(counts: Counts, choice: ZoneChoice, *known: pl.DataFrame | None) -> Counts:
    """Zones that the areas' ids name lend them their shapes. Other zones add up the areas that lie in them."""
    ids, summary = counts.areas["area"], counts.summary
    where = areas.described(ids, *known, schema=areas.SCHEMA_WITH_METRES)
    is_planar = not where["lat"].count() and bool(where["x"].count())
    zones = zones_from(choice, geographic=not is_planar)
    x, y = (where[axis].to_numpy() for axis in (("x", "y") if is_planar else ("lon", "lat")))
    has_position = np.isfinite(x + y) if is_planar else is_on_earth(y, x)
    named, keys = zones.keys_of(ids), np.full(len(ids), OUTSIDE_KEY)
    keys[has_position] = zones.keys_at(x[has_position], y[has_position])
    is_named = named != OUTSIDE_KEY
    # Counters 1, 2 and 3 are not districts 1, 2 and 3, unless that is where they lie.
    if is_named.any() and 2 * (is_named & (keys == named)).sum() >= (keys != OUTSIDE_KEY).sum():
        if not is_named.all():
            others = ids.filter(~is_named).to_list()
            summary.warn(f"{len(others):,} areas are not among the zones, and have no shape: {listed(others, 5)}.")
        return replace(counts, areas=areas.described(ids, *known, zones.table(named)), zones=zones)
    if not has_position.any():
        raise InputError(
            f"The areas of {summary.source}, such as {ids[0]!r}, are not among the zones ({zones.label}) and have no "
            "positions; give a table of area, lat and lon with areas (--areas), or leave zones out."
        )
    if not (is_inside := keys != OUTSIDE_KEY).any():
        raise InputError(
            f"No area of {summary.source} lies in the zones ({zones.label}); check both, or leave zones out."
        )
    for is_lost, why in ((~has_position, "with no position"), (has_position & ~is_inside, "outside every zone")):
        if is_lost.any():
            summary.warn(f"Left out {is_lost.sum():,} areas {why}: {listed(ids.filter(is_lost).to_list(), 5)}.")
    zone_ids, inside = areas.numbered(zones.ids(keys[is_inside]))
    group = np.full(len(ids), -1)
    group[is_inside] = inside
    summary.warn(f"The counts of {is_inside.sum():,} areas are added up in {len(zone_ids):,} zones ({zones.label}).")
    listed_steps = np.zeros(len(zone_ids), int)
    np.maximum.at(listed_steps, inside, counts.steps if counts.listed_steps is None else counts.listed_steps[is_inside])
    about = areas.described(zone_ids, zones.table(np.unique(keys[is_inside])))
    values = added_up(counts, group, len(zone_ids))
    return replace(counts, areas=about, values=values, zones=zones, listed_steps=listed_steps)
