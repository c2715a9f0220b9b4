"""A vector for each place, from its name and its surroundings."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import require_between
from citycast.messages import progress
from citycast.places.encoder.model import ModelChoice, resolve
from citycast.places.encoder.neighbours import Neighbours
from citycast.places.encoder.sequences import Pieces, Speller
from citycast.places.reading.places import Places, read_places
from citycast.tables.sources import Source

NEIGHBOURS = 8
MOST_NEIGHBOURS = 50
ROWS_AT_A_TIME = 20_000


def embed(
    table: Source | Places,
    *,
    model: ModelChoice = None,
    neighbours: int = NEIGHBOURS,
    columns: Mapping[str, str] | None = None,
) -> pl.DataFrame:
    """Give each place a vector, made from its name and those of the places around it.

    Returns the same rows in the same order, with `embedding`, and a `flag` on rows that lack a name or a position. A
    row without a name has a null embedding; one without a position is embedded by its name alone.

    - `table`: A file or table of places, with names and positions.
    - `model`: `"spabert"` (the default), `"geolm"`, a saved folder, a backbone or a `Model`.
    - `neighbours`: How many of the nearest places the encoder reads beside each name, up to 50.
    - `columns`: The table's columns by role, such as `{"name": "Title"}`, where they are not recognised.
    """
    chosen = resolve(model)
    places = read_places(table, columns=columns)
    found = pl.Series(vectors(places, model=chosen, neighbours=neighbours))
    return places.rows.with_columns(embedding=pl.when(places.name.is_not_null()).then(found), flag=places.flag)


def vectors(
    places: Places, rows: Array | None = None, model: ModelChoice = None, *, neighbours: int = NEIGHBOURS
) -> Array:
    """float32 [row, width]; NaN where there is no name. With no `neighbours`, each distinct name is encoded once."""
    require_between("neighbours", neighbours, 0, MOST_NEIGHBOURS)
    encoder = resolve(model).encoder
    rows = np.arange(len(places.name)) if rows is None else np.asarray(rows, np.int64)
    names = places.name.gather(rows)
    named = np.flatnonzero(names.is_not_null())
    keys = rows[named] if neighbours else names.drop_nulls().rank("dense").to_numpy()
    _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True)
    around = Neighbours(places) if neighbours else Neighbours(places, np.zeros(len(places.name), bool))
    distinct = np.empty((len(firsts), encoder.width), np.float32)
    for first in progress(range(0, len(firsts), ROWS_AT_A_TIME), "Embedding"):
        part = slice(first, first + ROWS_AT_A_TIME)
        sentences = pseudo_sentences(around, rows[named[firsts[part]]], neighbours, encoder.speller)
        distinct[part] = encoder.vectors(sentences, "Embedding a part")
    found = np.full((len(rows), encoder.width), np.nan, np.float32)
    found[named] = distinct[copies]
    return found


def pseudo_sentences(around: Neighbours, rows: Array, neighbours: int, speller: Speller) -> list[Pieces]:
    nearest, offsets = around.of(rows, neighbours)
    members = np.column_stack([rows, nearest])
    names = around.places.name.gather(members[members >= 0]).to_list()
    spelled = speller.spell(names)
    ends = np.cumsum((members >= 0).sum(1)).tolist()
    return [
        speller.surroundings(spelled[names[start]], [spelled[name] for name in names[start + 1 : end]], own)
        for start, end, own in zip([0, *ends], ends, offsets, strict=False)
    ]
