"""Random numbers as a function of a key, so that row order, threads and partitions never change a draw."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numba import njit

from citycast.arrays import Array


def text_keys(texts: Iterable[str]) -> Array:
    """One int64 key per text, the same on every machine and in every release."""
    digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, "<i8").copy()


@njit(cache=True, inline="always")
def subkey(key: int, part: int) -> int:
    """A new key from a key and a number, by SplitMix64's finaliser."""
    z = np.uint64(key) * np.uint64(0xD1342543DE82EF95) + (np.uint64(part) + np.uint64(1)) * np.uint64(
        0x9E3779B97F4A7C15
    )
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(z ^ (z >> np.uint64(31)))  # type: ignore[return-value]


@njit(cache=True, inline="always")
def uniform(key: int, draw: int) -> float:
    """The key's `draw`-th number in [0, 1)."""
    return float(np.uint64(subkey(key, draw)) >> np.uint64(11)) * 2.0**-53


@njit(cache=True)
def day_keys(person_keys: Array, seed: int, first_ordinal: int, days: int) -> Array:
    """[person, day] keys for the days from `first_ordinal`, a `date.toordinal()`."""
    keys = np.empty((len(person_keys), days), np.int64)
    for person in range(len(person_keys)):
        for day in range(days):
            keys[person, day] = subkey(subkey(person_keys[person], seed), first_ordinal + day)
    return keys


@njit(cache=True)
def uniforms(keys: Array, draw: int) -> Array:
    """`uniform` for each of a flat array of keys."""
    return np.array([uniform(key, draw) for key in keys], np.float64)
