"""One module for each kind of file. An opener gives a file's rows under their header, without reading them all."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from citycast.tables.files import File


@dataclass(frozen=True)
class Contents:
    frame: pl.LazyFrame
    geometry: str | None = None
    """The column that the file declares as its geometry."""
    crs: Any = None
    """Of the geometry, as pyproj takes it; None where the file names none."""
    notes: list[str] = field(default_factory=list)
    """What the user should know of how the file was read."""


Opener = Callable[[File, Collection[str]], Contents]
"""Takes the usual names of columns too, which tell the header from a title above it."""
