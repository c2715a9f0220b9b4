import json
import re
import shlex
from pathlib import Path

import polars as pl
from typer.testing import CliRunner

from citycast.cli.main import app
from citycast.places.encoder import model
from tests.flows.models.urbangpt import tiny as tiny_flows
from tests.places import tiny

PAGE = (Path(__file__).parent.parent / "docs/how-to/tutorial.md").read_text()


def blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL))


def test_the_tutorial_runs_and_its_tables_join(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CITYCAST_CACHE", str(tmp_path / "cache"))
    small = tiny.text_model()
    monkeypatch.setattr(model, "_shipped", lambda name: small)
    tiny_flows.untrained().save("tiny")
    names = {}
    exec(blocks("python").replace("people=500, days=21", "people=6, days=8"), names)
    for line in blocks("sh").replace("--model urbangpt", "--model tiny").splitlines():
        result = CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False)
        assert result.exit_code == 0, result.output

    areas = pl.read_csv("areas.csv", infer_schema=False)
    assert set(areas["unclassified"]) == {"0"}
    assert (pl.read_csv("matches.csv")["left_type"].is_not_null()).sum() > 900
    assert len(pl.read_parquet("ahead/private/forecast.parquet")) == 6 * 24
    for folder in ("tomorrow", "told"):
        assert set(pl.read_parquet(f"{folder}/forecast.parquet")["area"]) <= set(areas["area"])
    found = {
        f["properties"]["name"]: f["properties"]["zone"]
        for f in json.loads(Path("found.geojson").read_text())["features"]
    }
    assert {found[names["first"]], found[names["second"]]} <= set(areas["area"])
