"""Records written out in a line."""

from datetime import datetime, timedelta

import polars as pl

MONDAY = datetime(2024, 5, 6)


def pings(*rows, person="a"):
    """Planar pings from (hours after Monday's midnight, x) pairs."""
    times = [MONDAY + timedelta(hours=hours) for hours, _ in rows]
    return pl.DataFrame({"person": person, "time": times, "x": [float(x) for _, x in rows], "y": 500.0})


def diary(*days, person="a"):
    """Hourly pings from one string a day: a letter is a cell 1 km east of the one before it, and a dot is no ping."""
    rows = [
        (24 * day + hour, 1000 * (ord(letter) - ord("A")) + 500)
        for day, letters in enumerate(days)
        for hour, letter in enumerate(letters)
        if letter != "."
    ]
    return pings(*rows, person=person)


def letters(cells, grid):
    """One person's [day, slot] cells as `diary` writes them."""
    x = grid.centres(cells)[0]
    return [
        "".join("." if c < 0 else chr(ord("A") + int(v // 1000)) for c, v in zip(*day, strict=True))
        for day in zip(cells, x, strict=True)
    ]


AT_HOME = "A" * 24
AT_WORK = "A" * 9 + "C" * 8 + "A" * 7
WEEK = [AT_WORK] * 5 + [AT_HOME] * 2
