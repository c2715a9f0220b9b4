import pytest
from typer.testing import CliRunner

from citycast import InputError
from citycast.cli.main import app

PINGS = "Kunde;Zeit;lat;lon;Akku\n" + "".join(f"a;13.05.2024 08:{m}0;48,1;11,5;9\n" for m in (0, 1, 2, 2))


def inspected(*arguments):
    result = CliRunner().invoke(app, ["inspect", *map(str, arguments)], catch_exceptions=False)
    return result.exit_code, [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_every_column_the_span_and_the_dropped_rows_are_shown_and_nothing_is_written(tmp_path):
    (tmp_path / "a.csv").write_text(PINGS)
    status, lines = inspected(tmp_path / "a.csv", "--as", "people", "--column", "person=Kunde")
    assert status == 0 and [path.name for path in tmp_path.iterdir()] == ["a.csv"]
    assert {
        *("For people: 4 rows of pings", "'Kunde' person", "'Zeit' time", "'Akku' ignored", "Usual gap 10 minutes"),
        *("Span 2024-05-13 08:00 to 2024-05-13 08:20", "Dropped 1 row: a repeat of another row", "Holidays DE-BY"),
    } <= set(lines)


def test_each_part_reads_the_file_or_says_why_not(tmp_path):
    rows = "".join(f"{area},2024-05-13 {hour}:00,5\n" for area in "ab" for hour in range(24))
    (tmp_path / "a.csv").write_text("station,time,riders\n" + rows)
    status, lines = inspected(tmp_path / "a.csv")
    assert status == 0 and lines[0] == "For flows: 48 rows of counts"
    assert {"Step 1 hour", "Totals riders 240", "Areas 2: 'a', 'b'"} <= set(lines)
    assert [line.split(":")[0] for line in lines if line.startswith("Not for")] == ["Not for people", "Not for places"]


def test_a_file_that_no_part_reads_fails(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,2\n")
    assert inspected(tmp_path / "a.csv")[0] == 1
    with pytest.raises(InputError, match="no file or folder"):
        inspected(tmp_path / "absent.csv")
