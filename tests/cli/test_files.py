"""Whatever the command, its inputs and the user's other files come to no harm."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import geopandas
import polars as pl
import pytest

from citycast import InputError, cluster, people
from citycast.jobs.people_forecast import forecast_people
from citycast.people.slots.building import Sizes
from citycast.space.zones import zones_from
from citycast.tables.output import replacing_files, write_json, write_table
from citycast.tables.scope import sparing
from tests.cli.test_main import citycast  # noqa: F401
from tests.flows.made_up import trips
from tests.people.made_up import WEEK, diary
from tests.people.made_up_zones import squares

MAIN_JOB = "people forecast {} --model habit --days 1 --samples 2"
FLOWS_JOB = "flows forecast {} --model last-week"
EPIDEMIC = "people epidemic {} --days 2 --runs 2"


@pytest.fixture
def command(citycast):  # noqa: F811
    for folder in ("d", "t"):
        Path(folder).mkdir()
    shutil.copy("records.csv", "d/a.csv")
    diary(*WEEK * 2, person="other").write_csv("d/b.csv")
    trips(days=3).write_csv("t/trips.csv")
    return citycast


def files(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def refusal(command, line):
    before = files()
    message = command(line)
    assert files() == before
    return str(message)


@pytest.fixture
def no_reading(monkeypatch):
    """For refusals that must come before the work."""
    return lambda: monkeypatch.setattr("citycast.tables.sources.Table", None)


def put_zones(path):
    zones = zones_from(squares("ABC"), geographic=False)
    zones.write_geojson(zones.listed, path)


@pytest.mark.parametrize(
    "line",
    [
        "people stays d -o d/a.csv",
        "people stays d/*.csv -o d/b.csv",
        "people stays **/a.csv -o d/../d/a.csv",
        "people timelines link.csv -o d/a.csv",
        "people timelines d -o link.csv",
        "people stays linked -o d/a.csv",
        "people stays hard.csv -o d/a.csv",
        "people od x.csv.txt -o x.csv",
        "people od d --population x.csv.txt -o x.csv",
        "people od d --zones z.geojson -o od.csv --geojson z.geojson",
        "people evaluate d --zones z.geojson -o z.geojson",
        "people release d -o d/a.csv",
        "people fit d --model kept -o kept",
        MAIN_JOB.format("d --zones o/share/zones.geojson -o o"),
        MAIN_JOB.format("d --population o/share/od_matrix.csv -o o"),
        EPIDEMIC.format("d --zones o/private/epidemic_zones.geojson -o o"),
        FLOWS_JOB.format("t --areas o/backtest.csv -o o"),
        "flows count t -o counts.csv --areas-out t/trips.csv",
        "places describe d --zones z.geojson -o z.geojson",
        "places geoparse x.csv.txt --gazetteer records.csv -o records.csv",
        "places geoparse page.html -o page.html",
    ],
)
def test_an_input_is_spared_however_it_is_named(command, no_reading, line):
    Path("link.csv").symlink_to("d/a.csv")
    Path("linked").symlink_to("d")
    Path("hard.csv").hardlink_to("d/a.csv")
    for name in ("z.geojson", "x.csv.txt", "page.html", "kept/model.json", "o/backtest.csv", "o/share/od_matrix.csv"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("mine")
    put_zones("o/share/zones.geojson")
    put_zones("o/private/epidemic_zones.geojson")
    no_reading()
    assert "is the input" in refusal(command, line)


def test_the_writer_spares_what_was_read_without_being_declared(command):
    before = files()
    with sparing():
        stays = people.stays("d")
        with pytest.raises(InputError, match="is the input"):
            write_table(stays, "d/a.csv")
        with pytest.raises(InputError, match="is the input"), replacing_files("d", stale=["b.csv"]):
            pass
    assert files() == before


def test_a_shapefiles_parts_are_inputs(tmp_path):
    for name in ("z.shp", "z.dbf"):
        (tmp_path / name).write_text("mine")
    with sparing(tmp_path / "z.shp"), pytest.raises(InputError, match="is the input"):
        write_json({}, tmp_path / "z.dbf")


def test_the_library_job_spares_its_zones(command):
    put_zones("o/share/zones.geojson")
    with pytest.raises(InputError, match="is the input"):
        forecast_people("d", "o", zones="o/share/zones.geojson")


@pytest.mark.parametrize("other", ["x.csv", "d/../x.csv", "X.CSV"])
def test_two_outputs_under_one_name_are_refused(command, other):
    assert "Two outputs" in refusal(command, f"flows count t -o x.csv --areas-out {other}")


@pytest.mark.parametrize(
    "line",
    [
        "people stays d -o d/stays.csv",
        "people stays d/*.csv -o d/stays.csv",
        "people od d/* -o d/od.csv --geojson d/zones.geojson",
        MAIN_JOB.format("d -o d/out"),
        MAIN_JOB.format("d/** -o d/out"),
        EPIDEMIC.format("d/* -o d/out"),
        FLOWS_JOB.format("t -o t"),
    ],
)
def test_a_rerun_does_not_read_its_own_output(command, line):
    def results():
        assert command(line) == 0
        # A run's record holds its timings, and the hidden note the record's checksum.
        return {
            path: json.loads(content)["data"] if path.name == "run.json" else content
            for path, content in files().items()
            if not path.name.startswith(".")
        }

    assert results() == results()


def test_a_result_is_read_when_it_is_asked_for_and_not_with_what_it_was_made_from(command):
    stays = people.stays("d")
    assert command("people stays d -o d/stays.csv") == command("people timelines d -o d/slots.csv") == 0
    Path("d").rename("moved")
    for source in ("moved", "moved/*.csv", "moved/stays.csv", "moved/st*.csv"):
        assert people.stays(source).select("person", "start").equals(stays.select("person", "start"))
    assert "is the input" in refusal(command, "people stays moved/a.csv moved/stays.csv -o moved/stays.csv")


def test_records_saved_over_a_result_are_records(command):
    assert command("people stays d -o d/c.csv") == 0
    diary(*WEEK, person="third").write_csv("d/c.csv")
    assert people.stays("d")["person"].n_unique() == 3
    assert "is the input" in refusal(command, "people stays d -o d/c.csv")


@pytest.mark.parametrize(
    ("job", "name"),
    [
        (MAIN_JOB.format("d"), "share/README.txt"),
        (MAIN_JOB.format("d"), "share/od_matrix.csv"),
        (MAIN_JOB.format("d"), "run.json"),
        (EPIDEMIC.format("d"), "share/epidemic.html"),
        (FLOWS_JOB.format("t"), "report.html"),
        ("people fit d --model markov", "model.json"),
    ],
)
@pytest.mark.parametrize("after_a_run", [False, True])
def test_a_users_file_with_one_of_our_names_is_not_lost(command, no_reading, job, name, after_a_run):
    if after_a_run:
        assert command(f"{job} -o out") == 0
    Path("out", name).parent.mkdir(parents=True, exist_ok=True)
    Path("out", name).write_text("{}")
    no_reading()
    assert f"{Path('out', name)}" in refusal(command, f"{job} -o out")


@pytest.mark.parametrize("has_checksums", [True, False])
def test_jobs_share_a_folder_and_rerun_in_it(command, has_checksums):
    lines = [f"{job} -o out" for job in (MAIN_JOB.format("d"), FLOWS_JOB.format("t"), EPIDEMIC.format("d"))]
    assert [command(line) for line in lines] == [0, 0, 0]
    for record in [] if has_checksums else Path("out").glob("*.json"):
        record.write_text(json.dumps({k: v for k, v in json.loads(record.read_text()).items() if k != "files"}))
    assert [command(line) for line in lines] == [0, 0, 0]


def test_a_folder_named_as_a_built_in_model_is_no_input(command):
    assert [command("people fit d --model markov -o markov") for _ in range(2)] == [0, 0]


def test_stricter_modes_are_kept_and_private_becomes_strict(command):
    line = MAIN_JOB.format("d -o out")
    assert command(line) == 0
    modes = {"out": 0o750, "out/share": 0o700, "out/share/od.csv": 0o600, "out/run.json": 0o400}
    for name, mode in (modes | {"out/private": 0o777, "out/private/od.parquet": 0o666}).items():
        Path(name).chmod(mode)
    assert command(line) == 0
    modes |= {"out/private": 0o700, "out/private/od.parquet": 0o600}
    assert {name: Path(name).stat().st_mode & 0o777 for name in modes} == modes


def test_a_spill_file_that_has_a_name_is_private_and_never_published(command, monkeypatch):
    spills = []

    def named(dir):
        assert dir.parent.samefile("out")
        assert dir.stat().st_mode & 0o777 == 0o700
        spills.append((dir / f"spill{len(spills)}").open("w+b"))
        return spills[-1]

    monkeypatch.setattr(cluster, "tempfile", SimpleNamespace(TemporaryFile=named))
    forecast_people("d", "out", model="habit", days=1, samples=2, sizes=Sizes(rows=60, slots=800))
    assert spills and all(file.closed for file in spills)
    assert sorted(path.name for path in Path("out").iterdir()) == ["private", "run.json", "share"]


@pytest.mark.parametrize("line", ["people stays d", "people stays d --home-and-work", "people timelines d"])
def test_people_come_as_private_layers(command, line):
    assert command(f"{line} -o a.gpkg") == command(f"{line} -o a.csv") == 0
    layer, table = geopandas.read_file("a.gpkg"), pl.read_csv("a.csv")
    assert list(layer.geometry.y) == table.select("^(home_)?y$").to_series().to_list()
    assert Path("a.gpkg").stat().st_mode & 0o777 == 0o600


def test_a_layer_of_scores_is_refused_before_the_work(command, no_reading):
    no_reading()
    assert "without positions" in refusal(command, "people evaluate d -o scores.gpkg")
