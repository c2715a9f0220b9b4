"""Endless varied cities: pieces of the real sets, altered in the ways that cities differ, and simulated ones."""

from dataclasses import dataclass, replace
from pathlib import Path

import holidays
import numpy as np
import polars as pl

from citycast.flows.models.analog.calendar import Calendar
from citycast.flows.models.analog.training_data import TrainingCounts
from training.flows import analog_variants as variants
from training.flows.analog_simulated import simulate, simulate_steady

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


@dataclass(frozen=True)
class Need:
    """What a batch of examples asks of its cities."""

    features: int
    daily: bool = False
    brief: bool = False
    """The history is under a day. The calendar then has to tell the day's shape, so it must stay true."""


@dataclass(frozen=True)
class RealSet:
    name: str
    counts: np.ndarray
    first_day: int
    calendar: Calendar
    weight: float

    @property
    def days(self) -> int:
        return self.counts.shape[2] // self.calendar.steps_a_day

    def piece(self, start: int, days: int) -> np.ndarray:
        return self.counts[:, :, start * self.calendar.steps_a_day : (start + days) * self.calendar.steps_a_day]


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
    generator: np.random.Generator, sets: list[RealSet], need: Need, simulated_share: float
) -> TrainingCounts:
    def suits(real: RealSet) -> bool:
        is_long_enough = real.days > 200 if need.daily else real.calendar.steps_a_day > 1
        return real.counts.shape[1] >= need.features and is_long_enough

    sets = [real for real in sets if suits(real)]
    if generator.random() < simulated_share * (0.5 if need.daily else 1.5 if need.brief else 1) or not sets:
        counts, first_day, calendar = _simulated(generator, need)
    else:
        counts, first_day, calendar = _varied(generator, sets, need)
    variants.spoil(generator, counts, calendar.steps_a_day)
    if generator.random() < 0.25:
        calendar = replace(calendar, holidays=None)
    return TrainingCounts.with_total(counts, first_day * 1440, calendar)


def _simulated(generator: np.random.Generator, need: Need) -> tuple[np.ndarray, int, Calendar]:
    steps, shares = [5, 10, 15, 20, 30, 60, 120, 240], [0.06, 0.17, 0.12, 0.02, 0.13, 0.45, 0.03, 0.02]
    step = 1440 if need.daily else min(int(generator.choice(steps, p=shares)), 120 if need.brief else 240)
    days = 200 if need.daily else 9 if need.brief else 36 if step < 30 else 44
    # From February to mid-December, since only the real sets know what the year's end does.
    first_day = int(
        np.datetime64(f"{generator.integers(2010, 2030)}-02-01").astype(int) + generator.integers(315 - days)
    )
    days_off = first_day + np.flatnonzero(generator.random(days) < 0.025)
    shape = {"areas": 24, "features": need.features, "step_minutes": step, "days": days}
    if generator.random() < (0.25 if need.daily else 0.06):
        return simulate_steady(generator, **shape), first_day, Calendar(step, days_off)
    return simulate(generator, **shape, first_day=first_day, holidays=days_off), first_day, Calendar(step, days_off)


def _varied(generator: np.random.Generator, sets: list[RealSet], need: Need) -> tuple[np.ndarray, int, Calendar]:
    counts, first_day, calendar = _real(generator, sets, need)
    per_day = calendar.steps_a_day
    # The network knows the year's end by its dates, so such a piece keeps them.
    may_move = not _holds_year_end(first_day, counts.shape[2] // per_day)
    if may_move and not need.daily and generator.random() < 0.35:
        others = _alongside(generator, sets, counts.shape, first_day, calendar)
        counts = counts if others is None else variants.mixed(generator, counts, others)
    if generator.random() < 0.65:
        counts = variants.with_other_week(generator, counts, first_day, calendar)
    if generator.random() < 0.25:
        counts = variants.with_upsets(generator, counts, per_day)
    if need.brief:
        return variants.with_other_clock(generator, counts, per_day), first_day, calendar

    if generator.random() < 0.35:
        counts = variants.with_crowds(generator, counts, per_day)
    if may_move and generator.random() < 0.3:
        counts, first_day, calendar = variants.mirrored(counts, first_day, calendar)
    if not need.daily and generator.random() < 0.6:
        counts = np.roll(counts, round(generator.normal(0, 150) / calendar.step_minutes), -1)
    # Where the country is unknown, the weekend may fall on other days.
    turn = may_move * int(generator.choice([-1, 0, 1], p=[0.07, 0.86, 0.07]))
    return counts, first_day + turn, replace(calendar, holidays=calendar.holidays + turn)


def _holds_year_end(first_day: int, days: int) -> bool:
    """With a margin for the days by which mirroring moves a piece."""
    first, last = np.array([first_day - 3, first_day + days + 14], "datetime64[D]").astype("datetime64[Y]")
    return bool(first != last)


def _drawn(generator: np.random.Generator, sets: list[RealSet]) -> RealSet:
    # The sets with one feature can only be drawn for half of the examples, and make up for it there.
    weights = np.array([real.weight * (2 if real.counts.shape[1] == 1 else 1) for real in sets])
    return sets[generator.choice(len(sets), p=weights / weights.sum())]


def _alongside(
    generator: np.random.Generator, sets: list[RealSet], shape: tuple[int, ...], first_day: int, calendar: Calendar
) -> np.ndarray | None:
    """Counts of that shape from any set and any weeks, with the same weekdays."""
    areas, features, steps = shape
    days = steps // calendar.steps_a_day
    # Beijing has only weekdays.
    sets = [real for real in sets if real.days >= days + 7 and not real.name.startswith("beijing")]
    if not (sets := [real for real in sets if calendar.step_minutes % real.calendar.step_minutes == 0]):
        return None
    real = _drawn(generator, sets)
    piece = real.piece(generator.choice(np.arange((first_day - real.first_day) % 7, real.days - days + 1, 7)), days)
    piece = piece[generator.integers(len(piece), size=areas)][:, generator.permutation(piece.shape[1])[:features]]
    return piece.reshape(*shape, -1).sum(-1)


def _real(generator: np.random.Generator, sets: list[RealSet], need: Need) -> tuple[np.ndarray, int, Calendar]:
    real, features, daily = _drawn(generator, sets), need.features, need.daily
    per_day = real.calendar.steps_a_day
    days = min(real.days, 500 if daily else 9 if need.brief else int(generator.choice([44, 44, 44, 70])))
    start = int(generator.integers(real.days - days + 1))
    kinds = generator.permutation(real.counts.shape[1])
    piece = real.piece(start, days)

    merged = int(generator.choice([1, 1, 1, 2, 4, 8])) if len(piece) > 60 else 1
    areas = generator.choice(len(piece), (min(AREAS, len(piece) // merged), merged), replace=False)
    if merged > 1 and generator.random() < 0.7:
        areas = (areas[:, :1] + np.arange(merged)) % len(piece)
    counts = piece[areas].sum(1)[:, kinds]
    counts = counts.sum(1, keepdims=True) if features == 1 and generator.random() < 0.3 else counts[:, :features]

    step = real.calendar.step_minutes
    if real.name.startswith("beijing") and generator.random() < 0.5:
        by_day = counts.reshape(*counts.shape[:2], days, per_day)
        counts = np.where(np.isnan(by_day).all(-1, keepdims=True), np.nan, np.nan_to_num(by_day)).reshape(counts.shape)
    coarse = 120 if need.brief else generator.choice([120, 180, 240, 360, 720])
    longer = [1440] if daily else [step] * 6 + [60] * 4 + [max(step, 30), coarse]
    new_step = int(generator.choice(longer))
    counts = counts.reshape(*counts.shape[:2], -1, new_step // step).sum(-1)
    if not daily and new_step <= 30 and generator.random() < 0.3:
        # The same days played faster would break the calendar, so finer steps come from splitting counts at random.
        parts = int(generator.choice([3, 2] if new_step == 30 else [3]))
        counts, new_step = variants.split(generator, counts[:24, :, : 42 * 1440 // new_step], parts), new_step // parts
        if new_step == 5 and generator.random() < 0.7:
            counts, new_step = counts.reshape(*counts.shape[:2], -1, 2).sum(-1), 10
    if generator.random() < 0.35:
        share = np.exp(generator.uniform(np.log(0.02), 0) + generator.normal(0, 0.7, (len(counts), 1, 1))).clip(max=1)
        counts = generator.binomial(np.nan_to_num(counts).astype(int), share) + 0 * counts
    elif generator.random() < 0.25:
        counts = variants.sharpened(generator, counts)
    return counts.astype(np.float32), real.first_day + start, replace(real.calendar, step_minutes=new_step)
