"""Zones and crowds for the cells that `diary` writes."""

import polars as pl
import shapely

from tests.people.made_up import diary


def squares(ids, side=1000, names=None):
    """In a row to the east of (0, 0)."""
    shapes = [shapely.box(k * side, 0, (k + 1) * side, 1000).wkt for k in range(len(ids))]
    return pl.DataFrame({"area": list(ids), "name": list(names or ids), "geometry": shapes})


def crowd(count, *days, prefix="p"):
    """People who all have the same days."""
    return pl.DataFrame({"person": [f"{prefix}{k}" for k in range(count)]}).join(
        diary(*days).drop("person"), how="cross"
    )
