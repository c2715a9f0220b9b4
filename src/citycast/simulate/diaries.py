"""Where residents and day visitors go, and when. Positions are complex numbers of metres from the centre."""

from typing import NamedTuple

import numpy as np

from citycast.arrays import Array

ACTIVITIES = ("home", "work", "errand", "visit")
HOME, WORK, ERRAND, VISIT = range(len(ACTIVITIES))
FAVOURITES = 6
SIGHTS = 3


class Venues(NamedTuple):
    spots: Array
    pull: Array


class Days(NamedTuple):
    """Each field is [day]."""

    weekday: Array
    is_off: Array
    mood: Array
    """How ready everyone is to go out, by chance. It bears a little on work too."""
    outings: Array
    """What the trend and the rain multiply the chance of an outing by."""


class HouseMoves(NamedTuple):
    day: Array
    """[person]: the day that ends in the new home, or a day after the last."""
    homes: Array
    generator: np.random.Generator


class Diaries(NamedTuple):
    """[person, ..., step] arrays. A step that is not taken repeats the spot before."""

    spots: Array
    minutes: Array
    """Of arrival, from the first midnight."""
    activities: Array
    last_minute: Array
    """[person]: when the last stay ends."""


def resident_diaries(
    generator: np.random.Generator, homes: Array, venues: Venues, days: Days, moves: HouseMoves
) -> Diaries:
    """`moves` brings a generator of its own, so that those who stay put live as they would have."""
    people, shape = len(homes), (len(homes), len(days.mood))
    weekday, is_off, mood, outings = days.weekday, days.is_off, days.mood, days.mood * days.outings
    has_moved = np.arange(shape[1]) >= moves.day[:, None]
    jobs = _chosen_venues(generator, homes, venues, 5000, 1)
    favourites = _chosen_venues(generator, homes, venues, 2000, FAVOURITES)
    movers, later_favourites = has_moved[:, -1], favourites.copy()
    later_favourites[movers] = _chosen_venues(moves.generator, moves.homes[movers], venues, 2000, FAVOURITES)
    curiosity, energy = generator.beta(2, 7, (people, 1)), generator.lognormal(0, 0.4, (people, 1))

    def happens(chance: Array | float) -> Array:
        return np.asarray(generator.random(shape) < chance)

    def favourite(rank: Array) -> Array:
        return np.where(has_moved, *(np.take_along_axis(own, rank, 1) for own in (later_favourites, favourites)))

    def errands() -> Array:
        rank = np.minimum(generator.geometric(0.4, shape), FAVOURITES) - 1
        new = _chosen_venues(generator, homes, venues, 3500, shape[1])
        new_later = _chosen_venues(moves.generator, moves.homes[movers], venues, 3500, shape[1])
        new[has_moved] = new_later[has_moved[movers]]
        return np.where(happens(curiosity), new, favourite(rank))

    def hours(mean: Array | float, spread: float = 0.35) -> Array:
        return np.asarray(60 * mean * generator.lognormal(0, spread, shape))

    has_job, works_weekends = generator.random((people, 1)) < 0.72, generator.random((people, 1)) < 0.1
    at_home_on = generator.integers(12, size=(people, 1))
    is_workday = np.where(works_weekends, weekday >= 2, ~is_off) & (weekday != at_home_on)
    works = has_job & is_workday & happens(0.93 * mood**0.3)
    begins = np.where(generator.random((people, 1)) < 0.12, 13.0, generator.normal(8.5, 0.8, (people, 1)))
    has_club = (weekday == generator.integers(10, size=(people, 1))) & happens(0.85)
    lunches, shops = works & happens(0.15), happens(0.35 * energy * outings)
    day_out, night_out = (
        ~works & happens(0.6 * energy * outings),
        has_club | happens((0.1 + 0.15 * np.isin(weekday, (4, 5))) * energy * outings),
    )

    home = np.where(has_moved, moves.homes[:, None], homes[:, None])
    woke_at, club = np.column_stack([homes, home[:, :-1]]), favourite(np.full(shape, FAVOURITES - 1))
    main = np.where(works, jobs, np.where(day_out, errands(), home))
    steps = [woke_at, main, np.where(lunches, errands(), main), main, np.where(shops, errands(), home), home]
    steps += [np.where(night_out, np.where(has_club, club, errands()), home), home]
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
    is_work = works[..., None] & (spots == jobs[..., None])
    activities = np.where(spots == home[..., None], HOME, np.where(is_work, WORK, ERRAND))
    activities[..., 0] = HOME
    minutes = arrivals + 1440 * np.arange(shape[1])[:, None]
    return Diaries(spots, minutes, activities, np.full(people, shape[1] * 1440 - 1))


def visitor_diaries(generator: np.random.Generator, gates: Array, venues: Venues, day: Array) -> Diaries:
    """Each comes in at their gate on their day, sees up to three sights, and leaves the same way."""
    count = len(gates)
    sights = _chosen_venues(generator, gates, venues, 20_000, SIGHTS)
    for step in range(1, SIGHTS):
        sights[:, step] = np.where(generator.random(count) < 0.6, sights[:, step], sights[:, step - 1])
    hours = np.array([10.0, 0.7, *[2.2] * SIGHTS, 0.3]) * generator.lognormal(0, 0.2, (count, SIGHTS + 3))
    minutes = 60 * hours.cumsum(1)
    minutes = minutes * np.minimum(1, 1425 / minutes[:, -1:]) + 1440 * day[:, None]
    spots = np.column_stack([gates, sights, gates])
    return Diaries(spots, minutes[:, :-1], np.full(spots.shape, VISIT), minutes[:, -1])


def _chosen_venues(generator: np.random.Generator, homes: Array, venues: Venues, reach_m: float, count: int) -> Array:
    """[person, count] by a gravity law."""
    weights = (venues.pull * np.exp(-np.abs(homes[:, None] - venues.spots) / reach_m)).cumsum(1)
    chances = generator.random((len(homes), count)) * weights[:, -1:]
    chosen = [np.searchsorted(row, draws) for row, draws in zip(weights, chances, strict=True)]
    return np.asarray(venues.spots[np.array(chosen, np.int64).reshape(chances.shape)])
