"""How many people live in each zone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Protocol, TypeAlias

import numpy as np

from citycast.arrays import Array
from citycast.errors import InputError, require_between
from citycast.people.analysis.population_parts import RowChoice
from citycast.people.analysis.population_tables import MAX_POPULATION, CensusTable, read_census
from citycast.people.analysis.zoning import Zoning
from citycast.space.zones import OUTSIDE_KEY, Zones


@dataclass(frozen=True)
class Census:
    """A population that has been read and checked."""

    keys: Array
    residents: Array


class Frame(Protocol):
    """A Polars, pandas, GeoPandas or Arrow table."""

    @property
    def columns(self) -> object: ...


Population: TypeAlias = (
    float | Mapping[str, float] | str | Path | Sequence[str | Path] | Frame | CensusTable | Census | None
)
"""The city's total, a mapping from zone id to residents, or a table or GIS file with `area` and `population`."""


def with_choices(population: Population, columns: Mapping[str, str] | None, rows: RowChoice | None) -> Population:
    """The population, with the user's choice of a table's columns and rows."""
    if not (columns or rows):
        return population
    if population is None or isinstance(population, Real):
        raise InputError("--population-column and --population-rows are for a table; give one as the population.")
    return CensusTable(population, columns or {}, rows or {})


def read_population(population: Population, zones: Zones) -> Census | float | None:
    if population is None or isinstance(population, Census):
        return population
    if isinstance(population, Real):
        require_between("population", float(population), 1, MAX_POPULATION)
        return float(population)
    return Census(*read_census(population if isinstance(population, CensusTable) else CensusTable(population), zones))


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
