"""The first regression: the seasonal count of each step, as the other days tell it.

No step's own day enters its terms, so the errors are like those of a forecast.
"""

from typing import NamedTuple

import numpy as np

from citycast.arrays import Array
from citycast.flows.models.analog.regression.ridge import dot, inner, inverse_gram, solve

ROOT_OFFSET = 0.25
OUTLIER = 3
"""In standard deviations."""
KIND, WEEKDAY, LATEST, SUPPORT = range(4)
"""Means over the other workdays or days off, over those of the same weekday, and over the latest; their weight."""
# The terms are how far the last two means lie from the first: as they are, smoothed, and in the city's total. The last
# term is what smoothing does to the first mean.
RAW, SMOOTHED, OF_CITY, ROUGHNESS = 0, 2, 4, 6
TERMS = 7


class SeasonalFit(NamedTuple):
    """One series, in roots, from the midnight before its history to that after the last step ahead."""

    roots: Array
    compared: Array
    """One where the step was observed, and the same time of another day too."""
    support: Array
    """The weight of the other days at this time of day."""
    expected: Array
    errors: Array
    """With outliers drawn in, and zero where nothing is compared."""
    deviation: float
    plain_deviation: float
    """That from the mean of like days alone."""
    terms: Array
    weights: Array


@inner
def fit_seasonal(counts: Array, first: int, day: int, is_off: Array, of_city: Array, is_city: bool) -> SeasonalFit:
    """`counts` begin `first` steps into the days of `is_off`. The city's total fills `of_city`, for the areas."""
    length = len(is_off) * day
    roots, seen = np.zeros(length, np.float32), np.zeros(length, np.float32)
    past_roots, past_seen = roots[first:], seen[first:]
    for t in range(len(counts)):
        is_seen = not np.isnan(counts[t])
        past_seen[t] = is_seen
        past_roots[t] = np.sqrt((counts[t] if is_seen else np.float32(0)) + np.float32(ROOT_OFFSET))
    means, compared = _robust_means(roots, seen, day, is_off)
    terms = _terms(means, day, of_city, is_city)

    known, weights = np.empty_like(terms), np.empty(TERMS, np.float32)
    for k in range(TERMS):
        for t in range(length):
            known[k, t] = terms[k, t] * compared[t]
    expected = means[KIND]
    errors, plain_deviation = _errors(roots, expected, compared)
    # With only two days all means are the same, and what is left of the terms is rounding.
    negligible = 1e-4 + 1e-6 * dot(roots, roots)
    solve(inverse_gram(known, dot(compared, compared), negligible), known, errors, weights)
    for k in range(TERMS):
        for t in range(length):
            expected[t] += weights[k] * terms[k, t]
    errors, deviation = _errors(roots, expected, compared)
    return SeasonalFit(roots, compared, means[SUPPORT], expected, errors, deviation, plain_deviation, terms, weights)


@inner
def _robust_means(roots: Array, seen: Array, day: int, is_off: Array) -> tuple[Array, Array]:
    """Means that put little trust in odd spells, such as storms and unlisted holidays; and which steps are compared."""
    means = _means_of_other_days(roots, seen, day, is_off)
    compared, nearest, trust = np.empty_like(seen), np.empty_like(seen), np.empty_like(seen)
    for t in range(len(seen)):
        compared[t] = seen[t] * (means[SUPPORT, t] > 0.5)
        # A Friday night is not odd if it is like other Fridays.
        low, high = min(means[KIND, t], means[WEEKDAY, t]), max(means[KIND, t], means[WEEKDAY, t])
        nearest[t] = min(max(roots[t], low), high)
    errors, deviation = _errors(roots, nearest, compared)
    _smooth(errors, day, trust)
    for t in range(len(seen)):
        oddness = trust[t] / np.float32(deviation)
        trust[t] = seen[t] / (np.float32(1) + oddness * oddness)
    return _means_of_other_days(roots, trust, day, is_off), compared


@inner
def _means_of_other_days(roots: Array, trust: Array, day: int, is_off: Array) -> Array:
    """(`KIND`, `WEEKDAY`, `LATEST`, `SUPPORT`) x step. Each mean leans a little on the wider one before it."""
    days = len(is_off)
    roots, trust, means = roots.reshape(days, day), trust.reshape(days, day), np.empty((4, days, day), np.float32)
    # Running totals for: the 2 kinds of day, the 7 weekdays of each, all days, and the latest of each kind.
    weekdays, every, latest = 2, 16, 17
    sums, trusts = np.zeros((latest + 2, day), np.float32), np.zeros((latest + 2, day), np.float32)
    for d in range(days):
        for group in (is_off[d], weekdays + 7 * is_off[d] + d % 7, every):
            for t in range(day):
                sums[group, t] += trust[d, t] * roots[d, t]
                trusts[group, t] += trust[d, t]
    tiny, little, fading = np.float32(1e-6), np.float32(0.15), np.float32(0.6)
    for d in range(days):
        kind, weekday, recent = is_off[d], weekdays + 7 * is_off[d] + d % 7, latest + is_off[d]
        for t in range(day):
            own, weight = trust[d, t] * roots[d, t], trust[d, t]
            means[SUPPORT, d, t] = trusts[every, t] - weight
            mean = (sums[every, t] - own) / (trusts[every, t] - weight + tiny)
            mean = (sums[kind, t] - own + little * mean) / (trusts[kind, t] - weight + little)
            means[KIND, d, t] = mean
            means[WEEKDAY, d, t] = (sums[weekday, t] - own + little * mean) / (trusts[weekday, t] - weight + little)
            means[LATEST, d, t] = (sums[recent, t] + little * mean) / (trusts[recent, t] + little)
        if dot(trust[d], trust[d]):
            for t in range(day):
                sums[recent, t] = fading * sums[recent, t] + trust[d, t] * roots[d, t]
                trusts[recent, t] = fading * trusts[recent, t] + trust[d, t]
    return means.reshape(4, days * day)


@inner
def _terms(means: Array, day: int, of_city: Array, is_city: bool) -> Array:
    mean = means[KIND]
    terms = np.empty((TERMS, len(mean)), np.float32)
    for k in range(2):
        for t in range(len(mean)):
            terms[RAW + k, t] = means[WEEKDAY + k, t] - mean[t]
        _smooth(terms[RAW + k], day, terms[SMOOTHED + k])
        if is_city:
            for t in range(len(mean)):
                of_city[k, t] = terms[RAW + k, t] / (mean[t] + np.float32(0.1))
        for t in range(len(mean)):
            terms[OF_CITY + k, t] = of_city[k, t] * mean[t]
    _smooth(mean, day, terms[ROUGHNESS])
    for t in range(len(mean)):
        terms[ROUGHNESS, t] -= mean[t]
    return terms


@inner
def _smooth(values: Array, day: int, out: Array) -> None:
    """Within each day alone, since the next day's terms have seen this day's counts."""
    left, middle, right, inner = values[:-2], values[1:-1], values[2:], out[1:-1]
    for t in range(len(inner)):
        inner[t] = np.float32(0.3) * (left[t] + right[t]) + np.float32(0.4) * middle[t]
    for t in range(0, len(values), day):
        out[t], out[t + day - 1] = values[t], values[t + day - 1]


@inner
def _errors(roots: Array, expected: Array, compared: Array) -> tuple[Array, float]:
    """The errors with outliers drawn in, and their standard deviation before that."""
    errors = np.empty_like(roots)
    for t in range(len(errors)):
        errors[t] = (roots[t] - expected[t]) * compared[t]
    deviation = np.sqrt(dot(errors, errors) / (dot(compared, compared) + 1)) + 0.01
    most = np.float32(OUTLIER * deviation)
    for t in range(len(errors)):
        errors[t] = min(max(errors[t], -most), most)
    return errors, deviation
