"""From a forecast or timelines to the runs of an epidemic."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import polars as pl
from numba import config

from citycast.arrays import Array
from citycast.errors import InputError, require_between
from citycast.messages import log, progress
from citycast.people.analysis.population import Census, Population, read_population, residents_by_zone, with_choices
from citycast.people.analysis.population_parts import RowChoice
from citycast.people.analysis.subjects import Subject, announced_panel
from citycast.people.analysis.weights import carried
from citycast.people.analysis.zoning import Zoning
from citycast.people.epidemics.mixing import WEEK, matrices_of, repeated_days
from citycast.people.epidemics.outcomes import BASELINE, Epidemic
from citycast.people.epidemics.scenarios import Scenario
from citycast.people.epidemics.seir import Course, run_lanes
from citycast.rng import subkey
from citycast.space.zones import OUTSIDE_KEY, ZoneChoice
from citycast.threads import in_threads

ILLUSTRATIVE = {"r0": 6.72, "latent_days": 3.0, "infectious_days": 7.0}
"""MSTDP's Table VI. They describe no particular disease."""
SEED_CASES, LARGEST_SEEDED_SHARE = 1000, 0.01
RUNS, SAMPLES = 100, 10
MAX_DAYS, MAX_RUN_STEPS, MAX_ZONE_DAYS = 3650, 20_000_000, 20_000_000


def epidemic(
    subject: Subject,
    zones: ZoneChoice = None,
    *,
    population: Population = None,
    population_columns: Mapping[str, str] | None = None,
    population_rows: RowChoice | None = None,
    days: int | None = None,
    r0: float = ILLUSTRATIVE["r0"],
    latent_days: float = ILLUSTRATIVE["latent_days"],
    infectious_days: float = ILLUSTRATIVE["infectious_days"],
    seed_cases: int | Mapping[str, int] | None = None,
    scenarios: Mapping[str, Scenario] | None = None,
    mixing: Literal["residents", "moves"] = "residents",
    runs: int = RUNS,
    samples: int = SAMPLES,
    stochastic: bool = True,
    seed: int = 0,
) -> Epidemic:
    """A stochastic SEIR epidemic in each zone, slot by slot, from the first day of a forecast or of timelines.

    The disease's defaults are the paper's, and only illustrative. `population` is as for `od`; without it the city is
    the people in the data. Past the days that are known, their whole weeks repeat. Runs share `samples` futures.
    `seed_cases` start infectious: a number spread at random over the population (by default 1,000, or 1% of a small
    one), or a number for each zone id.

    With `mixing="residents"` people keep their home zone, and meet whoever is where they are. `"moves"` is the paper's
    model, in which a transition matrix moves them and nothing brings them home. Each of the named `scenarios` is run
    beside the baseline with the same chance. `stochastic=False` takes expected values in place of draws.
    """
    disease = {"r0": r0, "latent_days": latent_days, "infectious_days": infectious_days}
    _check(disease, mixing, runs, seed, scenarios or {})
    panel = announced_panel(subject, samples)
    futures = int(min(panel.futures, runs))
    days, slots = panel.days if days is None else days, panel.timelines.slots
    require_between("days", days, 1, min(MAX_DAYS, MAX_RUN_STEPS // runs // slots))
    days, runs = int(days), int(runs)
    if days > panel.days < WEEK:
        log.warning("Only %d of a week's days are known, and they repeat; give 7 to have weekends.", panel.days)

    zoning = Zoning(panel.timelines, zones)
    homes = panel.homes(zoning)
    population = read_population(with_choices(population, population_columns, population_rows), zoning.zones)
    residents = _residents(population, zoning, homes, moves=mixing == "moves")
    chosen = {BASELINE: Scenario(), **(scenarios or {})}
    in_force = {name: scenario.days_in_force(panel.first_day, days) for name, scenario in chosen.items()}
    closures = {scenario.close_zones: scenario.closed(zoning) for scenario in chosen.values()}
    matrices = matrices_of(panel, futures, zoning, residents, list(closures.values()), moves=mixing == "moves")
    if len(zoning.keys) * days > MAX_ZONE_DAYS:
        raise InputError(f"{len(zoning.keys):,} zones for {days} days pass the limit of {MAX_ZONE_DAYS:,}; give fewer.")

    order, keys = np.argsort(zoning.keys), np.sort(zoning.keys)
    residents = _whole(np.pad(residents, (0, len(keys) - len(residents)))[order])
    seeded = _seeded(seed_cases, residents, keys, zoning, runs, seed, stochastic)
    run_keys = np.array([subkey(seed, run) for run in range(runs)], np.int64)
    future = (np.arange(runs)[:, None] + np.arange(days) // panel.days) % futures
    lanes, totals, by_zone = min(config.NUMBA_NUM_THREADS, runs), {}, []
    for name in progress(list(chosen), "Running scenarios"):
        scenario, holds = chosen[name], in_force[name]
        closure = holds * list(closures).index(scenario.close_zones)
        first_matrix = ((future * len(closures) + closure) * panel.days + repeated_days(panel.days, days)) * slots
        transmission = r0 / infectious_days / slots * (1 - holds * float(scenario.cut_contacts))
        chances = (transmission, 1 / latent_days / slots, 1 / infectious_days / slots)
        course = Course(residents, keys, slots, *chances, mixing == "moves", bool(stochastic))
        totals[name] = np.empty((runs, days * slots + 1, 4))
        sums = in_threads(run_lanes, lanes, lanes, course, matrices, first_matrix, seeded, run_keys, totals[name])
        by_zone.append(np.sum(sums, 0) / runs)

    phones = np.bincount(homes, minlength=len(keys))[order]
    places = {"area": zoning.zones.ids(keys), "population": residents, "people": phones}
    settings: dict[str, Any] = {
        **disease,
        "is_illustrative": disease == ILLUSTRATIVE,
        "mixing": mixing,
        "days": days,
        "runs": runs,
    }
    settings |= {"population": int(residents.sum()), "seed_cases": round(seeded[0].sum()), "seed": seed}
    settings |= {"known_days": panel.days, "is_forecast": panel.is_forecast}
    settings["scaled_by"] = None if population is None else "zone" if isinstance(population, Census) else "total"
    # An outbreak that starts in one zone retraces the days of those who live there.
    at_source = phones[seeded[0] > 0] if isinstance(seed_cases, Mapping) else []
    settings["fewest_people"] = int(min([len(homes), *at_source]))
    dates = pl.Series("day", panel.times(np.arange(days) * 1440)).dt.date()
    times = pl.Series("time", panel.times(np.arange(days * slots + 1) * panel.timelines.slot_minutes))
    table = _zone_table(list(chosen), dates, pl.DataFrame(places), np.array(by_zone))
    return Epidemic(times, totals, table, zoning.zones, scenarios or {}, settings)


def _check(disease: Mapping[str, float], mixing: str, runs: int, seed: int, scenarios: Mapping[str, Scenario]) -> None:
    require_between("r0", disease["r0"], 0, 100)
    for name in ("latent_days", "infectious_days"):
        require_between(name, disease[name], 0.1, 1000)
    require_between("runs", runs, 1, 10_000)
    require_between("seed", seed, 0, 2**63 - 1)
    if mixing not in ("residents", "moves"):
        raise InputError(f"mixing is {mixing!r}; give 'residents' or 'moves'.")
    if not isinstance(scenarios, Mapping) or not all(isinstance(one, Scenario) for one in scenarios.values()):
        raise InputError("Give scenarios by name, as in {'distancing': people.Scenario(cut_contacts=0.3)}.")
    if BASELINE in scenarios:
        raise InputError(f"A scenario is called {BASELINE!r}, as the run with no measures is; give it another name.")
    if disease == ILLUSTRATIVE:
        log.warning("r0, latent_days and infectious_days are illustrative defaults; give your disease's own.")


def _residents(population: Population, zoning: Zoning, homes: Array, *, moves: bool) -> Array:
    residents = np.nan_to_num(residents_by_zone(population, zoning, homes))
    if residents.sum() < 1:
        raise InputError("Nobody lives in the zones; check the zones and their population.")
    phones = np.bincount(homes, minlength=len(residents))
    led = residents * (phones > 0) if moves else carried(residents, phones, residents.sum() / len(homes))
    if unseen := (residents - led).sum() / residents.sum():
        log.warning(
            "%.1f%% of the population lives in zones with too few phones to stand for it, and is taken to stay there.",
            100 * unseen,
        )
    return np.asarray(residents)


def _whole(residents: Array) -> Array:
    """Whole people, with the same total."""
    return np.asarray(np.diff(np.rint(residents.cumsum()), prepend=0))


def _seeded(
    cases: int | Mapping[str, int] | None,
    residents: Array,
    keys: Array,
    zoning: Zoning,
    runs: int,
    seed: int,
    stochastic: bool,
) -> Array:
    """[run, zone]."""
    total, seeded = int(residents.sum()), np.zeros((runs, len(keys)))
    if isinstance(cases, Mapping):
        wanted = zoning.zones.keys_of(pl.Series(list(map(str, cases)), dtype=pl.String))
        for (area, count), key in zip(cases.items(), wanted, strict=True):
            if key == OUTSIDE_KEY or not residents[keys == key].sum():
                raise InputError(f"Cannot seed cases in {area!r}: it is not the id of a zone with residents.")
            require_between(f"seed_cases in {area!r}", count, 0, int(residents[keys == key].sum()))
            seeded[:, keys == key] = int(count)
        return seeded
    count = max(min(SEED_CASES, int(LARGEST_SEEDED_SHARE * total)), 1) if cases is None else cases
    require_between("seed_cases", count, 0, total)
    if not stochastic:
        return np.asarray(seeded + count * residents / total)
    for run in range(runs):
        persons = np.random.default_rng([seed, run]).choice(total, int(count), replace=False)
        seeded[run] = np.bincount(np.searchsorted(residents.cumsum(), persons, "right"), minlength=len(keys))
    return seeded


def _zone_table(names: list[str], dates: pl.Series, places: pl.DataFrame, values: Array) -> pl.DataFrame:
    rows = pl.DataFrame({"scenario": names})
    for inner in (dates.to_frame(), places):
        rows = rows.join(inner, how="cross", maintain_order="left_right")
    rows = rows.with_columns(infectious=values[..., 0].ravel(), cases=values[..., 1].ravel())
    return rows.select("scenario", "area", "day", "infectious", "cases", "population", "people")
