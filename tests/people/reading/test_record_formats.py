import json
from datetime import datetime, timedelta

import polars as pl
import pytest

from citycast import InputError, people
from citycast.people.reading.records import read_records

TIMES = [datetime(2024, 5, 13, 8) + timedelta(minutes=10 * n) for n in range(7)]
LOGGED = pl.DataFrame({"time": TIMES, "lat": -33.9, "lon": 151.2, "elevation": 12, "provider": "gps", "hr": None})


def spans(stays):
    return [(p, f"{a:%H:%M}", f"{b:%H:%M}", round(y, 4), round(x, 4)) for p, a, b, y, x in stays[:, :5].rows()]


def test_a_loggers_file_is_one_person_and_its_daily_files_are_one_too(tmp_path):
    LOGGED.write_csv(tmp_path / "ana.csv")
    LOGGED.write_csv(tmp_path / "ben.csv")
    (tmp_path / "cy").mkdir()
    LOGGED.head(3).write_csv(tmp_path / "cy/20240513.csv")
    LOGGED.tail(4).write_csv(tmp_path / "cy/2024-05-14.csv")
    assert spans(people.stays(tmp_path)) == [(name, "08:00", "09:00", -33.9, 151.2) for name in ("ana", "ben", "cy")]


def test_a_column_that_may_hold_ids_is_asked_about_and_the_advice_works(tmp_path):
    LOGGED.with_columns(Fahrt=7).write_csv(tmp_path / "ana.csv")
    with pytest.raises(InputError, match="--column person=file"):
        people.stays(tmp_path / "ana.csv")
    assert people.stays(tmp_path / "ana.csv", columns={"person": "file"})["person"].to_list() == ["ana"]


def test_many_people_with_no_ids_do_not_pass_for_one():
    with pytest.raises(InputError, match="to be one person's"):
        people.stays(pl.concat([LOGGED, LOGGED.with_columns(lat=-33.8)]))


@pytest.mark.parametrize(
    "stamp",
    [
        lambda t: {"timestamp": f"{t:%FT%T}Z"},
        lambda t: {"timestampMs": f"{(t - datetime(1970, 1, 1)).total_seconds():.0f}000"},
    ],
)
def test_googles_records(tmp_path, stamp):
    fixes = [
        {"latitudeE7": 2**32 - 339_000_000, "longitudeE7": 1_512_000_000, "activity": [{}], **stamp(t)} for t in TIMES
    ]
    (file := tmp_path / "ana/Takeout/Location History/Records.json").parent.mkdir(parents=True)
    file.write_text(json.dumps({"locations": fixes}))
    assert spans(people.stays(file)) == [("ana", "18:00", "19:00", -33.9, 151.2)]


def test_googles_timeline_from_either_kind_of_phone(tmp_path):
    when = {"startTime": "2024-05-13T08:00:00.000+10:00", "endTime": "2024-05-13T09:00:00.000+10:00"}
    later = {"startTime": "2024-05-13T10:00:00.000+10:00", "endTime": "2024-05-13T12:00:00.000+10:00"}
    android = [
        {**when, "visit": {"topCandidate": {"placeLocation": {"latLng": "-33.9°, 151.2°"}}}},
        {
            **later,
            "timelinePath": [{"point": "-33.8°, 151.2°", "time": f"2024-05-13T10:{m}:00+10:00"} for m in (10, 40)],
        },
        {**later, "activity": {}},
    ]
    ios = [
        {**when, "visit": {"hierarchyLevel": "0", "topCandidate": {"placeLocation": "geo:-33.9,151.2"}}},
        {
            **later,
            "timelinePath": [
                {"point": "geo:-33.8,151.2", "durationMinutesOffsetFromStartTime": m} for m in ("10", "40")
            ],
        },
    ]
    for document in ({"semanticSegments": android}, ios):
        (tmp_path / "ana.json").write_text(json.dumps(document))
        assert spans(people.stays(tmp_path / "ana.json")) == [
            ("ana", "08:00", "09:00", -33.9, 151.2),
            ("ana", "10:10", "10:40", -33.8, 151.2),
        ]


def test_gpx_times_are_utc_even_without_their_z(tmp_path):
    points = "".join(f'<trkpt lat="-33.9" lon="151.2"><time>{time:%FT%T}</time></trkpt>' for time in TIMES)
    (tmp_path / "u.gpx").write_text(f"<gpx><trk><trkseg>{points}</trkseg></trk></gpx>")
    assert spans(people.stays(tmp_path / "u.gpx")) == [("u", "18:00", "19:00", -33.9, 151.2)]


CALLS = pl.DataFrame({"msisdn": "a", "time": TIMES, "lac": 2, "cell_id": ["7"] * 6 + ["8"]})
TOWERS = pl.DataFrame({"cell": [7, 7], "area": [1, 2], "lat": [50.0, 48.0], "lon": [8.0, 11.0]})


def test_calls_take_their_towers_position_and_unknown_towers_are_counted():
    assert spans(people.stays(CALLS, towers=TOWERS)) == [("a", "08:00", "08:50", 48.0, 11.0)]
    summary = people.timelines(CALLS, towers=TOWERS).summary
    assert list(summary.dropped.values()) == [1] and summary.rows == 7


@pytest.mark.parametrize(
    ("calls", "towers", "message"),
    [
        (CALLS, None, "--towers"),
        (CALLS.drop("lac"), TOWERS, "tower '7' has several positions"),
        (CALLS.rename({"cell_id": "Zelle"}), TOWERS, "--column tower=NAME"),
        (CALLS.with_columns(lac=3), TOWERS, "7 with a tower that the table of towers lacks"),
    ],
)
def test_towers_that_cannot_be_matched_are_explained(calls, towers, message):
    with pytest.raises(InputError, match=message):
        people.stays(calls, towers=towers)


def test_a_coarse_fix_goes_only_where_a_finer_one_tells_the_place():
    hours = [0, 0.2, 3, 6, 9, 40]
    fixes = pl.DataFrame(
        {
            "person": "a",
            "time": [TIMES[0] + timedelta(hours=hour) for hour in hours],
            "lat": [48.0, 48.1, 48.02, 48.3, 48.0, 48.02],
            "lon": 11.0,
            "accuracy": [10, 900, 2500, 2500, 10, 2500],
        }
    )
    records = read_records(fixes)
    assert records.order[slice(*records.bounds[0])].tolist() == [0, 3, 4, 5]
    assert not read_records(fixes.with_columns(accuracy=2500)).summary.dropped


@pytest.mark.parametrize(("sunday", "skipped_days"), [(0, 0), (1, 0), (0, 1), (1, 9)])
def test_yjmob_keeps_its_weekdays_and_its_numbers_whether_days_count_from_0_or_1(sunday, skipped_days):
    rows = [
        (7, day + sunday, t, 10, 5) for day in range(skipped_days, 28) for t in (14, 24) if t > 14 or 0 < day % 7 < 6
    ]
    timelines = people.timelines(pl.DataFrame(rows, ["uid", *"dtxy"], orient="row"), cell_m=500, slot_minutes=30)
    assert timelines.weekdays()[0] == (skipped_days - 1) % 7
    assert people.forecast(timelines, days=1, model="habit").to_yjmob()["d"].unique().to_list() == [28 + sunday]
