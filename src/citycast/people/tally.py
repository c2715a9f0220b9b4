"""Sparse counts over sampled futures, one future at a time, with their intervals."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numba import njit

from citycast.arrays import Array

INTERVAL = 0.8
DECIMALS = 7
_Z = 1.2816
"""The normal quantile that leaves a tenth on each side."""
_ROW = np.dtype([("total", "f8"), ("current", "f8"), ("squares", "f8"), ("people", "i4"), ("last_person", "i4")])


class Numbering:
    """Numbers from 0 for int64 keys, in order of first appearance."""

    def __init__(self) -> None:
        self._keys, self._table, self._count = np.empty(512, np.int64), np.full(1024, -1, np.int32), 0

    @property
    def keys(self) -> Array:
        return self._keys[: self._count]

    def numbers(self, keys: Array) -> Array:
        keys, numbers, done = np.require(keys, np.int64, ["C", "W"]), np.empty(len(keys), np.int32), 0
        while True:
            done, self._count = _number(keys, numbers, done, self._keys, self._table, self._count)
            if done == len(keys):
                return numbers
            known = self._keys
            self._keys, self._table = np.empty(2 * len(known), np.int64), np.full(4 * len(known), -1, np.int32)
            _number(known, np.empty(len(known), np.int32), 0, self._keys, self._table, 0)


@dataclass(frozen=True)
class Share:
    """What one group of people adds to one future of a tally."""

    keys: Array
    amounts: Array
    people: Array
    events: int


class Tally:
    """For each key that occurs: the sum of amounts in a future, and the distinct people behind it."""

    def __init__(self) -> None:
        self._numbering, self._rows, self._futures = Numbering(), np.zeros(0, _ROW), 0
        self._events, self._amount = 0, 0.0

    def add(self, keys: Array, person: Array, amounts: Array) -> None:
        """Within a future, each person's events must come together."""
        _add(*self._rows_of(keys), person, amounts)
        self._events, self._amount = self._events + len(keys), self._amount + float(amounts.sum())

    def share(self) -> Share:
        """Of the first future, before it ends."""
        rows = self._rows[: len(self.keys)]
        return Share(self.keys, rows["current"].copy(), rows["people"].copy(), self._events)

    def add_share(self, share: Share) -> None:
        """No person is in two groups, so their distinct people add up."""
        _add_share(*self._rows_of(share.keys), share.people, share.amounts)
        self._events, self._amount = self._events + share.events, self._amount + float(share.amounts.sum())

    def _rows_of(self, keys: Array) -> tuple[Array, Array]:
        numbers = self._numbering.numbers(keys)
        if (needed := len(self.keys)) > len(self._rows):
            self._rows.resize(needed + needed // 4, refcheck=False)
        return self._rows, numbers

    def end_future(self) -> None:
        _end_future(self._rows)
        self._futures += 1

    @property
    def keys(self) -> Array:
        return self._numbering.keys

    def result(self, swing: float | None = None, only: Array | None = None) -> pl.DataFrame:
        """`key`, and the means over futures of the `amount` and the `people`. With a `swing`, also `low` and `high`.

        People are sampled independently, so their futures miss what moves everyone at once, such as weather, and the
        model's own bias. `swing` is the standard deviation of that, as a share of the amount. `only` masks `keys`.
        """
        keys, rows, futures = self.keys, self._rows[: len(self.keys)], self._futures
        if only is not None:
            keys, rows = keys[only], rows[only]
        # Rounded, so that the order in which groups were added tips no sum over a whole number or a step.
        mean = (rows["total"] / futures).round(DECIMALS)
        columns = {"key": keys, "amount": mean, "people": rows["people"] / futures}
        if swing is not None:
            # One more, imagined, future with a Poisson count's scatter steadies a variance taken from few.
            scatter = np.maximum(rows["squares"] - futures * mean**2, 0) + mean * self._amount / max(self._events, 1)
            columns["low"], columns["high"] = interval(
                mean, scatter / futures * (1 + 1 / futures) + (swing * mean) ** 2
            )
        return pl.DataFrame(columns)


def interval(mean: Array, variance: Array) -> tuple[Array, Array]:
    """Whole numbers around the mean: the 10% and 90% points of a gamma law, by Wilson and Hilferty's cube."""
    spread = variance / np.maximum(mean, 1e-9) ** 2 / 9
    low, high = (np.rint(mean * np.maximum(1 - spread + z * np.sqrt(spread), 0) ** 3) for z in (-_Z, _Z))
    return np.minimum(low, np.floor(mean)), np.maximum(high, np.ceil(mean))


@njit(cache=True, nogil=True)
def _number(keys: Array, numbers: Array, first: int, known: Array, table: Array, count: int) -> tuple[int, int]:
    """Open addressing. Returns how far it got before `known` was full, and the new count."""
    mask = len(table) - 1
    for i in range(first, len(keys)):
        mixed = keys[i] * -0x61C8864680B583EB
        at = ((mixed ^ (mixed >> 32)) * -0x61C8864680B583EB >> 32) & mask
        while table[at] >= 0 and known[table[at]] != keys[i]:
            at = (at + 1) & mask
        if table[at] < 0:
            if count == len(known):
                return i, count
            table[at], known[count] = count, keys[i]
            count += 1
        numbers[i] = table[at]
    return len(keys), count


@njit(cache=True, nogil=True)
def _add(rows: Array, numbers: Array, person: Array, amounts: Array) -> None:
    for i in range(len(numbers)):
        row = rows[numbers[i]]
        row.current += amounts[i]
        row.people += row.last_person != person[i] + 1
        row.last_person = person[i] + 1


@njit(cache=True, nogil=True)
def _add_share(rows: Array, numbers: Array, people: Array, amounts: Array) -> None:
    for i in range(len(numbers)):
        rows[numbers[i]].current += amounts[i]
        rows[numbers[i]].people += people[i]


@njit(cache=True, nogil=True)
def _end_future(rows: Array) -> None:
    for row in rows:
        row.total += row.current
        row.squares += row.current**2
        row.current, row.last_person = 0.0, 0
