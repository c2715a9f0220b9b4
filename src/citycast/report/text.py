"""Scores of people's forecasts, for the terminal."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

_COLUMNS = {
    "best": ("Acc", "DevDist", "TravelDist", "DepartTime", "Trips", "GeoBleu", "DTW"),
    "sample": ("Acc", "TravelDist", "DepartTime", "Trips"),
}
CITY_METRICS = ("CellR2", "CellCPC", "ZoneR2", "ZoneCPC", "Motifs", "DailyDist", "Departures")
COVER_METRICS = ("FlowCover", "PresenceCover")
CITY_LEGEND = (
    "R2, CPC: agreement of the flows between cells or zones (1 is best). Motifs, DailyDist, Departures: divergence of "
    "the whole city's shares (0 is best). FlowCover, PresenceCover: how often the 80% intervals held the "
    "observed count."
)
PEOPLE_LEGEND = (
    "Acc: share of observed slots in the right cell. DevDist: mean km off. TravelDist, DepartTime: divergence from "
    "each person's observed trips (0 is best, 0.693 worst). Trips: forecast over observed. GeoBleu (1 is best) and DTW "
    "(km a day): the HuMob challenges' scores. Brackets: 95% intervals over people."
)


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """A Markdown table whose first row is the header, padded so that it also reads well as it is."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def people_scores(scores: pl.DataFrame) -> str:
    """The result of `people.evaluate`."""
    parts = [f"{title}\n" + "\n\n".join(map(aligned, tables)) for title, tables in people_score_tables(scores)]
    return "\n\n".join([*parts, PEOPLE_LEGEND, CITY_LEGEND])


def people_score_tables(scores: pl.DataFrame) -> Iterator[tuple[str, list[list[list[str]]]]]:
    """Titles, each with its tables of a header and rows."""
    overall = scores.filter(pl.col("horizon").is_not_null(), pl.col("days_ahead").is_null())
    for (horizon, future), part in overall.group_by("horizon", "future", maintain_order=True):
        kind = "best guess" if future == "best" else "sampled futures"
        title = f"Next {horizon}, {kind} ({part['people'].max():,} people, {part['slots'].max():,} observed slots)"  # type: ignore[str-bytes-safe]
        city = CITY_METRICS + (COVER_METRICS if future == "sample" else ())
        yield title, [_by_model(part, "metric", metrics) for metrics in (_COLUMNS[str(future)], city)]
    if len(daily := scores.filter(pl.col("days_ahead").is_not_null(), metric="Acc")):
        days = daily["days_ahead"].unique().sort().to_list()
        yield "Acc by days ahead", [_by_model(daily.with_columns(low=None), "days_ahead", days)]


def _by_model(scores: pl.DataFrame, key: str, columns: Sequence[Any]) -> list[list[str]]:
    cells = {(row["model"], row[key]): _with_interval(row) for row in scores.iter_rows(named=True)}
    models = scores["model"].unique(maintain_order=True)
    return [["model", *map(str, columns)], *([m, *(cells[m, column] for column in columns)] for m in models)]


def _with_interval(row: dict[str, Any]) -> str:
    if row["value"] is None:
        return "undefined"
    return f"{row['value']:.3f}" + ("" if row["low"] is None else f" [{row['low']:.3f}, {row['high']:.3f}]")
