import re
import shlex
from importlib.metadata import version
from pathlib import Path

import polars as pl
import pytest
import typer

from citycast import flows, simulate
from citycast.cli.main import app
from docs import generate

ROOT = Path(__file__).parent.parent
DOCS, PACKAGE = ROOT / "docs", ROOT / "src/citycast"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("**/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text_of(page), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def run_examples(page, holding):
    names = {}
    for code in blocks(DOCS / page, "python"):
        if holding in code:
            exec(code.replace("people=200", "people=10"), names)
    return names


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), anchor


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    assert {page.resolve() for page in DOCS.glob("**/*.md") if page != index} == {target for target, _ in links(index)}


@each_page
def test_commands_and_their_options_exist(page):
    root = typer.main.get_command(app)
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines() + re.findall(
        r"`(citycast .*?)`", text_of(page)
    )
    for line in (line for line in lines if line.startswith("citycast ")):
        command, words = root, shlex.split(line, comments=True)[1:]
        while hasattr(command, "commands") and words and not words[0].startswith("-"):
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        known = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
        assert {word for word in words if word.startswith("-")} <= {*known, "--help"}, line


def test_the_python_reference_is_up_to_date():
    assert text_of(DOCS / "reference/python.md") == generate.python_page(), "run `make reference`"


@pytest.mark.skipif(
    f"typer=={version('typer')}" not in text_of(ROOT / "constraints.txt").split(),
    reason="each release of Typer words the page in its own way",
)
def test_the_command_reference_is_up_to_date():
    assert text_of(DOCS / "reference/commands.md") == generate.commands_page(), "run `make reference`"


def test_the_architecture_shows_the_real_tree():
    shown, parents = set(), []
    for indent, name in re.findall(r"^( +)(\S+)", blocks(DOCS / "architecture.md", "text")[0], re.MULTILINE):
        parents[len(indent) // 2 - 1 :] = [name]
        shown.add(PACKAGE.joinpath(*parents))
    files = [
        path for path in PACKAGE.rglob("*.*") if not {"__pycache__", "weights"} & {*path.relative_to(PACKAGE).parts}
    ]
    assert shown == {path.parent for path in files} - {PACKAGE} | set(PACKAGE.glob("*.py"))


def test_the_example_of_a_forecast_of_people_runs():
    names = run_examples("how-to/forecast-people.md", "simulate.city")
    assert len(names["forecast"].best()) == 10 * 7 * 24


def test_the_example_of_a_model_of_people_runs():
    assert "StayHome" in run_examples("how-to/evaluate-models.md", "class StayHome")["scores"]["model"]


def test_the_example_of_a_model_of_areas_runs():
    model = run_examples("how-to/evaluate-models.md", "class Yesterday")["Yesterday"]
    counts = flows.count(simulate.city(people=50, days=8).trips, zones="100km", step="1h")
    forecast = flows.forecast(counts, "24h", model=model).filter(feature="outflow")
    yesterday = forecast.with_columns(pl.col("time").dt.offset_by("-1d")).join(counts, on=["area", "time"])
    assert yesterday["outflow"].sum() > 0
    assert yesterday["mean"].to_list() == yesterday["outflow"].to_list()
