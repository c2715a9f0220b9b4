"""GeoLM's two views of a place: its mention in prose, and its pseudo-sentence from the gazetteer."""

from collections.abc import Sequence

import numpy as np

from citycast.arrays import Array
from citycast.places.encoder.network import Encoder
from citycast.places.encoder.sequences import PIECES_A_NAME, Pieces, Speller
from citycast.places.geoparsing.gazetteer import Gazetteer

NEIGHBOURS = 3
CONTEXT_PIECES = 64
CHARACTERS_A_PIECE = 6
Mention = tuple[str, int, int]
"""A text, and the start and end of a name in it."""


def in_prose(mentions: Sequence[Mention], speller: Speller, context: int = CONTEXT_PIECES) -> list[Pieces]:
    """A third of the context goes before the name, or less at the start of a text."""
    reach = context * CHARACTERS_A_PIECE
    parts = speller.encode(
        [
            part
            for text, start, end in mentions
            for part in (text[max(start - reach, 0) : start], text[start:end], text[end : end + reach])
        ]
    )
    found = []
    for before, name, after in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        lead, own = before.ids[-(context // 3) :], name.ids[:PIECES_A_NAME] or [speller.unknown]
        found.append(speller.prose(lead + own + after.ids[: context - len(lead)], (len(lead), len(lead) + len(own))))
    return found


def on_map(rows: Sequence[int] | Array, gazetteer: Gazetteer, speller: Speller) -> list[Pieces]:
    """The nearest towns, and then the regions that hold the entry, each with its true offset."""
    members = [np.array([row, *gazetteer.nearest(row, NEIGHBOURS), *gazetteer.regions(row)]) for row in rows]
    names = [list(map(str, gazetteer.text("name", entries))) for entries in members]
    spelled = speller.spell([name for group in names for name in group])
    return [
        speller.surroundings(spelled[own], [spelled[name] for name in others], gazetteer.offsets(row[0], row[1:]))
        for (own, *others), row in zip(names, members, strict=True)
    ]


def cosines(
    mentions: Sequence[Mention], candidates: Sequence[Array], gazetteer: Gazetteer, encoder: Encoder
) -> list[Array]:
    """For each mention, its cosine with each of its candidates. An entry is encoded once."""
    if not mentions:
        return []
    rows = np.unique(np.concatenate(candidates))
    sequences = in_prose(mentions, encoder.speller) + on_map(rows, gazetteer, encoder.speller)
    vectors = encoder.vectors(sequences, "Comparing namesakes")
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    places = vectors[len(mentions) :]
    return [places[np.searchsorted(rows, own)] @ vector for own, vector in zip(candidates, vectors, strict=False)]
