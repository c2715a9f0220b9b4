"""Batches of instructions with their known futures."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch

from citycast.flows.models.urbangpt.encoder import Encoder
from citycast.flows.models.urbangpt.instructions import Instruction, InstructionWriter
from citycast.flows.models.urbangpt.training_data import WindowSample, WindowSampler, stacked
from citycast.flows.models.urbangpt.windows import Series, Truth

EXAMPLES_A_BATCH, BATCHES_SORTED = 8, 6


class InstructionBatch(NamedTuple):
    samples: Sequence[WindowSample]
    instructions: Sequence[Instruction]
    encoded: torch.Tensor
    series: Series
    truth: Truth


def batches(
    sampler: WindowSampler, writer: InstructionWriter, encoder: Encoder, generator: np.random.Generator
) -> Iterator[InstructionBatch]:
    """Without end. A batch holds instructions of like length, since padding costs as much as text."""
    while True:
        drawn = [sampler.draw(generator) for _ in range(EXAMPLES_A_BATCH * BATCHES_SORTED)]
        written = sorted(((each, writer.write(each.windows)[0]) for each in drawn), key=lambda x: len(x[1].numbers))
        for first in EXAMPLES_A_BATCH * generator.permutation(BATCHES_SORTED):
            chosen, instructions = zip(*written[first : first + EXAMPLES_A_BATCH], strict=True)
            series, truth = stacked(chosen, encoder.lift.weight.device)
            with torch.no_grad():
                encoded = encoder.eval()(series.channels)
            yield InstructionBatch(chosen, instructions, encoded, series, truth)


def within(examples: Iterable[InstructionBatch], most: int, minutes: float | None) -> Iterator[InstructionBatch]:
    """At least one, and no more once the time has passed."""
    end = time.monotonic() + 60 * (math.inf if minutes is None else minutes)
    for batch in islice(examples, most):
        yield batch
        if time.monotonic() > end:
            return
