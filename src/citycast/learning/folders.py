"""A saved model is a folder of JSON and safetensors. Nothing in it is ever unpickled or run."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.tables.output import replacing_files

FORMAT_VERSION = 1
DESCRIPTION_FILE = "model.json"
ARRAYS_FILE = "arrays.safetensors"


@dataclass(frozen=True)
class SavedModel:
    part: str
    """`people`, `flows` or `places`."""
    name: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    arrays: Mapping[str, Array] = field(default_factory=dict)

    def write(self, folder: str | Path) -> None:
        """The files are readable by their owner alone, since a model may embed people or their places."""
        description = {"format": FORMAT_VERSION, "part": self.part, "name": self.name, "settings": self.settings}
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
            return cls(part, description["name"], description["settings"], load_file(Path(folder, ARRAYS_FILE)))
        except (OSError, KeyError, TypeError, UnicodeError, json.JSONDecodeError, SafetensorError) as error:
            raise InputError(f"{folder} is not a whole citycast model ({error}); save or copy it again.") from error
