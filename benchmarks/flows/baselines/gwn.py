"""Graph WaveNet (Wu et al., IJCAI 2019), reimplemented.

Gated, dilated causal convolutions alternate with diffusion over a graph of distances and a learned one. It reads the
time of day, as the original does. For a CPU, its skip path and head are half as wide, and it has no dropout. Layer
normalisation replaces that over batches, which here hold few windows.
"""

import torch
from torch import nn
from torch.nn import functional

from benchmarks.flows.baselines.shared import AreaEmbedding, Baseline
from citycast.flows.models.urbangpt.windows import STEPS

WIDTH, SKIP_WIDTH, END_WIDTH = 32, 128, 256
DILATIONS = (1, 2) * 4
GRAPHS, HOPS = 2, 2


class Layer(nn.Module):
    def __init__(self, dilation):
        super().__init__()
        self.dilation = dilation
        self.convolution = nn.Linear(2 * WIDTH, 2 * WIDTH)
        self.skip = nn.Linear(WIDTH, SKIP_WIDTH)
        self.mix = nn.Linear((1 + GRAPHS * HOPS) * WIDTH, WIDTH)
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, x, diffusions):
        """`x` is [area, window, step, width]."""
        earlier, later = x[:, :, : -self.dilation], x[:, :, self.dilation :]
        filtered, gate = self.convolution(torch.cat([earlier, later], -1)).chunk(2, -1)
        gated = filtered.tanh() * gate.sigmoid()
        spread = torch.cat([gated, *(torch.tensordot(diffusion, gated, 1) for diffusion in diffusions)], -1)
        return self.norm(self.mix(spread) + later), self.skip(gated[:, :, -1])


class Network(nn.Module):
    def __init__(self, areas, features):
        super().__init__()
        self.sources, self.targets = AreaEmbedding(areas), AreaEmbedding(areas)
        self.lift = nn.Linear(2 * features + 1, WIDTH)
        self.layers = nn.ModuleList(map(Layer, DILATIONS))
        self.head = nn.Sequential(
            nn.ReLU(), nn.Linear(SKIP_WIDTH, END_WIDTH), nn.ReLU(), nn.Linear(END_WIDTH, features * STEPS)
        )

    def forward(self, city):
        learned = (self.sources(city.known) @ self.targets(city.known).T).relu().softmax(-1)
        diffusions = [graph.matrix_power(hop + 1) for graph in (city.nearness, learned) for hop in range(HOPS)]
        inputs = torch.cat([city.counts, city.time_of_day], -1).transpose(0, 1)
        x, skips = self.lift(functional.pad(inputs, (0, 0, sum(DILATIONS) + 1 - STEPS, 0))), 0
        for layer in self.layers:
            x, skip = layer(x, diffusions)
            skips = skips + skip
        return self.head(skips).transpose(0, 1)


class Gwn(Baseline):
    name = "GWN"

    def build(self, areas, features):
        return Network(areas, features)
