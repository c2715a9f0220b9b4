"""One analysis, written as one table with a note beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import polars as pl

from citycast.errors import require_between
from citycast.jobs.people_outputs import write_notes
from citycast.people.analysis.intervals import what_an_interval_is
from citycast.people.analysis.od import PERIOD, OdCount, od_matrix, what_a_trip_is
from citycast.people.analysis.patterns import DepartureCount, DistanceCount, MotifCount
from citycast.people.analysis.population import Population, with_choices
from citycast.people.analysis.population_parts import RowChoice
from citycast.people.analysis.presence import PresenceCount
from citycast.people.analysis.rounding import MIN_PEOPLE, Rounding, people_step, under
from citycast.people.analysis.sharing import bounded_flows, released, scaling_note
from citycast.people.analysis.subjects import Subject, announced_panel
from citycast.people.analysis.trip_rates import with_trip_rate
from citycast.people.analysis.weights import scaled
from citycast.people.analysis.zoning import Zoning
from citycast.report.parts import percent
from citycast.space.zones import ZoneChoice
from citycast.tables.output import write_table

Analysis = Literal["od", "presence", "motifs", "distances", "departures"]
_PATTERNS = {"motifs": MotifCount, "distances": DistanceCount, "departures": DepartureCount}


@dataclass(frozen=True)
class AnalysisRun:
    """What `write_analysis` wrote. `str()` gives the lines that the command prints."""

    path: Path
    table: pl.DataFrame
    notes: Sequence[str]
    """What the table means, as in the file beside it."""

    def __str__(self) -> str:
        return "\n".join([*self.notes, f"Wrote {len(self.table):,} rows to {self.path}"])


def write_analysis(
    analysis: Analysis,
    subject: Subject,
    out: Path,
    *,
    zones: ZoneChoice = None,
    zone_columns: Mapping[str, str] | None = None,
    period: str = PERIOD,
    population: Population = None,
    population_columns: Mapping[str, str] | None = None,
    population_rows: RowChoice | None = None,
    trips_per_day: float | None = None,
    samples: int | None = None,
    release: bool = False,
    min_people: int = MIN_PEOPLE,
    matrix: bool = False,
    zeros: bool = False,
    geojson: Path | None = None,
) -> AnalysisRun:
    """Without `release`, the files are complete and their owner's alone."""
    require_between("min_people", min_people, MIN_PEOPLE, 10**9)
    panel = announced_panel(subject, samples)
    zoning = Zoning(panel.timelines, zones, zone_columns)
    panel = scaled(panel, zoning, with_choices(population, population_columns, population_rows))
    panel = with_trip_rate(panel, trips_per_day) if analysis == "od" else panel
    rounding = Rounding(panel, min_people)
    count: Any
    if analysis in _PATTERNS:
        count = _PATTERNS[analysis](panel)
    elif analysis == "od":
        count = bounded_flows(rounding, zoning, period) if release else OdCount(panel, zoning, period)
    else:
        count = PresenceCount(panel, zoning, zeros=zeros and not release)
    panel.count([count])
    table, notes = count.table(), [what_a_trip_is(panel) if analysis in _PATTERNS else count.meaning]
    if not panel.is_forecast:
        filled = under(panel.filled_share, rounding.share_step) if release else percent(panel.filled_share)
        notes.append(f"People count on days when they were seen; {filled} of those slots are filled in.")
    if "low" in table.columns:
        notes.append(what_an_interval_is(panel))
    if panel.scaling:
        notes.append(scaling_note(rounding))
    if release:
        safe = released(count, table, rounding)
        notes.append(
            f"Rows that rest on fewer than {min_people} people are withheld ({safe.withheld_in_words} of the count), "
            f"so a missing value may not be zero. People are rounded to steps of {people_step(min_people)}, and "
            f"counts to steps of {safe.steps}."
            + (" One person's trips count for half a step at most in any row." if analysis == "od" else "")
        )
        table = safe.table
    else:
        notes.append("The table is complete, and may show where single people go; add --release before passing it on.")
    written = od_matrix(table, absent=None if release else 0) if matrix else table
    write_table(written, out, private=not release)
    write_notes(notes, out.with_name(f"{out.name}.txt"), private=not release)
    if geojson:
        ids = table.select("^(area|origin|destination)$").unpivot()["value"]
        zoning.zones.write_geojson(zoning.zones.keys_to_draw(ids), geojson, private=not release)
    return AnalysisRun(out, written, notes)
