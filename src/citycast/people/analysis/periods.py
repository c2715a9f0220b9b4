"""Spans of time that trips are counted in."""

import re
from dataclasses import dataclass

import numpy as np

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.tables.durations import minutes_of

NO_PERIOD = -1


@dataclass(frozen=True)
class Periods:
    of_slot: Array
    """[day, slot] the number of each slot's period, or `NO_PERIOD`."""
    minutes: Array
    """[period] when each starts, from the first midnight."""
    label: str
    """Completes "trips per ..."."""


def periods_of(period: str, days: int, slots: int) -> Periods:
    """`slot`, a length that divides the day (`3h`), bands of hours (`7-10,16-19`), `day`, or `all`."""
    text, slot_minutes = re.sub(r"\s", "", str(period).lower()), 1440 // slots
    if text == "all":
        return Periods(np.zeros((days, slots), np.int64), np.zeros(1, np.int64), "day" if days == 1 else f"{days} days")
    bands, label = _bands(text, slot_minutes)
    edges = bands.ravel()
    if (
        not len(edges)
        or (edges % slot_minutes).any()
        or (np.diff(edges) < 0).any()
        or not np.diff(bands).all()
        or edges[-1] > 1440
    ):
        raise InputError(
            f"period is {period!r}; give 'slot', 'day', 'all', hours that divide the day ('3h'), or bands in order "
            f"('7-10,16-19'), in whole slots of {slot_minutes} minutes."
        )
    starts, day = np.arange(slots) * slot_minutes, np.arange(days)[:, None]
    band = np.searchsorted(bands[:, 0], starts, "right") - 1
    of_slot = np.where((band >= 0) & (starts < bands[band, 1]), day * len(bands) + band, NO_PERIOD)
    return Periods(of_slot, (day * 1440 + bands[:, 0]).ravel(), label)


def hourly_periods(days: int, slots: int) -> Periods:
    """Hours, or slots where those do not make up an hour."""
    return periods_of("slot" if 60 % (1440 // slots) else "1h", days, slots)


def finer_periods(slots: int) -> list[str]:
    """The usual periods shorter than a day that whole slots make up, the longest first."""
    slot_minutes = 1440 // slots
    return [*(f"{h}h" for h in (6, 3, 1) if 60 * h > slot_minutes and 60 * h % slot_minutes == 0), "slot"]


def _bands(text: str, slot_minutes: int) -> tuple[Array, str]:
    """[band, 2] minutes of the day; none where the text means nothing."""
    minutes = slot_minutes if text == "slot" else minutes_of(text) or 0
    if length := 0 if minutes % 1 else int(minutes):
        label = {60: "hour", 1440: "day"}.get(length, f"{length} minutes" if length % 60 else f"{length // 60} hours")
        return np.arange(0, 1440, length)[:, None] + [0, length], label
    if not re.fullmatch(r"(\d\d?(:\d\d)?-\d\d?(:\d\d)?(,|$))+", text):
        return np.empty((0, 2), np.int64), ""
    edges = [int(hour) * 60 + int(minute or 0) for hour, minute in re.findall(r"(\d+)(?::(\d+))?", text)]
    return np.reshape(edges, (-1, 2)), f"band of hours ({text.replace(',', ', ')})"
