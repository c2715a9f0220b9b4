"""`citycast inspect`"""

from dataclasses import dataclass
from typing import Annotated

import typer

from citycast.cli import flows as f
from citycast.cli import options as o
from citycast.cli import people_options as p


@dataclass
class AnyReading(p.RecordReading, f.TripReading):
    columns: o.Columns = None
    features: f.Features = None


@o.grouped
def inspect(
    data: Annotated[list[str], typer.Argument(help="Files, folders or globs.")],
    *,
    part: Annotated[str | None, typer.Option("--as", help="people, flows or places.", show_default="each")] = None,
    reading: AnyReading,
) -> None:
    """Show what each column would be taken for, and what would be dropped."""
    from citycast import InputError
    from citycast.jobs import inspection
    from citycast.report.inspection import reading_lines

    readings = inspection.inspect(data, part, **reading.keywords())
    refusals = {found.refusal for found in readings}
    if len(refusals) == 1 and (refusal := refusals.pop()):
        raise InputError(refusal)
    blocks = ["\n".join(reading_lines(found.part, found.summary, found.facts)) for found in readings if found.summary]
    print(*blocks, *(f"Not for {found.part}: {found.refusal}" for found in readings if found.refusal), sep="\n\n")
    if not blocks:
        raise typer.Exit(1)
