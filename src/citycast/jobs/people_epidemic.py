"""An epidemic's output folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from citycast.errors import require_between
from citycast.jobs.people_files import EPIDEMIC_FILES, PRIVATE, EpidemicFile, outdated_files
from citycast.jobs.results import files_in
from citycast.messages import log
from citycast.people.analysis.rounding import MIN_PEOPLE
from citycast.people.epidemics.outcomes import Epidemic, Outcomes
from citycast.people.epidemics.sharing import rounded_outcomes, why_private
from citycast.report.parts import write_page
from citycast.report.people_epidemic import epidemic_page, outcome_rows
from citycast.report.text import aligned
from citycast.tables.output import replacing_files, write_json, write_table


@dataclass(frozen=True)
class EpidemicRun:
    """What `write_epidemic` wrote. `str()` gives the lines that the command prints."""

    folder: Path
    report: Path
    files: Mapping[str, Path]
    """By their names within `folder`."""
    summary: pl.DataFrame
    """`Epidemic.summary`, exact."""

    def __str__(self) -> str:
        return f"{aligned(outcome_rows(self.summary))}\nOpen {self.report}"


def write_epidemic(epidemic: Epidemic, out: Path, min_people: int = MIN_PEOPLE) -> EpidemicRun:
    """Exact tables go to `private/`, and rounded ones and the report to `share/` if that is safe."""
    require_between("min_people", min_people, MIN_PEOPLE, 10**9)
    exact = Outcomes(epidemic.curves(), epidemic.summary(), epidemic.by_zone, epidemic.settings["population"])
    safe, reason = rounded_outcomes(epidemic, exact, min_people), why_private(epidemic, min_people)
    page = EpidemicFile.REPORT if reason else EpidemicFile.SHARED_REPORT
    with replacing_files(out, stale=[*EPIDEMIC_FILES, *outdated_files(out, min_people)]) as draft:
        (draft / PRIVATE).mkdir(mode=0o700)
        write_table(epidemic.by_zone, draft / EpidemicFile.BY_ZONE, private=True)
        keys = epidemic.zones.keys_to_draw(epidemic.by_zone["area"])
        epidemic.zones.write_geojson(keys, draft / EpidemicFile.ZONES, private=True)
        write_table(exact.curves, draft / EpidemicFile.CURVES, private=True)
        write_table(exact.summary, draft / EpidemicFile.SUMMARY, private=True)
        if reason:
            banner = f"Private: {reason}. Do not pass it on."
            log.warning("%s", banner)
            write_page(epidemic_page(epidemic, exact, [], banner=banner), draft / page, private=True)
        else:
            notes = [
                f"Zones where fewer than {min_people} of the people in the data live are left off the maps.",
                "Counts are rounded, the zones' more coarsely than the city's, so that they tell of no one person.",
            ]
            write_table(safe.curves, draft / EpidemicFile.SHARED_CURVES)
            write_table(safe.summary, draft / EpidemicFile.SHARED_SUMMARY)
            write_page(epidemic_page(epidemic, safe, notes), draft / page)
        settings = {name: value for name, value in epidemic.settings.items() if name != "fewest_people"}
        settings |= {"population": safe.population, "min_people": min_people}
        scenarios = {name: vars(scenario) for name, scenario in epidemic.scenarios.items()}
        write_json({"settings": settings, "scenarios": scenarios}, draft / EpidemicFile.RECORD)
        files = files_in(draft, out)
    return EpidemicRun(out, files[page], files, exact.summary)
