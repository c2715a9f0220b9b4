"""What a language model is told about an area."""

from collections.abc import Mapping
from typing import Any

from citycast import flows
from citycast.errors import InputError
from citycast.flows.models import CATALOGUE
from citycast.tables.sources import Source


def flows_prompt(
    data: Source, area: str, reading: Mapping[str, Any], *, start: str | None = None, model: str = "urbangpt"
) -> str:
    """The instruction for the steps from `start`. `reading` holds the options of `flows.read`."""
    chosen = CATALOGUE.resolve(model)
    if not hasattr(chosen, "prompt"):
        raise InputError(f"{model} reads no instruction; give --model urbangpt, or a folder fitted from it.")
    counts = flows.read(data, **reading)
    first = counts.steps if start is None else counts.clock.step_beginning(start, "start")
    if first < 1:
        raise InputError(f"start is {start!r}, and the data begins at {counts.clock.time_of(0)}; start after that.")
    return str(chosen.prompt(counts.between(0, first), area))
