"""Every command declares its inputs and checks its outputs before its work, by the names of its parameters."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import typer

INPUTS = (
    *("records", "trips", "data", "train", "table", "texts", "left", "right", "truth", "mentions", "spans"),
    *("zones", "population", "areas", "places", "towers", "gazetteer"),
)
"""What the table reader opens is spared even if it is not named here, but the refusal then comes after the work."""
MODELS = ("model", "backbone")
OUTPUTS = ("out", "areas_out", "geojson", "report")


def protect_files(app: typer.Typer, part: str = "") -> None:
    """Call this once, when `app` has all its commands."""
    for command in app.registered_commands:
        if command.callback:
            command.callback = _protected(command.callback, command.name or command.callback.__name__, part)
    for group in app.registered_groups:
        if group.typer_instance:
            protect_files(group.typer_instance, part or str(group.name))


def _protected(command: Callable[..., None], name: str, part: str) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**given: Any) -> None:
        from citycast.tables.protection import check_folder, check_outputs
        from citycast.tables.scope import sparing

        outputs = [given[option] for option in OUTPUTS if given.get(option)]
        if "release" in given:
            outputs.append(Path(f"{given['out']}.txt"))  # An analysis writes a note beside its table.
        with sparing(*map(given.get, INPUTS), _model_files(given, part)):
            check_outputs(outputs)
            # These two open their folder only when the work is done.
            if name == "epidemic":
                from citycast.jobs.people_files import EPIDEMIC_FILES

                check_folder(given["out"], EPIDEMIC_FILES)
            elif name == "fit":
                from citycast.learning.folders import ARRAYS_FILE, DESCRIPTION_FILE

                check_folder(given["out"], (DESCRIPTION_FILE, ARRAYS_FILE))
            command(**given)

    return run


def _model_files(given: Mapping[str, Any], part: str) -> list[Path]:
    """A built-in name wins over a folder of that name, as after `fit --model markov -o markov`."""
    chosen = [given.get(option) or [] for option in MODELS]
    names = [name for choice in chosen for name in ([choice] if isinstance(choice, str) else choice)]
    folders = [Path(name) for name in names if Path(name).is_dir() and name not in _built_in_models(part)]
    return [file for folder in folders for pattern in ("model.json", "*.safetensors") for file in folder.glob(pattern)]


def _built_in_models(part: str) -> list[str]:
    if part == "people":
        from citycast.people import models as people_models

        return list(people_models.CATALOGUE.classes)
    if part == "flows":
        from citycast.flows import models as flows_models

        return list(flows_models.CATALOGUE.classes)
    from citycast.places.encoder.names import NAMES

    return list(NAMES)
