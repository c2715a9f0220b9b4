import subprocess
import sys
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from citycast import InputError, flows
from citycast.flows.models import CATALOGUE
from tests.flows.made_up import DAY, HOUR, MONDAY, counts

WITHOUT_DOWNLOADS = [name for name in CATALOGUE.classes if name != "urbangpt"]
TABLE = counts()
END = MONDAY + 21 * DAY


class Mean:
    """A researcher's model, which has to be fitted and gives only a point."""

    def fit(self, sets, horizon, max_minutes):
        self.level = np.mean([np.nanmean(counts.values) for counts in sets])

    def predict(self, past, horizon):
        return flows.Prediction(np.full((*past.values.shape[:2], horizon), self.level))


@pytest.mark.parametrize("model", WITHOUT_DOWNLOADS)
@pytest.mark.parametrize("steps", [2, 12, 21 * 24])
def test_every_model_gives_ordered_quantiles_from_any_history_with_holes(model, steps):
    table = TABLE.filter(pl.col("time") >= END - steps * HOUR).with_columns(none=0)
    table = table.with_columns(trips=pl.when(pl.int_range(pl.len()) % 5 != 2).then("trips"))
    out = flows.forecast(table, "30h", model=model)
    assert out.columns == ["area", "time", "feature", "mean", "q10", "q50", "q90", "p_any"]
    assert (len(out), out["time"].min()) == (3 * 2 * 30, END)
    mean, low, middle, high, p_any = out[:, 3:].to_numpy().T
    assert (
        (low >= 0) & (low <= middle) & (middle <= high) & (p_any >= 0) & (p_any <= np.minimum(mean + 1e-6, 1))
    ).all()


@pytest.mark.parametrize("model", WITHOUT_DOWNLOADS)
def test_a_saved_model_forecasts_the_same(model, tmp_path):
    CATALOGUE.resolve(model).save(tmp_path)
    assert flows.forecast(TABLE, model=tmp_path).equals(flows.forecast(TABLE, model=model))
    assert flows.load(tmp_path).name == model


def test_nothing_from_the_start_on_is_used():
    start = END - 2 * DAY
    assert flows.forecast(TABLE, start=start).equals(flows.forecast(TABLE.filter(pl.col("time") < start)))


def test_a_later_start_is_the_end_of_a_longer_forecast():
    later = flows.forecast(TABLE, 3, model="last-week", start=f"{END + 5 * HOUR}")
    longer = flows.forecast(TABLE, 8, model="last-week").filter(pl.col("time") >= END + 5 * HOUR)
    assert later.equals(longer)


@pytest.mark.parametrize(
    ("last", "hours"),
    [
        ("2024-11-02 23:00 -0400", [0, 1, 1, 2]),
        ("2024-11-03 01:00 -0400", [1, 2, 3, 4]),
        ("2024-11-03 01:00 -0500", [2, 3, 4, 5]),
        ("2025-03-08 23:00 -0500", [0, 1, 3, 4]),
    ],
)
def test_steps_follow_the_real_clock_when_it_changes(last, hours):
    last = datetime.strptime(last, "%Y-%m-%d %H:%M %z")
    table = counts(
        {"a": 50}, days=9, start=datetime(last.year, last.month, last.day) - 8 * DAY, zone="America/New_York"
    )
    table = table.filter(pl.col("time").dt.epoch("s") <= last.timestamp())
    assert flows.forecast(table, 4, model="last-week")["time"].dt.hour().to_list() == hours


def test_a_listed_counter_that_is_down_is_still_forecast():
    is_down = (pl.col("area") == "a") & (pl.col("time") > END - 10 * DAY)
    table = TABLE.with_columns(trips=pl.when(~is_down).then("trips"))
    assert set(flows.forecast(table, model="last-week")["area"]) == {"a", "b", "c"}
    assert set(flows.forecast(table.drop_nulls(), model="last-week")["area"]) == {"b", "c"}


@pytest.mark.parametrize("model", [Mean, "tests.flows.test_forecasting:Mean"])
def test_a_researchers_class_is_fitted_and_used(model):
    out = flows.forecast(TABLE, 2, model=model)
    assert out["q50"].to_list() == pytest.approx([TABLE["trips"].mean()] * 6)
    assert out["q10"].count() == out["p_any"].count() == 0


def test_one_model_is_fitted_on_several_sets():
    daily = pl.DataFrame({"area": "x", "date": [date(2024, 1, 1), date(2024, 1, 2)], "thefts": 10})
    assert flows.fit({"rides": TABLE, "crime": daily}, Mean).level == pytest.approx((TABLE["trips"].mean() + 10) / 2)


@pytest.mark.parametrize(
    ("gives", "message"),
    [
        (np.zeros((3, 1, 12)), "flows.Prediction"),
        (flows.Prediction(np.zeros(3)), "shape"),
        (flows.Prediction(np.full((3, 1, 12), np.nan)), "NaN"),
    ],
)
def test_a_faulty_prediction_is_named(gives, message):
    model = Mean()
    model.predict = lambda past, horizon: gives
    with pytest.raises(InputError, match=message):
        flows.forecast(TABLE, model=model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 0}, "one or more whole steps"),
        ({"horizon": "90min"}, "whole steps of 1 hour"),
        ({"horizon": "8d"}, "at most 7 days"),
        ({"horizon": "5w", "step": "1d"}, "at most 28 days"),
        ({"horizon": "soon"}, "with its unit"),
        ({"start": "2024-09-20 08:30"}, "within a step"),
        ({"start": "2025-01-01"}, "at most 7 days after"),
        ({"start": "2020-01-01"}, "the data runs from"),
        ({"start": "tomorrow"}, "write it like"),
        ({"model": "oracle"}, "no model 'oracle'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        flows.forecast(TABLE, **options)


def test_importing_flows_does_not_import_torch():
    code = "import sys, citycast.flows; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_mistaken_keyword_is_answered_with_the_real_ones():
    with pytest.raises(InputError, match=r"no option 'model'; did you mean 'models'\?"):
        flows.evaluate(TABLE, model="last-week")
    with pytest.raises(InputError, match=r"no option 'days'\. It takes: counts, horizon, .*country"):
        flows.forecast(TABLE, days=1)
