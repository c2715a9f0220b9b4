"""The geospatial embedder, equations 1 to 4."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import GATConv, SAGEConv
from torch_geometric.utils import softmax

from citycast.arrays import Array
from citycast.people.models.mstdp.graph import HOURS, Graph, Level

FIRST_GAIN = 0.2
"""Messages start quiet. At full strength they make neighbours alike before the network can tell them apart."""
DENSE_SHARE = 0.05
"""Where flows join more than this share of all pairs, a full matrix is faster than a list of edges."""


def _tamed(counts: Array) -> Array:
    """Counts span orders of magnitude; left large, they drown the ids, and cells with like counts become one."""
    tamed: Array = np.log1p(counts)
    tamed -= tamed.mean(0)
    tamed /= max(np.linalg.norm(tamed, axis=1).mean(), 1e-6)
    return tamed


class Nodes(nn.Module):
    """One level's first features, and its edges as tensors that follow the network to its device."""

    population: Tensor
    adjacent: Tensor
    flows: Tensor
    trips: Tensor
    first_flows: Tensor
    """[node] where the flows into it start. Flows are sorted by destination, and include a loop without trips."""

    def __init__(self, level: Level, width: int) -> None:
        super().__init__()
        self.ids = nn.Parameter(torch.randn(len(level.population), width))
        self.census = nn.Linear(level.population.shape[1], width, bias=False)
        population = _tamed(level.population)
        nodes = np.arange(len(population))
        flows = np.concatenate([level.flows, [nodes, nodes]], 1)
        order = np.argsort(flows[1], kind="stable")
        trips = np.pad(np.log1p(level.trips), ((0, len(nodes)), (0, 0)))[order]
        buffers = level._replace(population=population, flows=flows[:, order], trips=trips)._asdict()
        for name, values in (buffers | {"first_flows": np.searchsorted(flows[1, order], nodes)}).items():
            self.register_buffer(name, torch.tensor(values), persistent=False)

    def forward(self) -> Tensor:
        features: Tensor = self.ids + self.census(self.population)
        return features


class FlowAttention(GATConv):
    """Equations 2 and 3. It equals its base class, without making a vector for each of a city's many edges."""

    def __init__(self, width: int) -> None:
        super().__init__((width, width), width, edge_dim=HOURS, add_self_loops=False, bias=False)

    def forward(self, own: Tensor, nodes: Nodes) -> Tensor:
        sent: Tensor = self.lin_src(own)
        origin, destination = nodes.flows
        scores = (
            (sent @ self.att_src.flatten()).index_select(0, origin)
            + (own @ (self.att_dst.flatten() @ self.lin_dst.weight)).index_select(0, destination)
            + nodes.trips @ (self.att_edge.flatten() @ self.lin_edge.weight)
        )
        shares = softmax(functional.leaky_relu(scores, self.negative_slope), destination, num_nodes=len(own))
        if len(origin) > DENSE_SHARE * len(own) ** 2:
            return own.new_zeros(len(own), len(own)).index_put((destination, origin), shares) @ sent
        return functional.embedding_bag(origin, sent, nodes.first_flows, mode="sum", per_sample_weights=shares)


class Messages(nn.Module):
    """One layer's update of one level: the sum over its three kinds of edge, added to what it had."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.adjacency = SAGEConv(width, width)
        # The node's own term of equation 1 is in `adjacency`; a second would add nothing to the sum.
        self.inclusion = SAGEConv((width, width), width, root_weight=False, bias=False)
        self.flow = FlowAttention(width)
        self.norm = nn.LayerNorm(width)
        nn.init.constant_(self.norm.weight, FIRST_GAIN)

    def forward(self, own: Tensor, nodes: Nodes, other_level: Tensor, inclusion: Tensor) -> Tensor:
        heard = (
            self.adjacency(own, nodes.adjacent) + self.inclusion((other_level, own), inclusion) + self.flow(own, nodes)
        )
        return own + functional.leaky_relu(self.norm(heard), 0.2)


class GraphEmbedder(nn.Module):
    inclusion: Tensor
    amenities: Tensor | None

    def __init__(self, graph: Graph, width: int, layers: int) -> None:
        super().__init__()
        self.cells, self.areas = Nodes(graph.cells, width), Nodes(graph.areas, width)
        self.to_cells = nn.ModuleList(Messages(width) for _ in range(layers))
        # Only cells are read out, so areas need no last layer.
        self.to_areas = nn.ModuleList(Messages(width) for _ in range(layers - 1))
        inclusion = np.stack([np.arange(len(graph.area_of)), graph.area_of])
        self.register_buffer("inclusion", torch.tensor(inclusion), persistent=False)
        amenities = None if graph.amenities is None else torch.tensor(_tamed(graph.amenities))
        self.register_buffer("amenities", amenities, persistent=False)
        if amenities is not None:
            # From zero, so that the network starts as it would without them.
            self.from_amenities = nn.Parameter(torch.zeros(amenities.shape[1], width))

    def forward(self) -> Tensor:
        """[cell, width]."""
        cells: Tensor = self.cells()
        if self.amenities is not None:
            cells = cells + self.amenities @ self.from_amenities
        areas = self.areas()
        for layer, to_cells in enumerate(self.to_cells):
            updated = to_cells(cells, self.cells, areas, self.inclusion.flip(0))
            if layer < len(self.to_areas):
                areas = self.to_areas[layer](areas, self.areas, cells, self.inclusion)
            cells = updated
        return cells


class WordEmbedder(nn.Module):
    """What ablation G has in place of the graph."""

    def __init__(self, cells: int, width: int) -> None:
        super().__init__()
        self.ids = nn.Parameter(torch.randn(cells, width))

    def forward(self) -> Tensor:
        return self.ids
