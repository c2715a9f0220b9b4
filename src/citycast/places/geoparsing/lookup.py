"""Finding a plain table's own names in texts. A tagger that knows towns does not know a city's bars."""

import re
from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from citycast.places.geoparsing.corpus import Span
from citycast.places.geoparsing.gazetteer import Gazetteer
from citycast.places.geoparsing.spellings import MOST_WORDS
from citycast.places.geoparsing.tagging import sentence_edges

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
"""Thai, Japanese and Chinese, where a name may begin at any character."""
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[\u0300-\u036f])+")


def listed_spans(texts: Sequence[str], tagged: Sequence[Sequence[Span]], gazetteer: Gazetteer) -> list[list[Span]]:
    """The longest runs of words that the gazetteer holds, and those of `tagged` that overlap none.

    A run must not begin or end in a small letter. A lone word that opens a sentence needs the tagger's agreement.
    """
    runs = [(doc, *span) for doc, text in enumerate(texts) for span in _runs(text, tagged[doc])]
    numbers = gazetteer.find(pl.Series([texts[doc][start:end] for doc, start, end in runs], dtype=pl.String))["number"]
    found: list[list[Span]] = [[] for _ in texts]
    for doc, start, end in sorted((runs[n] for n in numbers.unique()), key=lambda run: (run[0], run[1], -run[2])):
        if not found[doc] or start >= found[doc][-1][1]:
            found[doc].append((start, end))
    return [joined(own, others) for own, others in zip(found, tagged, strict=True)]


def joined(spans: Sequence[Span], others: Sequence[Span]) -> list[Span]:
    """`spans`, and the others that overlap none of them."""
    taken = {position for start, end in spans for position in range(start, end)}
    return sorted([*spans, *(span for span in others if taken.isdisjoint(range(*span)))])


def _runs(text: str, tagged: Sequence[Span]) -> list[Span]:
    runs, confirmed = [], set(tagged)
    for begin, end in pairwise(sentence_edges(text)):
        words = list(_WORD.finditer(text, begin, end))
        for number, first in enumerate(words):
            if first[0][0].islower():
                continue
            for last in words[number : number + MOST_WORDS]:
                is_opener = last is words[0] and len(words) > 1 and first[0][0].isupper()
                if not is_opener or first.span() in confirmed:
                    runs.append((first.start(), last.end()))
    return runs
