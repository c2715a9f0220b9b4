"""Transformers over packed sequences.

The weights live in PyTorch's own layers, whose `forward` on padded sequences gives the same results more slowly.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from citycast.arrays import Array
from citycast.people.models.mstdp.chains import ABSENT
from citycast.people.models.mstdp.packing import Packing

FEED_FORWARD_WIDTHS = 2
POSITION_BASE = 30
"""The usual 10,000 suits long texts; on chains this short it leaves most features the same at every position."""


def look_up(table: Tensor, rows: Array) -> Tensor:
    return table.index_select(0, torch.as_tensor(rows, dtype=torch.int64, device=table.device))


class Stack(nn.Module):
    """Sinusoidal positions, layers that normalise first, and a last normalisation."""

    kind: type[nn.Module] = nn.TransformerEncoderLayer
    positions: Tensor

    def __init__(self, width: int, heads: int, layers: int, dropout: float, longest: int) -> None:
        super().__init__()
        self.heads = heads
        self.layers: Any = nn.ModuleList(
            self.kind(width, heads, FEED_FORWARD_WIDTHS * width, dropout, batch_first=True, norm_first=True)
            for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)
        angles = torch.arange(longest)[:, None] * POSITION_BASE ** (-torch.arange(0, width, 2) / width)
        self.register_buffer("positions", torch.stack([angles.sin(), angles.cos()], 2).flatten(1), persistent=False)
        for attention in self.layers.modules():
            if isinstance(attention, nn.MultiheadAttention):
                attention.dropout = 0.0
                _start_by_copying(attention)

    def attend(self, layer: Any, rows: Tensor, packing: Packing) -> Tensor:
        """Self-attention, before its output projection."""
        projected = _projected(layer, rows).view(*packing.shape, 3, self.heads, -1)
        query, key, value = (part.transpose(1, 2) for part in projected.unbind(2))
        mixed = functional.scaled_dot_product_attention(query, key, value, packing.visible)
        return mixed.transpose(1, 2).reshape(rows.shape)


class Encoder(Stack):
    def forward(self, tokens: Tensor, packing: Packing, wanted: Tensor) -> Tensor:
        """The outputs at the `wanted` places of the rows. The last layer finishes no others."""
        rows = packing.rows(tokens + self.positions[packing.position])
        for layer in self.layers:
            mixed = self.attend(layer, rows, packing)
            if layer is self.layers[-1]:
                rows, mixed = rows.index_select(0, wanted), mixed.index_select(0, wanted)
            rows = rows + layer.dropout1(layer.self_attn.out_proj(mixed))
            rows = rows + layer.dropout2(_feed_forward(layer, layer.norm2(rows)))
        outputs: Tensor = self.norm(rows)
        return outputs


class Summariser(nn.Module):
    """One vector for each sequence: an encoder's output at a summary token that is put before it.

    That token starts as the sequence's mean plus a learned vector. With the learned vector alone, attention locks on
    to the home cell early in training, and the other places never get through.
    """

    def __init__(self, width: int, heads: int, layers: int, dropout: float, longest: int) -> None:
        super().__init__()
        self.summary = nn.Parameter(torch.zeros(1, width))
        self.encoder = Encoder(width, heads, layers, dropout, longest + 1)

    def forward(self, table: Tensor, sequences: Array) -> Tensor:
        """`sequences` are [sequence, position] rows of `table`. `ABSENT` ones are masked, and keep their position."""
        lengths = (sequences != ABSENT).sum(1)
        members = torch.as_tensor(sequences[sequences != ABSENT], device=table.device)
        offsets = torch.as_tensor(lengths.cumsum() - lengths, device=table.device)
        first = functional.embedding_bag(members, table, offsets, mode="mean") + self.summary
        sequences = np.column_stack([len(table) + np.arange(len(sequences)), sequences])
        is_token = sequences != ABSENT
        packing = Packing(is_token, table.device)
        tokens = look_up(torch.cat([table, first]), sequences[is_token])
        summaries: Tensor = self.encoder(tokens, packing, packing.starts)
        return summaries


class Decoder(Stack):
    """Its memory is one vector for each sequence, and attention to a single key is just that key's value."""

    kind = nn.TransformerDecoderLayer

    def forward(self, table: Tensor, sequences: Array, memory: Tensor) -> Tensor:
        """[token, width] outputs for all of `sequences` at once, each from the tokens up to its own."""
        is_token = sequences != ABSENT
        packing = Packing(is_token, table.device, causal=True)
        rows = packing.rows(look_up(table, sequences[is_token]) + self.positions[packing.position])
        for layer, recalled in zip(self.layers, self.recall(memory), strict=True):
            mixed = self.attend(layer, rows, packing)
            rows = _finish_decoder_layer(layer, rows, mixed, packing.rows(recalled.index_select(0, packing.sequence)))
        outputs: Tensor = self.norm(rows.index_select(0, packing.places))
        return outputs

    def recall(self, memory: Tensor) -> list[Tensor]:
        """What each layer's cross-attention gives, whatever the query."""
        values = slice(2 * memory.shape[1], None)
        return [
            cross.out_proj(functional.linear(memory, cross.in_proj_weight[values], cross.in_proj_bias[values]))
            for cross in (layer.multihead_attn for layer in self.layers)
        ]


class Decoding:
    """A decoder fed one position at a time. It keeps the keys and values, and lets finished sequences go."""

    def __init__(self, decoder: Decoder, memory: Tensor) -> None:
        self.decoder, self.recalled = decoder, decoder.recall(memory)
        empty = memory.new_empty(len(memory), 0, 2, decoder.heads, memory.shape[1] // decoder.heads)
        self.earlier = [empty for _ in decoder.layers]

    def step(self, tokens: Tensor) -> Tensor:
        rows = tokens + self.decoder.positions[self.earlier[0].shape[1]]
        for number, layer in enumerate(self.decoder.layers):
            projected = _projected(layer, rows).view(len(rows), 1, 3, self.decoder.heads, -1)
            self.earlier[number] = torch.cat([self.earlier[number], projected[:, :, 1:]], 1)
            query, (keys, values) = projected[:, :, 0], self.earlier[number].unbind(2)
            weights = ((query * query.shape[-1] ** -0.5) * keys).sum(3, keepdim=True).softmax(1)
            rows = _finish_decoder_layer(layer, rows, (weights * values).sum(1).flatten(1), self.recalled[number])
        outputs: Tensor = self.decoder.norm(rows)
        return outputs

    def keep(self, going_on: Array) -> None:
        if not going_on.all():
            kept = np.flatnonzero(going_on)
            self.recalled = [look_up(state, kept) for state in self.recalled]
            self.earlier = [look_up(state, kept) for state in self.earlier]


def _projected(layer: Any, rows: Tensor) -> Tensor:
    return functional.linear(layer.norm1(rows), layer.self_attn.in_proj_weight, layer.self_attn.in_proj_bias)


def _feed_forward(layer: Any, rows: Tensor) -> Any:
    return layer.linear2(layer.dropout(layer.linear1(rows).relu_()))


def _finish_decoder_layer(layer: Any, rows: Tensor, mixed: Tensor, recalled: Tensor) -> Tensor:
    rows = rows + layer.dropout1(layer.self_attn.out_proj(mixed)) + layer.dropout2(recalled)
    finished: Tensor = rows + layer.dropout3(_feed_forward(layer, layer.norm3(rows)))
    return finished


@torch.no_grad()
def _start_by_copying(attention: nn.MultiheadAttention) -> None:
    """Values pass through unchanged at first, so that a cell of the past week reaches the output from the first step.

    From random matrices, part of a short training goes into finding that path through three Transformers.
    """
    nn.init.eye_(attention.in_proj_weight[2 * attention.embed_dim :])
    nn.init.eye_(attention.out_proj.weight)
