"""The frame of a page, and its parts that are text. Charts and maps are in `charts` and `maps`.

Every part is `Markup`. Plain strings given to a part are escaped, so users' text stays text.
"""

import base64
import functools
import hashlib
import math
import re
from collections.abc import Iterable, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from citycast.tables.output import replacing


@functools.cache
def _macros() -> Any:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("parts.html").module


def render(macro: str, **values: Any) -> Markup:
    """A macro of `templates/parts.html`."""
    return Markup(getattr(_macros(), macro)(**values))


def page(title: str, subtitle: str, *parts: Markup, banner: str | None = None) -> str:
    """One whole HTML file. Its security policy lets it run our script alone, and fetch nothing."""
    folder = resources.files(__package__) / "templates"
    style, script = (Markup((folder / name).read_text(encoding="utf-8")) for name in ("page.css", "page.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    values = {"title": title, "subtitle": subtitle, "parts": parts, "banner": banner}
    return str(render("page", **values, style=style, script=script, digest=digest)).lstrip()


def write_page(html: str, path: str | Path, *, private: bool = False) -> None:
    with replacing(path, private=private) as draft:
        draft.write_text(html, encoding="utf-8")


def section(title: str, *parts: Markup | str | None) -> Markup:
    """Plain strings become paragraphs, and None is skipped."""
    blocks = [part if isinstance(part, Markup) else paragraph(part) for part in parts if part]
    return render("section", title=title, parts=blocks)


def side_by_side(*parts: Markup) -> Markup:
    """In columns on a laptop, and one under the other on a phone."""
    return render("side_by_side", parts=parts)


def paragraph(text: str) -> Markup:
    return Markup("<p>{}</p>").format(text)


def note(text: str) -> Markup:
    """Small print under a chart or table."""
    return Markup('<p class="note">{}</p>').format(text)


def bullets(texts: Iterable[str]) -> Markup:
    return render("bullets", texts=list(texts))


def figures(*pairs: tuple[str, str]) -> Markup:
    """Headline figures, each a value and what it is."""
    return render("figures", pairs=pairs)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], *, text_columns: int = 1) -> Markup:
    """Numbers are spelled by `number`. Columns after the first `text_columns` align right."""
    cells = [[_unbroken(cell) if isinstance(cell, str) else number(cell) for cell in row] for row in rows]
    return render("table", header=header, rows=cells, text_columns=text_columns)


def number(value: float | None) -> str:
    """Whole from 100 up, and three significant digits below."""
    if value is None or not math.isfinite(value):
        return "\N{EN DASH}"
    text = f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 4) + 0:.3g}"
    return text.replace("-", "\N{MINUS SIGN}")


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    return "under 1%" if 0 < share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def rounded(values: Iterable[float | None]) -> list[float | None]:
    """For a page's data: as `number` would show them, and None for NaN."""
    return [
        None if value is None or not math.isfinite(value) else round(value) if abs(value) >= 100 else _short(value)
        for value in values
    ]


def _unbroken(text: str) -> str:
    """An interval in brackets wraps as a whole."""
    return re.sub(r"[(\[][^()\[\]]{1,40}[)\]]$", lambda found: found[0].replace(" ", "\N{NO-BREAK SPACE}"), text)


def _short(value: float) -> float:
    short = float(f"{value:.3g}")
    return int(short) if short.is_integer() else short
