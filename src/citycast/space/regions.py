"""The country and the subdivision at a position, found offline.

Time zones have exact borders, so they decide the country. A subdivision is that of the nearest town of GeoNames, which
may lie across a border, and so it counts only where the towns around agree.
"""

import functools
import unicodedata
from collections import Counter
from collections.abc import Mapping
from importlib import resources

import numpy as np
import polars as pl

from citycast.arrays import Array

# The time zone database gives northern Vietnam and Kosovo the zone of a neighbour.
ALSO_IN_ZONE = {"Asia/Bangkok": "VN", "Europe/Belgrade": "XK"}
AROUND_DEGREES = 0.02
"""About 2 km of latitude."""
AGREEMENT = 2 / 3

# GeoNames' names of the subdivisions that the holidays package knows by other names, accents aside.
ISO_CODES = {
    "AR": {"Buenos Aires F.D.": "C"},
    "BA": {"Brcko": "BRC", "Federation of Bosnia and Herzegovina": "BIH"},
    "BR": {"Federal District": "DF"},
    "CH": {"Basel-City": "BS", "Geneva": "GE", "Grisons": "GR", "Lucerne": "LU", "Saint Gallen": "SG"},
    "DE": {
        "Baden-Wuerttemberg": "BW",
        "Bavaria": "BY",
        "Hesse": "HE",
        "Lower Saxony": "NI",
        "North Rhine-Westphalia": "NW",
        "Saxony": "SN",
        "Saxony-Anhalt": "ST",
        "Thuringia": "TH",
    },
    "ES": {
        "Andalusia": "AN",
        "Balearic Islands": "IB",
        "Basque Country": "PV",
        "Canary Islands": "CN",
        "Castille and Leon": "CL",
        "Castille-La Mancha": "CM",
        "Catalonia": "CT",
        "Navarre": "NC",
        "Valencia": "VC",
    },
    "IN": {"Dadra and Nagar Haveli": "DH", "Daman and Diu": "DH", "Kashmir": "JK", "NCT": "DL", "Pondicherry": "PY"},
    "MY": {"Kuala Lumpur": "14", "Labuan": "15", "Penang": "07", "Putrajaya": "16"},
    "NZ": {"Manawatu-Wanganui": "MWT"},
    "PT": {"Azores": "20", "Lisbon": "11", "Madeira": "30"},
}


def country_of(zone: str | None) -> str | None:
    """The ISO code of the country that a time zone is named after. With coordinates, `countries_at` is surer."""
    return _countries().get(zone or "")


def zones_at(lat: Array, lon: Array) -> list[str]:
    import tzfpy

    return [tzfpy.get_tz(float(x), float(y)) for y, x in zip(lat, lon, strict=True)]


def countries_at(lat: Array, lon: Array) -> list[str | None]:
    """The ISO code at each position; None on the high seas."""
    zones = zones_at(lat, lon)
    if ALSO_IN_ZONE.keys().isdisjoint(zones):
        return [country_of(zone) for zone in zones]
    nearest = _nearest_towns(lat, lon)["country"]
    return [
        country if country == ALSO_IN_ZONE.get(zone) else country_of(zone)
        for zone, country in zip(zones, nearest, strict=True)
    ]


def subdivision_at(lat: Array, lon: Array, country: str, codes_by_name: Mapping[str, str]) -> str | None:
    """The code of the subdivision of `country` that holds most of the positions and of the land around them."""
    north, east = AROUND_DEGREES * np.array([[0, 1, -1, 0, 0], [0, 0, 0, 1, -1]])[..., None]
    towns = _nearest_towns((lat + north).ravel(), (lon + east / np.cos(np.radians(lat))).ravel())
    votes = Counter(towns.filter(country=country)["subdivision"])
    name, count = max(votes.items(), key=lambda vote: vote[1], default=("", 0))
    if count < AGREEMENT * votes.total():
        return None
    codes = {_without_accents(known): code for known, code in codes_by_name.items()} | ISO_CODES.get(country, {})
    return codes.get(_without_accents(name))


def _nearest_towns(lat: Array, lon: Array) -> pl.DataFrame:
    from polars_reverse_geocode import find_closest_country, find_closest_state

    positions = pl.DataFrame({"lat": lat, "lon": lon}).cast(pl.Float64)
    return positions.select(country=find_closest_country("lat", "lon"), subdivision=find_closest_state("lat", "lon"))


def _without_accents(name: str) -> str:
    return unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()


@functools.cache
def _countries() -> dict[str, str]:
    lines = resources.files("tzdata").joinpath("zoneinfo/zone.tab").read_text(encoding="utf-8").splitlines()
    return {fields[2]: fields[0] for fields in (line.split("\t") for line in lines if not line.startswith("#"))}
