"""Values that a file keeps outside their own column: in its name, or in a column beside them."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from citycast.tables.columns import plain
from citycast.tables.files import File
from citycast.tables.table import Table

_HEMISPHERE_NAMES = (
    *("ns", "ew"),
    *(axis + word for axis in ("lat", "lon", "latitude", "longitude") for word in ("dir", "ref", "hem", "hemisphere")),
)


def completed(table: Table, names: Collection[str]) -> Table:
    """With the columns `file` and `folder` where they are among the `names` asked for, and signed coordinates."""
    added: dict[str, pl.Expr] = {}
    if isinstance(table.file, File):
        path = table.file.location.absolute()
        own = {"file": path.name.removesuffix(".gz").rpartition(".")[0] or path.name, "folder": path.parent.name}
        absent = set(names).intersection(own).difference(map(plain, table.columns))
        added |= {name: pl.lit(value) for name, value in own.items() if name in absent}
    letters = []
    for number, name in enumerate(table.columns):
        # A logger writes each hemisphere right after its coordinate.
        if number and plain(name) in _HEMISPHERE_NAMES and _holds_hemispheres(table.sample[name]):
            degrees, letter = (pl.nth(n).cast(pl.String).str.strip_chars() for n in (number - 1, number))
            added[table.columns[number - 1]] = degrees + letter.fill_null("")
            letters.append(name)
    if not added:
        return table
    columns = list(dict.fromkeys(name for name in (*table.columns, *added) if name not in letters))
    frame = table.frame.with_columns(**added).drop(letters)
    return replace(table, frame=frame.select(*columns, pl.exclude(columns)), columns=columns)


def _holds_hemispheres(sample: pl.Series) -> bool:
    return sample.dtype == pl.String and sample.count() > 0 and sample.str.contains(r"(?i)^\s*[NSEW]?\s*$").all()
