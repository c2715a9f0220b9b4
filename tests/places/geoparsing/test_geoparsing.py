import json
import logging

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from citycast import InputError, places
from citycast.cli.main import app
from citycast.learning.loop import Plan
from citycast.places.geoparsing import geoparsing, tagging
from citycast.places.geoparsing.corpus import read_corpus, read_texts
from citycast.places.geoparsing.gazetteers import open_gazetteer
from citycast.places.geoparsing.generated import TextGenerator
from citycast.places.geoparsing.geolm import TEMPERATURE, contrastive_loss, tune_tagger
from citycast.places.geoparsing.scores import link_scores, span_scores
from tests.places import tiny
from tests.places.geoparsing import made_up

GAZETTEER = open_gazetteer(made_up.gazetteer())
VENUES = pl.DataFrame({"name": ["The Blue Note", "Blue Note Annex", "Open", "東京駅"], "lat": 40.7, "lon": -74.0})


def linked(*texts, **options):
    plain, spans = made_up.marked(*texts)
    return places.geoparse(plain, GAZETTEER, spans, model=tiny.text_model(), **options)


def generated(count, seed):
    generator = np.random.default_rng(seed)
    return TextGenerator(GAZETTEER).corpus(generator.choice(np.flatnonzero(GAZETTEER["kind"] > 3), count), generator)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder, corpus = tmp_path_factory.mktemp("geolm"), generated(300, 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("citycast.places.fitting.GENERATED_TEXTS", 20)
        options = {"gazetteer": GAZETTEER, "backbone": tiny.backbone(), "max_steps": 15}
        places.fit(corpus.texts, mentions=corpus.mentions, **options).save(folder)
    # A random backbone needs a faster rate than a pretrained one does.
    plan = Plan(max_steps=200, learning_rate=1e-2)
    return tune_tagger(places.load(folder), corpus, generated(20, 9), plan, epochs=20)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("He lives in [Paris].", [5]),
        ("He lives in [Paris], [Texas].", [6, 3]),
        ("From [Paris], [Texas] to [Paris], [France].", [6, 3, 5, 1]),
        ("[Paris], [Texas] is small, and [Paris] is quiet.", [6, 3, 6]),
        ("Crews from [Dayton] and [Xenia] went to [Springfield].", [14, 15, 12]),
        ("She toured [Zzyxland] and [France].", [None, 1]),
        ("It is off [Dayton Avenue] in [St. Paul].", [None, 10]),
    ],
)
def test_the_ranker_weighs_size_qualifiers_and_the_other_names(text, expected):
    assert linked(text)["geonameid"].to_list() == expected


def test_a_namesake_that_the_gazetteer_lacks_is_not_given_a_wrong_id():
    assert linked("He lives in [Xenia], [West Virginia].")["geonameid"].to_list() == [None, 16]


def test_demonyms_are_flagged():
    assert linked("[French] and [Ohioans] in [Texas].")["geonameid", "demonym"].rows() == [
        (1, True),
        (4, True),
        (3, False),
    ]


@pytest.mark.parametrize("near", [(33.6, -95.4), "33.6, -95.4", "Blossom, Texas"])
def test_near_favours_its_region(near):
    assert linked("He lives in [Paris].", near=near)["geonameid"].to_list() == [6]


def test_top_k_lists_candidates_whose_chances_add_up_to_at_most_one():
    found = linked("In [Springfield] and [Nowhere].", top_k=5)
    assert found["geonameid", "rank", "linked"].rows() == [(13, 1, True), (12, 2, True), (None, None, False)]
    assert 0.3 < found["score"].sum() <= 1


def test_cosine_ranking_ignores_population():
    swapped = made_up.gazetteer().with_columns(population=10**9 // pl.col("population"))
    texts, spans = made_up.marked("He lives in [Paris].")
    found = [places.geoparse(texts, g, spans, "geolm", model=tiny.model(), top_k=2) for g in (GAZETTEER, swapped)]
    assert found[0].equals(found[1])
    assert set(found[0]["geonameid"]) == {5, 6}


def test_a_fitted_model_finds_and_links_names_in_new_texts(fitted):
    corpus = generated(40, 1)
    scores = places.evaluate(corpus.texts, truth=corpus.mentions, gazetteer=GAZETTEER, model=fitted)
    values = {(metric, label): value for metric, label, value, *_ in scores.rows()}
    assert values["F1", "entity"] > 0.6
    assert values["exact id", "all"] > 0.85


def test_a_batch_in_parts_equals_single_calls(fitted, monkeypatch):
    texts = ["", *generated(6, 2).texts, "()"]
    singles = [
        places.geoparse(text, GAZETTEER, model=fitted).with_columns(doc=pl.col("doc") + n)
        for n, text in enumerate(texts)
    ]
    monkeypatch.setattr(geoparsing, "CHARACTERS_A_PART", 150)
    batch = places.geoparse(texts, GAZETTEER, model=fitted)
    assert len(batch) > 6
    assert batch.equals(pl.concat(singles))


def test_a_cluster_gives_what_one_process_does(fitted, dask_client, monkeypatch):
    texts = generated(6, 2).texts
    monkeypatch.setattr(geoparsing, "CHARACTERS_A_PART", 150)
    alone, shared = (places.geoparse(texts, GAZETTEER, model=fitted, scheduler=s) for s in (None, dask_client))
    assert len(alone) > 6
    assert shared.equals(alone)


@given(
    st.lists(
        st.sampled_from(["Paris", "DALLAS", ". ", " ", "\r\n", "\U0001f68c", "İ", "a\u0303", "\0", "\ud800", "[SEP]"])
    )
)
def test_offsets_slice_back(fitted, parts):
    text = "".join(parts)
    for start, end, name in places.geoparse([text], GAZETTEER, model=fitted)["start", "end", "text"].rows():
        assert text[start:end].replace("\ud800", "\ufffd") == name


@given(st.integers(1, 700))
def test_windows_keep_each_piece_of_a_long_sentence_once(words):
    (reading,) = tagging.read(["Park " * words], tiny.model().encoder.speller)
    assert [piece for _, _, first, stop in reading.windows for piece in range(first, stop)] == list(range(words))
    assert max(stop - first for first, stop, _, _ in reading.windows) <= tagging.LONGEST_WINDOW


def test_abbreviations_end_no_sentence():
    text = "The U.S. Army left St. Louis, Calif. Gov. Brown said. It rained. “Go!” he said.\n\nNew\nYork"
    assert [text[edge : edge + 3] for edge in tagging.sentence_edges(text)[1:-1]] == ["It ", "“Go", "New"]


def test_a_plain_tables_own_names_are_found():
    texts = ["Open mic at the Blue Note Annex, then at The Blue Note. It is open.", "明日は東京駅で"]
    found = places.geoparse(texts, VENUES, model=tiny.text_model(), zones="1km")
    assert found["text", "geonameid", "score"].rows() == [
        ("Blue Note Annex", 1, 1),
        ("The Blue Note", 0, 1),
        ("東京駅", 3, 1),
    ]
    assert found["zone"].n_unique() == 1


def test_the_contrastive_loss_is_nt_xent():
    prose, maps = torch.randn(3, 8), torch.randn(5, 8)
    vectors = [*prose, *maps]
    odds = [[torch.exp(torch.cosine_similarity(a, b, 0) / TEMPERATURE) for b in vectors] for a in vectors]
    losses = [-torch.log(odds[i][(i + 3) % 6] / sum(o for j, o in enumerate(odds[i]) if j != i)) for i in range(6)]
    assert contrastive_loss(prose, maps).item() == pytest.approx(np.mean(losses), rel=1e-3)


def test_scores_count_no_answer_as_wrong():
    texts, spans = made_up.marked("[New York] and [Paris] and [Atlantis]")
    corpus = read_corpus(texts, spans.with_columns(geonameid=pl.Series([1, 5, 99]), lat=0.0, lon=0.0))
    links = corpus.mentions.head(2).with_columns(geonameid=pl.Series([1, 6]), lat=pl.Series([0.1, 1.0]), rank=1)
    ranked = pl.concat([links, links.tail(1).with_columns(geonameid=pl.lit(5, pl.Int64), rank=2)])
    found = pl.DataFrame({"doc": 0, "start": [4, 13], "end": [8, 18]})
    scores = {
        (m, label): v
        for m, label, v, _ in [*span_scores(found, corpus), *link_scores(links, ranked, corpus, pl.Series([1, 5]))]
    }
    expected = {
        ("F1", "entity"): 2 / 5,
        ("recall", "tokens"): 1 / 4,
        ("exact id", "all"): 1 / 3,
        ("exact id", "in the gazetteer"): 1 / 2,
        ("R@1", "all"): 1 / 3,
        ("R@5", "all"): 2 / 3,
        ("within 20 km", "all"): 1 / 3,
        ("within 161 km", "all"): 2 / 3,
    }
    assert {key: scores[key] for key in expected} == pytest.approx(expected)


def test_texts_come_from_strings_files_folders_and_tables(tmp_path):
    texts = ["Rain, wind, snow\r\nin Paris", "", "Sun; in Dallas"]
    (tmp_path / "notes").mkdir()
    for name, text in zip("abc", texts, strict=True):
        (tmp_path / "notes" / f"{name}.txt").write_bytes(text.encode("utf-8-sig"))
    (tmp_path / "one.csv").write_bytes(f'Body\n"{texts[0]}"\n\n{texts[2]}\n\n'.encode())
    (tmp_path / "two.csv").write_bytes(f'Export\nid;Text\na;"{texts[0]}"\n;\nb;\nc;"{texts[2]}"\n'.encode())
    assert read_texts(tmp_path / "one.csv").texts == texts[::2]
    pl.DataFrame({"id": ["a", "b", "c"], "text": [texts[0], None, texts[2]]}).write_ndjson(tmp_path / "t.jsonl")
    for source in (tmp_path / "notes", str(tmp_path / "two.csv"), tmp_path / "t.jsonl", pl.Series(texts), tuple(texts)):
        assert read_texts(source).texts == texts
    assert read_texts(tmp_path / "notes").ids.to_list() == ["a.txt", "b.txt", "c.txt"]
    assert read_texts([str(tmp_path / "one.csv")]).texts == [str(tmp_path / "one.csv")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"spans": pl.DataFrame({"doc": 0, "start": 2, "end": 99})}, "end 99"),
        ({"spans": pl.DataFrame({"doc": 1, "start": 0, "end": 2})}, "doc 1"),
        ({"method": "best"}, "ranker or geolm"),
        ({"near": "Atlantis"}, "does not hold"),
        ({"near": (120, 10)}, "latitude is 120"),
        ({"model": "spabert"}, "not fitted on texts"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        places.geoparse(["In Paris"], GAZETTEER, **{"model": tiny.text_model(), **options})


def test_a_text_without_capitals_is_warned_of(caplog):
    with caplog.at_level(logging.WARNING):
        assert places.geoparse("in paris", GAZETTEER, model=tiny.text_model()).is_empty()
    assert "none in 1 text" in caplog.text


def test_the_command_writes_geojson_and_a_report_in_which_text_stays_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.text_model().save("model")
    VENUES.with_columns(name=pl.col("name") + pl.Series(["", '"><', "", ""])).write_csv("venues.csv")
    pl.DataFrame({"id": "<i>", "text": ["<script>x</script> at the Blue Note Annex"]}).write_ndjson("t.jsonl")
    for out in ("found.geojson", "found.html"):
        words = f"places geoparse t.jsonl --gazetteer venues.csv --model model -o {out}".split()
        assert "linked 1" in CliRunner().invoke(app, words, catch_exceptions=False).stdout
    (feature,) = json.loads((tmp_path / "found.geojson").read_text())["features"]
    assert feature["geometry"]["coordinates"] == [-74, 40.7]
    page = (tmp_path / "found.html").read_text()
    assert ">Blue Note Annex</mark>" in page
    assert not any(raw in page for raw in ("<script>x", "<h2><i>", 'Annex"><'))
