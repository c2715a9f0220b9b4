"""How much each person weighs on each day. In a city, there is a bound on how many residents one can stand for."""

from dataclasses import replace

import numpy as np

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.messages import log
from citycast.people.analysis.panel import Panel, Scaling
from citycast.people.analysis.population import Population, residents_by_zone
from citycast.people.analysis.zoning import Zoning

THIN_ZONE_WEIGHT = 2
"""In mean weights: the most that a person stands for in a zone of few phones, or on behalf of a neighbouring zone."""
WEIGHT_PER_PHONE = 0.5
"""In mean weights: how that bound grows with the phones of the person's own zone."""


def scaled(panel: Panel, zoning: Zoning, population: Population) -> Panel:
    """The panel with weights that add up to the population on each day.

    A zone's phones stand for its own residents, as far as `carried` lets them, and the phones of the nearest zones
    stand for the rest. Someone who lives where there is no figure, such as outside the zones, is a visitor on top of
    the population, and takes the mean weight.
    """
    if population is None:
        return panel
    homes = panel.homes(zoning)
    figures = residents_by_zone(population, zoning, homes)
    if not np.nansum(figures[homes]):
        raise InputError("Nobody in the data lives in a zone that has a population; check the zones' ids.")
    # By key, since the zones' numbers depend on who was met first.
    zones = np.array([zone for zone in np.argsort(zoning.keys) if not np.isnan(figures[zone])])
    place = np.full(len(figures), -1)
    place[zones] = np.arange(len(zones))
    residents, homes = figures[zones], place[homes]
    districts = _nested_districts(np.column_stack(zoning.zones.centres(zoning.keys[zones])))
    weights, stretches = np.zeros(panel.counted.shape), []
    for day in range(panel.counted.shape[1]):
        is_counted = panel.counted[panel.members, day]
        phones = np.bincount(homes[is_counted & (homes >= 0)], minlength=len(zones))
        if not phones.any():
            continue
        mean = residents.sum() / phones.sum()
        own = carried(residents, phones, mean)
        by_zone = _pooled(own, residents - own, THIN_ZONE_WEIGHT * mean * phones, districts) / np.maximum(phones, 1)
        weights[panel.members, day] = np.append(by_zone, mean)[homes] * is_counted
        stretches.append(_stretch(residents, own, weights[panel.members[is_counted], day]))
    thin_zones, pooled_share, heaviest, effective_share = np.array(stretches).T
    typical = (round(np.median(thin_zones)), pooled_share.mean(), heaviest.max(), np.median(effective_share))
    scaling = Scaling(float(residents.sum()), *(round(figure, 6) for figure in np.array(typical, object)))
    _announce(scaling, int(np.median(panel.people_by_day)), int((homes < 0).sum()))
    return replace(panel, weights=weights, scaling=scaling)


def carried(residents: Array, phones: Array, mean: float) -> Array:
    """How many of each zone's residents its own phones may stand for, where the `mean` phone stands for so many.

    The bound has no threshold, at which one person's change of home would tip a whole zone's residents.
    """
    return np.asarray(np.minimum(residents, phones * mean * np.maximum(THIN_ZONE_WEIGHT, WEIGHT_PER_PHONE * phones)))


def _nested_districts(centres: Array) -> list[Array]:
    """Each zone's district, at sizes that double from a zone or two up to the city. Only the map decides them."""
    centres, levels = np.nan_to_num(centres, nan=0), [np.zeros(len(centres), np.int64)]
    while (sizes := np.bincount(district := levels[-1])).max() > 2:
        offsets = centres - np.column_stack([np.bincount(district, axis) / sizes for axis in centres.T])[district]
        longer = np.argmax([np.bincount(district, axis**2) for axis in offsets.T], 0)[district]
        order = np.lexsort((offsets[np.arange(len(centres)), longer], district))
        rank = np.argsort(order) - (sizes.cumsum() - sizes)[district]
        levels.append(np.unique(2 * district + (2 * rank >= sizes[district]), return_inverse=True)[1])
    return levels[::-1]


def _pooled(own: Array, left: Array, capacity: Array, districts: list[Array]) -> Array:
    """What each zone's phones stand for, once those `left` are shared by the smallest district that has room."""
    room = np.maximum(capacity - own, 0)
    for district in districts:
        wanted, free = np.bincount(district, left), np.bincount(district, room)
        given = np.minimum(wanted, free)
        taken = room * (given / np.where(free > 0, free, 1))[district]
        own, room, left = own + taken, room - taken, left * (1 - given / np.where(wanted > 0, wanted, 1))[district]
    return own


def _stretch(residents: Array, own: Array, weights: Array) -> tuple[float, ...]:
    """One day's figures for `Scaling`."""
    mean = weights.mean()
    return (own < residents).sum(), 1 - own.sum() / residents.sum(), weights.max() / mean, mean**2 / (weights**2).mean()


def _announce(scaling: Scaling, people: int, visitors: int) -> None:
    if scaling.thin_zones or round(100 * scaling.pooled_share, 1):
        log.warning(
            "Zones with too few phones for their residents: %s. Neighbours' phones stand in for %.1f%% of the "
            "population, so figures for those zones are too low and their neighbours' too high; larger zones help.",
            *(f"{scaling.thin_zones:,}", 100 * scaling.pooled_share),
        )
    log.info(
        "Scaled up to %s residents. The largest weight is %.1f times the mean, and the %s people of a day count as "
        "an even sample of %s.",
        *(f"{scaling.residents:,.0f}", scaling.heaviest, f"{people:,}", f"{scaling.effective_share * people:,.0f}"),
    )
    if visitors:
        log.warning("People whose home zone has no population take the mean weight: %s", f"{visitors:,}")
