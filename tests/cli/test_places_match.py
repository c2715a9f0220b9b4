import json
import re

import polars as pl
import pytest
from typer.testing import CliRunner

from citycast import InputError
from citycast.cli.main import app
from tests.places import tiny


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_match_writes_each_sources_own_columns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("id,shop,lat,lon\n006,Zoo,48.2,11.5\n,,,\n007,=Wildwood,48.1,11.5\n")
    point = {
        "type": "Feature",
        "properties": {"name": "Wildwood"},
        "geometry": {"type": "Point", "coordinates": [11.5, 48.1]},
    }
    (tmp_path / "b.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": [point]}))
    said = run("places", "match", "a.csv", "b.geojson", "--left-column", "name=shop", "-o", "pairs.csv")
    assert "1 pair to pairs.csv: 1 of the 2 left and 1 of the 1 right rows" in said
    row = pl.read_csv("pairs.csv", infer_schema=False).select("left", "left_id", "left_shop", "right_geometry").row(0)
    assert row == ("1", "007", "'=Wildwood", "POINT (11.5 48.1)")
    for command in (("match", "a.csv", "b.geojson", "-o", "a.csv"), ("describe", "b.geojson", "-o", "b.geojson")):
        with pytest.raises(InputError, match="is the input"):
            run("places", *command)


def test_the_demo_classifies_matches_and_describes(tmp_path):
    said = run("demo", "places", "--model", tiny.backbone(), "-o", tmp_path)
    assert "simulated" in said and float(re.search(r"recall ([\d.]+)", said)[1]) > 0.95
    assert (
        pl.read_csv(tmp_path / "areas.csv")["places"].sum() == pl.read_csv(tmp_path / "classified.csv")["type"].count()
    )
