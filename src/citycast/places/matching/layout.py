"""Places a map's labels on the ground, by the one turn, scale and shift that most of their namesakes agree on."""

import numpy as np
import polars as pl
from scipy.special import pdtrc

from citycast.arrays import Array
from citycast.messages import counted, log
from citycast.places.matching.features import PRIOR_GAP_M
from citycast.places.matching.pool import usable_rows
from citycast.places.matching.tokens import squeezed, words_of
from citycast.places.reading.places import Places
from citycast.space.distance import EARTH_RADIUS_M

MAX_NAMESAKES, MAX_PAIRS, TRIALS = 50, 2000, 1500
TOLERANCE = 0.04
"""How far a label may lie from its place, as a share of the sheet's width."""
SIGNIFICANCE = 0.05


def common_positions(left: Places, right: Places) -> Array | None:
    """[place, 3] for both tables' usable rows; None if no layout is shared.

    The unit is a metre, or larger where labels lie farther from their places than two sources' points usually do.
    """
    is_left_sheet = right.geographic or (not left.geographic and len(left) <= len(right))
    sheet, ground = (left, right) if is_left_sheet else (right, left)
    labels, places = _plane(sheet), _plane(ground)
    label, place, weights = _namesakes(sheet, ground)
    if len(np.unique(label)) < 3:
        return None
    width = max(np.ptp(np.quantile(axis, [0.02, 0.98])) for axis in (labels.real, labels.imag))
    fits = [_best_fit(drawn[label], places[place], label, weights, width) for drawn in (labels, labels.conj())]
    is_mirrored = fits[1].sum() > fits[0].sum()
    agree, labels = fits[int(is_mirrored)], labels.conj() if is_mirrored else labels
    if not agree.any():
        return None
    placed = np.polyval(np.polyfit(labels[label[agree]], places[place[agree]], 1), labels)
    # Mercator's plane is stretched by the secant of the latitude.
    shrink = 1 / np.cosh(placed.imag.mean() / EARTH_RADIUS_M) if ground.geographic else 1.0
    gap = shrink * np.median(np.abs(placed[label[agree]] - places[place[agree]]))
    log.info("Laid the map over the places by %s, typically %.0f m off", counted(int(agree.sum()), "name"), gap)
    at = np.concatenate([placed, places] if is_left_sheet else [places, placed]) * shrink / max(gap / PRIOR_GAP_M, 1)
    return np.column_stack([at.real, at.imag, np.zeros(len(at))])


def _plane(table: Places) -> Array:
    """Complex positions. Mercator's projection keeps shapes, so that any sheet is a scaled copy of a part of it."""
    x, y = (axis[usable_rows(table)] for axis in (table.x, table.y))
    if not table.geographic:
        return np.asarray(x + 1j * y)
    middle = np.angle(np.exp(1j * np.radians(x)).mean())
    east = np.angle(np.exp(1j * (np.radians(x) - middle)))
    return np.asarray(EARTH_RADIUS_M * (east + 1j * np.arcsinh(np.tan(np.radians(np.clip(y, -89, 89))))))


def _namesakes(sheet: Places, ground: Places) -> tuple[Array, Array, Array]:
    """Labels and places of one name, those with fewest namesakes first, and how likely each pair is to be tried."""
    sides = []
    for table in (sheet, ground):
        names = table.name.gather(usable_rows(table))
        numbered = squeezed(words_of(names), names).to_frame("name").with_row_index()
        sides.append(numbered.with_columns(count=pl.len().over("name")).filter(pl.col("count") <= MAX_NAMESAKES))
    pairs = sides[0].join(sides[1], on="name").with_columns(weight=1 / (pl.col("count") * pl.col("count_right")))
    pairs = pairs.sort(-pl.col("weight"), pl.col("name").hash(), "index", "index_right").head(MAX_PAIRS)
    return pairs["index"].to_numpy(), pairs["index_right"].to_numpy(), pairs["weight"].to_numpy()


def _best_fit(drawn: Array, real: Array, label: Array, weights: Array, width: float) -> Array:
    """The pairs that agree with the best of many fits to two pairs, one for a label; none if luck explains them."""
    first, second = np.random.default_rng(0).choice(len(drawn), (2, TRIALS), p=weights / weights.sum())
    is_sound = (np.abs(drawn[first] - drawn[second]) > 2 * TOLERANCE * width) & (real[first] != real[second])
    first, second = first[is_sound, None], second[is_sound, None]
    agree = np.zeros(len(drawn), bool)
    if not len(first):
        return agree
    on_sheet = drawn[first] + (real - real[first]) * (drawn[second] - drawn[first]) / (real[second] - real[first])
    best = on_sheet[((np.abs(on_sheet - drawn) < TOLERANCE * width) @ np.sqrt(weights)).argmax()]
    miss = np.abs(best - drawn)
    near = np.argsort(miss)[: (miss < TOLERANCE * width).sum()]
    near = near[np.unique(label[near], return_index=True)[1]]
    near = near[np.unique(real[near], return_index=True)[1]]
    lucky = np.pi * TOLERANCE**2 * (np.abs(best - drawn.mean()) < width).sum()
    trials = 2 * len(np.unique(np.minimum(first, second) * len(drawn) + np.maximum(first, second)))
    agree[near] = len(near) > 2 and trials * pdtrc(len(near) - 3, lucky) < SIGNIFICANCE
    return agree
