"""What the encoder reads: a pseudo-sentence of neighbouring places, prose, or the two joined."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.extras import from_extra

PIECES_A_NAME = 24
PIECES_A_NEIGHBOUR = 8
CHARACTERS_A_NAME = 200
NO_ENTITY = -1
TEXT, MAP = 0, 1


class Pieces(NamedTuple):
    """A value for each word piece."""

    ids: Array
    offsets: Array
    """Metres east and north of the pivot; NaN for prose and separators, which get the coordinate filler."""
    positions: Array
    segments: Array
    entities: Array
    """0 for the pivot or the mention, 1 on for the neighbours, else `NO_ENTITY`."""

    def joined(self, surroundings: Self) -> "Pieces":
        """GeoLM's input: this prose, then the pseudo-sentence without its [CLS], whose positions start again."""
        second = surroundings._replace(positions=surroundings.positions - 1)
        return Pieces(*(np.concatenate([first, other[1:]]) for first, other in zip(self, second, strict=True)))


class Speller:
    """From names and texts to word pieces. A name such as "[SEP]" is spelled out like any other."""

    def __init__(self, tokenizer: Any) -> None:
        self.start, self.separator, self.mask = tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.mask_token_id
        if None in (self.start, self.separator, self.mask):
            raise InputError(f"{tokenizer.name_or_path} lacks [CLS], [SEP] or [MASK]; give a model of BERT's family.")
        self.unknown = tokenizer.unk_token_id
        self.backend = tokenizer.backend_tokenizer
        self.backend.no_truncation()
        self.backend.no_padding()
        self.backend.encode_special_tokens = True

    def encode(self, texts: Sequence[str]) -> list[Any]:
        return list(self.backend.encode_batch(list(texts), add_special_tokens=False))

    def spell(self, names: Sequence[str]) -> dict[str, list[int]]:
        """A name in a script that the backbone does not know is transliterated, so that such names still differ."""
        distinct = list(dict.fromkeys(names))
        found = self.encode([name[:CHARACTERS_A_NAME] for name in distinct])
        spelled = {name: encoding.ids for name, encoding in zip(distinct, found, strict=True)}
        if foreign := [name for name in distinct if self.unknown in spelled[name]]:
            anyascii = from_extra("anyascii", "text").anyascii
            found = self.encode([anyascii(name[:CHARACTERS_A_NAME]) for name in foreign])
            spelled |= {name: encoding.ids for name, encoding in zip(foreign, found, strict=True)}
        return {name: ids[:PIECES_A_NAME] or [self.unknown] for name, ids in spelled.items()}

    def surroundings(self, pivot: list[int], neighbours: Sequence[list[int]], offsets: Array) -> Pieces:
        """[CLS] pivot [SEP] nearest [SEP] next [SEP] ..."""
        ids, entities = [self.start], [NO_ENTITY]
        for number, name in enumerate([pivot, *(neighbour[:PIECES_A_NEIGHBOUR] for neighbour in neighbours)]):
            ids += [*name, self.separator]
            entities += [number] * len(name) + [NO_ENTITY]
        by_entity = np.concatenate([[(0, 0)], offsets[: len(neighbours)], [(np.nan, np.nan)]], dtype=np.float32)
        return Pieces(
            np.array(ids), by_entity[entities], np.arange(len(ids)), np.full(len(ids), MAP), np.array(entities)
        )

    def prose(self, ids: Sequence[int] | Array, mention: tuple[int, int] = (0, 0)) -> Pieces:
        """`mention` is a range of `ids`."""
        length = len(ids) + 2
        entities = np.full(length, NO_ENTITY)
        entities[1 + mention[0] : 1 + mention[1]] = 0
        return Pieces(
            np.array([self.start, *ids, self.separator]),
            np.full((length, 2), np.nan, np.float32),
            np.arange(length),
            np.full(length, TEXT),
            entities,
        )
