"""Sparse counts over sampled futures, one future at a time, with their intervals."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numba import njit

from citycast.arrays import Array

INTERVAL = 0.8
DECIMALS = 7
_INWARD = 0.35
_Z = 1.2816
"""The normal quantile that leaves a tenth on each side."""
UNUSUALLY_HEAVY = 4
"""In mean amounts of a person in a row."""
_ROW = np.dtype(
    [
        *((name, "f8") for name in ("total", "current", "squares")),
        *((name, "i4") for name in ("people", "last_person")),
        # What the last person has added so far, and the most that anyone did.
        *((name, "f4") for name in ("own", "heaviest")),
    ]
)
_NONE = np.empty(0)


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
    """What one group of people adds to one future of an accumulator."""

    keys: Array
    amounts: Array
    people: Array
    heaviest: Array
    sampling: Array
    events: int
    trimmed: float
    trimmed_people: int


@dataclass(frozen=True)
class Spread:
    """What an interval allows for besides the scatter of the futures."""

    swing: float = 0.0
    """A model draws people one by one, and so misses what moves everyone at once, such as weather, and its own bias.
    This is the standard deviation of that, as a share of the amount."""
    replayed_days: float = 0.0
    """How many past days of equal weight the replayed futures are worth."""
    is_forecast: bool = True


class Accumulator:
    """For each key that occurs: the sum of amounts in a future, and the distinct people behind it.

    Where amounts are weights (`is_weighted`), it also keeps the variance that comes of who is in the panel.
    """

    def __init__(self, is_weighted: bool = False) -> None:
        self._numbering, self._rows, self._futures = Numbering(), np.zeros(0, _ROW), 0
        self._is_weighted, self._sampling, self._events = is_weighted, np.zeros(0), 0
        self.amount, self.trimmed, self.trimmed_people = 0.0, 0.0, 0
        """Summed over keys and futures: what was counted, what was over `most`, and by how many people."""

    def add(self, keys: Array, person: Array, amounts: Array, most: Array = _NONE) -> None:
        """Within a future, each person's events must come together. `most` bounds what they add to each one's key."""
        trimmed, people = _add(*self._rows_of(keys), self._sampling, person, amounts, most)
        self._note(len(keys), float(amounts.sum()) - trimmed, trimmed, people)

    def share(self) -> Share:
        """Of the first future, before it ends."""
        rows = self._rows[: len(self.keys)]
        amounts, people, heaviest = (rows[name].copy() for name in ("current", "people", "heaviest"))
        totals = (self._events, self.trimmed, self.trimmed_people)
        return Share(self.keys, amounts, people, heaviest, self._sampling[: len(rows)], *totals)

    def add_share(self, share: Share) -> None:
        """No person is in two groups, so their distinct people add up."""
        rows, numbers = self._rows_of(share.keys)
        _add_share(rows, numbers, share.people, share.amounts, share.heaviest)
        if self._is_weighted:
            self._sampling[numbers] += share.sampling
        self._note(share.events, float(share.amounts.sum()), share.trimmed, share.trimmed_people)

    def _note(self, events: int, amount: float, trimmed: float, trimmed_people: int) -> None:
        self._events, self.amount = self._events + events, self.amount + amount
        self.trimmed, self.trimmed_people = self.trimmed + trimmed, self.trimmed_people + trimmed_people

    def _rows_of(self, keys: Array) -> tuple[Array, Array]:
        numbers = self._numbering.numbers(keys)
        if (needed := len(self.keys)) > len(self._rows):
            self._rows.resize(needed + needed // 4, refcheck=False)
            if self._is_weighted:
                self._sampling.resize(len(self._rows), refcheck=False)
        return self._rows, numbers

    @property
    def mean_weight(self) -> float:
        return self.amount / max(self._events, 1)

    @property
    def amount_per_person(self) -> float:
        """In a row."""
        return round(self.amount / max(int(self._rows["people"].sum(dtype=np.int64)), 1), DECIMALS)

    def end_future(self) -> None:
        _end_future(self._rows)
        self._futures += 1

    @property
    def keys(self) -> Array:
        return self._numbering.keys

    def result(self, spread: Spread | None = None, only: Array | None = None) -> pl.DataFrame:
        """`key`, and the means over futures of the `amount` and the `people`. With a `spread`, also `low` and `high`.

        `only` masks `keys`. Where someone adds far more to a row than most, `heaviest` is the most that one person adds
        to each, which `release` could not tell otherwise.
        """
        keys, rows, futures = self.keys, self._rows[: len(self.keys)], self._futures
        is_uneven = rows["heaviest"].max(initial=0) > UNUSUALLY_HEAVY * self.amount_per_person
        chosen = slice(None) if only is None else only
        keys, rows = keys[chosen], rows[chosen]
        # Rounded, so that the order in which groups were added tips no sum over a whole number or a step.
        mean = (rows["total"] / futures).round(DECIMALS)
        columns = {"key": keys, "amount": mean, "people": rows["people"] / futures}
        if spread is not None:
            variance = self._sampling[: len(self.keys)][chosen] / futures if self._is_weighted else 0
            if spread.is_forecast:
                # One more, imagined, future with a Poisson count's scatter steadies a variance taken from few.
                scatter = np.maximum(rows["squares"] - futures * mean**2, 0) + mean * self.mean_weight
                # The residents for whom a person stands each have their own chance, which averages out.
                chance = 1 / max(self.mean_weight, 1) + 1 / futures
                variance = variance + scatter / futures * chance
                if spread.replayed_days:
                    # Whole days differ from each other by as much however they are scaled.
                    variance = np.maximum(variance, scatter / futures * (1 + 1 / max(spread.replayed_days, 1)))
            columns["low"], columns["high"] = interval(mean, np.asarray(variance + (spread.swing * mean) ** 2))
        if is_uneven:
            columns["heaviest"] = rows["heaviest"].astype(np.float64)
        return pl.DataFrame(columns)


def interval(mean: Array, variance: Array) -> tuple[Array, Array]:
    """Whole numbers around the mean: the 10% and 90% points of a gamma law, by Wilson and Hilferty's cube."""
    spread = variance / np.maximum(mean, 1e-9) ** 2 / 9
    low, high = (mean * np.maximum(1 - spread + z * np.sqrt(spread), 0) ** 3 for z in (-_Z, _Z))
    # An interval of whole numbers holds both its ends, which would make those of small counts too safe.
    return np.minimum(np.rint(low + _INWARD), np.floor(mean)), np.maximum(np.rint(high - _INWARD), np.ceil(mean))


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
def _add(rows: Array, numbers: Array, sampling: Array, person: Array, amounts: Array, most: Array) -> tuple[float, int]:
    """Returns how much was trimmed, and from how many people."""
    trimmed, trimmed_people, last_trimmed = 0.0, 0, -1
    for i in range(len(numbers)):
        row, amount = rows[numbers[i]], amounts[i]
        is_new = row.last_person != person[i] + 1
        before = 0.0 if is_new else np.float64(row.own)
        if len(most) and before + amount > most[i]:
            amount = max(most[i] - before, 0.0)
            trimmed += amounts[i] - amount
            trimmed_people += last_trimmed != person[i]
            last_trimmed = person[i]
        if len(sampling) and amounts[i] > 1:
            # Horvitz and Thompson's variance: each person's squared sum, less the share of them that the panel holds.
            sampling[numbers[i]] += amount * (2 * before + amount) * (1 - 1 / amounts[i])
        row.current += amount
        row.people += is_new
        row.last_person, row.own = person[i] + 1, before + amount
        row.heaviest = max(row.heaviest, row.own)
    return trimmed, trimmed_people


@njit(cache=True, nogil=True)
def _add_share(rows: Array, numbers: Array, people: Array, amounts: Array, heaviest: Array) -> None:
    for i in range(len(numbers)):
        row = rows[numbers[i]]
        row.current += amounts[i]
        row.people += people[i]
        row.heaviest = max(row.heaviest, heaviest[i])


@njit(cache=True, nogil=True)
def _end_future(rows: Array) -> None:
    for row in rows:
        row.total += row.current
        row.squares += row.current**2
        row.current, row.last_person = 0.0, 0
