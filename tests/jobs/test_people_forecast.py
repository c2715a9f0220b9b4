import json
import re

import polars as pl
import pytest

from citycast import InputError
from citycast.jobs.people_demo import demo_people
from citycast.jobs.people_forecast import forecast_people
from citycast.space.zones import zones_from
from tests.people.made_up import AT_WORK, WEEK, diary
from tests.people.made_up_zones import crowd, squares
from tests.report.browser import opened

LONER = diary(*["W" * 3 + "Z" * 3 + "Y" * 3 + "W" * 15] * 14, person="loner-5f3a")
HOSTILE = ["<script>console.log(1)</script>", "x", "=1+1"]


def run(records, out, **options):
    result = forecast_people(records, out, {}, **{"model": "habit", "days": 2} | options)
    return result, json.loads((out / "run.json").read_text())


def shared_files(out):
    return {path.name: path.read_bytes() for path in (out / "share").iterdir()}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    run(pl.concat([crowd(41, *WEEK * 2), LONER]), folder)
    return folder


def test_private_is_complete_and_its_owners_alone(out):
    assert all(path.stat().st_mode & 0o077 == 0 for path in [out / "private", *(out / "private").iterdir()])
    assert len(pl.read_parquet(out / "private/forecast.parquet")) == 42 * 48
    assert pl.read_parquet(out / "private/od.parquet")["trips"].sum() == 2 * (41 * 2 + 3)
    assert pl.read_parquet(out / "private/presence.parquet")["people"].sum() == 42 * 48


def test_share_holds_the_crowd_and_no_trace_of_the_loner(out):
    assert pl.read_parquet(out / "share/od.parquet")["trips"].to_list() == [40] * 4
    assert pl.read_parquet(out / "share/presence.parquet")["people"].to_list() == [40] * 48
    theirs = pl.read_parquet(out / "private/presence.parquet").filter(people=1)["area"].unique()
    assert len(theirs) == 3
    for content in shared_files(out).values():
        assert not any(secret.encode() in content for secret in ["loner", "A>B B>C", "A&gt;B B&gt;C", *theirs])


def test_share_is_the_same_wherever_and_whenever_the_loner_goes(out, tmp_path):
    other = diary(*["Q" * 19 + "K" * 2 + "Q" * 3] * 14, person="someone-else")
    run(pl.concat([crowd(41, *WEEK * 2), other]), tmp_path)
    assert shared_files(tmp_path) == shared_files(out)


def test_outputs_say_what_a_trip_is_and_what_was_withheld(out):
    for name in ("README.txt", "report.html"):
        text = (out / "share" / name).read_text(encoding="utf-8")
        assert "change of 1000 m cell from one 60-minute slot" in text
        assert "may be withheld rather than zero" in text
    assert json.loads((out / "run.json").read_text())["aggregates"]["shared_zones"] == "1 km squares"


def test_the_users_zones_stay_as_they_are_and_their_names_stay_text(tmp_path):
    run(crowd(40, *WEEK), tmp_path, zones=squares(HOSTILE), population=4000.0, period="day")
    assert pl.read_parquet(tmp_path / "share/od.parquet").select("origin", "trips").rows()[:2] == [
        (HOSTILE[0], 4000),
        ("=1+1", 4000),
    ]
    assert zones_from(tmp_path / "share/zones.geojson", geographic=False).areas.to_list() == HOSTILE
    for name in ("od.csv", "od_matrix.csv", "presence.csv"):
        assert set(re.findall(r".?=1\+1", (tmp_path / "share" / name).read_text())) == {"'=1+1"}
    assert "<td>&lt;script&gt;console.log(1)&lt;/script&gt;</td>" in opened(tmp_path / "share/report.html")


@pytest.mark.parametrize(
    "records", [diary(*WEEK), diary(AT_WORK), diary("...A"), crowd(15, *WEEK)], ids=["one", "a day", "a ping", "15"]
)
def test_too_small_a_panel_shares_only_the_reason(tmp_path, records):
    _, about = run(records, tmp_path)
    page = (tmp_path / "share/report.html").read_text(encoding="utf-8")
    assert "Only a larger panel would help" in page
    assert "2024" not in page.split("<script>")[0].split("</style>")[1]
    assert pl.read_parquet(tmp_path / "share/presence.parquet").is_empty()
    assert "Private: nothing is withheld" in (tmp_path / "private/complete_report.html").read_text(encoding="utf-8")
    assert any("larger panel" in warning for warning in about["data"]["warnings"])


def test_fine_zones_that_release_little_say_what_would_help(tmp_path):
    records = pl.concat(crowd(5, *[home * 9 + "A" * 8 + home * 7] * 7, prefix=home) for home in "BCDEF")
    run(records, tmp_path, zones=squares("ABCDEF"))
    assert "What would help: a larger panel, larger zones" in opened(tmp_path / "share/report.html")
    assert pl.read_parquet(tmp_path / "share/presence.parquet")["area"].unique().to_list() == ["A"]
    run(crowd(40, *WEEK), tmp_path, zones=squares("ABCDEF"))
    assert not (tmp_path / "private/complete_report.html").exists()


@pytest.mark.parametrize("options", [{"period": "5h"}, {"min_people": 3}, {"population": {"X": 1}}, {"zones": "h3:8"}])
def test_a_mistake_leaves_the_earlier_result_whole(out, options):
    before = shared_files(out)
    with pytest.raises(InputError):
        run(crowd(20, *WEEK), out, **options)
    assert shared_files(out) == before


def test_the_demo_fills_a_report_that_runs_in_a_browser(tmp_path):
    demo_people(tmp_path, people=150, days=9)
    shown = opened(tmp_path / "share/report.html")
    assert shown.count('<figure class="map">') == 2
    assert re.search(r'<path d="[^"]+" class="s\d"', shown)
    assert all(
        words in shown for words in ("Recent weeks", "The shape of a day", "had the right cell", "were filled in")
    )


def test_the_result_names_its_files_scores_and_warnings(tmp_path):
    records = crowd(24, *WEEK * 2)
    result, about = run(pl.concat([records, records.head(2)]), tmp_path, cell_m=500)
    assert (about["settings"]["cell_m"], result.people, result.days) == (500, 24, 2)
    assert set(result.files.values()) == {path for path in tmp_path.rglob("[!.]*") if path.is_file()}
    assert result.report == result.files["share/report.html"]
    assert result.scores["metric"].to_list() == [row["metric"] for row in about["backtest"]]
    assert result.warnings[0].startswith("Dropped 2 rows")
    assert str(result).endswith(f"Open {result.report}")


def test_a_misspelt_keyword_is_named(tmp_path):
    with pytest.raises(InputError, match="no option 'cell_size'"):
        run(crowd(24, *WEEK), tmp_path, cell_size=500)


def test_shared_totals_have_the_trips_of_withheld_rows(tmp_path):
    leaving_at = {hour: "B" * hour + "A" * (20 - hour) + "B" * 4 for hour in range(4, 14)}
    records = pl.concat(crowd(12, *[day] * 14, prefix=f"at{hour}-") for hour, day in leaving_at.items())
    run(records, tmp_path, zones=squares("AB"), period="1h")
    assert pl.read_parquet(tmp_path / "share/od.parquet")["origin"].to_list() == ["A"] * 2
    totals = pl.read_csv(tmp_path / "share/od_totals.csv").select("origin", "destination", "trips")
    assert totals.rows() == [("A", "B", 240), ("B", "A", 240)]
    assert re.search(
        r"<td>B</td>\s*<td>A</td>\s*<td[^>]*>240</td>", (tmp_path / "share/report.html").read_text("utf-8")
    )


def test_a_zone_is_shaded_by_all_the_trips_from_it(tmp_path):
    records = pl.concat(crowd(12, *["A" * 9 + job * 8 + "A" * 7] * 14, prefix=job) for job in "BCDE")
    run(records, tmp_path, zones=squares("ABCDE"), period="day")
    page = (tmp_path / "share/report.html").read_text("utf-8")
    flows = json.loads(re.search(r'<script type="application/json">(.*?)</script>', page)[1])
    assert (flows["names"][0], flows["values"], flows["links"]) == ("A", [[48], [48]], [[], []])


def test_the_verdict_puts_the_tables_first(out):
    about = json.loads((out / "run.json").read_text())
    assert re.search("Flows were off by 0%, against 0% for the average of past weeks.*right cell", about["verdict"])
    assert {"FlowError", "PresenceBias", "HourlyCover", "Acc"} <= {row["metric"] for row in about["backtest"]}


def test_holidays_among_the_forecast_days_are_named(out, tmp_path, caplog):
    caplog.set_level("INFO", "citycast")
    run(crowd(20, *WEEK * 2), tmp_path, country="DE")
    said = "The forecast treats Monday 2024-05-20 as a public holiday."
    assert said in caplog.text
    assert said in (tmp_path / "share/report.html").read_text(encoding="utf-8")
    assert "public holiday" not in (out / "share/report.html").read_text(encoding="utf-8")
