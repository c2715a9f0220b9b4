"""What the network is told of both regressions. Traits are scaled to lie about within -2 and 2."""

from typing import NamedTuple, Self

import numpy as np

from citycast.arrays import Array
from citycast.flows.models.analog.calendar import Calendar
from citycast.flows.models.analog.regression import residuals, seasonal
from citycast.flows.models.analog.regression.residuals import LAST_THREE, LAST_TWELVE, SOURCES, SPANS
from citycast.flows.models.analog.regression.ridge import dot, inner, kernel
from citycast.flows.models.analog.regression.seasonal import ROOT_OFFSET, SMOOTHED, SeasonalFit, fit_seasonal

PROPORTIONAL_ECHOES, ADDED_ECHOES = 4, 3
ECHOES = PROPORTIONAL_ECHOES + ADDED_ECHOES
HINTS = SOURCES + ECHOES
STEP_TRAITS = 6
HAS_SEASONAL, NOISE, WEEKDAY_PULL, LATEST_PULL, EXPLAINED, PERSISTENCE = range(STEP_TRAITS)
# The seasonal fit's traits begin with its terms' weights.
SAMPLES, GAIN_OF_TERMS, DEVIATION, RELATIVE_DEVIATION, SEASONAL_TRAITS = range(seasonal.TERMS, seasonal.TERMS + 5)
# Yesterday's traits begin with the errors' correlations with those a day earlier, over four spans.
LAST_THREE_A_DAY_AGO, LAST_TWELVE_A_DAY_AGO, YESTERDAY_TRAITS = range(4, 7)
# Where each group of a series' traits begins.
OF_SEASONAL = 0
OF_RESIDUALS = OF_SEASONAL + SEASONAL_TRAITS
OF_YESTERDAY = OF_RESIDUALS + 2 * len(residuals.TERMS)
TRAITS = OF_YESTERDAY + YESTERDAY_TRAITS


class RegressionFeatures(NamedTuple):
    """Axes: series, then those named. All is zero for a series that has no two days to compare."""

    expected: Array
    """step ahead: the seasonal count."""
    hints: Array
    """step ahead, hint: log ratios to that count. First what each source's residuals predict, then the echoes."""
    step_traits: Array
    """step ahead, trait"""
    traits: Array

    def of_steps(self, steps: slice) -> Self:
        return self._replace(
            expected=self.expected[:, steps], hints=self.hints[:, steps], step_traits=self.step_traits[:, steps]
        )


def regress(history: Array, origin: int, ahead: Array, calendar: Calendar) -> RegressionFeatures:
    """`history` is area x feature x step, ends at the moment `origin`, and has the city's total as its last area."""
    areas, features, steps = history.shape
    series, day = areas * features, calendar.steps_a_day
    shapes = ((len(ahead),), (len(ahead), HINTS), (len(ahead), STEP_TRAITS), (TRAITS,))
    found = RegressionFeatures(*(np.zeros((series, *shape), np.float32) for shape in shapes))
    if steps <= day:
        return found

    first_day, first = divmod(origin // calendar.step_minutes - steps, day)
    last_day = first_day + (first + steps + int(ahead.max())) // day
    is_off = calendar.days_off(first_day, last_day).astype(np.int64)
    roots, errors, measured = _fit_seasonal(history.reshape(series, steps), features, first, day, is_off, ahead, found)
    peers = residuals.of_peers(errors, measured, features)
    _fit_residuals(roots, errors, measured, peers, features, residuals.lags_of(ahead), found)
    return found


@kernel
def _fit_seasonal(
    history: Array, features: int, first: int, day: int, is_off: Array, ahead: Array, found: RegressionFeatures
) -> tuple[Array, Array, Array]:
    """For each series over its history: the seasonal roots (zero where nothing is compared), errors and residuals."""
    series, steps = history.shape
    roots, errors = np.empty((series, steps), np.float32), np.empty((series, steps), np.float32)
    measured = np.empty((series, SPANS, steps), np.float32)
    of_city = np.empty((features, 2, len(is_off) * day), np.float32)
    # Backwards, so that the city comes first.
    for s in range(series - 1, -1, -1):
        fitted = fit_seasonal(history[s], first, day, is_off, of_city[s % features], s >= series - features)
        expected, compared, own_errors = fitted.expected[first:], fitted.compared[first:], fitted.errors[first:]
        for t in range(steps):
            roots[s, t], errors[s, t] = max(expected[t], np.float32(0)) * compared[t], own_errors[t]
        residuals.measure(fitted.roots[first:], roots[s], day, measured[s])
        samples = dot(compared, compared)
        if samples:
            size = np.sqrt(dot(roots[s], roots[s]) / samples) + 0.01
            _describe_seasonal(fitted, samples, size, found.traits[s, OF_SEASONAL:])
            _describe_yesterday(fitted, first + steps, day, measured[s], found.traits[s, OF_YESTERDAY:])
            _describe_steps(fitted, first + steps, day, ahead, found.expected[s], found.step_traits[s])
            for h in range(len(ahead)):
                if found.step_traits[s, h, HAS_SEASONAL]:
                    echoes, floor = found.hints[s, h, SOURCES:], 0.02 * size**2 + 0.5
                    _echo(fitted, first + steps, day, ahead[h], found.expected[s, h], floor, echoes)
    return roots, errors, measured


@kernel
def _fit_residuals(
    roots: Array, errors: Array, measured: Array, peers: Array, features: int, lags: Array, found: RegressionFeatures
) -> None:
    for s in range(len(roots)):
        samples = np.count_nonzero(roots[s])
        if samples:
            terms = residuals.terms_of(s, measured, peers, features)
            weights, shares = residuals.predict_errors(terms, roots[s], errors[s], lags)
            for k in range(len(terms)):
                now, typical = terms[k, -1], np.sqrt(dot(terms[k], terms[k]) / samples) + 1e-3
                found.traits[s, OF_RESIDUALS + 2 * k] = _visible(now)
                found.traits[s, OF_RESIDUALS + 2 * k + 1] = np.arcsinh(now / typical) / 2
                for h in range(len(lags)):
                    # A count changes by twice the share that its root does.
                    found.hints[s, h, residuals.TERMS[k, 0]] += 2 * weights[h, k] * now
                    found.step_traits[s, h, PERSISTENCE] += weights[h, k]
            for h in range(len(lags)):
                found.step_traits[s, h, EXPLAINED] = 2 * np.sqrt(shares[h])


@inner
def _describe_seasonal(fitted: SeasonalFit, samples: float, size: float, traits: Array) -> None:
    for k in range(seasonal.TERMS):
        traits[k] = 3 * fitted.weights[k]
    traits[SAMPLES] = np.log(samples) / 5
    traits[GAIN_OF_TERMS] = 4 * np.log(fitted.plain_deviation / fitted.deviation)
    traits[DEVIATION] = np.log(2 * fitted.deviation)  # zero for pure Poisson noise
    traits[RELATIVE_DEVIATION] = np.log(fitted.deviation / size) / 2 + 1


@inner
def _describe_yesterday(fitted: SeasonalFit, stop: int, day: int, measured: Array, traits: Array) -> None:
    """How errors have repeated those of the day before, over ever shorter spans; and the residuals a day ago."""
    steps = measured.shape[1]
    for k, span in enumerate((steps, 3 * day, day, day // 4 + 1)):
        first = max(stop - span, day)
        now, then = fitted.errors[first:stop], fitted.errors[first - day : stop - day]
        traits[k] = 2 * dot(now, then) / (np.sqrt(dot(now, now) * dot(then, then)) + 3 * fitted.deviation**2)
    traits[LAST_THREE_A_DAY_AGO] = _visible(measured[LAST_THREE, -1 - day])
    traits[LAST_TWELVE_A_DAY_AGO] = _visible(measured[LAST_TWELVE, -1 - day])


@inner
def _describe_steps(fitted: SeasonalFit, stop: int, day: int, ahead: Array, counts: Array, traits: Array) -> None:
    noise, seen = np.zeros(day, np.float32), np.zeros(day, np.float32)
    for midnight in range(0, stop, day):
        errors, compared = fitted.errors[midnight:], fitted.compared[midnight:]
        for t in range(day):
            noise[t] += abs(errors[t])
            seen[t] += compared[t]
    for h in range(len(ahead)):
        t = stop + ahead[h]
        if fitted.support[t] > 0:
            root = max(fitted.expected[t], np.sqrt(ROOT_OFFSET))
            typical = (noise[t % day] + fitted.deviation) / (seen[t % day] + 1)
            counts[h] = root**2 - ROOT_OFFSET
            traits[h, HAS_SEASONAL] = 1
            traits[h, NOISE] = np.log(typical / root) / 2 + 1
            traits[h, WEEKDAY_PULL] = np.tanh(fitted.terms[SMOOTHED, t] / (2 * typical))
            traits[h, LATEST_PULL] = np.tanh(fitted.terms[SMOOTHED + 1, t] / (2 * typical))


@inner
def _echo(fitted: SeasonalFit, stop: int, day: int, ahead: int, count: float, floor: float, echoes: Array) -> None:
    """What the seasonal `count` would change by if an earlier excess came again, as a fair's does on its second day."""
    latest, wide = stop + ahead % day - day, min(day // 12, 2)
    # In proportion: that of this time on the latest day; and around it then, a day earlier, and a week ago.
    for k, (t, reach) in enumerate(((latest, 0), (latest, wide), (latest - day, wide), (stop + ahead - 7 * day, wide))):
        excess, then = _excess(fitted, t - reach, t + reach + 1)
        echoes[k] = np.log1p(excess / (then + floor))
    # As so many more: that of this time on the latest day, of the last step, and of the last three.
    for k, (first, end) in enumerate(((latest, latest + 1), (stop - 1, stop), (stop - 3, stop))):
        excess, _ = _excess(fitted, first, end)
        echoes[PROPORTIONAL_ECHOES + k] = np.log(max(1 + excess / (count + floor), 0.1))


@inner
def _excess(fitted: SeasonalFit, first: int, stop: int) -> tuple[float, float]:
    """By how much the counts of these steps passed the seasonal count, and that count, as means."""
    excess, total, seen = 0.0, 0.0, 1e-6
    for t in range(max(first, 0), min(stop, len(fitted.roots))):
        then = max(fitted.expected[t] ** 2, ROOT_OFFSET)
        excess += fitted.compared[t] * (fitted.roots[t] ** 2 - then)
        total += fitted.compared[t] * then
        seen += fitted.compared[t]
    return excess / seen, total / seen


@inner
def _visible(residual: float) -> float:
    return float(np.arcsinh(15 * residual) / 2)
