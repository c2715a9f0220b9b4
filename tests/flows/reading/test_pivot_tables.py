from datetime import datetime

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from citycast import InputError, flows

HOURS = pl.datetime_range(datetime(2024, 5, 13), datetime(2024, 5, 20, 23), "1h", eager=True).alias("time")
TRUE = np.random.default_rng(0).poisson([[20], [50], [90]], (3, len(HOURS)))
LONG = pl.concat(
    pl.DataFrame({"station": name, "time": HOURS, "count": row}) for name, row in zip("ABC", TRUE, strict=True)
)
WIDE = LONG.pivot("station", index="time")


def once(name):
    return pl.when(pl.col(name).is_first_distinct()).then(name)


def assert_true(source, **options):
    counts = flows.read(source, **options)
    assert counts.areas["area"].to_list() == ["A", "B", "C"] and counts.clock.time_of(0) == HOURS[0]
    np.testing.assert_array_equal(counts.values[:, 0], TRUE)


@pytest.mark.parametrize(
    "table",
    [
        LONG.with_columns(once("station")),
        WIDE.select(
            pl.col("time").dt.date().alias("date"), pl.col("time").dt.hour().alias("hour"), *"ABC"
        ).with_columns(once("date")),
        LONG.with_columns(pl.col("time").dt.strftime("%d/%m/%Y %H:%M")).pivot("time", index="station"),
        pl.concat(
            [
                LONG,
                LONG.group_by("time")
                .agg(pl.col("count").sum())
                .select(pl.lit("All stations").alias("station"), "time", "count"),
            ]
        ),
    ],
    ids=["merged stations", "merged dates", "dates across", "a total among the areas"],
)
def test_layouts_for_the_eye_read_as_the_plain_table(tmp_path, table):
    table.write_csv(tmp_path / "a.csv")
    assert_true(tmp_path / "a.csv")


def test_an_area_called_total_that_is_no_total_stays():
    assert flows.read(LONG.with_columns(pl.col("station").replace("A", "Total"))).values.shape[0] == 3


@pytest.mark.parametrize("header", ["time,A,,B\n,In,Out,In\n", ",A,,B\ntime,In,Out,In\n"])
def test_a_site_merged_over_its_directions(tmp_path, header):
    (tmp_path / "a.csv").write_text(header + WIDE.write_csv(include_header=False))
    counts = flows.read(tmp_path / "a.csv")
    assert counts.areas["area"].to_list() == ["A In", "A Out", "B In"]
    np.testing.assert_array_equal(counts.values[:, 0], TRUE)


def test_a_file_or_a_sheet_for_each_counter(tmp_path):
    (tmp_path / "files").mkdir()
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        for (name,), rows in LONG.partition_by("station", include_key=False, as_dict=True).items():
            rows.write_csv(tmp_path / f"files/{name}.csv")
            rows.write_excel(book, name)
    for source, word in (("files", "file"), ("a.xlsx", "sheet")):
        with pytest.raises(InputError, match="each file, folder or sheet is one area"):
            flows.read(tmp_path / source)
        assert_true(tmp_path / source, columns={"area": word})


def test_a_table_that_mostly_lacks_its_areas_is_refused():
    with pytest.raises(InputError, match="have no area"):
        flows.read(LONG.with_columns(pl.when(pl.int_range(pl.len()) % 3 == 1).then("station")))


def test_dates_of_six_digits_take_their_format():
    table = LONG.select(
        "station", "count", Datum=pl.col("time").dt.strftime("%y%m%d"), Stunde=pl.col("time").dt.hour() + 1
    )
    assert_true(table, columns={"date": "Datum"}, date_format="%y%m%d")


def test_ids_padded_at_one_end_of_the_trips_are_the_same_stations():
    trips = HOURS.to_frame("start_time").with_columns(start_station_id=pl.lit("007"), end_station_id=pl.lit("7"))
    assert flows.count(trips).select(pl.col("area").unique(), pl.sum("inflow", "outflow")).rows() == [("007", 192, 192)]
