"""Population tables as census offices publish them: which column holds the residents, and which the zones' ids."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.messages import log
from citycast.people.analysis.population_parts import (
    KEY,
    RESIDENTS,
    YEAR,
    RowChoice,
    chosen_rows,
    is_breakdown,
    one_row_a_zone,
)
from citycast.space.zones import OUTSIDE, OUTSIDE_KEY, Polygons, Zones
from citycast.space.zones_files import ID_NAMES, id_column, read_layer
from citycast.tables.columns import Roles, listed, plain
from citycast.tables.values import BLANKS, parse_counts, parse_ids

MAX_POPULATION = 10**10
_IN_THOUSANDS = r"(?i)thousand|tausend|milliers|\ben miles\b|['\u2019(]000s?\b|\b(in|x) ?1[ ,.]?000\b"
_RESIDENTS_NAMES = (
    *("pop", "residents", "inhabitants", "total_population", "total_pop", "population_total", "pop_total", "tot_pop"),
    *("pop_estimate", "population_estimate", "einwohner", "bevölkerung", "población", "poblacion", "habitants"),
    *("inwoners", "aantal_inwoners", "popolazione", "B01003_001E", "B01001_001E", "P1_001N", "P001001"),
    *("estimate_total", "all_ages", "all_persons", "total", "insgesamt", "persons", "obs_value", "observation"),
)
ROLES: Roles = {"area": ID_NAMES, "population": _RESIDENTS_NAMES}
_ROW_NUMBERS = r"objectid\d*|o?gc?f?id|[fo]id|index|row(id|no|number)?|unnamed\d*|column\d*|"
_ID_WORDS = r"area|code|id$|geo|tract|zone|ward|district|cd$"
_SOME, _NEARLY_ALL = 0.5, 0.9


@dataclass(frozen=True)
class CensusTable:
    """A population table, with the user's own choice of its columns and rows."""

    source: Any
    columns: Mapping[str, str] = field(default_factory=dict)
    rows: RowChoice = field(default_factory=dict)


def read_census(table: CensusTable, zones: Zones) -> tuple[Array, Array]:
    """The keys of the zones that the table has a figure for, and their residents."""
    source, named = table.source, dict(table.columns)
    if isinstance(source, Mapping):
        source = pl.DataFrame({"area": list(map(str, source)), "population": list(source.values())}, strict=False)
    if unknown := [role for role in named if role not in ROLES]:
        raise InputError(f"{unknown[0]!r} is not a column of a population; choose from area, population.")
    rows, _, called = read_layer(source, ROLES, named)
    rows, labels = _without_labels(rows)
    rows = chosen_rows(rows, {_column(name, labels, called): kept for name, kept in table.rows.items()}, called)
    counts = _residents_columns(labels, named.get("population"), called)
    residents = pl.select(pl.sum_horizontal(parse_counts([rows[name] for name in counts]), ignore_nulls=False))
    if all(re.search(_IN_THOUSANDS, " ".join(_called(name, labels))) for name in counts):
        residents *= 1000
    about = rows.select(c.name for c in rows.drop(counts) if not (c.dtype.is_nested() or c.dtype == pl.Binary))
    is_layer = "geometry" in map(plain, rows.columns)
    name = _column(named["area"], labels, called) if "area" in named else _ids_column(about, zones, is_layer, called)
    ids = parse_ids(rows[name]).alias(name)
    keys, is_known = _matched(ids, zones)
    figures = about.with_columns(ids, pl.Series(KEY, keys), residents.to_series().fill_nan(None).alias(RESIDENTS))
    figures = _usable(figures, is_known, name, zones, called)
    summed = [_column(name, labels, called) for name in table.rows]
    by_zone, how = one_row_a_zone(figures, name, summed, is_layer, called)
    log.info(
        "Read %s residents of %s zones from %s. Ids: %s. Residents: %s",
        *(f"{by_zone[RESIDENTS].sum():,.0f}", f"{len(by_zone):,}", called, name, "; ".join([" + ".join(counts), *how])),
    )
    return by_zone[KEY].to_numpy(), by_zone[RESIDENTS].to_numpy()


def _choose(role: str, name: str = "NAME") -> str:
    return f"--population-column {role}={name}, or population_columns={{{role!r}: {name!r}}}"


def _without_labels(rows: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, str]]:
    """The rows under a second header of labels, and each column's label, which is its name where there is none."""
    texts = [parse_ids(column.head(50)) for column in rows if column.dtype == pl.String]
    is_figure = [text.str.contains(r"^[\d.,' ]+$").fill_null(False) for text in texts]
    heads_figures = (
        found[1:].any() and str(text[0]).lower() not in BLANKS and re.search(r"[^\W\d]{3}", text[0])
        for text, found in zip(texts, is_figure, strict=True)
    )
    if len(rows) > 1 and len(texts) == rows.width and not any(found[0] for found in is_figure) and any(heads_figures):
        log.info("The population's first row holds labels, and is no zone.")
        return rows[1:], {name: label or name for name, label in rows.row(0, named=True).items()}
    return rows, {name: name for name in rows.columns}


def _called(name: str, labels: Mapping[str, str]) -> list[str]:
    return [name] if name in labels else [c for c, label in labels.items() if plain(name) in (plain(c), plain(label))]


def _column(name: str, labels: Mapping[str, str], called: str) -> str:
    if len(found := _called(name, labels)) != 1:
        raise InputError(f"{called} has no single column {name!r}; its columns are {listed(list(labels))}.")
    return found[0]


def _residents_columns(labels: Mapping[str, str], named: str | None, called: str) -> list[str]:
    """One, unless the user adds several up. Of columns by year it is the latest that is no projection."""
    if named:
        return _called(named, labels)[:1] or [_column(part.strip(), labels, called) for part in named.split("+")]
    for name in ("population", *_RESIDENTS_NAMES):
        if len(found := _called(name, labels)) == 1:
            return found
    stems, by_year = {"", "mid", "census", *map(plain, ("population", *_RESIDENTS_NAMES))}, []
    for column, label in labels.items():
        # France's census writes the population of 2021 as P21_POP.
        parts = re.fullmatch(rf"(\D*){YEAR}(\D*)", re.sub(r"^p(\d\d)pop$", r"pop20\1", plain(label)))
        if parts and parts[1] + parts[3] in stems and int(parts[2]) <= date.today().year:
            by_year.append((int(parts[2]), column))
    latest = [column for year, column in by_year if year == max(by_year)[0]]
    if len(latest) != 1:
        fault = f"several columns of residents, {listed(latest)}" if latest else "no column of residents"
        raise InputError(
            f"{called} has {fault} among {listed(list(labels))}; name it with {_choose('population')}. "
            "NAME+NAME adds columns up."
        )
    if len(by_year) > 1:
        log.warning("%s has a column for each of several years; taking the latest, %s.", called, latest[0])
    return latest


def _ids_column(rows: pl.DataFrame, zones: Zones, is_layer: bool, called: str) -> str:
    """The column that names the zones. Row numbers, ages and other counts can name them too, by chance."""
    ids = {name: parse_ids(rows[name]).alias(name) for name in rows.columns if not is_breakdown(name)}
    if not ids:
        raise InputError(f"{called} has no column of zones' ids; add one, or name it with {_choose('area')}.")
    keys = {name: _matched(column, zones)[0] for name, column in ids.items()}
    named = {name: len(np.setdiff1d(found, [OUTSIDE_KEY])) for name, found in keys.items()}
    numbering = [name for name, column in ids.items() if _is_row_number(column)]
    others = [name for name in ids if name not in numbering]
    # A count such as `schools` names some zones by chance, so unless it is called an id it must name nearly all.
    likely = [name for name in others if re.search(_ID_WORDS, plain(name)) or not _is_numeric(ids[name])]
    least = {name: (_SOME if name in likely else _NEARLY_ALL) * max(named.values()) for name in others}
    credible = [name for name in others if named[name] and named[name] >= least[name]]
    if not credible and (by_number := [name for name in numbering if named[name]]):
        if others and not (is_layer and id_column(rows) == by_number[0]):
            other = id_column(rows.select(others)) or others[0]
            raise InputError(
                f"In {called}, only {by_number[0]} matches the zones' ids, and it looks like a row number; {other} "
                f"holds {listed(ids[other].drop_nulls().head(3).to_list())}. Give the zones such ids with "
                f"--zone-column area=NAME or, if {by_number[0]} is right, add {_choose('area', by_number[0])}."
            )
        return by_number[0]
    if not credible:
        return id_column(rows.select(others or numbering)) or next(iter(ids))

    def rank(name: str) -> tuple[int, bool, bool]:
        return named[name], plain(name) == "area", bool(re.search(_ID_WORDS, plain(name)))

    likely = [name for name in credible if name in likely] or credible
    best = max(likely, key=rank)
    for name in likely:
        if rank(name) == rank(best) and (keys[name] != keys[best]).any():
            raise InputError(
                f"In {called}, both {best} and {name} hold the zones' ids, but for different rows; "
                f"choose with {_choose('area')}."
            )
    # Where the row numbers agree with it, they are the ids after all, and may tell apart zones that share a name.
    is_named = keys[best] != OUTSIDE_KEY
    agreeing = [name for name in numbering if (keys[name] == keys[best])[is_named].all() and is_layer]
    return max([best, *agreeing], key=named.__getitem__)


def _is_numeric(ids: pl.Series) -> bool:
    return ids.cast(pl.Float64, strict=False).null_count() == ids.null_count()


def _is_row_number(ids: pl.Series) -> bool:
    if re.fullmatch(_ROW_NUMBERS, plain(ids.name)):
        return True
    counts_up = any(ids.to_list() == list(map(str, range(first, first + len(ids)))) for first in (0, 1))
    return counts_up and plain(ids.name) in ("id", "no", "nr", "n", "sn", "sno", "slno", "lfdnr")


def _matched(ids: pl.Series, zones: Zones) -> tuple[Array, Array]:
    """Each row's key, and whether it has one: by the id as spelled, else without its padding, else by the zone's name.

    A zone that some row names exactly is not matched loosely by another, and nor are two zones that read alike.
    """
    keys = zones.keys_of(ids).copy()
    is_outside = (ids == OUTSIDE).fill_null(False).to_numpy()
    for theirs in (zones.areas, zones.titles) if isinstance(zones, Polygons) else ():
        free = pl.DataFrame({"bare": _bare(theirs), "key": zones.listed})
        free = free.filter(pl.col("bare").is_unique(), ~np.isin(zones.listed, keys))
        loose = _bare(ids).replace_strict(free["bare"], free["key"], default=OUTSIDE_KEY, return_dtype=pl.Int64)
        keys = np.where((keys == OUTSIDE_KEY) & ~is_outside, loose.to_numpy(), keys)
    return keys, (keys != OUTSIDE_KEY) | is_outside


def _bare(ids: pl.Series) -> pl.Series:
    """Without the US Census's prefix (1400000US), leading zeros, a spreadsheet's `.0`, or letter case."""
    bare = ids.str.replace(r"^\d{3}[0-9A-Z]{2,4}US", "").str.replace(r"^0*(\d+)(\.0+)?$", "$1")
    return bare.str.to_lowercase()


def _usable(figures: pl.DataFrame, is_known: Array, name: str, zones: Zones, called: str) -> pl.DataFrame:
    is_whole = (figures[name].is_not_null() & figures[RESIDENTS].is_not_null()).to_numpy()
    if not is_whole.all():
        log.warning("Dropped %s of the rows of %s: no zone or no population", f"{(~is_whole).sum():,}", called)
    if not is_whole.any():
        raise InputError(f"{called} has no rows with a zone and its population.")
    known, unknown = figures.filter(is_whole & is_known), figures[name].filter(is_whole & ~is_known)
    if len(wrong := known.filter(~pl.col(RESIDENTS).is_between(0, MAX_POPULATION))):
        area, residents = wrong.select(name, RESIDENTS).row(0)
        raise InputError(f"In {called}, zone {area!r} has a population of {residents:g}; give 0 or more.")
    if isinstance(zones, Polygons):
        lacking = zones.areas.filter(_bare(zones.areas).is_duplicated().to_numpy() & ~np.isin(zones.listed, known[KEY]))
        if len(unclear := unknown.filter(_bare(unknown).is_in(_bare(lacking).implode()))):
            raise InputError(
                f"In {called}, {name} {unclear[0]!r} fits several zones whose ids differ only in their padding; spell "
                f"it as the zones do, or name a column that does with {_choose('area')}."
            )
    if not known[RESIDENTS].sum():
        raise InputError(
            f"The population, with ids such as {listed(figures[name].drop_nulls().head(3).to_list())} in {name}, gives "
            f"no residents to any of the {zones.label}; give the zones that it refers to (--zones, with --zone-column "
            f"area=NAME for their ids), its own ids with {_choose('area')}, or one number for the whole city."
        )
    if len(unknown):
        examples = listed(unknown.unique(maintain_order=True).to_list(), 5)
        log.warning("Dropped %s of the population's rows: no such zone (%s)", f"{len(unknown):,}", examples)
    return known
