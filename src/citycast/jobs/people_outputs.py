"""The aggregates of the main job: all of them for `private/`, and what is safe to send for `share/`."""

import math
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.messages import log
from citycast.people.aggregates import OdCount, PresenceCount, od_matrix, what_an_interval_is
from citycast.people.census import Population, scaled
from citycast.people.coarsening import RELEASED_SHARE, finest_release, released_share
from citycast.people.crowd import Crowd
from citycast.people.panel import Panel
from citycast.people.patterns import DistanceCount, MotifCount, TripCount
from citycast.people.periods import periods_of
from citycast.people.privacy import MIN_PEOPLE, people_step, safe_rows, withheld_share
from citycast.people.recent import beside, recent_crowd
from citycast.people.timeline import SILENT_DAYS
from citycast.people.zoning import Zoning
from citycast.report.parts import number, percent, write_page
from citycast.report.people_forecast import CityTables, Setting, forecast_page, withheld_page
from citycast.report.people_scores import is_of_enough_people
from citycast.space.zones import Zones
from citycast.tables.output import replacing, table_writer, write_table

COMPLETE_REPORT = "private/complete_report.html"
OPTIONAL_FILES = (COMPLETE_REPORT, "share/od_matrix.csv")
FEWEST_USEFUL_ZONES = 4
LARGEST_MATRIX_CELLS = 2_000_000
MARGIN = 0.1

Patterns = tuple[TripCount, MotifCount, DistanceCount]


@dataclass(frozen=True)
class Choices:
    """What the user asked of the aggregates."""

    zones: Zones | None = None
    period: str | None = None
    population: Population = None
    samples: int | None = None
    min_people: int = MIN_PEOPLE


def write_aggregates(
    crowd: Crowd, observed: Array, choices: Choices, model: str, backtest: pl.DataFrame, held_out_days: int, out: Path
) -> dict[str, Any]:
    """Fill the two folders, and return what `run.json` should say of it. `observed` is for `recent_crowd`.

    Every count is of everyone before anything is withheld.
    """
    own, min_people = Zoning(crowd.timelines, choices.zones), choices.min_people
    panel = scaled(crowd, own, choices.population)
    period, flows, present, patterns = _counted(panel, own, choices)
    shared, (recent, filled) = flows[-1].zoning, recent_crowd(panel, observed) or (None, None)
    _write_private(flows[0], present[0], out / "private")
    od, presence = flows[-1].table(), present[-1].table()
    ahead = tuple(count.table() for count in patterns)
    complete = CityTables(od, presence, *ahead, *_recent_tables(recent, ahead))
    released = CityTables(*(safe_rows(getattr(complete, field.name), min_people) for field in fields(complete)))
    withheld = {"trips": withheld_share(od, min_people), "presence": withheld_share(presence, min_people)}
    advice = _advice(released, withheld["trips"], choices, len(panel.members))

    meaning = [flows[-1].meaning, what_an_interval_is(panel)]
    protection = _protection(withheld, min_people)
    facts = _data_notes(panel, filled, choices)
    periods = (flows[-1].periods.label, complete.trips["time"], patterns[0].periods.label)
    setting = Setting(shared.zones, panel.first_day, panel.days, model, *periods, backtest, held_out_days)
    _write_shared(released, shared.zones, [*meaning, *protection], out / "share")
    if len(panel.members) < min_people:
        html = withheld_page(str(advice))
    else:
        tested = backtest if is_of_enough_people(backtest, min_people) else backtest.clear()
        headline = [
            *_headline(complete.trips, panel, min_people),
            (percent(withheld["trips"]), "of trips are withheld from the flows"),
        ]
        notes = [*meaning, *facts, *protection]
        html = forecast_page(
            released, replace(setting, backtest=tested), headline, notes, is_released=True, banner=advice
        )
    write_page(html, out / "share/report.html")
    if advice:
        log.warning("%s The complete report is %s.", advice, COMPLETE_REPORT)
        banner = "Private: nothing is withheld here, so it may show where single people go. Do not pass it on."
        complete, setting = (
            replace(complete, od=flows[0].table(), presence=present[0].table()),
            replace(setting, zones=own.zones),
        )
        headline, notes = _headline(complete.trips, panel, 1), [flows[0].meaning, what_an_interval_is(panel), *facts]
        html = forecast_page(complete, setting, headline, notes, is_released=False, banner=banner)
        write_page(html, out / COMPLETE_REPORT, private=True)
    return {
        "people": len(panel.members),
        "samples": panel.futures,
        "period": period,
        "private_zones": own.zones.label,
        "shared_zones": shared.zones.label,
        "min_people": min_people,
        "withheld_share": withheld,
    }


def write_notes(lines: list[str], path: Path, *, private: bool = False) -> None:
    with replacing(path, private=private) as draft:
        draft.write_text("\n\n".join(lines) + "\n", encoding="utf-8")


def _counted(panel: Panel, own: Zoning, choices: Choices) -> tuple[str, list[OdCount], list[PresenceCount], Patterns]:
    """The period, and the counts in the private zones and then, if they differ, in the shared ones."""
    given, tried = own if choices.zones else None, None
    # A choice made on the first futures can fall just short on all of them, and is then made again with a margin.
    for share in (RELEASED_SHARE, RELEASED_SHARE + MARGIN):
        shared, period = finest_release(panel, given, choices.period, choices.min_people, share)
        if (shared.zones, period) == tried:
            break
        zonings, tried = [own] if shared.zones == own.zones else [own, shared], (shared.zones, period)
        flows, present = [OdCount(panel, z, period) for z in zonings], [PresenceCount(panel, z) for z in zonings]
        patterns = _pattern_counts(panel)
        panel.count([*flows, *present, *patterns])
        if released_share(flows[-1], choices.min_people) >= RELEASED_SHARE:
            break
    return period, flows, present, patterns


def _pattern_counts(panel: Panel) -> Patterns:
    hourly = periods_of("slot" if 60 % panel.timelines.slot_minutes else "1h", panel.days, panel.timelines.slots)
    return TripCount(panel, hourly), MotifCount(panel), DistanceCount(panel)


def _recent_tables(recent: Panel | None, ahead: tuple[pl.DataFrame, ...]) -> list[pl.DataFrame]:
    if recent is None:
        return [table.clear().with_columns(week=0) for table in ahead]
    trips, *others = counts = _pattern_counts(recent)
    recent.count(counts)
    seen = pl.Series(recent.times(1440 * np.flatnonzero(recent.counted.any(0)))).implode()
    on_seen_days = trips.table().filter(pl.col("time").dt.truncate("1d").is_in(seen))
    return [beside(ahead[0]["time"], on_seen_days), *(count.table() for count in others)]  # type: ignore[attr-defined]


def _write_private(flows: OdCount, present: PresenceCount, folder: Path) -> None:
    with table_writer(folder / "od.parquet", private=True) as write:
        for part in flows.parts():
            write(part)
    write_table(present.table(), folder / "presence.parquet", private=True)
    zones, keys = flows.zoning.zones, flows.zoning.keys
    zones.write_geojson(zones.keys_to_draw(zones.ids(keys)), folder / "zones.geojson", private=True)
    warning = "These files are complete, and show where single people go. Send the folder share/ in their place."
    write_notes(
        [warning, flows.meaning, what_an_interval_is(flows.panel), *_COLUMNS], folder / "README.txt", private=True
    )


def _write_shared(tables: CityTables, zones: Zones, notes: list[str], folder: Path) -> None:
    for name, table in (("od", tables.od), ("presence", tables.presence)):
        for ending in ("parquet", "csv"):
            write_table(table, folder / f"{name}.{ending}")
    ends = pl.concat([tables.od["origin"], tables.od["destination"]])
    if 0 < ends.n_unique() ** 2 * tables.od["time"].n_unique() <= LARGEST_MATRIX_CELLS:
        write_table(od_matrix(tables.od, absent=None), folder / "od_matrix.csv")
    zones.write_geojson(zones.keys_to_draw(pl.concat([ends, tables.presence["area"]])), folder / "zones.geojson")
    write_notes([*notes, *_COLUMNS], folder / "README.txt")


_COLUMNS = (
    "od: trips from origin to destination in the period that starts at time, and the distinct people who make them.",
    "presence: the people in an area in the slot that starts at time. population, if there, is that count scaled up.",
    "Where a count is zero there is no row.",
    "people are always those in the data, before any scaling. Times are the local wall clock. Zones' ids join to "
    "area in zones.geojson; outside is anywhere in no zone.",
)


def _headline(trips: pl.DataFrame, panel: Panel, min_people: int) -> list[tuple[str, str]]:
    step = people_step(min_people)
    people = step * math.floor(len(panel.members) / step + 0.5)
    daily = pl.DataFrame({"trips": [trips["trips"].sum() / panel.days], "people": len(panel.members)})
    has_enough = trips["people"].ge(min_people).any()
    total = float(f"{safe_rows(daily, min_people)['trips'].sum():.2g}") if has_enough else 0
    whose = "by them" if panel.weights is None else "in the whole city"
    figures = [(number(people), "people in the data" + (", rounded" if step > 1 else ""))]
    return [*figures, (number(total), f"trips a day {whose}")] if total else figures


def _protection(withheld: dict[str, float], min_people: int) -> list[str]:
    return [
        f"Nothing here rests on fewer than {min_people} distinct people. That withholds {percent(withheld['trips'])} "
        f"of the trips in the flows and {percent(withheld['presence'])} of the presence; a missing value may be "
        "withheld rather than zero.",
        f"Counts are rounded to steps of {people_step(min_people)} people, so that no withheld value can be worked "
        "out by subtraction.",
    ]


def _data_notes(panel: Panel, filled: float | None, choices: Choices) -> list[str]:
    """Shares and not counts, which might be of one person. Warnings may quote the data, so they stay in run.json."""
    summary, notes = panel.timelines.summary, []
    if panel.weights is not None:
        by = "evenly" if isinstance(choices.population, float) else "by their home zone"
        notes.append(f"People are scaled up to the population {by}. Those with phones may not be typical of the rest.")
    else:
        notes.append("Counts are of the people in the data, and are not scaled up to the population.")
    if filled is not None:
        notes.append(f"In recent weeks, {percent(filled)} of the slots were not observed, and were filled in.")
    if silent := 1 - panel.counted.mean():
        notes.append(f"People silent for {SILENT_DAYS} days or more are left out: {percent(silent)} of all.")
    dropped = [f"{percent(rows / max(summary.rows, rows))} ({reason})" for reason, rows in summary.dropped.items()]
    notes.append(f"Rows dropped from the data: {'; '.join(dropped) or 'none'}.")
    if summary.warnings:
        notes.append("The run gave warnings, which whoever made it can read in run.json.")
    return notes


def _advice(released: CityTables, withheld: float, choices: Choices, people: int) -> str | None:
    """Why little can be released, and what would help; None where enough can."""
    rule = f"A figure is shared only where it rests on {choices.min_people} distinct people"
    if people < choices.min_people:
        return f"{rule}, and the data has fewer. Only a larger panel would help."
    remedies = ["a larger panel", *["larger zones"] * bool(choices.zones), *["a longer period"] * bool(choices.period)]
    if withheld > 1 - RELEASED_SHARE:
        return f"{rule}, which withholds {percent(withheld)} of the trips. What would help: {', '.join(remedies)}."
    if not choices.zones and released.presence["area"].n_unique() < FEWEST_USEFUL_ZONES:
        return f"{rule}, which leaves only a few zones. What would help: {', '.join(remedies)}."
    return None
