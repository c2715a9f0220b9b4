"""The main job's files of each person's best guesses, written a group at a time."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from citycast.jobs.people_files import PRIVATE, MainFile
from citycast.people.analysis.subjects import Output
from citycast.people.forecasting import Forecast
from citycast.people.slots.building import Groups
from citycast.tables.output import table_writer


@dataclass(frozen=True)
class Guesses:
    best: pl.DataFrame
    exported: pl.DataFrame | None
    """The same in the records' own layout, where they have an exporter."""


@contextmanager
def best_guess_files(groups: Groups, out: Path) -> Iterator[Output[Guesses]]:
    exporter, exported_rows = groups.sample.exporter, 0
    with ExitStack() as files:

        def writer(name: str) -> Callable[[pl.DataFrame], None]:
            return files.enter_context(table_writer(out / name, private=True))

        write_best = writer(MainFile.FORECAST)
        write_exported = writer(f"{PRIVATE}/{exporter.file_name}") if exporter else None

        def write(guesses: Guesses) -> None:
            nonlocal exported_rows
            write_best(guesses.best)
            if write_exported and guesses.exported is not None:
                write_exported(guesses.exported)
                exported_rows += len(guesses.exported)

        yield Output(partial(_guesses, groups.rows_asked > 0), write)
    if exporter:
        exporter.announce_left_out(groups.rows_asked - exported_rows)


def _guesses(only_asked: bool, forecast: Forecast) -> Guesses:
    best, past = forecast.best(), forecast.past
    return Guesses(best, past.exporter.rows(best, past.slot_minutes, only_asked=only_asked) if past.exporter else None)
