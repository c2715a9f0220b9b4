"""The features of a name's candidates: the entry itself, the words around the name, and the text's other names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from citycast.arrays import Array
from citycast.places.geoparsing.corpus import Span
from citycast.places.geoparsing.gazetteer import LEVELS, Candidates, Gazetteer, Kind
from citycast.places.geoparsing.spellings import REGION_WORDS, TOWN_WORDS, Match
from citycast.space.distance import in_space

MOST_CANDIDATES, MOST_POPULOUS = 80, 40
NAMES_A_PASSAGE = 40
NEAR_M = (20_000, 80_000, 300_000)
REACH = 60
"""Characters on each side of a name that are searched for cues."""

# How one candidate may relate to another: it lies in the other, which is a region; both lie in one region; it is a
# region that holds the other; they are within each of `NEAR_M`.
IN_COUNTRY, IN_ADMIN1, IN_ADMIN2, SAME_COUNTRY, SAME_ADMIN1, SAME_ADMIN2, HOLDS, VERY_NEAR, NEAR, IN_REACH = range(10)
_RULED_OUT_COLUMN = 0
_PENALTY_OF = {Match.ALTERNATE: 3, Match.BARE: 3, Match.TRIMMED: 2, Match.STEM: 2, Match.PART: 6}
_MATCH_PENALTIES = np.array([_PENALTY_OF.get(match, 0) for match in Match])
_CUES_OF_KIND = 3
"""The first cues say whether a name is a region's or a town's, so they are also given signed by the entry's kind."""

_QUALIFIES = re.compile(r"\s*[,(]\s*(?:in )?|\s+in\s+(?:the )?")
_LIST = re.compile(r", [^,.;]+,? (?:and|or) [A-Z]")
_IS_A = r"(?:\s*\([^)]*\))?,? (?:is|was) (?:an?|the) (?:[\w-]+ ){0,2}?"
_STREET = "street|st|road|rd|avenue|ave|drive|lane|boulevard|blvd|way|highway|square|park|river|creek|lake|field|center"
# Each is sought before the name, in it, and after it.
_CUES = [
    [None if pattern is None else re.compile(pattern, re.IGNORECASE) for pattern in patterns]
    for patterns in (
        (rf"\b(?:{REGION_WORDS}) of (?:the )?$", rf"\b(?:{REGION_WORDS}|co)\b", rf"^(?:{_IS_A}| )(?:{REGION_WORDS})\b"),
        (rf"\b(?:{TOWN_WORDS})(?: of|,) $", rf"\b(?:{TOWN_WORDS})\b", rf"^{_IS_A}(?:{TOWN_WORDS})\b"),
        (r"\b(?:downtown|near|from|of|outside) $", None, r"^,? ?(?:\(AP\)|\(Reuters\)|[-\u2013\u2014]+ )"),
        (None, rf"\b(?:{_STREET})\b", None),
        (None, r"^(?:north|south|east|west|central|latin)", None),
        (None, r"^(?-i:[A-Z.&]{2,4}|[A-Z][a-z]{1,4}\.)$", None),
        (None, r" (?:of|and) ", None),
    )
]


@dataclass
class Name:
    """The mentions of one phrase in a text that have the same qualifier. They are linked together."""

    phrase: str
    qualifier: str | None
    spans: list[Span] = field(default_factory=list)


@dataclass(frozen=True)
class Passage:
    """Names that are weighed together, and their candidates end to end. The first `own` names are linked here."""

    text: str
    names: list[Name]
    own: int
    rows: Array
    matches: Array
    name_of: Array
    gazetteer: Gazetteer

    @cached_property
    def edges(self) -> Array:
        return np.searchsorted(self.name_of, np.arange(len(self.names) + 1))

    def first_guess(self) -> Array:
        """Logits by size and spelling alone, from which the names start to inform each other."""
        penalties = _MATCH_PENALTIES[self.matches]
        return np.asarray(0.6 * np.log(self.gazetteer["population"][self.rows] + 300) - 2 - penalties)

    def features(self, probabilities: Array) -> Array:
        """[candidate, feature], given how likely every candidate is so far."""
        is_same_entry = self.rows[:, None] == self.rows
        others, owner = self.name_of[:, None] != np.arange(len(self.names)), self._owner
        support = ((self._relations * probabilities) @ owner) * self._counts
        agreed = ((is_same_entry * probabilities) @ owner * others).max(1)
        columns = [support.max(2).T, np.log1p(support.sum(2)).T, agreed[:, None], self._fixed]
        columns.append(support[SAME_COUNTRY].sum(1, keepdims=True) / self._counts.sum(1, keepdims=True).clip(1))
        return np.concatenate(columns, 1, dtype=np.float32)

    @property
    def is_ruled_out(self) -> Array:
        """[candidate]: a qualifier contradicts it."""
        return np.asarray(self._fixed[:, _RULED_OUT_COLUMN] > 0)

    @cached_property
    def _owner(self) -> Array:
        return np.asarray(self.name_of[:, None] == np.arange(len(self.names)), np.float32)

    @cached_property
    def _counts(self) -> Array:
        """[candidate, name]: a phrase lends no support to itself."""
        _, phrases = np.unique([name.phrase.lower() for name in self.names], return_inverse=True)
        return np.asarray(phrases[self.name_of, None] != phrases, np.float32)

    @cached_property
    def _relations(self) -> Array:
        """[relation, a, b], from `IN_COUNTRY` to `IN_REACH`."""
        entries, rows = self.gazetteer, self.rows
        kind, distinct = entries["kind"][rows], rows[:, None] != rows
        shared = [(codes := entries[level][rows])[:, None] == np.where(codes > 0, codes, 1) for level in LEVELS]
        inside = [same & (kind == own) & (kind[:, None] > own) for own, same in enumerate(shared, Kind.COUNTRY)]
        points = in_space(entries["x"][rows], entries["y"][rows], True)
        squares = 2 * (np.sum(points**2, 1) - points @ points.T)
        is_local = distinct & (kind > Kind.ADMIN1) & (kind[:, None] > Kind.COUNTRY)
        # A town and its county of the same name count once, and not twice.
        near = [is_local & (squares < metres**2) for metres in NEAR_M]
        holds = (inside[IN_ADMIN1] | inside[IN_ADMIN2]).T
        return np.array([*inside, *(same & distinct for same in shared), holds, *near], np.float32)

    @cached_property
    def _fixed(self) -> Array:
        entries, name_of, starts = self.gazetteer, self.name_of, self.edges[:-1]
        kind, size = entries["kind"][self.rows], np.log1p(entries["population"][self.rows])
        counts = np.diff(self.edges)
        possible = np.maximum.reduceat(self._relations, starts, 2) * self._counts
        within = possible[[IN_COUNTRY, IN_ADMIN1, IN_ADMIN2]].max(0)
        is_region = np.minimum.reduceat(kind, starts) <= Kind.ADMIN2
        phrases = np.array([name.phrase for name in self.names], object)
        qualifiers = np.array([name.qualifier for name in self.names], object)
        qualified_by, qualifying = (qualifiers[:, None] == phrases)[name_of], (phrases[:, None] == qualifiers)[name_of]
        fits = (within * qualified_by).max(1)
        cues = np.array([_cues(self.text, name.spans) for name in self.names])[name_of]
        guess = self.first_guess()
        # "Paris, Ohio" rules out every other Paris; "Paris, Ohio and Japan" is a list.
        is_state = np.isin(kind[starts], (Kind.COUNTRY, Kind.ADMIN1)) & (self.matches[starts] != Match.PART)
        is_listed = np.array([any(_LIST.match(self.text, end) for _, end in name.spans) for name in self.names])
        is_ruled_out = (qualified_by & is_state).any(1) & (fits == 0) & (kind > Kind.ADMIN1) & ~is_listed[name_of]
        is_related = possible[[IN_ADMIN1, IN_ADMIN2, SAME_ADMIN1, NEAR]].max(0).max(1)
        named = {
            "is_ruled_out": 3 * is_ruled_out,
            "population": size / 5 - 2,
            "is_unpeopled": size == 0,
            "population_beside_largest": (size - np.maximum.reduceat(size, starts)[name_of]) / 4,
            "is_first_guess": guess == np.maximum.reduceat(guess, starts)[name_of],
            "namesakes": np.log(counts)[name_of] / 2,
            "is_spelled_alike": np.array(entries.text("name", self.rows), object) == phrases[name_of],
            "some_namesake_has_this_name": np.minimum.reduceat(self.matches, starts)[name_of] == Match.OWN,
            "some_namesake_is_related": np.maximum.reduceat(is_related, starts)[name_of],
            "other_names": np.log1p(self._counts.sum(1)) / 2,
            "in_qualifier": fits,
            "in_qualifying_subdivision": (possible[[IN_ADMIN1, IN_ADMIN2]].max(0) * qualified_by).max(1),
            "outside_qualifying_region": (qualified_by & is_region).any(1) - fits,
            "namesake_fits_better": np.maximum.reduceat(fits, starts)[name_of] - fits,
            "near_qualifier": (possible[NEAR] * qualified_by).max(1),
            "holds_what_it_qualifies": (possible[HOLDS] * qualifying).max(1),
            "is_qualifying_region": qualifying.any(1) & (kind <= Kind.ADMIN2),
        }
        columns = [
            *named.values(),
            *np.log1p(possible @ (1 / (1 + np.log(counts)))),
            *(kind == np.arange(len(Kind))[:, None]),
            *(self.matches == np.arange(len(Match))[:, None]),
            *cues.T,
            *(cues[:, :_CUES_OF_KIND].T * np.where(kind <= Kind.ADMIN2, 1, -1)),
        ]
        return np.column_stack(columns).astype(np.float32)


def passages(
    text: str, spans: Sequence[Span], found: Mapping[str, Candidates], gazetteer: Gazetteer
) -> Iterator[Passage]:
    """The names that have candidates, in groups small enough that a book costs no more a page than a notice."""
    grouped: dict[tuple[str, str | None], Name] = {}
    ordered = sorted({span for span in spans if len(found[text[slice(*span)]].rows)})
    for (start, end), following in zip(ordered, [*ordered[1:], None], strict=False):
        is_qualified = following is not None and _QUALIFIES.fullmatch(text, end, following[0])
        key = text[start:end], text[slice(*following)] if following and is_qualified else None
        grouped.setdefault(key, Name(*key)).spans.append((start, end))
    names = list(grouped.values())
    by_phrase = {name.phrase: name for name in names}
    parts = -(-len(names) // NAMES_A_PASSAGE)
    for part in range(parts):
        own = names[len(names) * part // parts : len(names) * (part + 1) // parts]
        absent = {name.qualifier for name in own if name.qualifier} - {name.phrase for name in own}
        members = own + [by_phrase[phrase] for phrase in sorted(absent)]
        rows, matches = zip(*_shortlists([found[name.phrase] for name in members], gazetteer), strict=True)
        name_of = np.repeat(np.arange(len(members)), list(map(len, rows)))
        yield Passage(text, members, len(own), np.concatenate(rows), np.concatenate(matches), name_of, gazetteer)


def _shortlists(candidates: Sequence[Candidates], gazetteer: Gazetteer) -> Iterator[Candidates]:
    """Of very many namesakes: the most populous, and those in a region that the text may name."""
    everyone = np.concatenate([found.rows for found in candidates])
    for found in candidates:
        if len(found.rows) > MOST_CANDIDATES:
            named = sum(
                weight * np.isin(gazetteer[f"{level}_row"][found.rows], everyone)
                for weight, level in enumerate(LEVELS, 1)
            )
            priority = np.where(np.arange(len(found.rows)) < MOST_POPULOUS, 10, named)
            kept = np.sort(np.argsort(-priority, kind="stable")[:MOST_CANDIDATES])
            found = Candidates(found.rows[kept], found.matches[kept])
        yield found


def _cues(text: str, spans: Sequence[Span]) -> list[bool]:
    around = [(text[max(a - REACH, 0) : a], text[a:b], text[b : b + 2 * REACH]) for a, b in spans[:5]]
    return [
        any(pattern and pattern.search(part) for parts in around for pattern, part in zip(cue, parts, strict=True))
        for cue in _CUES
    ]
