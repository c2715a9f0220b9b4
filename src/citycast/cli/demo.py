"""`citycast demo`"""

from pathlib import Path
from typing import Annotated

import typer

from citycast.cli import flows, places_match
from citycast.cli import options as o

app = typer.Typer(help="Run the main job on a simulated city.")
app.command("flows")(flows.demo)
app.command("places")(places_match.demo)


@app.callback(invoke_without_command=True)
def people(
    context: typer.Context,
    out: o.OutFolder = Path("out/demo"),
    people: Annotated[int | None, typer.Option(help="How many phones.", show_default="2000")] = None,
    seed: int | None = None,
) -> None:
    if context.invoked_subcommand is None:
        from citycast.jobs.people_demo import demo_people

        print(demo_people(out, **o.given(people=people, seed=seed)))
