"""Endless varied cities: pieces of the real sets, altered in the ways that cities differ, and simulated ones."""

from dataclasses import dataclass, replace
from pathlib import Path

import holidays
import numpy as np
import polars as pl
from analog_simulated import simulate, simulate_steady

from citycast.flows.models.analog.calendar import Calendar
from citycast.flows.models.analog.lessons import Source

# The start of a set's name: its country and region, and how often its sets are drawn, in all.
SETS = {
    "beijing_metro": ("CN", None, 2.0),
    "chicago_l_daily": ("US", None, 2.0),
    "chicago_rideshare": ("US", None, 4.0),
    "montevideo_bus": ("UY", None, 0.5),
    "muenster_road_traffic": ("DE", "NW", 2.5),
    "nyc_bike_grid": ("US", None, 0.4),
    "nyc_bike_manhattan": ("US", None, 2.0),
    "nyc_crime": ("US", None, 1.5),
    "nyc_taxi_grid": ("US", None, 0.8),
    "nyc_taxi_manhattan": ("US", None, 3.0),
    "nyc_taxi_zones": ("US", None, 1.0),
}
AREAS = 40
DAYS = 84
DAYS_IF_DAILY = 500


@dataclass(frozen=True)
class RealSet:
    name: str
    counts: np.ndarray
    first_day: int
    calendar: Calendar
    weight: float


def load(folder: Path) -> list[RealSet]:
    """Each subfolder holds `counts.parquet`: area, time and a column per feature, with every row from a midnight on."""
    found = []
    for prefix, (country, region, weight) in SETS.items():
        paths = sorted(folder.glob(f"{prefix}*/counts.parquet"))
        for path in paths:
            table = pl.read_parquet(path).sort("area", "time")
            times = table["time"].unique().sort()
            counts = table[:, 2:].cast(pl.Float32).to_numpy().reshape(-1, len(times), table.width - 2)
            dates = holidays.country_holidays(country, region, years=range(times[0].year - 1, times[-1].year + 2))
            calendar = Calendar(
                int((times[1] - times[0]).total_seconds() // 60), np.array(list(dates), "datetime64[D]").astype(int)
            )
            first_day = int(np.datetime64(times[0], "D").astype(int))
            found.append(
                RealSet(path.parent.name, counts.transpose(0, 2, 1).copy(), first_day, calendar, weight / len(paths))
            )
    return found


def draw_source(
    generator: np.random.Generator, sets: list[RealSet], *, features: int, daily: bool, simulated_share: float
) -> Source:
    def suits(real: RealSet) -> bool:
        days = real.counts.shape[2] // real.calendar.steps_a_day
        return real.counts.shape[1] >= features and (days > 200 if daily else real.calendar.steps_a_day > 1)

    sets = [real for real in sets if suits(real)]
    if generator.random() < simulated_share * (0.5 if daily else 1) or not sets:
        counts, first_day, calendar = _simulated(generator, features, daily)
    else:
        counts, first_day, calendar = _real(generator, sets, features, daily)
    _spoil(generator, counts, calendar.steps_a_day)
    if generator.random() < 0.25:
        calendar = replace(calendar, holidays=None)
    return Source.with_total(counts, first_day * 1440, calendar)


def _simulated(generator: np.random.Generator, features: int, daily: bool) -> tuple[np.ndarray, int, Calendar]:
    step = (
        1440
        if daily
        else int(
            generator.choice([5, 10, 15, 20, 30, 60, 120, 240], p=[0.06, 0.17, 0.12, 0.02, 0.13, 0.45, 0.03, 0.02])
        )
    )
    days = 200 if daily else 36 if step < 30 else 64
    # From February to mid-December, since only the real sets know what the year's end does.
    first_day = int(
        np.datetime64(f"{generator.integers(2010, 2030)}-02-01").astype(int) + generator.integers(315 - days)
    )
    days_off = first_day + np.flatnonzero(generator.random(days) < 0.025)
    shape = {"areas": 24, "features": features, "step_minutes": step, "days": days}
    if generator.random() < (0.25 if daily else 0.08):
        return simulate_steady(generator, **shape), first_day, Calendar(step, days_off)
    return simulate(generator, **shape, first_day=first_day, holidays=days_off), first_day, Calendar(step, days_off)


def _real(
    generator: np.random.Generator, sets: list[RealSet], features: int, daily: bool
) -> tuple[np.ndarray, int, Calendar]:
    # The sets with one feature can only be drawn for half of the lessons, and make up for it there.
    weights = np.array([real.weight * (2 if real.counts.shape[1] == 1 else 1) for real in sets])
    real = sets[generator.choice(len(sets), p=weights / weights.sum())]
    per_day = real.calendar.steps_a_day
    days = min(real.counts.shape[2] // per_day, DAYS_IF_DAILY if daily else DAYS)
    start = int(generator.integers(real.counts.shape[2] // per_day - days + 1))
    kinds = generator.permutation(real.counts.shape[1])
    piece = real.counts[:, :, start * per_day : (start + days) * per_day]

    merged = int(generator.choice([1, 1, 1, 2, 4, 8])) if len(piece) > 60 else 1
    areas = generator.choice(len(piece), (min(AREAS, len(piece) // merged), merged), replace=False)
    if merged > 1 and generator.random() < 0.7:
        areas = (areas[:, :1] + np.arange(merged)) % len(piece)
    counts = piece[areas].sum(1)[:, kinds]
    counts = counts.sum(1, keepdims=True) if features == 1 and generator.random() < 0.3 else counts[:, :features]

    step = real.calendar.step_minutes
    if not daily:
        counts = np.roll(counts, round(generator.choice([0, 0, 1]) * generator.normal(0, 60) / step), -1)
        if real.name.startswith("beijing") and generator.random() < 0.5:
            by_day = counts.reshape(*counts.shape[:2], days, per_day)
            counts = np.where(np.isnan(by_day).all(-1, keepdims=True), np.nan, np.nan_to_num(by_day)).reshape(
                counts.shape
            )
    longer = [1440] if daily else [step] * 6 + [60] * 4 + [max(step, 30), generator.choice([120, 180, 240, 360, 720])]
    new_step = int(generator.choice(longer))
    counts = counts.reshape(*counts.shape[:2], -1, new_step // step).sum(-1)
    if not daily and new_step <= 30 and generator.random() < 0.3:
        # The same days played faster would break the calendar, so finer steps come from splitting counts at random.
        parts = int(generator.choice([3, 2] if new_step == 30 else [3]))
        counts, new_step = _split(generator, counts[:24, :, : 42 * 1440 // new_step], parts), new_step // parts
        if new_step == 5 and generator.random() < 0.7:
            counts, new_step = counts.reshape(*counts.shape[:2], -1, 2).sum(-1), 10
    if generator.random() < 0.35:
        share = np.exp(generator.uniform(np.log(0.02), 0) + generator.normal(0, 0.7, (len(counts), 1, 1))).clip(max=1)
        counts = generator.binomial(np.nan_to_num(counts).astype(int), share) + 0 * counts
    elif generator.random() < 0.25:
        counts = _sharpen(generator, counts)
    return counts.astype(np.float32), real.first_day + start, replace(real.calendar, step_minutes=new_step)


def _split(generator: np.random.Generator, counts: np.ndarray, parts: int) -> np.ndarray:
    """Share each count among shorter steps, leaning towards its busier neighbour."""
    whole = np.nan_to_num(counts)
    slope = (np.roll(whole, -1, -1) - np.roll(whole, 1, -1)) / (2 * whole + 4)
    shares = (1 + slope[..., None] * ((np.arange(parts) + 0.5) / parts - 0.5)).clip(0.05).astype(float)
    shares *= np.exp(generator.uniform(0, 0.1) * generator.standard_normal(shares.shape))
    split = generator.multinomial(whole.astype(int), shares / shares.sum(-1, keepdims=True))
    return (split + 0 * counts[..., None]).reshape(*counts.shape[:2], -1)


def _sharpen(generator: np.random.Generator, counts: np.ndarray) -> np.ndarray:
    """A city with deeper or shallower nights, and other sizes."""
    mean = np.nan_to_num(counts).mean(-1, keepdims=True) + 1e-3
    size = np.where(mean > 10, generator.lognormal(0.7, 0.8), 1)
    return np.round(size * mean * (counts / mean) ** np.where(mean > 10, generator.uniform(0.75, 1.5), 1))


def _spoil(generator: np.random.Generator, counts: np.ndarray, per_day: int) -> None:
    """What happens to real counters: they open late, fail, stick at zero, and are moved or recalibrated."""
    areas, _, steps = counts.shape

    def stretch(days: float) -> slice:
        start = generator.integers(steps)
        return slice(start, start + 1 + int(generator.exponential(days * per_day)))

    if generator.random() < 0.3:
        for area in generator.integers(areas, size=generator.integers(1, areas // 2)):
            counts[area, :, stretch(4)] = np.nan
        counts[generator.integers(areas), :, : generator.integers(steps)] = np.nan
    if generator.random() < 0.15:
        for _ in range(generator.integers(1, 10)):
            counts[:, :, stretch(1)] = np.nan
    if generator.random() < 0.05:
        counts[generator.random(counts.shape) < generator.uniform(0, 0.3)] = np.nan
    if generator.random() < 0.3:
        for area in generator.integers(areas, size=generator.integers(1, 5)):
            span = stretch(generator.choice([2, 30]))
            counts[area, :, span] = np.round(
                counts[area, :, span] * generator.choice([0, generator.lognormal(0, 0.5), generator.lognormal(0, 0.3)])
            )
