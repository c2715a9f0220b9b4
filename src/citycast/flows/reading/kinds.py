"""Tables with several rows for an area and time: one for each direction, fare class or other kind."""

import polars as pl

from citycast.errors import InputError
from citycast.flows.reading import column_words as said
from citycast.flows.reading.count_layout import CountColumns
from citycast.tables.columns import listed
from citycast.tables.summary import Summary
from citycast.tables.values import parse_ids

LABEL = "?"
"""Marks the columns that may hold kinds."""
MOST_KINDS = 100
SPLIT_SHARE = 0.001
"""A column splits the rows if it tells more than this share of them apart."""


def split_rows(
    labels: pl.DataFrame, times: pl.Series, layout: CountColumns, by: str | None, summary: Summary
) -> tuple[pl.Series, pl.DataFrame | None]:
    """Each row's area, and None; or each row's part of an area, and the parts: `part`, `area` and, with `by`, `kind`.

    `labels` has `area` and the `LABEL` columns.
    """
    asked = [LABEL + layout.roles["kind"]] if "kind" in layout.roles else []
    kinds = _splitting(labels, times, asked)
    if not kinds:
        return labels["area"], None
    names = [name.removeprefix(LABEL) for name in kinds]
    unknown = [name for name in names[len(asked) :] if not said.has(name, said.KIND)]
    is_counted = all(map(said.names_amount, layout.counts)) or layout.is_panel or not layout.numbers
    if not asked and (unknown or not (is_counted or layout.totals())):
        name = (unknown or names)[0]
        raise InputError(
            f"{summary.source} has several rows for one area and time, which differ in {name!r}. To add them up, give "
            f"--column kind={name!r}; to keep them apart as features, by (--by) {name!r}; if it holds the areas, "
            f"--column area={name!r}. If the rows are single events, count them first (citycast flows count)."
        )
    summary.uses |= {name: "kinds that are added up" for name in names if name not in summary.columns.values()}
    if added := names[bool(by) :]:
        summary.warn(f"Rows of one area and time that differ in {listed(added)} are added up; --by keeps kinds apart.")
    keyed = labels.select("area", *kinds).with_columns(part=pl.struct("area", *kinds).hash())
    parts = keyed.unique("part", maintain_order=True)
    parts = parts.with_columns(parse_ids(parts[name]) for name in ("area", *kinds)).drop_nulls("area")
    for name in kinds[bool(by) :]:
        is_sum = pl.col(name).str.to_lowercase().is_in(said.SUMS).fill_null(False)
        if len(sums := parts.filter(is_sum & ~is_sum.all().over("area"))):
            summary.warn(f"Rows whose {name.removeprefix(LABEL)} is {sums[name][0]!r} are totals, and are left out.")
            parts = parts.join(sums, on="part", how="anti")
    ids = keyed["part"].replace_strict(parts["part"], pl.int_range(len(parts), eager=True), default=None)
    kind = {"kind": pl.col(kinds[0]).fill_null("unknown")} if by else {}
    parts = parts.select("area", part=pl.int_range(pl.len()).cast(pl.String), **kind).sort("part")
    if by:
        require_few_kinds(parts["kind"].n_unique())
    return ids, parts


def require_few_kinds(kinds: int) -> None:
    if kinds > MOST_KINDS:
        raise InputError(f"by gives {kinds:,} features; name a column with at most {MOST_KINDS} kinds.")


def _splitting(labels: pl.DataFrame, times: pl.Series, asked: list[str]) -> list[str]:
    """Those that were `asked` for, and each further column that tells rows of one area and time apart."""
    others = [name for name in labels.columns if name != "area" and name not in asked]
    others = [name for name in others if 1 < labels[name].n_unique() < len(labels)]
    if not others:
        return asked
    kinds, rows = list(asked), labels.with_columns(time=times)
    distinct = rows.select(pl.struct("area", "time", *kinds).hash().n_unique()).item()
    for name in sorted(others, key=lambda name: (not said.has(name, said.KIND), not said.is_id(name))):
        if distinct >= (1 - SPLIT_SHARE) * len(rows):
            break
        more = rows.select(pl.struct("area", "time", *kinds, name).hash().n_unique()).item()
        if more > distinct + SPLIT_SHARE * len(rows):
            kinds, distinct = [*kinds, name], more
    return kinds
