"""An epidemic's output folder."""

from pathlib import Path

from citycast.messages import log
from citycast.people.epidemics.outcomes import Epidemic
from citycast.people.privacy import MIN_PEOPLE, safe_rows
from citycast.report.parts import write_page
from citycast.report.people_epidemic import epidemic_page, outcome_rows
from citycast.report.text import aligned
from citycast.tables.output import replacing_files, write_json, write_table

_FILES = ("epidemic_curves.csv", "epidemic_summary.csv", "epidemic.html")
"""Not the main job's names, so that both can write to one folder."""


def write_epidemic(epidemic: Epidemic, out: Path) -> str:
    """The city's curves and the report go to `share/`, unless they rest on too few people. Returns what to say."""
    is_safe = epidemic.settings["fewest_people"] >= MIN_PEOPLE
    folder, by_zone = "share" if is_safe else "private", epidemic.by_zone
    if is_safe:
        by_zone = safe_rows(by_zone, rounded=False)
        notes = [f"Zones where fewer than {MIN_PEOPLE} of the people in the data live are left off the maps."]
        banner = None
    else:
        notes, banner = (
            [],
            f"Private: fewer than {MIN_PEOPLE} of the people in the data live where this starts. Do not pass it on.",
        )
        log.warning("%s", banner)
    stale = [f"{part}/{name}" for part in ("share", "private") for name in _FILES]
    with replacing_files(out, stale=stale) as draft:
        (draft / "private").mkdir(mode=0o700)
        write_table(epidemic.by_zone, draft / "private/epidemic_by_zone.parquet", private=True)
        keys = epidemic.zones.keys_to_draw(epidemic.by_zone["area"])
        epidemic.zones.write_geojson(keys, draft / "private/epidemic_zones.geojson", private=True)
        write_table(epidemic.curves(), draft / folder / "epidemic_curves.csv", private=not is_safe)
        write_table(epidemic.summary(), draft / folder / "epidemic_summary.csv", private=not is_safe)
        write_page(
            epidemic_page(epidemic, by_zone, notes, banner=banner),
            draft / folder / "epidemic.html",
            private=not is_safe,
        )
        scenarios = {name: vars(scenario) for name, scenario in epidemic.scenarios.items()}
        write_json({"settings": dict(epidemic.settings), "scenarios": scenarios}, draft / "epidemic.json")
    return f"{aligned(outcome_rows(epidemic))}\nOpen {out / folder / 'epidemic.html'}"
