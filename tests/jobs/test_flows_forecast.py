import json

import polars as pl

from citycast import flows, forecast_flows
from tests.flows.made_up import DAY, MONDAY, counts
from tests.flows.scoring.test_evaluation import Level

HOSTILE = "<img src=x>"


def test_the_job_gives_back_what_it_wrote_and_prints_nothing(tmp_path, capsys):
    table = counts().rename({"area": "dock"}).with_columns(time=pl.when(pl.int_range(pl.len()) != 5).then("time"))
    run = forecast_flows(
        table, str(tmp_path), horizon="6h", model=Level, options={"level": 3}, columns={"area": "dock"}
    )
    assert capsys.readouterr().out == ""
    assert (run.folder, run.report) == (tmp_path, tmp_path / "report.html")
    assert run.files == {path.name: path for path in tmp_path.iterdir()}
    assert (run.areas, run.steps, run.start) == (3, 6, MONDAY + 21 * DAY)
    assert pl.read_parquet(run.files["forecast.parquet"])["mean"].to_list() == [3] * 18
    assert run.scores.equals(pl.read_csv(run.files["backtest.csv"], schema=run.scores.schema))
    assert run.warnings[0].startswith("Dropped 1 row")
    assert json.loads(run.files["run.json"].read_text())["settings"]["options"] == {"level": 3}
    assert str(run).startswith("Backtest of 16 forecasts") and str(run.report) in str(run)


def test_counts_and_runs_show_in_a_notebook_with_users_text_as_text(tmp_path):
    found = flows.read(counts({HOSTILE: 9, "b": 5}).rename({"trips": HOSTILE}))
    assert "504 of 1 hour, from 2024-09-02 00:00 to 2024-09-23 00:00" in found._repr_html_()
    for shown in (found, forecast_flows(found, tmp_path, model="last-week")):
        assert "<img" not in shown._repr_html_() and "&lt;img" in shown._repr_html_()


def test_a_forecast_with_no_country_says_that_it_has_no_holidays(tmp_path, caplog):
    found, said = flows.read(counts()), "No public holidays were applied"
    flows.forecast(found, model="last-week")
    assert said in caplog.text and "--country" in caplog.text
    for country, times in ((None, 1), ("US", 0)):
        run = forecast_flows(found, tmp_path, model="last-week", country=country)
        assert " ".join(run.warnings).count(said) == run.report.read_text("utf-8").count(said) == times
