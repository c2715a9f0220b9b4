"""HTAED, reimplemented: an LSTM encoder and decoder, with attention within each day and then over the days.

Adapted: one model for everyone, where the original has one for each person; slots with a slot embedding, where it has
visits; missing days masked; 64 wide, not 256; AdamW; and, as in our MSTDP, logits against the location embeddings.
"""

from types import MappingProxyType

import torch
from torch import nn

from benchmarks.people.baselines.shared import Baseline, SlotNetwork
from citycast.people.models.mstdp.chains import ABSENT
from citycast.people.models.mstdp.windows import WEEK

MARKER = 10


class AdditiveAttention(nn.Module):
    """v' tanh(W [h; c] + U z + b)."""

    def __init__(self, width, inner):
        super().__init__()
        self.query, self.key, self.score = nn.Linear(2 * width, inner), nn.Linear(width, inner), nn.Linear(inner, 1)

    def forward(self, state, keys):
        """[window, item] scores, for `keys` that have been through `self.key`."""
        return self.score((self.query(state)[:, None] + keys).tanh_())[..., 0]


class HtaedNetwork(SlotNetwork):
    def __init__(self, cells, users, slots, width=64, attention=16, dropout=0.1):
        super().__init__()
        self.slots = slots
        self.locations = nn.Parameter(torch.randn(cells + 1, width))
        self.weekday, self.days_until = nn.Embedding(WEEK, MARKER), nn.Embedding(WEEK + 1, MARKER)
        self.slot = nn.Embedding(slots, MARKER)
        self.encoder, self.decoder = nn.LSTM(width + 3 * MARKER, width, batch_first=True), nn.LSTMCell(width, width)
        self.within_day, self.over_days = AdditiveAttention(width, attention), AdditiveAttention(width, attention)
        self.mix, self.dropout = nn.Linear(2 * width + 3 * MARKER, width), nn.Dropout(dropout)
        self.out, self.popularity = nn.Linear(width, width), nn.Parameter(torch.zeros(cells))

    def table(self):
        """The last row, which `ABSENT` picks, marks a missing day."""
        return self.locations

    def unroll(self, table, context):
        count, days_until = len(context.weeks), torch.arange(WEEK, -1, -1, device=table.device)
        shape = (count, WEEK + 1, self.slots, MARKER)
        weekdays = self.weekday((context.weekday[:, None] - days_until) % WEEK)[:, :, None]
        parts = (weekdays, self.days_until(days_until)[:, None], self.slot.weight)
        markers = torch.cat([part.expand(shape) for part in parts], 3)
        embedded = nn.functional.embedding(context.weeks % len(table), table)
        states, (hidden, cell) = self.encoder(torch.cat([embedded, markers[:, :WEEK]], 3).flatten(1, 2))
        hidden, cell, keys = hidden[0], cell[0], self.within_day.key(states)
        # The second attention's keys are linear in the day vectors, so they can be mixed from the states' own.
        by_day = self.over_days.key(states).unflatten(1, (WEEK, self.slots))
        missing, previous = context.weeks[:, :, 0] == ABSENT, context.latest_days(1)[:, 0, -1]
        for today in markers[:, WEEK].unbind(1):
            state = torch.cat([hidden, cell], 1)
            within = self.within_day(state, keys).view(count, WEEK, self.slots).softmax(2)
            over = self.over_days(state, (within[..., None] * by_day).sum(2)).masked_fill(missing, -torch.inf)
            recalled = ((over.softmax(1)[..., None] * within).view(count, 1, -1) @ states)[:, 0]
            mixed = self.mix(torch.cat([table[previous], today, recalled], 1)).relu()
            hidden, cell = self.decoder(self.dropout(mixed), (hidden, cell))
            previous = yield nn.functional.linear(self.out(hidden), table[:-1], self.popularity)


class Htaed(Baseline):
    name, network_class = "htaed", HtaedNetwork
    published = MappingProxyType({"width": 256, "attention": 256, "learning_rate": 1e-3})
