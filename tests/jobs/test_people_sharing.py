"""Moving one person moves no shared figure by more than its rounding."""

import json
import re
from operator import attrgetter

import numpy as np
import polars as pl
import pytest

from citycast import people
from citycast.jobs.people_epidemic import write_epidemic
from citycast.jobs.people_files import outdated_files
from citycast.jobs.people_forecast import forecast_people
from citycast.jobs.people_tables import write_analysis
from tests.people.made_up import WEEK, diary
from tests.people.made_up_zones import crowd, squares

PANEL, THRESHOLD, PEOPLE_STEP = 243, 16, 8
# D has a heavy phone for each of many residents, and E has none but the mover's.
ZONES = squares("ABCDE", side=2000)
CENSUS = dict(zip("ABCDE", [9000, 7000, 5000, 12_000, 30_000], strict=True))
POPULATIONS = {"unscaled": None, "total": 63_000.0, "census": CENSUS}
MOVES = {
    "to another job": ("I" * 9 + "A" * 8 + "I" * 7, "I" * 7 + "E" * 12 + "I" * 5),
    "house": ("I" * 9 + "A" * 8 + "I" * 7, "G" * 9 + "A" * 8 + "G" * 7),
    "restlessly": ("A" * 24, "AB" * 12),
    "far away": ("G" * 9 + "C" * 8 + "G" * 7, "G" * 8 + "Z~Z~Z~Z~" + "G" * 8),
}
CASES = [(seed, *case) for seed, case in enumerate((move, scale) for move in MOVES for scale in POPULATIONS)]
AMOUNTS = ("trips", "population", "days", "low", "high")
NUMBER = r"\d[\d,]*(?:\.\d+)?%?"


@pytest.fixture(scope="module", params=CASES, ids=lambda case: "-".join(case[1:]))
def worlds(request):
    """Two sets of records that differ in one person, their timelines, and the population."""
    seed, move, scale = request.param
    generator, others = np.random.default_rng(seed), crowd(PANEL - 1, *WEEK).sort("person", "time")
    homes = generator.choice(7, (PANEL - 1, 1, 1), p=[0.2, 0.2, 0.15, 0.15, 0.12, 0.12, 0.06])
    jobs, since_leaving = (
        generator.choice([0, 1, 2, 4], homes.shape),
        np.arange(24) - generator.integers(7, 10, (PANEL - 1, 7, 1)),
    )
    others = others.with_columns(
        x=500.0 + 1000 * np.where((since_leaving >= 0) & (since_leaving < 8), jobs, homes).ravel()
    )
    records = [pl.concat([others, diary(*[day] * 7, person="mover")]) for day in MOVES[move]]
    return records, list(map(people.timelines, records)), POPULATIONS[scale]


def stated(words, *texts):
    """The largest step that the notes give."""
    found = [re.search(rf"{words} to steps of (?:[\d,]+ to )?([\d,]*\d)", text)[1] for text in texts]
    return max(float(step.replace(",", "")) for step in found)


def evident_step(*tables):
    """The largest step that the counts themselves show."""
    counts = (table.select(pl.selectors.by_name(AMOUNTS, require_all=False)).to_numpy() for table in tables)
    return max(np.gcd.reduce(values.astype(int), None) if values.size else PEOPLE_STEP for values in counts)


def assert_tables_close(first, second, step, ends=1):
    """`ends` is how many steps the ends of an interval may move."""
    values = [name for name in first.columns if name in (*AMOUNTS, "people", "share")]
    keys, amount = [name for name in first.columns if name not in values], values[0]
    both = first.join(second, on=keys, how="full", coalesce=True, nulls_equal=True)
    assert first.columns == second.columns
    assert len(both)
    for name in values:
        whole = first[amount].sum() / first["share"].sum() if name == "share" else 1
        most = PEOPLE_STEP if name == "people" else 2 * step / whole if name == "share" else step
        most *= ends if name in ("low", "high") else 1
        assert ((both[name] - both[f"{name}_right"]).abs().drop_nulls() <= most).all(), name
        assert name == "share" or (first[name] % PEOPLE_STEP == 0).all(), name
    # A row can come or go only at the very edge of being withheld.
    alone = both.filter(pl.col("people").is_null() | pl.col("people_right").is_null())
    least = {name: pl.coalesce(name, f"{name}_right") for name in values}
    counts = next((name for name in AMOUNTS[:3] if name in values), "people")
    assert alone.filter(least["people"] > THRESHOLD, least[counts] > step).is_empty()


def assert_texts_close(first, second, step):
    """The same words, with shares in round steps and no exact size of the panel."""
    assert re.sub(NUMBER, "#", first) == re.sub(NUMBER, "#", second)
    assert str(PANEL) not in re.findall(NUMBER, first)
    for pair in zip(re.findall(NUMBER, first), re.findall(NUMBER, second), strict=True):
        one, other = (float(number.replace(",", "").rstrip("%")) for number in pair)
        is_share = pair[0].endswith("%")
        assert abs(one - other) <= (20 if is_share else step), pair
        assert not is_share or one % 5 == 0, pair


def embedded(page):
    return [json.loads(data) for data in re.findall(r'<script type="application/json">(.*?)</script>', page)]


def map_values(data):
    return {
        (time, name): value
        for time, row in zip(data["times"], data["values"], strict=True)
        for name, value in zip(data["names"], row, strict=False)
        if value is not None
    }


def test_the_main_job(worlds, tmp_path, monkeypatch):
    from citycast.jobs import people_outputs

    (records, _, population), drawn, draw = worlds, [], people_outputs.forecast_page

    def spy(tables, *arguments, is_released, **options):
        drawn.extend([tables] * is_released)
        return draw(tables, *arguments, is_released=is_released, **options)

    monkeypatch.setattr(people_outputs, "forecast_page", spy)
    options = {"model": "habit", "days": 1, "samples": 2, "zones": ZONES, "period": "day", "population": population}
    shares = [tmp_path / name / "share" for name in "ab"]
    for world, share in zip(records, shares, strict=True):
        forecast_people(world, share.parent, **options)
    notes, pages = ([(s / name).read_text(encoding="utf-8") for s in shares] for name in ("README.txt", "report.html"))
    steps = {"od": stated("trips", *notes), "presence": stated("presence", *notes)}

    checked = {"README.txt", "report.html", "zones.geojson", "od_matrix.csv", "od_totals.csv"}
    assert {path.name for path in shares[0].iterdir()} == checked | {
        f"{n}.{e}" for n in steps for e in ("csv", "parquet")
    }
    assert len({(share / "zones.geojson").read_bytes() for share in shares}) == 1
    assert_texts_close(*notes, max(steps.values()))
    for name, step in steps.items():
        assert_tables_close(*(pl.read_parquet(share / f"{name}.parquet") for share in shares), step)
        assert_tables_close(*(pl.read_csv(share / f"{name}.csv") for share in shares), step)
    assert_tables_close(*(pl.read_csv(share / "od_totals.csv") for share in shares), steps["od"])
    assert_tables_close(*(tables.outflows.drop("destination") for tables in drawn), 3 * steps["od"])
    od, presence = (pl.read_parquet(shares[0] / f"{name}.parquet") for name in steps)
    assert sorted(pl.read_csv(shares[0] / "od_matrix.csv")[:, 2:].unpivot()["value"].drop_nulls()) == sorted(
        od["trips"]
    )

    # The page draws released tables alone, and adds a headline, the backtest and the notes.
    for name in (f"{days}.{table}" for days in ("ahead", "recent") for table in ("trips", "motifs", "distances")):
        pair = [attrgetter(name)(tables) for tables in drawn]
        assert_tables_close(*pair, min(evident_step(*pair), 4 * steps["presence"]))
    flows, present = embedded(pages[0])[:2]
    assert {link[2] for link in flows["links"][0]} == set(od.filter(pl.col("origin") != pl.col("destination"))["trips"])
    assert sorted(map_values(present).values()) == sorted(presence["population" if population else "people"])
    for part in (r'<div class="figures">.*?\n', r"How far to trust it.*?<script>"):
        texts = (re.sub("<.*?>", " ", re.search(part, page, re.DOTALL)[0]) for page in pages)
        assert_texts_close(*texts, 16 * steps["presence"])


@pytest.mark.parametrize("analysis", ["od", "presence", "motifs", "distances", "departures"])
def test_a_released_analysis(worlds, tmp_path, analysis):
    (_, timelines, population), outs = worlds, [tmp_path / f"{name}.parquet" for name in "ab"]
    options = {"zones": ZONES, "population": population} if analysis in ("od", "presence") else {}
    for subject, out in zip(timelines, outs, strict=True):
        write_analysis(analysis, subject, out, release=True, **options)
    notes = [out.with_suffix(".parquet.txt").read_text() for out in outs]
    assert_tables_close(*map(pl.read_parquet, outs), stated("counts", *notes))
    assert_texts_close(*notes, stated("counts", *notes))

    tables = [people.release(getattr(people, analysis)(subject, **options)) for subject in timelines]
    # A finished table cannot be trimmed, so a restless person doubles its step, and intervals round outwards anew.
    assert_tables_close(*tables, evident_step(*tables), ends=1 if len(set(map(evident_step, tables))) == 1 else 2)


def test_the_epidemic(worlds, tmp_path):
    (_, timelines, population), shares = worlds, [tmp_path / name / "share" for name in "ab"]
    scenarios = {"distancing": people.Scenario(cut_contacts=0.5)}
    for world, share in zip(timelines, shares, strict=True):
        options = {"population": population, "days": 21, "runs": 10, "scenarios": scenarios}
        write_epidemic(people.epidemic(world, ZONES, **options), share.parent)
    step = PEOPLE_STEP * (260 if population else 1)
    for name in ("epidemic_curves.csv", "epidemic_summary.csv"):
        first, second = (pl.read_csv(share / name).select(pl.selectors.numeric()) for share in shares)
        assert np.nanmax(np.abs((first - second).to_numpy())) <= step
    curves = pl.read_csv(shares[0] / "epidemic_curves.csv")
    assert curves["susceptible"][0] + curves["infectious"][0] == (63_000 if population else 240)
    assert population or (curves.drop("scenario", "time").to_numpy() % PEOPLE_STEP == 0).all()
    assert str(PANEL) not in (shares[0].parent / "epidemic.json").read_text().split('"files"')[0]
    first, second = (
        map_values(embedded((share / "epidemic.html").read_text(encoding="utf-8"))[-1]) for share in shares
    )
    assert max(abs(first[key] - second[key]) for key in first.keys() & second.keys()) <= step


def test_many_peoples_many_trips_are_not_trimmed(tmp_path):
    write_analysis("od", people.timelines(crowd(40, "AB" * 10 + "AAAA")), tmp_path / "od.csv", release=True)
    assert pl.read_csv(tmp_path / "od.csv")["trips"].to_list() == pytest.approx([400, 400], abs=32)


def test_nothing_made_under_a_lower_threshold_stays_in_share(tmp_path):
    records = crowd(40, *WEEK)
    outbreak = people.epidemic(people.timelines(records), runs=2)

    def shared():
        return {path.name for path in (tmp_path / "share").iterdir()} & {"epidemic.html", "od.csv", "report.html"}

    forecast_people(records, tmp_path, model="habit", days=1, min_people=20)
    write_epidemic(outbreak, tmp_path, 20)
    assert shared() == {"epidemic.html", "od.csv", "report.html"}
    assert outdated_files(tmp_path, 20) == []
    write_epidemic(outbreak, tmp_path, 24)
    assert shared() == {"epidemic.html"}
    forecast_people(records, tmp_path, model="habit", days=1, min_people=32)
    assert shared() == {"od.csv", "report.html"}
    write_epidemic(outbreak, tmp_path, 41)
    assert not list((tmp_path / "share").iterdir())


def test_a_shared_standard_error_is_rounded_up_and_never_to_zero(tmp_path):
    scenarios = {"distancing": people.Scenario(cut_contacts=0.5), "the same": people.Scenario(cut_contacts=1e-12)}
    outbreak = people.epidemic(people.timelines(crowd(200, *WEEK)), days=30, runs=10, scenarios=scenarios)
    exact = write_epidemic(outbreak, tmp_path).summary
    shared = pl.read_csv(tmp_path / "share/epidemic_summary.csv")["difference_error"]
    steps = np.where(exact["measure"] == "peak_day", 1, PEOPLE_STEP)
    assert exact["difference_error"].min() == 0
    np.testing.assert_array_equal(shared, steps * np.maximum(np.ceil(exact["difference_error"].to_numpy() / steps), 1))
