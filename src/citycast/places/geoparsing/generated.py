"""Sentences generated from a gazetteer. They teach what news seldom shows: the lesser namesake, told by its context."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.places.geoparsing.corpus import MENTIONS, Corpus
from citycast.places.geoparsing.gazetteer import Gazetteer, Kind
from citycast.places.geoparsing.spellings import Match

_OPENINGS = (
    "{it} is a {kind} in {regions}.",
    "{it} is a small {kind} and the seat of its council in {regions}.",
    "{it} is a {kind} of {number} people, located in the north of {regions}.",
    "{it} is a {kind} near {near}, in {regions}.",
    "{it}, {region}, is a {kind} on the road to {near}.",
    "{it} is a {kind} about {number} km from {near}.",
    "In {regions}, the {kind} of {it} was founded by settlers.",
    "She was born in {it}, {region}, and went to school there.",
    "Police in {it}, {region}, said that two people had been held.",
    "The road from {near} to {it} was closed after heavy rain in {region}.",
    "Officials in {region} said on Monday that the plant in {it} would close.",
)
_SEQUELS = (
    "",
    "",
    " The population was {number} at the last census.",
    " It lies between {near} and {near}.",
    " The nearest station is in {near}, {number} km to the east.",
    " It is named after {namesake}.",
    " Many of its first families came from {far}.",
    " It is twinned with {far}.",
)
_KINDS = ("town", "city", "village", "community", "municipality", "suburb", "settlement")
_REGION_KINDS = ("county", "district", "province", "region", "state")
NEAREST = 8
MOST_SAMPLED_KEYS = 4_000_000


class TextGenerator:
    def __init__(self, gazetteer: Gazetteer) -> None:
        self.gazetteer = gazetteer
        keys = pl.DataFrame(gazetteer.keys.slice(0, MOST_SAMPLED_KEYS)).filter(match=int(Match.OWN))
        keys = keys.filter(np.isfinite(gazetteer["lat"][keys["row"].to_numpy()]))
        groups = keys.group_by("key").agg(pl.col("row").sort()).sort(pl.col("row").list.first())["row"]
        self.groups = groups.filter(groups.list.len() >= min(2, int(np.max(groups.list.len().to_numpy()))))
        sizes = self.groups.list.len().to_numpy()
        self.odds = np.cumsum(np.minimum(sizes, 12) ** 2.0)
        self.famous = np.argsort(-gazetteer["population"], kind="stable")[:600]

    def namesakes(self, generator: np.random.Generator, most: int) -> Array:
        group = self.groups[int(np.searchsorted(self.odds, generator.random() * self.odds[-1]))]
        return generator.permutation(group.to_numpy())[:most].astype(np.int64)

    def corpus(self, rows: Sequence[int] | Array, generator: np.random.Generator) -> Corpus:
        """A text about each entry, with every name marked, and its own first."""
        texts, mentions = [], []
        for doc, row in enumerate(rows):
            text, marks = self._text(int(row), generator)
            texts.append(text)
            mentions += [
                (doc, start, end, *(self.gazetteer[name][entry].item() for name in ("geonameid", "lat", "lon")))
                for start, end, entry in sorted(marks, key=lambda mark: mark[2] != row)
            ]
        return Corpus(texts, pl.DataFrame(mentions, MENTIONS, orient="row").fill_nan(None))

    def _text(self, row: int, generator: np.random.Generator) -> tuple[str, list[tuple[int, int, int]]]:
        regions, near = self.gazetteer.regions(row), self.gazetteer.nearest(row, NEAREST)
        kept = [region for region in regions if generator.random() < 0.7] or regions[-1:]
        far = [int(generator.choice(self.famous))]
        biggest = self.gazetteer.candidates(map(str, self.gazetteer.text("name", np.array([row]))))
        namesake = [int(other) for found in biggest.values() for other in found.rows[:1] if other != row]
        choices = {
            "it": lambda: [row],
            "regions": lambda: kept,
            "region": lambda: [regions[-2 if len(regions) > 1 and generator.random() < 0.7 else -1]] if regions else [],
            "near": lambda: [int(generator.choice(near))] if near else kept[:1],
            "far": lambda: far,
            "namesake": lambda: namesake + self.gazetteer.regions(namesake[0])[-1:] if namesake else far,
        }
        kinds = _REGION_KINDS if self.gazetteer["kind"][row] <= Kind.ADMIN2 else _KINDS
        text, marks = "", []
        for number, part in enumerate(re.split(r"[{}]", generator.choice(_OPENINGS) + generator.choice(_SEQUELS))):
            if number % 2 == 0:
                text += part
            elif part in choices:
                entries = choices[part]()
                for at, (entry, name) in enumerate(
                    zip(entries, self.gazetteer.text("name", np.array(entries, int)), strict=True)
                ):
                    text += ", " * (at > 0)
                    marks.append((len(text), len(text := text + str(name)), entry))
                text += "" if entries else "the area"
            else:
                text += generator.choice(kinds) if part == "kind" else f"{int(generator.lognormal(4, 2)) + 2:,}"
        return text, marks
