"""Ids and numbers, from columns as they were saved. Blank or unreadable values become null, for the caller to count."""

from collections.abc import Sequence

import polars as pl

from citycast.errors import InputError
from citycast.tables.summary import Summary

BLANKS = [
    *("", "na", "n/a", "nan", "nat", "null", "none", "#n/a", "\\n", "missing", "no data"),
    *("-", "--", "\u2013", ".", "..", "...", "k.a.", "k. a.", "n.a.", "n.d.", "n/d", "s/d"),
]
MOST_WORDS_FOR_MISSING = 3
SPREADSHEET_DIGITS = 15
_GROUPED = r"^(0|[1-9]\d{0,2}((,\d{3})*|(\.\d{3})*))$"
SUPPRESSED = r"(?i)^\s*(<=?|≤|(?:less|fewer) than|under|moins de|unter|weniger als|menos de|meno di)\s*(\d{1,3})\s*$"
"""How publishers hide a small count."""
UNREADABLE_SHARE = 0.01
UNREADABLE_ROWS = 2


def trimmed(column: pl.Series) -> pl.Series:
    """Text without the spaces and quotes that follow a separator typed as ", "."""
    return column.cast(pl.String).str.strip_chars(' \t\r\n\u00a0"')


def check_readable(text: pl.Series, parsed: pl.Series, what: str, fix: str) -> None:
    """A few unreadable values, such as a footer, are dropped like blanks. More mean that the column is misread."""
    if parsed.null_count() == text.null_count():
        return
    failed = text.filter(parsed.is_null()).drop_nulls()
    failed = failed.filter(~failed.str.to_lowercase().is_in(BLANKS))
    if len(failed) > max(UNREADABLE_ROWS, UNREADABLE_SHARE * len(text)) or (len(failed) and not parsed.count()):
        raise InputError(f"{len(failed):,} values of {text.name} are not {what}, such as {failed[0][:60]!r}; {fix}.")


def parse_ids(column: pl.Series) -> pl.Series:
    """Text, spelled as it was: `007`, `7` and `NA` are three ids. Floats that are whole lose their `.0`."""
    if column.dtype.is_nested():
        raise InputError(f"{column.name} holds {column.dtype}; ids must be text or numbers.")
    if column.dtype.is_float():
        column = column.fill_nan(None)
        if (column == column.round()).all() and (column.abs() < 2**53).all():
            column = column.cast(pl.Int64)
    if column.dtype == pl.Binary:
        column = column.bin.encode("hex")
    return trimmed(column).replace("", None)


def check_unrounded(ids: pl.Series, name: str) -> None:
    """Refuse distinct ids that a spreadsheet or a float has cut short, which makes several people or areas one."""
    text = ids.drop_nulls()
    # Excel switches to this spelling from twelve digits on, and keeps six of them.
    rounded = text.filter(text.str.contains(r"^\d([.,]\d+)?[eE]\+?(1[1-9]|[2-9]\d)$"))
    long = text.filter(text.str.contains(rf"^\d{{{SPREADSHEET_DIGITS + 1},}}$"))
    if len(long) > 5 and long.str.contains(rf"^\d{{{SPREADSHEET_DIGITS}}}0+$").all():
        rounded = long
    if len(rounded) > UNREADABLE_SHARE * len(text):
        raise InputError(
            f"The ids in {name}, such as {rounded[0]!r}, were rounded as numbers, as a spreadsheet does, so different "
            "ones now look alike; export the file again, with that column as text."
        )


def parse_counts(columns: Sequence[pl.Series], summary: Summary | None = None) -> list[pl.Series]:
    """Numbers of things, which come whole: `1.752` and `1,752` are thousands unless some value says otherwise.

    The columns are judged together. A few words that stand in place of numbers, such as `closed`, mean missing.
    A count that is hidden as `<5` is small and not missing, so it is read as the middle of its range.
    """
    texts = {n: column for n, column in enumerate(columns) if column.dtype in (pl.String, pl.Categorical, pl.Enum)}
    if not texts:
        return [column if column.dtype.is_numeric() else parse_numbers(column) for column in columns]
    joined = pl.concat([column.cast(pl.String) for column in texts.values()])
    odd = joined.filter(joined.cast(pl.Int64, strict=False).is_null()).drop_nulls()
    spellings = odd.unique(maintain_order=True)
    figures = trimmed(spellings).filter(spellings.str.contains(r"\d"))
    marked = figures.filter(figures.str.contains("[.,]"))
    is_grouped = len(marked) > 0 and marked.str.contains(_GROUPED).all() and not joined.str.contains(r"\d{4}").any()
    if is_grouped and len(odd) == joined.count() and figures.str.contains(r"^\d+\.\d+$").all():
        raise InputError(
            f"In {next(iter(texts.values())).name}, the point of {figures[0]!r} may mark thousands or decimals; save "
            "the numbers without thousands separators, or with fewer or more than three decimals."
        )
    words = spellings.filter(~spellings.str.contains(r"\d") & ~trimmed(spellings).str.to_lowercase().is_in(BLANKS))
    as_words = int(odd.is_in(words.implode()).sum())
    if len(words) > MOST_WORDS_FOR_MISSING or as_words > joined.count() / 2:
        words = words.clear()
    if summary and len(words):
        summary.warn(f"{as_words:,} counts are written as {' or '.join(map(repr, words))}, and are taken as missing.")
    hidden = spellings.filter(spellings.str.contains(SUPPRESSED))
    middles = (hidden.str.extract(SUPPRESSED, 2).cast(pl.Int64) + hidden.str.contains("[=≤]")) // 2
    if summary and len(hidden):
        summary.warn(
            f"{odd.is_in(hidden.implode()).sum():,} small counts are hidden, and are taken as the middle of their "
            f"range: {hidden[0]!r} as {middles[0]}."
        )
    for number, column in texts.items():
        text = column.cast(pl.String).replace(words, None) if len(words) else column.cast(pl.String)
        text = text.replace(hidden, middles.cast(pl.String)) if len(hidden) else text
        texts[number] = text.str.replace_all(r"(\d)[.,]", "$1") if is_grouped else text
    return [c if c.dtype.is_numeric() else parse_numbers(texts.get(n, c)) for n, c in enumerate(columns)]


def parse_numbers(column: pl.Series, *, grouped: bool = True) -> pl.Series:
    """Float64, from either decimal mark, with or without marks between thousands. NaN may remain.

    With `grouped=False` the values are known to be under 1,000, as degrees are, so that `48,123` needs no question.
    """
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        raise InputError(f"{column.name} holds {column.dtype}; it must hold numbers.")
    numbers = column.cast(pl.String).cast(pl.Float64, strict=False)
    if numbers.null_count() == column.null_count():
        return numbers
    text = trimmed(column).str.normalize("NFKC").str.replace_all("[ '\u2019°]", "").str.replace("\u2212", "-")
    if _has_decimal_commas(text, grouped):
        bare = text.str.replace_all(r"\.(\d{3})\b", "$1") if grouped else text
        numbers = bare.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    else:
        numbers = text.str.replace_all(r",(\d{3})\b", "$1").cast(pl.Float64, strict=False)
    check_readable(trimmed(column), numbers, "numbers", "write them like -12.5")
    return numbers


def _has_decimal_commas(text: pl.Series, grouped: bool) -> bool:
    with_comma = text.filter(text.str.contains(r"^[-+]?[\d.]*\d,[\d,.]+([eE][-+]?\d+)?$"))
    if with_comma.is_empty():
        return False
    if not grouped or not with_comma.str.contains(r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$").all():
        return True
    if with_comma.str.contains(r",.*,|\.").any() or text.str.contains(r"^[-+]?\d*\.(\d{1,2}|\d{4,})$").any():
        return False
    raise InputError(
        f"In {text.name}, the comma of {with_comma[0]!r} may mark thousands or decimals; "
        "save the numbers without thousands separators, or with a decimal point."
    )
