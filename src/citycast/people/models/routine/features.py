"""What the network is told about each choice in each slot. No feature holds a cell's id, so it fits any city."""

import math

import numpy as np
from numba import njit

from citycast.arrays import Array
from citycast.people.models.routine.memory import CANDIDATES, CHOICES, ELSEWHERE, remember

SHARES, TRAITS, CONTEXT = 24, 16, 28
"""Features of a choice in a slot (all from 0 to 1), of a choice, and of a slot."""

# A view weighs the past days in its own way: all, recent ones, the very last, one kind of day, one weekday.
_ALL, _RECENT, _LAST, _KIND, _RECENT_KIND, _WEEKDAY, _VIEWS = 0, 1, 2, 3, 5, 7, 14
_HALF_LIVES = np.array([21.0, 3.0, 0.6, 21.0, 21.0, 5.0, 5.0] + [21.0] * 7)
# Under each view, counts by slot and choice of these.
_SEEN, _THERE, _ARRIVED, _LEFT, _TALLIES = 0, 1, 2, 3, 4
_NARROW_HOURS, _WIDE_HOURS = 0.7, 2.5


@njit(cache=True, nogil=True)
def describe(
    first: int,
    last: int,
    people: Array,
    origins: Array,
    targets: Array,
    cells: Array,
    observed: Array,
    calendar: Array,
    cell_m: float,
    geographic: bool,
    memories: Array,
    shares: Array,
    traits: Array,
    context: Array,
) -> None:
    """Describe the days `targets[i]` of `people[i]` as seen from the start of day `origins[i]`.

    `calendar` is [day, (weekday, day off, holiday)]. The results are `memories` [i], `shares` [i, day, SHARES, slot,
    choice], `traits` [i, choice, TRAITS] and `context` [i, day, slot, CONTEXT].
    """
    slots = cells.shape[2]
    tallies = np.empty((_VIEWS, _TALLIES, slots, CHOICES), np.float32)
    days, scratch = np.empty(_VIEWS, np.float32), np.empty((2, slots, CHOICES), np.float32)
    for i in range(first, last):
        memory = memories[i : i + 1]
        begin, places = remember(memory, cells[people[i]], observed[people[i]], origins[i], cell_m, geographic)
        seen = observed[people[i], begin : begin + len(places)]
        latest = _tally(places, seen, calendar[begin:], tallies, days)
        _describe_choices(memory, places, seen, latest, tallies, days, cell_m, traits[i])
        for day, target in enumerate(targets[i]):
            views = (_KIND + calendar[target, 1], _RECENT_KIND + calendar[target, 1], _WEEKDAY + calendar[target, 0])
            _describe_slots(memory, tallies, days, views, scratch, shares[i, day])
            silence = (target - begin) * slots - latest
            _describe_context(tallies, days, views, calendar, target, silence, cell_m, shares[i, day], context[i, day])


@njit(cache=True)
def _tally(places: Array, seen: Array, calendar: Array, tallies: Array, days: Array) -> int:
    """Also returns the last observed slot, counted from the first day's midnight."""
    tallies[:], days[:] = 0, 0
    latest, slots = 0, places.shape[1]
    for day in range(len(places)):
        if places[day, 0] < 0:
            continue
        kind, weekday = calendar[day, 1], calendar[day, 0]
        for view in (_ALL, _RECENT, _LAST, _KIND + kind, _RECENT_KIND + kind, _WEEKDAY + weekday):
            weight = np.float32(0.5 ** min((len(places) - 1 - day) / _HALF_LIVES[view], 40))
            days[view] += weight
            before = places[day - 1, slots - 1] if day else -1
            for slot in range(slots):
                place = places[day, slot]
                if place >= 0:
                    choice = min(place, ELSEWHERE)
                    tallies[view, _THERE, slot, choice] += weight
                    if seen[day, slot]:
                        tallies[view, _SEEN, slot, choice] += weight
                        latest = day * slots + slot
                    if before >= 0 and before != place:
                        tallies[view, _ARRIVED, slot, choice] += weight
                        tallies[view, _LEFT, slot, min(before, ELSEWHERE)] += weight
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
def _hazard(tallies: Array, hours: float, scratch: Array, hazard: Array) -> None:
    """How often the person left, of the times they were there in the slot before."""
    _smooth(tallies[_LEFT], hours, scratch[0])
    _smooth(tallies[_THERE], hours, scratch[1])
    for slot in range(len(hazard)):
        for choice in range(CHOICES):
            hazard[slot, choice] = min(scratch[0, slot, choice] / (scratch[1, slot - 1, choice] + np.float32(0.5)), 1)


@njit(cache=True, fastmath=True)
def _describe_slots(
    memory: Array, tallies: Array, days: Array, views: tuple[int, int, int], scratch: Array, shares: Array
) -> None:
    kind, recent_kind, weekday = views
    own, slots = memory[0], shares.shape[1]
    recipes = (
        (_ALL, _SEEN, 0.0),
        (_ALL, _SEEN, _NARROW_HOURS),
        (_ALL, _SEEN, _WIDE_HOURS),
        (_ALL, _THERE, 0.0),
        (kind, _SEEN, 0.0),
        (kind, _SEEN, _NARROW_HOURS),
        (kind, _SEEN, _WIDE_HOURS),
        (kind, _THERE, 0.0),
        (weekday, _SEEN, _NARROW_HOURS),
        (weekday, _THERE, 0.0),
        (weekday, _SEEN, 8.0),
        (_RECENT, _SEEN, _NARROW_HOURS),
        (_RECENT, _THERE, 0.0),
        (_LAST, _THERE, 0.0),
        (recent_kind, _SEEN, _NARROW_HOURS),
        (kind, _SEEN, 8.0),
        (_ALL, _ARRIVED, _NARROW_HOURS),
        (kind, _ARRIVED, 0.0),
        (weekday, _ARRIVED, _NARROW_HOURS),
    )
    for feature, (view, tally, hours) in enumerate(recipes):
        _share(tallies[view, tally], hours, shares[feature])
    _hazard(tallies[_ALL], _NARROW_HOURS, scratch, shares[19])
    _hazard(tallies[kind], 0.1, scratch, shares[20])
    _hazard(tallies[weekday], 0.3, scratch, shares[21])
    shares[23] = 0
    for choice in range(CHOICES):
        for slot in range(slots):
            shares[22, slot, choice] = shares[7, slot - 1, choice]
    # Someone usually seen next door at this hour may be on the edge between the two cells.
    for choice in range(min(own.places, CANDIDATES)):
        for other in range(min(own.places, CANDIDATES)):
            if 0 < (own.east[choice] - own.east[other]) ** 2 + (own.north[choice] - own.north[other]) ** 2 < 2.5:
                for slot in range(slots):
                    shares[23, slot, choice] += shares[5, slot, other]


@njit(cache=True)
def _describe_choices(
    memory: Array, places: Array, seen: Array, latest: int, tallies: Array, days: Array, cell_m: float, traits: Array
) -> None:
    own, slots = memory[0], places.shape[1]
    days_there, first_day, last_day = np.zeros(CHOICES), np.zeros(CHOICES), np.full(CHOICES, -1.0)
    days_seen = 0
    for day in range(len(places)):
        days_seen += places[day, 0] >= 0
        for slot in range(slots):
            choice = min(places[day, slot], ELSEWHERE)
            if seen[day, slot] and last_day[choice] != day:
                first_day[choice] = first_day[choice] if days_there[choice] else day
                days_there[choice], last_day[choice] = days_there[choice] + 1, day
    totals = np.zeros((3, _TALLIES, CHOICES))
    for view in (_ALL, _RECENT, _LAST):
        for tally in range(_TALLIES):
            for slot in range(slots):
                for choice in range(CHOICES):
                    totals[view, tally, choice] += tallies[view, tally, slot, choice]
    seen_totals = (totals[_ALL, _SEEN].sum(), totals[_RECENT, _SEEN].sum(), totals[_LAST, _SEEN].sum())
    last_place = min(places[latest // slots, latest % slots], CANDIDATES - 1)
    traits[:] = 0
    for choice in range(CHOICES):
        if own.places <= choice < ELSEWHERE:
            continue
        row = traits[choice]
        for view in (_ALL, _RECENT, _LAST):
            row[view] = math.log(totals[view, _SEEN, choice] / (seen_totals[view] + 0.3) + 0.003) / 2 + 1.5
        row[3] = math.log((totals[_ALL, _THERE, choice] * 24 / slots + 1) / (totals[_ALL, _LEFT, choice] + 0.5)) / 2
        row[4] = math.log(totals[_ALL, _ARRIVED, choice] / days[_ALL] + 0.02) / 2 + 1
        row[5] = math.log(totals[_RECENT, _ARRIVED, choice] / days[_RECENT] + 0.02) / 2 + 1
        row[6], row[7] = days_there[choice] / days_seen, math.log1p(min(days_there[choice], 20)) / 2
        row[8] = math.log(min(len(places) - last_day[choice], 28)) / 2
        row[9] = math.log(min(len(places) - first_day[choice], 28)) / 2
        row[10], row[11], row[12] = choice == last_place, choice == own.home, choice == ELSEWHERE
        if choice != ELSEWHERE:
            from_home = math.hypot(own.east[choice] - own.east[own.home], own.north[choice] - own.north[own.home])
            from_last = math.hypot(own.east[choice] - own.east[last_place], own.north[choice] - own.north[last_place])
            row[13] = math.log1p(min(from_home, 100)) / 2
            row[14] = math.log1p(min(from_home * cell_m / 1000, 200)) / 2
            row[15] = math.log1p(min(from_last * cell_m / 1000, 200)) / 2


@njit(cache=True, fastmath=True)
def _describe_context(
    tallies: Array,
    days: Array,
    views: tuple[int, int, int],
    calendar: Array,
    target: int,
    silence: int,
    cell_m: float,
    shares: Array,
    context: Array,
) -> None:
    """`silence` is the slots from the last observation to the target day's midnight."""
    kind, _, weekday = views
    slots = len(context)
    hours = 24 / slots
    common = context[0]
    common[0], common[1], common[2], common[3] = (
        calendar[target, 1],
        calendar[target + 1, 1],
        calendar[target - 1, 1],
        calendar[target, 2],
    )
    common[4], common[5] = math.log(hours), math.log(min(max(cell_m, 100), 4000) / 1000)
    common[6] = math.log1p(min(silence / slots, 21)) - 1
    common[7], common[8], common[9] = math.log(days[_ALL]) - 2, math.log1p(days[kind]) - 1.5, math.log1p(days[weekday])
    common[10] = 2 * tallies[_ALL, _SEEN].sum() / (days[_ALL] * slots) - 1
    for feature, view in enumerate((_ALL, _RECENT, kind)):
        common[11 + feature] = math.log((tallies[view, _LEFT].sum() + 1) / (days[view] + 0.3)) - 1
    for slot in range(slots):
        row = context[slot]
        for feature in range(14):
            row[feature] = common[feature]
        angle = 2 * math.pi * (slot + 0.5) / slots
        sine, cosine = math.sin(angle), math.cos(angle)
        row[14], row[15], row[16], row[17], row[18] = sine, cosine, 2 * sine * cosine, 2 * cosine**2 - 1, slot == 0
        row[19] = 2 * math.exp(-min((silence + slot) * hours / 8, 20))
        seen_all, seen_kind, left_all, left_kind, left_weekday, left_near = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
        sureness, recent_sureness = 0.0, 0.0
        for choice in range(CHOICES):
            seen_all += tallies[_ALL, _SEEN, slot, choice]
            seen_kind += tallies[kind, _SEEN, slot, choice]
            left_all += tallies[_ALL, _LEFT, slot, choice]
            left_kind += tallies[kind, _LEFT, slot, choice]
            left_weekday += tallies[weekday, _LEFT, slot, choice]
            left_near += tallies[kind, _LEFT, slot - 1, choice] + tallies[kind, _LEFT, (slot + 1) % slots, choice]
            sureness += shares[5, slot, choice] ** 2
            recent_sureness += shares[5, slot, choice] * shares[11, slot, choice]
        row[20], row[21] = math.log1p(seen_all) - 1.5, math.log1p(seen_kind) - 1
        row[22], row[23] = (
            math.log(left_all / days[_ALL] + 0.02) + 2,
            math.log(left_kind / (days[kind] + 0.3) + 0.02) + 2,
        )
        row[24] = math.log(left_near / 2 / (days[kind] + 0.3) + 0.02) + 2
        row[25], row[26], row[27] = 2 * left_weekday / (days[weekday] + 0.3), 3 * sureness - 1, 3 * recent_sureness - 1
