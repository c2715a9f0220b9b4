"""The ways in which a text may write a gazetteer's name: folded, abbreviated, with a generic word, or as a demonym."""

import re
from collections.abc import Iterator
from enum import IntEnum

import polars as pl

from citycast.places.geoparsing.aliases import ALIASES, DEMONYMS


class Match(IntEnum):
    """How a phrase leads to an entry, the surest first. The first four are keys of the index."""

    OWN = 0
    DEMONYM = 1
    ALTERNATE = 2
    BARE = 3
    """The entry's name without its generic words: Benue for Benue State."""
    ALIAS = 4
    TRIMMED = 5
    """The phrase without its generic words."""
    STEM = 6
    """A demonym by rule: Ohioans."""
    PART = 7
    """Some words of the phrase: Bank of Japan."""


REGION_WORDS = (
    "county|parish|borough|district|province|state|region|prefecture|governorate|oblast|krai|department|territory|"
    "canton|emirate|republic|agency|division|municipality|municipal|regional|metropolitan|autonomous|local government|"
    "area|lga"
)
TOWN_WORDS = "city|town|village|township|suburb|commune|community|capital|hamlet|settlement"
_GENERIC = rf"(?:{REGION_WORDS}|city|town|village|township)"
GENERIC_ENDS = rf"(?i)^(?:{_GENERIC} (?:and |of (?:the )?)?)+|(?: {_GENERIC})+$"
_SHORT_FORMS = {
    r"^the ": "",
    r"\b(?:st|ste|sainte) (\w)": "saint $1",
    r"^mt ": "mount ",
    r"^ft ": "fort ",
    r"^co | co$": " county ",
    r" twp$": " township",
    "&": " and ",
}
_COMPASS = {"N": "North", "S": "South", "E": "East", "W": "West"}
_DEMONYM_ENDINGS = ("ian", "ean", "an", "n", "i", "ese", "nese", "er", "ite", "ish", "ic", "ine", "lese", "")
_PLACE_ENDINGS = ("", "a", "e", "o", "y", "ia", "ium", "istan", "stan", "s", "ines", "i", "land")
_PLAIN_NOUNS = re.findall(
    r"\w+",
    "University College School Academy Institute Bank Union Federal National International Central Center Centre "
    "Church Temple Hospital Airport Station Hotel Hall House Council Street Avenue Road Highway Park Square River Lake "
    "Creek Valley Beach Bay Island Mountain North South East West Eastern Western Northern Southern New Old Saint St.",
)
"""Each is also the name of some village, which a longer name that holds the word does not mean."""
MOST_WORDS = 10


def folded(names: pl.Expr) -> pl.Expr:
    """Without case, accents, punctuation or spaces, so that `W. Va.` is `W.Va.` and `St Paul` is `Saint Paul`."""
    names = names.str.normalize("NFKD").str.to_lowercase().str.replace_all("[\u0300-\u036f'\u2019]", "")
    names = names.str.replace_many(list("øłđßı"), ["o", "l", "d", "ss", "i"])
    names = names.str.replace_all(r"[^\w&]+", " ").str.strip_chars()
    for short, long in _SHORT_FORMS.items():
        names = names.str.replace_all(short, long)
    return names.str.replace_all(" ", "", literal=True)


def keys_of(names: pl.Expr) -> pl.Expr:
    return folded(names).hash(0)


def other_spellings(phrase: str) -> Iterator[tuple[str, Match]]:
    """Names that the phrase may stand for, besides itself."""
    phrase = " ".join(phrase.split())
    letters = re.sub(r"^the |[\W_]", "", phrase.lower())
    if (match := re.match(r"([NSEW])(?:\. ?| )(\w\w.*)", phrase)) is not None:
        yield f"{_COMPASS[match[1]]} {match[2]}", Match.OWN
    for name in ALIASES.get(letters, ()):
        yield name, Match.ALIAS
    for name in DEMONYMS.get(letters, DEMONYMS.get(letters.removesuffix("s"), ())):
        yield name, Match.DEMONYM
    if (bare := re.sub(GENERIC_ENDS, "", phrase)) != phrase:
        yield bare, Match.TRIMMED
    singular = phrase.lower().removesuffix("s")
    for ending in _DEMONYM_ENDINGS:
        if singular.endswith(ending) and len(stem := singular.removesuffix(ending)) > 1 + (ending != "ian"):
            yield from ((stem + end, Match.STEM) for end in (_PLACE_ENDINGS if ending else ("istan", "stan", "ia")))
    words = phrase.split()[:MOST_WORDS]
    for first in range(len(words)):
        for stop in range(first + 1, len(words) + (first > 0)):
            if all(word[0].isupper() and word not in _PLAIN_NOUNS for word in (words[first], words[stop - 1])):
                yield " ".join(words[first:stop]), Match.PART
