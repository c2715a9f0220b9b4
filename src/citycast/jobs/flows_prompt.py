"""What a language model is told about an area."""

from typing import Unpack

from citycast import flows
from citycast.errors import InputError
from citycast.flows.forecasting import Reading
from citycast.flows.models import CATALOGUE
from citycast.flows.models.protocol import Prompted
from citycast.learning.choice import Options
from citycast.tables.sources import Source


def flows_prompt(
    data: Source,
    area: str,
    *,
    start: str | None = None,
    model: str = "urbangpt",
    options: Options | None = None,
    **reading: Unpack[Reading],
) -> str:
    """The instruction for the steps from `start`."""
    chosen = CATALOGUE.choose(model, options).model
    if not isinstance(chosen, Prompted):
        raise InputError(f"{model} reads no instruction; give --model urbangpt, or a folder fitted from it.")
    counts = flows.read(data, **reading)
    first = counts.steps if start is None else counts.clock.step_beginning(start, "start")
    if first < 1:
        raise InputError(f"start is {start!r}, and the data begins at {counts.clock.time_of(0)}; start after that.")
    return chosen.prompt(counts.between(0, first), area)
