"""The aggregates of the main job: all of them for `private/`, and what is safe to send for `share/`."""

from collections.abc import Mapping
from dataclasses import InitVar, asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.messages import log
from citycast.people.analysis.aggregates import OdCount, PresenceCount, od_matrix, what_an_interval_is
from citycast.people.analysis.coarsening import RELEASED_SHARE, finest_release, released_share
from citycast.people.analysis.crowd import Crowd
from citycast.people.analysis.panel import Panel
from citycast.people.analysis.patterns import DistanceCount, MotifCount, TripCount
from citycast.people.analysis.periods import periods_of
from citycast.people.analysis.population import Population, with_choices
from citycast.people.analysis.population_parts import RowChoice
from citycast.people.analysis.recent import beside, recent_crowd
from citycast.people.analysis.rounding import MIN_PEOPLE, Rounding, doubled_to_cover, people_step, under
from citycast.people.analysis.sharing import Released, bounded_flows, released, scaling_note
from citycast.people.analysis.weights import scaled
from citycast.people.analysis.zoning import Zoning
from citycast.people.slots.timelines import SILENT_DAYS
from citycast.report.parts import number, write_page
from citycast.report.people_forecast import CityTables, Setting, forecast_page, withheld_page
from citycast.report.people_scores import shared_backtest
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
    population_columns: InitVar[Mapping[str, str] | None] = None
    population_rows: InitVar[RowChoice | None] = None

    def __post_init__(self, columns: Mapping[str, str] | None, rows: RowChoice | None) -> None:
        object.__setattr__(self, "population", with_choices(self.population, columns, rows))


def write_aggregates(
    crowd: Crowd, observed: Array, choices: Choices, model: str, backtest: pl.DataFrame, held_out_days: int, out: Path
) -> dict[str, Any]:
    """Fill the two folders, and return what `run.json` should say of it. `observed` is for `recent_crowd`.

    Every count is of everyone before anything is withheld.
    """
    own, min_people = Zoning(crowd.timelines, choices.zones), choices.min_people
    panel = scaled(crowd, own, choices.population)
    rounding = Rounding(panel, min_people)
    period, flows, present, patterns = _counted(rounding, own, choices)
    shared, (recent, filled) = flows[-1].zoning, recent_crowd(panel, observed) or (None, None)
    _write_private(flows[0], present[0], out / "private")
    ahead = [count.table() for count in patterns]
    recently, recently_safe = _recent_tables(recent, ahead, min_people)
    od, presence = (released(count, count.table(), rounding) for count in (flows[-1], present[-1]))
    ahead_safe = [released(count, table, rounding).table for count, table in zip(patterns, ahead, strict=True)]
    tables = CityTables(od.table, presence.table, *ahead_safe, *recently_safe)
    advice = _advice(tables, od.withheld, choices, len(panel.members))

    meaning, trips = [flows[-1].meaning, what_an_interval_is(panel)], float(ahead[0]["trips"].sum())
    protection, scaling = _protection(od, presence, min_people), _scaling_notes(rounding, choices)
    facts = [*scaling, *_data_notes(rounding, filled)]
    periods = (flows[-1].periods.label, ahead[0]["time"], patterns[0].periods.label)
    setting = Setting(shared.zones, panel.first_day, panel.days, model, *periods, backtest, held_out_days)
    is_enough = len(panel.members) >= min_people
    _write_shared(
        tables, shared.zones, [*meaning, *scaling, *protection] if is_enough else [str(advice)], out / "share"
    )
    if is_enough:
        step = float(doubled_to_cover(rounding.step(), rounding.trips_sway))
        daily = 0 if tables.trips.is_empty() else step * round(trips / panel.days / step)
        headline = [
            *_headline(panel, rounding.people, daily, ", rounded"),
            (od.withheld_in_words, "of trips are withheld from the flows"),
        ]
        tested = shared_backtest(backtest, min_people, _most_trips_in_usual_people(panel, trips))
        notes = [*meaning, *facts, *protection]
        html = forecast_page(
            tables, replace(setting, backtest=tested), headline, notes, is_released=True, banner=advice
        )
    else:
        html = withheld_page(str(advice))
    write_page(html, out / "share/report.html")
    if advice:
        log.warning("%s The complete report is %s.", advice, COMPLETE_REPORT)
        banner = "Private: nothing is withheld here, so it may show where single people go. Do not pass it on."
        complete = CityTables(flows[0].table(), present[0].table(), *ahead, *recently)
        headline = _headline(panel, len(panel.members), trips / panel.days)
        notes = [flows[0].meaning, what_an_interval_is(panel), *facts]
        html = forecast_page(
            complete, replace(setting, zones=own.zones), headline, notes, is_released=False, banner=banner
        )
        write_page(html, out / COMPLETE_REPORT, private=True)
    return {
        "people": len(panel.members),
        "samples": panel.futures,
        "period": period,
        "private_zones": own.zones.label,
        "shared_zones": shared.zones.label,
        "min_people": min_people,
        "withheld_share": {"trips": od.withheld, "presence": presence.withheld},
        "scaling": panel.scaling and asdict(panel.scaling),
    }


def write_notes(lines: list[str], path: Path, *, private: bool = False) -> None:
    with replacing(path, private=private) as draft:
        draft.write_text("\n\n".join(lines) + "\n", encoding="utf-8")


def _counted(
    rounding: Rounding, own: Zoning, choices: Choices
) -> tuple[str, list[OdCount], list[PresenceCount], Patterns]:
    """The period, and the counts: the private one first, and the one to share last."""
    panel, given, tried = rounding.panel, own if choices.zones else None, None
    # A choice made on the first futures can fall just short on all of them, and is then made again with a margin.
    for share in (RELEASED_SHARE, RELEASED_SHARE + MARGIN):
        shared, period = finest_release(panel, given, choices.period, choices.min_people, share)
        if (shared.zones, period) == tried:
            break
        zonings, tried = [own] if shared.zones == own.zones else [own, shared], (shared.zones, period)
        flows = [OdCount(panel, own, period), bounded_flows(rounding, zonings[-1], period)]
        present, patterns = [PresenceCount(panel, zoning) for zoning in zonings], _pattern_counts(panel)
        panel.count([*flows, *present, *patterns])
        if released_share(flows[-1], choices.min_people) >= RELEASED_SHARE:
            break
    return period, flows, present, patterns


def _pattern_counts(panel: Panel) -> Patterns:
    hourly = periods_of("slot" if 60 % panel.timelines.slot_minutes else "1h", panel.days, panel.timelines.slots)
    return TripCount(panel, hourly), MotifCount(panel), DistanceCount(panel)


def _recent_tables(recent: Panel | None, ahead: list[pl.DataFrame], min_people: int) -> list[list[pl.DataFrame]]:
    """The complete ones, and the released ones."""
    if recent is None:
        return [[table.clear().with_columns(week=0) for table in ahead]] * 2
    counts, rounding = _pattern_counts(recent), Rounding(recent, min_people)
    recent.count(counts)
    seen = pl.Series(recent.times(1440 * np.flatnonzero(recent.counted.any(0)))).implode()
    complete = [count.table() for count in counts]
    # Weeks are numbered before any row is withheld.
    complete[0] = beside(ahead[0]["time"], complete[0].filter(pl.col("time").dt.truncate("1d").is_in(seen)))
    return [complete, [released(count, table, rounding).table for count, table in zip(counts, complete, strict=True)]]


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
    "heaviest, if there, is the most that one person adds to the row. It is never shared.",
    "Where a count is zero there is no row.",
    "people are always those in the data, before any scaling. Times are the local wall clock. Zones' ids join to "
    "area in zones.geojson; outside is anywhere in no zone.",
)


def _most_trips_in_usual_people(panel: Panel, trips: float) -> float:
    """How many people's trips someone makes who travels in every slot."""
    days = panel.counted.sum() if panel.weights is None else panel.weights.sum()
    return float((panel.timelines.slots - 1) * days / max(trips, 1))


def _headline(panel: Panel, people: int, daily_trips: float, remark: str = "") -> list[tuple[str, str]]:
    whose = "by them" if panel.weights is None else "in the whole city"
    figures = [(number(people), f"people in the data{remark}")]
    return [*figures, (number(float(f"{daily_trips:.2g}")), f"trips a day {whose}")] if daily_trips else figures


def _protection(od: Released, presence: Released, min_people: int) -> list[str]:
    return [
        f"Nothing here rests on fewer than {min_people} distinct people. That withholds {od.withheld_in_words} of the "
        f"trips in the flows and {presence.withheld_in_words} of the presence; a missing value may be withheld rather "
        "than zero.",
        f"People are rounded to steps of {people_step(min_people)}, trips to steps of {od.steps} and presence to steps "
        f"of {presence.steps}, so that no one person can be worked out by subtraction. One person's trips count for "
        "half a step at most in any flow.",
    ]


def _scaling_notes(rounding: Rounding, choices: Choices) -> list[str]:
    if rounding.panel.scaling is None:
        return ["Counts are of the people in the data, and are not scaled up to the population."]
    is_even = isinstance(choices.population, float)
    how = "evenly" if is_even else "by their home zone"
    note = f"People are scaled up to the population {how}. Those with phones may not be typical of the rest."
    return [note] if is_even else [note, scaling_note(rounding)]


def _data_notes(rounding: Rounding, filled: float | None) -> list[str]:
    """The same sentences whatever the data: a reason for dropping rows, or a warning, may come of one person."""
    panel, step = rounding.panel, rounding.share_step
    summary, notes = panel.timelines.summary, []
    if filled is not None:
        notes.append(f"In recent weeks, {under(filled, step)} of the slots were not observed, and were filled in.")
    dropped = sum(summary.dropped.values())
    return [
        *notes,
        f"People silent for {SILENT_DAYS} days or more are left out: {under(1 - panel.counted.mean(), step)} of all.",
        f"Rows dropped from the data: {under(dropped / max(summary.rows, dropped, 1), step)}. Whoever made this "
        "report can read the reasons, and any warnings, in run.json.",
    ]


def _advice(tables: CityTables, withheld: float, choices: Choices, people: int) -> str | None:
    """Why little can be released, and what would help; None where enough can."""
    rule = f"A figure is shared only where it rests on {choices.min_people} distinct people"
    if people < choices.min_people:
        return f"{rule}, and the data has fewer. Only a larger panel would help."
    remedies = ["a larger panel", *["larger zones"] * bool(choices.zones), *["a longer period"] * bool(choices.period)]
    if withheld > 1 - RELEASED_SHARE:
        return f"{rule}, which withholds over half of the trips. What would help: {', '.join(remedies)}."
    if not choices.zones and tables.presence["area"].n_unique() < FEWEST_USEFUL_ZONES:
        return f"{rule}, which leaves only a few zones. What would help: {', '.join(remedies)}."
    return None
