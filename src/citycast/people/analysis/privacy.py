"""What is safe to pass on. Thresholds and rounding are the field's usual protection, not differential privacy."""

import math

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError, require_between
from citycast.messages import log
from citycast.people.analysis.rounding import MIN_PEOPLE, doubled_to_cover, next_step_above, people_step, share_step
from citycast.tables.columns import Roles, find_columns, listed, plain, usual_names
from citycast.tables.sources import Source, describe, open_tables
from citycast.tables.summary import Summary
from citycast.tables.times import parse_times
from citycast.tables.values import parse_numbers, trimmed

__all__ = ["MIN_PEOPLE", "amount_in", "exact_withheld_share", "is_released", "release", "safe_rows", "withheld_share"]

AMOUNTS = ("trips", "population", "days")
"""What a table counts, where that is not `people`."""
_NUMBERS = ("people", *AMOUNTS, "low", "high", "share", "heaviest")
_ZONES = ("origin", "destination", "area")
_ROLES: Roles = dict.fromkeys((*_NUMBERS, *_ZONES, "time"), ())
_PERSONAL = {plain(name) for name in ("person", "user", "user_id", "uid", "device_id")}


def release(table: Source, *, min_people: int = MIN_PEOPLE, rounded: bool = True) -> pl.DataFrame:
    """The rows of an aggregate that rest on `min_people` distinct people or more. An absent row is withheld or zero.

    Exact rows would give the withheld ones away: a panel's size less the people shown, or a zone's arrivals less its
    departures. So counts are rounded to steps of half of `min_people` people, which leaves any difference of two
    uncertain over the width of a whole threshold; intervals round outwards. The step doubles until it is twice
    the table's `heaviest` person, and a count of under half a step is withheld. `rounded=False` keeps the exact values.
    """
    require_between("min_people", min_people, 1, 10**9)
    rows = _read(table)
    if rounded:
        released = safe_rows(rows, min_people, steps=_steps_of_table(rows, min_people))
    else:
        released = rows.filter(_has_enough(rows, min_people)).drop("heaviest", strict=False)
    log.info(
        "Withheld %s of %s rows, under %.0f%% of the count: fewer than %d people, or under half a step",
        *(f"{len(rows) - len(released):,}", f"{len(rows):,}", 100 * withheld_share(rows, min_people), min_people),
    )
    return released


def safe_rows(table: pl.DataFrame, min_people: int, *, steps: Array) -> pl.DataFrame:
    """`release`, for a table of our own whose counts are to be rounded to `steps` [row]."""
    is_kept, amount = is_released(table, min_people, steps), amount_in(table)
    kept, step = table.filter(is_kept).drop("heaviest", strict=False), pl.lit(pl.Series(steps[is_kept]))
    if kept.is_empty():
        return kept
    rounded = {amount: _to_step(pl.col(amount), step), "people": _to_step(pl.col("people"), people_step(min_people))}
    rounded["low"] = (pl.col("low") / step).floor() * step
    rounded["high"] = pl.max_horizontal((pl.col("high") / step).ceil() * step, rounded[amount])
    # Shares are of a rounded whole, or they would undo the rounding. Days are so many wherever people go, but one
    # person's trips can be in every withheld row.
    largest, whole = float(steps.max()), pl.lit(table[amount].sum())
    if amount == "trips":
        whole = rounded[amount].sum() + _to_step(pl.lit(table[amount].filter(~is_kept).sum()), largest * len(table))
    rounded["share"] = rounded[amount] / _to_step(whole, largest).clip(rounded[amount].max())
    kept = kept.with_columns(**{name: value for name, value in rounded.items() if name in kept.columns})
    # The commonest motif comes first, and the order of the exact counts would tell more than the rounded ones.
    return kept.sort(amount, "motif", descending=[True, False]) if "motif" in kept.columns else kept


def is_released(table: pl.DataFrame, min_people: int, steps: Array) -> Array:
    """bool [row]."""
    return np.asarray(_has_enough(table, min_people) & (table[amount_in(table)].to_numpy() >= steps / 2))


def exact_withheld_share(table: pl.DataFrame, min_people: int, steps: Array, trimmed: float = 0) -> float:
    """Of what the table counts, and what was `trimmed` from it. It is not to be shared as it is."""
    amounts = table[amount_in(table)].to_numpy()
    withheld = amounts[~is_released(table, min_people, steps)].sum() + trimmed
    return round(float(withheld / (amounts.sum() + trimmed)), 6) if withheld else 0.0


def withheld_share(table: pl.DataFrame, min_people: int = MIN_PEOPLE) -> float:
    """What `release` withholds of the table's count, rounded up so that it can be told along with the table."""
    steps = _steps_of_table(table, min_people)
    step = share_step(steps.max(initial=0) / max(table[amount_in(table)].to_numpy().sum(), 1))
    return next_step_above(exact_withheld_share(table, min_people, steps), step)


def amount_in(table: pl.DataFrame) -> str:
    return next((name for name in AMOUNTS if name in table.columns), "people")


def _has_enough(table: pl.DataFrame, min_people: int) -> Array:
    people = table["people"].to_numpy()
    return np.asarray(np.isfinite(people) & (people >= min_people))


def _steps_of_table(table: pl.DataFrame, min_people: int) -> Array:
    """About as much as a step of people accounts for. It comes in leaps, or it would tell who is in the table."""
    kept = table.filter(_has_enough(table, min_people))
    if kept.is_empty():
        return np.ones(len(table))
    each = max(kept[amount_in(kept)].to_numpy().sum() / kept["people"].to_numpy().sum(), 1)
    rungs = 10 ** math.floor(math.log10(each)) * np.array([1, 2, 5, 10])
    step = people_step(min_people) * rungs[np.abs(np.log(rungs / each)).argmin()]
    heaviest = np.nanmax(kept["heaviest"].to_numpy(), initial=0) if "heaviest" in kept.columns else 0
    # Twice, since without that person the table would have had a finer step, which rounds another way.
    return np.full(len(table), doubled_to_cover(step, 2 * heaviest))


def _to_step(value: pl.Expr, step: pl.Expr | float) -> pl.Expr:
    return (value / step + 0.5).floor() * step


def _read(source: Source) -> pl.DataFrame:
    tables = open_tables(source, usual_names(_ROLES))
    rows = pl.concat([t.read({name: name for name in t.columns}, Summary()) for t in tables], how="diagonal_relaxed")
    rows = rows.rename({theirs: ours for ours, theirs in find_columns(rows.columns, _ROLES).items()})
    if "people" not in rows.columns or any(plain(name) in _PERSONAL for name in rows.columns):
        raise InputError(
            f"{describe(tables)} has the columns {listed(rows.columns)}, but only an aggregate can be released: "
            "one with a count of `people` and no person's id, as from od, presence or motifs."
        )
    if rows.schema.get("time") == pl.String and rows["time"].str.len_chars().gt(len("00:00:00.000000")).any():
        rows = rows.with_columns(parse_times(rows["time"]))
    rows = rows.with_columns(parse_numbers(rows[name]) for name in _NUMBERS if name in rows.columns)
    usable = rows.filter(pl.col(amount_in(rows)).is_finite())
    if len(usable) < len(rows):
        log.warning("Dropped %s of the rows: no number in %s", f"{len(rows) - len(usable):,}", amount_in(rows))
    return usable.with_columns(trimmed(usable[name]) for name in _ZONES if usable.schema.get(name) == pl.String)
