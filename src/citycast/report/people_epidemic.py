"""The page of an epidemic."""

from datetime import timedelta
from typing import Any

import polars as pl
from markupsafe import Markup

from citycast.people.epidemics.outcomes import BASELINE, Epidemic, Outcomes
from citycast.people.epidemics.scenarios import Scenario
from citycast.people.epidemics.seir import I
from citycast.report.charts import Line, line_chart
from citycast.report.maps import Atlas, area_map
from citycast.report.parts import bullets, figures, note, number, page, section, side_by_side, table

MOST_POINTS, MOST_MAP_DAYS = 400, 120
OVER_SHARE = 0.02
"""Of its peak: under this, an epidemic is over."""
MEASURES = {"cases": "Cases", "peak_infectious": "Infectious at the peak", "peak_day": "Day of the peak"}
_MIXING = {
    "residents": "People keep their home zone, and in each slot meet whoever is in the zone where they are.",
    "moves": "In each slot a transition matrix moves people between zones at random, and nothing brings them home.",
}


def epidemic_page(epidemic: Epidemic, shown: Outcomes, notes: list[str], *, banner: str | None = None) -> str:
    """Every count on the page comes from `shown`."""
    settings, start = epidemic.settings, epidemic.times[0]
    means = dict(shown.summary.filter(scenario=BASELINE).select("measure", "mean").iter_rows())
    is_rising = means["peak_day"] >= settings["days"]
    return page(
        "How an epidemic could spread",
        f"{settings['runs']} simulated runs of {settings['days']} days from {start:%A} {start.day} {start:%B %Y}, "
        f"carried by {'forecast' if settings['is_forecast'] else 'observed'} movements.",
        figures(
            (number(means["cases"]), "cases with no measures"),
            (f"{means['cases'] / shown.population:.1%}", "of the population"),
            (number(means["peak_infectious"]), "infectious " + ("at the end" if is_rising else "at the peak")),
            ("Still rising", "on the last day") if is_rising else (f"Day {means['peak_day']:.0f}", "is the peak"),
        ),
        _curves(epidemic, shown.curves),
        section(
            "Scenarios" if epidemic.scenarios else "Outcomes",
            table(*_outcomes(shown.summary), text_columns=2),
            *_scenario_notes(epidemic),
        ),
        section("Where", side_by_side(*_maps(epidemic, shown.by_zone))),
        section("What this assumes", bullets([*_assumptions(epidemic), *notes])),
        banner=banner,
    )


def outcome_rows(summary: pl.DataFrame) -> list[list[str]]:
    """A header and its rows."""
    header, rows = _outcomes(summary)
    return [header, *rows]


def _outcomes(summary: pl.DataFrame) -> tuple[list[str], list[list[str]]]:
    def spelled(mean: float | None, low: float | None, high: float | None) -> str:
        return "" if mean is None else f"{number(mean)} ({number(low)} to {number(high)})"

    header = ["Scenario", "Measure", "Mean (80% of runs)", "Difference from the baseline"]
    rows = [
        [name, MEASURES[what], spelled(*values[:3]), spelled(*values[3:6])] for name, what, *values in summary.rows()
    ]
    width = 4 if summary["scenario"].n_unique() > 1 else 3
    return header[:width], [row[:width] for row in rows]


def _curves(epidemic: Epidemic, curves: pl.DataFrame) -> Markup:
    settings, start = epidemic.settings, epidemic.times[0]
    slots = (len(epidemic.times) - 1) // settings["days"]
    step = next((n for n in range(1, slots) if not slots % n and len(epidemic.times) <= n * MOST_POINTS), slots)
    parts = curves.filter(pl.col("time").is_in(epidemic.times.gather_every(step).implode()))
    in_force = (one.days_in_force(start.date(), settings["days"]).nonzero()[0] for one in epidemic.scenarios.values())
    shaded = [(start + timedelta(int(days[0])), start + timedelta(int(days[-1]) + 1)) for days in in_force]

    def chart(measure: str, title: str) -> Markup:
        lines = [
            Line(str(name), *rows.select("time", measure, f"{measure}_low", f"{measure}_high"))
            for (name,), rows in parts.group_by("scenario", maintain_order=True)
        ]
        return line_chart(lines, title=title, unit="people", shaded=shaded)

    return section(
        "The course",
        side_by_side(chart("infectious", "Infectious"), chart("cases", "Cases so far")),
        note(
            "Lines are means, and bands hold 80% of the runs." + (" Measures hold on the grey days." if shaded else "")
        ),
    )


def _scenario_notes(epidemic: Epidemic) -> list[Markup]:
    notes = [f"{name}: {_in_words(epidemic, scenario)}" for name, scenario in epidemic.scenarios.items()]
    if notes:
        notes.append("Each run is paired with the baseline's run of the same seed, and is identical until it starts.")
        infectious = [totals[..., I].mean(0) for totals in epidemic.totals.values()]
        if any(curve[-1] > OVER_SHARE * curve.max() for curve in infectious):
            notes.append("The epidemic is not over on the last day, so fewer cases by then may only mean later ones.")
    if any(scenario.close_zones for scenario in epidemic.scenarios.values()):
        notes.append(
            "People kept at home meet as many others as before, only in their own zone. So a closure changes where "
            "and how soon the disease spreads, and only a cut in contacts lowers its reproduction number."
        )
    return [note(text) for text in notes]


def _in_words(epidemic: Epidemic, scenario: Scenario) -> str:
    days = scenario.days_in_force(epidemic.times[0].date(), epidemic.settings["days"]).nonzero()[0] + 1
    closed = epidemic.zones.names(epidemic.zones.keys_of(pl.Series(scenario.close_zones, dtype=pl.String))).to_list()
    measures = [f"contacts are cut by {100 * scenario.cut_contacts:g}%"] if scenario.cut_contacts else []
    if closed:
        measures.append(f"visitors keep out of {', '.join(closed) if len(closed) <= 8 else f'{len(closed)} zones'}")
    return f"{' and '.join(measures) or 'nothing changes'} from day {days[0]} through day {days[-1]}."


def _maps(epidemic: Epidemic, by_zone: pl.DataFrame) -> list[Markup]:
    days = by_zone["day"].unique().sort(descending=True).gather_every(epidemic.settings["days"] // MOST_MAP_DAYS + 1)
    rows = by_zone.filter(pl.col("scenario") == BASELINE, pl.col("population") > 0, pl.col("day").is_in(days.implode()))
    rates = rows.select("area", "cases", pl.col("infectious") / pl.col("population") * 100_000, time="day")
    atlas = Atlas.of(epidemic.zones, rates["area"])
    return [
        area_map(atlas, rates, measure, unit=unit, absent="none or withheld")
        for measure, unit in (("infectious", "infectious per 100,000 residents"), ("cases", "cases so far"))
    ]


def _assumptions(epidemic: Epidemic) -> list[str]:
    settings: Any = epidemic.settings
    repeats = f" Movements are known for {settings['known_days']} days, and then repeat."
    return [
        f"A reproduction number of {settings['r0']:g}, {settings['latent_days']:g} days from exposure to being "
        f"infectious, and {settings['infectious_days']:g} days of being so, on average."
        + (
            " These values are illustrative, and describe no particular disease." if settings["is_illustrative"] else ""
        ),
        f"At the start, {settings['seed_cases']:,} people are infectious and nobody is immune. A case is anyone "
        "else who turns infectious. The maps show the baseline.",
        f"{_MIXING[settings['mixing']]} Zones are {epidemic.zones.label}, and each is evenly mixed."
        + (repeats if settings["days"] > settings["known_days"] else ""),
        "There are no ages, households, waning immunity or imported cases, and illness changes nobody's day.",
        "Intervals show chance alone. They leave out any error in these assumptions, which is usually larger.",
    ]
