"""Small simulated tables of counts and trips."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

MONDAY = datetime(2024, 9, 2)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


def rate(times):
    """Two rush hours on workdays, and one broad hump at weekends; about 1 on average."""
    hour = times.dt.hour().to_numpy() + times.dt.minute().to_numpy() / 60

    def hump(at, width):
        return np.exp(-(((hour - at) / width) ** 2) / 2)

    workday = 2.4 * hump(8, 1.2) + 2.2 * hump(17.5, 1.6) + hump(13, 3.5)
    return 0.08 + np.where(times.dt.weekday().to_numpy() < 6, workday, 1.3 * hump(14, 4))


def counts(levels=None, *, days=21, every="1h", start=MONDAY, seed=0, zone=None):
    times = pl.datetime_range(start, start + days * DAY, every, closed="left", time_zone=zone, eager=True)
    generator = np.random.default_rng(seed)
    return pl.concat(
        pl.DataFrame({"area": area, "time": times, "trips": generator.poisson(level * rate(times))})
        for area, level in (levels or {"a": 40, "b": 300, "c": 3}).items()
    )


def trips(levels=None, *, days=21, seed=0):
    """Each lasts ten minutes, and ends at the station where it began."""
    hourly = counts(levels or {"a": 6, "b": 12, "c": 3}, days=days, seed=seed)
    rows = hourly[np.repeat(np.arange(len(hourly)), hourly["trips"])]
    seconds = np.random.default_rng(seed).integers(3600, size=len(rows))
    start = rows["time"] + pl.Series(seconds.astype("timedelta64[s]").astype("timedelta64[us]"))
    ends = {"started_at": start, "ended_at": start + timedelta(minutes=10)}
    return pl.DataFrame({**ends, "start_station_id": rows["area"], "end_station_id": rows["area"]}).sort("started_at")
