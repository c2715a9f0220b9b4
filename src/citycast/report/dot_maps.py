"""A still map of a few named points. Faint dots for the gazetteer's places draw the land, with no tiles or network."""

import numpy as np
import polars as pl
from markupsafe import Markup

from citycast.report.parts import note, render
from citycast.space.distance import METRES_PER_DEGREE

WIDTH, HEIGHT = 520, 340
MOST_BACKDROP, MOST_POINTS, MOST_LABELS = 300_000, 2000, 14
PIXELS_A_DOT = 3
LABEL_HEIGHT, LETTER_WIDTH = 15, 6.5


class Backdrop:
    def __init__(self, known: pl.DataFrame, least_span_m: float) -> None:
        largest = known.filter(pl.col("lat").is_finite()).top_k(MOST_BACKDROP, by="population")
        self.lon, self.lat = largest["lon"].to_numpy(), largest["lat"].to_numpy()
        self.least_span = least_span_m / METRES_PER_DEGREE


def dot_map(points: pl.DataFrame, backdrop: Backdrop) -> Markup:
    """`points` has `name`, `lat`, `lon` and `mentions`, the most mentioned first."""
    points = points.drop_nulls("lat").head(MOST_POINTS)
    if points.is_empty():
        return note("None of these names has a position.")
    lon, lat = points["lon"].to_numpy(), points["lat"].to_numpy()
    # The map is cut in the widest gap between the points, which may not be the antimeridian.
    around = np.sort(lon)
    gaps = np.diff(around, append=around[0] + 360)
    middle = around[gaps.argmax()] + gaps.max() / 2 + 180, (lat.min() + lat.max()) / 2
    squeeze = max(np.cos(np.radians(middle[1])), 0.3)
    degrees = max((360 - gaps.max()) * squeeze / WIDTH, np.ptp(lat) / HEIGHT, backdrop.least_span / WIDTH) * 1.35
    degrees = min(degrees, 360 * squeeze / WIDTH) if np.ptp(lat) / HEIGHT < 360 * squeeze / WIDTH else degrees

    def pixels(east: np.ndarray, north: np.ndarray) -> np.ndarray:
        across = ((east - middle[0] + 180) % 360 - 180) * squeeze
        return np.column_stack([WIDTH / 2 + across / degrees, HEIGHT / 2 - (north - middle[1]) / degrees])

    land = pixels(backdrop.lon, backdrop.lat)
    cells = (land[((land >= 0) & (land < (WIDTH, HEIGHT))).all(1)] // PIXELS_A_DOT).astype(int)
    filled = np.zeros((HEIGHT // PIXELS_A_DOT + 1, WIDTH // PIXELS_A_DOT + 3), np.int8)
    filled[cells[:, 1], cells[:, 0] + 1] = 1
    (rows, starts), (_, stops) = (np.nonzero(np.diff(filled) == edge) for edge in (1, -1))
    path = "".join(f"M{start} {row}h{stop - start}" for row, start, stop in zip(rows, starts, stops, strict=True))

    radii = 3 + 6 * np.sqrt(points["mentions"].to_numpy() / max(points["mentions"][0], 6))
    dots = list(zip(*pixels(lon, lat).round(1).T, radii.round(1), points["name"], strict=True))
    kilometres = f"{float(f'{WIDTH * degrees * METRES_PER_DEGREE / 1000:.2g}'):,g}"
    values = {"size": (WIDTH, HEIGHT), "scale": PIXELS_A_DOT, "kilometres": kilometres}
    return render("dot_map", path=path, dots=dots, labels=_labels(dots), **values)


def _labels(dots: list[tuple[float, float, float, str]]) -> list[tuple[float, float, str]]:
    """Beside the dot, on the first side where it covers no earlier label and stays on the map."""
    placed: list[tuple[float, float, str]] = []
    for x, y, radius, name in dots[:MOST_LABELS]:
        text, width = name[:30], LETTER_WIDTH * len(name[:30])
        for left in (x + radius + 3, x - radius - 3 - width):
            if 0 <= left <= WIDTH - width and all(
                abs(y + 4 - top) > LABEL_HEIGHT or left + width < other or other + LETTER_WIDTH * len(said) < left
                for other, top, said in placed
            ):
                placed.append((round(left, 1), round(y + 4, 1), text))
                break
    return placed
