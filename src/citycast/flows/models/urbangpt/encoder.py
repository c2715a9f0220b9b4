"""The spatio-temporal dependency encoder: gated temporal convolutions, with a skip path from every level."""

import torch
from torch import nn
from torch.nn import functional

from citycast.flows.models.urbangpt.windows import STEPS

WIDTH, HEAD_WIDTH = 64, 128
CHANNELS, PADDED_STEPS, LAYERS = 32, 20, 3
KERNELS = (2, 3, 6, 7)
DROPOUT = 0.3
ROWS_AT_A_TIME = 512


class GatedLayer(nn.Module):
    """Filter and gate each join convolutions of four widths, which end on the same step."""

    def __init__(self, steps_out: int) -> None:
        super().__init__()
        self.filters, self.gates = (
            nn.ModuleList(nn.Conv1d(CHANNELS, CHANNELS // len(KERNELS), width) for width in KERNELS) for _ in range(2)
        )
        self.residual = nn.Linear(CHANNELS, CHANNELS)
        self.skip = nn.Linear(steps_out * CHANNELS, WIDTH)

    def forward(self, steps: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """[row, step, channel] to the same with six steps fewer, and the skip path's [row, WIDTH]."""
        # Padded to one width, the eight convolutions are a single matrix product.
        parts = [part for part in (*self.filters, *self.gates) if isinstance(part, nn.Conv1d)]
        weight = torch.cat([functional.pad(part.weight, (max(KERNELS) - part.kernel_size[0], 0)) for part in parts])
        bias = torch.cat([part.get_parameter("bias") for part in parts])
        kept = steps.shape[1] - max(KERNELS) + 1
        spans = torch.cat([steps[:, first : first + kept] for first in range(max(KERNELS))], -1)
        filtered, gate = functional.linear(spans, weight.mT.flatten(1), bias).chunk(2, -1)
        gated = functional.dropout(filtered.tanh() * gate.sigmoid(), DROPOUT, self.training)
        return self.residual(gated) + steps[:, -kept:], self.skip(gated.flatten(1))


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lift = nn.Linear(2, CHANNELS)
        self.input_skip = nn.Linear(2 * PADDED_STEPS, WIDTH)
        self.layers = nn.ModuleList(
            GatedLayer(PADDED_STEPS - (max(KERNELS) - 1) * depth) for depth in range(1, LAYERS + 1)
        )
        self.last_skip = nn.Linear(CHANNELS, WIDTH)
        self.head_hidden, self.head_output = nn.Linear(WIDTH, HEAD_WIDTH), nn.Linear(HEAD_WIDTH, STEPS)

    def forward(self, channels: torch.Tensor) -> torch.Tensor:
        """[row, step, 2] to [row, WIDTH]"""
        padded = functional.pad(channels, (0, 0, PADDED_STEPS - STEPS, 0))
        steps, skips = self.lift(padded), self.input_skip(padded.flatten(1))
        for layer in self.layers:
            steps, skip = layer(steps)
            skips = skips + skip
        return functional.relu(skips + self.last_skip(steps[:, -1]))

    def in_parts(self, channels: torch.Tensor) -> torch.Tensor:
        """As calling it, for any number of rows."""
        return torch.cat([self(part.to(self.lift.weight.device)) for part in channels.split(ROWS_AT_A_TIME)])

    def forecast(self, channels: torch.Tensor) -> torch.Tensor:
        """[row, step ahead], by the head that it is pre-trained with."""
        outputs: torch.Tensor = self.head_output(self.head_hidden(self.in_parts(channels)).relu())
        return outputs
