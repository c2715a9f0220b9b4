"""What each zone holds, as counts by class and a plain sentence."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from citycast.errors import InputError
from citycast.messages import counted, log
from citycast.places.reading.classes import CLASSES
from citycast.places.reading.places import read_places
from citycast.space.zones import OUTSIDE_KEY, ZoneChoice, zones_from
from citycast.tables.columns import plain
from citycast.tables.sources import Source

MOST_TYPES, TYPES_TOLD, LONGEST_TYPE = 50, 5, 60
OTHER, UNKNOWN = "other", "unclassified"
_OWN_COLUMNS = ("area", "name", "lat", "lon", "x", "y", "places", "description", UNKNOWN)
_IN_WORDS = {
    "entertainment_arts_culture": "entertainment and culture",
    "facilities": "public facilities",
    "financial": "banking",
    "healthcare": "health care",
    "public_service": "public services",
    "sustenance": "food and drink",
    "transportation": "transport",
}


def describe(
    table: Source,
    *,
    zones: ZoneChoice = "1km",
    columns: Mapping[str, str] | None = None,
    zone_columns: Mapping[str, str] | None = None,
) -> pl.DataFrame:
    """`area`, `name`, `lat`, `lon` (or `x`, `y`), `places`, a count for each type, `unclassified` and `description`.

    `zones` are polygons, `"h3:8"` or squares such as `"500m"`. Every polygon gets a row, and every square or hexagon
    that holds a place. Types past the 50 commonest count as `other`.
    """
    places = read_places(table, columns=columns)
    zoning = zones_from(zones, geographic=places.geographic, columns=zone_columns)
    keys = zoning.keys_at(places.x, places.y)
    is_inside = keys != OUTSIDE_KEY
    if not is_inside.any():
        raise InputError(f"None of the places lies in the zones ({zoning.label}); check both files' coordinates.")
    if not is_inside.all():
        log.warning("Left out %s in no zone, or with no coordinates", counted(int((~is_inside).sum()), "place"))
    if not places.type.count():
        log.warning("No place has a type, so only totals are given; `citycast places classify` fills types in")

    areas = np.union1d(zoning.listed, keys[is_inside])
    types, kinds = _counted_types(places.type.filter(is_inside))
    cell = np.searchsorted(areas, keys[is_inside]) * len(kinds) + types.cast(pl.Enum(kinds)).to_physical().to_numpy()
    counts = np.bincount(cell, minlength=len(areas) * len(kinds)).reshape(len(areas), -1)
    return zoning.table(areas).with_columns(
        pl.Series("places", counts.sum(1)),
        *(pl.Series(kind, column) for kind, column in zip(kinds, counts.T, strict=True)),
        description=pl.Series([_sentence(row, kinds) for row in counts.tolist()]),
    )


def _counted_types(types: pl.Series) -> tuple[pl.Series, list[str]]:
    """Each place's column, and all the columns: the nine classes where the types are those, else by frequency."""
    found = types.drop_nulls().value_counts().sort("count", "type", descending=[True, False])["type"].to_list()
    as_class = {plain(name): name for name in CLASSES}
    if all(plain(kind) in as_class for kind in found):
        column_of, kinds = {kind: as_class[plain(kind)] for kind in found}, list(CLASSES)
    else:
        column_of = {kind: f"{kind} places" if plain(kind) in _OWN_COLUMNS else kind for kind in found[:MOST_TYPES]}
        column_of |= dict.fromkeys(found[MOST_TYPES:], OTHER)
        kinds = list(dict.fromkeys(column_of.values()))
    return types.replace(column_of).fill_null(UNKNOWN), [*kinds, UNKNOWN]


def _sentence(counts: list[int], kinds: list[str]) -> str:
    total = sum(counts)
    if not total:
        return "This area has no known places."
    known = [(count, kind) for count, kind in zip(counts, kinds, strict=True) if count and kind not in (OTHER, UNKNOWN)]
    told = sorted(known, key=lambda pair: -pair[0])[:TYPES_TOLD]
    parts = [f"{count:,} for {_IN_WORDS.get(kind, kind.replace('_', ' '))[:LONGEST_TYPE]}" for count, kind in told]
    if told and (rest := total - sum(count for count, _ in told)):
        parts.append(counted(rest, "other"))
    listing = f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else "".join(parts)
    return f"This area has {counted(total, 'known place')}{': ' if parts else ''}{listing}."
