"""A spreadsheet runs a cell of a text file that starts like a formula; a leading apostrophe keeps it text."""

import polars as pl

_FORMULA_START = r"\s*[=+\-@]|[\t\r]"
# A plus before a whole number is a phone number's, which a spreadsheet would drop.
_NUMBER = r"^(-[0-9.,]*[0-9]|\+[0-9]+[.,][0-9]+)([eE][+\-]?[0-9]+)?$"


def guarded(text: pl.Expr) -> pl.Expr:
    """Text that already looks guarded gains an apostrophe too, so that `unguarded` gives every text back."""
    needs_guard = text.str.contains(f"^'*({_FORMULA_START})") & ~text.str.contains(_NUMBER)
    return pl.when(needs_guard).then(text.str.replace("^", "'")).otherwise(text)


def unguarded(text: pl.Expr) -> pl.Expr:
    return pl.when(text.str.contains(f"^'+(?:{_FORMULA_START})")).then(text.str.strip_prefix("'")).otherwise(text)
