"""The `citycast` command."""

import logging
import signal
import sys
from typing import Annotated

import typer

from citycast.cli import demo, flows, inspect, people, places
from citycast.cli.files import protect_files
from citycast.errors import InputError
from citycast.messages import log

app = typer.Typer(
    help="Forecast a city's next day or week from the files you already have.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(people.app, name="people")
app.add_typer(flows.app, name="flows")
app.add_typer(places.app, name="places")
app.add_typer(demo.app, name="demo")
app.command()(inspect.inspect)
protect_files(app)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"citycast {version('citycast')}")
        raise typer.Exit


@app.callback()
def configure(
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Show warnings, but no progress.")] = False,
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.WARNING if quiet else logging.INFO)


def run() -> None:
    # Leaving by an exception lets the drafts of the output be cleared away.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"error: {' '.join(str(error).split())}")
    except MemoryError:
        sys.exit("error: out of memory; give fewer people, areas or days.")
