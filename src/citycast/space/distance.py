"""Distances in metres. Throughout, `x` and `y` are planar metres, or longitude and latitude where `geographic`."""

import math

import numpy as np
from numba import njit

from citycast.arrays import Array

EARTH_RADIUS_M = 6_371_008.8
METRES_PER_DEGREE = EARTH_RADIUS_M * math.pi / 180


def metres_between(x1: Array, y1: Array, x2: Array, y2: Array, geographic: bool) -> Array:
    """Great-circle or straight-line distance."""
    if not geographic:
        return np.asarray(np.hypot(x2 - x1, y2 - y1))
    lon, lat1, lat2 = np.radians(x2 - x1), np.radians(y1), np.radians(y2)
    half = np.sin((lat2 - lat1) / 2) ** 2 + np.cos(lat1) * np.cos(lat2) * np.sin(lon / 2) ** 2
    return np.asarray(2 * EARTH_RADIUS_M * np.arcsin(np.sqrt(np.minimum(half, 1))))


def in_space(x: Array, y: Array, geographic: bool) -> Array:
    """[..., 3] metres whose straight-line distances are true within a region, across the antimeridian too."""
    if not geographic:
        return np.stack([x, y, np.zeros_like(x)], -1)
    lon, lat = np.radians(x), np.radians(y)
    return np.stack(
        [EARTH_RADIUS_M * c for c in (np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat))], -1
    )


@njit(cache=True, inline="always")
def east_of(x: float, origin: float, geographic: bool) -> float:
    """`x - origin`, the short way round the globe."""
    difference = x - origin
    if geographic and abs(difference) > 180:
        return difference - 360 * math.floor((difference + 180) / 360)
    return difference


@njit(cache=True, inline="always")
def local_scale(y: float, geographic: bool) -> tuple[float, float]:
    """Metres per unit of x and of y, near `y`."""
    if geographic:
        return METRES_PER_DEGREE * math.cos(math.radians(y)), METRES_PER_DEGREE
    return 1.0, 1.0


@njit(cache=True, inline="always")
def metres_nearby(x1: float, y1: float, x2: float, y2: float, geographic: bool) -> float:
    """The flat-earth distance, which is exact enough within a city."""
    per_x, per_y = local_scale((y1 + y2) / 2, geographic)
    return math.sqrt((east_of(x2, x1, geographic) * per_x) ** 2 + ((y2 - y1) * per_y) ** 2)
