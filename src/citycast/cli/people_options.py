"""Options that the commands of `citycast people` share."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from citycast.cli import options as o
from citycast.errors import InputError

PERIOD_HELP = "slot, day, all, 3h, or bands such as 7-10,16-19."
Model = Annotated[str | None, typer.Option(help=o.MODEL_HELP, show_default="routine")]
Start = Annotated[str | None, typer.Option(help="The forecast's first date.", show_default="where the data ends")]
Zones = Annotated[str | None, typer.Option(help="A file of polygons, h3:8, or squares such as 2km.")]
ZoneColumns = Annotated[list[str] | None, typer.Option(metavar="OURS=YOURS", help="Of the zones, as in area=GEOID.")]
Population = Annotated[str | None, typer.Option(help="The city's total, or a table of area and population.")]
Samples = Annotated[int | None, typer.Option(help="How many futures to draw.", show_default="10 to 60")]
MinPeople = Annotated[int | None, typer.Option(help="The fewest people behind a shared figure.", show_default="16")]
TripsPerDay = Annotated[
    float | None, typer.Option(help="A surveyed rate for each person, to scale trips to.", show_default="estimated")
]
PopulationColumns = Annotated[
    list[str] | None, typer.Option(metavar="OURS=YOURS", help="Of the population, as in area=GEOID or population=P1.")
]
PopulationRows = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="The population's rows to keep; A|B or * adds up.")
]


@dataclass
class RecordReading(o.Reading):
    """The options of `people.stays`."""

    towers: o.Towers = None


@dataclass
class TimelineReading(RecordReading):
    """The options of `people.timelines`."""

    cell_m: o.CellM = None
    slot_minutes: o.SlotMinutes = None
    country: o.Country = None


@dataclass
class Zoning:
    """The zones to count by, and the population to scale to."""

    zones: Zones = None
    zone_column: ZoneColumns = None
    population: Population = None
    population_column: PopulationColumns = None
    population_rows: PopulationRows = None

    def keywords(self) -> dict[str, Any]:
        return o.given(
            zones=self.zones,
            zone_columns=o.pairs("--zone-column", self.zone_column),
            population=self.population and _total_or_path(self.population),
            population_columns=o.pairs("--population-column", self.population_column),
            population_rows=o.pairs("--population-rows", self.population_rows),
        )


def _total_or_path(text: str) -> float | str:
    is_total = re.fullmatch(r"-?(\d{1,3}([,_ ]\d{3})+|\d+|\d+(\.\d+)?e\d+)", text)
    return float(re.sub("[,_ ]", "", text)) if is_total else text


def check_other_output(path: Path, ending: str) -> None:
    """Refuse the wrong ending before the work is done."""
    if path.suffix.lower() != ending:
        raise InputError(f"Cannot write {path}; end its name in {ending}.")
