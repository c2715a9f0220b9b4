"""Names, addresses and postcodes as numbered words, with how rare each word is in the two tables and nearby."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.places.matching import lexicon

MAX_LETTERS, MAX_WORDS = 200, 24
"""The rest of a longer name or address is not compared."""
NEARBY_M = 1500
UNSEEN_NAMES = 300
"""Added to a table's size, so that in a table of three rows no word passes for common."""
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_ROLE_WEIGHTS = np.array([1, 0.1, 0.8, 0.6, 0.6, 0.4, 0.4, 0.45, 0.5], np.float32)
_PLAIN_LETTERS = {"ß": "ss", "ø": "o", "æ": "ae", "œ": "oe", "ł": "l", "đ": "d", "\u0131": "i", "ς": "\u03c3"}


class Tokens(NamedTuple):
    """Word `w` is `letters[starts[w] : starts[w + 1]]`; a place's name and address are such runs of words."""

    letters: Array
    starts: Array
    weight: Array
    role: Array
    kinds: Array
    """One bit for each kind of place that the word can mean."""
    is_latin: Array
    log_places: Array
    name_starts: Array
    name_words: Array
    is_aside: Array
    """After a bracket, dash, comma or `@`, where a branch or a host is named. This and the next two: per name word."""
    log_names_nearby: Array
    in_addresses_nearby: Array
    address_starts: Array
    address_words: Array
    postcode: Array
    """A word, or -1."""


def words_of(texts: pl.Series) -> pl.DataFrame:
    """`row`, `word`, `is_aside`: without case, accents, punctuation, plurals and the usual abbreviations."""
    text = pl.col("text").str.slice(0, MAX_LETTERS).str.normalize("NFKD").str.to_lowercase()
    text = text.str.replace_all("[\u0300-\u036f'\u2019`]", "").str.normalize("NFC").str.replace_many(_PLAIN_LETTERS)
    for pattern, replacement in (
        (r"\b(\pL)\.(\pL)\b\.?", "$1$2"),
        (r"[&+]", " and "),
        (r"[(\[@,|:]|\s[-\u2013\u2014/]\s|\sat\s", " | "),
        (r"[^\pL\pM\pN|]+", " "),
        (r"^[ |]+", ""),
        (r"(\d)(?:st|nd|rd|th)\b", "$1"),
        (r"(\pL{2})(\d)|(\d)(\pL{2})", "$1$3 $2$4"),
        (r"\b0+(\d)", "$1"),
        (r"(^|\| )st ", "${1}saint "),
        # Scripts without spaces are read as overlapping pairs of characters.
        (f"({UNSPACED}+)", " $1 "),
        (f"({UNSPACED})", "$1 $1"),
    ):
        text = text.str.replace_all(pattern, replacement)
    text = text.str.replace_many(list(lexicon.PHRASES), [phrase.replace(" ", "") for phrase in lexicon.PHRASES])
    spellings = {_singular(other): word for word, others in lexicon.SPELLINGS.items() for other in others.split()}
    return (
        pl.LazyFrame({"text": texts})
        .with_row_index("row")
        .select("row", word=text.str.extract_all(r"\S+").list.head(MAX_WORDS))
        .explode("word")
        .drop_nulls()
        .with_columns(bars=(pl.col("word") == "|").cum_sum())
        .with_columns(is_aside=pl.col("bars") > pl.col("bars").min().over("row"))
        .filter(pl.col("word") != "|")
        .select("row", pl.col("word").str.replace(r"^([a-z]{3,})s$", "$1").replace(spellings), "is_aside")
        .collect()
    )


def squeezed(words: pl.DataFrame, names: pl.Series) -> pl.Series:
    """Each name without spaces and fillers. A name of symbols alone stays as it is."""
    kept = words.filter(~pl.col("word").is_in(lexicon.ROLES[lexicon.FILLER].split()))
    joined = kept.group_by("row", maintain_order=True).agg(pl.col("word").str.join(""))
    return names.str.slice(0, MAX_LETTERS).str.to_lowercase().scatter(joined["row"], joined["word"])


def tokens_of(words: pl.DataFrame, names: pl.Series, addresses: pl.Series, postcodes: pl.Series, at: Array) -> Tokens:
    """`words` and the squeezed `names` are of both tables' places, which lie `at` [place, 3] metres."""
    # A unit such as #02-15 is written by one source in ten, and would pass for a house number.
    address = words_of(addresses.str.replace_all(r"(?i)(#|\b(?:unit|suite|ste|flat|apt|level)\b\.? ?)[\w/-]+", " "))
    postcodes = postcodes.str.replace_all(r"\.0$|\pL{4,}|[\W_]", "").str.strip_chars_start("0").str.slice(0, 12)
    vocabulary = pl.concat([words["word"], address["word"], postcodes.replace("", None).drop_nulls()]).unique().sort()

    def numbered(texts: pl.Series) -> pl.Series:
        return texts.replace_strict(vocabulary, np.arange(len(vocabulary)), default=-1, return_dtype=pl.Int32)

    words = words.with_columns(numbered(words["word"]), name=names.hash().gather(words["row"]))
    address = address.with_columns(numbered(address["word"]))
    in_names = np.bincount(words.select("word", "name").unique()["word"], minlength=len(vocabulary))
    rarity = 1 - np.log(np.maximum(in_names, 1)) / math.log(names.n_unique() + UNSEEN_NAMES)
    role, kinds = _meanings(vocabulary)
    names_nearby, in_addresses = _nearby(words, address, at)
    return Tokens(
        letters=np.frombuffer(vocabulary.str.join("").item().encode("utf-32-le"), np.uint32).copy(),
        starts=np.append(0, vocabulary.str.len_chars().to_numpy().cumsum(dtype=np.int64)),
        weight=(rarity * _ROLE_WEIGHTS[role]).astype(np.float32),
        role=role,
        kinds=kinds,
        is_latin=vocabulary.str.contains(r"^[\p{Latin}\d]").to_numpy(writable=True),
        log_places=np.log1p(np.bincount(words["word"], minlength=len(vocabulary)), dtype=np.float32),
        name_starts=np.searchsorted(words["row"].to_numpy(), np.arange(len(names) + 1)),
        name_words=words["word"].to_numpy(writable=True),
        is_aside=words["is_aside"].to_numpy(writable=True),
        log_names_nearby=np.log(names_nearby, dtype=np.float32),
        in_addresses_nearby=in_addresses,
        address_starts=np.searchsorted(address["row"].to_numpy(), np.arange(len(names) + 1)),
        address_words=address["word"].to_numpy(writable=True),
        postcode=numbered(postcodes).fill_null(-1).to_numpy(writable=True),
    )


def _singular(word: str) -> str:
    return word.removesuffix("s") if len(word) > 3 else word


def _meanings(vocabulary: pl.Series) -> tuple[Array, Array]:
    roles = {_singular(word): role for role, words in lexicon.ROLES.items() for word in words.split()}
    kinds: dict[str, int] = {}
    lines = [(role, line) for role, lines in lexicon.KINDS.items() for line in lines]
    for bit, (role, line) in enumerate(lines):
        for word in map(_singular, line.split()):
            roles.setdefault(word, role)
            kinds[word] = kinds.get(word, 0) | 1 << bit
    known = vocabulary.replace_strict(roles, default=lexicon.PLAIN, return_dtype=pl.Int8).to_numpy()
    return (
        np.where(vocabulary.str.contains(r"\d|^[a-z]$"), lexicon.NUMBER, known).astype(np.int8),
        vocabulary.replace_strict(kinds, default=0, return_dtype=pl.Int64).to_numpy(writable=True),
    )


def _nearby(words: pl.DataFrame, address: pl.DataFrame, at: Array) -> tuple[Array, Array]:
    """A word in many names or addresses of one neighbourhood names the neighbourhood, and not a place in it."""
    names, in_addresses = np.ones(len(words), np.float32), np.zeros(len(words), bool)
    # A second grid catches most of the neighbours that an edge of the first cuts off.
    for shift in (0, 0.5):
        cells = pl.DataFrame(np.floor(at / NEARBY_M + shift).astype(np.int64), orient="row").hash_rows()
        here, there = (
            table.select("word", cell=cells.gather(table["row"])).hash_rows().alias("key") for table in (words, address)
        )
        distinct = pl.DataFrame([here, words["name"]]).unique()["key"].value_counts()
        counts = here.to_frame().join(distinct, on="key", how="left", maintain_order="left")["count"]
        names = np.maximum(names, counts.to_numpy())
        in_addresses |= here.is_in(there.implode()).to_numpy()
    return names, in_addresses
