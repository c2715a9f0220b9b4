"""Options that the commands of `citycast people` share."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from citycast.cli import options as o
from citycast.errors import InputError

MODEL_HELP = "A built-in name, a saved folder, or module:Class."
PERIOD_HELP = "slot, day, all, 3h, or bands such as 7-10,16-19."
Model = Annotated[str | None, typer.Option(help=MODEL_HELP, show_default="routine")]
Start = Annotated[str | None, typer.Option(help="The forecast's first date.", show_default="where the data ends")]
Zones = Annotated[str | None, typer.Option(help="A file of polygons, h3:8, or squares such as 2km.")]
ZoneColumns = Annotated[list[str] | None, typer.Option(metavar="OURS=YOURS", help="Of the zones, as in area=GEOID.")]
Population = Annotated[str | None, typer.Option(help="The city's total, or a table of area and population.")]
Samples = Annotated[int | None, typer.Option(help="How many futures to draw.", show_default="10 to 50")]
MinPeople = Annotated[int | None, typer.Option(help="The fewest people behind a shared figure.", show_default="16")]


def places(zones: str | None, zone_columns: list[str] | None, population: str | None) -> dict[str, Any]:
    is_total = population and re.fullmatch(r"-?(\d{1,3}([,_ ]\d{3})+|\d+|\d+(\.\d+)?e\d+)", population)
    total = float(re.sub("[,_ ]", "", population)) if population and is_total else population
    return o.given(zones=zones, zone_columns=o.pairs("--zone-column", zone_columns), population=total)


def check_other_output(path: Path, ending: str, inputs: Sequence[str]) -> None:
    """Refuse the wrong ending, or one of the `inputs`, before the work is done."""
    if path.suffix.lower() != ending:
        raise InputError(f"Cannot write {path}; end its name in {ending}.")
    if path.resolve() in {Path(source).resolve() for source in inputs}:
        raise InputError(f"{path} is an input, which would be lost; choose another output path.")
