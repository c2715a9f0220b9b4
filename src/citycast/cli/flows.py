"""`citycast flows ...`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from citycast.cli import options as o

app = typer.Typer(help="How busy each area gets.", no_args_is_help=True)

Data = Annotated[list[str], typer.Argument(help="Files, folders or globs of counts, trips or point events.")]
Model = Annotated[str | None, typer.Option(help=o.MODEL_HELP, show_default="analog")]
Horizon = Annotated[str | None, typer.Option(help="Steps, or a length such as 24h or 7d.", show_default="12")]
Features = Annotated[list[str] | None, typer.Option("--feature", help="A column of counts. Repeat for more.")]


@dataclass
class TripReading(o.Reading):
    """The options of `flows.count`."""

    columns: Annotated[
        list[str] | None, typer.Option("--column", metavar="OURS=YOURS", help="Name a column, as in start_area=dock.")
    ] = None
    zones: Annotated[
        str | None,
        typer.Option(help="A file of polygons, h3:8, or squares such as 500m.", show_default="the table's ids"),
    ] = None
    step: Annotated[str | None, typer.Option(help="From 5min to 1d.", show_default="the counts' own; 1h for trips")] = (
        None
    )
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="Count each kind in this column apart.")] = None


@dataclass
class CountReading(TripReading):
    """The options of `flows.read`."""

    features: Features = None
    areas: Annotated[Path | None, typer.Option(help="A table of area, and any of name, lat, lon, description.")] = None
    country: o.Country = None
    subject: Annotated[str | None, typer.Option(help="What is counted, such as 'taxi trips', for urbangpt.")] = None


@app.command()
@o.grouped
def count(
    trips: Annotated[list[str], typer.Argument(help="Files, folders or globs of trips or point events.")],
    out: o.OutTable,
    reading: TripReading,
    areas_out: Annotated[
        Path | None, typer.Option(help=f"Also write the areas' names and positions here: {o.LAYER_FORMATS}.")
    ] = None,
) -> None:
    """Count trips or events by area and time."""
    from citycast.flows.reading.sources import counted
    from citycast.tables.output import check_table_path, write_table

    check_table_path(out, has_positions=False)
    if areas_out:
        check_table_path(areas_out)
    found = counted(trips, **reading.keywords())
    if areas_out:
        write_table(found.areas, areas_out)
    write_table(found.table, out)
    print(f"Wrote {len(found.areas):,} areas x {found.table['time'].n_unique():,} steps to {out}")


@app.command()
@o.grouped
def forecast(
    data: Data,
    *,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="The folder to write.")] = None,
    horizon: Horizon = None,
    start: Annotated[str | None, typer.Option(help="A time.", show_default="where the data ends")] = None,
    model: Model = None,
    option: o.Settings = None,
    max_age: Annotated[str | None, typer.Option(help="Fail if the data ended longer ago, such as 6h.")] = None,
    show_prompt: Annotated[
        str | None, typer.Option(metavar="AREA", help="Only print urbangpt's instruction for this area.")
    ] = None,
    reading: CountReading,
    scheduler: o.Scheduler = None,
) -> None:
    """Forecast each area, and say how far to trust it."""
    from citycast import InputError
    from citycast.jobs.flows_forecast import forecast_flows
    from citycast.jobs.flows_prompt import flows_prompt

    shared = o.given(start=start, model=model, options=o.settings(option)) | reading.keywords()
    if show_prompt is not None:
        print(flows_prompt(data, show_prompt, **shared))
        return
    if out is None:
        raise InputError("There is no folder to write the forecast to; give --out (-o).")
    print(forecast_flows(data, out, **shared, **o.given(horizon=horizon, max_age=max_age, scheduler=scheduler)))


@app.command()
@o.grouped
def fit(
    data: Data,
    *,
    out: o.OutFolder,
    model: Model = None,
    horizon: Horizon = None,
    option: o.Settings = None,
    max_minutes: o.MaxMinutes = None,
    reading: CountReading,
) -> None:
    """Fit or tune a model and save it, for --model FOLDER."""
    from citycast import InputError, flows
    from citycast.flows.models import CATALOGUE, DEFAULT
    from citycast.learning.abilities import Saveable

    chosen = CATALOGUE.choose(model or DEFAULT, o.settings(option)).model
    if not isinstance(chosen, Saveable):
        raise InputError(f"{model} cannot be saved; give it a method save(folder).")
    flows.fit(data, chosen, **o.given(horizon=horizon, max_minutes=max_minutes), **reading.keywords()).save(out)
    print(f"Saved the model to {out}")


@app.command()
@o.grouped
def evaluate(
    data: Data,
    *,
    model: o.Models = None,
    option: o.EachModelsSettings = None,
    out: o.OutScores = None,
    horizon: Horizon = None,
    history: Annotated[
        str | None, typer.Option(help="What a model sees: steps, or such as 28d.", show_default="all")
    ] = None,
    origins: Annotated[int | None, typer.Option(help="How many forecasts to score.", show_default="16")] = None,
    test_share: Annotated[float | None, typer.Option(help="The last part of the steps.", show_default="0.3")] = None,
    protocol: Annotated[str | None, typer.Option(help="zero-shot or supervised.", show_default="zero-shot")] = None,
    held_out: Annotated[float | None, typer.Option(help="Score this share of the areas, and fit on the rest.")] = None,
    held_out_area: Annotated[list[str] | None, typer.Option(help="Or name those to score. Repeat for more.")] = None,
    train: Annotated[list[str] | None, typer.Option(help="Another city to fit on. Repeat for more.")] = None,
    max_minutes: o.MaxMinutes = None,
    reading: CountReading,
) -> None:
    """Score models beside the simple rules, from rolling origins."""
    from citycast import flows
    from citycast.report.flows_text import flows_scores
    from citycast.tables.output import check_table_path, write_table

    if out:
        check_table_path(out, has_positions=False)
    options = o.given(
        models=model or None,
        options=o.settings_by_model(option, model),
        horizon=horizon,
        history=history,
        origins=origins,
        test_share=test_share,
        protocol=protocol,
        held_out=held_out_area or held_out,
        train={name: name for name in train} if train else None,
        max_minutes=max_minutes,
    )
    scores = flows.evaluate(data, **options, **reading.keywords())
    print(flows_scores(scores))
    if out:
        write_table(scores, out)


def demo(
    out: o.OutFolder = Path("out/demo-flows"),
    people: Annotated[int | None, typer.Option(help="How many travellers.", show_default="2000")] = None,
    seed: int | None = None,
) -> None:
    """Forecast tomorrow's trips in each district of the simulated city."""
    from citycast.jobs.flows_demo import demo_flows

    print(demo_flows(out, **o.given(people=people, seed=seed)))
