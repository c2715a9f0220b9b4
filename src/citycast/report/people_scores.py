"""Evaluations of people's forecasts, as a page."""

from pathlib import Path
from typing import Any

import polars as pl
from markupsafe import Markup

from citycast.people.analysis.rounding import MIN_PEOPLE
from citycast.report.charts import Line, bars, line_chart
from citycast.report.parts import page, section, side_by_side, table, write_page
from citycast.report.text import CITY_LEGEND, PEOPLE_LEGEND, people_score_tables


def write_evaluation(scores: pl.DataFrame, path: str | Path) -> None:
    """The result of `people.evaluate` as a page, which is private where it rests on few people."""
    is_safe = scores["people"].drop_nulls().ge(MIN_PEOPLE).all()
    banner = None if is_safe else f"Private: these scores rest on fewer than {MIN_PEOPLE} people."
    write_page(_evaluation_page(scores, banner), path, private=not is_safe)


def _evaluation_page(scores: pl.DataFrame, banner: str | None) -> str:
    models = scores["model"].unique(maintain_order=True).to_list()
    horizons = scores["horizon"].drop_nulls().unique(maintain_order=True)
    found = {f"A {horizon} ahead": _values(scores.filter(horizon=horizon)) for horizon in horizons}

    def compared(future: str, metric: str, title: str) -> Markup:
        series = {name: [values.get((model, future, metric)) for model in models] for name, values in found.items()}
        return bars(models, series, title=title, spell=lambda share: f"{share:.1%}")

    daily = scores.filter(pl.col("days_ahead").is_not_null(), metric="Acc")
    lines = [
        Line(str(model), rows["days_ahead"], 100 * rows["value"])
        for (model,), rows in daily.group_by("model", maintain_order=True)
    ]
    return page(
        "How the models compare",
        "Scores on the last 30% of the days, beside the simple rules.",
        section(
            "At a glance",
            side_by_side(
                compared("best", "Acc", "Slots in the right cell"),
                compared("sample", "ZoneCPC", "Trips in common between zones"),
            ),
            line_chart(lines, title="Slots in the right cell, by days ahead", unit="%") if lines else None,
        ),
        *(
            section(title, *(table(rows[0], rows[1:]) for rows in tables))
            for title, tables in people_score_tables(scores)
        ),
        section("Reading the scores", PEOPLE_LEGEND, CITY_LEGEND),
        banner=banner,
    )


def _values(scores: pl.DataFrame) -> dict[tuple[Any, str, str], float]:
    rows = scores.filter(pl.col("days_ahead").is_null()).select("model", "future", "metric", "value").drop_nulls()
    return {(model, future, metric): value for model, future, metric, value in rows.iter_rows()}
