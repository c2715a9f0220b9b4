"""Invented names and types for the spots that people go to, and a second, sloppier list of the same places."""

import numpy as np
import polars as pl

from citycast.arrays import Array

_STARTS = "Ash Bel Bram Cor Dun Elm Fen Glen Haw Kel Lin Mar Nor Oak Pen Quen Ros Sel Thorn Ul Ver Wil Yar Zel"
_ENDS = "bury by combe dale den field ford ham holt ley low mere mont ridge stead ton wick worth"
# Type -> its share where people go, its share where they live, and what such places are called.
_TYPES = {
    "sustenance": (10, 1, ("{} Bistro", "Cafe {}", "The {} Tavern", "{} Pizza Restaurant", "{} Noodle Bar")),
    "entertainment_arts_culture": (3, 0, ("{} Theatre", "{} Cinema", "{} Arts Centre")),
    "financial": (2, 0, ("{} Savings Bank", "{} Credit Union")),
    "healthcare": (2, 1, ("{} Pharmacy", "{} Dental Clinic", "Saint {} Hospital")),
    "public_service": (1, 1, ("{} Post Office", "{} Fire Station", "{} Police Station")),
    "education": (1, 4, ("{} Primary School", "{} Library", "{} College")),
    "transportation": (2, 2, ("{} Street Parking", "{} Bus Station", "{} Car Wash")),
    "facilities": (0.3, 1, ("{} Public Toilets", "{} Picnic Shelter")),
    "waste_management": (0, 1, ("{} Recycling Point",)),
}
_CHAINS = ("Copper Kettle Coffee", "Burger Barrow", "Wok Wagon")
_SHORTENINGS = {" Restaurant": "", "The ": "", "Saint ": "St. ", "Street": "St", "Centre": "Center", "Cafe": "Café"}
CHAIN_SHARE, LISTED_SHARE, UNMAPPED_SHARE = 0.2, 0.75, 0.1
PLACES_PER_PULL = 1.2


def named_places(
    generator: np.random.Generator, venues: Array, pull: Array, suburbs: Array
) -> tuple[pl.DataFrame, Array, pl.DataFrame, Array]:
    """The places and their positions, then the listings and theirs. A venue that draws more people has more places."""
    at_venues = np.repeat(venues, 1 + generator.poisson(PLACES_PER_PULL * pull))
    spots = np.append(at_venues + _errors(generator, 30, len(at_venues)), suburbs)
    shares = np.array([about[:2] for about in _TYPES.values()]).T
    counts = len(at_venues), len(suburbs)
    types = np.concatenate(
        [generator.choice(list(_TYPES), n, p=s / s.sum()) for s, n in zip(shares, counts, strict=True)]
    )
    words = np.array([start + end for start in _STARTS.split() for end in _ENDS.split()])
    names = [
        _CHAINS[int(form * len(_CHAINS))]
        if kind == "sustenance" and chance < CHAIN_SHARE
        else _TYPES[kind][2][int(form * len(_TYPES[kind][2]))].format(word)
        for kind, word, (form, chance) in zip(
            types, generator.choice(words, len(spots)), generator.random((len(spots), 2)), strict=True
        )
    ]
    streets = words[(spots.imag // 150 + 97 * (spots.real // 2000)).astype(int) % len(words)].tolist()
    addresses = [
        f"{int(east % 2000 // 8) + 1} {street} Street" for east, street in zip(spots.real, streets, strict=True)
    ]
    everything = pl.DataFrame({"name": names, "type": types, "address": addresses})

    is_mapped, is_listed = generator.random((2, len(spots))) < [[1 - UNMAPPED_SHARE], [LISTED_SHARE]]
    listings = pl.DataFrame(
        {
            "name": [_retold(*row) for row in zip(names, streets, generator.random(len(spots)), strict=True)],
            "address": everything["address"].str.replace("Street", "St").scatter(range(0, len(spots), 2), None),
            "place": pl.Series(np.cumsum(is_mapped) - 1).scatter(np.flatnonzero(~is_mapped), None),
        }
    )
    order = generator.permutation(np.flatnonzero(is_listed))
    listed_at = spots + _errors(generator, 12, len(spots)) * generator.lognormal(0, 1, len(spots))
    return everything.filter(is_mapped), spots[is_mapped], listings[order], listed_at[order]


def _errors(generator: np.random.Generator, spread_m: float, count: int) -> Array:
    return spread_m * (generator.normal(size=count) + 1j * generator.normal(size=count))


def _retold(name: str, street: str, chance: float) -> str:
    if chance < 0.3:
        for long, short in _SHORTENINGS.items():
            name = name.replace(long, short)
        return name
    if chance < 0.45:
        return f"{name} ({street} St)"
    if chance < 0.55:
        return name[:3] + name[4:]
    return name.upper() if chance < 0.65 else name
