"""`citycast inspect`"""

from typing import Annotated

import typer

from citycast.cli import flows as f
from citycast.cli import options as o


def inspect(
    data: Annotated[list[str], typer.Argument(help="Files, folders or globs.")],
    part: Annotated[str | None, typer.Option("--as", help="people, flows or places.", show_default="each")] = None,
    towers: o.Towers = None,
    zones: f.Zones = None,
    step: f.Step = None,
    by: f.By = None,
    feature: f.Features = None,
    tz: o.Tz = None,
    date_format: o.DateFormat = None,
    column: o.Columns = None,
) -> None:
    """Show what each column would be taken for, and what would be dropped."""
    from citycast import InputError
    from citycast.jobs import inspection

    options = o.reading(tz, date_format, column, towers=towers, zones=zones, step=step, by=by, features=feature)
    readings = inspection.inspect(data, part, **options)
    refusals = {reading.refusal for reading in readings}
    if len(refusals) == 1 and (refusal := refusals.pop()):
        raise InputError(refusal)
    print(inspection.described(readings))
    if not any(reading.summary for reading in readings):
        raise typer.Exit(1)
