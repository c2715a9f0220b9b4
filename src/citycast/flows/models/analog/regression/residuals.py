"""The second regression: how far the latest residuals, of a series and of others, predict its next errors."""

import numpy as np
import torch
from torch.nn import functional

from citycast.arrays import Array
from citycast.flows.models.analog.regression.ridge import dot, inner, inverse_gram, solve

SPANS = 4
LAST_STEP, LAST_THREE, LAST_TWELVE, LAST_DAYS = range(SPANS)
SOURCES = 4
OWN, CITY, PEERS, SIBLING = range(SOURCES)
TERMS = np.array(
    [(OWN, span) for span in range(SPANS)]
    + [(CITY, span) for span in (LAST_STEP, LAST_THREE, LAST_TWELVE)]
    + [(whose, span) for whose in (PEERS, SIBLING) for span in (LAST_STEP, LAST_THREE)]
)
EXACT_LAGS = 12
"""Further ahead, steps share the regression of the nearest doubling."""


def lags_of(ahead: Array) -> Array:
    doublings = np.log2((ahead + 1) / EXACT_LAGS).round()
    return np.where(ahead < EXACT_LAGS, ahead + 1, EXACT_LAGS * 2**doublings).astype(np.int64)


@inner
def measure(roots: Array, seasonal: Array, day: int, residuals: Array) -> None:
    """Fills span x step with the relative error over each span up to each step, drawn towards zero in quiet hours."""
    steps = len(seasonal)
    errors, sizes = np.zeros(steps + 1), np.zeros(steps + 1)
    for t in range(steps):
        errors[t + 1] = errors[t] + (roots[t] - seasonal[t]) * seasonal[t]
        sizes[t + 1] = sizes[t] + seasonal[t] * seasonal[t]
    quiet = 0.3 * sizes[steps] / steps + 0.3
    for k, wanted in enumerate((1, 3, 12, 3 * day)):
        span = min(wanted, steps)
        for t in range(span):
            residuals[k, t] = errors[t + 1] / (sizes[t + 1] + quiet)
        out, error, size = residuals[k, span:], errors[span + 1 :], sizes[span + 1 :]
        for t in range(len(out)):
            out[t] = np.float32(error[t] - errors[t + 1]) / np.float32(size[t] - sizes[t + 1] + quiet)


def of_peers(errors: Array, residuals: Array, features: int) -> Array:
    """The short residuals of the other series, weighted by how closely their errors have moved with each one's own."""
    # PyTorch multiplies on the cores it was given, where NumPy would take them all.
    with torch.autocast("cpu", enabled=False):
        directions = functional.normalize(torch.from_numpy(errors))
        closeness = (directions @ directions.T).fill_diagonal_(0).clamp_(min=0).pow_(3)
        closeness[:, -features:] = 0
        short = torch.from_numpy(residuals)[:, : LAST_THREE + 1]
        return (functional.normalize(closeness, p=1) @ short.flatten(1)).view(short.shape).numpy()


@inner
def terms_of(series: int, residuals: Array, peers: Array, features: int) -> Array:
    """`TERMS` x step. An area's sibling is its next feature."""
    feature = series % features
    rows = (series, len(residuals) - features + feature, series, series - feature + (feature + 1) % features)
    terms = np.zeros((len(TERMS), residuals.shape[2]), np.float32)
    for k in range(len(TERMS)):
        whose, span = TERMS[k]
        if whose != SIBLING or features > 1:
            source = (peers if whose == PEERS else residuals)[rows[whose], span]
            for t in range(len(source)):
                terms[k, t] = source[t]
    return terms


@inner
def predict_errors(terms: Array, seasonal: Array, errors: Array, lags: Array) -> tuple[Array, Array]:
    """For each lag: the terms' weights, and the share of the errors that they explain.

    An error is taken as the seasonal root times a weighted sum of the terms `lag` steps before it. All lags share one
    Gram matrix, which costs a tenth of the exact ones and forecasts as well.
    """
    samples = np.count_nonzero(seasonal)
    inverse, size = inverse_gram(terms, samples, 1e-4), dot(seasonal, seasonal) / samples
    target = np.empty_like(errors)
    for t in range(len(errors)):
        target[t] = errors[t] * seasonal[t] / np.float32(size)
    total = dot(errors, errors) / size + 1e-6
    weights, shares = np.empty((len(lags), len(terms)), np.float32), np.empty(len(lags))
    for h in range(len(lags)):
        if h and lags[h] == lags[h - 1]:
            shares[h] = shares[h - 1]
            for k in range(len(terms)):
                weights[h, k] = weights[h - 1, k]
        else:
            shares[h] = min(max(solve(inverse, terms, target[lags[h] :], weights[h]), 0) / total, 1)
    return weights, shares
