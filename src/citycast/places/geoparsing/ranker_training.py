"""Training the ranker on linked texts, and on generated ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from citycast.arrays import Array
from citycast.learning.device import one_core, same_first_weights
from citycast.learning.loop import Plan, train
from citycast.learning.weights import weights_of
from citycast.places.encoder.calibration import best_blend
from citycast.places.encoder.model import Model
from citycast.places.geoparsing import ranker
from citycast.places.geoparsing.corpus import Corpus, Span
from citycast.places.geoparsing.features import Passage, passages
from citycast.places.geoparsing.gazetteer import Candidates, Gazetteer, Kind
from citycast.places.geoparsing.generated import TextGenerator
from citycast.places.geoparsing.linking import rival_cosines
from citycast.places.geoparsing.spellings import Match
from citycast.space.distance import metres_between

WIDTH = 48
NAMES_A_BATCH = 256
SAME_PLACE_M = 15_000
"""Where the true entry is not in the gazetteer, a namesake this near to it is right."""
COSINE_SCALE = 10
GENERATED_TEXTS, GENERATED_WEIGHT, WITHHELD_SHARE = 2500, 0.25, 0.2


@dataclass(frozen=True)
class LabelledPassage:
    passage: Passage
    truth: Array
    """[candidate]: how many of its name's marked mentions mean it."""
    absent: Array
    """[name]: how many mean a place that is not among the candidates."""
    weight: float


class _Network(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.hidden, self.direct = nn.Linear(features, WIDTH), nn.Linear(features, 1)
        self.out, self.dropout = nn.Linear(WIDTH, 1, bias=False), nn.Dropout(0.2)

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.out(self.dropout(self.hidden(features).relu())) + self.direct(features)
        return logits[:, 0]


def labelled_passages(
    corpus: Corpus,
    gazetteer: Gazetteer,
    context: Sequence[Sequence[Span]] | None = None,
    *,
    weight: float = 1.0,
    withheld: Sequence[int] = (),
) -> list[LabelledPassage]:
    """`context` holds each text's further names. For the texts `withheld`, the first mention's entry is left out."""
    spans = [[*own, *(context[doc] if context else ())] for doc, own in enumerate(corpus.spans())]
    found = gazetteer.candidates(text[a:b] for text, own in zip(corpus.texts, spans, strict=True) for a, b in own)
    marks: list[dict[Span, tuple[int, float, float]]] = [{} for _ in corpus.texts]
    linked = corpus.mentions.with_columns(row=gazetteer.rows_of(corpus.mentions["geonameid"]))
    for doc, start, end, _, lat, lon, row in linked.rows():
        marks[doc][start, end] = row, np.nan if lat is None else lat, np.nan if lon is None else lon
    examples = []
    for doc, text in enumerate(corpus.texts):
        known = {text[a:b]: found[text[a:b]] for a, b in spans[doc]}
        if doc in withheld:
            row = next(iter(marks[doc].values()))[0]
            known = {phrase: Candidates(*(part[c.rows != row] for part in c)) for phrase, c in known.items()}
        examples += [
            LabelledPassage(p, *_truth(p, marks[doc]), weight) for p in passages(text, spans[doc], known, gazetteer)
        ]
    return examples


def generated_passages(writer: TextGenerator, texts: int = GENERATED_TEXTS) -> list[LabelledPassage]:
    generator = np.random.default_rng(0)
    corpus = writer.corpus([writer.namesakes(generator, 1)[0] for _ in range(texts)], generator)
    withheld = range(0, texts, round(1 / WITHHELD_SHARE))
    return labelled_passages(corpus, writer.gazetteer, weight=GENERATED_WEIGHT, withheld=withheld)


def train_ranker(
    model: Model, examples: Sequence[LabelledPassage], checks: Sequence[LabelledPassage], steps: int = 1500
) -> Model:
    """The cosine's weight is fitted on `checks`, which the encoder must not have been trained on."""
    weights: dict[str, Array] = {}
    for number in range(ranker.ROUNDS):
        network = _trained(_Names(examples, weights, number), _Names(checks, weights, number), steps)
        weights |= {f"{number}.{name}": value for name, value in weights_of(network).items()}
    return model.with_part("ranker", weights, cosine_weight=_cosine_weight(model, weights, checks))


class _Names:
    """Marked names, with their candidates' features in one round."""

    def __init__(self, examples: Sequence[LabelledPassage], weights: Mapping[str, Array], number: int) -> None:
        features = []
        for example in examples:
            logits = ranker.logits_of(example.passage, weights, rounds=number)
            features.append(example.passage.features(ranker.probabilities_of(logits, example.passage)))
        self.features = torch.from_numpy(np.concatenate(features))
        self.counts = np.concatenate([np.diff(example.passage.edges) for example in examples])
        self.starts = np.cumsum(self.counts) - self.counts
        truth = np.concatenate([example.truth for example in examples])
        absent = np.concatenate([example.absent for example in examples])
        mentions = np.add.reduceat(truth, self.starts) + absent
        self.marked = np.flatnonzero(mentions)
        # A name that a text repeats counts for more than one, though not for as many.
        self.weights = np.sqrt(mentions) * np.repeat([n.weight for n in examples], [len(n.absent) for n in examples])
        self.shares = truth / np.repeat(mentions.clip(1), self.counts)

    def loss(self, network: _Network, names: Array) -> Tensor:
        name_of = np.repeat(np.arange(len(names)), self.counts[names])
        rows = (
            np.arange(len(name_of)) + (self.starts[names] - np.cumsum(self.counts[names]) + self.counts[names])[name_of]
        )
        logits, owner = network(self.features[rows]).clamp(max=40), torch.from_numpy(name_of)
        zeros = torch.zeros(len(names))
        true = zeros.index_add(0, owner, logits * torch.from_numpy(self.shares[rows]).float())
        weights = torch.from_numpy(self.weights[names]).float()
        return (zeros.index_add(0, owner, logits.exp()).log1p() - true) @ weights / weights.sum()


def _trained(training: _Names, checks: _Names, steps: int) -> _Network:
    with one_core(), same_first_weights():
        network = _Network(training.features.shape[1])
        train(
            network,
            lambda generator: training.loss(network, generator.choice(training.marked, NAMES_A_BATCH)),
            lambda: checks.loss(network, checks.marked).item(),
            Plan(max_steps=steps, learning_rate=1e-2, weight_decay=0.1, validate_every=max(steps // 3, 1)),
        )
    return network


def _truth(passage: Passage, marks: Mapping[Span, tuple[int, float, float]]) -> tuple[Array, Array]:
    entries = passage.gazetteer
    truth, absent = np.zeros(len(passage.rows)), np.zeros(len(passage.names))
    for number, name in enumerate(passage.names[: passage.own]):
        rows = passage.rows[(first := passage.edges[number]) : passage.edges[number + 1]]
        for row, lat, lon in (marks[span] for span in name.spans if span in marks):
            metres = metres_between(entries["lon"][rows], entries["lat"][rows], np.array(lon), np.array(lat), True)
            metres = np.where(rows == row, -1, np.where(entries["kind"][rows] > Kind.ADMIN1, metres, np.nan))
            is_named = passage.matches[first : first + len(rows)] < Match.PART
            if (is_right := (metres < 0) | ((metres < SAME_PLACE_M) & is_named)).any():
                truth[first + np.where(is_right, metres, np.inf).argmin()] += 1
            else:
                absent[number] += 1
    return truth, absent


def _cosine_weight(model: Model, weights: Mapping[str, Array], checks: Sequence[LabelledPassage]) -> float:
    logits = [ranker.logits_of(example.passage, weights) for example in checks]
    compared = rival_cosines([example.passage for example in checks], logits, model)

    def cases() -> Iterator[tuple[Array, int]]:
        for example, own, (rivals, cosines) in zip(checks, logits, compared, strict=True):
            for members, cosine in zip(rivals, cosines, strict=True):
                if example.truth[members].any():
                    scores = np.tile([-50.0, 0], (ranker.MOST_COMPARED, 1))
                    scores[: len(members)] = np.column_stack([own[members], COSINE_SCALE * cosine])
                    yield scores, int(example.truth[members].argmax())

    if not (found := list(cases())):
        return 0.0
    scores, truth = map(np.array, zip(*found, strict=True))
    of_logits, of_cosines = best_blend(scores, truth, np.array([1.0, 0.0]))
    return float(max(COSINE_SCALE * of_cosines / max(of_logits, 1), 0))
