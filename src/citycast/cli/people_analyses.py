"""`citycast people od`, and the other analyses of observed or forecast days."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from citycast.cli import options as o
from citycast.cli import people_options as p

app = typer.Typer()

Release = Annotated[bool, typer.Option("--release", help="Write only what is safe to pass on.")]
PopulationColumns = Annotated[
    list[str] | None, typer.Option(metavar="OURS=YOURS", help="Of the population, as in area=GEOID or population=P1.")
]
PopulationRows = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="The population's rows to keep; A|B or * adds up.")
]
GeoJson = Annotated[Path | None, typer.Option(help="Also write the zones' outlines here.")]


@dataclass
class SubjectOptions:
    """The options that say which days an analysis takes."""

    records: o.Records
    forecast_days: Annotated[int | None, typer.Option(help="Take this many forecast days, not the observed.")] = None
    start: p.Start = None
    model: p.Model = None
    max_minutes: o.MaxMinutes = None
    samples: p.Samples = None
    cell_m: o.CellM = None
    slot_minutes: o.SlotMinutes = None
    towers: o.Towers = None
    tz: o.Tz = None
    country: o.Country = None
    date_format: o.DateFormat = None
    column: o.Columns = None

    def load(self) -> Any:
        from citycast import InputError, people
        from citycast.people.forecasting import is_unfitted, past_of
        from citycast.people.models import DEFAULT

        if self.forecast_days is None and (self.start or self.model):
            raise InputError("--start and --model are for a forecast; add --forecast-days, such as 7.")
        grid = {
            "cell_m": self.cell_m,
            "slot_minutes": self.slot_minutes,
            "country": self.country,
            "towers": self.towers,
        }
        timelines = people.timelines(self.records, **o.reading(self.tz, self.date_format, self.column, **grid))
        if self.forecast_days is None:
            return timelines
        model = self.model or DEFAULT
        if is_unfitted(model):
            model = people.fit(past_of(timelines, self.start), model=model, max_minutes=self.max_minutes)
        return people.forecast(timelines, days=self.forecast_days, model=model, start=self.start)


def _command(analyse: Callable[..., None]) -> None:
    """Add a command that has the options of `SubjectOptions` beside its own, and gets them as its first argument."""
    records, *shared = inspect.signature(SubjectOptions).parameters.values()
    own = list(inspect.signature(analyse).parameters.values())[1:]

    def run(**given: Any) -> None:
        analyse(
            SubjectOptions(**{parameter.name: given.pop(parameter.name) for parameter in (records, *shared)}), **given
        )

    run.__signature__ = inspect.Signature([records, *own, *shared])  # type: ignore[attr-defined]
    app.command(analyse.__name__, help=analyse.__doc__)(run)


def census_choices(columns: list[str] | None, rows: list[str] | None) -> dict[str, Any]:
    """The library's keywords for `--population-column` and `--population-rows`."""
    return o.given(
        population_columns=o.pairs("--population-column", columns), population_rows=o.pairs("--population-rows", rows)
    )


def _write(analysis: Any, days: SubjectOptions, out: Path, **options: Any) -> None:
    from citycast import InputError
    from citycast.jobs.people_tables import write_analysis
    from citycast.tables.output import check_table_path

    if options["min_people"] is not None and not options["release"]:
        raise InputError("--min-people is for a table that is passed on; add --release.")
    inputs = [*days.records, *(str(options[name]) for name in ("zones", "population") if name in options)]
    check_table_path(out, inputs=inputs, has_positions=False)
    if geojson := options.get("geojson"):
        p.check_other_output(geojson, ".geojson", inputs)
    print(write_analysis(analysis, days.load(), out, **o.given(samples=days.samples, **options)))


@_command
def od(
    days: SubjectOptions,
    out: o.OutTable,
    zones: p.Zones = None,
    zone_column: p.ZoneColumns = None,
    period: Annotated[str | None, typer.Option(help=p.PERIOD_HELP, show_default="day")] = None,
    population: p.Population = None,
    population_column: PopulationColumns = None,
    population_rows: PopulationRows = None,
    matrix: Annotated[bool, typer.Option("--matrix", help="Write a column for each destination.")] = False,
    release: Release = False,
    min_people: p.MinPeople = None,
    geojson: GeoJson = None,
) -> None:
    """Count trips between zones."""
    places = p.places(zones, zone_column, population) | census_choices(population_column, population_rows)
    _write(
        "od", days, out, **places, period=period, matrix=matrix, release=release, min_people=min_people, geojson=geojson
    )


@_command
def presence(
    days: SubjectOptions,
    out: o.OutTable,
    zones: p.Zones = None,
    zone_column: p.ZoneColumns = None,
    population: p.Population = None,
    population_column: PopulationColumns = None,
    population_rows: PopulationRows = None,
    zeros: Annotated[bool, typer.Option(help="Give a visited zone a row when it is empty, too.")] = True,
    release: Release = False,
    min_people: p.MinPeople = None,
    geojson: GeoJson = None,
) -> None:
    """Count the people in each zone, slot by slot."""
    places = p.places(zones, zone_column, population) | census_choices(population_column, population_rows)
    _write("presence", days, out, **places, zeros=zeros, release=release, min_people=min_people, geojson=geojson)


@_command
def motifs(days: SubjectOptions, out: o.OutTable, release: Release = False, min_people: p.MinPeople = None) -> None:
    """Count days by the graph of their places and trips."""
    _write("motifs", days, out, release=release, min_people=min_people)


@_command
def distances(days: SubjectOptions, out: o.OutTable, release: Release = False, min_people: p.MinPeople = None) -> None:
    """Count days by the distance travelled."""
    _write("distances", days, out, release=release, min_people=min_people)


@_command
def departures(days: SubjectOptions, out: o.OutTable, release: Release = False, min_people: p.MinPeople = None) -> None:
    """Count trips by their time of day."""
    _write("departures", days, out, release=release, min_people=min_people)


def _illustrative(help: str, value: float) -> Any:
    return typer.Option(help=help, show_default=f"{value:g}, illustrative")


@_command
def epidemic(
    known: SubjectOptions,
    out: o.OutFolder,
    zones: p.Zones = None,
    zone_column: p.ZoneColumns = None,
    population: p.Population = None,
    population_column: PopulationColumns = None,
    population_rows: PopulationRows = None,
    days: Annotated[int | None, typer.Option(help="How long to run; known weeks repeat.")] = None,
    r0: Annotated[float | None, _illustrative("The basic reproduction number.", 6.72)] = None,
    latent_days: Annotated[float | None, _illustrative("From exposure to being infectious.", 3)] = None,
    infectious_days: Annotated[float | None, _illustrative("How long a case is infectious.", 7)] = None,
    seed_cases: Annotated[list[str] | None, typer.Option(metavar="N or ZONE=N", help="Infectious at first.")] = None,
    cut_contacts: Annotated[float | None, typer.Option(help="A scenario: the share avoided, such as 0.3.")] = None,
    close_zone: Annotated[list[str] | None, typer.Option(help="A scenario: a zone's id. Repeat for more.")] = None,
    first_day: Annotated[str | None, typer.Option(help="Of the scenario: a date, or a number from 1.")] = None,
    last_day: Annotated[str | None, typer.Option(help="Of the scenario.")] = None,
    mixing: Annotated[str | None, typer.Option(help="residents or moves.", show_default="residents")] = None,
    runs: Annotated[int | None, typer.Option(show_default="100")] = None,
    seed: int | None = None,
    min_people: p.MinPeople = None,
) -> None:
    """Simulate an SEIR epidemic, and measures against it."""
    from citycast import InputError, people
    from citycast.jobs.people_epidemic import write_epidemic
    from citycast.space.zones import zones_from

    measures, when = (
        o.given(cut_contacts=cut_contacts, close_zones=close_zone or None),
        o.given(first_day=first_day, last_day=last_day),
    )
    if when and not measures:
        raise InputError("--first-day and --last-day are for a scenario; add --cut-contacts or --close-zone.")
    scenarios = {"measures": people.Scenario(**measures, **when)} if measures else None
    disease = o.given(
        r0=r0, latent_days=latent_days, infectious_days=infectious_days, seed_cases=_seed_cases(seed_cases)
    )
    settings = o.given(days=days, mixing=mixing, runs=runs, samples=known.samples, seed=seed, scenarios=scenarios)
    places = p.places(zones, zone_column, population) | census_choices(population_column, population_rows)
    subject = known.load()
    if columns := places.pop("zone_columns", None):
        places["zones"] = zones_from(
            zones, geographic=getattr(subject, "past", subject).grid.geographic, columns=columns
        )
    print(
        write_epidemic(people.epidemic(subject, **places, **disease, **settings), out, **o.given(min_people=min_people))
    )


@app.command()
def release(
    table: Annotated[Path, typer.Argument(help="A table from od, presence or motifs.")],
    out: o.OutTable,
    min_people: p.MinPeople = None,
) -> None:
    """Keep the rows of a table that are safe to pass on."""
    from citycast import people
    from citycast.tables.output import check_table_path, write_table

    check_table_path(out, inputs=[table], has_positions=False)
    released = people.release(table, **o.given(min_people=min_people))
    write_table(released, out)
    print(f"Wrote {len(released):,} rows to {out}. A missing row may be withheld rather than zero.")


def _seed_cases(texts: list[str] | None) -> int | dict[str, int] | None:
    from citycast import InputError

    if not texts:
        return None
    try:
        if len(texts) == 1 and "=" not in texts[0]:
            return int(texts[0])
        return {zone: int(count) for zone, count in (text.rsplit("=", 1) for text in texts)}
    except ValueError:
        raise InputError(
            f"--seed-cases is {' '.join(texts)!r}; give one whole number, or ZONE=N for each zone."
        ) from None
