"""The names of the network's input features. Their order is that of the saved weights, so add only at the end."""

from enum import IntEnum


class Share(IntEnum):
    """Of a choice in a slot, from 0 to 1.

    A name says over which past days it is taken: all, those of the target's kind (workday or day off), those of its
    weekday, recent ones, or the last. Then it says what is counted: slots in which the person was seen there, slots
    there once gaps are filled, arrivals, or departures. `NEAR`, `WIDE` and `BROAD` smooth over ever more hours.
    """

    ALL_SEEN = 0
    ALL_SEEN_NEAR = 1
    ALL_SEEN_WIDE = 2
    ALL_THERE = 3
    KIND_SEEN = 4
    KIND_SEEN_NEAR = 5
    KIND_SEEN_WIDE = 6
    KIND_THERE = 7
    WEEKDAY_SEEN_NEAR = 8
    WEEKDAY_THERE = 9
    WEEKDAY_SEEN_BROAD = 10
    RECENT_SEEN_NEAR = 11
    RECENT_THERE = 12
    LAST_THERE = 13
    RECENT_KIND_SEEN_NEAR = 14
    KIND_SEEN_BROAD = 15
    ALL_ARRIVED_NEAR = 16
    KIND_ARRIVED = 17
    WEEKDAY_ARRIVED_NEAR = 18
    ALL_LEAVING_HAZARD = 19
    KIND_LEAVING_HAZARD = 20
    WEEKDAY_LEAVING_HAZARD = 21
    KIND_THERE_A_SLOT_BEFORE = 22
    KIND_SEEN_IN_ADJACENT_CELLS = 23


class Trait(IntEnum):
    """Of a choice, whatever the slot. Amounts are on a logarithmic scale."""

    ALL_SEEN = 0
    RECENT_SEEN = 1
    LAST_SEEN = 2
    HOURS_A_STAY = 3
    ARRIVALS_A_DAY = 4
    RECENT_ARRIVALS_A_DAY = 5
    SHARE_OF_DAYS_VISITED = 6
    DAYS_VISITED = 7
    DAYS_SINCE_LAST_VISIT = 8
    DAYS_SINCE_FIRST_VISIT = 9
    IS_LAST_PLACE = 10
    IS_HOME = 11
    IS_ELSEWHERE = 12
    CELLS_FROM_HOME = 13
    KM_FROM_HOME = 14
    KM_FROM_LAST_PLACE = 15


class Context(IntEnum):
    """Of a slot, whatever the choice. Those before `HOUR_SINE` are the same all day."""

    IS_DAY_OFF = 0
    NEXT_IS_DAY_OFF = 1
    PREVIOUS_IS_DAY_OFF = 2
    IS_HOLIDAY = 3
    SLOT_HOURS = 4
    CELL_KM = 5
    DAYS_UNSEEN = 6
    ALL_DAYS = 7
    KIND_DAYS = 8
    WEEKDAY_DAYS = 9
    OBSERVED_SHARE = 10
    ALL_TRIPS_A_DAY = 11
    RECENT_TRIPS_A_DAY = 12
    KIND_TRIPS_A_DAY = 13
    HOUR_SINE = 14
    HOUR_COSINE = 15
    HALF_DAY_SINE = 16
    HALF_DAY_COSINE = 17
    IS_FIRST_SLOT = 18
    SEEN_LATELY = 19
    ALL_SEEN = 20
    KIND_SEEN = 21
    ALL_DEPARTURES = 22
    KIND_DEPARTURES = 23
    KIND_DEPARTURES_IN_ADJACENT_SLOTS = 24
    WEEKDAY_DEPARTURES = 25
    CONCENTRATION = 26
    """The probability that two days of this kind are in the same place."""
    RECENT_AGREEMENT = 27
    """The same for a day of this kind and a recent day."""


class Stay(IntEnum):
    """Of staying where the person is, given their day so far."""

    JUST_ARRIVED = 0
    FRESHNESS = 1
    """Falls from 1 as the stay goes on."""
    FRESHNESS_AT_HOME = 2
    HOURS_IF_AWAY = 3
    HAS_NOT_MOVED_TODAY = 4
    MOVES_TODAY = 5
    IS_NEW_PLACE = 6


class Move(IntEnum):
    """Of going to a choice, given the person's day so far."""

    MADE_BEFORE = 0
    """How much more often they went there from here than from anywhere."""
    MADE_IN_REVERSE = 1
    ELSEWHERE_FROM_RARE_PLACE = 2
    ELSEWHERE_DISTANCE_FROM_HOME = 3
    DISTANCE_IF_NOT_HOME = 4
    DISTANCE_IF_HOME = 5
    IS_ADJACENT = 6
    DISTANCE_IF_SELDOM_HERE = 7
    VISITED_TODAY = 8
    IS_RETURN = 9
    MADE_AT_THIS_HOUR = 10
    IS_KNOWN = 11


STAY_FEATURES, MOVE_FEATURES = len(Stay), len(Move)
"""Compiled code cannot take the length of an enumeration."""
