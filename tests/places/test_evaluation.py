import inspect

import polars as pl
import pytest

from citycast import InputError, places
from citycast.places.evaluation import OPTIONS, TaskOptions
from tests.places import tiny
from tests.places.classification.test_classifying import town
from tests.places.geoparsing import made_up

TOWN = town(40)
PAIRS = pl.DataFrame({"left": range(len(TOWN)), "right": range(len(TOWN))})
TEXTS, SPANS = made_up.marked("From [Springfield] to [Paris], [Texas].")


def scores(task, rename=None, named=None, **options):
    table = (pl.DataFrame({"text": TEXTS}) if task == "texts" else TOWN).rename(rename or {})
    if task == "texts":
        options |= {"truth": SPANS.with_columns(lat=33.0, lon=-95.0), "gazetteer": made_up.gazetteer()}
    if task == "matches":
        options |= {"right": table, "truth": PAIRS}
    return places.evaluate(table, named, model=tiny.text_model(), **options)


@pytest.mark.parametrize(("task", "role"), [("types", "name"), ("matches", "name"), ("texts", "text")])
def test_every_task_takes_columns(task, role):
    assert scores(task, {role: "words"}, columns={role: "words"}).equals(scores(task))


def test_one_sides_own_columns_go_before_those_of_both():
    left, right = TOWN.rename({"name": "a"}), TOWN.rename({"name": "b"})
    options = {"columns": {"name": "a"}, "right_columns": {"name": "b"}, "model": tiny.text_model()}
    assert places.evaluate(left, right=right, truth=PAIRS, **options).equals(scores("matches"))


@pytest.mark.parametrize(("task", "method"), [("matches", "cosine"), ("texts", "geolm")])
def test_the_published_methods_can_be_scored(task, method):
    assert scores(task, method=method)["metric"].equals(scores(task)["metric"])
    with pytest.raises(InputError, match="method is 'guess'"):
        scores(task, method="guess")


@pytest.mark.parametrize(
    ("task", "option"),
    [
        *[("types", option) for option in ("method", "gazetteer", "min_score")],
        *[("matches", option) for option in ("hidden", "gazetteer", "top_k")],
        *[("texts", option) for option in ("hidden", "top_k", "spans")],
    ],
)
def test_an_option_of_another_task_is_refused_by_name(task, option):
    with pytest.raises(InputError, match=f"scores {task}, which has no option '{option}'"):
        scores(task, **{option: 1})


@pytest.mark.parametrize(
    ("task", "function", "own"),
    [("types", "classify", {"hidden"}), ("matches", "match", {"columns"}), ("texts", "geoparse", set())],
)
def test_a_task_takes_every_option_of_its_function(task, function, own):
    set_by_evaluate = {"table", "left", "right", "texts", "spans", "top_k", "model"}
    assert set(OPTIONS[task]) == inspect.signature(getattr(places, function)).parameters.keys() - set_by_evaluate | own


@pytest.mark.parametrize("task", OPTIONS)
def test_a_task_that_is_named_scores_as_when_the_tables_tell(task):
    assert scores(task, named=task).equals(scores(task))


@pytest.mark.parametrize(
    ("task", "tables", "message"),
    [
        ("names", {}, "task is 'names'"),
        ("types", {"truth": PAIRS}, "takes no truth"),
        ("matches", {"truth": PAIRS}, "give right"),
        (None, {"right": TOWN}, "give truth"),
        ("texts", {}, "give truth"),
        ("texts", {"truth": SPANS, "right": TOWN}, "takes no right"),
    ],
)
def test_the_tables_must_be_those_of_the_task(task, tables, message):
    with pytest.raises(InputError, match=message):
        places.evaluate(TOWN, task, **tables)


def test_every_option_is_typed():
    assert {name for names in OPTIONS.values() for name in names} == TaskOptions.__annotations__.keys()
