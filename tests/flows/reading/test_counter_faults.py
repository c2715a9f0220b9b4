import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from citycast import flows
from tests.flows.made_up import DAY, HOUR, MONDAY, counts

TABLE = counts()
CLEAN = flows.read(TABLE)
time, area, trips = pl.col("time"), pl.col("area"), pl.col("trips")


def with_counts(by_hour):
    at = {MONDAY + hour * HOUR: count for hour, count in by_hour.items()}
    return TABLE.with_columns(trips=pl.when(area == "a").then(time.replace_strict(at, default=trips)).otherwise(trips))


@pytest.mark.parametrize(
    "faults", [{99: 99999}, {9: 65535, 10: 65535, 11: 65535}, {503: 9999}, {99: 999}, {99: 48213}, {5: 2**31 - 1}]
)
def test_error_codes_and_absurd_spikes_are_missing(faults, caplog):
    right = CLEAN.values.copy()
    right[0, 0, list(faults)] = np.nan
    assert_array_equal(flows.read(with_counts(faults)).values, right)
    assert f"{len(faults)} error codes" in caplog.text


@pytest.mark.parametrize(
    "peaks", [{99: 3000, 100: 20000, 101: 900}, {20: 15000, 188: 14000, 356: 16000}, {99: 2500}, {98: 8000, 99: 9999}]
)
def test_real_peaks_stay(peaks):
    assert flows.read(with_counts(peaks)).values[0, 0, list(peaks)].tolist() == list(peaks.values())


@pytest.mark.parametrize("is_wide", [False, True])
@pytest.mark.parametrize("first", [0, 1_234_567_891])
def test_running_totals_become_their_increases(first, is_wide, caplog):
    table = TABLE.with_columns(trips=first + trips.cum_sum().shift(fill_value=0).over("area"))
    found = flows.read(table.pivot("area", index="time") if is_wide else table)
    assert_array_equal(found.values, CLEAN.values[:, :, :-1])
    assert "running totals" in caplog.text


def test_a_registers_reset_is_missing():
    table = TABLE.with_columns(trips=trips.cum_sum().over("area", time < MONDAY + 9 * DAY))
    assert np.isnan(flows.read(table).values).nonzero()[2].tolist() == [9 * 24 - 1] * 3


@pytest.mark.parametrize("is_open", [time.dt.weekday() < 6, time.dt.hour().is_between(7, 18)], ids=["days", "hours"])
def test_times_that_never_have_a_count_are_forecast_as_zero(is_open, caplog):
    table = counts({"a": 400, "b": 900}, days=15).filter(is_open | (area == "b"))
    found = flows.forecast(table, "7d", model="historical-rate")
    assert found.select(((pl.col("mean") > 0) == (is_open | (area == "b"))).all()).item()
    assert "1 of the areas never have a count" in caplog.text
