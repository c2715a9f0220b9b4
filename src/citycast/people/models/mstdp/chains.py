"""The decoupler of section IV-A: a day of slots as a location chain and a duration chain, and back."""

from typing import NamedTuple

import numpy as np

from citycast.arrays import Array

ABSENT = -1
"""Pads a chain, and fills a missing day."""


class Chains(NamedTuple):
    """[day, longest chain] arrays, padded with `ABSENT`."""

    locations: Array
    durations: Array
    """In slots."""


def decouple(days: Array) -> Chains:
    """Of whole days, [day, slot]."""
    arrives = np.ones(days.shape, bool)
    arrives[:, 1:] = days[:, 1:] != days[:, :-1]
    lengths = arrives.sum(1)
    is_stay = np.arange(lengths.max(initial=1)) < lengths[:, None]
    locations, durations = np.full((2, *is_stay.shape), ABSENT)
    locations[is_stay] = days[arrives]
    durations[is_stay] = np.diff(np.flatnonzero(arrives), append=days.size)
    return Chains(locations, durations)


def slot_by_slot(days: Array) -> Chains:
    """What ablation D has in place of `decouple`: every slot is a stay."""
    return Chains(days.astype(np.int64), np.ones(days.shape, np.int64))


def couple(chains: Chains) -> Array:
    """The [day, slot] array that `decouple` took."""
    is_stay = chains.locations != ABSENT
    return np.repeat(chains.locations[is_stay], chains.durations[is_stay]).reshape(len(is_stay), -1)


def fill_day(durations: Array, is_stay: Array, slots: int) -> Array:
    """Whole, positive durations that sum to `slots`, from real ones.

    Each stay has one slot, and the rest are shared in proportion to what each asks for beyond that. Rounding the
    departures, not the durations, keeps errors from adding up along the day.
    """
    asked = np.where(is_stay, np.maximum(durations.astype(np.float64) - 1, 1e-9), 0).cumsum(1)
    spare = slots - is_stay.sum(1, keepdims=True)
    granted = np.diff(np.rint(asked / asked[:, -1:] * spare).astype(np.int64), axis=1, prepend=0)
    return np.where(is_stay, 1 + granted, ABSENT)


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """The distinct rows, and where each of `rows` is among them. Far faster than `np.unique` along an axis."""
    rows = np.ascontiguousarray(rows)
    as_bytes = rows.view(np.dtype((np.void, rows.shape[1] * rows.itemsize)))[:, 0]
    _, first, position = np.unique(as_bytes, return_index=True, return_inverse=True)
    return rows[first], position
