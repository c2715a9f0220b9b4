"""Learning a table's own categories from the rows that have one.

Four learners score each category: the name's letters, its vector, the tags that the model reads in it, and the types
of the nearest places. Their weights are fitted on names that the learners had not seen, which also calibrates them.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import softmax

from citycast.arrays import Array
from citycast.extras import from_extra
from citycast.places.classification.spabert import label_probabilities
from citycast.places.encoder.calibration import best_blend
from citycast.places.encoder.embedding import vectors
from citycast.places.encoder.model import Model
from citycast.places.encoder.neighbours import Neighbours
from citycast.places.reading.places import Places

FOLDS = 5
MOST_EXAMPLES = 30_000
MOST_SCORES = 3_000_000
"""Examples times categories, which is what fitting costs."""
NEAREST = 10
NEAR_M = (30, 300)
PRIOR_WEIGHTS = np.array([1.5, 1.5, 0.6, 0.3, 0.2, 0])
ROWS_AT_A_TIME = 20_000
BRANCHES_AGAINST_MODEL = 3
"""One labelled place of the very same name outweighs the learners this many times."""


class _Features(NamedTuple):
    letters: Any
    """A sparse matrix of the names' runs of letters."""
    meanings: Array
    tags: Array
    nearby: Array
    """[place, category, reach]: the labelled neighbours."""

    def of_rows(self, rows: Array) -> "_Features":
        return _Features(*(part[rows] for part in self))


class _Learners:
    def __init__(self, known: _Features, truth: Array, tag_prior: Array) -> None:
        letters, meanings, tags, _ = known
        self.count, self.present = tag_prior.shape[1], np.unique(truth)
        svm = from_extra("sklearn.svm", "text").LinearSVC
        self.machines = [
            svm(C=strength, dual=True, tol=0.02, random_state=0).fit(features, truth)
            for features, strength in ((letters, 1.0), (meanings, 0.5))
            if len(self.present) > 1
        ]
        shares = np.bincount(truth, minlength=self.count) + 1
        self.log_shares = np.log(shares / shares.sum())
        # Sharpened, so that the model's doubts do not blur which category a tag stands for.
        of_tags = (tags**2).T @ np.eye(self.count, dtype=np.float32)[truth] + tag_prior + 0.3 * np.exp(self.log_shares)
        self.category_of_tag = of_tags / of_tags.sum(1, keepdims=True)

    def scores(self, places: _Features) -> Array:
        """[place, category, learner]"""
        letters, meanings, tags, nearby = places
        margins = np.full((2, len(tags), self.count), -1.0)
        for margin, machine, features in zip(margins, self.machines, (letters, meanings), strict=False):
            found = machine.decision_function(features)
            margin[:, self.present] = found if found.ndim == 2 else np.column_stack([-found, found])
        lifts = np.log1p(nearby / np.exp(self.log_shares)[:, None] / 2).transpose(2, 0, 1)
        by_tags = np.log(tags @ self.category_of_tag + 1e-4)
        return np.stack([*margins, by_tags, *lifts, np.broadcast_to(self.log_shares, by_tags.shape)], -1)


def own_probabilities(
    places: Places, known: Array, wanted: Array, categories: Sequence[str], model: Model, neighbours: int
) -> Array:
    """[wanted row, category], learned from the rows `known`."""
    types = places.type.replace_strict(categories, range(len(categories)), default=-1).to_numpy()
    around = Neighbours(places, np.isin(np.arange(len(places)), known))
    examples = _examples(places, known, len(categories))
    letters = from_extra("sklearn.feature_extraction.text", "text").TfidfVectorizer(
        analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, dtype=np.float32, max_features=300_000
    )
    letters.fit(places.name.gather(examples))
    found = vectors(places, examples, model, neighbours=neighbours)
    centre = found.mean(0)

    def described(rows: Array, own: Array) -> _Features:
        tags = label_probabilities(model, own) if model.part("typing") else np.ones((len(rows), 1), np.float32)
        meanings = (own - centre) / (np.linalg.norm(own - centre, axis=1, keepdims=True) + 1e-9)
        return _Features(
            letters.transform(places.name.gather(rows)),
            meanings,
            tags,
            _nearby(around, rows, types, len(categories)),
        )

    features, truth = described(examples, found), types[examples]
    tag_prior = 2.0 * (np.array(model.settings.get("classes") or [None])[:, None] == np.array(categories, object))

    def learners(chosen: Array) -> _Learners:
        return _Learners(features.of_rows(chosen), truth[chosen], tag_prior)

    folds = np.unique(around.name_ids[examples], return_inverse=True)[1] % FOLDS
    unseen = np.zeros((len(examples), len(categories), len(PRIOR_WEIGHTS)))
    for fold in (fold for fold in np.unique(folds) if (folds != fold).any()):
        unseen[folds == fold] = learners(folds != fold).scores(features.of_rows(folds == fold))
    weights, final = best_blend(unseen, truth, PRIOR_WEIGHTS), learners(folds >= 0)

    shape = around.name_ids.max() + 1, len(categories)
    by_name = sparse.csr_array((np.ones(len(known)), (around.name_ids[known], types[known])), shape)
    own = vectors(places, wanted, model, neighbours=neighbours)
    probabilities = np.empty((len(wanted), len(categories)), np.float32)
    for first in range(0, len(wanted), step := min(ROWS_AT_A_TIME, MOST_SCORES // len(categories))):
        rows, part = wanted[first : first + step], slice(first, first + step)
        votes = softmax(final.scores(described(rows, own[part])) @ weights, 1)
        votes += BRANCHES_AGAINST_MODEL * by_name[around.name_ids[rows]].toarray()
        probabilities[part] = votes / votes.sum(1, keepdims=True)
    return probabilities


def _examples(places: Places, known: Array, categories: int) -> Array:
    """A row for each distinct name and type, whatever the rows' order. Past the limit, common types thin most."""
    rows = pl.DataFrame({"name": places.name.str.to_lowercase(), "type": places.type, "x": places.x, "y": places.y})
    rows = rows[known].with_columns(row=known).sort("name", "type", "x", "y")
    rows = rows.unique(["name", "type"], keep="first", maintain_order=True).sample(fraction=1, shuffle=True, seed=0)
    most = min(MOST_EXAMPLES, MOST_SCORES // categories)
    place_in_type = pl.int_range(pl.len()).over("type") / pl.len().over("type") ** 0.8
    return np.asarray(rows.sort(place_in_type, maintain_order=True)["row"].head(most).to_numpy())


def _nearby(around: Neighbours, rows: Array, types: Array, categories: int) -> Array:
    nearest, offsets = around.of(rows, NEAREST)
    weights = 1 / (1 + (np.linalg.norm(offsets, axis=-1)[..., None] / NEAR_M) ** 2)
    found = np.zeros((len(rows), categories, len(NEAR_M)))
    place, rank = np.nonzero(nearest >= 0)
    np.add.at(found, (place, types[nearest[place, rank]]), weights[place, rank])
    return found
