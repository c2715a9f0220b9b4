import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from citycast import InputError, simulate
from citycast.jobs.places_match import match_places
from citycast.places.encoder import embedding
from citycast.places.matching import linking, ranker
from citycast.places.matching.scores import match_scores
from citycast.space.distance import METRES_PER_DEGREE
from tests.places import tiny

CITY = simulate.city(people=1, days=1)
MAP, LISTINGS = CITY.places, CITY.listings.drop("place")
TRUTH = CITY.listings.with_row_index("right").rename({"place": "left"})


def match(left, right, **options):
    return linking.match(left, right, **{"max_encoded": 0} | options)


def street(*places):
    """Names, metres along one street, and perhaps addresses."""
    rows = [(name, 1 + metres / METRES_PER_DEGREE, 30.0, *rest, None)[:4] for name, metres, *rest in places]
    return pl.DataFrame(rows, {"name": str, "lat": float, "lon": float, "address": str}, orient="row")


def pairs(found):
    return set(found.select("left", "right").rows())


def test_the_simulated_listings_find_their_places():
    scores = match_scores(match(MAP, LISTINGS), TRUTH)
    assert scores["precision"] > 0.95 and scores["recall"] > 0.95


def test_neither_side_nor_row_order_changes_a_score():
    found = match(MAP, LISTINGS).select("left", "right", "score")
    swapped = match(LISTINGS.reverse(), MAP).select("score", left="right", right=len(LISTINGS) - 1 - pl.col("left"))
    assert_frame_equal(found, swapped, check_row_order=False, check_column_order=False, abs_tol=0.02)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("St. Brendan's Church", "SAINT BRENDANS CHURCH"),
        ("The Blue Heron", "Blue Heron Bar & Kitchen"),
        ("Café Müller", "Cafe Muller (Hauptbahnhof)"),
        ("KFC", "Kentucky Fried Chicken"),
        ("Brew Lab", "Brewlab Coffee"),
        ("東京ラーメン一番", "東京ラーメン一番 渋谷店"),
        ("Аптека Ригла", "аптека «ригла»"),
        ("مطعم النخيل", "مطعم النخيل الرياض"),
        ("ร้านกาแฟดอยช้าง", "กาแฟดอยช้าง"),
        ("☕", "☕"),
    ],
)
def test_two_spellings_of_a_name_match(ours, theirs):
    assert pairs(match(street((ours, 0), ("Zoo", 30)), street(("Dry Dock", 5), (theirs, 15)))) == {(0, 1)}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("Kelvin Primary School", "Kelvin Secondary School"),
        ("Block 123", "Block 124"),
        ("Marlowe Hotel", "Car Park @ Marlowe Hotel"),
        ("Golden Lotus", "Golden Dragon"),
        ("北京烤鸭店", "上海小笼包店"),
        ("Joe's Pizza", "Tony's Pizza"),
        ("Blue Heron", "Аптека"),
        ("中国银行", "中国移动"),
    ],
)
def test_a_look_alike_next_door_is_no_partner(ours, theirs):
    assert match(street((ours, 0)), street((theirs, 30)), top_k=1)["score"].item() < 0.5


def test_branches_of_a_chain_stay_apart():
    ours = street(*(("Starbucks", metres) for metres in (0, 250, 600, 1500)))
    theirs = street(*(("Starbucks Coffee", metres) for metres in (610, 15, 240, 1000)))
    assert pairs(match(ours, theirs)) == {(0, 1), (1, 2), (2, 0)}


def test_a_branch_is_not_taken_for_a_second_entry_of_its_neighbour():
    assert pairs(match(street(("Subway", 0), ("Subway", 150)), street(("Subway", 10)))) == {(0, 0)}
    assert match(street(("Subway", 0)), street(("Subway", 1000))).is_empty()


def test_in_long_tables_too_a_chains_next_branch_gets_no_partner():
    ours = pl.concat([street(("Burger Barrow", 0), ("Burger Barrow", 150)), MAP], how="diagonal")
    found = match(ours, pl.concat([street(("Burger Barrow", 10)), LISTINGS], how="diagonal"))
    assert pairs(found.filter(right=0)) == {(0, 0)}


def test_an_address_decides_between_branches_equally_near():
    ours = street(("Subway", 0, "12 Harbour Road"), ("Subway", 200, "85 Mill Lane"))
    assert pairs(match(ours, street(("Subway", 100, "85 Mill Ln")))) == {(1, 0)}


def test_a_place_listed_twice_matches_twice():
    theirs = street(("Wildwood Bistro", 10), ("Wildwood bistro", 20))
    assert pairs(match(street(("Wildwood Bistro", 0)), theirs)) == {(0, 0), (0, 1)}


def test_incomplete_rows_keep_their_numbers_and_get_no_partner():
    ours = street((None, 0), ("Wildwood", float("nan")), ("Wildwood", 0))
    found = match(ours, street(("Wildwood", 10)))
    assert pairs(found) == {(2, 0)} and found["distance_m"][0] == 10
    assert match(ours[:2], ours).schema == match(ours, ours.clear()).schema == found.schema


def test_tables_of_two_regions_give_nothing_and_say_so(caplog):
    assert match(MAP, street(("Wildwood", 0))).is_empty() and "of one region" in caplog.text


def test_places_match_across_the_antimeridian():
    ours = pl.DataFrame({"name": ["Taveuni Dive"], "lat": [-16.8], "lon": [179.9999]})
    assert len(match(ours, ours.with_columns(lon=-179.9999))) == 1


def test_top_k_ranks_candidates_however_unlikely():
    found = match(street(("Wildwood", 0)), street(("Zoo", 5), ("Wildwood", 20), ("Wildwood Road", 400)), top_k=2)
    assert found["rank"].to_list() == [1, 2] and found["right"][0] == 1 and found["score"][1] < 0.5


def test_only_the_most_doubtful_pairs_reach_the_encoder(monkeypatch):
    read, vectors = [], embedding.vectors
    monkeypatch.setattr(
        embedding, "vectors", lambda t, rows, *a, **k: read.append(len(rows)) or vectors(t, rows, *a, **k)
    )
    monkeypatch.setattr(ranker, "with_cosines", lambda weights, logits, cosines: logits + 2 + cosines)
    plain, asked = (match(MAP, LISTINGS, min_score=0, max_encoded=most, model=tiny.model()) for most in (0, 3))
    both = plain.join(asked, on=["left", "right"])
    changed = both.filter(pl.col("score") != pl.col("score_right"))
    assert len(changed) == 3 and sum(read) <= 6 and changed["score"].is_between(0.18, 0.82).all()


def test_clear_cases_never_import_torch():
    code = (
        "import sys, polars; from citycast.places.matching import match;"
        "table = polars.DataFrame({'name': ['Wildwood'], 'lat': [1.0], 'lon': [2.0]});"
        "assert len(match(table, table)) == 1 and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_cosine_pairs_a_table_with_itself():
    found = match(MAP[:30], MAP[:30], method="cosine", model=tiny.model())
    assert pairs(found) == {(row, row) for row in range(30)} and (found["score"] > 0.99).all()


@pytest.mark.parametrize("mirrored", [False, True])
def test_labels_in_pixels_link_by_their_layout(mirrored):
    drawn = MAP.with_row_index("right").gather_every(12)
    spots = (drawn["lon"].to_numpy() * np.cos(np.radians(48.14)) + 1j * drawn["lat"].to_numpy()) * 9000 * np.exp(0.4j)
    spots += np.random.default_rng(0).normal(0, 1, (len(spots), 2)) @ [1, 1j]
    labels = pl.DataFrame(
        {"name": drawn["name"].str.to_uppercase(), "x": spots.real, "y": spots.imag * (-1) ** mirrored}
    )
    found = match(labels, MAP)
    assert drawn["name"].is_duplicated().any() and found["distance_m"].null_count() == len(found)
    assert match_scores(found, drawn.with_row_index("left"))["f1"] > 0.95
    assert pairs(match(MAP, labels)) == {pair[::-1] for pair in pairs(found)}


def test_labels_in_another_layout_are_announced_and_not_matched(caplog):
    x, y = np.random.default_rng(0).uniform(0, 5000, (2, 100))
    found = match(pl.DataFrame({"name": MAP["name"][:100], "x": x, "y": y}), MAP)
    assert found.is_empty() and "share no layout" in caplog.text


@pytest.mark.parametrize("option", [{"method": "fuzzy"}, {"top_k": 0}, {"min_score": 2}, {"max_distance_m": -1}])
def test_a_bad_option_is_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        match(MAP, MAP, **option)


@pytest.mark.parametrize(("model", "cause"), [("ranker", "give method='ranker'"), ("spabret", "no model 'spabret'")])
def test_a_mistaken_model_is_refused_though_nothing_is_encoded(model, cause):
    with pytest.raises(InputError, match=cause):
        match(MAP[:3], MAP[:3], model=model)


def test_columns_that_are_copied_to_the_output_are_not_called_ignored(tmp_path, caplog):
    caplog.set_level("INFO", "citycast")
    street(("Wildwood", 0)).with_columns(id=pl.lit("a1")).write_csv(file := tmp_path / "a.csv")
    match_places([file, file], tmp_path / "pairs.csv", [{}, {}], max_encoded=0)
    assert pl.read_csv(tmp_path / "pairs.csv")["left_id"].to_list() == ["a1"]
    assert "Ignored" not in caplog.text and "copying to the output: " in caplog.text
