"""Options that several commands share. One that is not given is left to the library, which holds each default."""

import json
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


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def pairs(option: str, texts: list[str] | None) -> dict[str, str] | None:
    """A repeated `--option NAME=VALUE`."""
    for text in texts or []:
        if "=" not in text:
            raise InputError(f"{option} {text!r} lacks an equals sign; write it as NAME=VALUE.")
    return {name.strip(): value for name, value in (text.split("=", 1) for text in texts)} if texts else None


def reading(tz: str | None, date_format: str | None, columns: list[str] | None, **others: Any) -> dict[str, Any]:
    """The library's keywords for reading a table."""
    return given(tz=tz, date_format=date_format, columns=pairs("--column", columns), **others)


def settings(options: list[str] | None) -> dict[str, Any]:
    """A model's settings, from a repeated `--option NAME=VALUE`."""
    return {name: _typed(value) for name, value in (pairs("--option", options) or {}).items()}


def _typed(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return text
