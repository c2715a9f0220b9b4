import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from citycast import InputError, places
from citycast.cli.main import app
from citycast.places.encoder.calibration import best_sharpness
from citycast.places.encoder.model import resolve
from tests.places import tiny

WORDS = {"food": "Cafe", "money": "Bank", "learning": "School"}


def town(count=150, seed=0):
    generator = np.random.default_rng(seed)
    types = generator.choice(list(WORDS), count)
    names = ["".join(generator.choice(list("abcdefgh"), 4)).title() + f" {WORDS[kind]}" for kind in types]
    lat, lon = generator.normal(0, 0.01, (2, count)) + np.array([[48], [11]])
    return pl.DataFrame({"name": names, "lat": lat, "lon": lon, "type": types})


def half_labelled(table):
    return table.with_columns(type=pl.when(pl.int_range(pl.len()) % 2 == 0).then("type"))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spabert")
    places.fit(town(seed=1), backbone=tiny.backbone(), max_steps=100).save(folder)
    return folder


def test_own_categories_are_learned_and_given_ones_stay():
    truth = town()
    given = half_labelled(truth).with_columns(type=pl.col("type").replace("money", "Money"))
    given[0, "type"] = "FOOD " if truth["type"][0] != "food" else "Money"
    found = places.classify(given, model=tiny.model())
    assert found[::2, "type"].equals(given[::2, "type"])
    assert found[::2, "probability"].is_null().all()
    assert (found[1::2, "type"].str.to_lowercase() == truth[1::2, "type"]).all()
    assert found["probability"].mean() > 0.9


def test_the_order_of_the_rows_changes_nothing():
    given = half_labelled(town())
    forward, backward = (places.classify(rows, model=tiny.model()) for rows in (given, given.reverse()))
    np.testing.assert_allclose(forward["probability"], backward["probability"].reverse(), atol=2e-3)


def test_labels_that_the_names_do_not_tell_get_a_low_probability():
    noise = town(300).with_columns(pl.col("type").shuffle(0))
    assert places.classify(half_labelled(noise), model=tiny.model())["probability"].mean() < 0.5


def test_neighbours_types_decide_where_names_cannot():
    table = town(300).with_columns(type=pl.when(pl.col("lon") > 11).then(pl.lit("east")).otherwise(pl.lit("west")))
    assert (places.classify(half_labelled(table), model=tiny.model())["type"] == table["type"])[1::2].mean() > 0.85


def test_a_labelled_branch_decides_for_its_chain():
    chain = pl.DataFrame({"name": "Odd Cafe", "lat": [48.0, 48.1], "lon": 11.0, "type": ["money", None]})
    assert places.classify(pl.concat([town(), chain]), model=tiny.model())["type"][-1] == "money"


def test_one_label_of_each_category_is_enough_and_nameless_rows_stay_empty():
    table = pl.DataFrame({"Name": ["Ab Cafe", "Cd Bank", "Ef Bank", None], "Category": ["food", "money", None, None]})
    found = places.classify(table.with_columns(lat=None, lon=None), model=tiny.model())
    assert found["type"].to_list() == ["food", "money", "money", None]
    assert found["Category"].equals(table["Category"])


@pytest.mark.parametrize(
    ("types", "message"),
    [
        ([None] * 1200, "no row has a type"),
        (["a", None] * 600, "Every labelled row"),
        (range(1200), "1,200 categories"),
    ],
)
def test_labels_that_cannot_be_learned_from_are_refused(types, message):
    with pytest.raises(InputError, match=message):
        places.classify(town(1200).with_columns(type=pl.Series(types).cast(pl.String)), model=tiny.model())


def test_a_fitted_model_types_another_town_without_labels(fitted):
    assert (places.classify(town().drop("type"), model=fitted)["type"] == town()["type"]).mean() > 0.95
    assert sum(file.stat().st_size for file in fitted.iterdir()) < 30_000


def test_evaluate_scores_each_hidden_name_once(fitted):
    table = pl.concat([town(), town().head(40), town(1, seed=5).with_columns(type=pl.lit("unheard of"))])
    scores = {
        (metric, label): (value, n)
        for metric, label, value, n, _ in places.evaluate(table, model=fitted, hidden=1).rows()
    }
    assert scores["F1", "micro"][1] == table["name"].n_unique()
    assert scores["F1", "unheard of"] == (0, 1)
    assert scores["recall", "food"][0] > 0.9


def test_sharpness_undoes_a_temperature():
    generator = np.random.default_rng(0)
    logits = generator.normal(0, 2, (5000, 4))
    truth = (logits + generator.gumbel(size=logits.shape)).argmax(1)
    assert best_sharpness(4 * logits, truth) == pytest.approx(0.25, abs=0.02)


def test_the_shipped_head_knows_the_nine_classes():
    from citycast.places.reading.classes import CLASSES

    assert set(resolve("spabert").settings["classes"]) == {*CLASSES, None}


def test_the_commands_write_what_the_library_gives(tmp_path, fitted, monkeypatch):
    monkeypatch.chdir(tmp_path)
    half_labelled(town()).write_csv("pois.csv", separator=";", decimal_comma=True)
    for words in (["classify", "pois.csv"], ["embed", "pois.csv", "-o", "v.parquet"], ["evaluate", "pois.csv"]):
        result = CliRunner().invoke(app, ["places", *words, "--model", str(fitted)], catch_exceptions=False)
    assert "| micro" in result.stdout
    assert pl.read_csv("pois.classified.csv")["type"].equals(town()["type"])
    np.testing.assert_allclose(
        *(t["embedding"].to_numpy() for t in (pl.read_parquet("v.parquet"), places.embed(town(), model=fitted))),
        atol=1e-5,
    )
