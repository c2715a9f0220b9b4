"""`places.classify`: fill in the missing types, with SpaBERT's nine classes or with the table's own categories."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.messages import counted, log
from citycast.places.classification.categories import own_probabilities
from citycast.places.classification.spabert import label_probabilities
from citycast.places.encoder.embedding import vectors
from citycast.places.encoder.model import Model, ModelChoice, resolve
from citycast.places.reading.places import Places, read_places
from citycast.tables.sources import Source

MOST_CATEGORIES = 1000
FEW_LABELS = 200
"""With fewer, a class of the model that no label shows may well be among the places."""
NEIGHBOURS = 0


def classify(
    table: Source | Places,
    *,
    model: ModelChoice = None,
    neighbours: int = NEIGHBOURS,
    columns: Mapping[str, str] | None = None,
) -> pl.DataFrame:
    """Fill in the missing types of places.

    Returns the same rows in the same order, with `type` filled in, its `probability`, and a `flag` on rows that lack a
    name or a position. A given type stays as it is, and has no probability. A row without a name gets no type.

    Where some rows have a type, the others get one of those. Where none has, or all that have use the model's own
    classes and are too few to learn from, they get the model's classes; a place that is none of them, such as a shoe
    shop, then has a low probability.

    - `table`: A file or table of places, with names and, where known, positions and types.
    - `model`: `"spabert"` (the default), a saved folder, a backbone or a `Model`.
    - `neighbours`: How many of the nearest places the encoder reads beside each name, up to 50.
    - `columns`: The table's columns by role, such as `{"type": "Category"}`, where they are not recognised.
    """
    chosen = resolve(model)
    places = read_places(table, columns=columns, copies_rows=True)
    wanted = np.flatnonzero(places.type.is_null() & places.name.is_not_null())
    categories, shares = probabilities(places, wanted, chosen, neighbours)
    filled = places.type.clone().scatter(wanted, pl.Series(categories, dtype=pl.String).gather(shares.argmax(1)))
    probability = np.full(len(places), np.nan)
    probability[wanted] = shares.max(1).round(4)
    log.info("Filled in the type of %s", counted(len(wanted), "place"))
    if places.columns.get("type") == "type" and not places.rows["type"].dtype.is_nested():
        filled = places.rows["type"].cast(pl.String).zip_with(places.type.is_not_null(), filled)
    return places.rows.with_columns(type=filled, probability=pl.Series(probability).fill_nan(None), flag=places.flag)


def probabilities(places: Places, wanted: Array, model: Model, neighbours: int) -> tuple[list[str], Array]:
    """The categories, and [wanted row, category]."""
    classes = sorted(set(model.settings.get("classes", ())) - {None})
    known = np.flatnonzero(places.type.is_not_null() & places.name.is_not_null())
    categories = places.type.gather(known).unique().sort().to_list()
    if len(categories) > MOST_CATEGORIES:
        raise InputError(
            f"{places.columns['type']} has {len(categories):,} categories; give at most {MOST_CATEGORIES:,}, or name "
            "another column with --column type=NAME."
        )
    if not categories and not classes:
        raise InputError("The model has no classes, and no row has a type; label some rows, or give the model spabert.")
    if len(categories) == 1 and categories[0] not in classes:
        raise InputError(f"Every labelled row is {categories[0]!r}; label some of another category too, or none.")
    if not len(wanted):
        return categories or classes, np.zeros((0, len(categories or classes)))
    if categories:
        categories = classes if set(categories) <= set(classes) and len(known) < FEW_LABELS else categories
        return categories, own_probabilities(places, known, wanted, categories, model, neighbours)
    of_labels = label_probabilities(model, vectors(places, wanted, model, neighbours=neighbours))
    return classes, of_labels @ (np.array(model.settings["classes"], object)[:, None] == np.array(classes, object))
