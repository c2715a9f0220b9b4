"""Each person's home and work, by TimeGeo's rules (Jiang et al., 2016)."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.people.reading.cleaning import DAY_US, MINUTE_US
from citycast.people.reading.records import read_records
from citycast.people.staypoints.stays import MIN_MINUTES, RADIUS_M, axes_of, visits_of
from citycast.space.calendars import country_at, country_of, weekend_of
from citycast.space.distance import metres_between
from citycast.tables.sources import Source

WORKING_HOURS = (8, 19)
FEWEST_WORK_VISITS = 3
WORK_DISTANCE_M = (500, 150_000)
"""TimeGeo has no upper bound, and so takes three days in a far city for a job."""


def home_and_work(
    pings: Source,
    *,
    radius_m: float = RADIUS_M,
    min_minutes: float = MIN_MINUTES,
    towers: Source | None = None,
    tz: str | None = None,
    date_format: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> pl.DataFrame:
    """One row per person: `home_place`, `home_lat`, `home_lon`, and the same for `work`; null where there is none.

    Home has the most time outside workdays 08:00 to 19:00. Work has the largest product of visits within those hours
    and distance from home, with at least 3 visits and 500 m to 150 km. A brief record at a place counts as a visit.
    """
    records = read_records(pings, towers=towers, tz=tz, date_format=date_format, columns=columns)
    found = visits_of(records, radius_m, min_minutes, with_brief=True)
    start = records.wall_clock(np.ascontiguousarray(found["start"]))
    end = np.maximum(records.wall_clock(np.ascontiguousarray(found["end"])), start + MINUTE_US)
    weekend = weekend_of(country_at(records.y, records.x) if records.geographic else country_of(records.zone))
    working = _working_time_until(end, weekend) - _working_time_until(start, weekend)
    places = (
        pl.DataFrame({name: found[name] for name in ("person", "place")})
        .with_columns(x=found["place_x"], y=found["place_y"], free=end - start - working, visits=working > 0)
        .group_by("person", "place", "x", "y")
        .agg(pl.col("free", "visits").sum())
        .sort("person", "place")
    )
    homes = _top(places.filter(pl.col("free") > 0), pl.col("free"))
    others = places.join(homes, on="person", suffix="_home", maintain_order="left")
    metres = metres_between(*others.select("x", "y", "x_home", "y_home").to_numpy().T, records.geographic)  # type: ignore[call-arg]
    is_workplace = (pl.col("visits") >= FEWEST_WORK_VISITS) & pl.col("metres").is_between(*WORK_DISTANCE_M, "right")
    workplaces = _top(others.with_columns(metres=metres).filter(is_workplace), pl.col("visits") * pl.col("metres"))

    table = records.people.to_frame("id").with_columns(person=pl.int_range(pl.len()))
    for kind, chosen in (("home", homes), ("work", workplaces)):
        named = {f"{kind}_{name}": axis for name, axis in {"place": "place", **axes_of(records)}.items()}
        table = table.join(chosen.select("person", **named), on="person", how="left", maintain_order="left")
    return table.drop("person").rename({"id": "person"})


def _top(places: pl.DataFrame, score: pl.Expr) -> pl.DataFrame:
    return places.sort(score, descending=True, maintain_order=True).unique("person", keep="first")


def _working_time_until(wall_us: Array, weekend: list[int]) -> Array:
    """Microseconds of working hours from the Monday before 1970 to each time."""
    day, clock = np.divmod(wall_us, DAY_US)
    week, weekday = np.divmod(day + 3, 7)
    opens, closes = (hour * 60 * MINUTE_US for hour in WORKING_HOURS)
    is_workday = ~np.isin(np.arange(7), weekend)
    today = np.where(is_workday[weekday], np.clip(clock, opens, closes) - opens, 0)
    workdays = is_workday.sum() * week + np.append(0, is_workday.cumsum())[weekday]
    return np.asarray(workdays * (closes - opens) + today)
