import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from citycast.flows.models.analog.calendar import Calendar
from citycast.flows.models.analog.inputs import city_total
from citycast.flows.models.analog.regression import features, residuals, ridge, seasonal
from citycast.flows.models.analog.regression.residuals import CITY, OWN, PEERS, SIBLING, SOURCES

SEEDS = st.integers(0, 1000)
DAYS, DAY = 28, 24


@given(SEEDS, st.integers(1, 6))
def test_ridge_equals_numpys_solution(seed, count):
    generator = np.random.default_rng(seed)
    terms, target = generator.normal(size=(count, 30)).astype("f4"), generator.normal(size=30).astype("f4")
    gram = terms @ terms.T
    gram += np.diag(gram.diagonal() * (ridge.RIDGE + ridge.RIDGE_STEPS / 31) + 0.5)
    weights = np.empty(count)
    explained = ridge.solve(ridge.inverse_gram(terms, 30, 0.5), terms, target, weights)
    assert weights == pytest.approx(np.linalg.solve(gram, terms @ target), abs=1e-5)
    assert explained == pytest.approx(weights @ terms @ target, abs=1e-4)


@given(SEEDS, st.integers(3, 16))
def test_means_equal_weighted_means_of_the_other_days(seed, days):
    generator = np.random.default_rng(seed)
    roots, trust = generator.uniform(0.5, 1, (2, days, 2)).astype("f4")
    is_off, day = generator.integers(2, size=days), np.arange(days)
    means = seasonal._means_of_other_days(roots.ravel(), trust.ravel(), 2, is_off).reshape(4, days, 2)

    def mean(weights, prior, pull=0.15):
        return (weights @ (trust * roots) + pull * prior) / (weights @ trust + pull)

    for d in day:
        is_like = (day != d) & (is_off == is_off[d])
        of_kind = mean(is_like, mean(day != d, 0, pull=0))
        like_days_since = (is_like & (day < d))[::-1].cumsum()[::-1] - 1.0
        assert means[seasonal.KIND, d] == pytest.approx(of_kind, rel=1e-4)
        assert means[seasonal.WEEKDAY, d] == pytest.approx(mean(is_like & (day % 7 == d % 7), of_kind), rel=1e-4)
        assert means[seasonal.LATEST, d] == pytest.approx(
            mean(is_like * (day < d) * 0.6**like_days_since, of_kind), 1e-4
        )


@given(SEEDS, st.integers(1, 20))
def test_residuals_equal_plain_slices(seed, steps):
    roots, expected = np.random.default_rng(seed).uniform(0.5, 9, (2, steps))
    found = np.empty((residuals.SPANS, steps))
    residuals.measure(roots, expected, 2, found)
    for (k, span), t in zip(enumerate((1, 3, 12, 6)), (0, steps // 2, steps - 1, steps - 1), strict=True):
        within = slice(max(t + 1 - span, 0), t + 1)
        size = (expected[within] ** 2).sum() + 0.3 * (expected**2).mean() + 0.3
        assert found[k, t] == pytest.approx(((roots - expected) * expected)[within].sum() / size, abs=1e-5)


def regressed(counts, ahead=range(12), calendar=None):
    history = np.concatenate([counts, city_total(counts := np.asarray(counts, "f4"))], dtype="f4")
    found = features.regress(history, 1440 * 20_000, np.array(ahead), calendar or Calendar(60))
    return features.RegressionFeatures(*(part.reshape(*history.shape[:2], *part.shape[1:]) for part in found))


def drawn(log_rates):
    shape = 1.5 + np.sin(np.arange(DAYS * DAY) * 2 * np.pi / DAY)
    return np.random.default_rng(0).poisson(400 * shape * np.exp(log_rates))


def drifts(*shape, lasting):
    """Log rates whose last step is a residual of 0.3."""
    values = np.random.default_rng(1).normal(0, 0.1, (*shape, DAYS * DAY))
    for t in range(1, DAYS * DAY):
        values[..., t] += lasting * values[..., t - 1]
    values[..., -1] = 0.3
    return values


def test_the_seasonal_count_is_the_true_rate():
    found = regressed(drawn(np.zeros((3, 1, 1))), range(DAY))
    assert found.expected[0, 0] == pytest.approx(400 * (1.5 + np.sin(np.arange(DAY) * 2 * np.pi / DAY)), rel=0.05)


def test_a_residual_is_carried_as_far_as_earlier_ones_lasted():
    lasting, fleeting = (regressed(drawn(drifts(6, 1, lasting=share))).hints[:6, 0, :, :SOURCES] for share in (0.8, 0))
    assert lasting[:, 0].sum(-1).mean() > 0.15 > 0.07 > abs(lasting[:, 11].sum(-1).mean())
    assert abs(fleeting[:, 0].sum(-1).mean()) < 0.04


def test_departures_foretell_the_arrivals_that_follow_them():
    leaving = drifts(8, 1, lasting=0)
    hints = regressed(drawn(np.concatenate([leaving, np.roll(leaving, 1, -1)], 1))).hints[:8, 1, 0].mean(0)
    assert hints[SIBLING] > 0.1 > abs(hints[OWN])


def test_a_quiet_area_learns_from_the_one_that_moves_with_it():
    log_rates = drifts(12, 1, lasting=0.9)
    log_rates[2:, :, -1] = 0
    log_rates[1, :, -3:] = 0.6
    log_rates[0] = log_rates[1] - 4
    hints = regressed(drawn(log_rates)).hints[0, 0, 0]
    assert hints[PEERS] > 0.15 > abs(hints[CITY])


def test_yesterdays_crowd_echoes_at_its_own_hour():
    log_rates = np.zeros((2, 1, DAYS * DAY))
    log_rates[0, 0, -DAY + 5] = np.log(3)
    echo = regressed(drawn(log_rates)).hints[0, 0, :, SOURCES]
    assert echo[5] == pytest.approx(np.log(3), abs=0.15)
    assert np.abs(np.delete(echo, 5)).max() < 0.15


@given(SEEDS, st.integers(1, 70), st.sampled_from([1, 6]), st.sampled_from([0.01, 1, 1e8]))
def test_any_history_gives_finite_findings_that_ignore_the_other_steps_asked_for(seed, steps, day, size):
    counts = size * np.random.default_rng(seed).choice([0, 0, 1, 9, np.nan], (3, 2, steps))
    counts[0, 0] = np.nan
    few, many = (regressed(counts, ahead, Calendar(1440 // day)) for ahead in ([2], range(40)))
    assert all(np.isfinite(part).all() for part in many)
    assert not any(part[0, 0].any() for part in many)
    assert few.expected[:, :, 0] == pytest.approx(many.expected[:, :, 2], rel=1e-3, abs=1e-3)
