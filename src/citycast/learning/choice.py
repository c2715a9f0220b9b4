"""From what a user calls a model to the model: a name, a saved folder, `module:Class`, or the object itself."""

import importlib
import inspect
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from citycast.errors import InputError
from citycast.learning.folders import load_saved


@dataclass(frozen=True)
class Catalogue:
    """The built-in models of one part, each as `module:Class` so that it is imported only when it is asked for.

    A built-in class takes its options as keywords, and has a class method `restore(saved: SavedModel)`.
    """

    part: str
    classes: Mapping[str, str]
    protocol: type
    presets: Mapping[str, Mapping[str, Any]]
    """Options that a name implies; an ablation is a name for settings of another model's class."""

    def resolve(self, model: Any, **options: Any) -> Any:
        if isinstance(model, str) and model in self.classes:
            return self._build(_imported(self.classes[model]), {**self.presets.get(model, {}), **options})
        if isinstance(model, str) and re.fullmatch(r"[\w.]{2,}:\w+", model):
            model = _imported(model)
        if isinstance(model, type):
            model = self._build(model, options)
        elif isinstance(model, str | Path) and not Path(model).is_dir():
            names = ", ".join(self.classes)
            raise InputError(f"There is no model {str(model)!r}; give one of {names}, a saved folder or module:Class.")
        elif options:
            raise InputError(f"{', '.join(options)} cannot be set on a model that is already made; give its name.")
        elif isinstance(model, str | Path):
            model = self.load(model)
        if not isinstance(model, self.protocol):
            needs = ", ".join(name for name in vars(self.protocol) if not name.startswith("_"))
            raise InputError(f"{type(model).__name__} is not a {self.part} model; it needs {needs}.")
        return model

    def load(self, folder: str | Path) -> Any:
        return load_saved(
            folder, self.part, self.classes, lambda saved: _imported(self.classes[saved.name]).restore(saved)
        )

    @staticmethod
    def _build(kind: Any, options: Mapping[str, Any]) -> Any:
        signature = inspect.signature(kind)
        try:
            signature.bind(**options)
        except TypeError as error:
            known = ", ".join(signature.parameters) or "none"
            raise InputError(f"{kind.__name__} {error}; its options are: {known}.") from error
        return kind(**options)


def _imported(path: str) -> Any:
    module, name = path.split(":")
    # An installed command, unlike `python`, does not look in the working folder, where a researcher's file is.
    if not module.startswith("citycast.") and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return getattr(importlib.import_module(module), name)
    except (ModuleNotFoundError, AttributeError) as error:
        raise InputError(f"The model {path!r} cannot be imported ({error}); check its module and class.") from error
