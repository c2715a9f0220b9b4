"""`citycast people ...`"""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from citycast.cli import options as o

app = typer.Typer(help="Where each person goes.", no_args_is_help=True)

_MODEL_HELP = "A built-in name, a saved folder, or module:Class."
Model = Annotated[str | None, typer.Option(help=_MODEL_HELP, show_default="routine")]
RadiusM = Annotated[float | None, typer.Option(help="How far a stay's pings lie from its first.", show_default="300")]
MinMinutes = Annotated[float | None, typer.Option(help="The shortest stay.", show_default="10")]


@app.command()
def stays(
    records: o.Records,
    out: o.OutTable,
    radius_m: RadiusM = None,
    min_minutes: MinMinutes = None,
    home_and_work: Annotated[bool, typer.Option("--home-and-work", help="Write these in place of the stays.")] = False,
    tz: o.Tz = None,
    date_format: o.DateFormat = None,
    column: o.Columns = None,
) -> None:
    """Find where people stopped, or where each lives and works."""
    from citycast import people
    from citycast.tables.output import check_table_path, write_table

    check_table_path(out, inputs=records)
    find = people.home_and_work if home_and_work else people.stays
    table = find(records, **o.reading(tz, date_format, column, radius_m=radius_m, min_minutes=min_minutes))
    write_table(table, out, private=True)
    print(f"Wrote {len(table):,} {'people' if home_and_work else 'stays'} to {out}")


@app.command()
def timelines(
    records: o.Records,
    out: o.OutTable,
    cell_m: o.CellM = None,
    slot_minutes: o.SlotMinutes = None,
    tz: o.Tz = None,
    date_format: o.DateFormat = None,
    column: o.Columns = None,
) -> None:
    """Write each person's cell in each slot."""
    from citycast import people
    from citycast.tables.output import check_table_path, write_table

    check_table_path(out, inputs=records)
    found = people.timelines(records, **o.reading(tz, date_format, column, cell_m=cell_m, slot_minutes=slot_minutes))
    write_table(found.to_frame(), out, private=True)
    print(f"Wrote {found} to {out}")


@app.command()
def fit(
    records: o.Records,
    out: o.OutFolder,
    model: Model = None,
    option: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="A setting of the model.")] = None,
    max_minutes: o.MaxMinutes = None,
    cell_m: o.CellM = None,
    slot_minutes: o.SlotMinutes = None,
    tz: o.Tz = None,
    country: o.Country = None,
    date_format: o.DateFormat = None,
    column: o.Columns = None,
) -> None:
    """Fit a model and save it, for --model FOLDER."""
    from citycast import InputError, people
    from citycast.people.models import CATALOGUE, DEFAULT

    settings = {name: _typed(value) for name, value in (o.pairs("--option", option) or {}).items()}
    chosen = CATALOGUE.resolve(model or DEFAULT, **settings)
    if not hasattr(chosen, "save"):
        raise InputError(f"{model} cannot be saved; give it a method save(folder).")
    grid = o.reading(tz, date_format, column, cell_m=cell_m, slot_minutes=slot_minutes, country=country)
    people.fit(people.timelines(records, **grid), model=chosen, max_minutes=max_minutes).save(out)
    print(f"Saved the model to {out}")


@app.command()
def evaluate(
    records: o.Records,
    model: Annotated[list[str] | None, typer.Option(help=f"{_MODEL_HELP} Repeat to compare.")] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="A table of every score.")] = None,
    max_minutes: o.MaxMinutes = None,
    cell_m: o.CellM = None,
    slot_minutes: o.SlotMinutes = None,
    tz: o.Tz = None,
    country: o.Country = None,
    date_format: o.DateFormat = None,
    column: o.Columns = None,
) -> None:
    """Score models beside the simple rules on the last 30% of the days."""
    from citycast import people
    from citycast.report.text import people_scores
    from citycast.tables.output import check_table_path, write_table

    if out:
        check_table_path(out, inputs=records)
    grid = o.reading(tz, date_format, column, cell_m=cell_m, slot_minutes=slot_minutes, country=country)
    scores = people.evaluate(
        people.timelines(records, **grid), **o.given(models=model or None, max_minutes=max_minutes)
    )
    print(people_scores(scores))
    if out:
        write_table(scores, out)


@app.command()
def forecast(
    records: o.Records,
    out: o.OutFolder,
    days: Annotated[int | None, typer.Option(help="From 1 to 15.", show_default="7")] = None,
    start: Annotated[str | None, typer.Option(help="A date.", show_default="where the data ends")] = None,
    model: Model = None,
    max_minutes: o.MaxMinutes = None,
    cell_m: o.CellM = None,
    slot_minutes: o.SlotMinutes = None,
    tz: o.Tz = None,
    country: o.Country = None,
    date_format: o.DateFormat = None,
    column: o.Columns = None,
) -> None:
    """Forecast everyone's next days, and say how far to trust it."""
    from citycast.jobs.people_forecast import forecast_people

    grid = o.reading(tz, date_format, column, cell_m=cell_m, slot_minutes=slot_minutes, country=country)
    print(forecast_people(records, out, grid, **o.given(days=days, start=start, model=model, max_minutes=max_minutes)))


def _typed(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return text
