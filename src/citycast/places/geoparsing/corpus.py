"""Texts, and the names that are marked in them."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from citycast.errors import InputError
from citycast.messages import counted, log
from citycast.tables.columns import LATITUDE, LONGITUDE, find_columns, missing_column, usual_names
from citycast.tables.encodings import decoded
from citycast.tables.sources import Source, open_tables
from citycast.tables.summary import Summary
from citycast.tables.values import parse_ids, parse_numbers

Span = tuple[int, int]
"""The start and end of a name, in characters."""
TEXT_ENDINGS = (".txt", ".md", ".text")
TEXT_ROLES = {
    "text": ("body", "content", "article", "full_text", "message", "tweet", "notice", "description", "abstract"),
    "doc_id": ("id", "document_id", "article_id"),
}
MENTION_ROLES = {
    "doc": (),
    "doc_id": (),
    "start": ("begin", "start_char"),
    "end": ("stop", "end_char"),
    "geonameid": (),
    "lat": LATITUDE,
    "lon": LONGITUDE,
}
MENTIONS = pl.Schema(
    {**dict.fromkeys(("doc", "start", "end", "geonameid"), pl.Int64), "lat": pl.Float64, "lon": pl.Float64}
)
_FILE_NAME = re.compile(r"[^\n]{1,400}(\.(txt|md|text|csv|tsv|gz|jsonl|ndjson|parquet|xlsx)|/)", re.IGNORECASE)
_SURROGATES = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Texts:
    texts: list[str]
    ids: pl.Series | None = None
    """Each text's file name or id, where it has one."""


@dataclass(frozen=True)
class Corpus:
    texts: list[str]
    mentions: pl.DataFrame
    """In `MENTIONS`."""

    def spans(self) -> list[list[Span]]:
        spans: list[list[Span]] = [[] for _ in self.texts]
        for doc, start, end in self.mentions["doc", "start", "end"].rows():
            spans[doc].append((start, end))
        return spans

    def every(self, step: int, *, others: bool = False) -> Self:
        """Every `step`-th text, or all the others."""
        docs = [doc for doc in range(len(self.texts)) if (doc % step == 0) != others]
        kept = self.mentions.filter(pl.col("doc").is_in(docs))
        renumbered = pl.col("doc").replace_strict(docs, range(len(docs)), return_dtype=pl.Int64)
        return type(self)([self.texts[doc] for doc in docs], kept.with_columns(renumbered))

    def __add__(self, other: Self) -> Self:
        later = other.mentions.with_columns(pl.col("doc") + len(self.texts))
        return type(self)(self.texts + other.texts, pl.concat([self.mentions, later]))


def read_texts(source: Source, columns: Mapping[str, str] | None = None) -> Texts:
    """The strings of a list or a column are always texts. A lone string is a path if it ends like one."""
    if isinstance(source, Texts):
        return source
    if isinstance(source, str):
        source = [Path(source) if _FILE_NAME.fullmatch(source) else source]
    elif isinstance(source, os.PathLike):
        source = [source]
    elif hasattr(source, "tolist") or isinstance(source, pl.Series):
        source = list(source)
    if isinstance(source, Sequence) and not any(isinstance(item, os.PathLike) for item in source):
        return Texts([_as_text(item, number) for number, item in enumerate(source)])
    parts = (
        [_read(Path(item), columns) for item in source] if isinstance(source, Sequence) else [_read(source, columns)]
    )
    table = pl.concat(parts, how="diagonal")
    return Texts(table["text"].fill_null("").to_list(), table.get_column("doc_id", default=None))


def read_corpus(texts: Source, mentions: Source, columns: Mapping[str, str] | None = None) -> Corpus:
    """`mentions` has `doc` (a text's position) or `doc_id`, `start`, `end`, and any of `geonameid`, `lat`, `lon`."""
    found, summary, parts = read_texts(texts, columns), Summary(kind="names", time_zone="none"), []
    for table in open_tables(mentions, usual_names(MENTION_ROLES)):
        roles = find_columns(table.columns, MENTION_ROLES)
        for needed in ("doc_id" if "doc_id" in roles and found.ids is not None else "doc", "start", "end"):
            if needed not in roles:
                raise InputError(f"{table.name} has no column {needed!r}; spans need doc, start and end.")
        rows, summary.source = table.read(roles, summary), table.name
        if "doc" not in roles and found.ids is not None:
            if found.ids.is_duplicated().any():
                raise InputError("Some texts share a doc_id; give each its own, or give the spans a column doc.")
            rows = rows.with_columns(
                doc=parse_ids(rows["doc_id"]).replace_strict(found.ids, range(len(found.ids)), default=None)
            )
        numbers = {name: parse_numbers(rows[name], grouped=False).fill_nan(None) for name in MENTIONS if name in rows}
        parts.append(
            pl.DataFrame(numbers).select(
                pl.col(n).cast(t) if n in numbers else pl.lit(None, t).alias(n) for n, t in MENTIONS.items()
            )
        )
    summary.announce()
    marked = pl.concat(parts)
    for number, (doc, start, end) in enumerate(marked["doc", "start", "end"].rows(), 1):
        if None in (doc, start, end) or not (0 <= doc < len(found.texts) and 0 <= start < end <= len(found.texts[doc])):
            raise InputError(
                f"Span {number:,} (doc {doc}, start {start}, end {end}) is not within one of the {len(found.texts):,} "
                "texts; count texts and characters from 0, with the end after the last character."
            )
    return Corpus(found.texts, marked)


def _as_text(item: object, number: int) -> str:
    if isinstance(item, str):
        return _SURROGATES.sub("\ufffd", item)
    if item is None or item != item:
        return ""
    raise InputError(f"Text {number} is a {type(item).__name__}; give strings, a table, or a file or folder of texts.")


def _read(source: Source, named: Mapping[str, str] | None) -> pl.DataFrame:
    """`text`, and `doc_id` where there is one."""
    if isinstance(source, Path):
        files = sorted(source.rglob("*")) if source.is_dir() else [source]
        if plain := [f for f in files if f.suffix.lower() in TEXT_ENDINGS and f.is_file() and f.name[0] != "."]:
            log.info("Read %s from %s", counted(len(plain), "text file"), source)
            names = [str(file.relative_to(source)) if source.is_dir() else file.name for file in plain]
            return pl.DataFrame({"text": list(map(_contents, plain)), "doc_id": names})
    summary, parts = Summary(kind="texts", time_zone="none"), []
    for table in open_tables(source, usual_names(TEXT_ROLES, named)):
        roles = find_columns(table.columns, TEXT_ROLES, named)
        if "text" not in roles:
            raise missing_column("text", table.columns, table.name)
        rows, summary.source = table.read_in_place(roles, summary), table.name
        if rows["text"].dtype.is_nested():
            raise InputError(
                f"{roles['text']} holds {rows['text'].dtype}; name a column of text with --column text=NAME."
            )
        parts.append(pl.DataFrame([rows["text"].cast(pl.String), *(parse_ids(rows[r]) for r in roles if r != "text")]))
    summary.announce()
    return pl.concat(parts, how="diagonal")


def _contents(file: Path) -> str:
    """Line ends stay as they are, so that offsets count the file's own characters."""
    return decoded(file.read_bytes(), str(file))
