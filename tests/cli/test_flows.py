import json

import polars as pl
import pytest
from typer.testing import CliRunner

from citycast import InputError, flows
from citycast.cli.main import app
from tests.flows.made_up import counts, trips


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def rides(tmp_path):
    trips().write_csv(tmp_path / "trips.csv")
    return tmp_path / "trips.csv"


def test_forecast_writes_what_the_library_gives(rides, tmp_path):
    said = run("flows", "forecast", rides, "--horizon", "24h", "-o", tmp_path / "out")
    assert "Backtest of 16 forecasts" in said and "3 areas for 24 steps from 2024-09-23" in said
    assert pl.read_parquet(tmp_path / "out/forecast.parquet").equals(flows.forecast(rides, "24h"))
    assert json.loads((tmp_path / "out/run.json").read_text())["data"]["rows"] == len(trips())
    assert {file.name for file in (tmp_path / "out").iterdir()} == {
        *("forecast.parquet", "forecast.csv", "backtest.csv", "report.html", "run.json")
    }


def test_stale_data_fails_and_leaves_the_earlier_forecast(rides, tmp_path):
    run("flows", "forecast", rides, "--model", "last-week", "-o", tmp_path / "out")
    earlier = (tmp_path / "out/forecast.csv").read_bytes()
    with pytest.raises(InputError, match="older than max_age"):
        run("flows", "forecast", rides, "--max-age", "6h", "-o", tmp_path / "out")
    assert (tmp_path / "out/forecast.csv").read_bytes() == earlier


def test_the_input_is_never_overwritten(tmp_path):
    counts().write_csv(tmp_path / "forecast.csv")
    for arguments in (("forecast", "-o", tmp_path), ("count", "-o", tmp_path / "forecast.csv")):
        with pytest.raises(InputError, match="is the input"):
            run("flows", *arguments, tmp_path / "forecast.csv")


def test_count_fit_and_evaluate_work_in_turn(rides, tmp_path):
    table, model = tmp_path / "counts.csv", tmp_path / "model"
    run("flows", "count", rides, "--step", "2h", "-o", table, "--areas-out", tmp_path / "areas.csv")
    run("flows", "fit", table, "--model", "weekly-median", "-o", model)
    said = run(
        "flows", "evaluate", table, "--model", model, "--areas", tmp_path / "areas.csv", "-o", tmp_path / "s.csv"
    )
    assert "outflow (576 counts)" in said and "MAE by steps ahead" in said
    scores = pl.read_csv(tmp_path / "s.csv")
    assert scores.filter(model=str(model))["value"].equals(scores.filter(model="weekly-median")["value"])


def test_a_researchers_point_model_gets_a_report(rides, tmp_path):
    run("flows", "forecast", rides, "--model", "tests.flows.test_forecasting:Mean", "-o", tmp_path / "out")
    assert "The busiest areas" in (tmp_path / "out/report.html").read_text()


def test_too_little_history_is_said_to_be_untested(tmp_path):
    counts(days=1).head(5).write_csv(tmp_path / "counts.csv")
    assert "untested" in run("flows", "forecast", tmp_path / "counts.csv", "-o", tmp_path / "out")


def test_names_stay_text_in_the_report(tmp_path):
    name = "<img src=x onerror=alert(1)>"
    counts({name: 9, "b": 5}).rename({"trips": "<i>trips"}).with_columns(lat=48.1, lon=11.5).write_csv(
        tmp_path / "c.csv"
    )
    run("flows", "forecast", tmp_path / "c.csv", "--model", "last-week", "-o", tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;img" in page and "<img" not in page and "<i>trips" not in page


def test_the_demo_draws_bands_a_map_and_the_backtest(tmp_path):
    run("demo", "flows", "--people", 100, "-o", tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert all(words in page for words in ("simulated", "The busiest areas", "Map", "Error by steps ahead"))
