"""What is safe to pass on. Thresholds and rounding are the field's usual protection, not differential privacy."""

import math

import numpy as np
import polars as pl

from citycast.errors import InputError, require_between
from citycast.messages import log
from citycast.tables.columns import Roles, find_columns, listed, plain, usual_names
from citycast.tables.sources import Source, describe, open_tables
from citycast.tables.summary import Summary
from citycast.tables.times import parse_times
from citycast.tables.values import parse_numbers, trimmed

MIN_PEOPLE = 16
AMOUNTS = ("trips", "population", "days")
"""What a table counts, where that is not `people`."""
_NUMBERS = ("people", *AMOUNTS, "low", "high", "share")
_ZONES = ("origin", "destination", "area")
_ROLES: Roles = dict.fromkeys((*_NUMBERS, *_ZONES, "time"), ())
_PERSONAL = {plain(name) for name in ("person", "user", "user_id", "uid", "device_id")}


def release(table: Source, *, min_people: int = MIN_PEOPLE, rounded: bool = True) -> pl.DataFrame:
    """The rows of an aggregate that rest on `min_people` distinct people or more. An absent row is withheld or zero.

    Exact rows would give the withheld ones away: a panel's size less the people shown, or a zone's arrivals less its
    departures. So counts are rounded to steps of half of `min_people` people, which leaves any difference of two
    uncertain over the width of a whole threshold; intervals round outwards. `rounded=False` keeps the exact values.
    """
    require_between("min_people", min_people, 1, 10**9)
    rows = _read(table)
    released = safe_rows(rows, min_people, rounded=rounded)
    log.info(
        "Withheld %s of %s rows: fewer than %d people", f"{len(rows) - len(released):,}", f"{len(rows):,}", min_people
    )
    return released


def safe_rows(table: pl.DataFrame, min_people: int = MIN_PEOPLE, *, rounded: bool = True) -> pl.DataFrame:
    """`release`, for a table of our own."""
    kept = table.filter(pl.col("people").is_finite(), pl.col("people") >= min_people)
    if not rounded or kept.is_empty():
        return kept
    amount, step, unit = amount_in(table), people_step(min_people), _amount_step(kept, min_people)
    steps = {amount: _to_step(amount, unit).clip(unit), "people": _to_step("people", step)}
    steps |= {"low": (pl.col("low") / unit).floor() * unit, "high": (pl.col("high") / unit).ceil() * unit}
    steps["high"] = pl.max_horizontal(steps["high"], steps[amount])
    # Shares are of a rounded whole, or they would undo the rounding.
    steps["share"] = steps[amount] / max(unit * math.ceil(table[amount].sum() / unit), 1)
    return kept.with_columns(**{name: value for name, value in steps.items() if name in kept.columns})


def withheld_share(table: pl.DataFrame, min_people: int = MIN_PEOPLE) -> float:
    """Of what the table counts. The withheld part is rounded up to whole thresholds, so the share is safe to state."""
    amounts, is_kept = table[amount_in(table)].to_numpy(), table["people"].to_numpy() >= min_people
    if is_kept.all() or not is_kept.any():
        return float(len(table) > 0 and not is_kept.any())
    unit = 2 * _amount_step(table.filter(is_kept), min_people)
    withheld = unit * np.ceil(amounts[~is_kept].sum() / unit)
    return float(withheld / (withheld + amounts[is_kept].sum()))


def amount_in(table: pl.DataFrame) -> str:
    return next((name for name in AMOUNTS if name in table.columns), "people")


def people_step(min_people: int) -> int:
    return math.ceil(min_people / 2)


def _amount_step(kept: pl.DataFrame, min_people: int) -> int:
    """As much as a step of people accounts for."""
    per_person = kept[amount_in(kept)].to_numpy().sum() / kept["people"].to_numpy().sum()
    return people_step(min_people) * max(round(float(f"{per_person:.2g}")), 1)


def _to_step(column: str, step: int) -> pl.Expr:
    return (pl.col(column) / step + 0.5).floor() * step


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
