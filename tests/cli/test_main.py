import subprocess
import sys

import polars as pl
import pytest

from citycast.cli.main import run
from tests.people.made_up import WEEK, diary


@pytest.fixture
def citycast(monkeypatch, tmp_path):
    """Runs the command in a folder that holds records.csv, and gives what it exits with."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    diary(*WEEK * 2).write_csv("records.csv")

    def command(line):
        monkeypatch.setattr(sys, "argv", ["citycast", *line.split()])
        with pytest.raises(SystemExit) as ending:
            run()
        return ending.value.code

    return command


def test_help_imports_nothing_heavy():
    code = "import sys, citycast.cli.main; print({'numpy', 'polars', 'numba', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_stays_and_timelines_are_private_tables(citycast, tmp_path):
    assert citycast("people stays records.csv -o stays.csv") == 0
    assert citycast("people timelines records.csv -o slots.parquet --slot-minutes 120") == 0
    assert (len(pl.read_csv("stays.csv")), len(pl.read_parquet("slots.parquet"))) == (21, 14 * 12)
    assert (tmp_path / "stays.csv").stat().st_mode & 0o077 == 0


def test_the_main_job_takes_a_scheduler_whose_workers_are_in_another_folder(dask_client, citycast):
    line = "people forecast records.csv --model habit --days 1 --samples 2"
    assert citycast(f"{line} -o here") == citycast(f"{line} -o there --scheduler {dask_client.scheduler.address}") == 0
    assert pl.read_parquet("there/private/od.parquet").equals(pl.read_parquet("here/private/od.parquet"))


def test_a_fitted_model_is_saved_and_scored(citycast, capsys):
    assert citycast("people fit records.csv --model markov -o kept") == 0
    assert citycast("people evaluate records.csv --model kept") == 0
    assert "| kept      | 1.000" in capsys.readouterr().out


@pytest.mark.parametrize(
    "line",
    [
        "people forecast absent.csv -o out",
        "people forecast records.csv --days 99 -o out",
        "people forecast records.csv --column person -o out",
        "people forecast records.csv -o records.csv",
        "people stays records.csv -o records.csv",
        "people fit records.csv --option width=3 -o out",
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(citycast, tmp_path, line):
    message = citycast(line)
    assert message.startswith("error: ")
    assert "\n" not in message
    assert [path.name for path in tmp_path.iterdir()] == ["records.csv"]
