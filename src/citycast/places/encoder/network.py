"""The encoder of SpaBERT and GeoLM: a BERT-family model whose pieces also carry a position on the map."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.learning.device import best_device, has_fast_bfloat16, mixed_precision, side_by_side
from citycast.learning.pretrained import add_adapters, load_pretrained, merge_adapters
from citycast.learning.weights import load_weights
from citycast.places.encoder.sequences import NO_ENTITY, Pieces, Speller

METRES_A_UNIT = 100
FILLER_UNITS = 900_000
"""DSEP: farther than any two places on Earth are apart, and the same in every stage."""
SPATIAL_WEIGHT = 0.01
PIECES_A_BATCH = 1536
LENGTH_STEP = 4
WIDEST_IN_FLOAT32 = 128


class PaddedPieces(NamedTuple):
    """`Pieces`, padded, as [sequence, piece]."""

    ids: Tensor
    offsets: Tensor
    positions: Tensor
    segments: Tensor
    entities: Tensor
    is_real: Tensor

    @classmethod
    def of(cls, sequences: Sequence[Pieces], device: torch.device) -> Self:
        lengths = np.array([len(pieces.ids) for pieces in sequences])
        is_real = np.arange(_padded(lengths.max())) < lengths[:, None]
        columns = []
        for parts, padding in zip(zip(*sequences, strict=True), (0, np.nan, 0, 0, NO_ENTITY), strict=True):
            column = np.full(is_real.shape + parts[0].shape[1:], padding, parts[0].dtype)
            column[is_real] = np.concatenate(parts)
            columns.append(column)
        return cls(*(torch.from_numpy(column).to(device) for column in (*columns, is_real)))


def spatial_embedding(offsets: Tensor, width: int) -> Tensor:
    """Sinusoids of each axis. The axes have half of the dimensions each, since their sum could not tell them apart."""
    count = width // 4
    frequencies = 10_000 ** -(torch.arange(count, device=offsets.device) / count)
    angles = (offsets / METRES_A_UNIT).nan_to_num(FILLER_UNITS)[..., None] * frequencies
    return functional.pad(torch.cat([angles.sin(), angles.cos()], -1).flatten(-2), (0, width - 4 * count))


class Encoder(nn.Module):
    """With a `rank` it has adapters to train. Without, those in `weights` are merged into the backbone."""

    def __init__(
        self, backbone: str, weights: Mapping[str, Array] | None = None, *, rank: int = 0, offsets: bool = True
    ) -> None:
        super().__init__()
        # On short sequences, the fused attention's backward pass costs more than the plain one's.
        attention = "eager" if rank else None
        self.backbone, tokenizer = load_pretrained(
            backbone, "AutoModel", dtype=torch.float32, attn_implementation=attention
        )
        self.speller = Speller(tokenizer)
        if not hasattr(self.backbone, "embeddings"):
            raise InputError(f"{backbone} is a {type(self.backbone).__name__}; give a model of BERT's family.")
        if hasattr(self.backbone, "pooler"):
            self.backbone.pooler = None
        # RoBERTa and MPNet number their positions from after the padding's.
        self.first_position = getattr(self.backbone.embeddings, "padding_idx", -1) + 1
        self.width: int = self.backbone.config.hidden_size
        self.spatial_weight = SPATIAL_WEIGHT * offsets
        self.segments = nn.Parameter(torch.zeros(2, self.backbone.get_input_embeddings().embedding_dim))
        if rank:
            add_adapters(self.backbone, rank)
        elif weights:
            merge_adapters(self.backbone, weights, "backbone.")
        if weights:
            load_weights(self, weights)
        self.device = best_device()
        self.in_bfloat16 = self.width > WIDEST_IN_FLOAT32 and has_fast_bfloat16(self.device)
        for layer in self.backbone.modules():
            if self.in_bfloat16 and isinstance(layer, nn.Linear) and not layer.weight.requires_grad:
                layer.bfloat16()
        self.to(self.device).eval()

    def train(self, mode: bool = True) -> Self:
        """The backbone's dropout stays off: on a CPU it takes a third of the time, and adapters overfit little."""
        self.training = mode
        return self

    def forward(self, batch: PaddedPieces) -> Tensor:
        """The last layer, as [sequence, piece, width]."""
        words = self.backbone.get_input_embeddings()(batch.ids)
        places = self.spatial_weight * spatial_embedding(batch.offsets, words.shape[-1])
        with mixed_precision(self.device, self.in_bfloat16):
            hidden: Tensor = self.backbone(
                inputs_embeds=words + places + self.segments[batch.segments],
                attention_mask=batch.is_real,
                position_ids=batch.positions + self.first_position,
            ).last_hidden_state
        return hidden.float()

    def pooled(self, batch: PaddedPieces) -> Tensor:
        """The mean over the pieces of each pivot or mention."""
        chosen = (batch.entities == 0)[..., None]
        return torch.sum(self(batch) * chosen, 1) / chosen.sum(1).clamp(min=1)

    def pooled_by_length(self, sequences: Sequence[Pieces]) -> Tensor:
        """For training: the longest quarter goes apart, so that the rest are not padded to it."""
        order = np.argsort([len(pieces.ids) for pieces in sequences], kind="stable")
        parts = [part for part in np.split(order, [3 * len(order) // 4]) if len(part)]
        return torch.cat([self.pooled(self.batch([sequences[i] for i in part])) for part in parts])[np.argsort(order)]

    def batch(self, sequences: Sequence[Pieces]) -> PaddedPieces:
        return PaddedPieces.of(sequences, self.device)

    def run(self, sequences: Sequence[Pieces], read: Callable[[PaddedPieces], Tensor], doing: str) -> list[Array]:
        """What `read` gives for each sequence. Its padding depends on its own length alone, and not on its company."""
        lengths = [_padded(len(pieces.ids)) for pieces in sequences]
        batches: list[list[int]] = []
        for length, group in groupby(sorted(range(len(lengths)), key=lengths.__getitem__), lengths.__getitem__):
            members, size = list(group), max(PIECES_A_BATCH // length, 1)
            batches += [members[first : first + size] for first in range(0, len(members), size)]
        results: dict[int, Array] = {}

        @torch.inference_mode()
        def work(number: int) -> None:
            found = read(self.batch([sequences[member] for member in batches[number]]))
            results.update(zip(batches[number], found.cpu().numpy(), strict=True))

        side_by_side(work, range(len(batches))[::-1], doing)
        return [results[number] for number in range(len(sequences))]

    def vectors(self, sequences: Sequence[Pieces], doing: str = "Encoding") -> Array:
        return np.array(self.run(sequences, self.pooled, doing), np.float32).reshape(-1, self.width)


def _padded(length: int) -> int:
    return int(-(-length // LENGTH_STEP) * LENGTH_STEP)
