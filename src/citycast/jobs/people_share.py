"""What the main job and the epidemic each put in `share/`, which may be the same folder."""

import json
from pathlib import Path

_MAIN_FILES = (
    *(f"share/{name}.{ending}" for name in ("od", "presence") for ending in ("parquet", "csv")),
    *("share/od_matrix.csv", "share/zones.geojson", "share/report.html", "share/README.txt"),
)
EPIDEMIC_FILES = ("share/epidemic_curves.csv", "share/epidemic_summary.csv", "share/epidemic.html")
_RECORDS = {"run.json": ("aggregates", _MAIN_FILES), "epidemic.json": ("settings", EPIDEMIC_FILES)}


def outdated_files(out: Path, min_people: int) -> list[str]:
    """The shared files of earlier runs in `out` that are not on record as made under as high a threshold."""
    runs = [(out / record, *rest) for record, rest in _RECORDS.items() if (out / record).is_file()]
    return [name for record, part, names in runs if _threshold(record, part) < min_people for name in names]


def _threshold(record: Path, part: str) -> int:
    try:
        return int(json.loads(record.read_text(encoding="utf-8"))[part]["min_people"])
    except (OSError, ValueError, KeyError, TypeError):
        return 0
