"""What places are: their vectors, types and matches, the zones that they describe, and their names in texts."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from citycast.places.classification.classifying import classify
    from citycast.places.describing import describe
    from citycast.places.encoder.embedding import embed
    from citycast.places.encoder.model import Model, load
    from citycast.places.evaluation import evaluate
    from citycast.places.fitting import fit
    from citycast.places.geoparsing.geoparsing import geoparse
    from citycast.places.matching import match

__all__ = ["Model", "classify", "describe", "embed", "evaluate", "fit", "geoparse", "load", "match"]

# Most of these need PyTorch, which takes seconds to import, and `describe` does not.
_MODULES = {
    "Model": "encoder.model",
    "classify": "classification.classifying",
    "describe": "describing",
    "embed": "encoder.embedding",
    "evaluate": "evaluation",
    "fit": "fitting",
    "geoparse": "geoparsing.geoparsing",
    "load": "encoder.model",
    "match": "matching",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
