"""From two files of places to one table of pairs, which carries each source's own ids and columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from citycast.jobs.places_positions import positions_of
from citycast.places.matching import match
from citycast.places.reading.places import read_places
from citycast.tables.output import check_table_path, write_table


@dataclass(frozen=True)
class Matched:
    pairs: pl.DataFrame
    rows: Mapping[str, int]
    """Of the `left` and the `right` table."""


def match_places(files: Sequence[str], out: Path, columns: Sequence[Mapping[str, str]], **options: Any) -> Matched:
    """Write the table `out`. `options` are those of `places.match`."""
    check_table_path(out)
    left, right = (
        read_places(file, columns=named, copies_rows=True) for file, named in zip(files, columns, strict=True)
    )
    pairs = match(left, right, **options).drop("left_name", "right_name")
    sides = {"left": left, "right": right}
    own = [table.rows[pairs[side]].select(pl.all().name.prefix(f"{side}_")) for side, table in sides.items()]
    write_table(pairs.hstack(own[0]).hstack(own[1]), out, positions=positions_of(left, "left_"))
    return Matched(pairs, {side: len(table) for side, table in sides.items()})
