import polars as pl
import pytest

from citycast import InputError
from citycast.tables.output import check_table_path, replacing, replacing_files, write_table
from citycast.tables.scope import sparing


def test_an_interrupted_write_leaves_the_earlier_result_and_no_draft(tmp_path):
    (tmp_path / "a").write_text("earlier")
    for draft_of in (
        lambda: replacing(tmp_path / "a"),
        lambda: replacing_files(tmp_path),
        lambda: replacing_files(tmp_path / "new"),
    ):
        with pytest.raises(KeyboardInterrupt), draft_of() as draft:
            (draft / "a" if draft.is_dir() else draft).write_text("half")
            raise KeyboardInterrupt
        assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "earlier")]


def test_a_new_run_removes_its_stale_files_and_keeps_the_users(tmp_path):
    for name in ("old", "mine"):
        (tmp_path / name).touch()
    with replacing_files(tmp_path, stale=["old", "new"]) as draft:
        (draft / "new").touch()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine", "new"]


def test_a_url_is_not_taken_for_a_local_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="give a local path"):
        write_table(pl.DataFrame({"a": [1]}), "memory://bucket/a.csv")
    assert not any(tmp_path.iterdir())


def test_formulas_stay_text_in_a_csv(tmp_path):
    write_table(pl.DataFrame({"=a": ["=1+1", "@x", "-3", "plain"]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().split() == ["'=a", "'=1+1", "'@x", "-3", "plain"]


def test_the_input_is_never_the_output(tmp_path):
    (tmp_path / "a.csv").touch()
    with sparing(str(tmp_path / "." / "a.csv")), pytest.raises(InputError, match="is the input"):
        check_table_path(tmp_path / "a.csv")
