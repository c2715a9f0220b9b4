import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from citycast import InputError, flows
from citycast.flows.models import SIMPLE_RULES
from citycast.flows.scoring.evaluation import rolling_origins
from citycast.flows.scoring.metrics import ErrorSums
from tests.flows.made_up import DAY, MONDAY, counts

COUNTS = flows.read(counts())


class Spy:
    """Its copies report to the same lists."""

    def __init__(self):
        self.fitted, self.asked = [], []

    def __deepcopy__(self, memo):
        return self

    def fit(self, sets, horizon, max_minutes):
        self.fitted += sets

    def predict(self, past, horizon):
        self.asked.append(past)
        return flows.Prediction(np.zeros((*past.values.shape[:2], horizon)))


def plain_scores(rows):
    def f1(label):
        said, was = [(p >= 0.5) == label for *_, p in rows], [(y > 0) == label for y, *_ in rows]
        return 2 * sum(a and b for a, b in zip(said, was, strict=True)) / (sum(said) + sum(was))

    def loss(y, quantile, share):
        return share * (y - quantile) if y > quantile else (1 - share) * (quantile - y)

    return {
        "MAE": np.mean([abs(y - middle) for y, _, _, middle, _, _ in rows]),
        "RMSE": np.mean([(y - mean) ** 2 for y, mean, *_ in rows]) ** 0.5,
        "pinball": np.mean([loss(y, a, 0.1) + loss(y, b, 0.5) + loss(y, c, 0.9) for y, _, a, b, c, _ in rows]) / 3,
        "coverage": np.mean([low <= y <= high for y, _, low, middle, high, _ in rows if middle >= 5]),
        "macro-F1": (f1(True) + f1(False)) / 2,
        "recall": np.mean([p >= 0.5 for y, *_, p in rows if y > 0]),
        "Brier": np.mean([(p - (y > 0)) ** 2 for y, *_, p in rows]),
    }


@given(st.integers(0, 10_000))
def test_scores_equal_plain_loops(seed):
    generator, shape = np.random.default_rng(seed), (60, 2, 3)
    truth = generator.choice([0, 0, 1, 4, 9, np.nan], shape)
    parts = [
        generator.uniform(0, 9, shape),
        *np.sort(generator.uniform(0, 12, (3, *shape)), 0),
        generator.random(shape),
    ]
    tally = ErrorSums(2, 3)
    for half in (slice(30), slice(30, 60)):
        tally.add(flows.Prediction(*(part[half] for part in parts)), truth[half])
    found = {(feature, step, metric): value for feature, step, metric, value, _ in tally.scores()}
    for feature, step, where in ((None, None, np.s_[:]), (1, None, np.s_[:, 1]), (0, 3, np.s_[:, 0, 2])):
        rows = [row for row in zip(*(a[where].ravel() for a in (truth, *parts)), strict=True) if not np.isnan(row[0])]
        for metric, value in plain_scores(rows).items():
            assert found[feature, step, metric] == pytest.approx(value)


def test_the_rules_are_always_alongside_and_analog_beats_them():
    scores = flows.evaluate(COUNTS, origins=8)
    overall = scores.filter(pl.col("steps_ahead").is_null(), feature="trips", metric="MAE")
    assert overall["model"].to_list() == ["analog", *SIMPLE_RULES]
    assert overall["n"].to_list() == [3 * 8 * 12] * 5
    assert overall["value"].arg_min() == 0
    assert scores["steps_ahead"].unique().drop_nulls().sort().to_list() == list(range(1, 13))


def test_origins_lie_in_the_test_period_and_cover_the_day():
    origins = rolling_origins(flows.read(counts(days=55)), 12, 16)
    assert len(set(origins)) == 16 and origins.min() >= 0.7 * 55 * 24 and origins.max() + 12 <= 55 * 24
    assert len(set(origins % 24 // 6)) == 4


def test_supervised_fits_before_the_test_period_and_history_is_cut():
    spy = Spy()
    scores = flows.evaluate(COUNTS, [spy], protocol="supervised", history="1d")
    assert spy.fitted[0].clock.time_of(spy.fitted[0].steps) <= min(past.clock.time_of(past.steps) for past in spy.asked)
    assert {past.steps for past in spy.asked} == {24}
    assert scores.filter(pl.col("metric").is_in(["pinball", "coverage"]), model="Spy")["value"].count() == 0


@pytest.mark.parametrize(
    ("options", "fitted", "scored"),
    [({"held_out": ["b"]}, ["a", "c"], ["b"]), ({"train": {"other": counts({"x": 5})}}, ["x"], ["a", "b", "c"])],
)
def test_zero_shot_never_fits_on_a_scored_area(options, fitted, scored):
    spy = Spy()
    flows.evaluate(COUNTS, [spy], origins=2, **options)
    assert [counts.areas["area"].to_list() for counts in spy.fitted] == [fitted]
    assert [past.areas["area"].to_list() for past in spy.asked] == [scored] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": [Spy]}, "has to be fitted"),
        ({"protocol": "few-shot"}, "zero-shot or supervised"),
        ({"protocol": "supervised", "held_out": 0.5}, "belong to the zero-shot"),
        ({"held_out": ["z"]}, "'z', which is no area"),
        ({"held_out": 1.0}, "leave some to fit on"),
        ({"origins": 0}, "origins is 0"),
        ({"horizon": 20, "step": "1d"}, "too few to test"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        flows.evaluate(counts(), **options)


class Level:
    is_ready = True

    def __init__(self, level=7):
        self.level = level

    def fit(self, sets, horizon, max_minutes):
        pass

    def predict(self, past, horizon):
        return flows.Prediction(np.full((*past.values.shape[:2], horizon), float(self.level)))


@pytest.mark.parametrize("opens_on_the_last_weekend", [False, True])
def test_the_backtest_scores_what_forecast_gives(opens_on_the_last_weekend):
    time = pl.col("time")
    is_open = (time.dt.weekday() < 6) | ((time >= MONDAY + 26 * DAY) & opens_on_the_last_weekend)
    table = counts({"a": 400, "b": 900}, days=28).filter(is_open | (pl.col("area") == "b"))
    found, errors = flows.read(table), []
    for origin in rolling_origins(found, 24, 8, 0.15):
        given = flows.forecast(found, 24, model=Level, start=found.clock.time_of(int(origin)))
        errors.append(given.join(table, on=["area", "time"]).select("mean", error=pl.col("trips") - pl.col("mean")))
    errors = pl.concat(errors)
    assert (errors["mean"] == 0).any() == opens_on_the_last_weekend
    scores = flows.evaluate(found, [Level], horizon=24, origins=8, test_share=0.15)
    assert scores.filter(metric="MAE").select("value", "n").row(0) == pytest.approx(
        (errors["error"].abs().mean(), len(errors))
    )


def test_options_reach_the_model_in_forecast_and_evaluate():
    assert flows.forecast(COUNTS, model=Level, options={"level": 3})["mean"].unique().to_list() == [3]
    made = flows.evaluate(COUNTS, {"one": Level(3), "other": Level()}, origins=2)
    assert flows.evaluate(COUNTS, {"one": Level, "other": Level}, options={"one": {"level": 3}}, origins=2).equals(made)
