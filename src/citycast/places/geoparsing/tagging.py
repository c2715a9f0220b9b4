"""Toponym recognition: B, I or O for each word, a sentence at a time."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from citycast.arrays import Array
from citycast.learning.weights import load_weights
from citycast.places.encoder.model import Model
from citycast.places.encoder.sequences import Pieces, Speller
from citycast.places.geoparsing.corpus import Span

OUTSIDE, BEGINS, INSIDE = range(3)
LONGEST_WINDOW, MARGIN = 160, 16
"""In pieces. A longer sentence is read in windows that overlap by two margins."""
LEAST_PROBABILITY, NEGLIGIBLE = 0.4, 0.01
"""F1 is best when a name is kept whose probability is about half of the F1."""
INSIDE_ODDS = 2
"""Words are tagged one by one, so a long name's probability is a product that understates it."""
MOST_WORDS = 14

# A full stop ends no sentence after an initial or a short capitalised word: U.S. Army, St. Louis, Calif. Gov. Brown.
_SENTENCE_END = re.compile(
    r"(?:(?:[a-z]{6}|\b[a-z]{3,5}|\b(?:it|me|us|up|on|in|to)|[\d)%\"\u201d])\.|[!?])[\"\u201d\u2019)]*\s+(?![a-z])"
    r"|\n[^\S\n]*\n\s*"
)
_OPENERS = (
    "A|After|All|Also|Although|An|And|Another|As|At|Because|Before|Both|But|By|Each|Even|For|From|He|Her|Here|His|How|"
    "However|I|If|In|It|Its|Last|Many|More|Most|My|No|Not|Now|Of|On|Once|One|Other|Our|People|She|Since|So|Some|That|"
    "The|Their|Then|There|These|They|This|Those|To|We|What|When|While|With|Yet|You"
)
_PLAIN_WORDS = re.compile(rf"^\W*(?:{_OPENERS})\b|\bI\b")
_NAME = re.compile(r"\w(.*[\w.\u0300-\u036f])?", re.DOTALL)
_SHOUTED = re.compile(r"\b[A-Z]{2,4}(?= [A-Z]{5,}\b)|\b[A-Z]{5,}(?: [A-Z]{2,}\b)*\b")


class TokenisedText(NamedTuple):
    """One text in word pieces."""

    ids: Array
    offsets: Array
    """[piece, 2] in characters."""
    words: Array
    """Each word's first piece, and then the number of pieces."""
    windows: list[tuple[int, int, int, int]]
    """The pieces to read, from and to, and those whose tags are kept."""

    def sequences(self, speller: Speller) -> list[Pieces]:
        return [speller.prose(self.ids[first:stop]) for first, stop, _, _ in self.windows]


def sentence_edges(text: str) -> list[int]:
    return [0, *(end.end() for end in _SENTENCE_END.finditer(text)), len(text)]


def read(texts: Sequence[str], speller: Speller) -> list[TokenisedText]:
    """Sentences in which only an ordinary first word has a capital hold no name, and are not read."""
    tokenised = []
    # Datelines and headlines are in capitals, which a cased model spells letter by letter.
    calm = [_SHOUTED.sub(lambda word: word[0].title(), text) for text in texts]
    for text, encoding in zip(calm, speller.encode(calm), strict=True):
        offsets = np.array(encoding.offsets, np.int64).reshape(-1, 2)
        words = np.append(np.flatnonzero(np.diff(encoding.word_ids, prepend=-1)), len(offsets))
        edges = sentence_edges(text)
        windows = [
            window
            for (begin, end), (first, stop) in zip(
                pairwise(edges), pairwise(np.searchsorted(offsets[:, 0], edges).tolist()), strict=True
            )
            if (rest := _PLAIN_WORDS.sub("", text[begin:end])) != rest.lower()
            for window in _windows(first, stop)
        ]
        tokenised.append(TokenisedText(np.array(encoding.ids, np.int64), offsets, words, windows))
    return tokenised


def find_spans(texts: Sequence[str], model: Model) -> list[list[Span]]:
    encoder = model.tagger
    with torch.random.fork_rng(devices=[]):
        head = nn.Linear(encoder.width, 3).to(encoder.device)
    load_weights(head, model.part("tags"))
    tokenised = read(texts, encoder.speller)
    sequences = [pieces for tokens in tokenised for pieces in tokens.sequences(encoder.speller)]
    probabilities = iter(encoder.run(sequences, lambda batch: head(encoder(batch)).softmax(-1), "Finding names"))
    found = []
    for text, tokens in zip(texts, tokenised, strict=True):
        of_pieces = np.tile(np.eye(3, dtype=np.float32)[OUTSIDE], (len(tokens.ids), 1))
        for first, _, keep_from, keep_to in tokens.windows:
            of_pieces[keep_from:keep_to] = next(probabilities)[1 + keep_from - first : 1 + keep_to - first]
        found.append(_spans(text, tokens, of_pieces[tokens.words[:-1]]))
    return found


def tags_of(tokens: TokenisedText, spans: Sequence[Span]) -> Array:
    """Each piece's tag. All but a word's first piece have -100, which the loss ignores."""
    tags = np.full(len(tokens.ids), -100)
    firsts = tokens.words[:-1]
    tags[firsts] = OUTSIDE
    for start, end in spans:
        inside = firsts[(tokens.offsets[tokens.words[1:] - 1, 1] > start) & (tokens.offsets[firsts, 0] < end)]
        tags[inside], tags[inside[:1]] = INSIDE, BEGINS
    return tags


def _windows(first: int, stop: int) -> Iterator[tuple[int, int, int, int]]:
    kept = LONGEST_WINDOW - 2 * MARGIN if stop - first > LONGEST_WINDOW else LONGEST_WINDOW
    for begin in range(first, stop, kept):
        yield max(begin - MARGIN, first), min(begin + kept + MARGIN, stop), begin, min(begin + kept, stop)


def _spans(text: str, tokens: TokenisedText, probabilities: Array) -> list[Span]:
    """The likeliest names that do not overlap. A phrase's probability is averaged with its others in the text."""
    candidates = list(_candidates(text, tokens, probabilities))
    of_phrases = defaultdict(list)
    for probability, start, end in candidates:
        of_phrases[text[start:end]].append(probability)
    means = {phrase: sum(own) / len(own) for phrase, own in of_phrases.items()}
    spans, is_taken = [], np.zeros(len(text), bool)
    for probability, start, end in sorted((((c + means[text[a:b]]) / 2, a, b) for c, a, b in candidates), reverse=True):
        if probability >= LEAST_PROBABILITY and not is_taken[start:end].any():
            is_taken[start:end] = True
            spans.append((start, end))
    return sorted(spans)


def _candidates(text: str, tokens: TokenisedText, probabilities: Array) -> Iterator[tuple[float, int, int]]:
    """Runs of words with the probability that a name begins at the first, goes on to the last, and ends there."""
    leaning = probabilities * (1, 1, INSIDE_ODDS)
    outside, begins, inside = np.vstack([leaning / leaning.sum(1, keepdims=True), (1, 0, 0)]).T
    starts, ends = tokens.offsets[tokens.words[:-1], 0].tolist(), tokens.offsets[tokens.words[1:] - 1, 1].tolist()
    opens = begins + inside * np.roll(outside, 1)
    for first in np.flatnonzero(opens > NEGLIGIBLE).tolist():
        probability, last = opens[first], first
        while probability > NEGLIGIBLE:
            if _NAME.fullmatch(phrase := text[starts[first] : ends[last]]) and phrase != phrase.lower():
                yield probability * (1 - inside[last + 1]), starts[first], ends[last]
            last += 1
            probability *= inside[last] if last - first < MOST_WORDS else 0
