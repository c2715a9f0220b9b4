"""Line charts and bars. Shapes stretch with the page while labels, which are HTML, keep their size."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

import numpy as np
import polars as pl
from markupsafe import Markup

from citycast.arrays import Array
from citycast.report.parts import number, render, rounded

SIDE = 1000
"""Of the square that lines are drawn in."""
MOST_TICKS = 8
COLOURS = 6
_HOUR, _DAY = 3600, 86_400
_TIME_STEPS = [
    *(hours * _HOUR for hours in (1, 3, 6, 12)),
    *(days * _DAY for days in (1, 2, 4, 7, 14, 28, 56, 91, 364)),
]
_EPOCH = datetime(1970, 1, 1)
_FIRST_MONDAY = 4 * _DAY


@dataclass(frozen=True)
class Line:
    """`x` holds times, dates or numbers, ascending. A null or NaN in `y` leaves a gap. `low` and `high` make a band."""

    label: str
    x: Any
    y: Any
    low: Any = None
    high: Any = None
    style: Literal["colour", "ink", "faint"] = "colour"
    """Each `colour` line takes the next colour; `ink` is for what was observed, and `faint` for context."""


def line_chart(
    lines: Sequence[Line],
    *,
    unit: str,
    title: str | None = None,
    shaded: Sequence[tuple[Any, Any]] = (),
    small: bool = False,
) -> Markup:
    """The y axis is in `unit` and includes zero. `shaded` marks spans of x. Lines of one label share a legend entry."""
    is_time = pl.Series(lines[0].x).dtype.is_temporal()
    xs = [_along(line.x) for line in lines]
    every_x = np.unique(np.concatenate(xs))
    first, width = every_x[0], max(every_x[-1] - every_x[0], 1e-9)
    values = np.concatenate(
        [[0.0], *(_floats(v) for one in lines for v in (one.y, one.low, one.high) if v is not None)]
    )
    y_ticks = _round_ticks(np.nanmin(values), np.nanmax(values), 5)
    bottom, height = y_ticks[0], y_ticks[-1] - y_ticks[0]

    def across(x: Array) -> Array:
        return np.asarray((x - first) / width * SIDE)

    def down(y: Any) -> Array:
        return np.asarray(SIDE - (_floats(y) - bottom) / height * SIDE)

    drawn, readouts = [], []
    looks: dict[str, str] = {}
    for line, x in zip(lines, xs, strict=True):
        coloured = sum(look.startswith("c") for look in looks.values())
        look = looks.setdefault(line.label, f"c{coloured % COLOURS}" if line.style == "colour" else line.style)
        band = "" if line.low is None else _band(across(x), down(line.low), down(line.high))
        drawn.append({"look": look, "line": _path(across(x), down(line.y)), "band": band})
        series = [rounded(_floats(v).tolist()) for v in (line.y, line.low, line.high) if v is not None]
        readouts.append({"label": line.label, "at": np.searchsorted(every_x, x).tolist(), "values": series})
    x_ticks = _time_ticks(first, first + width) if is_time else _number_ticks(first, first + width)
    labels = time_labels([_moment(x) for x in every_x]) if is_time else [number(x) for x in every_x]
    spans = [np.clip(across(_along(span)), 0, SIDE) for span in shaded]
    return render(
        "line_chart",
        title=title,
        unit=unit,
        small=small,
        lines=sorted(drawn, key=lambda line: line["look"] != "faint"),
        legend=looks if len(looks) > 1 else {},
        shaded=[(round(left, 1), round(right - left, 1)) for left, right in spans],
        x_ticks=[(round((at - first) / width * 100, 2), label) for at, label in x_ticks],
        y_ticks=[(round((at - bottom) / height * 100, 2), _compact(at)) for at in y_ticks],
        data={"x": np.round(across(every_x), 1).tolist(), "labels": labels, "lines": readouts},
    )


def bars(
    labels: Sequence[str],
    series: Mapping[str, Sequence[float | None]],
    *,
    title: str | None = None,
    spell: Callable[[float], str] = number,
    faint: Sequence[str] = (),
) -> Markup:
    """A row for each label, and in it a bar for each series. Values are not negative; None shows a dash.

    The series named in `faint` are context, and grey.
    """
    longest = max((value or 0 for values in series.values() for value in values), default=0) or 1
    rows = [
        (
            label,
            [
                (round(100 * (value or 0) / longest, 1), number(None) if value is None else spell(value))
                for value in row
            ],
        )
        for label, *row in zip(labels, *series.values(), strict=True)
    ]
    looks = {name: "faint" if name in faint else f"c{position % COLOURS}" for position, name in enumerate(series)}
    return render("bars", title=title, rows=rows, looks=list(looks.values()), legend=looks if len(looks) > 1 else {})


def time_labels(times: Sequence[Any]) -> list[str]:
    """Such as `Mon 4 Mar 08:00`, without the clock where all are at midnight."""
    has_clock = any(getattr(time, "hour", 0) or getattr(time, "minute", 0) for time in times)
    return [f"{time:%a} {time.day} {time:%b}" + (f" {time:%H:%M}" if has_clock else "") for time in times]


def _floats(values: Any) -> Array:
    return pl.Series(values, strict=False).cast(pl.Float64).fill_null(np.nan).to_numpy()


def _along(values: Any) -> Array:
    """Times become seconds of the wall clock."""
    series = pl.Series(values, strict=False)
    if isinstance(series.dtype, pl.Datetime):
        series = series.dt.replace_time_zone(None)
    return _floats(series.dt.epoch("s") if series.dtype.is_temporal() else series)


def _moment(seconds: float) -> datetime:
    return _EPOCH + timedelta(seconds=float(seconds))


def _runs(*columns: Array) -> list[Array]:
    """The stretches of positions at which no column is NaN."""
    known = np.flatnonzero(np.isfinite(columns).all(0))
    return [run for run in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1) if len(run)]


def _points(x: Array, y: Array) -> str:
    return " ".join(f"{a:.1f},{b:.0f}" for a, b in zip(x, y, strict=True))


def _path(x: Array, y: Array) -> str:
    # A stroke of no length shows as a dot, so that a value between two gaps is seen.
    return "".join(f"M{_points(x[run], y[run])}h0" for run in _runs(y))


def _band(x: Array, low: Array, high: Array) -> str:
    return "".join(f"M{_points(x[r], low[r])} {_points(x[r[::-1]], high[r[::-1]])}Z" for r in _runs(low, high))


def _round_ticks(low: float, high: float, most: int) -> Array:
    """Round numbers from at or under `low` to at or over `high`."""
    rough = (high - low or 1) / most
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * times for times in (1, 2, 2.5, 5, 10) if power * times >= rough)
    return step * np.arange(math.floor(low / step), max(math.ceil(high / step), math.floor(low / step) + 1) + 1)


def _number_ticks(first: float, last: float) -> list[tuple[float, str]]:
    return [(at, _compact(at)) for at in _round_ticks(first, last, MOST_TICKS) if first <= at <= last]


def _time_ticks(first: float, last: float) -> list[tuple[float, str]]:
    step = next((step for step in _TIME_STEPS if (last - first) / step <= MOST_TICKS), _TIME_STEPS[-1])
    ticks = np.arange(math.ceil((first - _FIRST_MONDAY) / step) * step + _FIRST_MONDAY, last + 1, step)
    day = "{0:%a} {0.day}" if step < 4 * _DAY else "{0.day} {0:%b}" if step < 56 * _DAY else "{0:%b %Y}"
    return [(at, ("{0:%H:%M}" if at % _DAY else day).format(_moment(at))) for at in ticks]


def _compact(value: float) -> str:
    return f"{number(value / 1e6)} M" if abs(value) >= 1e6 else number(value)
