"""What is trained around the backbone: the projection, the added tokens, the adapters and the regression head."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import nn
from torch.nn import functional

from citycast.flows.models.urbangpt import encoder
from citycast.flows.models.urbangpt.backbone import Backbone, continued, padded
from citycast.flows.models.urbangpt.instructions import ADDED_TOKENS, PATCH, START, Instruction
from citycast.flows.models.urbangpt.windows import STEPS
from citycast.learning.device import mixed_precision
from citycast.learning.pretrained import add_adapters

ANSWER_DROPOUT = 0.2
FIRST_MEANINGS = (".", " this", " for")
"""The words that END, PATCH and START begin as. After "The forecast for this", a language model recalls the time."""


class States(NamedTuple):
    """Last hidden states, with a row for each feature of each instruction."""

    history: torch.Tensor
    answer: torch.Tensor


class Standardiser(nn.Module):
    """By fixed statistics, so that no row depends on its batch."""

    mean: torch.Tensor
    spread: torch.Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return (rows - self.mean) / self.spread

    def fit(self, rows: torch.Tensor) -> None:
        variance = rows.var(0, correction=0)
        self.mean, self.spread = rows.mean(0), (variance + variance.mean() + 1e-6).sqrt()


class Head(nn.Module):
    """Regression and classification share it. No gradient passes it at the history's patches."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.history_scaling, self.answer_scaling = Standardiser(width), Standardiser(width)
        self.history, self.answer = nn.Linear(width, encoder.HEAD_WIDTH), nn.Linear(width, encoder.HEAD_WIDTH)
        self.output = nn.Linear(2 * encoder.HEAD_WIDTH, STEPS)

    def forward(self, states: States) -> torch.Tensor:
        return self.combine(self.history(self.history_scaling(states.history.detach())), states.answer)

    def combine(self, history: torch.Tensor, answer_state: torch.Tensor) -> torch.Tensor:
        answer = self.answer(functional.dropout(self.answer_scaling(answer_state), ANSWER_DROPOUT, self.training))
        outputs: torch.Tensor = self.output(torch.cat([history, answer], -1).relu())
        return outputs


class Network(nn.Module):
    """The plain backbone reads the text, so its kept prefixes never go stale. From the history's block on, a copy
    that shares its matrices and holds any adapters takes over."""

    patch_gain: torch.Tensor

    def __init__(self, backbone: Backbone, lora_rank: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.language = _sharing_matrices(backbone.model)
        if lora_rank:
            add_adapters(self.language, lora_rank)
        for weight in self.language.parameters():
            if weight.requires_grad or weight.ndim < 2:
                weight.data = weight.data.float()
        words = [backbone.tokenizer.encode(word, add_special_tokens=False)[-1] for word in FIRST_MEANINGS]
        rows = backbone.model.get_input_embeddings().weight[words].float()
        width = backbone.model.get_output_embeddings().weight.shape[1]
        self.encoded_scaling = Standardiser(encoder.WIDTH)
        self.projection = nn.Linear(encoder.WIDTH, rows.shape[1])
        self.register_buffer("patch_gain", torch.ones(()))
        self.token_inputs = nn.Parameter(rows)
        self.token_outputs = nn.Parameter(torch.zeros(len(ADDED_TOKENS), width))
        self.head = Head(width)
        self.to(backbone.device).eval()

    def train(self, mode: bool = True) -> Self:
        """The backbone's own dropout stays off."""
        super().train(mode)
        self.language.eval()
        return self

    def forward(self, instructions: Sequence[Instruction], encoded: torch.Tensor) -> tuple[States, torch.Tensor]:
        """The answer is known, so one pass replaces generation. Also gives the states before each token of it."""
        tokens, mask = padded([each.request + each.answer for each in instructions], encoded.device)
        features, asked = torch.tensor([(each.features, len(each.request)) for each in instructions]).to(tokens).T
        position = torch.arange(tokens.shape[1], device=tokens.device)
        is_history = (tokens == PATCH) & (position <= features[:, None])
        is_answer = mask & (position >= asked[:, None])
        embeddings = self.embed(tokens).masked_scatter(is_history[..., None], self.patches(encoded))
        prefix = self.backbone.read(instructions)
        with self.precision():
            hidden = continued(self.language, prefix, embeddings, mask)[0].float()
        return States(hidden[is_history], hidden[is_answer & (tokens == PATCH)]), hidden[is_answer.roll(-1, 1)]

    def bare_states(self, encoded: torch.Tensor) -> torch.Tensor:
        """Of patches read in a row, with no text. A patch outweighs its context, so this is a cheap history state."""
        start = self.embed(torch.tensor([START], device=encoded.device))
        with self.precision():
            output = self.language.base_model(inputs_embeds=torch.cat([start, self.patches(encoded)])[None])
        states: torch.Tensor = output.last_hidden_state[0, 1:].float()
        return states

    def precision(self) -> torch.autocast:
        """Products in the backbone's precision; sums in float32, which a patch's fine detail needs to last."""
        return mixed_precision(self.backbone.device, self.backbone.is_bfloat16)

    def patches(self, encoded: torch.Tensor) -> torch.Tensor:
        patches: torch.Tensor = self.projection(self.encoded_scaling(encoded))
        return self.patch_gain * patches

    def embed(self, tokens: torch.Tensor) -> torch.Tensor:
        known = self.language.get_input_embeddings()(tokens.clamp(min=0)).float()
        return torch.where(tokens[..., None] < 0, self.token_inputs[tokens.clamp(max=-1)], known)

    def logits(self, hidden: torch.Tensor) -> torch.Tensor:
        """Over the vocabulary and then the added tokens, which their negative ids find from the end."""
        with self.precision():
            known = self.language.get_output_embeddings()(hidden)
        return torch.cat([known.float(), hidden @ self.token_outputs.T], -1)

    def language_loss(self, instructions: Sequence[Instruction], before_answer: torch.Tensor) -> torch.Tensor:
        logits = self.logits(before_answer)
        answers = torch.tensor([token for each in instructions for token in each.answer], device=logits.device)
        return functional.cross_entropy(logits, answers % logits.shape[1])


def _sharing_matrices(model: Any) -> Any:
    return copy.deepcopy(model, {id(weight): weight for weight in model.parameters() if weight.ndim >= 2})
