"""Instruction tuning, from a start at which the whole model already forecasts as well as its encoder."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

import numpy as np
import torch

from citycast.flows.models.urbangpt.encoder import WIDTH, Encoder
from citycast.flows.models.urbangpt.examples import InstructionBatch, within
from citycast.flows.models.urbangpt.head_fitting import Seen, fit_head, fit_history_layer, ridge
from citycast.flows.models.urbangpt.instructions import ADDED_TOKENS
from citycast.flows.models.urbangpt.network import Network, States
from citycast.flows.models.urbangpt.windows import forecast_loss
from citycast.learning.loop import AdamW, Outcome, Plan, train
from citycast.messages import log

WARM_START_BATCHES, VALIDATION_BATCHES, MOST_KEPT_BATCHES = 24, 6, 600
PATCH_GAIN, PATCH_DETAIL = 20, 0.25
"""A patch is this many times a text token's last state, and varies by this share around a fixed vector."""
LOGIT_MARGIN = 8
SPARE_ROWS = 400
LEARNING_RATE = 3e-4
RATE_SHARES = {"projection": 0.03, "head.history": 0.1, "token_outputs": 0.3}
"""The parts that the warm start has solved for move slowly."""


def instruction_tune(
    network: Network,
    encoder: Encoder,
    examples: Iterator[InstructionBatch],
    checks: Iterator[InstructionBatch],
    steps: int,
    max_minutes: float | None,
) -> None:
    """Warm start; `steps` on the summed losses; then as many batches again, without gradients, for the head alone."""

    def share(part: float) -> float | None:
        return None if max_minutes is None else part * max_minutes

    first, chosen = list(islice(examples, WARM_START_BATCHES)), list(islice(checks, VALIDATION_BATCHES))
    warm_start(network, encoder, first, steps, share(0.1))
    kept: deque[Seen] = deque(maxlen=MOST_KEPT_BATCHES)
    if not _tune(network, examples, chosen, steps, share(0.35), kept).improved:
        log.warning("Instruction tuning did not help on the validation data, so only the head is fitted.")
        kept.clear()
    log.info("Reading further examples for the head")
    kept.extend(_read(network, within(examples, min(steps, MOST_KEPT_BATCHES), share(0.2))))
    stand_in, outcome = fit_head(network.head, encoder, list(kept), _read(network, chosen), share(0.1))
    fit_history_layer(network, stand_in, kept, _spare(first))
    if not outcome.improved:
        log.warning("The instructions' text did not help on the validation data, so the forecast does not use it.")


def summed_loss(network: Network, batch: InstructionBatch) -> tuple[torch.Tensor, States]:
    """Language, regression and classification."""
    states, before_answer = network(batch.instructions, batch.encoded)
    forecast = forecast_loss(network.head(states), batch.series, batch.truth)
    return network.language_loss(batch.instructions, before_answer) + forecast, states


def warm_start(
    network: Network, encoder: Encoder, examples: list[InstructionBatch], most: int, max_minutes: float | None
) -> None:
    """The language model reads at most `most` of the batches."""
    with torch.no_grad():
        _enlarge_patches(network.eval(), examples)
        seen, before_answers, wanted = [], [], []
        for batch in within(examples, most, max_minutes):
            states, hidden = network(batch.instructions, batch.encoded)
            answers = torch.tensor([token for each in batch.instructions for token in each.answer])
            signs = torch.where(answers[:, None] == torch.arange(-len(ADDED_TOKENS), 0), 1, -1).to(hidden)
            wanted.append(network.logits(hidden)[:, : -len(ADDED_TOKENS)].amax(1, keepdim=True) + LOGIT_MARGIN * signs)
            before_answers.append(hidden)
            seen.append(Seen(batch, states))
        # Were the added tokens unlikely at first, the language loss would drown the others.
        network.token_outputs.copy_(ridge(torch.cat(before_answers), torch.cat(wanted)))
    fit_history_layer(network, fit_head(network.head, encoder, seen, [], max_minutes)[0], seen, _spare(examples))


@torch.no_grad()
def _read(network: Network, examples: Iterable[InstructionBatch]) -> list[Seen]:
    return [Seen(batch, network(batch.instructions, batch.encoded)[0]) for batch in examples]


def _spare(examples: list[InstructionBatch]) -> torch.Tensor:
    return torch.cat([batch.encoded for batch in examples])[:SPARE_ROWS]


def _enlarge_patches(network: Network, examples: list[InstructionBatch]) -> None:
    """A patch far larger than what the layers add to it is still there, to be read, in the last state."""
    network.encoded_scaling.fit(torch.cat([batch.encoded for batch in examples]))
    text = torch.tensor([examples[0].instructions[0].opening], device=network.backbone.device)
    residual = network.backbone.model.base_model(text, output_hidden_states=True).hidden_states[-2]
    network.patch_gain = PATCH_GAIN * residual.float().square().mean(-1).sqrt().median()
    generator = torch.Generator().manual_seed(0)
    for weight, size in ((network.projection.weight, PATCH_DETAIL * (2 / WIDTH) ** 0.5), (network.projection.bias, 1)):
        weight.copy_(size * torch.randn(weight.shape, generator=generator))


def _tune(
    network: Network,
    examples: Iterator[InstructionBatch],
    checks: list[InstructionBatch],
    steps: int,
    max_minutes: float | None,
    kept: deque[Seen],
) -> Outcome:
    """Validation costs as much as training, so it comes only before and after: the better of the two is kept."""

    def batch_loss(generator: np.random.Generator) -> torch.Tensor:
        loss, states = summed_loss(network, batch := next(examples))
        kept.append(Seen(batch, States(*(state.detach() for state in states))))
        return loss

    def validation_loss() -> float:
        # The first validation finds how many batches there is time for, and the last takes the same.
        minutes = None if max_minutes is None or kept else max_minutes / 5
        losses = [summed_loss(network, batch)[0].item() for batch in within(checks, len(checks), minutes)]
        del checks[len(losses) :]
        return float(np.mean(losses))

    plan = Plan(
        max_steps=steps, max_minutes=max_minutes, learning_rate=LEARNING_RATE, weight_decay=0, validate_every=steps
    )
    shares = [
        next((share for part, share in RATE_SHARES.items() if name.startswith(part)), 1.0)
        for name, weight in network.named_parameters()
        if weight.requires_grad
    ]
    return train(network, batch_loss, validation_loss, plan, partial(AdamW, rate_shares=shares, fused=False))
