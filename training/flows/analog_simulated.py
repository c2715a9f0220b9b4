"""Simulated counts of many kinds of city, which widen the few real sets that `analog` learns from.

Each area mixes a few kinds of activity. Each kind has a daily shape for workdays, Saturdays and Sundays, and its own
ups and downs; weather, events, holidays and changes of level act on top.
"""

import numpy as np

# (hour, width in hours, height on a workday, on a Saturday, on a Sunday) of each bump in a kind's day
KINDS = {
    "leaving home": [(7.8, 0.9, 1, 0.15, 0.1), (12.5, 3.5, 0.2, 0.35, 0.3), (17.8, 1.6, 0.25, 0.2, 0.17)],
    "coming home": [
        (8.2, 1.0, 0.2, 0.05, 0.04),
        (14, 3.5, 0.2, 0.3, 0.28),
        (18.2, 1.2, 1, 0.35, 0.3),
        (21, 1.3, 0.35, 0.3, 0.2),
    ],
    "arriving at work": [(8.4, 0.7, 1, 0.1, 0.06), (13, 3, 0.13, 0.13, 0.1), (18, 1.5, 0.14, 0.08, 0.06)],
    "leaving work": [
        (8.2, 1, 0.1, 0.03, 0.02),
        (14, 3, 0.17, 0.15, 0.12),
        (17.7, 0.8, 1, 0.17, 0.12),
        (20.5, 1.4, 0.22, 0.1, 0.07),
    ],
    "office street": [
        (8.5, 0.8, 0.9, 0.06, 0.04),
        (13, 1, 0.6, 0.1, 0.08),
        (13.5, 3.6, 0.35, 0.22, 0.18),
        (17.4, 0.9, 1, 0.08, 0.05),
    ],
    "shopping": [
        (11, 2, 0.4, 0.45, 0.35),
        (13.3, 1.2, 0.5, 0.35, 0.3),
        (16.3, 2.3, 0.8, 1, 0.85),
        (20.5, 2, 0.25, 0.35, 0.2),
    ],
    "leisure": [(8, 1.3, 0.2, 0.1, 0.1), (14, 3, 0.45, 1, 1), (18, 1.8, 0.35, 0.3, 0.25)],
    "dining": [(13, 1.3, 0.5, 0.55, 0.55), (15, 4, 0.3, 0.4, 0.4), (19.5, 2, 0.8, 1, 0.6), (23, 1.8, 0.2, 0.55, 0.12)],
    "nightlife": [(14, 4, 0.15, 0.25, 0.25), (20, 2, 0.4, 0.7, 0.3), (24, 2, 0.25, 1, 0.15)],
    "terminal": [(9, 2.2, 0.7, 0.7, 0.5), (14.5, 3, 0.9, 0.8, 1), (20, 2.3, 0.8, 0.6, 1)],
    "all day": [
        (9, 1.6, 0.7, 0.2, 0.15),
        (13.5, 3, 0.8, 0.6, 0.5),
        (18.5, 2, 0.9, 0.6, 0.45),
        (22.5, 2, 0.4, 0.55, 0.22),
    ],
    "school": [(7.9, 0.5, 1, 0.02, 0.02), (12.5, 2.5, 0.25, 0.1, 0.08), (15.6, 0.9, 0.7, 0.04, 0.03)],
}
REVERSED = {"leaving home": "coming home", "arriving at work": "leaving work"}
REVERSED |= {back: there for there, back in REVERSED.items()}
# The kinds that each sort of system draws on, and the probability that it closes at night.
SYSTEMS = (
    (("leaving home", "leaving home", "arriving at work", "shopping", "terminal"), 0.85),
    (("office street", "office street", "shopping", "dining", "leisure", "nightlife"), 0.0),
    (("all day", "all day", "dining", "nightlife", "terminal", "office street", "leaving home"), 0.0),
    (tuple(KINDS), 0.15),
)


def simulate(
    generator: np.random.Generator,
    *,
    areas: int,
    features: int,
    step_minutes: int,
    first_day: int,
    days: int,
    holidays: np.ndarray,
) -> np.ndarray:
    """Counts as area x feature x step, from midnight of `first_day` (days since 1970-01-01)."""
    per_day = 1440 // step_minutes
    hours = (np.arange(days * per_day) + 0.5) * step_minutes / 60
    choices, closing_probability = SYSTEMS[generator.integers(len(SYSTEMS))]
    kinds = generator.choice(choices, generator.integers(3, 7))
    days_off = _days_off(generator, first_day, days, holidays)
    shift, stretch = generator.normal(0, 0.45), generator.lognormal(0, 0.15)
    night = log_uniform(generator, 0.003, 0.08)
    mix = generator.dirichlet(np.full(len(kinds), log_uniform(generator, 0.2, 2)), areas).astype(np.float32)
    restless = log_uniform(generator, 0.02, 0.22)

    drifts = np.exp(_wander(generator, len(kinds), hours, restless * 0.6))
    shapes = np.empty((features, len(kinds), len(hours)), np.float32)
    for feature in range(features):
        for k, kind in enumerate(kinds):
            bumps = KINDS[REVERSED.get(kind, kind) if feature == 1 else kind]
            later = shift + feature * generator.normal(0.2, 0.3)
            shapes[feature, k] = _activity(generator, bumps, later, stretch, night, days_off, per_day) * drifts[k]
    rates = (mix @ shapes).transpose(1, 0, 2)

    apart = _wander(generator, areas * features, hours, restless * 0.4).reshape(rates.shape)
    rates = rates * np.exp(apart * generator.lognormal(0, 0.4, (areas, 1, 1)).astype(np.float32))
    rates *= _quirks(generator, areas, features, per_day, days) * upsets(generator, areas, features, hours, restless)

    typical = log_uniform(generator, 1, 2500) * min(step_minutes / 60, 6)
    sizes = typical * generator.lognormal(0, generator.uniform(0.5, 1.6), (areas, 1, 1))
    rates *= (sizes * generator.lognormal(0, 0.15, (areas, features, 1))).astype(np.float32)
    closed = np.zeros(len(hours), bool)
    if per_day > 12 and generator.random() < closing_probability:
        opens, closes = generator.uniform(5, 6.5), generator.uniform(22.5, 24.8)
        since_opening = (hours - opens) % 24
        margin = np.minimum(since_opening, closes - opens - since_opening)
        rates *= np.clip(margin / generator.uniform(0.3, 1.5), 0, 1).astype(np.float32)
        closed = margin < -generator.uniform(0, 0.5)
    counts = draw_counts(generator, rates, clumping=generator.choice([1, log_uniform(generator, 1, 6)]))
    if generator.random() < 0.5:
        counts[..., closed] = np.nan
    return counts


def simulate_steady(
    generator: np.random.Generator, *, areas: int, features: int, step_minutes: int, days: int
) -> np.ndarray:
    """Stocks rather than flows, such as people present: a high floor, little noise, and at times no change at all."""
    per_day = 1440 // step_minutes
    hours = (np.arange(days * per_day) + 0.5) * step_minutes / 60
    sizes = np.exp(generator.uniform(-1, 13) + generator.normal(0, generator.uniform(0, 3), (areas, features, 1)))
    if generator.random() < 0.5:
        return np.repeat(np.round(sizes * (generator.random(sizes.shape) > 0.1)), len(hours), -1).astype(np.float32)
    by_day = np.tanh(generator.uniform(1, 3) * np.cos((hours - generator.normal(13, 1)) * np.pi / 12) + 0.3)
    swing = generator.normal(0, log_uniform(generator, 0.02, 0.7), sizes.shape)
    drift = _wander(generator, areas * features, hours, log_uniform(generator, 0.003, 0.08)).reshape(
        areas, features, -1
    )
    present = sizes * np.exp(swing * by_day + drift)
    if generator.random() < 0.5:
        return draw_counts(generator, present, clumping=1)
    return (present.round() if generator.random() < 0.5 else present).astype(np.float32)


def upsets(generator: np.random.Generator, areas: int, features: int, hours: np.ndarray, size: float) -> np.ndarray:
    """A factor on each rate: the city's ups, downs and weather, each area's own, and events."""
    city = _wander(generator, 1, hours, size * generator.uniform(0.4, 1.2)) + _weather(generator, hours, size)
    local = _wander(generator, areas, hours, size * generator.uniform(0.3, 1.2))[:, None]
    of_city, of_own = generator.lognormal(0, 0.4, (2, areas, 1, 1)).astype(np.float32)
    factor = np.exp(of_city * city + of_own * local).repeat(features, 1)
    _add_events(generator, factor, hours, size)
    return factor


def draw_counts(generator: np.random.Generator, rates: np.ndarray, clumping: float) -> np.ndarray:
    """Counts whose variance is `clumping` times their mean."""
    if clumping > 1.05:
        rates = generator.standard_gamma(rates / (clumping - 1)) * (clumping - 1)
    return generator.poisson(rates).astype(np.float32)


def _days_off(generator: np.random.Generator, first_day: int, days: int, holidays: np.ndarray) -> np.ndarray:
    """day x (workday, Saturday, Sunday) shares, from the day before the first. Some holidays are hardly kept."""
    dates = np.arange(first_day - 1, first_day + days + 1)
    weekday = (dates + 3) % 7
    kept = np.isin(dates, holidays) * generator.choice([1, 1, 1, 0.8, 0.4, 0.15], len(dates))
    off = np.maximum(weekday >= 5, kept)
    saturday = off * np.roll(off, -1)
    return np.column_stack([1 - off, saturday, off - saturday, np.roll(off, -1), weekday])[:-1]


def _activity(
    generator: np.random.Generator,
    bumps: list,
    shift: float,
    stretch: float,
    night: float,
    days: np.ndarray,
    per_day: int,
) -> np.ndarray:
    """One kind's rate at each step, with a mean of one. A day's bumps run on into the next morning."""
    fine = max(per_day, 48)
    hours = (np.arange(2 * fine) + 0.5) * 24 / fine
    by_day = np.zeros((len(days), 2 * fine))
    weekday = days[:, 4].astype(int)
    weekend = generator.lognormal(0, 0.25)
    for hour, width, *heights in bumps:
        heights = (
            np.array(heights) * generator.lognormal(0, 0.25) * generator.lognormal(0, 0.12, 3) * [1, weekend, weekend]
        )
        height = days[:, :3] @ heights
        if hour >= 19:
            # Evenings follow whether tomorrow is free, and grow through the week.
            height = height + days[:, 0] * days[:, 3] * max(
                heights[1] - heights[0], 0.2 * heights[0]
            ) * generator.uniform(0.6, 1.1)
            height = height * (1 + days[:, 0] * (np.minimum(weekday, 3) - 1.5) * generator.uniform(0, 0.12))
        height = height * generator.lognormal(0, 0.04, 7)[weekday]
        centre = hour + shift + generator.normal(0, 0.25) + (1 - days[:, :1]) * generator.uniform(0, 0.6)
        distance = (hours - centre) / (width * stretch * generator.lognormal(0, 0.15))
        by_day += height[:, None] * (0.85 * np.exp(-(distance**2) / 2) + 0.15 * np.exp(-(distance**2) / 6))
    rate = (by_day[1:, :fine] + by_day[:-1, fine:]).reshape(-1, fine // per_day).mean(1)
    rate = rate / rate.mean() + night * generator.lognormal(0, 0.5)
    return rate / rate.mean()


def _wander(generator: np.random.Generator, count: int, hours: np.ndarray, size: float) -> np.ndarray:
    """Ups and downs of a log rate, at time scales from under an hour to weeks."""
    total = np.zeros((count, len(hours)), np.float32)
    shares = np.sqrt(generator.dirichlet([2, 2, 2, 1.5]))
    for share, span in zip(shares, (0.8, 4, 20, 200), strict=True):
        position = hours / (span * generator.lognormal(0, 0.4)) + generator.random()
        knot = position.astype(int)
        knots = generator.standard_normal((count, knot[-1] + 2), np.float32)
        knots *= np.exp(0.35 * generator.standard_normal(knots.shape, np.float32))
        onward = (position - knot).astype(np.float32)
        total += np.float32(size * share) * (knots[:, knot] * (1 - onward) + knots[:, knot + 1] * onward)
    return total


def _weather(generator: np.random.Generator, hours: np.ndarray, size: float) -> np.ndarray:
    """Spells of a few hours that move the whole city, mostly downwards."""
    total = np.zeros(len(hours), np.float32)
    direction = generator.choice([-1, -1, -1, 0.6])
    for _ in range(generator.poisson(hours[-1] / 24 * generator.uniform(0, 0.25))):
        distance = (hours - generator.uniform(0, hours[-1])) / log_uniform(generator, 0.7, 9)
        total += direction * min(generator.exponential(2 * size), 1.5) * np.exp(-np.minimum(distance**4, 30))
    return total


def _quirks(generator: np.random.Generator, areas: int, features: int, per_day: int, days: int) -> np.ndarray:
    """What an area repeats each day or week that no smooth shape has, such as a timetable's pulses."""
    size = log_uniform(generator, 0.02, 0.25 if per_day > 48 else 0.15) * generator.lognormal(
        0, 0.5, (areas, features, 1, 1)
    )
    daily = generator.normal(0, 1, (areas, features, 1, per_day))
    weekly = generator.normal(0, generator.uniform(0.1, 0.6), (areas, features, 7, per_day))
    weekly += generator.normal(0, 0.4, (areas, 1, 7, 1))
    return np.exp(size * (daily + weekly)).astype(np.float32)[:, :, np.arange(days) % 7].reshape(areas, features, -1)


def _add_events(generator: np.random.Generator, rates: np.ndarray, hours: np.ndarray, size: float) -> None:
    """Crowds at a few venues: one feature swells first, and the other some hours later."""
    venues = generator.integers(len(rates), size=max(1, len(rates) // 8))
    for _ in range(generator.poisson(hours[-1] / 24 * len(venues) * generator.uniform(0, 0.2))):
        peak = 24 * generator.integers(hours[-1] // 24 + 1) + generator.uniform(11, 21)
        width, height = log_uniform(generator, 0.4, 4), generator.exponential(0.3 + 6 * size)
        area = generator.choice(venues)
        for feature in range(rates.shape[1]):
            distance = (hours - peak - 2.5 * feature) / width
            rates[area, feature] += (
                height * np.exp(-np.minimum(distance**2, 60) / 2) * min(1, width * 2 / (hours[1] - hours[0]))
            )


def log_uniform(generator: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(generator.uniform(np.log(low), np.log(high))))
