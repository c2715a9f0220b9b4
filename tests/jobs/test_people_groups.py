"""However people are split into groups, and wherever the groups are worked on, the results are the same."""

import json
from datetime import timedelta

import fsspec
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from citycast import InputError, people
from citycast.jobs.people_forecast import forecast_people
from citycast.jobs.people_streaming import streamed_panel
from citycast.people.models.habit import Habit
from citycast.people.slots.building import Sizes
from tests.loopback import kill_this_worker_once
from tests.people.made_up import WEEK
from tests.people.made_up_zones import crowd

TABLES = ("private/forecast", "private/od", "private/presence", "share/od", "share/presence")


def run(records, out, reading=None, **options):
    forecast_people(records, out, reading, **{"model": "habit", "days": 2, "samples": 4} | options)
    return out


def assert_same(out, expected):
    for name in TABLES:
        assert_frame_equal(*(pl.read_parquet(folder / f"{name}.parquet") for folder in (out, expected)))
    assert (out / "share/report.html").read_bytes() == (expected / "share/report.html").read_bytes()
    ours, theirs = (json.loads((folder / "run.json").read_text()) for folder in (out, expected))
    assert ours["data"] | {"source": ""} == theirs["data"] | {"source": ""}
    assert ours["aggregates"] == theirs["aggregates"]


@pytest.fixture(scope="module")
def records(small_city):
    """Shuffled and cut off at noon, with repeats, rows of nobody, people long silent, and a straggler."""
    pings, first = small_city.pings, small_city.pings["time"].dt.truncate("1d").min()
    gone = pl.col("person").is_in(pings["person"].unique().sort().head(12).implode())
    pings = pings.filter(pl.col("time") < pl.when(gone).then(first + timedelta(4)).otherwise(first + timedelta(20.5)))
    extra = [pings.head(5), pings.head(3).with_columns(person=pl.lit(None, pl.String))]
    late = pings.head(1).with_columns(person=pl.lit("zz"), time=pl.col("time") + timedelta(40))
    return pl.concat([pings, *extra, late]).sample(fraction=1, shuffle=True, seed=0)


@pytest.fixture(scope="module")
def options(small_city):
    return {"zones": small_city.districts, "population": small_city.districts}


@pytest.fixture(scope="module")
def whole(records, options, tmp_path_factory):
    return run(records, tmp_path_factory.mktemp("whole"), **options)


@pytest.fixture(scope="module")
def by_week(records, tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    records.with_columns(week=pl.col("time").dt.week()).write_parquet(folder, partition_by="week", row_group_size=1500)
    return folder


def test_the_job_writes_what_the_library_gives(records, options, whole):
    forecast = people.forecast(people.timelines(records), days=2, model="habit")
    period = json.loads((whole / "run.json").read_text())["aggregates"]["period"]
    assert_frame_equal(pl.read_parquet(whole / "private/forecast.parquet"), forecast.best())
    assert_frame_equal(
        pl.read_parquet(whole / "private/od.parquet"), people.od(forecast, period=period, samples=4, **options)
    )
    presence = people.presence(forecast, samples=4, zeros=False, **options)
    assert_frame_equal(pl.read_parquet(whole / "private/presence.parquet"), presence)


@pytest.mark.parametrize("kind", ["frame", "a.parquet", "a.csv", "folder", "url"])
def test_groups_change_nothing(records, options, whole, by_week, tmp_path, kind, caplog):
    source = {"frame": records, "folder": by_week, "url": f"memory://{tmp_path.name}"}.get(kind, tmp_path / kind)
    if kind == "url":
        fsspec.filesystem("memory").put(str(by_week), source, recursive=True)
    elif "." in kind:
        getattr(records, f"write_{kind[2:]}")(source)
    caplog.set_level("INFO", "citycast")
    assert_same(run(source, tmp_path / "out", sizes=Sizes(rows=len(records) // 5, slots=7000), **options), whole)
    assert "groups of people" in caplog.text


def test_a_cluster_gives_the_same_for_a_saved_network(records, by_week, dask_client, tmp_path):
    people.fit(people.timelines(records), max_minutes=0).save(tmp_path / "model")
    model = str(tmp_path / "model")
    here = run(by_week, tmp_path / "here", model=model)
    assert_same(run(by_week.as_uri(), tmp_path / "there", model=model, scheduler=dask_client.scheduler.address), here)


def test_a_worker_killed_midway_changes_nothing(options, whole, by_week, dask_client, tmp_path):
    marker = tmp_path / "killed"

    class Deadly(Habit):
        def predict(self, past, days):
            if "zz" in past.people:
                kill_this_worker_once(marker)
            return super().predict(past, days)

    assert_same(run(by_week, tmp_path / "out", model=Deadly, scheduler=dask_client, **options), whole)
    assert marker.exists()


def test_the_threshold_applies_to_everyone_and_not_to_each_group(tmp_path):
    run(crowd(24, *WEEK), tmp_path, sizes=Sizes(rows=500, sample_slots=1000))
    assert pl.read_parquet(tmp_path / "share/od.parquet")["people"].to_list() == [24] * 4


def test_a_group_with_nobody_before_the_start_is_left_out(tmp_path):
    early, late = crowd(20, *WEEK), crowd(20, *["." * 24] * 5, *WEEK[5:], prefix="z")
    start = str(early["time"].min().date() + timedelta(3))
    run(pl.concat([early, late]), tmp_path, start=start, sizes=Sizes(slots=1000))
    assert set(pl.read_parquet(tmp_path / "private/forecast.parquet")["person"]) == set(early["person"])


def test_yjmobs_marks_are_filled_in_whichever_group_has_them(tmp_path):
    rows = [
        (uid, d, t, *[999 if uid > 6 and d > 5 else uid + t // 24 + 1] * 2)
        for uid in range(9)
        for d in range(8)
        for t in (9, 30)
    ]
    table = pl.DataFrame(rows, ["uid", "d", "t", "x", "y"], orient="row")
    run(table, tmp_path, {"cell_m": 500, "slot_minutes": 30}, sizes=Sizes(rows=60, slots=800))
    expected = table.filter(x=999).with_columns(**dict.fromkeys("xy", pl.col("uid") + pl.col("t") // 24 + 1))
    assert_frame_equal(pl.read_csv(tmp_path / "private/forecast_yjmob.csv"), expected)


def test_groups_in_different_time_zones_take_that_of_most(tmp_path):
    times = crowd(9, *WEEK).select("person", pl.col("time").dt.replace_time_zone("UTC"))
    in_tokyo = pl.col("person").rank("dense") > 3
    pings = times.with_columns(lat=35.7, lon=pl.when(in_tokyo).then(139.7).otherwise(51.4))
    about = json.loads((run(pings, tmp_path, sizes=Sizes(rows=600)) / "run.json").read_text())
    assert (about["data"]["time_zone"], about["settings"]["country"]) == ("Asia/Tokyo", "JP")


def test_a_shifted_row_is_named_by_its_place_in_the_whole_file(tmp_path):
    lines = crowd(3, *WEEK).write_csv().splitlines()
    lines[400] += ",7"
    (tmp_path / "a.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match="row 400 under the header"):
        run(tmp_path / "a.csv", tmp_path / "out", sizes=Sizes(rows=300))


def analyses(subject, options):
    closing = {"closing": people.Scenario(close_zones=[options["zones"]["area"][0]])}
    outbreaks = (
        people.epidemic(subject, **options, runs=2, samples=2, scenarios=closing, mixing=mixing).by_zone
        for mixing in ("residents", "moves")
    )
    by_zone = (count(subject, **options, samples=2) for count in (people.od, people.presence))
    patterns = (count(subject, samples=2) for count in (people.motifs, people.distances, people.departures))
    return [*outbreaks, *by_zone, *patterns]


@pytest.mark.parametrize(("days", "is_here"), [(None, True), (2, True), (2, False)])
def test_streamed_analyses_give_what_the_library_gives(request, records, options, tmp_path, days, is_here):
    timelines = people.timelines(records)
    subject = people.forecast(timelines, days=days, model="habit") if days else timelines
    where = {"sizes": Sizes(slots=20_000), "scheduler": None if is_here else request.getfixturevalue("dask_client")}
    with streamed_panel(records, tmp_path, forecast_days=days, model="habit", samples=2, **where) as panel:
        assert len(panel.partitions) > 1
        for ours, theirs in zip(analyses(panel, options), analyses(subject, options), strict=True):
            assert_frame_equal(ours, theirs)
    assert not list(tmp_path.iterdir())


def test_a_group_of_silent_people_counts_on_its_own_days_alone(tmp_path):
    records = pl.concat([crowd(2, WEEK[0], prefix="a"), crowd(2, *WEEK * 3, prefix="z")])
    timelines = people.timelines(records)
    with streamed_panel(records, tmp_path, sizes=Sizes(slots=2 * 21 * 24)) as panel:
        assert panel.counted[: len(panel.partitions[0].people)].any(0).tolist() == [True] + [False] * 20
        assert_frame_equal(people.od(panel, population=100), people.od(timelines, population=100))
        for mixing in ("residents", "moves"):
            assert_frame_equal(*(people.epidemic(days, runs=2, mixing=mixing).by_zone for days in (panel, timelines)))
