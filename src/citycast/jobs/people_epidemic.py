"""An epidemic's output folder."""

from pathlib import Path

from citycast.errors import require_between
from citycast.jobs.people_share import EPIDEMIC_FILES, outdated_files
from citycast.messages import log
from citycast.people.analysis.rounding import MIN_PEOPLE
from citycast.people.epidemics.outcomes import Epidemic, Outcomes
from citycast.people.epidemics.sharing import rounded_outcomes, why_private
from citycast.report.parts import write_page
from citycast.report.people_epidemic import epidemic_page, outcome_rows
from citycast.report.text import aligned
from citycast.tables.output import replacing_files, write_json, write_table


def write_epidemic(epidemic: Epidemic, out: Path, min_people: int = MIN_PEOPLE) -> str:
    """Exact tables go to `private/`, and rounded ones and the report to `share/` if that is safe. Returns what to say.

    The files' names are not the main job's, so that both can write to one folder.
    """
    require_between("min_people", min_people, MIN_PEOPLE, 10**9)
    exact = Outcomes(epidemic.curves(), epidemic.summary(), epidemic.by_zone, epidemic.settings["population"])
    safe, reason = rounded_outcomes(epidemic, exact, min_people), why_private(epidemic, min_people)
    page = "private/epidemic.html" if reason else "share/epidemic.html"
    stale = ["private/epidemic.html", *EPIDEMIC_FILES, *outdated_files(out, min_people)]
    with replacing_files(out, stale=stale) as draft:
        (draft / "private").mkdir(mode=0o700)
        write_table(epidemic.by_zone, draft / "private/epidemic_by_zone.parquet", private=True)
        keys = epidemic.zones.keys_to_draw(epidemic.by_zone["area"])
        epidemic.zones.write_geojson(keys, draft / "private/epidemic_zones.geojson", private=True)
        _write_tables(exact, draft / "private", private=True)
        if reason:
            banner = f"Private: {reason}. Do not pass it on."
            log.warning("%s", banner)
            write_page(epidemic_page(epidemic, exact, [], banner=banner), draft / page, private=True)
        else:
            notes = [
                f"Zones where fewer than {min_people} of the people in the data live are left off the maps.",
                "Counts are rounded, the zones' more coarsely than the city's, so that they tell of no one person.",
            ]
            _write_tables(safe, draft / "share", private=False)
            write_page(epidemic_page(epidemic, safe, notes), draft / page)
        settings = {name: value for name, value in epidemic.settings.items() if name != "fewest_people"}
        settings |= {"population": safe.population, "min_people": min_people}
        scenarios = {name: vars(scenario) for name, scenario in epidemic.scenarios.items()}
        write_json({"settings": settings, "scenarios": scenarios}, draft / "epidemic.json")
    return f"{aligned(outcome_rows(exact.summary))}\nOpen {out / page}"


def _write_tables(outcomes: Outcomes, folder: Path, *, private: bool) -> None:
    write_table(outcomes.curves, folder / "epidemic_curves.csv", private=private)
    write_table(outcomes.summary, folder / "epidemic_summary.csv", private=private)
