"""Ways to turn a piece of a real set into another city that could exist.

There are few real sets. Unaltered, they teach the network their own habits, such as busy Friday nights, in place of
reading a city's habits from its history. Counts are area x feature x step, over whole days.
"""

from dataclasses import replace

import numpy as np

from citycast.flows.models.analog.calendar import Calendar
from citycast.space.calendars import THURSDAY
from training.flows.analog_simulated import log_uniform, upsets


def rescaled(generator: np.random.Generator, counts: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """Whole counts at another rate. Lowered ones get back the noise that counts of their size have."""
    rate = counts * factor
    noise = np.sqrt(rate * (1 - factor).clip(0)) * generator.standard_normal(counts.shape, np.float32)
    return np.floor(rate + noise * (rate > 3) + generator.random(counts.shape, np.float32)).clip(0).astype(np.float32)


def mixed(generator: np.random.Generator, counts: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each area becomes a blend of two, in shares of its own."""
    own, other = (np.nan_to_num(part).mean((1, 2), keepdims=True) + 0.01 for part in (counts, others))
    ratio = own / other * generator.lognormal(generator.normal(-0.3, 0.7), 1.5, own.shape)
    return rescaled(generator, counts, (1 / ratio).clip(max=1)) + rescaled(generator, others, ratio.clip(max=1))


def with_other_week(
    generator: np.random.Generator, counts: np.ndarray, first_day: int, calendar: Calendar
) -> np.ndarray:
    """Other shapes for the day, the weekend, each weekday and each holiday, partly shared between areas."""
    areas, features, steps = counts.shape
    per_day, patterns = calendar.steps_a_day, 4
    knots = np.arange(0, 24, 2.5) + generator.uniform(0, 2.5)
    bumps = _bump(per_day, knots[:, None], generator.uniform(1, 2.5)) * (per_day > 1)
    bumps = np.vstack([bumps / np.sqrt((bumps**2).sum(0).max() + 1e-9), np.full(per_day, 0.7)])
    days = first_day + np.arange(steps // per_day)
    is_holiday = np.isin(days, calendar.holidays)
    weekday = np.where(is_holiday, 6, (days + THURSDAY) % 7)

    def shapes(kinds: np.ndarray, size: float) -> np.ndarray:
        return size * (generator.standard_normal((patterns, kinds.max() + 1, len(bumps))) @ bumps)[:, kinds]

    field = shapes(0 * weekday, generator.uniform(0, 0.3)) + shapes(weekday // 5, generator.uniform(0, 0.3))
    field += shapes(weekday, generator.uniform(0, 0.12)) + shapes(days - first_day, 0.15) * is_holiday[:, None]
    # One day's shape gives way to the next's in the small hours, and gradually.
    blur = range(max(per_day // 12, 1))
    field = np.mean([np.roll(field.reshape(patterns, -1), per_day // 8 + step, -1) for step in blur], 0)
    loadings = generator.normal([0.8, 0, 0, 0], 0.4, (areas, 1, patterns))
    loadings = loadings + generator.normal(0, 0.2, (areas, features, patterns))
    return rescaled(generator, counts, np.exp(loadings @ field + generator.normal(0.1, 0.3)).astype(np.float32))


def with_upsets(generator: np.random.Generator, counts: np.ndarray, per_day: int) -> np.ndarray:
    """Simulated weather, drifts and events on top of the real ones."""
    hours = (np.arange(counts.shape[2]) + 0.5) * 24 / per_day
    return rescaled(generator, counts, upsets(generator, *counts.shape[:2], hours, log_uniform(generator, 0.03, 0.2)))


def with_crowds(generator: np.random.Generator, counts: np.ndarray, per_day: int) -> np.ndarray:
    """Festivals, fairs and road works: some hours are busier or quieter in one area, for some days running."""
    areas, features, steps = counts.shape
    days = steps // per_day
    factor = np.ones((areas, features, days, per_day), np.float32)
    added = np.zeros_like(factor)
    venues = generator.integers(areas, size=max(areas // 5, 1))
    for _ in range(generator.poisson(days * len(venues) * generator.uniform(0, 0.08))):
        first = generator.integers(days)
        span = np.arange(first, min(first + generator.choice([1, 1, 2, 2, 3, 4, 7, 20]), days))
        peaks = generator.normal(generator.uniform(8, 21), 0.5, (len(span), 1))
        peaks = peaks + generator.uniform(0, 4) * np.arange(features)[:, None, None]
        bump = _bump(per_day, peaks, log_uniform(generator, 0.8, 5)) if per_day > 4 else 0.3
        bump = bump * generator.lognormal(0, 0.3, (len(span), 1))
        if generator.random() < 0.65:
            added[generator.choice(venues)][:, span] += generator.lognormal(-0.2, 0.9) * bump
        else:
            change = generator.normal(-0.1, 0.3) * bump + generator.normal(0, 0.15)
            factor[generator.integers(areas)][:, span] *= np.exp(change)
    level = np.nan_to_num(counts).mean(-1, keepdims=True)
    crowds = generator.poisson(added.reshape(counts.shape) * level * generator.lognormal(0, 0.12, counts.shape))
    return rescaled(generator, counts, factor.reshape(counts.shape)) + crowds.astype(np.float32)


def with_other_clock(generator: np.random.Generator, counts: np.ndarray, per_day: int) -> np.ndarray:
    """A city that starts or ends its day a little earlier or later. The events keep their order."""
    edges = np.arange(counts.shape[2] + 1)
    turn = 2 * np.pi * edges / per_day
    hours = generator.normal(0, 0.5, 3) @ [np.ones_like(turn), np.sin(turn), np.cos(turn)]
    step, part = np.divmod((edges + hours * per_day / 24).clip(0, edges[-1] - 1e-6), 1)
    step, whole = step.astype(int), np.nan_to_num(counts).astype(int)
    before = (whole.cumsum(-1) - whole)[:, :, step] + generator.binomial(whole[:, :, step], part)
    is_missing = np.isnan(counts[:, :, step[:-1]] + counts[:, :, step[1:]])
    return np.where(is_missing, np.nan, np.diff(before).clip(0)).astype(np.float32)


def mirrored(counts: np.ndarray, first_day: int, calendar: Calendar) -> tuple[np.ndarray, int, Calendar]:
    """Time runs backwards about a Wednesday noon, so that weekends stay weekends."""
    last_day = first_day + counts.shape[2] // calendar.steps_a_day - 1
    pivot = first_day + last_day
    pivot += (4 - 2 * THURSDAY - pivot) % 7
    return counts[:, :, ::-1].copy(), pivot - last_day, replace(calendar, holidays=pivot - calendar.holidays)


def sharpened(generator: np.random.Generator, counts: np.ndarray) -> np.ndarray:
    """A city with deeper or shallower nights, and other sizes."""
    mean = np.nan_to_num(counts).mean(-1, keepdims=True) + 1e-3
    size = np.where(mean > 10, generator.lognormal(0.7, 0.8), 1)
    return np.round(size * mean * (counts / mean) ** np.where(mean > 10, generator.uniform(0.75, 1.5), 1))


def split(generator: np.random.Generator, counts: np.ndarray, parts: int) -> np.ndarray:
    """Share each count among shorter steps, leaning towards its busier neighbour."""
    whole = np.nan_to_num(counts)
    slope = (np.roll(whole, -1, -1) - np.roll(whole, 1, -1)) / (2 * whole + 4)
    shares = (1 + slope[..., None] * ((np.arange(parts) + 0.5) / parts - 0.5)).clip(0.05).astype(float)
    shares *= np.exp(generator.uniform(0, 0.1) * generator.standard_normal(shares.shape))
    split = generator.multinomial(whole.astype(int), shares / shares.sum(-1, keepdims=True))
    return (split + 0 * counts[..., None]).reshape(*counts.shape[:2], -1)


def spoil(generator: np.random.Generator, counts: np.ndarray, per_day: int) -> None:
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


def _bump(per_day: int, hour: np.ndarray, width: float) -> np.ndarray:
    return np.exp(-0.5 * (((np.arange(per_day) + 0.5) * 24 / per_day - hour) / width) ** 2)
