from pathlib import Path

import polars as pl
import pytest

from tests.cli.test_main import citycast  # noqa: F401 - a fixture
from tests.people.made_up import WEEK
from tests.people.made_up_zones import crowd, squares
from tests.report.browser import opened


@pytest.fixture
def command(citycast):  # noqa: F811
    crowd(24, *WEEK * 2).write_csv("crowd.csv")
    squares("ABC").with_columns(code=pl.Series(["01", "02", "03"]), population=2400).write_csv("zones.csv")
    return citycast


def test_flows_are_private_until_released(command):
    assert command("people od records.csv --zones zones.csv --zone-column area=code -o od.csv --geojson z.geojson") == 0
    assert pl.read_csv("od.csv", infer_schema=False).row(0) == ("01", "03", "2024-05-06 00:00:00", "1.0", "1.0")
    assert all(Path(name).stat().st_mode & 0o077 == 0 for name in ("od.csv", "z.geojson"))
    assert "A trip is a change of 1000 m cell" in Path("od.csv.txt").read_text()
    assert command("people release od.csv -o safe.csv") == 0
    assert pl.read_csv("safe.csv").is_empty()


def test_a_forecast_matrix_is_scaled_and_released(command):
    line = "people od crowd.csv --forecast-days 1 --model habit --zones zones.csv --population 4,800 --matrix --release"
    assert command(f"{line} -o matrix.csv") == 0
    assert pl.read_csv("matrix.csv").drop("time").rows() == [("A", None, 4800), ("C", 4800, None)]


def test_a_release_takes_a_higher_threshold(command):
    assert command("people od crowd.csv --release --min-people 25 -o od.csv") == 0
    assert pl.read_csv("od.csv").is_empty()
    assert "fewer than 25 people" in Path("od.csv.txt").read_text()
    assert command("people epidemic crowd.csv --runs 2 --min-people 25 -o out") == 0
    assert not Path("out/share").exists()


def test_a_populations_columns_and_rows_can_be_chosen(command):
    Path("census.csv").write_text("place,kind,n\nA,homes,1000\nA,people,2400\n")
    line = "people presence crowd.csv --zones zones.csv --population census.csv --population-column population=n"
    assert "--population-rows 'kind=VALUE'" in command(f"{line} -o p.csv")
    assert command(f"{line} --population-rows kind=people -o p.csv") == 0
    assert pl.read_csv("p.csv")["population"].max() == 2400


@pytest.mark.parametrize(("analysis", "rows"), [("presence", 336), ("motifs", 2), ("distances", 2), ("departures", 2)])
def test_each_analysis_has_a_command(command, analysis, rows):
    assert command(f"people {analysis} crowd.csv --release -o table.parquet") == 0
    assert len(pl.read_parquet("table.parquet")) == rows


def test_an_epidemic_writes_a_page_that_leaves_out_thin_zones(command, tmp_path, capsys):
    line = "people epidemic crowd.csv --zones zones.csv --population zones.csv --days 30 --runs 5 --seed-cases A=10"
    assert command(f"{line} --cut-contacts 0.5 --close-zone C --first-day 3 --last-day 2024-05-20 -o out") == 0
    assert "Difference from the baseline" in capsys.readouterr().out
    shown = opened(tmp_path / "out/share/epidemic.html")
    assert "contacts are cut by 50% and visitors keep out of C from day 3 through day 15" in shown
    assert "illustrative" in shown
    assert shown.count('z" class="s') == 2
    assert len(pl.read_csv("out/share/epidemic_curves.csv")) == 2 * (30 * 24 + 1)


@pytest.mark.parametrize("few", ["records.csv", "crowd.csv --zones zones.csv --population zones.csv --seed-cases B=5"])
def test_an_epidemic_that_starts_among_too_few_stays_private(command, tmp_path, few):
    assert command(f"people epidemic {few} --runs 2 -o out") == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["epidemic.json", "private"]


def test_an_evaluation_has_a_page(command, tmp_path):
    assert command("people evaluate crowd.csv --model habit --report scores.html") == 0
    assert "ZoneCPC" in opened(tmp_path / "scores.html")


@pytest.mark.parametrize(
    "line",
    [
        "people od crowd.csv --zones zones.csv -o zones.csv",
        "people od crowd.csv --geojson zones.csv -o od.csv",
        "people od crowd.csv --min-people 20 -o od.csv",
        "people od crowd.csv --release --min-people 3 -o od.csv",
        "people od crowd.csv --model habit -o od.csv",
        "people epidemic crowd.csv --seed-cases many -o out",
        "people epidemic crowd.csv --first-day 3 -o out",
        "people release crowd.csv -o safe.csv",
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(command, tmp_path, line):
    assert command(line).startswith("error: ")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["crowd.csv", "records.csv", "zones.csv"]


def test_a_cluster_counts_the_same(command, dask_client):
    assert command("people motifs crowd.csv -o here.csv") == 0
    assert command(f"people motifs crowd.csv --scheduler {dask_client.scheduler.address} -o there.csv") == 0
    assert Path("there.csv").read_text() == Path("here.csv").read_text()
