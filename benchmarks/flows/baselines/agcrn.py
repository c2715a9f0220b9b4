"""AGCRN (Bai et al., NeurIPS 2020), reimplemented: a GRU whose gates are graph convolutions.

The areas' embeddings give both the graph and each area's own weights. It is 32 wide, for a CPU; the original is 64.
"""

import torch
from torch import nn

from benchmarks.flows.baselines.shared import EMBEDDING, AreaEmbedding, Baseline
from citycast.flows.models.urbangpt.windows import STEPS

WIDTH, LAYERS = 32, 2


class AdaptiveConvolution(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.weights = nn.Parameter(torch.randn(EMBEDDING, 2 * inputs, outputs) / (2 * inputs * EMBEDDING) ** 0.5)
        self.biases = nn.Parameter(torch.zeros(EMBEDDING, 1, outputs))

    def forward(self, embeddings, graph):
        """The convolution of [area, window, width] for these areas. Its weights serve all twelve steps."""
        weights, biases = (torch.tensordot(embeddings, pool, 1) for pool in (self.weights, self.biases))
        return lambda x: torch.baddbmm(biases, torch.cat([x, torch.tensordot(graph, x, 1)], -1), weights)


class Recurrence(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.gates = AdaptiveConvolution(inputs + WIDTH, 2 * WIDTH)
        self.candidate = AdaptiveConvolution(inputs + WIDTH, WIDTH)

    def forward(self, steps, embeddings, graph):
        gates, candidate = self.gates(embeddings, graph), self.candidate(embeddings, graph)
        states = [steps[0].new_zeros(*steps[0].shape[:2], WIDTH)]
        for step in steps:
            reset, keep = gates(torch.cat([step, states[-1]], -1)).sigmoid().chunk(2, -1)
            states.append(candidate(torch.cat([step, reset * states[-1]], -1)).tanh().lerp(states[-1], keep))
        return states[1:]


class Network(nn.Module):
    def __init__(self, areas, features):
        super().__init__()
        self.embedding = AreaEmbedding(areas)
        self.layers = nn.ModuleList(Recurrence(WIDTH if depth else 2 * features) for depth in range(LAYERS))
        self.output = nn.Linear(WIDTH, features * STEPS)

    def forward(self, city):
        embeddings = self.embedding(city.known)
        graph = (embeddings @ embeddings.T).relu().softmax(-1)
        steps = city.counts.transpose(0, 1).unbind(2)
        for layer in self.layers:
            steps = layer(steps, embeddings, graph)
        return self.output(steps[-1]).transpose(0, 1)


class Agcrn(Baseline):
    name = "AGCRN"

    def build(self, areas, features):
        return Network(areas, features)
