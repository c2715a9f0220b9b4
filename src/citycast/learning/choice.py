"""From what a user calls a model to the model: a name, a saved folder, `module:Class`, or the object itself."""

import importlib
import inspect
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar, cast

from citycast.errors import InputError
from citycast.learning.abilities import MayBeReady, Named
from citycast.learning.folders import load_saved

Model = TypeVar("Model")
Options: TypeAlias = Mapping[str, Any]
"""A model's own settings, by the keywords of its class."""


@dataclass(frozen=True)
class Chosen(Generic[Model]):
    """A model, and what follows from the way that the user gave it."""

    model: Model
    label: str
    """What tables of scores call it: the user's own words, which may be the path of a folder."""
    name: str
    """What it calls itself, which is safe to show to others."""
    is_made: bool
    """It was given as an object or a saved folder, and is used as it is."""
    needs_fitting: bool
    """It is not made, and cannot forecast before it is fitted."""


@dataclass(frozen=True)
class Catalogue(Generic[Model]):
    """The built-in models of one part, each as `module:Class` so that it is imported only when it is asked for.

    A built-in class takes its options as keywords, and has a class method `restore(saved: SavedModel)`.
    """

    part: str
    classes: Mapping[str, str]
    protocol: type
    presets: Mapping[str, Options]
    """Options that a name implies; an ablation is a name for settings of another model's class."""
    simple_rules: Sequence[str]
    """The models that every evaluation scores beside the user's."""

    def choose(self, model: str | Path | type | Model, options: Options | None = None) -> Chosen[Model]:
        """`model` is a built-in name, a saved folder, `module:Class`, a class or an object."""
        if not isinstance(options, Mapping | None):
            raise InputError(f"options is {options!r}; give a mapping of the model's settings by name.")
        found = self.resolve(model, **(options or {}))
        is_folder = isinstance(model, str | Path) and model not in self.classes and Path(model).is_dir()
        is_made = is_folder or found is model
        is_ready = isinstance(found, MayBeReady) and found.is_ready
        return Chosen(found, _label_of(model), _label_of(found), is_made, not is_made and not is_ready)

    def labelled(self, models: object, options: Options | None = None) -> dict[str, Chosen[Model]]:
        """The models by distinct labels, and then the simple rules.

        `models` is one model, a sequence of them, or a mapping from labels of the user's own. `options` holds each
        model's settings under its label; a single model's settings need no label.
        """
        given = _by_label(models)
        settings = _options_by_label(options, list(given))
        given |= {rule: rule for rule in self.simple_rules if rule not in given}
        return {label: replace(self.choose(model, settings.get(label)), label=label) for label, model in given.items()}

    def resolve(self, model: Any, /, **options: Any) -> Model:
        """The model alone."""
        if isinstance(model, str) and model in self.classes:
            model, options = _imported(self.classes[model]), {**self.presets.get(model, {}), **options}
        elif isinstance(model, str) and re.fullmatch(r"[\w.]{2,}:\w+", model):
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
        return cast(Model, model)

    def load(self, folder: str | Path) -> Model:
        model: Model = load_saved(
            folder, self.part, self.classes, lambda saved: _imported(self.classes[saved.name]).restore(saved)
        )
        return model

    @staticmethod
    def _build(kind: Any, options: Options) -> Any:
        signature = inspect.signature(kind)
        try:
            signature.bind(**options)
        except TypeError as error:
            known = ", ".join(signature.parameters) or "none"
            raise InputError(f"{kind.__name__} {error}; its options are: {known}.") from error
        return kind(**options)


def _label_of(model: object) -> str:
    if isinstance(model, str | Path):
        return str(model)
    if isinstance(model, type):
        # Not an inherited name, under which a variant of a simple rule would take that rule's place.
        return own if isinstance(own := vars(model).get("name"), str) else model.__name__
    return str(model.name) if isinstance(model, Named) else type(model).__name__


def _by_label(models: object) -> dict[str, Any]:
    if isinstance(models, Mapping):
        return dict(models)
    given: dict[str, Any] = {}
    for model in models if isinstance(models, Iterable) and not isinstance(models, str) else [models]:
        label = _label_of(model)
        given[label if given.get(label, model) == model else f"{label} {len(given) + 1}"] = model
    return given


def _options_by_label(options: Options | None, labels: list[str]) -> Options:
    if not options:
        return {}
    if len(labels) == 1 and list(options) != labels:
        return {labels[0]: options}
    if unknown := [key for key in options if key not in labels]:
        raise InputError(
            f"options names {unknown[0]!r}, which is none of the models ({', '.join(labels)}); "
            "with several models, give each one's settings under its label."
        )
    return options


def _imported(path: str) -> Any:
    module, name = path.split(":")
    # An installed command, unlike `python`, does not look in the working folder, where a researcher's file is.
    if not module.startswith("citycast.") and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return getattr(importlib.import_module(module), name)
    except (ModuleNotFoundError, AttributeError) as error:
        raise InputError(f"The model {path!r} cannot be imported ({error}); check its module and class.") from error
