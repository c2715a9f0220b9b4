"""What a job that fills a folder gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from citycast.display import html_summary
from citycast.messages import counted
from citycast.tables.summary import Summary


@dataclass(frozen=True, repr=False)
class Run:
    """A finished job. `str()` gives the lines that the command prints."""

    folder: Path
    report: Path
    """The page to open."""
    files: Mapping[str, Path]
    """Each file that was written, by its name within `folder`."""
    scores: pl.DataFrame
    """The backtest on the last days."""
    warnings: Sequence[str]
    """Every warning of the run, with the rows that were dropped."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.folder)!r}, {len(self.files)} files, {len(self.warnings)} warnings)"

    def _repr_html_(self) -> str:
        warnings = {f"Warning {number}": text for number, text in enumerate(self.warnings, 1)}
        return html_summary(f"Forecast in {self.folder}", {"Report": str(self.report), **warnings}, self.scores)


def files_in(draft: Path, folder: Path) -> dict[str, Path]:
    """`Run.files`, from the draft that is about to move into `folder`."""
    names = sorted(path.relative_to(draft) for path in draft.rglob("*") if path.is_file())
    return {name.as_posix(): folder / name for name in names}


def warnings_in(summary: Summary) -> tuple[str, ...]:
    """`Run.warnings`."""
    dropped = (f"Dropped {counted(rows, 'row')}: {reason}" for reason, rows in summary.dropped.items())
    return (*dropped, *summary.warnings)
