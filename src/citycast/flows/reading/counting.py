"""From trips or point events to a table of counts."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.flows.clock import MINUTE, Clock, refuse_long_periods, wall_microseconds
from citycast.flows.counts import RETIRED_AFTER_DAYS, require_size
from citycast.flows.reading import areas, outages
from citycast.flows.reading.events import Events
from citycast.flows.reading.kinds import require_few_kinds
from citycast.flows.reading.span import covered_minutes
from citycast.space.calendars import in_zone, local_zone
from citycast.space.zones import OUTSIDE_KEY, ZoneChoice, Zones, zones_from
from citycast.tables.durations import MINUTES_A_DAY, spelled
from citycast.tables.summary import Summary

DEFAULT_ZONES = "1km"
_NOUNS = {"outflow": "departure", "inflow": "arrival", "events": "event"}


@dataclass(frozen=True)
class Counted:
    table: pl.DataFrame
    """`area`, `time` and a column for each feature."""
    areas: pl.DataFrame
    zones: Zones | None


def count_events(
    events: Events, choice: ZoneChoice, step_minutes: int, tz: str | None, known: pl.DataFrame | None, summary: Summary
) -> Counted:
    """`known` is the user's table of areas."""
    leading = next(iter(events.ends.values()))
    zones, by_position = _zones(choice, leading)
    zone_table = None if zones is None or not len(zones.listed) else zones.table(zones.listed)
    where = areas.positions(leading) or areas.positions(known) or areas.positions(zone_table)
    zone = local_zone(leading["time"].alias(summary.columns.get("start_time", "time")), tz, *where)
    summary.time_zone = zone or summary.time_zone
    ends = {feature: rows.with_columns(in_zone(rows["time"], zone)) for feature, rows in events.ends.items()}
    clock, times = _covered_steps(next(iter(ends.values()))["time"], step_minutes, zone, summary)
    ends = {
        feature: _usable(rows, _NOUNS[feature], zones if by_position else None, times, summary)
        for feature, rows in ends.items()
    }
    if "inflow" in ends and ends["inflow"].is_empty():
        del ends["inflow"]
    rows = pl.concat([rows.with_columns(feature=pl.lit(feature)) for feature, rows in ends.items()], how="diagonal")
    if rows.is_empty():
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in summary.dropped.items())
        raise InputError(f"{summary.source} has nothing to count ({reasons}); check its places, and the zones.")

    if by_position and zones is not None:
        keys = np.union1d(rows["area"].unique().to_numpy(), zones.listed)
        about = zones.table(keys)
        ids, position = areas.numbered(about["area"])
        area = position[np.searchsorted(keys, rows["area"].to_numpy())]
    else:
        ids, area = areas.numbered(rows["area"])
        about = _stations(rows)
    features, feature = _features(rows, sorted(ends))
    require_size(len(ids), len(features), len(times) - 1)
    values = np.zeros((len(ids), len(features), len(times) - 1), np.float32)
    np.add.at(
        values.reshape(-1), np.ravel_multi_index((area, feature, rows["step"].to_numpy()), values.shape), np.float32(1)
    )

    days = outages.StepDays.of(clock, clock.steps_at(times[:-1]))
    leading_steps = next(iter(ends.values()))["step"].to_numpy()
    is_out = outages.system_outages(np.bincount(leading_steps, minlength=values.shape[2]), days)
    if events.has_stations and not by_position and (closed := outages.blank_closures(values, days, lives=True)):
        summary.warn(f"{closed:,} of the stations opened late or closed; their days without service are missing.")
    if is_out.any():
        summary.warn(outages.outage_warning(is_out, clock))
        summary.drop("arrival while the system is silent (departure counted)", int(np.nansum(values[:, :, is_out])))
        values[:, :, is_out] = np.nan
    return Counted(
        _table(ids, times[:-1], features, values, clock), areas.described(ids, known, zone_table, about), zones
    )


def _zones(choice: ZoneChoice, rows: pl.DataFrame) -> tuple[Zones | None, bool]:
    """The zones, and whether positions decide which one a row is in. Beside ids, polygons only lend their shapes."""
    has_position = "lat" in rows.columns or "x" in rows.columns
    if choice is None and "area" in rows.columns and (rows["area"].count() or not has_position):
        return None, False
    zones = zones_from(
        DEFAULT_ZONES if choice is None else choice, geographic="lat" in rows.columns or not has_position
    )
    if not has_position and not len(zones.listed):
        raise InputError(f"Zones of {zones.label} need coordinates, and the table has only ids; leave zones out.")
    return zones, has_position


def _covered_steps(times: pl.Series, step_minutes: int, zone: str | None, summary: Summary) -> tuple[Clock, pl.Series]:
    """The clock, and the edges of the covered steps."""
    if not times.count():
        raise InputError(f"{summary.source} has no rows with a time; check the file.")
    minutes = wall_microseconds(times.drop_nulls()) // MINUTE
    are_dates = len(minutes) > 1 and not (minutes % MINUTES_A_DAY).any()
    if are_dates and 2 < len(dates := np.unique(minutes)) < len(minutes) / 2:
        refuse_long_periods(int(np.diff(dates).min()), summary.source)
    if step_minutes < MINUTES_A_DAY and are_dates:
        raise InputError(f"{summary.source} has dates but no times of day; give step (--step) '1d'.")
    first, stop = covered_minutes(minutes, step_minutes)
    if stop <= first:
        raise InputError(f"{summary.source} covers no whole step of {spelled(step_minutes)}; give a shorter step.")
    clock, steps = Clock(first, step_minutes, zone), (stop - first) // step_minutes
    require_size(1, 1, steps)
    # A repeated hour adds steps; they are made generously, and cut where the covered time ends.
    edges = clock.real_times(0, steps + 2 + 120 // step_minutes).unique(maintain_order=True)
    return clock, edges.head(int((clock.steps_at(edges) >= steps).argmax()) + 1)


def _usable(rows: pl.DataFrame, noun: str, zones: Zones | None, edges: pl.Series, summary: Summary) -> pl.DataFrame:
    """The rows that can be counted, with their `step`, and with a zone's key as `area` if there are `zones`."""
    other_end = "" if noun == "event" else " (the other end may still count)"

    def keep(rows: pl.DataFrame, wanted: pl.Expr, reason: str) -> pl.DataFrame:
        kept = rows.filter(wanted)
        summary.drop(f"{noun} {reason}{other_end}", len(rows) - len(kept))
        return kept

    rows = keep(rows, pl.col("time").is_not_null(), "with no readable time")
    if zones is None:
        rows = keep(
            rows, pl.col("area").is_not_null() if "area" in rows.columns else pl.lit(False), "with no station or zone"
        )
    else:
        x, y = ("lon", "lat") if zones.geographic else ("x", "y")
        rows = rows.with_columns(pl.lit(None, pl.Float64).alias(name) for name in (x, y) if name not in rows.columns)
        on_earth = (pl.col(y).abs() <= 90) & (pl.col(x).abs() <= 360) & ((pl.col(x) != 0) | (pl.col(y) != 0))
        rows = keep(rows, on_earth if zones.geographic else (pl.col(x) + pl.col(y)).is_finite(), "with no position")
        rows = rows.with_columns(area=zones.keys_at(rows[x].to_numpy(), rows[y].to_numpy()))
        rows = keep(rows, pl.col("area") != OUTSIDE_KEY, "outside every zone")
    step = np.searchsorted(edges.to_physical().to_numpy(), rows["time"].to_physical().to_numpy(), "right") - 1
    covered = f"outside the time that the data covers, {edges[0]:%Y-%m-%d %H:%M} to {edges[-1]:%Y-%m-%d %H:%M}"
    return keep(rows.with_columns(step=step), pl.col("step").is_between(0, len(edges) - 2), covered)


def _stations(rows: pl.DataFrame) -> pl.DataFrame:
    """The middle position and the latest name, since bikes report their own fixes and stations are renamed."""
    about = [pl.col("name").max_by("time")] if "name" in rows.columns else []
    if "lat" in rows.columns:
        about.append(pl.col("lat", "lon").filter(pl.col("lat") != 0).median())
    return rows.group_by("area").agg(about)


def _features(rows: pl.DataFrame, ends: list[str]) -> tuple[list[str], Array]:
    if "kind" not in rows.columns:
        return ends, rows["feature"].cast(pl.Enum(ends)).to_physical().to_numpy()
    kind = pl.col("kind").fill_null("unknown")
    name = kind if ends == ["events"] else kind + " " + pl.col("feature")
    safe = pl.when(name.is_in(["area", "time"])).then(name + " events").otherwise(name)
    names, position = areas.numbered(rows.select(safe).to_series())
    require_few_kinds(len(names))
    return names.to_list(), position


def _table(ids: pl.Series, times: pl.Series, features: list[str], values: Array, clock: Clock) -> pl.DataFrame:
    """A retired station's rows end, which tells it from one that is blank for now."""
    steps = values.shape[2]
    last_heard = steps - 1 - (~np.isnan(values[:, 0, ::-1])).argmax(1)
    listed = np.minimum(last_heard + RETIRED_AFTER_DAYS * clock.steps_a_day + 1, steps)
    is_listed = np.arange(steps) < listed[:, None]
    columns = {
        "area": ids.gather(np.repeat(np.arange(len(ids), dtype=np.uint32), listed)),
        "time": times.gather(np.broadcast_to(np.arange(steps, dtype=np.uint32), is_listed.shape)[is_listed]),
    }
    for position, name in enumerate(features):
        columns[name] = pl.Series(values[:, position][is_listed], nan_to_null=True).cast(pl.Int64)
    return pl.DataFrame(columns)
