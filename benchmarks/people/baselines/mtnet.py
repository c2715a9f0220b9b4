"""MTNet, reimplemented: two passes of a 5-ary Tree-LSTM over slots, six-hour periods and days.

Adapted: slots are the visits, so the tree has a fixed shape; there are no categories; 64 wide, not 512; dropout 0.1;
and, as in our MSTDP, logits against the location embeddings. A tree holds the latest `history_days` and the day so far.
"""

from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from benchmarks.people.baselines.shared import Baseline, SlotNetwork

PERIODS, GROUP, AREAS = 4, 4, 60
USER, AREA = 16, 16
UNKNOWN_USER_SHARE = 0.05


class Nodes(NamedTuple):
    state: torch.Tensor
    """[..., pass, (h, c), width]."""
    is_there: torch.Tensor

    def pick(self, *index):
        return Nodes(self.state[index], self.is_there[index])


def stacked(nodes):
    return Nodes(*(torch.stack(parts, 1) for parts in zip(*nodes, strict=True)))


class TreeCell(nn.Module):
    def __init__(self, inputs, width):
        super().__init__()
        self.leaf_gates, self.own_gates = nn.Linear(inputs, 3 * width), nn.Linear(width, 4 * width, bias=False)
        layer = nn.TransformerEncoderLayer(width, 2, width, 0.0, batch_first=True, norm_first=True)
        self.siblings = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.child_gates, self.forget = nn.Linear((GROUP + 1) * width, 3 * width), nn.Linear(width, width)

    def leaf(self, inputs):
        return self._state(self.leaf_gates(inputs), 0)

    def parent(self, children, is_there, own):
        """Of [node, 5, (h, c), width] children. Only the second pass has an input of its `own`."""
        hidden, cell = (children * is_there[..., None, None]).unbind(2)
        hidden_keys = ~is_there & is_there.any(1, keepdim=True)
        mixed = self.siblings(hidden, src_key_padding_mask=hidden_keys) * is_there[..., None]
        gates, forget = self.child_gates(mixed.flatten(1)), self.forget(hidden)
        if own is not None:
            own_gates, own_forget = self.own_gates(own).split([gates.shape[1], own.shape[1]], 1)
            gates, forget = gates + own_gates, forget + own_forget[:, None]
        return self._state(gates, (forget.sigmoid() * cell).sum(1))

    def _state(self, gates, kept):
        let_in, let_out, update = gates.chunk(3, -1)
        cell = let_in.sigmoid() * update.tanh() + kept
        return torch.stack([let_out.sigmoid() * cell.tanh(), cell], -2)


class MtnetNetwork(SlotNetwork):
    def __init__(self, cells, users, slots, area_of, width=64, history_days=2, dropout=0.1):
        super().__init__()
        self.slots, self.history_days, self.period = slots, history_days, -(-slots // PERIODS)
        self.register_buffer("area_of", torch.tensor(area_of), persistent=False)
        self.locations = nn.Parameter(torch.randn(cells, width))
        self.user, self.area = nn.Embedding(users, USER), nn.Embedding(AREAS, AREA)
        self.slot, self.dropout = nn.Embedding(slots, USER + width + AREA), nn.Dropout(dropout)
        self.passes = nn.ModuleList(TreeCell(USER + width + AREA, width) for _ in range(2))
        self.out, self.popularity = nn.Linear(width, width), nn.Parameter(torch.zeros(cells))
        self.next_area, self.log_variances = nn.Linear(width, AREAS), nn.Parameter(torch.zeros(2))

    def table(self):
        return self.locations

    def leaves(self, tokens, user, slots):
        """Of [window, slot] tokens at the `slots`."""
        parts = (
            self.user(user)[:, None].expand(*tokens.shape, -1),
            self.locations[tokens],
            self.area(self.area_of[tokens]),
        )
        inputs = self.dropout(torch.cat(parts, 2) + 0.5 * self.slot.weight[slots])
        return Nodes(torch.stack([cell.leaf(inputs) for cell in self.passes], 2), torch.ones_like(tokens, dtype=bool))

    def parent(self, children, link):
        """Of [node, up to 4] children, and of the previous day or group if there is one."""
        missing = GROUP + 1 - children.is_there.shape[1]
        state = functional.pad(children.state, (0, 0, 0, 0, 0, 0, 0, missing))
        is_there = functional.pad(children.is_there, (0, missing))
        if link is not None:
            state[:, GROUP], is_there[:, GROUP] = link
        first = self.passes[0].parent(state[:, :, 0], is_there, None)
        second = self.passes[1].parent(state[:, :, 1], is_there, first[:, 0])
        return Nodes(torch.stack([first, second], 1), children.is_there.any(1))

    def period_node(self, leaves):
        """A long period is a chain of groups of four; the last group with a leaf stands for it."""
        link = None
        for first in range(0, leaves.is_there.shape[1], GROUP):
            group = self.parent(leaves.pick(slice(None), slice(first, first + GROUP)), link)
            if link is not None:
                group = Nodes(torch.where(group.is_there[:, None, None, None], group.state, link.state), link.is_there)
            link = group
        return link

    def tree(self, days, user, known):
        """Leaves, periods and days of [window, day, slot] tokens, of which the first `known` [window] slots count."""
        count, length = days.shape[:2]
        position = torch.arange(length * self.slots, device=days.device)
        leaves = Nodes(self.leaves(days.flatten(1), user, position % self.slots).state, position < known[:, None])
        by_period = []
        for part in leaves:
            by_day = part.unflatten(1, (length, self.slots)).flatten(0, 1)
            spare = by_day.new_zeros(len(by_day), PERIODS * self.period - self.slots, *by_day.shape[2:])
            by_period.append(torch.cat([by_day, spare], 1).unflatten(1, (PERIODS, self.period)).flatten(0, 1))
        periods = Nodes(*(part.unflatten(0, (count, length, PERIODS)) for part in self.period_node(Nodes(*by_period))))
        roots = [None]
        for day in range(length):
            roots.append(self.parent(periods.pick(slice(None), day), roots[-1]))
        return leaves, periods, stacked(roots[1:])

    def logits(self, *nodes):
        """The original sums its nodes' logits. Their mean picks the same cell, and makes samples less sure of it."""
        hidden = sum(self.out(self.dropout(node.state[..., 1, 0, :])) for node in nodes)
        return functional.linear(hidden / len(nodes), self.locations, self.popularity)

    def unroll(self, table, context):
        days = context.latest_days(self.history_days)
        leaves, periods, roots = self.tree(days, context.user, torch.full_like(context.user, days[0].numel()))
        yesterday, everyone = roots.pick(slice(None), -1), slice(None)
        last_period = periods.pick(everyone, -1, (self.slots - 1) // self.period)
        token = yield self.logits(leaves.pick(everyone, -1), last_period, yesterday)
        closed, group, link = [], [], None
        for slot in range(self.slots):
            group.append(self.leaves(token[:, None], context.user, [slot]).pick(everyone, 0))
            period = self.parent(stacked(group), link)
            token = yield self.logits(group[-1], period, self.parent(stacked([*closed, period]), yesterday))
            if (slot + 1) % self.period == 0:
                closed, group, link = [*closed, period], [], None
            elif len(group) == GROUP:
                group, link = [], period

    def loss(self, context, targets):
        """Each tree stops at a random slot of the day, and every node predicts the slot after its last leaf."""
        days = torch.cat([context.latest_days(self.history_days), targets[:, None]], 1)
        known = self.history_days * self.slots + torch.randint_like(context.user, self.slots)
        user = context.user * (torch.rand(len(days), device=days.device) > UNKNOWN_USER_SHARE)
        day_ends = torch.arange(1, days.shape[1] + 1, device=days.device) * self.slots
        period_ends = (torch.arange(1, PERIODS + 1, device=days.device) * self.period).clamp(max=self.slots)
        ends = (
            torch.arange(days[0].numel(), device=days.device) + 1,
            day_ends[:, None] - self.slots + period_ends,
            day_ends,
        )
        states, following = [], []
        for nodes, end in zip(self.tree(days, user, known), ends, strict=True):
            after = days.flatten(1).gather(1, torch.minimum(end.flatten(), known[:, None]))
            states.append(nodes.state[nodes.is_there])
            following.append(after[nodes.is_there.flatten(1)])
        state, after = torch.cat(states), torch.cat(following)
        location = functional.cross_entropy(self.logits(Nodes(state, None)), after)
        area = functional.cross_entropy(self.next_area(state[:, 1, 0]), self.area_of[after])
        return (0.5 * (-self.log_variances).exp() * torch.stack([location, area]) + self.log_variances).sum()


class Mtnet(Baseline):
    name, network_class = "mtnet", MtnetNetwork
    published = MappingProxyType({"width": 512, "dropout": 0.4, "learning_rate": 1e-3})

    def facts(self, corpus):
        """Areas by k-means."""
        points = corpus.vocabulary.grid.km_in_space(corpus.vocabulary.cells)
        centres = np.random.default_rng(0).permutation(points)[:AREAS]
        for _ in range(20):
            area_of = np.linalg.norm(points[:, None] - centres, axis=2).argmin(1)
            centres = np.array([points[area_of == area].mean(0) for area in np.unique(area_of)])
        return {"area_of": area_of}
