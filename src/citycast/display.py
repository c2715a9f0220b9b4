"""How results show themselves in a notebook."""

from collections.abc import Mapping
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl


def html_summary(title: str, facts: Mapping[str, str], table: "pl.DataFrame | None" = None) -> str:
    """A title, a few labelled facts and perhaps a table. Users' text stays text."""
    rows = "".join(
        f'<tr><th style="text-align:left">{escape(label)}</th><td style="text-align:left">{escape(value)}</td></tr>'
        for label, value in facts.items()
    )
    shown = "" if table is None else table._repr_html_()
    return f"<div><strong>{escape(title)}</strong><table>{rows}</table>{shown}</div>"
