"""The places of two tables that can be matched, in one numbering: the left table's first."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.places.matching.tokens import Tokens, squeezed, tokens_of, words_of
from citycast.places.reading.places import Places
from citycast.space.distance import in_space


@dataclass(frozen=True)
class Pool:
    rows: Array
    """Each place's row in its own table."""
    lefts: int
    at: Array
    """[place, 3] metres."""
    names: pl.Series
    """Squeezed."""
    text: Tokens

    @classmethod
    def of(cls, left: Places, right: Places, at: Array | None = None) -> Self:
        """`at` replaces the positions of the usable rows."""
        rows = [usable_rows(table) for table in (left, right)]

        def pooled(field: str) -> pl.Series:
            parts: list[pl.Series] = [getattr(left, field).gather(rows[0]), getattr(right, field).gather(rows[1])]
            return pl.concat(parts)

        if at is None:
            at = np.concatenate(
                [in_space(t.x[r], t.y[r], t.geographic) for t, r in zip((left, right), rows, strict=True)]
            )
        words = words_of(pooled("name"))
        names = squeezed(words, pooled("name"))
        text = tokens_of(words, names, pooled("address"), pooled("postcode"), at)
        return cls(np.concatenate(rows), len(rows[0]), at, names, text)

    @property
    def sides(self) -> tuple[slice, slice]:
        return slice(0, self.lefts), slice(self.lefts, len(self.rows))

    def metres(self, pairs: Array) -> Array:
        return np.asarray(np.linalg.norm(self.at[pairs[:, 0]] - self.at[pairs[:, 1]], axis=1))


def usable_rows(places: Places) -> Array:
    return np.flatnonzero(places.flag.is_null().to_numpy())
