"""The files of the main job and of the epidemic, which may write to the same folder.

They are named beforehand, so that a clash with one of the user's files shows before the work.
"""

import json
from enum import StrEnum
from pathlib import Path

from citycast.people.reading.records import EXPORTED_FILES

PRIVATE, SHARE = "private", "share"


class MainFile(StrEnum):
    RECORD = "run.json"
    FORECAST = "private/forecast.parquet"
    OD = "private/od.parquet"
    PRESENCE = "private/presence.parquet"
    ZONES = "private/zones.geojson"
    NOTES = "private/README.txt"
    REPORT = "private/complete_report.html"
    SHARED_OD = "share/od.parquet"
    SHARED_OD_CSV = "share/od.csv"
    SHARED_OD_MATRIX = "share/od_matrix.csv"
    SHARED_OD_TOTALS = "share/od_totals.csv"
    SHARED_PRESENCE = "share/presence.parquet"
    SHARED_PRESENCE_CSV = "share/presence.csv"
    SHARED_ZONES = "share/zones.geojson"
    SHARED_NOTES = "share/README.txt"
    SHARED_REPORT = "share/report.html"


class EpidemicFile(StrEnum):
    RECORD = "epidemic.json"
    BY_ZONE = "private/epidemic_by_zone.parquet"
    ZONES = "private/epidemic_zones.geojson"
    CURVES = "private/epidemic_curves.csv"
    SUMMARY = "private/epidemic_summary.csv"
    REPORT = "private/epidemic.html"
    SHARED_CURVES = "share/epidemic_curves.csv"
    SHARED_SUMMARY = "share/epidemic_summary.csv"
    SHARED_REPORT = "share/epidemic.html"


MAIN_FILES = (*map(str, MainFile), *(f"{PRIVATE}/{name}" for name in EXPORTED_FILES))
EPIDEMIC_FILES = tuple(map(str, EpidemicFile))


def outdated_files(out: Path, min_people: int) -> list[str]:
    """The shared files of earlier runs in `out` that are not on record as made under as high a threshold."""
    runs = ((out / MainFile.RECORD, "aggregates", MAIN_FILES), (out / EpidemicFile.RECORD, "settings", EPIDEMIC_FILES))
    lax = [names for record, part, names in runs if record.is_file() and _threshold(record, part) < min_people]
    return [name for names in lax for name in names if name.startswith(SHARE)]


def _threshold(record: Path, part: str) -> int:
    try:
        return int(json.loads(record.read_text(encoding="utf-8"))[part]["min_people"])
    except (OSError, ValueError, KeyError, TypeError):
        return 0
