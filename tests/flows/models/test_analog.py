from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from citycast import flows
from citycast.flows.models.analog import inputs, model, tuning
from citycast.flows.models.analog.calendar import Calendar
from tests.flows.made_up import DAY, MONDAY, counts, rate

LEVELS = {str(area): 2**area / 8 for area in range(12)}
TABLE = counts(LEVELS, days=28)


@given(st.integers(0, 1000), st.integers(1, 90))
def test_windows_equal_plain_slices(seed, steps):
    series = np.random.default_rng(seed).choice([0, 1, 4, 9, np.nan], steps).astype(np.float32)
    day, ahead, days = 6, np.array([0, 5, 8]), 4
    found = inputs.Inputs(*inputs.read(series[None, None], 0, ahead, Calendar(240), days))

    def seen(first, stop):
        window = series[max(steps + first, 0) : max(steps + stop, 0)]
        return window[~np.isnan(window)]

    def check(value, window):
        if len(window):
            assert value * found.level[0, 0] == pytest.approx(window.mean(), rel=1e-5, abs=1e-6)

    for w, (far, near) in enumerate(inputs.RECENT_STEPS):
        assert found.recent_seen[0, 0, w] == len(seen(-far, -near))
        check(found.recent[0, 0, w], seen(-far, -near))
        for d in np.flatnonzero(found.before_seen[0, 0, w]):
            check(found.before[0, 0, w, d], seen(-far - (d + 1) * day, -near - (d + 1) * day))
    for h, d in np.ndindex(len(ahead), days):
        at = ahead[h] % day - (d + 1) * day
        assert found.after_seen[0, 0, h, d] == len(seen(at, at + 1))
        for a, (first, stop) in enumerate(inputs.AROUND):
            check(found.after[0, 0, a, h, d], seen(at + first, at + stop))


def test_the_citys_total_makes_up_for_missing_areas():
    values = np.array([[[10, 10, np.nan]], [[30, 30, 60]], [[20, np.nan, np.nan]]], np.float32)
    assert inputs.city_total(values)[0, 0] == pytest.approx([60, 40 * 70 / 50, 60 * 70 / 40])


@pytest.fixture(scope="module")
def week():
    out = flows.forecast(TABLE, "7d")
    expected = out["area"].replace_strict(LEVELS).to_numpy() * rate(out["time"])
    return out.with_columns(expected=expected, drawn=np.random.default_rng(1).poisson(expected))


def test_means_add_up_to_the_true_total_for_quiet_and_busy_areas(week):
    for part in (week.filter(pl.col("area").is_in(["0", "1", "2", "3"])), week):
        assert part["mean"].sum() == pytest.approx(part["expected"].sum(), rel=0.08)


def test_the_chance_of_an_event_is_close_to_the_true_one(week):
    assert np.abs(week["p_any"].to_numpy() + np.expm1(-week["expected"].to_numpy())).mean() < 0.03


def test_the_interval_holds_most_counts(week):
    assert 0.75 < week.filter(pl.col("q50") >= 5).select(pl.col("drawn").is_between("q10", "q90").mean()).item() < 0.95


@pytest.mark.parametrize(("every", "days"), [("5m", 3), ("1h", 28), ("1d", 5), ("1d", 400)])
def test_each_steady_area_keeps_its_own_level(every, days):
    levels = {"none": 0, "two": 2, "fifty": 50, "huge": 250_000}
    table = counts(levels, days=days, every=every, start=MONDAY + 2 * DAY).with_columns(
        trips=pl.col("area").replace_strict(levels)
    )
    out = flows.forecast(table)
    assert out["q50"].to_list() == pytest.approx(out["area"].replace_strict(levels).to_list(), rel=0.1)


def test_estimates_are_not_rounded():
    out = flows.forecast(TABLE.with_columns(pl.col("trips") / 1000).filter(area="11"), 24)
    assert out["q50"].sum() == pytest.approx(0.256 * rate(out["time"]).sum(), rel=0.25)


def test_a_public_holiday_is_forecast_like_a_day_off():
    before_unity_day = counts({"a": 500}, days=28, start=datetime(2024, 10, 3) - 28 * DAY)
    german, french = (flows.forecast(before_unity_day, 9, country=country)["mean"][-1] for country in ("DE", "FR"))
    assert german < 0.7 * french


def test_a_surprise_in_the_other_areas_carries_over_to_one_that_reports_late():
    now = MONDAY + 23 * DAY + DAY / 2
    table = counts(dict.fromkeys("abcdefgh", 100) | {"quiet": 3}, days=24).filter(pl.col("time") < now)
    is_late = pl.col("time") >= now - DAY / 4
    table = table.with_columns(pl.when(~is_late | (pl.col("area") != "quiet")).then("trips"))
    storm = table.with_columns(trips=pl.when(is_late).then(pl.col("trips") // 2).otherwise("trips"))
    usual, lowered = (flows.forecast(rows, 1).filter(area="quiet")["mean"].item() for rows in (table, storm))
    assert lowered < 0.8 * usual


def test_the_third_day_of_a_fair_is_expected_to_be_busy():
    now = MONDAY + 24 * DAY + DAY / 2
    table = counts(dict.fromkeys("abcdefgh", 100), days=25).filter(pl.col("time") < now)
    is_fair = (pl.col("area") == "a") & (pl.col("time") > now - 2.2 * DAY) & pl.col("time").dt.hour().is_between(10, 16)
    fair = table.with_columns(trips=pl.col("trips") + 300 * is_fair)
    usual, raised = (flows.forecast(rows, 5).filter(area="a")["q50"].mean() for rows in (table, fair))
    assert raised > usual + 150


def test_a_friday_weekend_is_seen_as_a_weekend():
    friday = np.array([(date(2024, 9, 6) - date(1970, 1, 1)).days * 1440])
    turned, usual = Calendar(60, country="EG"), Calendar(60)
    ages = np.array([[1]])
    assert (turned.describe(friday, ages)[0] == usual.describe(friday + 1440, ages)[0]).all()


def test_a_sunday_worked_for_a_holiday_is_forecast_as_a_workday():
    table = counts({"a": 300}, days=27)
    worked, usual = (flows.forecast(table, 24, country=country)["mean"].to_numpy() for country in ("CN", "DE"))
    monday, sunday = (table["trips"].to_numpy()[24 * day :][:24] for day in (0, 6))
    assert abs(worked - monday).sum() < abs(worked - sunday).sum() / 3
    assert abs(usual - sunday).sum() < abs(usual - monday).sum() / 3


def test_row_order_and_chunks_of_steps_change_nothing(monkeypatch):
    whole = flows.forecast(TABLE, 30)
    monkeypatch.setattr(model, "STEPS_AT_A_TIME", 7)
    again = flows.forecast(TABLE.sample(fraction=1, shuffle=True, seed=0), 30)
    assert again["mean"].to_numpy() == pytest.approx(whole["mean"].to_numpy(), rel=1e-4)
    monkeypatch.setattr(model, "SERIES_AT_A_TIME", 5)
    assert flows.forecast(TABLE, 30)["mean"].to_numpy() == pytest.approx(whole["mean"].to_numpy(), rel=0.1, abs=0.05)


@pytest.fixture
def brief_tuning(monkeypatch):
    monkeypatch.setattr(tuning, "MOST_STEPS", 25)
    monkeypatch.setattr(tuning, "VALIDATION_EXAMPLES", 16)


def test_tuning_that_helps_is_kept_and_leaves_the_shipped_weights_alone(brief_tuning, tmp_path):
    # A wave of 7 hours never lines up with a past day, so the shipped weights know nothing like it.
    table = counts(dict.fromkeys("ab", 1), days=6).with_columns(trips=50 + 40 * (pl.int_range(pl.len()) % 7 < 3))
    before = flows.forecast(table)
    tuned = flows.fit(table)
    tuned.save(tmp_path)
    assert flows.load(tmp_path).is_tuned
    assert flows.forecast(table, model=tmp_path).equals(flows.forecast(table, model=tuned))
    assert not flows.forecast(table, model=tuned).equals(before)
    assert flows.forecast(table).equals(before)


@pytest.mark.parametrize("days", [1, 6])
def test_tuning_that_does_not_help_is_dropped(brief_tuning, monkeypatch, caplog, days):
    monkeypatch.setattr(tuning, "LEARNING_RATE", 1.0)
    table = counts(days=days)
    assert flows.forecast(table, model=flows.fit(table)).equals(flows.forecast(table))
    assert "stay as they were" in caplog.text


def test_the_shipped_weights_are_small():
    assert sum(file.stat().st_size for file in model.SHIPPED.iterdir()) < 10e6
