"""Hide observed slots in the first 70% of the days, and see which rule for filling gaps recovers them.

python -m benchmarks.people.gap_filling RECORDS
"""

from dataclasses import replace

import numpy as np

from benchmarks.people.sets import read_timelines, records_parser
from citycast.people.models.habit import Habit
from citycast.people.scoring.evaluation import FITTED_SHARE
from citycast.people.slots.gaps import GapRule, filled
from citycast.report.text import aligned


def carried_forward(timelines):
    cells = np.where(timelines.observed, timelines.cells, -1).reshape(len(timelines.people), -1)
    latest = np.maximum.accumulate(np.where(cells >= 0, np.arange(cells.shape[1]), 0), axis=1)
    return np.take_along_axis(cells, latest, 1).reshape(timelines.cells.shape)


def carried_within_the_day(timelines):
    first = np.take_along_axis(timelines.cells, timelines.observed.argmax(2)[..., None], 2)
    return np.where(timelines.observed.cumsum(2) > 0, carried_forward(timelines), first)


def by_habit(timelines):
    timelines = timelines.before(-(-timelines.days // 7) * 7)
    week = np.full((len(timelines.people), 7, timelines.slots), -1)
    known = timelines.observed.any((1, 2))
    week[known] = Habit().predict(timelines.take(known), 7).best()[0]
    return np.tile(week, (1, timelines.days // 7, 1))


def ours(**settings):
    return lambda timelines: filled(timelines.cells, timelines.observed, timelines.grid, GapRule(**settings))


RULES = {
    "carry forward": carried_forward,
    "carry within the day": carried_within_the_day,
    "habit": by_habit,
    "ours": ours(),
    **{f"ours, night at {n}:00": ours(night_hour=n) for n in (2, 3, 4) if n != GapRule.night_hour},
    **{f"ours, night of {n} h": ours(shortest_night_hours=n) for n in (2, 4, 6) if n != GapRule.shortest_night_hours},
    **{f"ours, bridge {n} h": ours(bridged_hours=n) for n in (4, 8, 12, 16) if n != GapRule.bridged_hours},
}


def hidden_slots(timelines, generator):
    """Single slots at random, and whole nights of phones that fall silent from the evening until the morning."""
    people, days, slots = timelines.cells.shape
    hour = np.arange(slots) * 24 / slots
    is_silent = generator.random((people, days + 1, 1)) < 0.3
    evening, morning = generator.uniform(19, 24, is_silent.shape), generator.uniform(5, 10, is_silent.shape)
    nights = (is_silent & (hour >= evening))[:, 1:] | (is_silent & (hour < morning))[:, :-1]
    return {"slots": generator.random(timelines.cells.shape) < 0.2, "nights": nights}


def main():
    timelines = read_timelines(records_parser(__doc__).parse_args())
    timelines = timelines.before(int(timelines.covered_days * FITTED_SHARE))
    rows = {name: [name] for name in RULES}
    for hidden in hidden_slots(timelines, np.random.default_rng(0)).values():
        thinned = replace(timelines, observed=timelines.observed & ~hidden).refilled()
        scored = timelines.observed & hidden & thinned.observed.any(2, keepdims=True)
        for name, rule in RULES.items():
            rows[name].append(f"{(rule(thinned)[:, : timelines.days] == timelines.cells)[scored].mean():.3f}")
    print(aligned([["rule", "hidden slots", "hidden nights"], *rows.values()]))


if __name__ == "__main__":
    main()
