"""`citycast people ...`"""

from pathlib import Path
from typing import Annotated

import typer

from citycast.cli import options as o
from citycast.cli import people_analyses
from citycast.cli import people_options as p

app = typer.Typer(help="Where each person goes.", no_args_is_help=True)
app.add_typer(people_analyses.app)

RadiusM = Annotated[float | None, typer.Option(help="How far a stay's pings lie from its first.", show_default="300")]
MinMinutes = Annotated[float | None, typer.Option(help="The shortest stay.", show_default="10")]


@app.command()
@o.grouped
def stays(
    records: o.Records,
    out: o.OutLayer,
    *,
    radius_m: RadiusM = None,
    min_minutes: MinMinutes = None,
    home_and_work: Annotated[bool, typer.Option("--home-and-work", help="Write these in place of the stays.")] = False,
    reading: p.RecordReading,
) -> None:
    """Find where people stopped, or where each lives and works."""
    from citycast import people
    from citycast.tables.output import check_table_path, write_table

    check_table_path(out)
    find = people.home_and_work if home_and_work else people.stays
    table = find(records, **reading.keywords(), **o.given(radius_m=radius_m, min_minutes=min_minutes))
    write_table(table, out, private=True)
    print(f"Wrote {len(table):,} {'people' if home_and_work else 'stays'} to {out}")


@app.command()
@o.grouped
def timelines(records: o.Records, out: o.OutLayer, reading: p.TimelineReading) -> None:
    """Write each person's cell in each slot."""
    from citycast import people
    from citycast.tables.output import check_table_path, write_table

    check_table_path(out)
    found = people.timelines(records, **reading.keywords())
    write_table(found.to_frame(), out, private=True)
    print(f"Wrote {found} to {out}")


@app.command()
@o.grouped
def fit(
    records: o.Records,
    out: o.OutFolder,
    *,
    model: p.Model = None,
    option: o.Settings = None,
    places: Annotated[str | None, typer.Option(help="What `places describe` wrote for the same cells.")] = None,
    max_minutes: o.MaxMinutes = None,
    reading: p.TimelineReading,
) -> None:
    """Fit a model and save it, for --model FOLDER."""
    from citycast import InputError, people
    from citycast.learning.abilities import Saveable
    from citycast.people.models import CATALOGUE, DEFAULT

    chosen = CATALOGUE.choose(model or DEFAULT, o.settings(option) | o.given(places=places)).model
    if not isinstance(chosen, Saveable):
        raise InputError(f"{model} cannot be saved; give it a method save(folder).")
    people.fit(people.timelines(records, **reading.keywords()), model=chosen, max_minutes=max_minutes).save(out)
    print(f"Saved the model to {out}")


@app.command()
@o.grouped
def evaluate(
    records: o.Records,
    *,
    model: o.Models = None,
    option: o.EachModelsSettings = None,
    out: o.OutScores = None,
    report: Annotated[Path | None, typer.Option(help="A page of the scores: .html.")] = None,
    zones: p.Zones = None,
    max_minutes: o.MaxMinutes = None,
    reading: p.TimelineReading,
) -> None:
    """Score models beside the simple rules on the last 30% of the days."""
    from citycast import people
    from citycast.report.people_scores import write_evaluation
    from citycast.report.text import people_scores
    from citycast.tables.output import check_table_path, write_table

    if out:
        check_table_path(out, has_positions=False)
    if report:
        p.check_other_output(report, ".html")
    options = o.settings_by_model(option, model)
    scores = people.evaluate(
        people.timelines(records, **reading.keywords()),
        options=options,
        **o.given(models=model or None, max_minutes=max_minutes, zones=zones),
    )
    print(people_scores(scores))
    if out:
        write_table(scores, out)
    if report:
        write_evaluation(scores, report)


@app.command()
@o.grouped
def forecast(
    records: o.Records,
    out: o.OutFolder,
    *,
    days: Annotated[int | None, typer.Option(help="From 1 to 15.", show_default="7")] = None,
    start: p.Start = None,
    zoning: p.Zoning,
    period: Annotated[
        str | None, typer.Option(help=p.PERIOD_HELP, show_default="the finest that can be shared")
    ] = None,
    trips_per_day: p.TripsPerDay = None,
    samples: p.Samples = None,
    min_people: p.MinPeople = None,
    model: p.Model = None,
    option: o.Settings = None,
    max_minutes: o.MaxMinutes = None,
    reading: p.TimelineReading,
    scheduler: o.Scheduler = None,
) -> None:
    """Forecast everyone's days, with flows and a report to send."""
    from citycast.jobs.people_forecast import forecast_people

    ahead = o.given(days=days, start=start, model=model, options=o.settings(option), max_minutes=max_minutes)
    aggregates = o.given(
        period=period, trips_per_day=trips_per_day, samples=samples, min_people=min_people, scheduler=scheduler
    )
    print(forecast_people(records, out, **ahead, **aggregates, **zoning.keywords(), **reading.keywords()))
