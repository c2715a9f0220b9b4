"""Backtests and evaluations of people's forecasts, as parts of pages."""

from pathlib import Path
from typing import Any

import polars as pl
from markupsafe import Markup

from citycast.people.analysis.rounding import MIN_PEOPLE, people_step, rounded_people, share_step
from citycast.people.scoring.city_metrics import ZONE_SIDE_CELLS
from citycast.report.charts import Line, bars, line_chart
from citycast.report.parts import bullets, note, page, percent, section, side_by_side, table, write_page
from citycast.report.text import CITY_LEGEND, PEOPLE_LEGEND, people_score_tables

COVER_STEP, FEWEST_FOR_COVER = 0.05, 400


def shared_backtest(scores: pl.DataFrame, min_people: int, most_trips: float) -> pl.DataFrame:
    """The scores that one person cannot move far, rounded to steps that cover them.

    One person makes the trips of `most_trips` usual ones at most. But one long journey moves the mean distance without
    bound, and in a small panel one person tips many intervals.
    """
    if scores.is_empty() or not is_of_enough_people(scores, min_people):
        return scores.clear()
    people = int(rounded_people(scores["people"].drop_nulls().to_numpy().min(), min_people))
    step, trips_step = share_step(people_step(min_people) / people), share_step(most_trips / people)
    steps = {"Acc": step} | dict.fromkeys(("Trips", "ZoneCPC") if trips_step <= 0.1 else (), max(step, trips_step))
    if people >= FEWEST_FOR_COVER:
        steps |= dict.fromkeys(("FlowCover", "PresenceCover"), max(step, COVER_STEP))
    size = pl.col("metric").replace_strict(steps, default=None, return_dtype=pl.Float64)
    return scores.filter(size.is_not_null()).with_columns((pl.col("value") / size).round() * size)


def backtest_figure(scores: pl.DataFrame) -> list[tuple[str, str]]:
    """The headline figure, if there is one."""
    right = _values(scores).get((scores["model"].first(), "best", "Acc"))
    return [] if right is None else [(f"about {percent(right)}", "of slots had the right cell in the backtest")]


def backtest_section(scores: pl.DataFrame, held_out_days: int) -> Markup:
    """The rows of `backtest` in plain words, with no exact count of people or slots."""
    found, model, title = _values(scores), scores["model"].first(), "How far to trust it"
    if (model, "best", "Acc") not in found:
        return section(title, "There is too little history for a backtest, so the forecast is untested.")
    best, sample = ({key[2]: v for key, v in found.items() if key[:2] == (model, kind)} for kind in ("best", "sample"))
    horizon = scores["horizon"][0]
    off = f", and was {best['DevDist']:.1f} km off on average" if "DevDist" in best else ""
    rule = (
        ""
        if model == "habit"
        else f" Guessing each person's usual cell scored {percent(found['habit', 'best', 'Acc'])}."
    )
    sentences = {
        "Trips": lambda ratio: f"Sampled futures made about {ratio:.2f} times the true number of trips.",
        "ZoneCPC": lambda part: (
            f"Forecast and true flows between squares {ZONE_SIDE_CELLS} cells wide had about "
            f"{percent(part)} of their trips in common."
        ),
        "FlowCover": lambda part: f"The 80% intervals held the true daily flow {percent(part)} of the time.",
        "PresenceCover": lambda part: f"They held the true number of people present {percent(part)} of the time.",
    }
    return section(
        title,
        f"The last {held_out_days} days of the data were hidden and forecast, "
        f"{horizon if horizon[0].isdigit() else f'a {horizon}'} ahead.",
        bullets(
            [
                f"The best guess had the right cell in about {percent(best['Acc'])} of the observed slots{off}.{rule}",
                *(say(sample[metric]) for metric, say in sentences.items() if metric in sample),  # type: ignore[no-untyped-call]
            ]
        ),
        note("A forecast repeats people's routines. It cannot foresee weather, strikes or events."),
    )


def write_evaluation(scores: pl.DataFrame, path: str | Path) -> None:
    """The result of `people.evaluate` as a page, which is private where it rests on few people."""
    is_safe = is_of_enough_people(scores, MIN_PEOPLE)
    banner = None if is_safe else f"Private: these scores rest on fewer than {MIN_PEOPLE} people."
    write_page(_evaluation_page(scores, banner), path, private=not is_safe)


def is_of_enough_people(scores: pl.DataFrame, min_people: int) -> bool:
    return scores["people"].drop_nulls().ge(min_people).all()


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
