"""A saved model is a folder of JSON and safetensors. Nothing in it is ever unpickled or run."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.tables.output import replacing_files

FORMAT_VERSION = 3
"""2 added layers to `analog`. 3 names each backbone with its revision."""
DESCRIPTION_FILE = "model.json"
ARRAYS_FILE = "arrays.safetensors"

Model = TypeVar("Model")


@dataclass(frozen=True)
class SavedModel:
    part: str
    """`people`, `flows` or `places`."""
    name: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    arrays: Mapping[str, Array] = field(default_factory=dict)
    format: int = FORMAT_VERSION

    def write(self, folder: str | Path) -> None:
        """The files are readable by their owner alone, since a model may embed people or their places."""
        description = {"format": self.format, "part": self.part, "name": self.name, "settings": self.settings}
        with replacing_files(folder) as draft:
            (draft / DESCRIPTION_FILE).write_text(json.dumps(description, indent=2) + "\n", encoding="utf-8")
            save_file(
                {name: np.require(array, requirements="C") for name, array in self.arrays.items()}, draft / ARRAYS_FILE
            )
            for file in draft.iterdir():
                file.chmod(0o600)

    @classmethod
    def read(cls, folder: str | Path, part: str) -> Self:
        try:
            description = json.loads(Path(folder, DESCRIPTION_FILE).read_text(encoding="utf-8"))
            if description["format"] > FORMAT_VERSION:
                raise InputError(
                    f"The model in {folder} has format {description['format']}, and this citycast reads up to "
                    f"{FORMAT_VERSION}; upgrade citycast."
                )
            if description["part"] != part:
                raise InputError(f"{folder} holds a {description['part']} model; give a {part} model.")
            arrays = load_file(Path(folder, ARRAYS_FILE))
            return cls(part, description["name"], description["settings"], arrays, description["format"])
        except (OSError, KeyError, TypeError, UnicodeError, json.JSONDecodeError, SafetensorError) as error:
            raise _not_whole(folder, error) from error


def load_saved(folder: str | Path, part: str, names: Collection[str], restore: Callable[[SavedModel], Model]) -> Model:
    """What `restore` makes of the folder, if it holds a whole model with one of the `names`."""
    saved = SavedModel.read(folder, part)
    if str(saved.name) not in names:
        raise InputError(f"{folder} holds the model {saved.name!r}, which this citycast lacks; upgrade citycast.")
    try:
        return restore(saved)
    except (AttributeError, KeyError, TypeError) as error:
        raise _not_whole(folder, error) from error


def _not_whole(folder: str | Path, cause: Exception) -> InputError:
    return InputError(f"{folder} is not a whole citycast model ({cause}); save or copy it again.")
