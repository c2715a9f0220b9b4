"""Maps with a time slider: areas shaded by a value, and flows between them. They need no tiles and no network."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup

from citycast.arrays import Array
from citycast.report.charts import time_labels
from citycast.report.parts import note, number, render, rounded
from citycast.space.distance import METRES_PER_DEGREE
from citycast.space.zones import Zones

WIDTH = 4000
"""Outlines are whole numbers of these units across the map."""
MOST_AREAS = 4000
MOST_VALUES = 250_000
MOST_LINKS, LINKS_AT_A_TIME, LINKS_UNZOOMED = 30_000, 150, 40
MOST_CORNERS = 60_000
SHADES = 7
FRAMED_SHARE, NEARBY_M = 0.98, 10_000


@dataclass(frozen=True)
class Atlas:
    """Where areas are. `areas` has `area`, `name`, and `lat`, `lon` (or `x`, `y`); without outlines they are dots."""

    areas: pl.DataFrame
    outlines: Array | None = None

    @classmethod
    def of(cls, zones: Zones, ids: pl.Series) -> "Atlas":
        """The zones that `ids` name, and all the rest of the user's own."""
        keys = zones.keys_to_draw(ids)
        return cls(zones.table(keys), zones.outlines(keys))


def area_map(atlas: Atlas, values: pl.DataFrame, value: str, *, unit: str, absent: str = "no value") -> Markup:
    """`values` has `area`, `time` and the column `value`. `absent` says what an area without a row means."""
    return _map(atlas, values.select("area", "time", value=value), None, unit, absent, None)


def flow_map(
    atlas: Atlas,
    flows: pl.DataFrame,
    value: str,
    *,
    unit: str,
    absent: str = "none",
    labels: list[str] | None = None,
    outflows: pl.DataFrame | None = None,
) -> Markup:
    """`flows` has `origin`, `destination`, `time` and `value`. `labels` may name its distinct times, in order.

    Areas are shaded by their row of `outflows` (`origin`, `time` and `value`), or else by the sum of their flows.
    """
    flows = flows.select("origin", "destination", "time", value=value)
    starting = flows.group_by("time", area="origin").agg(pl.col("value").sum())
    if outflows is not None:
        starting = starting.update(outflows.select("time", area="origin", value=value), on=["time", "area"], how="full")
    return _map(atlas, starting, flows.filter(pl.col("origin") != pl.col("destination")), unit, absent, labels)


def _map(
    atlas: Atlas, values: pl.DataFrame, flows: pl.DataFrame | None, unit: str, absent: str, labels: list[str] | None
) -> Markup:
    values = values.filter(pl.col("value").is_finite())
    times = values["time"].unique().sort()
    position = ["lon", "lat"] if "lat" in atlas.areas.columns else ["x", "y"]
    areas = (
        atlas.areas.with_row_index("row")
        .drop_nulls(position)
        .join(values.group_by("area").agg(total=pl.col("value").sum()), on="area", how="left")
        .sort("total", "area", descending=[True, False], nulls_last=True)
    )
    if not (valued := areas["total"].count()):
        return note("There is nothing to show on a map.")
    areas = areas.head(MOST_AREAS).with_row_index("place")
    shown = min(valued, MOST_AREAS, max(MOST_VALUES // len(times), 1))
    steps = times.to_frame().with_row_index("step")
    rows = values.join(areas.select("area", "place").head(shown), on="area").join(steps, on="time")
    grid = np.full((len(times), shown), np.nan)
    grid[rows["step"].to_numpy(), rows["place"].to_numpy()] = rows["value"].to_numpy()

    outlines = None if atlas.outlines is None else atlas.outlines[areas["row"].to_numpy()]
    drawing = _drawing(areas.select(position).to_numpy(), areas["total"].fill_null(0).to_numpy(), outlines, position)
    breaks = _breaks(grid[np.isfinite(grid)])
    links = None if flows is None else _links(flows, areas, steps)
    names = areas["name"].fill_null(areas["area"]) if "name" in areas.columns else areas["area"]
    data = {
        "times": labels or time_labels(times.to_list()),
        "names": names.to_list(),
        "centres": drawing.pop("centres"),
        "values": [rounded(row) for row in grid.tolist()],
        "breaks": breaks,
        "links": links,
        "unzoomed": LINKS_UNZOOMED,
        "unit": unit,
        "absent": absent,
        # The time at which the areas differ most.
        "start": int((np.nan_to_num(grid).std(1) + 1e-6 * np.nansum(grid, 1)).argmax()),
    }
    notes = [f"The {shown:,} busiest of {valued:,} areas are shaded."] if shown < valued else []
    if links and (most := max(map(len, links))) > LINKS_UNZOOMED:
        notes.append(f"Arrows are the {LINKS_UNZOOMED} largest flows between zones; zoom in for up to {most}.")
    if links and not any(links):
        notes.append("No flow runs between two zones on this map.")
    shades = [_shade(rank, len(breaks)) for rank in range(len(breaks))]
    legend = list(zip(shades, map(number, breaks), strict=True))
    return render("map", **drawing, data=data | {"shades": shades}, legend=legend, notes=notes)


def _shade(rank: int, count: int) -> int:
    return round((SHADES - 1) * (rank / (count - 1) if count > 1 else 0.5))


def _breaks(values: Array) -> list[Any]:
    """The lower ends of the shades, which are the same at every time, on a square-root scale."""
    if len(distinct := np.unique(values)) <= SHADES:
        return list(dict.fromkeys(rounded(distinct)))
    low, high = max(values.min(), 0), max(np.quantile(values, 0.995), 0)
    steps = np.linspace(math.sqrt(low), math.sqrt(high), SHADES, endpoint=False)[1:] ** 2
    return rounded([values.min(), *sorted(at for at in {float(f"{step:.2g}") for step in steps} if low < at <= high)])


def _links(flows: pl.DataFrame, areas: pl.DataFrame, steps: pl.DataFrame) -> list[list[Any]]:
    """For each time, the largest flows as [from, to, value], the smallest first so that it lies underneath."""
    for end in ("origin", "destination"):
        flows = flows.join(areas.select(pl.col("area").alias(end), pl.col("place").alias(f"{end} place")), on=end)
    rows = flows.join(steps, on="time").select("step", "origin place", "destination place", "value")
    most = max(min(LINKS_AT_A_TIME, MOST_LINKS // len(steps)), LINKS_UNZOOMED + 1)
    largest = rows.sort("value", "origin place", "destination place").group_by("step", maintain_order=True).tail(most)
    links: list[list[Any]] = [[] for _ in range(len(steps))]
    for step, origin, destination, value in largest.iter_rows():
        links[step].append([origin, destination, *rounded([value])])
    return links


def _drawing(centres: Array, weights: Array, outlines: Array | None, position: list[str]) -> dict[str, Any]:
    import shapely

    middle = centres[weights.argmax()]
    is_geographic = position[0] == "lon"
    per_unit = METRES_PER_DEGREE * np.array([math.cos(math.radians(middle[1])), 1]) if is_geographic else np.ones(2)

    def in_metres(points: Array) -> Array:
        offsets = points - middle
        if is_geographic:
            offsets[:, 0] = (offsets[:, 0] + 180) % 360 - 180
        return np.asarray(offsets * per_unit * [1, -1])

    points = in_metres(centres)
    shapes = shapely.points(points) if outlines is None else shapely.transform(outlines, in_metres)
    corner, size = _frame(shapely.bounds(shapes), points, weights)
    scale = WIDTH / size[0]
    length = next(m for m in (k * 10.0**p for p in range(7, -1, -1) for k in (5, 2, 1)) if m <= size[0] / 5)
    return {
        "centres": np.rint((points - corner) * scale).astype(int).tolist(),
        "paths": None if outlines is None else _paths(shapely.transform(shapes, lambda xy: (xy - corner) * scale)),
        "radius": round(np.clip(WIDTH / 5 / math.sqrt(len(points)), 12, 60)),
        "size": (WIDTH, round(size[1] * scale)),
        "ruler": (round(100 * length / size[0], 2), f"{length / 1000:g} km" if length >= 1000 else f"{length:g} m"),
    }


def _frame(bounds: Array, points: Array, weights: Array) -> tuple[Array, Array]:
    """Corner and size. A few far-away areas are left beyond the edge, where they would shrink the city to a dot."""
    tails = [(1 - FRAMED_SHARE) / 2, (1 + FRAMED_SHARE) / 2]
    low, high = np.quantile(points, tails, 0, weights=np.maximum(weights, 1e-9), method="inverted_cdf")
    reach = max((high - low).max() / 2 + 2 * np.median(bounds[:, 2:] - bounds[:, :2]), NEARBY_M)
    near = bounds[((points >= low - reach) & (points <= high + reach)).all(1)]
    low, high = near[:, :2].min(0), near[:, 2:].max(0)
    width, height = np.maximum(high - low, 200) * 1.08
    size = np.array([max(width, height * 1.1), max(height, width / 2)])
    return (low + high - size) / 2, size


def _paths(shapes: Array) -> list[str]:
    import shapely

    for tolerance in (1, 2, 4, 8, 16, 32):
        simple = shapely.simplify(shapes, tolerance)
        if shapely.get_num_coordinates(simple).sum() <= MOST_CORNERS:
            break
    parts, owners = shapely.get_parts(simple, return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    paths = [""] * len(shapes)
    for ring, owner in zip(rings, owners[part_of_ring], strict=True):
        corners = np.rint(shapely.get_coordinates(ring)[:-1]).astype(int)
        paths[owner] += "M{},{}l".format(*corners[0]) + " ".join(map(str, np.diff(corners, axis=0).ravel())) + "z"
    return paths
