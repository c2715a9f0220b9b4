"""Masked language modelling and masked entity prediction."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from citycast.arrays import Array
from citycast.places.encoder.network import Encoder
from citycast.places.encoder.sequences import MAP, NO_ENTITY, Pieces, Speller

MASKED_SHARE = 0.15


def hidden_pieces(pieces: Pieces, speller: Speller, generator: np.random.Generator) -> Array:
    """Which pieces to hide. By a coin toss the map's are hidden singly (MLM) or as whole names (MEP); prose singly."""
    is_ordinary = (pieces.ids != speller.start) & (pieces.ids != speller.separator)
    hidden = is_ordinary & (generator.random(len(pieces.ids)) < MASKED_SHARE)
    if generator.random() < 0.5:
        names = generator.random(pieces.entities.max() + 2) < MASKED_SHARE
        names[NO_ENTITY] = False
        hidden = np.where(pieces.segments == MAP, names[pieces.entities], hidden)
    return np.asarray(hidden)


class MaskedHead(nn.Module):
    """Tied to the word embeddings. It is trained afresh, as sentence encoders are published without theirs."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        words, width = encoder.backbone.get_input_embeddings().weight.shape
        self.transform = nn.Sequential(nn.Linear(encoder.width, width), nn.GELU(), nn.LayerNorm(width))
        self.bias = nn.Parameter(torch.zeros(words))

    def loss(self, encoder: Encoder, sequences: Sequence[Pieces], generator: np.random.Generator) -> Tensor:
        """Cross-entropy at the hidden pieces alone."""
        batch = encoder.batch(sequences)
        hidden = torch.zeros_like(batch.is_real)
        masks = np.concatenate([hidden_pieces(pieces, encoder.speller, generator) for pieces in sequences])
        hidden[batch.is_real] = torch.from_numpy(masks).to(hidden.device)
        states = encoder(batch._replace(ids=batch.ids.masked_fill(hidden, encoder.speller.mask)))[hidden]
        logits = functional.linear(self.transform(states), encoder.backbone.get_input_embeddings().weight, self.bias)
        return functional.cross_entropy(logits.float(), batch.ids[hidden], reduction="sum") / max(len(states), 1)
