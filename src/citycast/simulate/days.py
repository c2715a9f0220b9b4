"""A city and its days as tables: what its people really did, and what their patchy phones report."""

import math
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import require_between
from citycast.simulate.diaries import ACTIVITIES, Days, Diaries, HouseMoves, Venues, resident_diaries, visitor_diaries
from citycast.simulate.venues import named_places
from citycast.space.calendars import is_day_off
from citycast.space.distance import METRES_PER_DEGREE

CENTRE_LAT, CENTRE_LON, COUNTRY = 48.14, 11.58, "DE"
"""The city lies where Munich does, for its clock and holidays. Nothing else in it is real."""
FIRST_DAY = date(2024, 1, 29)
HALF_WIDTH_M = 10_000
DISTRICTS_ACROSS = 4
VENUES = 400
SUBURBAN_PLACES = 300
RESIDENTS_PER_PHONE = 200
FIX_ERROR_M = 20
MOST_PEOPLE = 1_000_000
MOST_GROWTH = 10
"""A rising trend levels off at so many times the first day's rate."""
HALVING_RAIN_MM = 12


@dataclass(frozen=True)
class City:
    pings: pl.DataFrame
    """`person`, `time`, `lat`, `lon`: what the phones report."""
    stays: pl.DataFrame
    """`person`, `start`, `end`, `lat`, `lon`, `activity`: what really happened."""
    trips: pl.DataFrame
    """`start_time`, `end_time`, and `start_` and `end_` each of `lat`, `lon` and `zone`."""
    districts: pl.DataFrame
    """`area`, `name`, `lat`, `lon`, `population`, and `geometry` as WKT."""
    places: pl.DataFrame
    """`name`, `type`, `address`, `lat`, `lon`: a map of the venues, and of schools and the like among the homes."""
    listings: pl.DataFrame
    """`name`, `address`, `place`, `lat`, `lon`: a sloppier source. `place` is the row of `places`, if it has one."""
    weather: pl.DataFrame
    """`date`, and `precipitation` in millimetres."""


def city(
    *,
    people: int = 2000,
    days: int = 35,
    seed: int = 0,
    first_day: date = FIRST_DAY,
    visitors: int = 0,
    movers: float = 0.0,
    trend: float = 0.0,
    rainy_days: float = 0.0,
) -> City:
    """The same arguments give the same city, and an option changes only what it is about.

    `people` are the residents. About `visitors` others come each day, for that day only, with ids that start with `v`.
    `movers` is the share of residents who move house once, keeping their job. `trend` is the weekly change in the
    chance of an outing and in visitors, such as 0.03 or -0.1. `rainy_days` is the share of days with rain, which cuts
    both. Neither bears on going to work, to lunch or to a weekly club.
    """
    require_between("people", people, 1, MOST_PEOPLE)
    require_between("days", days, 1, 1000)
    require_between("visitors", visitors, 0, MOST_PEOPLE // days)
    require_between("movers", movers, 0, 1)
    require_between("trend", trend, -0.5, 0.5)
    require_between("rainy_days", rainy_days, 0, 1)
    generator = np.random.default_rng(seed)
    mapping, raining, moving, visiting = (np.random.default_rng([seed, part]) for part in range(1, 5))
    hubs = np.concatenate([[0j], _scatter(generator, 0, 4500, 4)])
    homes = _homes(generator, hubs, people)
    spots = _scatter(generator, hubs[generator.choice(len(hubs), VENUES, p=[0.4] + [0.15] * 4)], 1600, VENUES)
    dates = [date.fromordinal(first_day.toordinal() + day) for day in range(days)]
    rain = (raining.random(days) < rainy_days) * np.round(1 + raining.exponential(6, days), 1)
    outings = np.minimum((1 + trend) ** (np.arange(days) / 7), MOST_GROWTH) / (1 + rain / HALVING_RAIN_MM)
    weekday, mood = np.array([day.weekday() for day in dates]), generator.lognormal(0, 0.15, days)
    calendar = Days(weekday, is_day_off(COUNTRY, dates), mood, outings)
    venues = Venues(spots, generator.lognormal(0, 1, VENUES))
    moving_day = np.where(moving.random(people) < movers, moving.integers(days, size=people), days)
    moves = HouseMoves(moving_day, _homes(moving, hubs, people), moving)
    tables = [_records(generator, "p", resident_diaries(generator, homes, venues, calendar, moves), first_day, days)]
    if len(visit_day := np.repeat(np.arange(days), visiting.poisson(visitors * outings))):
        gates = 0.98 * HALF_WIDTH_M * 1j ** visiting.integers(4, size=len(visit_day))
        tables.append(_records(visiting, "v", visitor_diaries(visiting, gates, venues, visit_day), first_day, days))
    pings, stays, trips = (pl.concat(parts) for parts in zip(*tables, strict=True))
    suburbs = _scatter(mapping, mapping.choice(hubs, SUBURBAN_PLACES), 2600, SUBURBAN_PLACES)
    places, places_at, listings, listings_at = named_places(mapping, *venues, suburbs)
    return City(
        pings=pings,
        stays=stays,
        trips=trips.sort("start_time"),
        districts=_districts(homes),
        places=places.with_columns(**_degrees(places_at)),
        listings=listings.with_columns(**_degrees(listings_at)),
        weather=pl.DataFrame({"date": dates, "precipitation": rain}),
    )


def _records(
    generator: np.random.Generator, prefix: str, diaries: Diaries, first_day: date, days: int
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Pings, stays and trips."""
    people = len(diaries.spots)
    person = np.repeat(np.arange(people), diaries.spots[0].size)
    spot, start, activity = diaries.spots.ravel(), diaries.minutes.ravel(), diaries.activities.ravel()
    is_arrival = np.append(True, (spot[1:] != spot[:-1]) | (person[1:] != person[:-1]))
    person, spot, start, activity = (values[is_arrival] for values in (person, spot, start, activity))
    goes_on = np.append(person[1:] == person[:-1], False)
    following, arrival = np.roll(spot, -1), np.roll(start, -1)
    travel = np.minimum(5 + np.abs(following - spot) / 400, (arrival - start) / 2)
    end = np.where(goes_on, arrival - travel, diaries.last_minute[person])

    def times(after: Array) -> Array:
        return np.asarray(np.datetime64(first_day, "us") + (after * 60).astype("timedelta64[s]"))

    names = pl.Series([f"{prefix}{number:0{len(str(people))}}" for number in range(people)])
    stays = {"person": names.gather(person), "start": times(start), "end": times(end), **_degrees(spot)}
    trips = {"start_time": times(end), "end_time": times(arrival)}
    for side, at in (("start", spot), ("end", following)):
        trips |= {f"{side}_{name}": values for name, values in {**_degrees(at), "zone": _district(at)}.items()}
    stay, minute, fix = _fixes(generator, person, start, end, spot, people, days)
    return (
        pl.DataFrame({"person": names.gather(person[stay]), "time": times(minute), **_degrees(fix)}).sort(
            "person", "time"
        ),
        pl.DataFrame({**stays, "activity": pl.Series(ACTIVITIES).gather(activity)}),
        pl.DataFrame(trips).filter(goes_on).with_columns(pl.col("^.*_zone$").cast(pl.String)),
    )


def _homes(generator: np.random.Generator, hubs: Array, count: int) -> Array:
    return _scatter(generator, hubs[generator.integers(len(hubs), size=count)], 2600, count)


def _scatter(generator: np.random.Generator, around: Array | int, spread_m: float, count: int) -> Array:
    """Positions are complex numbers of metres from the centre."""
    points = around + spread_m * (generator.normal(size=count) + 1j * generator.normal(size=count))
    folded = [
        HALF_WIDTH_M - np.abs((axis + HALF_WIDTH_M) % (4 * HALF_WIDTH_M) - 2 * HALF_WIDTH_M)
        for axis in (points.real, points.imag)
    ]
    return np.asarray(0.99 * (folded[0] + 1j * folded[1]))


def _fixes(
    generator: np.random.Generator, person: Array, start: Array, end: Array, spot: Array, people: int, days: int
) -> tuple[Array, Array, Array]:
    """Stay, minute and position of each fix. Phones differ in how often they report, doze at night and miss days."""
    per_hour = generator.lognormal(0.1, 0.6, people)
    stay = np.repeat(np.arange(len(start)), generator.poisson(per_hour[person] * (end - start) / 60))
    minute = start[stay] + generator.random(len(stay)) * (end - start)[stay]
    is_on = generator.random((people, days)) > 0.04
    kept = is_on[person[stay], (minute // 1440).astype(int)] & (
        (minute % 1440 > 360) | (generator.random(len(stay)) < 0.3)
    )
    stay = stay[kept]
    error = FIX_ERROR_M * (generator.normal(size=len(stay)) + 1j * generator.normal(size=len(stay)))
    return stay, minute[kept], spot[stay] + error


def _degrees(spots: Array) -> dict[str, Array]:
    east = spots.real / METRES_PER_DEGREE / math.cos(math.radians(CENTRE_LAT))
    return {"lat": np.round(CENTRE_LAT + spots.imag / METRES_PER_DEGREE, 6), "lon": np.round(CENTRE_LON + east, 6)}


def _district(spots: Array) -> Array:
    column, row = ((axis + HALF_WIDTH_M) * DISTRICTS_ACROSS // (2 * HALF_WIDTH_M) for axis in (spots.real, spots.imag))
    return np.asarray(row * DISTRICTS_ACROSS + column + 1, np.int64)


def _districts(homes: Array) -> pl.DataFrame:
    side = 2 * HALF_WIDTH_M / DISTRICTS_ACROSS
    row, column = np.divmod(np.arange(DISTRICTS_ACROSS**2), DISTRICTS_ACROSS)
    corner = column * side - HALF_WIDTH_M + 1j * (row * side - HALF_WIDTH_M)
    rings = _degrees(corner[:, None] + side * np.array([0, 1, 1 + 1j, 1j, 0]))
    outlines = [
        ", ".join(map("{} {}".format, lons, lats)) for lons, lats in zip(rings["lon"], rings["lat"], strict=True)
    ]
    return pl.DataFrame(
        {
            "area": [str(number + 1) for number in range(len(corner))],
            "name": [f"District {chr(ord('A') + r)}{c + 1}" for r, c in zip(row, column, strict=True)],
            **_degrees(corner + side * (0.5 + 0.5j)),
            "population": np.bincount(_district(homes) - 1, minlength=len(corner)) * RESIDENTS_PER_PHONE,
            "geometry": [f"POLYGON (({outline}))" for outline in outlines],
        }
    )
