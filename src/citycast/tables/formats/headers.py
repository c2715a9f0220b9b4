"""Finding the header among a file's first rows."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate

from citycast.tables.columns import plain

ROWS_ABOVE_HEADER = 50
_STARTS_AS_NUMBER = re.compile(r"\s*[-+(]?\d")


def header_score(cells: Sequence[str | None], names: Collection[str], width: int) -> tuple[bool, int, int]:
    """Highest for the header, of a table whose rows have `width` values. A title such as `Date;2024-05` is narrower."""
    filled = [cell for cell in cells if cell and cell.strip()]
    known = len({plain(cell) for cell in filled}.intersection(names))
    is_caption = known == 1 and len(filled) == 2 and (width > 2 and _STARTS_AS_NUMBER.match(filled[1]) is not None)
    return (
        known > 0 and not is_caption and (known > 1 or 2 * len(filled) > width),
        known * (not is_caption),
        len(filled),
    )


def header_among(rows: Sequence[Sequence[str | None]], names: Collection[str]) -> tuple[int, tuple[bool, int, int]]:
    """The number of the row with most of the `names`, or else of the first of the fullest, and its score."""
    width = max(sum(bool(cell and cell.strip()) for cell in row) for row in rows)
    scores = [header_score(row, names, width) for row in rows]
    best = max(scores)
    if not best[0]:
        # With no usual name to go by, the header is the first row that is about as full as any.
        number = next(number for number, score in enumerate(scores) if score[2] >= 0.75 * width)
        return number, (False, scores[number][1], width)
    return scores.index(best), best


def names_at(rows: Sequence[Sequence[str | None]], number: int) -> list[str]:
    """Those of the header, with the group that is merged over them where they repeat: In and Out under each site."""
    names = [(cell or "").strip() for cell in rows[number]]
    above = [(cell or "").strip() for cell in rows[number - 1]][: len(names)] if number else []
    groups: Iterator[str] = accumulate(above + [""] * (len(names) - len(above)), lambda last, cell: cell or last)
    joined = [f"{group} {name}".strip() for group, name in zip(groups, names, strict=True)]
    repeats = len(set(filter(None, names))) < sum(map(bool, names))
    return unique_names(joined if repeats and len(set(joined)) == len(joined) else names)


def unique_names(cells: Sequence[str | None]) -> list[str]:
    """A repeated name gains spaces, so that the columns still count as namesakes when one of them is asked for."""
    names: dict[str, None] = {}
    for position, cell in enumerate(cells):
        name = (cell or "").strip() or f"column {position + 1}"
        while name in names:
            name += " "
        names[name] = None
    return list(names)
