"""Training GeoLM's encoders: contrastive and masked pre-training, and toponym recognition."""

import itertools
from collections.abc import Iterator, Sequence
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
from citycast.places.encoder.masking import MaskedHead
from citycast.places.encoder.model import RANK, Model
from citycast.places.encoder.network import Encoder
from citycast.places.encoder.sequences import Pieces, Speller
from citycast.places.geoparsing import tagging
from citycast.places.geoparsing.corpus import Corpus
from citycast.places.geoparsing.gazetteer import Gazetteer
from citycast.places.geoparsing.generated import TextGenerator
from citycast.places.geoparsing.similarity import Mention, in_prose, on_map

TEMPERATURE = 0.05
REAL_PAIRS, NAMESAKE_GROUPS, NAMESAKES_A_GROUP, JOINED_PAIRS = 6, 4, 4, 4
TRAINING_CONTEXT = 48
PIECES_A_TAGGING_BATCH = 512

Tagged = tuple[Pieces, Array]


def contrastive_loss(prose: Tensor, places: Tensor) -> Tensor:
    """NT-Xent: every other vector, of either kind, is a negative. Places past the mentions are negatives only."""
    vectors = functional.normalize(torch.cat([prose, places]), dim=1)
    pairs = len(prose)
    logits = (vectors[: 2 * pairs] @ vectors.T / TEMPERATURE).fill_diagonal_(-torch.inf)
    return functional.cross_entropy(logits, torch.arange(2 * pairs, device=logits.device).roll(pairs))


class Pairs:
    """Batches of mentions and their entries, in which every entry has namesakes beside it."""

    def __init__(self, corpus: Corpus, gazetteer: Gazetteer, writer: TextGenerator) -> None:
        self.gazetteer, self.writer, self.texts = gazetteer, writer, corpus.texts
        linked = corpus.mentions.with_columns(row=gazetteer.rows_of(corpus.mentions["geonameid"]))
        by_entry = linked.filter(pl.col("row") >= 0).group_by("row", maintain_order=True)
        self.real = by_entry.agg(pl.concat_list("doc", "start", "end")).rows()

    def draw(self, generator: np.random.Generator, speller: Speller) -> tuple[list[Pieces], list[Pieces]]:
        chosen: dict[int, Mention] = {}
        for number in generator.permutation(len(self.real))[:REAL_PAIRS]:
            row, marks = self.real[number]
            doc, start, end = marks[generator.integers(len(marks))]
            chosen[row] = self.texts[doc], start, end
        found = self.gazetteer.candidates(text[start:end] for text, start, end in chosen.values())
        negatives = [int(generator.choice(namesakes.rows)) for namesakes in found.values() if len(namesakes.rows)]
        rows = np.concatenate([self.writer.namesakes(generator, NAMESAKES_A_GROUP) for _ in range(NAMESAKE_GROUPS)])
        generated = self.writer.corpus(rows, generator)
        for row, text, spans in zip(rows.tolist(), generated.texts, generated.spans(), strict=True):
            chosen[row] = text, *spans[0]
        entries = list(dict.fromkeys([*chosen, *negatives]))
        return in_prose(list(chosen.values()), speller, TRAINING_CONTEXT), on_map(entries, self.gazetteer, speller)


@same_first_weights()
def pretrain(model: Model, corpus: Corpus, checks: Corpus, gazetteer: Gazetteer, plan: Plan) -> Model:
    encoder, writer = model.encoder_to_train(), TextGenerator(gazetteer)
    head = MaskedHead(encoder).to(encoder.device)
    training, validation = Pairs(corpus, gazetteer, writer), Pairs(checks, gazetteer, writer)

    def loss(pairs: Pairs, generator: np.random.Generator) -> Tensor:
        prose, places = pairs.draw(generator, encoder.speller)
        joined = [prose[i].joined(places[i]) for i in generator.permutation(len(prose))[:JOINED_PAIRS]]
        # A fresh head's loss is several times the other's, and would drown it.
        masked = 0.1 * head.loss(encoder, joined, generator)
        return masked + contrastive_loss(encoder.pooled_by_length(prose), encoder.pooled_by_length(places))

    with one_core():
        train(
            nn.ModuleList([encoder, head]),
            lambda generator: loss(training, generator),
            lambda: sum(loss(validation, np.random.default_rng([1, batch])).item() for batch in range(4)) / 4,
            plan,
        )
    return model.with_part("encoder", trained_weights_of(encoder))


@same_first_weights()
def tune_tagger(model: Model, corpus: Corpus, checks: Corpus, plan: Plan, *, epochs: float) -> Model:
    """It goes on from the model's tagger, or else from its pre-trained encoder where the backbone is the same."""
    backbone = model.settings.get("tagger_backbone", model.settings["backbone"])
    start = model.part("tagger") or (model.part("encoder") if backbone == model.settings["backbone"] else None)
    encoder = Encoder(backbone, start, rank=RANK)
    head = nn.Linear(encoder.width, 3).to(encoder.device)
    if model.part("tags"):
        load_weights(head, model.part("tags"))
    batches, checked = (_tagged_batches(part, encoder.speller) for part in (corpus, checks))
    if not batches or not checked:
        raise InputError("Too few of the texts have capitalised names to learn from; give more texts.")
    order = _shuffled_forever(len(batches), plan.seed)

    def loss(batch: Sequence[Tagged]) -> Tensor:
        padded = encoder.batch([pieces for pieces, _ in batch])
        tags = torch.from_numpy(np.concatenate([tags for _, tags in batch])).to(encoder.device)
        summed = functional.cross_entropy(head(encoder(padded)[padded.is_real]), tags, reduction="sum")
        return summed / PIECES_A_TAGGING_BATCH

    steps = min(plan.max_steps, max(round(epochs * len(batches)), 1))
    with one_core():
        train(
            nn.ModuleList([encoder, head]),
            lambda _: loss(batches[next(order)]),
            lambda: sum(loss(batch).item() for batch in checked) / len(checked),
            replace(plan, max_steps=steps, validate_every=max(len(batches), 20)),
        )
    tuned = model.with_part("tagger", trained_weights_of(encoder), tagger_backbone=backbone)
    return tuned.with_part("tags", weights_of(head))


def _tagged_batches(corpus: Corpus, speller: Speller) -> list[list[Tagged]]:
    sentences: list[Tagged] = []
    for tokens, spans in zip(tagging.read(corpus.texts, speller), corpus.spans(), strict=True):
        tags = tagging.tags_of(tokens, spans)
        padded = (np.pad(tags[first:stop], 1, constant_values=-100) for first, stop, _, _ in tokens.windows)
        sentences += zip(tokens.sequences(speller), padded, strict=True)
    sentences.sort(key=lambda sentence: len(sentence[1]))
    numbers = np.cumsum([len(tags) for _, tags in sentences]) // PIECES_A_TAGGING_BATCH
    groups = itertools.groupby(range(len(sentences)), numbers.__getitem__)
    return [[sentences[member] for member in members] for _, members in groups]


def _shuffled_forever(count: int, seed: int) -> Iterator[int]:
    for epoch in itertools.count():
        yield from np.random.default_rng([seed, epoch]).permutation(count).tolist()
