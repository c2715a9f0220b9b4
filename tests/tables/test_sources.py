import gzip

import pandas as pd
import polars as pl
import pytest

from citycast import InputError
from citycast.tables.sources import open_tables
from citycast.tables.summary import Summary

FRAME = pl.DataFrame({"id": ["007", "a,b"], "time": ["x", "y"]})


def read(source):
    tables = open_tables(source, {"id", "time"})
    return pl.concat(table.read({"id": "id", "time": "time"}, Summary()) for table in tables)


@pytest.mark.parametrize(
    "text",
    [
        'id,time\n007,x\n"a,b",y',
        "\ufeffid;time\r\n007;x\r\n\r\na,b;y\r\n;\r\n",
        "Export, May, 2024, all\n\nid\ttime\n007\tx\na,b\ty\n",
        "sep=|\nid|time\n007|x|\na,b|y|\n",
        'id,time\r007,x\r"a,b",y\r',
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    (tmp_path / "a.CSV.gz").write_bytes(gzip.compress(text.encode()))
    assert read(tmp_path / "a.csv").equals(FRAME)
    assert read(tmp_path / "a.CSV.gz").equals(FRAME)


def test_every_format_and_frame_gives_the_same_table(tmp_path):
    FRAME.write_parquet(tmp_path / "a.parquet")
    FRAME.write_ndjson(tmp_path / "a.jsonl")
    FRAME.write_excel(tmp_path / "a.xlsx", position="B3")
    frames = [FRAME, FRAME.lazy(), FRAME.to_arrow(), pd.DataFrame(FRAME.to_dict(as_series=False)).set_index("id")]
    for source in [*tmp_path.iterdir(), *frames]:
        assert read(source).equals(FRAME)


def test_folders_and_globs_hold_every_file_but_notes_and_markers(tmp_path):
    for name in ("a [1].csv", "b.csv", ".hidden.csv", "_SUCCESS", "notes.txt"):
        FRAME.write_csv(tmp_path / name)
    assert len(read(tmp_path)) == len(read(str(tmp_path / "*.csv"))) == 4
    assert len(read(tmp_path / "a [1].csv")) == 2


def test_a_partition_folder_is_a_column(tmp_path):
    FRAME.head(1).drop("id").write_parquet(tmp_path / "id=007" / "0.parquet", mkdir=True)
    assert read(tmp_path).equals(FRAME.head(1))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"note,id,time\nfine,1,x\nstray, comma,2,y\n", "row 2 under the header"),
        ("a.csv", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        ("a.rds", b"X\n", r"statistics program's file \(.rds\)"),
        ("a.zip", b"PK", "cannot be read"),
        ("a.csv", b"\n\n", "empty"),
        ("a.csv.gz", gzip.compress(b"id,time\n" + b"1,x\n" * 999, mtime=0)[:-12], "cannot be read"),
        ("a.parquet", b"PAR1", "cannot be read"),
        ("a.xlsx", b"PK", "cannot be read"),
    ],
)
def test_damaged_files_are_refused_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


def test_a_pandas_column_of_mixed_types_is_text():
    assert read(pd.DataFrame({"id": [7, "A7", None], "time": "x"}))["id"].to_list() == ["7", "A7", None]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["Niño", "São João", "Töölö", "Joe\u2019s 5 °C"]),
        ("cp1251", ["Тверская улица", "Арбатская площадь"]),
        ("cp932", ["東京駅", "渋谷区役所まえ"]),
        ("cp949", ["서울역", "강남구청"]),
        ("utf-8", ["Töölö"]),
        ("utf-16", ["Töölö", "東京駅"]),
    ],
)
def test_encodings_are_told_even_where_the_first_accent_comes_late(tmp_path, monkeypatch, encoding, words):
    monkeypatch.setattr("citycast.tables.formats.delimited.BYTES_AT_A_TIME", 1000)
    ids = ["plain"] * 300 + words * 10
    (tmp_path / "a.csv").write_bytes(pl.DataFrame({"id": ids, "time": "x"}).write_csv().encode(encoding))
    assert read(tmp_path / "a.csv")["id"].to_list() == ids


def test_quotes_within_a_value_are_its_own(tmp_path):
    (tmp_path / "a.csv").write_text('id,time\n12" Pizza,x\n"a,\n""b""",y\nSubs 6",z\n')
    assert read(tmp_path / "a.csv").rows() == [('12" Pizza', "x"), ('a,\n"b"', "y"), ('Subs 6"', "z")]


@pytest.mark.parametrize("title", ["Date;2024-05-13\n", "Counts of May\n\n", ""])
def test_a_header_with_no_usual_name_is_the_first_full_row(tmp_path, title):
    (tmp_path / "a.csv").write_text(f"{title}Datum;Nord;Süd\n13.05.2024;1,5;2,5\n14.05.2024;1,5;2,5\n", "utf-8")
    assert open_tables(tmp_path / "a.csv", {"date"})[0].columns == ["Datum", "Nord", "Süd"]
