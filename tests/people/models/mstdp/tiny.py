"""An MSTDP small enough to train in a test."""

from dataclasses import replace

from citycast.people.models.mstdp.settings import PRESETS

TINY = replace(
    PRESETS["small"],
    location_embedding=12,
    location_width=16,
    duration_embedding=6,
    duration_width=8,
    heads=2,
    batch_windows=16,
    learning_rate=1e-2,
    max_steps=10,
    draws=3,
)
