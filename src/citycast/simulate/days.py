"""Residents with homes, jobs, errands, weekends and a taste for new places, seen through patchy phones."""

import math
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import require_between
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
FAVOURITES = 6
RESIDENTS_PER_PHONE = 200
FIX_ERROR_M = 20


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


def city(*, people: int = 2000, days: int = 35, seed: int = 0, first_day: date = FIRST_DAY) -> City:
    """The same arguments give the same city."""
    require_between("people", people, 1, 1_000_000)
    require_between("days", days, 1, 1000)
    generator = np.random.default_rng(seed)
    hubs = np.concatenate([[0j], _scatter(generator, 0, 4500, 4)])
    homes = _scatter(generator, hubs[generator.integers(len(hubs), size=people)], 2600, people)
    venues = _scatter(generator, hubs[generator.choice(len(hubs), VENUES, p=[0.4] + [0.15] * 4)], 1600, VENUES)
    spots, minutes, activities, pull = _diaries(generator, homes, venues, first_day, days)

    person = np.repeat(np.arange(people), spots[0].size)
    spot, start, activity = spots.ravel(), minutes.ravel(), activities.ravel()
    is_arrival = np.append(True, (spot[1:] != spot[:-1]) | (person[1:] != person[:-1]))
    person, spot, start, activity = (values[is_arrival] for values in (person, spot, start, activity))
    goes_on = np.append(person[1:] == person[:-1], False)
    following, arrival = np.roll(spot, -1), np.roll(start, -1)
    travel = np.minimum(5 + np.abs(following - spot) / 400, (arrival - start) / 2)
    end = np.where(goes_on, arrival - travel, days * 1440 - 1)

    def times(after: Array) -> Array:
        return np.asarray(np.datetime64(first_day, "us") + (after * 60).astype("timedelta64[s]"))

    names = pl.Series([f"p{number:0{len(str(people))}}" for number in range(people)])
    stays = {"person": names.gather(person), "start": times(start), "end": times(end), **_degrees(spot)}
    trips = {"start_time": times(end), "end_time": times(arrival)}
    for side, at in (("start", spot), ("end", following)):
        trips |= {f"{side}_{name}": values for name, values in {**_degrees(at), "zone": _district(at)}.items()}
    stay, minute, fix = _fixes(generator, person, start, end, spot, people, days)
    own = np.random.default_rng([seed, 1])
    suburbs = _scatter(own, own.choice(hubs, SUBURBAN_PLACES), 2600, SUBURBAN_PLACES)
    places, places_at, listings, listings_at = named_places(own, venues, pull, suburbs)
    return City(
        pings=pl.DataFrame({"person": names.gather(person[stay]), "time": times(minute), **_degrees(fix)}).sort(
            "person", "time"
        ),
        stays=pl.DataFrame({**stays, "activity": pl.Series(["home", "work", "errand"]).gather(activity)}),
        trips=pl.DataFrame(trips).filter(goes_on).with_columns(pl.col("^.*_zone$").cast(pl.String)).sort("start_time"),
        districts=_districts(homes),
        places=places.with_columns(**_degrees(places_at)),
        listings=listings.with_columns(**_degrees(listings_at)),
    )


def _scatter(generator: np.random.Generator, around: Array | int, spread_m: float, count: int) -> Array:
    """Positions are complex numbers of metres from the centre."""
    points = around + spread_m * (generator.normal(size=count) + 1j * generator.normal(size=count))
    folded = [
        HALF_WIDTH_M - np.abs((axis + HALF_WIDTH_M) % (4 * HALF_WIDTH_M) - 2 * HALF_WIDTH_M)
        for axis in (points.real, points.imag)
    ]
    return np.asarray(0.99 * (folded[0] + 1j * folded[1]))


def _chosen_venues(
    generator: np.random.Generator, homes: Array, venues: Array, pull: Array, reach_m: float, count: int
) -> Array:
    """[person, count] by a gravity law."""
    weights = (pull * np.exp(-np.abs(homes[:, None] - venues) / reach_m)).cumsum(1)
    chances = generator.random((len(homes), count)) * weights[:, -1:]
    return np.asarray(venues[[np.searchsorted(row, draws) for row, draws in zip(weights, chances, strict=True)]])


def _diaries(
    generator: np.random.Generator, homes: Array, venues: Array, first_day: date, days: int
) -> tuple[Array, Array, Array, Array]:
    """[person, day, 8] spots, minutes of arrival and activities, and each venue's pull.

    A step that is not taken repeats the spot before.
    """
    people, shape = len(homes), (len(homes), days)
    dates = [date.fromordinal(first_day.toordinal() + day) for day in range(days)]
    weekday = np.array([day.weekday() for day in dates])
    is_off = is_day_off(COUNTRY, dates)
    mood = generator.lognormal(0, 0.15, days)
    pull = generator.lognormal(0, 1, len(venues))
    jobs = _chosen_venues(generator, homes, venues, pull, 5000, 1)
    favourites = _chosen_venues(generator, homes, venues, pull, 2000, FAVOURITES)
    curiosity, energy = generator.beta(2, 7, (people, 1)), generator.lognormal(0, 0.4, (people, 1))

    def happens(chance: Array | float) -> Array:
        return np.asarray(generator.random(shape) < chance)

    def errands() -> Array:
        rank = np.minimum(generator.geometric(0.4, shape), FAVOURITES) - 1
        new = _chosen_venues(generator, homes, venues, pull, 3500, days)
        return np.where(happens(curiosity), new, np.take_along_axis(favourites, rank, 1))

    def hours(mean: Array | float, spread: float = 0.35) -> Array:
        return np.asarray(60 * mean * generator.lognormal(0, spread, shape))

    has_job, works_weekends = generator.random((people, 1)) < 0.72, generator.random((people, 1)) < 0.1
    at_home_on = generator.integers(12, size=(people, 1))
    is_workday = np.where(works_weekends, weekday >= 2, ~is_off) & (weekday != at_home_on)
    works = has_job & is_workday & happens(0.93 * mood**0.3)
    begins = np.where(generator.random((people, 1)) < 0.12, 13.0, generator.normal(8.5, 0.8, (people, 1)))
    has_club = (weekday == generator.integers(10, size=(people, 1))) & happens(0.85)
    lunches, shops = works & happens(0.15), happens(0.35 * energy * mood)
    day_out, night_out = (
        ~works & happens(0.6 * energy * mood),
        has_club | happens((0.1 + 0.15 * np.isin(weekday, (4, 5))) * energy * mood),
    )

    home = np.broadcast_to(homes[:, None], shape)
    main = np.where(works, jobs, np.where(day_out, errands(), home))
    steps = [home, main, np.where(lunches, errands(), main), main, np.where(shops, errands(), home), home]
    steps += [np.where(night_out, np.where(has_club, favourites[:, -1:], errands()), home), home]
    lasts = [
        np.where(works, hours(begins, 0.04), hours(11.0, 0.15)),
        np.where(works, hours(3.7, 0.08), hours(1.5)),
        hours(1.0, 0.1),
    ]
    lasts += [
        np.where(works, hours(3.9, 0.15), hours(0.7)),
        hours(1.2),
        np.where(works, hours(0.7), hours(3.0)),
        hours(2.2),
    ]
    arrivals = np.stack([np.zeros(shape), *lasts], -1).cumsum(-1)
    arrivals *= np.minimum(1, 1425 / arrivals[..., -1:])
    spots = np.stack(steps, -1)
    activities = np.where(spots == home[..., None], 0, np.where(works[..., None] & (spots == jobs[..., None]), 1, 2))
    return spots, arrivals + 1440 * np.arange(days)[:, None], activities, pull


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
