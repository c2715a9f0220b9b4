"""`citycast people od`, and the other analyses of observed or forecast days."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from citycast.cli import options as o
from citycast.cli import people_options as p
from citycast.errors import InputError

if TYPE_CHECKING:
    from citycast.jobs.people_tables import Analysis
    from citycast.people.analysis.panel import Panel

app = typer.Typer()

GeoJson = Annotated[Path | None, typer.Option(help="Also write the zones' outlines here.")]


@dataclass(kw_only=True)
class SubjectOptions:
    """The options that say which days an analysis takes."""

    records: o.Records
    forecast_days: Annotated[int | None, typer.Option(help="Take this many forecast days, not the observed.")] = None
    start: p.Start = None
    model: p.Model = None
    option: o.Settings = None
    max_minutes: o.MaxMinutes = None
    samples: p.Samples = None
    reading: p.TimelineReading
    scheduler: o.Scheduler = None

    def opened(self, out: Path, default_samples: int | None = None) -> AbstractContextManager["Panel"]:
        from citycast.jobs.people_streaming import streamed_panel

        if self.forecast_days is None and (self.start or self.model or self.option):
            raise InputError("--start, --model and --option are for a forecast; add --forecast-days, such as 7.")
        samples = default_samples if self.samples is None else self.samples
        ahead = o.given(forecast_days=self.forecast_days, start=self.start, samples=samples)
        model = o.given(model=self.model, options=o.settings(self.option), max_minutes=self.max_minutes)
        return streamed_panel(self.records, out, scheduler=self.scheduler, **ahead, **model, **self.reading.keywords())


@dataclass
class TableOptions:
    out: o.OutTable
    release: Annotated[bool, typer.Option("--release", help="Write only what is safe to pass on.")] = False
    min_people: p.MinPeople = None


def _write(analysis: "Analysis", subject: SubjectOptions, table: TableOptions, **options: Any) -> None:
    from citycast.jobs.people_tables import write_analysis
    from citycast.tables.output import check_table_path

    if table.min_people is not None and not table.release:
        raise InputError("--min-people is for a table that is passed on; add --release.")
    check_table_path(table.out, has_positions=False)
    if geojson := options.get("geojson"):
        p.check_other_output(geojson, ".geojson")
    with subject.opened(table.out) as panel:
        print(write_analysis(analysis, panel, **o.given(**vars(table), **options)))


@app.command()
@o.grouped
def od(
    *,
    table: TableOptions,
    zoning: p.Zoning,
    period: Annotated[str | None, typer.Option(help=p.PERIOD_HELP, show_default="day")] = None,
    trips_per_day: p.TripsPerDay = None,
    matrix: Annotated[bool, typer.Option("--matrix", help="Write a column for each destination.")] = False,
    geojson: GeoJson = None,
    subject: SubjectOptions,
) -> None:
    """Count trips between zones."""
    scaling = {**zoning.keywords(), "trips_per_day": trips_per_day}
    _write("od", subject, table, **scaling, period=period, matrix=matrix, geojson=geojson)


@app.command()
@o.grouped
def presence(
    *,
    table: TableOptions,
    zoning: p.Zoning,
    zeros: Annotated[bool, typer.Option(help="Give a visited zone a row when it is empty, too.")] = True,
    geojson: GeoJson = None,
    subject: SubjectOptions,
) -> None:
    """Count the people in each zone, slot by slot."""
    _write("presence", subject, table, **zoning.keywords(), zeros=zeros, geojson=geojson)


@app.command()
@o.grouped
def motifs(table: TableOptions, subject: SubjectOptions) -> None:
    """Count days by the graph of their places and trips."""
    _write("motifs", subject, table)


@app.command()
@o.grouped
def distances(table: TableOptions, subject: SubjectOptions) -> None:
    """Count days by the distance travelled."""
    _write("distances", subject, table)


@app.command()
@o.grouped
def departures(table: TableOptions, subject: SubjectOptions) -> None:
    """Count trips by their time of day."""
    _write("departures", subject, table)


def _illustrative(help: str, value: float) -> Any:
    return typer.Option(help=help, show_default=f"{value:g}, illustrative")


@app.command()
@o.grouped
def epidemic(
    out: o.OutFolder,
    *,
    zoning: p.Zoning,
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
    subject: SubjectOptions,
) -> None:
    """Simulate an SEIR epidemic, and measures against it."""
    from citycast import people
    from citycast.jobs.people_epidemic import write_epidemic
    from citycast.people.epidemics.simulation import SAMPLES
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
    settings = o.given(days=days, mixing=mixing, runs=runs, seed=seed, scenarios=scenarios)
    places = zoning.keywords()
    with subject.opened(out, SAMPLES) as panel:
        if columns := places.pop("zone_columns", None):
            places["zones"] = zones_from(zoning.zones, geographic=panel.timelines.grid.geographic, columns=columns)
        outbreak = people.epidemic(panel, **places, **disease, **settings)
    print(write_epidemic(outbreak, out, **o.given(min_people=min_people)))


@app.command()
def release(
    table: Annotated[Path, typer.Argument(help="A table from od, presence or motifs.")],
    out: o.OutTable,
    min_people: p.MinPeople = None,
) -> None:
    """Keep the rows of a table that are safe to pass on."""
    from citycast import people
    from citycast.tables.output import check_table_path, write_table

    check_table_path(out, has_positions=False)
    released = people.release(table, **o.given(min_people=min_people))
    write_table(released, out)
    print(f"Wrote {len(released):,} rows to {out}. A missing row may be withheld rather than zero.")


def _seed_cases(texts: list[str] | None) -> int | dict[str, int] | None:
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
