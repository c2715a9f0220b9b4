"""A command that is killed, or runs out of disk, leaves its earlier outputs whole."""

import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.cli.test_main import citycast  # noqa: F401 - a fixture
from tests.flows.made_up import trips
from tests.people.made_up import WEEK
from tests.people.made_up_zones import crowd

MAIN_JOB = "people forecast crowd.csv --model habit --days 1 --samples 2 -o out"
WRITING = [
    MAIN_JOB,
    "people stays crowd.csv -o out/a.csv.gz",
    "people timelines crowd.csv -o out/a.parquet",
    "people stays crowd.csv -o out/a.gpkg",
    "people stays crowd.csv -o out/a.geoparquet",
    "people stays crowd.csv -o out/a.xlsx",
    "people fit crowd.csv --max-minutes 0 -o out",
    "people evaluate records.csv --model habit --report out/a.html",
    "people od crowd.csv -o out/a.csv --geojson out/a.geojson",
    "people presence crowd.csv -o out/a.jsonl",
    "people release od.csv -o out/a.tsv",
    "people epidemic crowd.csv --days 3 --runs 2 -o out",
    "flows count trips.csv -o out/a.csv --areas-out out/b.csv",
    "flows forecast trips.csv --model last-week -o out",
    "flows fit trips.csv --model last-week -o out",
    "flows evaluate trips.csv --model last-week --origins 2 -o out/a.parquet",
]


@pytest.fixture
def command(citycast):  # noqa: F811
    crowd(16, *WEEK).write_csv("crowd.csv")
    trips(days=3).write_csv("trips.csv")
    Path("od.csv").write_text("origin,destination,trips,people\nA,B,40,20\n")
    return citycast


def outputs():
    return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}


@contextmanager
def disk_full_after(size):
    """For this process alone, writing a file past that size fails."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("line", WRITING, ids=lambda line: " ".join(line.split()[:2]))
def test_a_full_disk_gives_one_line_and_leaves_the_earlier_outputs(command, capsys, line):
    assert command(line) == 0
    earlier = outputs()
    # A writer that drops the error of its last flush would pass a cut file off as whole.
    for size in (1, max(map(len, earlier.values())) - 8):
        with disk_full_after(size):
            message = command(line)
        assert str(message).startswith("error: Cannot write")
        assert outputs() == earlier


@pytest.mark.parametrize("way", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_job_leaves_the_earlier_outputs(command, way):
    assert command(MAIN_JOB) == 0
    earlier = outputs()
    die_at_the_report = (
        "import os, sys, citycast.cli.main as main\n"
        "def hook(event, about):\n"
        "    path = str(about[0]) if event == 'open' else ''\n"
        f"    if 'draft' in path and path.endswith('report.html'): os.kill(os.getpid(), {way})\n"
        "sys.addaudithook(hook); main.run()"
    )
    ended = subprocess.run([sys.executable, "-c", die_at_the_report, *MAIN_JOB.split(), "--days", "2"])
    assert ended.returncode in (-way, 128 + way)
    assert outputs().items() >= earlier.items()
    drafts = list(Path("out").glob(".citycast-draft-*"))
    assert [draft.stat().st_mode & 0o777 for draft in drafts] == [0o700] * (way == signal.SIGKILL)
