"""What each part would make of a file, without fitting or forecasting anything."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np

from citycast.errors import InputError
from citycast.messages import counted, silenced
from citycast.tables.durations import spelled
from citycast.tables.sources import Source
from citycast.tables.summary import Summary


@dataclass(frozen=True)
class Reading:
    """One part's view: what it read and found, or why it refuses."""

    part: str
    summary: Summary | None = None
    facts: Mapping[str, str] = field(default_factory=dict)
    refusal: str | None = None


def inspect(source: Source, part: str | None = None, **options: Any) -> list[Reading]:
    """A reading for `part`, or for each. `options` are those of the parts' readers; each takes its own."""
    if part is not None and part not in _PARTS:
        raise InputError(f"--as is {part!r}; give {', '.join(_PARTS)}.")
    readings = []
    for name, (read, own) in _PARTS.items():
        if part in (None, name):
            try:
                with silenced():
                    readings.append(Reading(name, *read(source, **{k: v for k, v in options.items() if k in own})))
            except InputError as error:
                readings.append(Reading(name, refusal=str(error)))
    return readings


def _as_records(source: Source, **options: Any) -> tuple[Summary, dict[str, str]]:
    from citycast.people.reading.records import read_records
    from citycast.space.calendars import country_at, country_of

    records = read_records(source, **options)
    facts = {"People": f"{len(records.people):,}"}
    if len(records.people):
        first, last = (records.order[records.bounds[:, 0]], records.order[records.bounds[:, 1] - 1])
        span = records.as_times(np.array([records.start[first].min(), records.end[last].max()]))
        gaps = np.concatenate([np.diff(records.start[records.order[a:b]]) for a, b in records.bounds[:1000]])
        facts["Span"] = _span(*span)
        if len(gaps):
            seconds = float(np.median(gaps)) / 1e6
            facts["Usual gap"] = spelled(round(seconds / 60)) if seconds >= 60 else counted(round(seconds), "second")
        country = country_at(records.y, records.x) if records.geographic else country_of(records.zone)
        facts |= _calendar(records.summary, country) | _extent(records.x[first], records.y[first], records.geographic)
    return records.summary, facts


def _as_counts(source: Source, **options: Any) -> tuple[Summary, dict[str, str]]:
    from citycast import flows
    from citycast.tables.columns import listed

    counts = flows.read(source, **options)
    totals = np.asarray(np.nansum(counts.values, (0, 2), np.float64))
    return counts.summary, {
        "Areas": f"{len(counts.areas):,}: {listed(counts.areas['area'].head(6).to_list(), 5)}",
        "Totals": ", ".join(f"{name} {total:,.0f}" for name, total in zip(counts.features, totals, strict=True)),
        "Span": _span(counts.clock.time_of(0), counts.clock.time_of(counts.steps)),
        "Step": spelled(counts.clock.step_minutes),
        "Missing": f"{np.isnan(counts.values).mean():.1%} of the counts",
        **_calendar(counts.summary, counts.country),
    }


def _as_places(source: Source, **options: Any) -> tuple[Summary, dict[str, str]]:
    from citycast.places.reading.places import read_places

    places = read_places(source, **options)
    types = f"{places.type.drop_nulls().n_unique():,}, on {counted(places.type.count(), 'row')}"
    return places.summary, {"Types": types, **_extent(places.x, places.y, places.geographic)}


def _span(first: datetime, last: datetime) -> str:
    return f"{first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M}"


def _calendar(summary: Summary, country: str | None) -> dict[str, str]:
    return {"Time zone": summary.time_zone, "Holidays": country or "none; give them with --country"}


def _extent(x: Any, y: Any, geographic: bool) -> dict[str, str]:
    if not np.isfinite(x).any():
        return {}
    east, north = np.nanmedian(x), np.nanmedian(y)
    return {"Around": f"lat {north:.4f}, lon {east:.4f}" if geographic else f"x {east:,.0f}, y {north:,.0f} (metres)"}


_TIMES = ("columns", "tz", "date_format")
_PARTS: dict[str, tuple[Callable[..., tuple[Summary, dict[str, str]]], tuple[str, ...]]] = {
    "people": (_as_records, (*_TIMES, "towers")),
    "flows": (_as_counts, (*_TIMES, "zones", "step", "by", "features")),
    "places": (_as_places, ("columns",)),
}
