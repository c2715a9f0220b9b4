"""One analysis, written as one table with a note beside it."""

from pathlib import Path
from typing import Any, Literal

from citycast.jobs.people_outputs import write_notes
from citycast.people.aggregates import PERIOD, OdCount, PresenceCount, od_matrix, what_a_trip_is, what_an_interval_is
from citycast.people.census import Population, scaled
from citycast.people.panel import Subject, announced_panel, filled_share
from citycast.people.patterns import DepartureCount, DistanceCount, MotifCount
from citycast.people.privacy import MIN_PEOPLE, people_step, safe_rows, withheld_share
from citycast.people.zoning import Zoning
from citycast.report.parts import percent
from citycast.space.zones import ZoneChoice
from citycast.tables.output import write_table

Analysis = Literal["od", "presence", "motifs", "distances", "departures"]
_PATTERNS = {"motifs": MotifCount, "distances": DistanceCount, "departures": DepartureCount}


def write_analysis(
    analysis: Analysis,
    subject: Subject,
    out: Path,
    *,
    zones: ZoneChoice = None,
    zone_columns: dict[str, str] | None = None,
    period: str = PERIOD,
    population: Population = None,
    samples: int | None = None,
    release: bool = False,
    matrix: bool = False,
    zeros: bool = False,
    geojson: Path | None = None,
) -> str:
    """Without `release`, the files are complete and their owner's alone. Returns what to tell the user."""
    panel = announced_panel(subject, samples)
    zoning = Zoning(panel.timelines, zones, zone_columns)
    panel = scaled(panel, zoning, population)
    count: Any
    if analysis in _PATTERNS:
        count, notes = _PATTERNS[analysis](panel), [what_a_trip_is(panel)]
    else:
        count = (
            OdCount(panel, zoning, period)
            if analysis == "od"
            else PresenceCount(panel, zoning, zeros=zeros and not release)
        )
        notes = [count.meaning]
    panel.count([count])
    table = count.table()
    if not panel.is_forecast:
        notes.append(
            f"People count on days when they were seen; {percent(filled_share(panel))} of those slots are filled in."
        )
    elif "low" in table.columns:
        notes.append(what_an_interval_is(panel))
    if release:
        notes.append(
            f"Rows that rest on fewer than {MIN_PEOPLE} people are withheld ({percent(withheld_share(table))} of the "
            f"count), so a missing value may not be zero. "
            f"Counts are rounded to steps of {people_step(MIN_PEOPLE)} people."
        )
        table = safe_rows(table)
    else:
        notes.append("The table is complete, and may show where single people go; add --release before passing it on.")
    written = od_matrix(table, absent=None if release else 0) if matrix else table
    write_table(written, out, private=not release)
    write_notes(notes, out.with_name(f"{out.name}.txt"), private=not release)
    if geojson:
        ids = table.select("^(area|origin|destination)$").unpivot()["value"]
        zoning.zones.write_geojson(zoning.zones.keys_to_draw(ids), geojson, private=not release)
    return "\n".join([*notes, f"Wrote {len(written):,} rows to {out}"])
