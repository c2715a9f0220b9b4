import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import OSA
from scipy.spatial.distance import cdist

from citycast import simulate
from citycast.places.matching import alignment, blocking, ranker
from citycast.places.matching.features import NO_RIVAL, PairFeatures, rivalry
from citycast.places.matching.pool import Pool
from citycast.places.matching.scores import match_scores, ranking_scores
from citycast.places.matching.tokens import words_of
from citycast.places.reading.places import read_places
from training.places.match_sources import two_sources

CITY = simulate.city(people=1, days=1)


@pytest.fixture(scope="module")
def pool():
    return Pool.of(read_places(CITY.places), read_places(CITY.listings))


def test_words_lose_their_spelling():
    words = words_of(pl.Series(["St. Mary's Gardens (1st Street)", None, "Blk123A Car-Park", "東京駅"]))
    assert " ".join(words["word"]) == "saint mary garden 1 st block 123a carpark 東 東京 京駅 駅"
    assert words.filter("is_aside")["word"].to_list() == ["1", "st"]


@settings(max_examples=200)
@given(st.text("abc", min_size=4, max_size=9), st.text("abc", min_size=4, max_size=9))
def test_likeness_is_the_edit_distance_or_a_prefix(a, b):
    letters, starts = np.frombuffer((a + b).encode("utf-32-le"), np.uint32).copy(), np.cumsum([0, len(a), len(b)])
    found = alignment.likeness(letters, starts, np.zeros(2, np.int8), 0, 1, np.zeros((10, 10), np.int64))
    alike = OSA.normalized_similarity(a, b)
    as_prefix = alignment.PREFIX_CREDIT * (a.startswith(b) or b.startswith(a))
    assert found == pytest.approx(max(as_prefix, min(alike, 0.89) * (alike >= alignment.LEAST_LIKENESS)))


def test_blocking_keeps_every_nearest_namesake_of_all_pairs_and_few_others(pool):
    found = blocking.candidates(pool, 2000)
    names, (ours, theirs) = pool.names.to_numpy(), pool.sides
    metres = np.where(names[ours, None] == names[theirs], cdist(pool.at[ours], pool.at[theirs]), np.inf)
    wanted = {(row, pool.lefts + metres[row].argmin()) for row in np.flatnonzero(metres.min(1) < 2000)}
    assert wanted <= set(map(tuple, found.tolist()))
    assert len(found) < 6 * len(names) and pool.metres(found).max() <= 2000


def test_rivals_are_those_of_a_plain_search(pool):
    pairs = blocking.candidates(pool, 2000)[:300]
    logits = np.random.default_rng(0).normal(size=len(pairs))
    found = rivalry(pool, pairs, logits)[..., 0] * 4
    for pair, side in np.ndindex(pairs.shape):
        others = (pairs[:, side] == pairs[pair, side]) & (np.arange(len(pairs)) != pair)
        assert found[pair, side] == pytest.approx(logits[others].max(initial=NO_RIVAL), abs=1e-5)


def test_working_in_parts_changes_nothing(pool, monkeypatch):
    def logits():
        return ranker.judged(ranker.shipped(), PairFeatures(pool, 2000), blocking.candidates(pool, 2000))

    whole = logits()
    monkeypatch.setattr(ranker, "PAIRS_AT_ONCE", 700)
    monkeypatch.setattr(blocking, "QUERIES_AT_ONCE", 500)
    np.testing.assert_allclose(logits(), whole, atol=1e-3)


@settings(max_examples=15)
@given(st.lists(st.text(min_size=1, max_size=300), min_size=1, max_size=4))
def test_any_text_gives_finite_evidence(texts):
    table = read_places(
        pl.DataFrame({"name": ["A", *texts], "lat": 1.0, "lon": 2.0}).with_columns(address="name", zip="name")
    )
    pool = Pool.of(table, table)
    assert all(
        np.isfinite(part).all() for part in PairFeatures(pool, 2000)(blocking.candidates(pool, 2000, at_least=5))
    )


def test_no_answer_and_ties_count_against_a_ranking():
    truth = pl.DataFrame({"left": [0, 1, 2, 3], "right": [5, 6, 7, 8]})
    ranked = pl.DataFrame({"left": [0, 0, 1, 1, 2], "right": [5, 6, 6, 7, 9], "score": [0.9, 0.1, 0.5, 0.5, 1.0]})
    assert ranking_scores(ranked, truth) == {"mrr": 1.5 / 4, "r@1": 0.25, "r@5": 0.5, "r@10": 0.5}
    assert match_scores(ranked, truth) == {"precision": 0.4, "recall": 0.5, "f1": 4 / 9}
    assert match_scores(ranked.clear(), truth)["f1"] == ranking_scores(ranked.clear(), truth)["mrr"] == 0


def test_the_training_sources_repeat_and_overlap():
    region = CITY.places.with_columns(tag=pl.lit("cafe"))
    (left, right), (again, _) = two_sources(region, 100, 1), two_sources(region, 100, 1)
    assert left.equals(again) and 0 < left["place"].is_in(right["place"].implode()).mean() < 1
