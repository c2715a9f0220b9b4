"""One figure for each zone, from a population table that has rows by year, sex or age."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import date
from itertools import pairwise
from typing import Any, TypeAlias

import polars as pl

from citycast.errors import InputError
from citycast.messages import log
from citycast.tables.columns import listed, plain
from citycast.tables.values import parse_ids

RowChoice: TypeAlias = Mapping[str, Any]
"""A column -> the value to keep, several to add up (a list, or text such as `A|B`), or `*` to add up all."""

KEY, RESIDENTS = "\0key", "\0residents"
YEAR = r"((?:19|20)\d\d)"
_EVERY = "*"
_YEARS = r"(ref|census)?(year|date)|yr|jahr|ann[eé]e|a[nñ]o|anno|jaar|time(period)?|period[eo]?n?|stichtag"
_SEXES = r"(sex[eo]?|gender|geschlecht|geslacht|sesso)(code|label|name)?"
_AGES = r"(age|âge|alters?|edad|leeftijd)(group|grp|band|range|class|gruppe)?(code|label|name)?"
_TOTAL = (
    r"t|to?tal(t|e|es)?|totaal|(ins)?gesamt|zusammen|ensemble|ambossexos|both(sexes)?|persons|allcategories.*"
    r"|(all|total)(ages|persons|people|sexes|genders|population|residents|usualresidents)?"
)
_ONE_SEX = (
    r"[mfwhd]|(fe)?males?|(wo)?men|männlich|weiblich|divers|hommes?|femmes?|hombres?|mujer(es)?|mannen|vrouwen|other"
)
_UNKNOWN = r"unk(nown)?|notstated|unbekannt"
_OLDEST = 130


def is_breakdown(column: str) -> bool:
    return bool(re.fullmatch(f"{_YEARS}|{_SEXES}|{_AGES}", plain(column)))


def chosen_rows(rows: pl.DataFrame, choice: RowChoice, called: str) -> pl.DataFrame:
    for column, kept in choice.items():
        values, is_list = parse_ids(rows[column]), isinstance(kept, Sequence) and not isinstance(kept, str)
        wanted = [str(value).strip() for value in (kept if is_list else str(kept).split("|"))]
        if wanted == [_EVERY]:
            continue
        if absent := [value for value in wanted if value not in values]:
            raise InputError(f"No row of {called} has {absent[0]!r} in {column}; it holds {listed(_labels(values))}.")
        rows = rows.filter(values.is_in(wanted))
    return rows


def one_row_a_zone(
    rows: pl.DataFrame, ids: str, summed: Sequence[str], is_layer: bool, called: str
) -> tuple[pl.DataFrame, list[str]]:
    """`KEY` and `RESIDENTS`, and in words how rows were chosen and added. The user chose to add up the `summed`.

    Years are never added, a total stands for its parts, and parts are added only where they cannot overlap.
    """
    if rows[KEY].is_unique().all():
        return rows.select(KEY, RESIDENTS), []
    rows = rows.with_columns(parse_ids(column).alias(column.name) for column in rows.drop(KEY, RESIDENTS))
    rows, how = _totals(_latest(rows, called))
    parts = [*summed, *(name for name in _varying(rows, summed) if _are_parts(rows, name))]
    if ids not in summed:
        rows = _without_repeats(rows, parts, ids, is_layer, called)
    by_zone = rows.group_by(KEY, maintain_order=True).agg(pl.col(RESIDENTS).sum())
    return by_zone, [*how, *([f"added up over {', '.join(parts)}"] if len(by_zone) < len(rows) else [])]


def _labels(values: pl.Series) -> list[str]:
    return values.drop_nulls().unique(maintain_order=True).to_list()


def _varying(rows: pl.DataFrame, settled: Sequence[str] = ()) -> list[str]:
    """The columns that differ among a zone's rows, where the `settled` ones do not."""
    counts = rows.drop(RESIDENTS).group_by(KEY, *settled).n_unique().drop(KEY, *settled)
    return [column.name for column in counts if (column > 1).any()]


def _latest(rows: pl.DataFrame, called: str) -> pl.DataFrame:
    """Each zone's latest year that is no projection."""
    for name in _varying(rows):
        text = rows[name]
        years = text.str.extract(YEAR).cast(pl.Int32)
        if years.has_nulls() or not (re.fullmatch(_YEARS, plain(name)) or text.str.contains(f"^{YEAR}$").all()):
            continue
        if years.n_unique() > 1 and (years <= date.today().year).any():
            rows, years = rows.filter(years <= date.today().year), years.filter(years <= date.today().year)
            is_latest = rows.select(pl.lit(years) == pl.lit(years).max().over(KEY)).to_series()
            taken = " or ".join(map(str, years.filter(is_latest).unique().sort()))
            log.warning("%s has rows for several years in %s; taking each zone's latest, %s.", called, name, taken)
            return rows.filter(is_latest)
    return rows


def _totals(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Only its total rows, for a zone that has any."""
    how = []
    for name in _varying(rows):
        totals = [label for label in _labels(rows[name]) if re.fullmatch(_TOTAL, plain(label))]
        if len(totals := totals or _coded_total(rows, name)) == 1:
            is_total = pl.col(name).eq_missing(totals[0])
            rows = rows.filter(is_total | ~is_total.any().over(KEY))
            how.append(f"the rows where {name} is {totals[0]}")
    return rows, how


def _coded_total(rows: pl.DataFrame, name: str) -> list[str]:
    """A code for sex or age, such as 0 or 999, whose rows are the sum of the others in every zone, up to rounding."""
    labels = _labels(rows[name])
    if not re.fullmatch(f"{_SEXES}|{_AGES}", plain(name)) or len(labels) < 3 or not all(map(str.isdecimal, labels)):
        return []
    sums, own = rows.group_by(KEY, name).agg(pl.col(RESIDENTS).sum()), pl.col(RESIDENTS)
    is_half = (2 * own - own.sum().over(KEY)).abs() <= len(labels) + 0.002 * own
    return _labels(sums.with_columns(is_half.alias(RESIDENTS)).group_by(name).agg(own.all()).filter(own)[name])


def _are_parts(rows: pl.DataFrame, name: str) -> bool:
    """Whether the values of a column count everyone once."""
    labels = [label for label in _labels(rows[name]) if not re.fullmatch(_UNKNOWN, plain(label))]
    if rows[name].has_nulls():
        return False
    if all(re.fullmatch(_ONE_SEX, plain(label)) for label in labels):
        return True
    if re.fullmatch(_SEXES, plain(name)):
        return sorted(labels) == ["1", "2"]
    bands = sorted(map(_age_band, labels))
    is_age = re.fullmatch(_AGES, plain(name)) or not all(map(str.isdecimal, labels))
    is_unbroken = all(earlier[1] == later[0] for earlier, later in pairwise(bands))
    return bool(is_age and bands[0][0] == 0 and is_unbroken and bands[-1][0] < _OLDEST)


def _age_band(label: str) -> tuple[float, float]:
    """The first age, and the one past the last. Text that holds no age is a band that fits nowhere."""
    ages, words = list(map(int, re.findall(r"\d+", label))), label.lower()
    is_under = re.search(r"under|unter|less|moins|menos|_lt|<", words)
    if len(ages) == 2:
        return ages[0], ages[1] + (not is_under)
    if len(ages) != 1:
        return -1, -1
    if re.search(r"\+|over|older|more|plus|mehr|älter|más|_ge|>=|≥", words):
        return ages[0], math.inf
    return (0, ages[0] + bool(re.search(r"(and|or) under", words))) if is_under else (ages[0], ages[0] + 1)


def _without_repeats(rows: pl.DataFrame, parts: list[str], ids: str, is_layer: bool, called: str) -> pl.DataFrame:
    """Rows that say the same twice, as each polygon of a zone may, count once. Any other repeat is refused."""
    distinct = rows.unique([KEY, RESIDENTS, *parts] if is_layer else None, keep="first", maintain_order=True)
    is_repeated = distinct.select(KEY, *parts).is_duplicated()
    if not is_repeated.any():
        if repeats := len(rows) - len(distinct):
            log.warning("Dropped %s of the rows of %s: the same figure for the same zone", f"{repeats:,}", called)
        return distinct
    zone = distinct[ids].filter(is_repeated)[0]
    name = min(_varying(distinct, parts), key=lambda name: distinct[name].n_unique(), default=None)
    if name is None:
        raise InputError(
            f"{called} has several figures for zone {zone!r}, and no column tells them apart. If they are parts of it, "
            f"add them up with --population-rows '{ids}=*', or population_rows={{{ids!r}: '*'}}; otherwise give a "
            "column of ids that differ with --population-column area=NAME."
        )
    raise InputError(
        f"{called} has several rows for zone {zone!r}, by {name} ({listed(_labels(distinct[name]), 8)}), which may "
        f"overlap. Keep those that count everyone once with --population-rows '{name}=VALUE', or population_rows="
        f"{{{name!r}: 'VALUE'}}; 'A|B' adds up some values, and '*' all of them."
    )
