"""Ids and numbers, from columns as they were saved. Blank or unreadable values become null, for the caller to count."""

import polars as pl

from citycast.errors import InputError

BLANKS = ["", "na", "n/a", "nan", "nat", "null", "none", "-", "#n/a", "\\n"]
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
