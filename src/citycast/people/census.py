"""Scaling a panel of phones up to a city, by the population of each home zone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, TypeAlias, TypeVar

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError, require_between
from citycast.messages import log
from citycast.people.panel import Panel
from citycast.people.zoning import Zoning
from citycast.space.zones import OUTSIDE, OUTSIDE_KEY, Zones
from citycast.space.zones_files import ID_NAMES, id_column, read_layer
from citycast.tables.columns import Roles, find_columns, listed, missing_column
from citycast.tables.values import parse_ids, parse_numbers, trimmed

Population: TypeAlias = Any
"""The city's total, a mapping from zone id to residents, or a table or GIS file with `area` and `population`."""
AnyPanel = TypeVar("AnyPanel", bound=Panel)

ROLES: Roles = {"area": ID_NAMES, "population": ("pop", "residents", "inhabitants", "total_population", "total_pop")}
MAX_POPULATION = 10**10


@dataclass(frozen=True)
class Census:
    """A population that has been read and checked."""

    keys: Array
    residents: Array


def read_population(population: Population, zones: Zones) -> Census | float | None:
    if population is None or isinstance(population, Census):
        return population
    if isinstance(population, Real):
        require_between("population", float(population), 1, MAX_POPULATION)
        return float(population)
    ids, residents = _read(population, zones)
    keys = zones.keys_of(ids)
    is_known = (keys != OUTSIDE_KEY) | (ids == OUTSIDE).to_numpy()
    if not residents[is_known].sum():
        raise InputError(
            f"The population, with ids such as {listed(ids.head(3).to_list())}, gives no residents to any of the "
            f"{zones.label}; give the zones that it refers to, or one number for the whole city."
        )
    if unknown := ids.filter(~is_known).to_list():
        log.warning("Dropped %s of the population's rows: no such zone (%s)", f"{len(unknown):,}", listed(unknown, 5))
    return Census(keys[is_known], residents[is_known])


def residents_by_zone(population: Population, zoning: Zoning, homes: Array) -> Array:
    """By zone number, NaN where there is no figure. A total is shared out as the `homes` within the zones are."""
    census = read_population(population, zoning.zones)
    if not isinstance(census, Census):
        phones = np.bincount(homes, minlength=len(zoning.keys)).astype(np.float64)
        if census is None:
            return phones
        phones[zoning.keys == OUTSIDE_KEY] = np.nan
        return np.asarray(phones * census / max(np.nansum(phones), 1))
    numbers = zoning.numbers_of_keys(census.keys)
    by_zone = np.full(len(zoning.keys), np.nan)
    by_zone[numbers] = census.residents
    return by_zone


def scaled(panel: AnyPanel, zoning: Zoning, population: Population) -> AnyPanel:
    """The panel with weights that add up, on each day, to the population of each home zone.

    Zones where no phone lives are made up for by all the others. Someone who lives where there is no figure, such as
    outside the zones, is a visitor on top of the population, and takes the mean weight.
    """
    if population is None:
        return panel
    homes = panel.homes(zoning)
    residents = residents_by_zone(population, zoning, homes)
    has_figure, weights = ~np.isnan(residents[homes]), np.zeros(panel.counted.shape)
    if not np.nansum(residents[homes]):
        raise InputError("Nobody in the data lives in a zone that has a population; check the zones' ids.")
    for day in range(panel.days):
        is_resident = panel.counted[panel.members, day] & has_figure
        weight = residents[homes] / np.maximum(np.bincount(homes[is_resident], minlength=len(residents))[homes], 1)
        if represented := weight[is_resident].sum():
            weight[~has_figure] = represented / is_resident.sum()
            weights[panel.members, day] = weight * np.nansum(residents) / represented
    if missed := np.nansum(np.delete(residents, homes)) / np.nansum(residents):
        log.warning(
            "%.1f%% of the population lives in zones with no phone; the rest are scaled up for them.", 100 * missed
        )
    if not has_figure.all():
        log.warning("People whose home zone has no population take the mean weight: %s", f"{(~has_figure).sum():,}")
    return replace(panel, weights=weights)


def _read(population: Population, zones: Zones) -> tuple[pl.Series, Array]:
    if isinstance(population, Mapping):
        population = pl.DataFrame(
            {"area": list(map(str, population)), "population": list(population.values())}, strict=False
        )
    rows, _, called = read_layer(population, ROLES)
    column = find_columns(rows.columns, {"population": ROLES["population"]}).get("population")
    if column is None:
        raise InputError(f"{called} has no column of residents among {listed(rows.columns)}; call it 'population'.")
    texts = [c.name for c in rows.drop(column) if c.dtype == pl.String or c.dtype.is_numeric()]
    likeliest = id_column(rows.select(texts))
    if not texts:
        raise missing_column("area", rows.columns, called)
    # Whatever its name, the column of ids is the one that names the zones.
    name = max(texts, key=lambda text: (_zones_named(rows[text], zones), text == likeliest))
    table = pl.DataFrame({"area": parse_ids(rows[name]), "population": _counts(rows[column]).fill_nan(None)})
    if blank := len(table) - len(table := table.drop_nulls()):
        log.warning("Dropped %s of the rows of %s: no zone or no population", f"{blank:,}", called)
    if len(wrong := table.filter(~pl.col("population").is_between(0, MAX_POPULATION))):
        raise InputError(f"In {called}, zone {wrong[0, 0]!r} has a population of {wrong[0, 1]:g}; give 0 or more.")
    if table.is_empty():
        raise InputError(f"{called} has no rows with a zone and its population.")
    table = table.group_by("area", maintain_order=True).sum()
    return table["area"], table["population"].to_numpy()


def _counts(column: pl.Series) -> pl.Series:
    """Residents come whole, so the mark in 8,400 or 8.400 is one of thousands, unless every value has such decimals."""
    if column.dtype != pl.String:
        return parse_numbers(column)
    text = trimmed(column)
    figures = text.filter(text.str.contains(r"^\d"))
    if not figures.str.contains(r"^(0|[1-9]\d{0,2}((,\d{3})*|(\.\d{3})*))$").all():
        return parse_numbers(column)
    if len(figures) and figures.str.contains(r"^\d+\.\d+$").all():
        raise InputError(
            f"In {column.name}, the point of {figures[0]!r} may mark thousands or decimals; save whole numbers, "
            "without thousands separators."
        )
    return parse_numbers(text.str.replace_all("[.,]", ""))


def _zones_named(column: pl.Series, zones: Zones) -> int:
    return len(np.setdiff1d(zones.keys_of(parse_ids(column)), [OUTSIDE_KEY]))
