"""Stays, by TimeGeo's rules (Jiang et al., 2016)."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import require_between
from citycast.people.reading.cleaning import MINUTE_US
from citycast.people.reading.records import Records, read_records
from citycast.people.staypoints.visits import visits_at_places
from citycast.tables.sources import Source
from citycast.threads import in_threads

RADIUS_M = 300
MIN_MINUTES = 10


def stays(
    pings: Source,
    *,
    radius_m: float = RADIUS_M,
    min_minutes: float = MIN_MINUTES,
    towers: Source | None = None,
    tz: str | None = None,
    date_format: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> pl.DataFrame:
    """`person`, `start`, `end`, `lat`, `lon` (or `x`, `y`), `pings` and `place`, by person and start.

    A stay is a run of pings within `radius_m` of its first that lasts `min_minutes`, from its first ping to its last.
    Silence of up to 12 hours is bridged. A person's stays at one spot share a `place`, numbered from 0 for each person.
    """
    records = read_records(pings, towers=towers, tz=tz, date_format=date_format, columns=columns)
    found = visits_of(records, radius_m, min_minutes, with_brief=False)
    return pl.DataFrame(
        {
            "person": records.people.gather(found["person"]),
            "start": records.as_times(found["start"]),
            "end": records.as_times(found["end"]),
            **{name: found[axis] for name, axis in axes_of(records).items()},
            "pings": found["pings"],
            "place": found["place"],
        }
    )


def visits_of(records: Records, radius_m: float, min_minutes: float, with_brief: bool) -> Array:
    require_between("radius_m", radius_m, 1, 100_000)
    require_between("min_minutes", min_minutes, 0, 10_080)
    records.summary.announce()
    rows = (records.order, records.bounds, records.start, records.end, records.x, records.y, records.geographic)
    rule = (float(radius_m), round(min_minutes * MINUTE_US), with_brief)
    return np.concatenate(in_threads(visits_at_places, len(records.people), *rows, *rule))


def axes_of(records: Records) -> dict[str, str]:
    return {"lat": "y", "lon": "x"} if records.geographic else {"x": "x", "y": "y"}
