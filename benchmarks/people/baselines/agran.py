"""AGRAN, reimplemented: a learned graph of locations, and self-attention that knows gaps in time and in space.

Adapted: gaps are in slots; the window is the latest `history_days` and the day so far, in place of 50 visits; beyond
500 cells the graph goes through 500 anchors, the authors' cheaper variant, here the busiest cells; dropout is 0.1.
"""

from types import MappingProxyType

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from benchmarks.people.baselines.shared import Baseline, SlotNetwork
from citycast.people.models.mstdp.chains import ABSENT

ANCHORS = 500
PROPAGATIONS = 4
LONGEST_GAP = 256


class Block(nn.Module):
    def __init__(self, width, heads, dropout):
        super().__init__()
        self.heads, self.norm, self.project = heads, nn.LayerNorm(width), nn.Linear(width, 3 * width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), nn.Dropout(dropout)
        )

    def forward(self, rows, first, cache, positions, relations, is_later):
        """For the rows from position `first` on. `cache` holds the keys and values before it, and gets these."""

        def by_head(values):
            return values.unflatten(-1, (self.heads, -1)).transpose(-2, -3)

        query, key, value = self.project(self.norm(rows)).chunk(3, 2)
        stop = first + rows.shape[1]
        keys, values = (
            by_head(new + position[first:stop]) for new, position in zip((key, value), positions, strict=True)
        )
        if cache is not None:
            cache[0, :, :, first:stop], cache[1, :, :, first:stop] = keys, values
            keys, values = cache[:, :, :, :stop]
        query = by_head(query) * keys.shape[3] ** -0.5
        scores = query @ keys.mT
        for (key_table, _), bucket in relations:
            scores = scores + (query @ by_head(key_table).mT).gather(3, bucket.expand(scores.shape))
        weights = scores.masked_fill(is_later, -torch.inf).softmax(3)
        mixed = weights @ values
        for (_, value_table), bucket in relations:
            per_bucket = weights.new_zeros(*weights.shape[:3], len(value_table))
            mixed = mixed + per_bucket.scatter_add_(3, bucket.expand(weights.shape), weights) @ by_head(value_table)
        rows = rows + mixed.transpose(1, 2).flatten(2)
        return rows + self.feed_forward(rows)


class AgranNetwork(SlotNetwork):
    def __init__(self, cells, users, slots, km, anchors, transitions, width=64, heads=2, history_days=1, dropout=0.1):
        super().__init__()
        self.history_days, self.heads, self.window = history_days, heads, (history_days + 1) * slots
        prior = _softmax_of_positive(torch.tensor(np.log1p(transitions)))
        for name, value in {"km": torch.tensor(km), "anchors": torch.tensor(anchors), "prior": prior}.items():
            self.register_buffer(name, value, persistent=False)
        self.locations, self.metric = nn.Parameter(torch.randn(cells, width)), nn.Linear(width, width, bias=False)
        sizes = (
            self.window,
            min(self.window, LONGEST_GAP + 1),
            min(int(np.linalg.norm(np.ptp(km, axis=0))), LONGEST_GAP) + 1,
        )
        self.positions, self.gaps, self.distances = (nn.Parameter(0.3 * torch.randn(2, size, width)) for size in sizes)
        self.blocks = nn.ModuleList(Block(width, heads, dropout) for _ in range(3))
        self.dropout, self.norm = nn.Dropout(dropout), nn.LayerNorm(width)

    def similarity(self):
        directions = functional.normalize(self.metric(self.locations))
        return (directions @ directions[self.anchors].T).relu()

    def table(self, similarity=None):
        similarity = self.similarity() if similarity is None else similarity
        rows, columns = similarity.sum(1, keepdim=True) + 1e-6, similarity.sum(0)[:, None] + 1e-6
        layers = [self.locations]
        for _ in range(PROPAGATIONS):
            if len(rows) == len(columns):
                layers.append((similarity @ (layers[-1] * rows.rsqrt()) * rows.rsqrt()).tanh())
            else:
                layers.append((similarity @ (similarity.T @ layers[-1] / columns) / rows).tanh())
        return sum(layers)

    def attend(self, table, tokens, first, caches):
        """States of `tokens` from position `first` on."""
        position = torch.arange(tokens.shape[1], device=tokens.device)
        gap, at = position[first:, None] - position, self.km[tokens]
        km = torch.cdist(at[:, first:], at, compute_mode="donot_use_mm_for_euclid_dist").long()[:, None]
        relations = [
            (self.gaps, gap.clamp(0, LONGEST_GAP)),
            (self.distances, km.clamp(max=self.distances.shape[1] - 1)),
        ]
        rows = self.dropout(functional.embedding(tokens[:, first:], table))
        for block, cache in zip(self.blocks, caches, strict=True):
            rows = block(rows, first, cache, self.positions, relations, gap < 0)
        return self.norm(rows) * rows.shape[2] ** -0.5

    def forced(self, table, context, targets):
        tokens = torch.cat([context.latest_days(self.history_days).flatten(1), targets[:, :-1]], 1)
        return self.attend(table, tokens, 0, [None] * len(self.blocks))[:, -targets.shape[1] :] @ table.T

    def unroll(self, table, context):
        tokens, first = context.latest_days(self.history_days).flatten(1), 0
        caches = table.new_empty(
            len(self.blocks), 2, len(tokens), self.heads, self.window, table.shape[1] // self.heads
        )
        while True:
            token = yield self.attend(table, tokens, first, caches)[:, -1] @ table.T
            tokens, first = torch.column_stack([tokens, token]), tokens.shape[1]

    def loss(self, context, targets):
        similarity = self.similarity()
        learned = _softmax_of_positive(similarity).clamp(min=1e-6).log()
        divergence = functional.kl_div(learned, self.prior, reduction="batchmean")
        return self.cross_entropy(self.table(similarity), context, targets) + divergence


def _softmax_of_positive(values):
    weights = values.exp() * (values > 0)
    return weights / weights.sum(1, keepdim=True).clamp(min=1e-6)


class Agran(Baseline):
    name, network_class = "agran", AgranNetwork
    published = MappingProxyType({"dropout": 0.3, "learning_rate": 1e-3})

    def facts(self, corpus):
        vocabulary, tokens = corpus.vocabulary, corpus.training_tokens
        days = tokens[tokens[..., 0] != ABSENT]
        anchors = np.sort(np.argsort(-np.bincount(days.ravel(), minlength=len(vocabulary)), kind="stable")[:ANCHORS])
        counted = (days[:, 1:] != days[:, :-1]) & np.isin(days[:, 1:], anchors)
        transitions = np.zeros((len(vocabulary), len(anchors)), np.float32)
        np.add.at(transitions, (days[:, :-1][counted], np.searchsorted(anchors, days[:, 1:][counted])), 1)
        km = vocabulary.grid.km_in_space(vocabulary.cells)
        return {"km": (km - km.mean(0)).astype(np.float32), "anchors": anchors, "transitions": transitions}
