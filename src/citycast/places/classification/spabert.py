"""Training SpaBERT: masked pre-training on a region's places, then tuning to their types."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn
from torch.nn import functional

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.learning.device import one_core, same_first_weights
from citycast.learning.loop import Plan, train
from citycast.learning.weights import load_weights, trained_weights_of, weights_of
from citycast.places.encoder.calibration import best_sharpness
from citycast.places.encoder.embedding import NEIGHBOURS, pseudo_sentences
from citycast.places.encoder.masking import MaskedHead
from citycast.places.encoder.model import Model
from citycast.places.encoder.neighbours import Neighbours
from citycast.places.encoder.network import Encoder
from citycast.places.encoder.sequences import Pieces
from citycast.places.reading.places import Places

NAMES_A_BATCH = 96
VALIDATION_SHARE, MOST_VALIDATED = 0.1, 1200
FEWEST_NAMES = 20
BALANCE = 0.3
MIXED = (0,) * 9 + (2, NEIGHBOURS, NEIGHBOURS)
"""Neighbours in successive batches. A name alone costs a ninth as much, and teaches most of what there is to learn."""


class Regions:
    """Places to learn from, split by name, so that no chain has branches on both sides.

    A chain is drawn as often as a single place, and a common type somewhat less often than its share.
    """

    def __init__(self, regions: Sequence[Places], *, typed: bool) -> None:
        self.around = [Neighbours(places) for places in regions]
        rows = pl.concat(
            pl.DataFrame({"name": places.name.str.to_lowercase(), "type": places.type})
            .with_row_index("row")
            .with_columns(region=number)
            for number, places in enumerate(regions)
        ).drop_nulls(["name", "type"] if typed else "name")
        names = rows["name"].rank("dense").to_numpy() - 1
        if (count := len(np.unique(names))) < FEWEST_NAMES:
            kind = "distinct names with a type" if typed else "distinct names"
            raise InputError(f"There are {count} {kind} to learn from; give at least {FEWEST_NAMES}.")
        self.rows, self.region, self.types = rows["row"].to_numpy(), rows["region"].to_numpy(), rows["type"]
        held = np.random.default_rng(0).permutation(count)[: min(int(VALIDATION_SHARE * count), MOST_VALIDATED)]
        self.validation = np.unique(names, return_index=True)[1][held]
        of_type = rows.select(pl.col("name").n_unique().over("type")).to_series().to_numpy()
        self.odds = np.cumsum(~np.isin(names, held) / np.bincount(names)[names] / of_type ** (BALANCE * typed))

    def draw(self, generator: np.random.Generator, neighbours: int) -> Array:
        """About as many pieces, however many neighbours there are; sorted, as `sentences` gives them."""
        size = max(NAMES_A_BATCH // (1 + neighbours // 2), 16)
        return np.sort(np.searchsorted(self.odds, generator.random(size) * self.odds[-1]))

    def sentences(self, chosen: Array, neighbours: int, encoder: Encoder) -> list[Pieces]:
        return [
            pieces
            for number, around in enumerate(self.around)
            for pieces in pseudo_sentences(
                around, self.rows[chosen[self.region[chosen] == number]].astype(int), neighbours, encoder.speller
            )
        ]


@same_first_weights()
def pretrain(model: Model, regions: Sequence[Places], plan: Plan) -> Model:
    places, encoder = Regions(regions, typed=False), model.encoder_to_train()
    head = MaskedHead(encoder).to(encoder.device)
    checks = places.sentences(np.sort(places.validation[:96]), NEIGHBOURS, encoder)

    def batch_loss(generator: np.random.Generator) -> Tensor:
        return head.loss(encoder, places.sentences(places.draw(generator, NEIGHBOURS), NEIGHBOURS, encoder), generator)

    with one_core():
        train(
            nn.ModuleList([encoder, head]),
            batch_loss,
            lambda: head.loss(encoder, checks, np.random.default_rng(0)).item(),
            replace(plan, bfloat16=encoder.in_bfloat16),
        )
    return model.with_part("encoder", trained_weights_of(encoder)).with_part("typing", {}, labels=[], classes=[])


@same_first_weights()
def tune_types(
    model: Model,
    regions: Sequence[Places],
    plan: Plan,
    *,
    classes: Mapping[str, str | None] | None = None,
    neighbours: Sequence[int] = MIXED,
) -> Model:
    """`classes` groups fine labels into those that are reported; a label whose class is null is none of them."""
    places, encoder = Regions(regions, typed=True), model.encoder_to_train()
    labels = sorted(classes or places.types.unique())
    truth = torch.tensor(places.types.replace_strict(labels, range(len(labels))).to_numpy(), device=encoder.device)
    head = typing_head(encoder.width, len(labels)).to(encoder.device)
    if model.settings.get("labels") == labels:
        load_weights(head, model.part("typing"))
    checked = np.sort(places.validation)
    checks = places.sentences(checked, min(neighbours), encoder)

    def batch_loss(generator: np.random.Generator) -> Tensor:
        count = int(generator.choice(neighbours))
        chosen = places.draw(generator, count)
        logits = head(encoder.pooled_by_length(places.sentences(chosen, count, encoder)))
        return functional.cross_entropy(logits, truth[chosen], reduction="sum", label_smoothing=0.02) / NAMES_A_BATCH

    @torch.no_grad()
    def checked_logits() -> Tensor:
        logits: Tensor = head(torch.from_numpy(encoder.vectors(checks)).to(encoder.device))
        return logits

    with one_core():
        train(
            nn.ModuleList([encoder, head]),
            batch_loss,
            lambda: functional.cross_entropy(checked_logits(), truth[checked]).item(),
            plan,
        )
    sharpness = best_sharpness(checked_logits().cpu().numpy(), truth[checked].cpu().numpy())
    return model.with_part("encoder", trained_weights_of(encoder)).with_part(
        "typing",
        weights_of(head),
        labels=labels,
        classes=[label if classes is None else classes[label] for label in labels],
        sharpness=sharpness,
    )


def typing_head(width: int, labels: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, labels))


@torch.inference_mode()
def label_probabilities(model: Model, vectors: Array) -> Array:
    """[place, label], calibrated on the names that tuning held out."""
    with torch.random.fork_rng(devices=[]):
        head = typing_head(vectors.shape[1], len(model.settings["labels"]))
    load_weights(head, model.part("typing"))
    return np.asarray(torch.softmax(model.settings["sharpness"] * head(torch.from_numpy(vectors)), -1).numpy())
