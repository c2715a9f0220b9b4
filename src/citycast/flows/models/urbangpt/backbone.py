"""The frozen language model, reading the text of instructions. What opens many of them is read once and kept."""

import functools
import threading
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.nn.utils.rnn import pad_sequence

from citycast.extras import from_extra
from citycast.flows.models.urbangpt.instructions import Instruction, Tokens
from citycast.learning.device import best_device, has_fast_bfloat16
from citycast.learning.pretrained import load_pretrained

MOST_KEPT_BYTES = 512 * 2**20


class CachedPrefix(NamedTuple):
    """A batch of texts, as far as they have been read."""

    cache: Any
    mask: torch.Tensor
    """[text, token]: false at padding."""


class Backbone:
    def __init__(self, name: str, *, bfloat16: bool) -> None:
        self.device = best_device()
        self.is_bfloat16 = bfloat16 and has_fast_bfloat16(self.device)
        dtype = torch.bfloat16 if self.is_bfloat16 else torch.float32
        model, self.tokenizer = load_pretrained(name, "AutoModelForCausalLM", dtype=dtype)
        self.model = model.to(self.device)
        self.kept: OrderedDict[tuple[Tokens, ...], torch.Tensor] = OrderedDict()
        """The keys and values of each prefix's last part, as [token, layer, 2, head, width]; the stalest first."""
        self._lock = threading.Lock()

    @torch.no_grad()
    def read(self, instructions: Sequence[Instruction]) -> CachedPrefix:
        """Everything before the request."""
        prefixes = self._states([(instruction.opening, instruction.place) for instruction in instructions])
        return self._read_on(self._batch(prefixes), [instruction.numbers for instruction in instructions])

    def _states(self, prefixes: Sequence[tuple[Tokens, ...]]) -> list[torch.Tensor]:
        """The keys and values of each whole prefix. All have the same number of parts."""
        earlier = self._states([prefix[:-1] for prefix in prefixes]) if len(prefixes[0]) > 1 else None
        with self._lock:
            found = {prefix: self.kept[prefix] for prefix in prefixes if prefix in self.kept}
        if new := {prefix: row for row, prefix in enumerate(prefixes) if prefix not in found}:
            before = self._batch([earlier[row] for row in new.values()]) if earlier else None
            first = before.mask.shape[1] if before else 0
            cache = self._read_on(before, [prefix[-1] for prefix in new]).cache
            states = torch.stack([torch.stack([keys, values])[..., first:, :] for keys, values, *_ in cache])
            for prefix, state in zip(new, states.permute(2, 4, 0, 1, 3, 5), strict=True):
                found[prefix] = state[: len(prefix[-1])].clone(memory_format=torch.contiguous_format)
        self._keep(found)
        own = [found[prefix] for prefix in prefixes]
        return [torch.cat(parts) for parts in zip(earlier, own, strict=True)] if earlier else own

    def _keep(self, states: dict[tuple[Tokens, ...], torch.Tensor]) -> None:
        with self._lock:
            for prefix, state in states.items():
                self.kept[prefix] = state
                self.kept.move_to_end(prefix)
            size = sum(state.nbytes for state in self.kept.values())
            while size > MOST_KEPT_BYTES:
                size -= self.kept.popitem(last=False)[1].nbytes

    def _batch(self, states: list[torch.Tensor]) -> CachedPrefix:
        layers = pad_sequence(states, batch_first=True).permute(2, 3, 0, 4, 1, 5)
        cache = from_extra("transformers", "text").DynamicCache([tuple(layer) for layer in layers])
        return CachedPrefix(cache, _mask([len(state) for state in states], self.device))

    def _read_on(self, before: CachedPrefix | None, texts: Sequence[Tokens]) -> CachedPrefix:
        before = before or CachedPrefix(
            from_extra("transformers", "text").DynamicCache(), _mask([0] * len(texts), self.device)
        )
        tokens, mask = padded(texts, self.device)
        return continued(self.model, before, self.model.get_input_embeddings()(tokens), mask)[1]


@functools.lru_cache(maxsize=1)
def shared_backbone(name: str, *, bfloat16: bool) -> Backbone:
    """A program that forecasts again and again loads the model once, and keeps its prefixes."""
    return Backbone(name, bfloat16=bfloat16)


def padded(texts: Sequence[Tokens], device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """[text, token], and its mask."""
    tokens = pad_sequence([torch.tensor(text) for text in texts], batch_first=True)
    return tokens.to(device), _mask([len(text) for text in texts], device)


def continued(
    model: Any, before: CachedPrefix, embeddings: torch.Tensor, mask: torch.Tensor
) -> tuple[torch.Tensor, CachedPrefix]:
    """The last hidden states of further tokens, with no logits. `before` is used up."""
    whole = torch.cat([before.mask, mask], 1)
    positions = (whole.cumsum(1) - 1)[:, -mask.shape[1] :]
    output = model.base_model(
        inputs_embeds=embeddings, attention_mask=whole, position_ids=positions, cache=before.cache, use_cache=True
    )
    return output.last_hidden_state, CachedPrefix(before.cache, whole)


def _mask(lengths: list[int], device: torch.device) -> torch.Tensor:
    return torch.arange(max(lengths), device=device) < torch.tensor(lengths, device=device)[:, None]
