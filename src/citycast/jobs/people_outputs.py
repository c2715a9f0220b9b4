"""The aggregates of the main job: all of them for `private/`, and what is safe to send for `share/`."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from itertools import compress
from pathlib import Path
from typing import Any

import polars as pl

from citycast.jobs.people_files import MainFile
from citycast.messages import log
from citycast.people.analysis.city_tables import CityTables, count_city
from citycast.people.analysis.coarsening import RELEASED_SHARE
from citycast.people.analysis.intervals import what_an_interval_is
from citycast.people.analysis.od import OdCount, od_matrix
from citycast.people.analysis.panel import Panel
from citycast.people.analysis.population import Census
from citycast.people.analysis.presence import PresenceCount
from citycast.people.analysis.rounding import Rounding, doubled_to_cover, people_step, under
from citycast.people.analysis.sharing import Released, released, scaling_note
from citycast.people.analysis.trip_rates import with_trip_rate
from citycast.people.analysis.weights import scaled
from citycast.people.analysis.zoning import Zoning
from citycast.people.scoring.backtest import Backtest
from citycast.report.parts import number, write_page
from citycast.report.people_backtest import Findings, verdict
from citycast.report.people_forecast import Setting, forecast_page, withheld_page
from citycast.space.calendars import is_holiday
from citycast.space.zones import Zones
from citycast.tables.output import replacing, table_writer, write_table

FEWEST_USEFUL_ZONES = 4
LARGEST_MATRIX_CELLS = 2_000_000


@dataclass(frozen=True)
class Choices:
    """What the user asked of the aggregates, with their files read."""

    zones: Zones | None
    period: str | None
    population: Census | float | None
    min_people: int
    trips_per_day: float | None = None


@dataclass(frozen=True)
class Written:
    facts: dict[str, Any]
    """What `run.json` says of the aggregates."""
    scores: pl.DataFrame
    verdict: str


def write_aggregates(
    panel: Panel, choices: Choices, model: str, backtest_of: Callable[[Zones, str], Backtest], out: Path
) -> Written:
    """Fill the two folders, and backtest the zones and period that are shared."""
    own, min_people = Zoning(panel.timelines, choices.zones), choices.min_people
    panel = with_trip_rate(scaled(panel, own, choices.population), choices.trips_per_day)
    rounding, holidays = Rounding(panel, min_people), _holiday_notes(panel)
    for line in holidays:
        log.info("%s The holidays are those of %s; --country sets others.", line, panel.timelines.country)
    city = count_city(rounding, own, choices.period, shares_own=choices.zones is not None)
    flows, present, shared_zones = city.flows, city.presence, city.flows.shared.zoning.zones
    _write_private(flows.private, present.private, out)
    od, presence = (released(count, count.table(), rounding) for count in (flows.shared, present.shared))
    totals, outflows = (released(count, count.table(), rounding) for count in city.shared_margins)
    backtest = backtest_of(shared_zones, city.period)
    tables = CityTables(od.table, totals.table, outflows.table, presence.table, city.ahead.shared, city.recent.shared)
    advice = _advice(tables, od.withheld, choices, len(panel.members))

    meaning = [flows.shared.meaning, what_an_interval_is(panel)]
    protection, scaling = _protection(od, totals, presence, min_people), _scaling_notes(rounding, choices)
    facts = [*holidays, *scaling, *_data_notes(rounding, city.recently_filled)]
    setting = Setting(
        zones=shared_zones,
        start=panel.first_day,
        days=panel.days,
        model=model,
        period=flows.shared.periods.label,
        times=city.ahead.private.trips["time"],
        time_step=city.time_step,
        backtest=Findings.of(backtest),
        tested_zones=shared_zones.label,
    )
    is_enough = len(panel.members) >= min_people
    _write_shared(tables, shared_zones, [*meaning, *scaling, *protection] if is_enough else [str(advice)], out)
    if is_enough:
        step = float(doubled_to_cover(rounding.step(), rounding.trips_sway))
        daily = 0 if tables.ahead.trips.is_empty() else step * round(city.trips / panel.days / step)
        headline = [
            *_headline(panel, rounding.people, daily, ", rounded"),
            (od.withheld_in_words, "of trips are withheld from the flows"),
        ]
        tested = Findings.to_share(backtest, min_people)
        notes = [*meaning, *facts, *protection]
        html = forecast_page(
            tables, replace(setting, backtest=tested), headline, notes, is_released=True, banner=advice
        )
    else:
        html = withheld_page(str(advice))
    write_page(html, out / MainFile.SHARED_REPORT)
    if advice:
        log.warning("%s The complete report is %s.", advice, MainFile.REPORT)
        banner = "Private: nothing is withheld here, so it may show where single people go. Do not pass it on."
        rows = flows.private.table()
        by_pair = rows.group_by("origin", "destination").agg(pl.col("trips").sum())
        complete = CityTables(rows, by_pair, None, present.private.table(), city.ahead.private, city.recent.private)
        headline = _headline(panel, len(panel.members), city.trips / panel.days)
        notes = [flows.private.meaning, what_an_interval_is(panel), *facts]
        html = forecast_page(
            complete, replace(setting, zones=own.zones), headline, notes, is_released=False, banner=banner
        )
        write_page(html, out / MainFile.REPORT, private=True)
    aggregates = {
        "people": len(panel.members),
        "samples": panel.futures,
        "period": city.period,
        "private_zones": own.zones.label,
        "shared_zones": shared_zones.label,
        "min_people": min_people,
        "withheld_share": {"trips": od.withheld, "presence": presence.withheld},
        "scaling": panel.scaling and asdict(panel.scaling),
    }
    return Written(aggregates, backtest.scores, verdict(setting.backtest, shared_zones.label, setting.period))


def write_notes(lines: list[str], path: Path, *, private: bool = False) -> None:
    with replacing(path, private=private) as draft:
        draft.write_text("\n\n".join(lines) + "\n", encoding="utf-8")


def _write_private(flows: OdCount, present: PresenceCount, out: Path) -> None:
    with table_writer(out / MainFile.OD, private=True) as write:
        for part in flows.parts():
            write(part)
    write_table(present.table(), out / MainFile.PRESENCE, private=True)
    zones, keys = flows.zoning.zones, flows.zoning.keys
    zones.write_geojson(zones.keys_to_draw(zones.ids(keys)), out / MainFile.ZONES, private=True)
    warning = "These files are complete, and show where single people go. Send the folder share/ in their place."
    write_notes(
        [warning, flows.meaning, what_an_interval_is(flows.panel), *_COLUMNS], out / MainFile.NOTES, private=True
    )


def _write_shared(tables: CityTables, zones: Zones, notes: list[str], out: Path) -> None:
    for name in (MainFile.SHARED_OD, MainFile.SHARED_OD_CSV):
        write_table(tables.od, out / name)
    for name in (MainFile.SHARED_PRESENCE, MainFile.SHARED_PRESENCE_CSV):
        write_table(tables.presence, out / name)
    write_table(tables.od_totals, out / MainFile.SHARED_OD_TOTALS)
    ends = pl.concat([tables.od["origin"], tables.od["destination"]])
    if 0 < ends.n_unique() ** 2 * tables.od["time"].n_unique() <= LARGEST_MATRIX_CELLS:
        write_table(od_matrix(tables.od, absent=None), out / MainFile.SHARED_OD_MATRIX)
    zones.write_geojson(zones.keys_to_draw(tables.areas), out / MainFile.SHARED_ZONES)
    write_notes([*notes, _TOTALS, *_COLUMNS], out / MainFile.SHARED_NOTES)


_TOTALS = (
    "od_totals: each pair of zones over the whole forecast. Unlike a sum of od, it has the trips of withheld rows."
)
_COLUMNS = (
    "od: trips from origin to destination in the period that starts at time, and the distinct people who make them.",
    "presence: the people in an area in the slot that starts at time. population, if there, is that count scaled up.",
    "heaviest, if there, is the most that one person adds to the row. It is never shared.",
    "Where a count is zero there is no row.",
    "people are always those in the data, before any scaling. Times are the local wall clock. Zones' ids join to "
    "area in zones.geojson; outside is anywhere in no zone.",
)


def _headline(panel: Panel, people: int, daily_trips: float, remark: str = "") -> list[tuple[str, str]]:
    whose = "by them" if panel.weights is None else "in the whole city"
    figures = [(number(people), f"people in the data{remark}")]
    return [*figures, (number(float(f"{daily_trips:.2g}")), f"trips a day {whose}")] if daily_trips else figures


def _protection(od: Released, totals: Released, presence: Released, min_people: int) -> list[str]:
    return [
        f"Nothing here rests on fewer than {min_people} distinct people. That withholds {od.withheld_in_words} of the "
        f"trips in the flows and {presence.withheld_in_words} of the presence; a missing value may be withheld rather "
        "than zero.",
        f"People are rounded to steps of {people_step(min_people)}, trips to steps of {od.steps} and presence to steps "
        f"of {presence.steps}, so that no one person can be worked out by subtraction. One person's trips count for "
        f"half a step at most in any flow. A pair's total over the whole forecast is in steps of {totals.steps}.",
    ]


def _scaling_notes(rounding: Rounding, choices: Choices) -> list[str]:
    if rounding.panel.scaling is None:
        return ["Counts are of the people in the data, and are not scaled up to the population."]
    is_even = isinstance(choices.population, float)
    how = "evenly" if is_even else "by their home zone"
    note = f"People are scaled up to the population {how}. Those with phones may not be typical of the rest."
    return [note] if is_even else [note, scaling_note(rounding)]


def _holiday_notes(panel: Panel) -> list[str]:
    dates = [panel.first_day + timedelta(day) for day in range(panel.days)]
    found = [f"{day:%A} {day}" for day in compress(dates, is_holiday(panel.timelines.country, dates))]
    what = "a public holiday" if len(found) == 1 else "public holidays"
    return [f"The forecast treats {', '.join(found)} as {what}."] if found else []


def _data_notes(rounding: Rounding, filled: float | None) -> list[str]:
    """The same sentences whatever the data: a reason for dropping rows, or a warning, may come of one person."""
    panel, step = rounding.panel, rounding.share_step
    summary, notes = panel.timelines.summary, []
    if filled is not None:
        notes.append(f"In recent weeks, {under(filled, step)} of the slots were not observed, and were filled in.")
    dropped = sum(summary.dropped.values())
    return [
        *notes,
        "Silent phones, visitors and newcomers are taken to come as they did on past days of the same kind.",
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
