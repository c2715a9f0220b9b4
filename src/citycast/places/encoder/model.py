"""A model of places: a backbone's name, and the small parts that were trained on it."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np

from citycast.arrays import Array
from citycast.learning.backbones import absolute, pinned
from citycast.learning.folders import DESCRIPTION_FILE, SavedModel, load_saved
from citycast.places.encoder.names import NAMES, require_model_name
from citycast.places.encoder.network import Encoder

SHIPPED = Path(__file__).with_name("weights")
RANK = 16
_SETTINGS_OF_PARTS = {
    "encoder": [],
    "typing": ["labels", "classes", "sharpness"],
    "tagger": ["tagger_backbone"],
    "tags": ["tagger_backbone"],
    "ranker": ["cosine_weight"],
}


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A model of places, as `places.fit` and `places.load` give it. Pass it to the other functions as `model`.

    It names a pretrained language model, its backbone, and holds the small parts that were trained on top of that.
    """

    name: str
    settings: Mapping[str, Any]
    """`backbone`; `offsets`, false to hide where neighbours lie; and what each part needs."""
    arrays: Mapping[str, Array] = field(default_factory=dict)
    """An array's name begins with its part: `encoder`, and any of `typing`, `tagger`, `tags` and `ranker`."""

    def __repr__(self) -> str:
        parts = ", ".join(sorted({key.split(".")[0] for key in self.arrays}))
        state = f"trained parts: {parts}" if parts else "untrained"
        return f"Model({self.name} on {self.settings['backbone']}; {state})"

    @classmethod
    def untrained(cls, backbone: str | Path, *, name: str = "spabert", offsets: bool = True) -> Self:
        return cls(name, {"backbone": absolute(backbone), "offsets": offsets})

    def part(self, name: str) -> dict[str, Array]:
        return {key.removeprefix(f"{name}."): value for key, value in self.arrays.items() if key.startswith(f"{name}.")}

    def with_part(self, name: str, weights: Mapping[str, Array], **settings: Any) -> Self:
        others = {key: value for key, value in self.arrays.items() if not key.startswith(f"{name}.")}
        arrays = others | {f"{name}.{key}": value for key, value in weights.items()}
        return replace(self, settings={**self.settings, **settings}, arrays=arrays)

    @functools.cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.settings["backbone"], self.part("encoder"), offsets=self.settings["offsets"])

    @functools.cached_property
    def tagger(self) -> Encoder:
        return Encoder(self.settings["tagger_backbone"], self.part("tagger"))

    def encoder_to_train(self) -> Encoder:
        return Encoder(self.settings["backbone"], self.part("encoder"), rank=RANK, offsets=self.settings["offsets"])

    def save(self, folder: str | Path) -> None:
        """Write the trained parts to `folder`, in float16. The backbone is named with its revision, not copied."""
        halves = {key: value.astype(np.float16) for key, value in self.arrays.items()}
        SavedModel("places", self.name, self._pinned_settings(), halves).write(folder)

    def __getstate__(self) -> dict[str, Any]:
        """A cluster's worker loads the backbones itself."""
        return {"name": self.name, "settings": self._pinned_settings(), "arrays": self.arrays}

    def _pinned_settings(self) -> dict[str, Any]:
        return {key: pinned(value) if key.endswith("backbone") else value for key, value in self.settings.items()}


ModelChoice: TypeAlias = str | Path | Model | None
"""`spabert`, `geolm`, a saved folder, a backbone's name or folder to be used untrained, or a model."""


def load(folder: str | Path) -> Model:
    """Open the model that `Model.save` or `citycast places fit` wrote to `folder`. Nothing in it is run as code."""
    return load_saved(folder, "places", NAMES, _restored)


def _restored(saved: SavedModel) -> Model:
    parts = {key.split(".")[0] for key in saved.arrays}
    needed = {"backbone", "offsets", *(name for part in parts for name in _SETTINGS_OF_PARTS[part])}
    if lacking := needed - saved.settings.keys():
        raise KeyError(min(lacking))
    if bool(saved.settings.get("labels")) != ("typing" in parts):
        raise KeyError("typing")
    return Model(saved.name, saved.settings, {key: value.astype(np.float32) for key, value in saved.arrays.items()})


def resolve(model: ModelChoice, default: str = "spabert") -> Model:
    if isinstance(model, Model):
        return model
    if model is None or model in NAMES:
        return _shipped(str(model or default))
    if Path(model, DESCRIPTION_FILE).is_file():
        return load(model)
    require_model_name(model)
    return Model.untrained(model, name=default)


@functools.cache
def _shipped(name: str) -> Model:
    return load(SHIPPED / name)
