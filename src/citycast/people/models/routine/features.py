"""What the network is told about each choice in each slot. No feature holds a cell's id, so it fits any city."""

import math
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from citycast.arrays import Array, read_only
from citycast.people.models.routine.columns import Context, Share, Trait
from citycast.people.models.routine.memory import CANDIDATES, CHOICES, ELSEWHERE, MEMORY, remember
from citycast.people.slots.timelines import Timelines
from citycast.space.calendars import SUNDAY, western_weekdays

# The columns of a calendar.
_DAY_OF_WEEK, _DAY_OFF, _HOLIDAY = range(3)
# A view weighs the past days in its own way: all, recent ones, the very last, one kind of day, one weekday.
_ALL, _RECENT, _LAST, _KIND, _RECENT_KIND, _WEEKDAY, _VIEWS = 0, 1, 2, 3, 5, 7, 14
_HALF_LIVES = np.array([21.0, 3.0, 0.6, 21.0, 21.0, 5.0, 5.0] + [21.0] * 7)
# Under each view, counts by slot and choice of these.
_SEEN, _THERE, _ARRIVED, _LEFT, _COUNTED = 0, 1, 2, 3, 4
_NEAR_HOURS, _WIDE_HOURS, _BROAD_HOURS = 0.7, 2.5, 8.0


class History(NamedTuple):
    """Timelines as the kernels read them."""

    cells: Array
    observed: Array
    calendar: Array
    cell_m: float
    geographic: bool

    @classmethod
    def of(cls, timelines: Timelines, days_ahead: int) -> Self:
        cells, observed, grid = read_only(timelines.cells), read_only(timelines.observed), timelines.grid
        return cls(cells, observed, calendar_of(timelines, days_ahead), float(grid.cell_m), grid.geographic)


class Features(NamedTuple):
    """The network's inputs for a batch of people."""

    memories: Array
    shares: Array
    """[person, day, `Share`, slot, choice]"""
    traits: Array
    """[person, choice, `Trait`]"""
    context: Array
    """[person, day, slot, `Context`]"""

    @classmethod
    def of(cls, history: History, people: Array, origins: Array, targets: Array) -> Self:
        """The days `targets[i]` of `people[i]`, as seen from the start of day `origins[i]`."""
        (count, days), slots = targets.shape, history.cells.shape[2]
        features = cls(
            memories=np.zeros(count, MEMORY),
            shares=np.empty((count, days, len(Share), slots, CHOICES), np.float32),
            traits=np.empty((count, CHOICES, len(Trait)), np.float32),
            context=np.empty((count, days, slots, len(Context)), np.float32),
        )
        _describe(history, people, origins, targets, features)
        return features


class _Past(NamedTuple):
    """One person's days, summed under each view."""

    counts: Array
    """[view, what is counted, slot, choice]"""
    days: Array
    """[view]: the total weight of the days."""


def calendar_of(timelines: Timelines, ahead: int) -> Array:
    """[day, (weekday, day off, holiday)]. A holiday passes for the last day of the weekend."""
    holidays = timelines.holidays(ahead + 1)
    weekdays = np.where(holidays, SUNDAY, western_weekdays(timelines.country, timelines.dates(ahead + 1)))
    return np.stack([weekdays, timelines.days_off(ahead + 1), holidays], 1).astype(np.int64)


@njit(cache=True, nogil=True)
def _describe(history: History, people: Array, origins: Array, targets: Array, features: Features) -> None:
    cells, observed, calendar, cell_m, geographic = history
    slots = cells.shape[2]
    past = _Past(np.empty((_VIEWS, _COUNTED, slots, CHOICES), np.float32), np.empty(_VIEWS, np.float32))
    scratch = np.empty((2, slots, CHOICES), np.float32)
    for i in range(len(people)):
        memory = features.memories[i : i + 1]
        begin, places = remember(memory, cells[people[i]], observed[people[i]], origins[i], cell_m, geographic)
        seen = observed[people[i], begin : begin + len(places)]
        latest = _count(places, seen, calendar[begin:], past)
        _describe_choices(memory, places, seen, latest, past, cell_m, features.traits[i])
        for day, target in enumerate(targets[i]):
            is_off, shares = calendar[target, _DAY_OFF], features.shares[i, day]
            views = (_KIND + is_off, _RECENT_KIND + is_off, _WEEKDAY + calendar[target, _DAY_OF_WEEK])
            _describe_slots(memory, past.counts, views, scratch, shares)
            unseen = (target - begin) * slots - latest
            _describe_context(history, past, views, target, unseen, shares, features.context[i, day])


@njit(cache=True)
def _count(places: Array, seen: Array, calendar: Array, past: _Past) -> int:
    """Also returns the last observed slot, counted from the first day's midnight."""
    counts, days = past
    counts[:], days[:] = 0, 0
    latest, slots = 0, places.shape[1]
    for day in range(len(places)):
        if places[day, 0] < 0:
            continue
        kind, weekday = calendar[day, _DAY_OFF], calendar[day, _DAY_OF_WEEK]
        for view in (_ALL, _RECENT, _LAST, _KIND + kind, _RECENT_KIND + kind, _WEEKDAY + weekday):
            weight = np.float32(0.5 ** min((len(places) - 1 - day) / _HALF_LIVES[view], 40))
            days[view] += weight
            before = places[day - 1, slots - 1] if day else -1
            for slot in range(slots):
                place = places[day, slot]
                if place >= 0:
                    choice = min(place, ELSEWHERE)
                    counts[view, _THERE, slot, choice] += weight
                    if seen[day, slot]:
                        counts[view, _SEEN, slot, choice] += weight
                        latest = day * slots + slot
                    if before >= 0 and before != place:
                        counts[view, _ARRIVED, slot, choice] += weight
                        counts[view, _LEFT, slot, min(before, ELSEWHERE)] += weight
                before = place
    return latest


@njit(cache=True, fastmath=True)
def _smooth(counts: Array, hours: float, smoothed: Array) -> None:
    """Round the clock, with weights that fall off exponentially: one pass each way."""
    slots = len(counts)
    decay = np.float32(math.exp(-24 / slots / hours))
    forward, backward = np.zeros(CHOICES, np.float32), np.zeros(CHOICES, np.float32)
    for slot in range(slots):
        for choice in range(CHOICES):
            smoothed[slot, choice] = counts[slot, choice]
    for step in range(-slots // 4, slots):
        up, down = step % slots, (-1 - step) % slots
        share = np.float32(step >= 0)
        for choice in range(CHOICES):
            smoothed[up, choice] += share * forward[choice]
            forward[choice] = decay * (forward[choice] + counts[up, choice])
        for choice in range(CHOICES):
            smoothed[down, choice] += share * backward[choice]
            backward[choice] = decay * (backward[choice] + counts[down, choice])


@njit(cache=True, fastmath=True)
def _share(counts: Array, hours: float, shares: Array) -> None:
    """Each choice's share of its slot, shrunk where little was seen."""
    if hours:
        _smooth(counts, hours, shares)
        counts = shares
    for slot in range(len(counts)):
        total = np.float32(0.3)
        for choice in range(CHOICES):
            total += counts[slot, choice]
        scale = np.float32(1) / total
        for choice in range(CHOICES):
            shares[slot, choice] = counts[slot, choice] * scale


@njit(cache=True, fastmath=True)
def _hazard(counts: Array, hours: float, scratch: Array, hazard: Array) -> None:
    """How often the person left, of the times they were there in the slot before."""
    _smooth(counts[_LEFT], hours, scratch[0])
    _smooth(counts[_THERE], hours, scratch[1])
    for slot in range(len(hazard)):
        for choice in range(CHOICES):
            hazard[slot, choice] = min(scratch[0, slot, choice] / (scratch[1, slot - 1, choice] + np.float32(0.5)), 1)


@njit(cache=True, fastmath=True)
def _describe_slots(memory: Array, counts: Array, views: tuple[int, int, int], scratch: Array, shares: Array) -> None:
    kind, recent_kind, weekday = views
    own, slots = memory[0], shares.shape[1]
    recipes = (
        (Share.ALL_SEEN, _ALL, _SEEN, 0.0),
        (Share.ALL_SEEN_NEAR, _ALL, _SEEN, _NEAR_HOURS),
        (Share.ALL_SEEN_WIDE, _ALL, _SEEN, _WIDE_HOURS),
        (Share.ALL_THERE, _ALL, _THERE, 0.0),
        (Share.KIND_SEEN, kind, _SEEN, 0.0),
        (Share.KIND_SEEN_NEAR, kind, _SEEN, _NEAR_HOURS),
        (Share.KIND_SEEN_WIDE, kind, _SEEN, _WIDE_HOURS),
        (Share.KIND_THERE, kind, _THERE, 0.0),
        (Share.WEEKDAY_SEEN_NEAR, weekday, _SEEN, _NEAR_HOURS),
        (Share.WEEKDAY_THERE, weekday, _THERE, 0.0),
        (Share.WEEKDAY_SEEN_BROAD, weekday, _SEEN, _BROAD_HOURS),
        (Share.RECENT_SEEN_NEAR, _RECENT, _SEEN, _NEAR_HOURS),
        (Share.RECENT_THERE, _RECENT, _THERE, 0.0),
        (Share.LAST_THERE, _LAST, _THERE, 0.0),
        (Share.RECENT_KIND_SEEN_NEAR, recent_kind, _SEEN, _NEAR_HOURS),
        (Share.KIND_SEEN_BROAD, kind, _SEEN, _BROAD_HOURS),
        (Share.ALL_ARRIVED_NEAR, _ALL, _ARRIVED, _NEAR_HOURS),
        (Share.KIND_ARRIVED, kind, _ARRIVED, 0.0),
        (Share.WEEKDAY_ARRIVED_NEAR, weekday, _ARRIVED, _NEAR_HOURS),
    )
    for feature, view, counted, hours in recipes:
        _share(counts[view, counted], hours, shares[feature])
    _hazard(counts[_ALL], _NEAR_HOURS, scratch, shares[Share.ALL_LEAVING_HAZARD])
    _hazard(counts[kind], 0.1, scratch, shares[Share.KIND_LEAVING_HAZARD])
    _hazard(counts[weekday], 0.3, scratch, shares[Share.WEEKDAY_LEAVING_HAZARD])
    shares[Share.KIND_SEEN_IN_ADJACENT_CELLS] = 0
    for choice in range(CHOICES):
        for slot in range(slots):
            shares[Share.KIND_THERE_A_SLOT_BEFORE, slot, choice] = shares[Share.KIND_THERE, slot - 1, choice]
    # Someone usually seen next door at this hour may be on the edge between the two cells.
    for choice in range(min(own.places, CANDIDATES)):
        for other in range(min(own.places, CANDIDATES)):
            if 0 < (own.east[choice] - own.east[other]) ** 2 + (own.north[choice] - own.north[other]) ** 2 < 2.5:
                for slot in range(slots):
                    shares[Share.KIND_SEEN_IN_ADJACENT_CELLS, slot, choice] += shares[Share.KIND_SEEN_NEAR, slot, other]


@njit(cache=True)
def _describe_choices(
    memory: Array, places: Array, seen: Array, latest: int, past: _Past, cell_m: float, traits: Array
) -> None:
    (counts, days), own, slots = past, memory[0], places.shape[1]
    days_there, first_day, last_day = np.zeros(CHOICES), np.zeros(CHOICES), np.full(CHOICES, -1.0)
    days_seen = 0
    for day in range(len(places)):
        days_seen += places[day, 0] >= 0
        for slot in range(slots):
            choice = min(places[day, slot], ELSEWHERE)
            if seen[day, slot] and last_day[choice] != day:
                first_day[choice] = first_day[choice] if days_there[choice] else day
                days_there[choice], last_day[choice] = days_there[choice] + 1, day
    totals = np.zeros((3, _COUNTED, CHOICES))
    for view in (_ALL, _RECENT, _LAST):
        for counted in range(_COUNTED):
            for slot in range(slots):
                for choice in range(CHOICES):
                    totals[view, counted, choice] += counts[view, counted, slot, choice]
    seen_totals = (totals[_ALL, _SEEN].sum(), totals[_RECENT, _SEEN].sum(), totals[_LAST, _SEEN].sum())
    last_place = min(places[latest // slots, latest % slots], CANDIDATES - 1)
    traits[:] = 0
    for choice in range(CHOICES):
        if own.places <= choice < ELSEWHERE:
            continue
        row = traits[choice]
        for trait, view in ((Trait.ALL_SEEN, _ALL), (Trait.RECENT_SEEN, _RECENT), (Trait.LAST_SEEN, _LAST)):
            row[trait] = math.log(totals[view, _SEEN, choice] / (seen_totals[view] + 0.3) + 0.003) / 2 + 1.5
        hours_there = totals[_ALL, _THERE, choice] * 24 / slots
        row[Trait.HOURS_A_STAY] = math.log((hours_there + 1) / (totals[_ALL, _LEFT, choice] + 0.5)) / 2
        for trait, view in ((Trait.ARRIVALS_A_DAY, _ALL), (Trait.RECENT_ARRIVALS_A_DAY, _RECENT)):
            row[trait] = math.log(totals[view, _ARRIVED, choice] / days[view] + 0.02) / 2 + 1
        row[Trait.SHARE_OF_DAYS_VISITED] = days_there[choice] / days_seen
        row[Trait.DAYS_VISITED] = math.log1p(min(days_there[choice], 20)) / 2
        row[Trait.DAYS_SINCE_LAST_VISIT] = math.log(min(len(places) - last_day[choice], 28)) / 2
        row[Trait.DAYS_SINCE_FIRST_VISIT] = math.log(min(len(places) - first_day[choice], 28)) / 2
        row[Trait.IS_LAST_PLACE] = choice == last_place
        row[Trait.IS_HOME] = choice == own.home
        row[Trait.IS_ELSEWHERE] = choice == ELSEWHERE
        if choice != ELSEWHERE:
            from_home = math.hypot(own.east[choice] - own.east[own.home], own.north[choice] - own.north[own.home])
            from_last = math.hypot(own.east[choice] - own.east[last_place], own.north[choice] - own.north[last_place])
            row[Trait.CELLS_FROM_HOME] = math.log1p(min(from_home, 100)) / 2
            row[Trait.KM_FROM_HOME] = math.log1p(min(from_home * cell_m / 1000, 200)) / 2
            row[Trait.KM_FROM_LAST_PLACE] = math.log1p(min(from_last * cell_m / 1000, 200)) / 2


@njit(cache=True, fastmath=True)
def _describe_context(
    history: History, past: _Past, views: tuple[int, int, int], target: int, unseen: int, shares: Array, context: Array
) -> None:
    """`unseen` is the slots from the last observation to the target day's midnight."""
    (kind, _, weekday), (counts, days), calendar = views, past, history.calendar
    slots = len(context)
    hours = 24 / slots
    common = context[0]
    common[Context.IS_DAY_OFF] = calendar[target, _DAY_OFF]
    common[Context.NEXT_IS_DAY_OFF] = calendar[target + 1, _DAY_OFF]
    common[Context.PREVIOUS_IS_DAY_OFF] = calendar[target - 1, _DAY_OFF]
    common[Context.IS_HOLIDAY] = calendar[target, _HOLIDAY]
    common[Context.SLOT_HOURS] = math.log(hours)
    common[Context.CELL_KM] = math.log(min(max(history.cell_m, 100), 4000) / 1000)
    common[Context.DAYS_UNSEEN] = math.log1p(min(unseen / slots, 21)) - 1
    common[Context.ALL_DAYS] = math.log(days[_ALL]) - 2
    common[Context.KIND_DAYS] = math.log1p(days[kind]) - 1.5
    common[Context.WEEKDAY_DAYS] = math.log1p(days[weekday])
    common[Context.OBSERVED_SHARE] = 2 * counts[_ALL, _SEEN].sum() / (days[_ALL] * slots) - 1
    trips = ((Context.ALL_TRIPS_A_DAY, _ALL), (Context.RECENT_TRIPS_A_DAY, _RECENT), (Context.KIND_TRIPS_A_DAY, kind))
    for feature, view in trips:
        common[feature] = math.log((counts[view, _LEFT].sum() + 1) / (days[view] + 0.3)) - 1
    for slot in range(slots):
        row = context[slot]
        for column in range(Context.HOUR_SINE):
            row[column] = common[column]
        angle = 2 * math.pi * (slot + 0.5) / slots
        sine, cosine = math.sin(angle), math.cos(angle)
        row[Context.HOUR_SINE], row[Context.HOUR_COSINE] = sine, cosine
        row[Context.HALF_DAY_SINE], row[Context.HALF_DAY_COSINE] = 2 * sine * cosine, 2 * cosine**2 - 1
        row[Context.IS_FIRST_SLOT] = slot == 0
        row[Context.SEEN_LATELY] = 2 * math.exp(-min((unseen + slot) * hours / 8, 20))
        seen_all, seen_kind, left_all, left_kind, left_weekday, left_near = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
        concentration, agreement = 0.0, 0.0
        for choice in range(CHOICES):
            seen_all += counts[_ALL, _SEEN, slot, choice]
            seen_kind += counts[kind, _SEEN, slot, choice]
            left_all += counts[_ALL, _LEFT, slot, choice]
            left_kind += counts[kind, _LEFT, slot, choice]
            left_weekday += counts[weekday, _LEFT, slot, choice]
            left_near += counts[kind, _LEFT, slot - 1, choice] + counts[kind, _LEFT, (slot + 1) % slots, choice]
            concentration += shares[Share.KIND_SEEN_NEAR, slot, choice] ** 2
            agreement += shares[Share.KIND_SEEN_NEAR, slot, choice] * shares[Share.RECENT_SEEN_NEAR, slot, choice]
        row[Context.ALL_SEEN] = math.log1p(seen_all) - 1.5
        row[Context.KIND_SEEN] = math.log1p(seen_kind) - 1
        row[Context.ALL_DEPARTURES] = math.log(left_all / days[_ALL] + 0.02) + 2
        row[Context.KIND_DEPARTURES] = math.log(left_kind / (days[kind] + 0.3) + 0.02) + 2
        row[Context.KIND_DEPARTURES_IN_ADJACENT_SLOTS] = math.log(left_near / 2 / (days[kind] + 0.3) + 0.02) + 2
        row[Context.WEEKDAY_DEPARTURES] = 2 * left_weekday / (days[weekday] + 0.3)
        row[Context.CONCENTRATION] = 3 * concentration - 1
        row[Context.RECENT_AGREEMENT] = 3 * agreement - 1
