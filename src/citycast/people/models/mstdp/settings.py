"""The sizes of the network, how it is trained, and which part an ablation leaves out."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

from citycast.errors import InputError, require_between

ABLATIONS = {
    "d": "no decoupler: days are encoded and decoded slot by slot",
    "h": "no weekly encoder: the latest day alone",
    "g": "no graph: a plain embedding of each cell",
    "ld": "durations come from a Transformer decoder that does not see the locations",
}
_LIMITS: dict[str, tuple[type, float, float]] = {
    "heads": (Integral, 1, 64),
    "duration_weight": (Real, 0, 10**4),
    "learning_rate": (Real, 1e-7, 1),
    "max_steps": (Integral, 1, 10**9),
    "draws": (Integral, 1, 1000),
    "seed": (Integral, 0, 2**32 - 1),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    location_embedding: int
    location_width: int
    duration_embedding: int
    duration_width: int
    heads: int
    batch_windows: int
    dropout: float
    learning_rate: float
    layers: int = 2
    """Of the graph network, and of every Transformer."""
    duration_weight: float = 1.0
    """The λ of equation 11."""
    max_steps: int | None = None
    draws: int = 10
    seed: int = 0
    ablation: str | None = None

    @property
    def is_wide(self) -> bool:
        """Narrow networks spend their time between matrix products, and gain little from bfloat16 or from threads."""
        return self.location_width >= 256


PRESETS = {
    "small": Settings(
        location_embedding=96,
        location_width=96,
        duration_embedding=32,
        duration_width=32,
        heads=4,
        batch_windows=64,
        dropout=0.0,
        learning_rate=3e-3,
    ),
    "paper": Settings(
        location_embedding=512,
        location_width=1024,
        duration_embedding=512,
        duration_width=512,
        heads=8,
        batch_windows=128,
        dropout=0.1,
        learning_rate=1e-4,
    ),
}


def chosen_settings(preset: str | Settings, ablation: str | None, **options: Any) -> Settings:
    """The preset, with those of the options that are not None."""
    if not isinstance(preset, Settings) and preset not in list(PRESETS):
        raise InputError(f"preset is {preset!r}; give one of {', '.join(PRESETS)}.")
    if ablation not in [None, *ABLATIONS]:
        raise InputError(f"ablation is {ablation!r}; give one of {', '.join(ABLATIONS)}.")
    given: dict[str, Any] = {} if ablation is None else {"ablation": ablation}
    for name, value in options.items():
        if value is not None:
            kind, low, high = _LIMITS[name]
            if not isinstance(value, kind):
                raise InputError(f"{name} is {value!r}; give a {'whole ' if kind is Integral else ''}number.")
            given[name] = int(value) if kind is Integral else float(value)  # type: ignore[call-overload, arg-type]
            require_between(name, given[name], low, high)
    settings = replace(preset if isinstance(preset, Settings) else PRESETS[preset], **given)
    widths = (settings.location_width, settings.duration_width)
    if any(width % settings.heads for width in widths):
        raise InputError(
            f"heads is {settings.heads}; give a number that divides the widths {widths}, such as 2, 4 or 8."
        )
    return settings
