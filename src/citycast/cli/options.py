"""Options that several commands share. One that is not given is left to the library, which holds each default."""

import functools
import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from citycast.errors import InputError

Records = Annotated[list[str], typer.Argument(help="Files, folders or globs of pings, call records or stays.")]
OutFolder = Annotated[Path, typer.Option("--out", "-o", help="The folder to write.")]
TABLE_FORMATS = ".parquet, .csv, .tsv, .jsonl or .xlsx"
LAYER_FORMATS = ".gpkg, .geojson, .geoparquet, " + TABLE_FORMATS
OutTable = Annotated[Path, typer.Option("--out", "-o", help=f"The table to write: {TABLE_FORMATS}.")]
OutLayer = Annotated[Path, typer.Option("--out", "-o", help=f"The table to write: {LAYER_FORMATS}.")]
OutScores = Annotated[Path | None, typer.Option("--out", "-o", help=f"A table of the scores: {TABLE_FORMATS}.")]

Tz = Annotated[
    str | None,
    typer.Option(help="The local time zone, such as Asia/Tokyo.", show_default="the coordinates'"),
]
DateFormat = Annotated[str | None, typer.Option(help="Such as '%d/%m/%Y %H:%M'.")]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="OURS=YOURS", help="Name a column, as in person=imei."),
]
Towers = Annotated[
    str | None, typer.Option(help="A table of tower ids and positions, for call records without coordinates.")
]
Country = Annotated[
    str | None,
    typer.Option(help="Whose holidays apply: JP, DE-BY.", show_default="the coordinates'"),
]
CellM = Annotated[float | None, typer.Option(help="The side of a grid cell in metres.", show_default="1000")]
SlotMinutes = Annotated[int | None, typer.Option(help="From 15 to 120.", show_default="60")]
MaxMinutes = Annotated[float | None, typer.Option(help="A limit on each model's training.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, such as tcp://host:8786.", show_default=False)
]
Settings = Annotated[
    list[str] | None, typer.Option("--option", metavar="NAME=VALUE", help="A setting of the model. Repeat for more.")
]
MODEL_HELP = "A built-in name, a saved folder, or module:Class."
Models = Annotated[list[str] | None, typer.Option("--model", help=f"{MODEL_HELP} Repeat to compare.")]
EachModelsSettings = Annotated[
    list[str] | None,
    typer.Option("--option", metavar="NAME=VALUE", help="A setting of the model; with several, MODEL.NAME=VALUE."),
]


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the fields of each dataclass among its parameters as options, and hand it them as one object.

    Put it under `@app.command()`. A group may hold other groups. The options keep their fields' names, by which
    `cli/files.py` knows the inputs and outputs.
    """

    @functools.wraps(command)
    def run(**options: Any) -> None:
        _called(command, options)

    run.__signature__ = inspect.Signature(_flattened(command))  # type: ignore[attr-defined]
    return run


def _flattened(function: Any) -> list[inspect.Parameter]:
    return [
        option.replace(kind=option.KEYWORD_ONLY)
        for parameter in inspect.signature(function).parameters.values()
        for option in (_flattened(parameter.annotation) if is_dataclass(parameter.annotation) else [parameter])
    ]


def _called(function: Any, options: dict[str, Any]) -> Any:
    kinds = {name: parameter.annotation for name, parameter in inspect.signature(function).parameters.items()}
    return function(
        **{name: _called(kind, options) if is_dataclass(kind) else options[name] for name, kind in kinds.items()}
    )


@dataclass
class Reading:
    """The options for reading any table of times. Each part adds its own, under the library's names."""

    tz: Tz = None
    date_format: DateFormat = None
    columns: Columns = None

    def keywords(self) -> dict[str, Any]:
        return given(**vars(self) | {"columns": pairs("--column", self.columns)})


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def pairs(option: str, texts: list[str] | None) -> dict[str, str] | None:
    """A repeated `--option NAME=VALUE`."""
    for text in texts or []:
        if "=" not in text:
            raise InputError(f"{option} {text!r} lacks an equals sign; write it as NAME=VALUE.")
    return {name.strip(): value for name, value in (text.split("=", 1) for text in texts)} if texts else None


def settings(options: list[str] | None) -> dict[str, Any]:
    """A model's settings, from a repeated `--option NAME=VALUE`."""
    return {name: _typed(value) for name, value in (pairs("--option", options) or {}).items()}


def settings_by_model(options: list[str] | None, models: list[str] | None) -> dict[str, Any]:
    """The `options` of an `evaluate`. A setting's name has no dot, but a model's may."""
    by_model: dict[str, Any] = {}
    for key, value in settings(options).items():
        model, _, name = key.rpartition(".")
        if model:
            by_model.setdefault(model, {})[name] = value
        elif models and len(set(models)) > 1:
            raise InputError(f"--option {key} could be of any of the models; say whose, as in {models[0]}.{key}.")
        else:
            (by_model.setdefault(models[0], {}) if models else by_model)[name] = value
    return by_model


def _typed(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return text
