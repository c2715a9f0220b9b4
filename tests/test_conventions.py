"""What holds for the public functions of every part alike."""

import inspect
import subprocess
import sys
from typing import Any, Unpack, get_origin

import polars as pl
import pytest

import citycast
from benchmarks.sweep_cases import uncovered
from citycast import InputError, flows, people, places, simulate
from tests.flows.made_up import counts
from tests.people.made_up import WEEK, diary
from tests.places import tiny
from tests.places.classification.test_classifying import town

PUBLIC = {
    f"{package.__name__}.{name}": getattr(package, name)
    for package in (citycast, people, flows, places, simulate)
    for name in package.__all__
}
FUNCTIONS = {name: value for name, value in PUBLIC.items() if inspect.isfunction(value)}
WITH_GROUPS = [name for name, function in FUNCTIONS.items() if inspect.getfullargspec(function).varkw]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_is_typed_and_described(name):
    function = FUNCTIONS[name]
    hints, group = inspect.get_annotations(function), inspect.getfullargspec(function).varkw
    assert hints["return"] not in (Any, "Any")
    assert group is None or get_origin(hints[group]) is Unpack
    assert function.__doc__


@pytest.mark.parametrize("name", WITH_GROUPS)
def test_an_unknown_keyword_is_refused_by_name(name, tmp_path):
    parameters = inspect.signature(FUNCTIONS[name]).parameters.values()
    needed = [p.name for p in parameters if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]
    arguments = [people.timelines(diary(*WEEK)) if p in ("timelines", "subject") else tmp_path / p for p in needed]
    with pytest.raises(InputError, match="colour"):
        FUNCTIONS[name](*arguments, colour="red")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("part", [people, flows])
def test_models_are_given_in_one_way(part):
    fit, forecast, evaluate = (inspect.signature(f).parameters for f in (part.fit, part.forecast, part.evaluate))
    assert [list(fit)[1], list(evaluate)[1]] == ["model", "models"]
    assert "model" in forecast and "max_minutes" in fit and "max_minutes" in evaluate
    assert fit["options"].default is forecast["options"].default is evaluate["options"].default is None


@pytest.mark.parametrize(
    ("evaluate", "label"),
    [
        (lambda: people.evaluate(people.timelines(diary(*WEEK)), ["habit"]), "habit"),
        (lambda: flows.evaluate(counts(), ["last-week"], origins=2), "last-week"),
        (lambda: places.evaluate(town(40), "types", model=tiny.model()), "spabert"),
    ],
    ids=["people", "flows", "places"],
)
def test_every_evaluate_gives_the_same_four_columns(evaluate, label):
    scores = evaluate().select("model", "metric", "value", "n")
    assert scores.dtypes == [pl.String, pl.String, pl.Float64, pl.Int64]
    assert scores["model"][0] == label
    assert scores["n"].max() > 0


def test_the_jobs_are_listed_before_they_are_imported():
    code = "import sys, citycast; print({*citycast.__all__} - {*dir(citycast)}, 'polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set() False\n"
    assert not hasattr(citycast, "forecast_weather")


def test_the_sweep_has_a_case_for_every_function_and_command():
    assert uncovered() == []
