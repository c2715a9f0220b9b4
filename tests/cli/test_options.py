import polars as pl
import pytest
import typer.main

from citycast import InputError
from citycast.cli import files
from citycast.cli.main import app
from citycast.cli.options import settings_by_model
from tests.cli.test_main import citycast  # noqa: F401
from tests.flows.made_up import counts

LEVEL = "tests.flows.scoring.test_evaluation:Level"


def parameters(command):
    yield from (parameter.name for parameter in command.params)
    for inner in getattr(command, "commands", {}).values():
        yield from parameters(inner)


def test_the_names_by_which_files_are_protected_are_those_of_options():
    assert {*files.INPUTS, *files.MODELS, *files.OUTPUTS} <= set(parameters(typer.main.get_command(app)))


@pytest.mark.parametrize(
    ("options", "models", "expected"),
    [
        (None, ["a", "b"], {}),
        (["depth=2"], None, {"depth": 2}),
        (["depth=2", "a.rate=0.5"], ["a"], {"a": {"depth": 2, "rate": 0.5}}),
        (["my.code:Own.kind=wide"], ["a", "my.code:Own"], {"my.code:Own": {"kind": "wide"}}),
    ],
)
def test_a_setting_goes_to_its_model(options, models, expected):
    assert settings_by_model(options, models) == expected


def test_a_setting_of_one_of_several_models_must_say_which():
    with pytest.raises(InputError, match=r"as in a\.depth"):
        settings_by_model(["depth=2"], ["a", "b"])


def test_flows_commands_pass_settings_and_reading_options_on(citycast):  # noqa: F811
    counts().rename({"area": "dock"}).with_columns(trips=5, other=pl.col("trips")).write_csv("c.csv")
    given = f"c.csv --column area=dock --feature trips --model {LEVEL}"
    assert citycast(f"flows forecast {given} --option level=3 -o out") == 0
    assert pl.read_csv("out/forecast.csv").select("feature", "mean").unique().rows() == [("trips", 3)]
    assert citycast(f"flows evaluate {given} --model last-week --option {LEVEL}.level=3 -o s.csv") == 0
    assert pl.read_csv("s.csv").filter(model=LEVEL, metric="MAE")["value"][0] == 2


@pytest.mark.parametrize("command", ["evaluate", "forecast -o out"])
def test_people_commands_pass_settings_on(citycast, command):  # noqa: F811
    assert "'width'" in citycast(f"people {command} records.csv --model habit --option width=3")
