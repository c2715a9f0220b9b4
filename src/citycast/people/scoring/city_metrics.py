"""Scores of a city's forecast as a whole: flows, patterns, and how often intervals hold the truth."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.people.analysis.od import OdCount
from citycast.people.analysis.panel import Panel
from citycast.people.analysis.patterns import DepartureCount, DistanceCount, MotifCount
from citycast.people.analysis.presence import PresenceCount
from citycast.people.analysis.zoning import Zoning
from citycast.people.scoring.metrics import Comparison, jensen_shannon
from citycast.people.slots.timelines import Timelines
from citycast.space.grid import MAX_CELL_M
from citycast.space.zones import ZoneChoice

ZONE_SIDE_CELLS = 4
SMALLEST_CHECKED = 5
"""An interval around a smaller count starts at or near zero, and holds the truth too easily to say anything."""
_PAIR = ["origin", "destination"]


def od_scores(truth: pl.DataFrame, guess: pl.DataFrame) -> dict[str, float | None]:
    """`R2` and `CPC` (the common part of commuters) between two `od` tables; None where undefined.

    Trips are summed over time, on the pairs of different zones that either table holds.
    """
    for table in (truth, guess):
        if missing := {*_PAIR, "trips"}.difference(getattr(table, "columns", ())):
            raise InputError(f"A table lacks the columns {sorted(missing)}; give two results of people.od.")
    true, guessed = aligned_values(_between_zones(truth), _between_zones(guess), _PAIR, "trips")
    scatter, total = ((true - true.mean()) ** 2).sum() if len(true) else 0, true.sum() + guessed.sum()
    return {
        "R2": float(1 - ((true - guessed) ** 2).sum() / scatter) if scatter else None,
        "CPC": float(2 * np.minimum(true, guessed).sum() / total) if total else None,
    }


def coverage(truth: pl.DataFrame, guess: pl.DataFrame, amount: str, smallest: float = SMALLEST_CHECKED) -> float | None:
    """The share of the intervals of `guess`, an `od` or `presence` table, that hold the observed `amount`."""
    keys = [name for name in (*_PAIR, "area", "time") if name in guess.columns]
    rows = guess.filter(pl.col(amount) >= smallest).join(truth.select(*keys, true=amount), on=keys, how="left")
    return rows.select(pl.col("true").fill_null(0).is_between("low", "high").mean()).item()  # type: ignore[no-any-return]


class CityScorer:
    """Rows for `evaluate`. With no zones, blocks four cells wide stand for them."""

    def __init__(self, timelines: Timelines, zones: ZoneChoice = None) -> None:
        blocks = min(ZONE_SIDE_CELLS * timelines.grid.cell_m, MAX_CELL_M)
        self._timelines, self._cells = timelines, Zoning(timelines)
        self._zones = Zoning(timelines, blocks if zones is None else zones)

    def rows(self, best: Comparison | None, samples: Sequence[Comparison]) -> Iterator[dict[str, Any]]:
        """Sampled futures are scored by their mean, as `od` reports them."""
        first = best or samples[0]
        whole = first.whole
        truth = self._tables([first.truth], whole)
        for future, pairs in (("best", [best] if best else []), ("sample", samples)):
            if not pairs:
                continue
            guess = self._tables([pair.guess for pair in pairs], whole)
            found = {
                f"{level}{name}": value
                for level in ("Cell", "Zone")
                for name, value in od_scores(truth[level], guess[level]).items()
            }
            for name, key in (("Motifs", "motif"), ("DailyDist", "up_to_km"), ("Departures", "time")):
                found[name] = float(jensen_shannon(*aligned_values(truth[name], guess[name], [key], "share")))
            if len(pairs) > 1:
                found["FlowCover"] = coverage(truth["Zone"], guess["Zone"], "trips")
                found["PresenceCover"] = coverage(truth["Presence"], guess["Presence"], "people")
            scored = {"future": future, "people": int(whole.any(1).sum()), "slots": int(first.observed.sum())}
            yield from (
                {**scored, "metric": name, "value": value if whole.any() else None} for name, value in found.items()
            )

    def _tables(self, futures: Sequence[Array], counted: Array) -> dict[str, pl.DataFrame]:
        panel = Panel.of(self._timelines, self._timelines.first_day, counted, futures, len(futures) > 1)
        counts: dict[str, Any] = {
            "Cell": OdCount(panel, self._cells, "all"),
            "Zone": OdCount(panel, self._zones, "day"),
            "Presence": PresenceCount(panel, self._zones),
            "Motifs": MotifCount(panel),
            "DailyDist": DistanceCount(panel),
            "Departures": DepartureCount(panel),
        }
        panel.count(list(counts.values()))
        return {name: count.table() for name, count in counts.items()}


def _between_zones(flows: pl.DataFrame) -> pl.DataFrame:
    between = flows.filter(pl.col("origin") != pl.col("destination"), pl.col("trips") > 0)
    return between.group_by(_PAIR).agg(pl.col("trips").sum())


def aligned_values(left: pl.DataFrame, right: pl.DataFrame, keys: list[str], value: str) -> Array:
    """[2, row] the values of both on the keys of either, in one order whatever the tables' own."""
    both = left.select(*keys, value).join(right.select(*keys, other=value), on=keys, how="full", coalesce=True)
    return both.sort(keys).select(value, "other").fill_null(0).to_numpy().astype(np.float64).T
