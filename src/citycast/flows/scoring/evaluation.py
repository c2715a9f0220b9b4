"""Backtests from rolling origins."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np
import polars as pl

from citycast.arrays import Array, read_only
from citycast.errors import InputError, require_between
from citycast.flows.counts import Counts
from citycast.flows.forecasting import HORIZON, ModelChoice, Origin, Reading, Sets, read_sets, require_minutes
from citycast.flows.models import CATALOGUE, DEFAULT
from citycast.flows.models.protocol import Model
from citycast.flows.reading.sources import read
from citycast.flows.scoring.metrics import ErrorSums
from citycast.learning.choice import Options
from citycast.messages import progress
from citycast.tables.durations import Duration
from citycast.tables.keywords import require_known
from citycast.tables.sources import Source
from citycast.tables.values import parse_ids

ORIGINS = 16
TEST_SHARE = 0.3
PROTOCOLS = ("zero-shot", "supervised")
SCHEMA = pl.Schema(
    {
        "model": pl.String,
        "feature": pl.String,
        "steps_ahead": pl.Int64,
        "metric": pl.String,
        "value": pl.Float64,
        "n": pl.Int64,
    }
)


def evaluate(
    counts: Source | Counts,
    models: Sequence[ModelChoice] | Mapping[str, ModelChoice] = (DEFAULT,),
    *,
    options: Options | None = None,
    horizon: int | Duration = HORIZON,
    history: int | Duration | None = None,
    origins: int = ORIGINS,
    test_share: float = TEST_SHARE,
    protocol: str = "zero-shot",
    held_out: float | Sequence[str] | None = None,
    train: Sets | None = None,
    max_minutes: float | None = None,
    **reading: Unpack[Reading],
) -> pl.DataFrame:
    """`model`, `feature`, `steps_ahead`, `metric`, `value`, `n`, for the models and then the simple rules.

    A null `feature` or `steps_ahead` stands for all of them. The `origins` are spread over the last `test_share` of
    the steps, and a model sees `history` before each (all of it by default).

    `zero-shot` fits nothing on the scored areas: models are taken as they are, or fitted on the other cities of
    `train`, or on the areas that are not `held_out` (ids, or a share). `supervised` fits on the scored areas. No fit
    sees the test period of `counts`, and a model that is passed in is not changed.

    `options` are the model's own settings; with several models, give each one's under its label. The other keywords
    are those of `read`.
    """
    require_known(reading, Reading, evaluate, "flows.evaluate")
    if protocol not in PROTOCOLS:
        raise InputError(f"protocol is {protocol!r}; give {' or '.join(PROTOCOLS)}.")
    if protocol == "supervised" and (held_out is not None or train is not None):
        raise InputError("held_out and train belong to the zero-shot protocol; leave them out, or give that protocol.")
    require_between("origins", origins, 1, 100_000)
    require_between("test_share", test_share, 0.001, 0.99)
    require_minutes(max_minutes)
    choices = CATALOGUE.labelled(models, options)
    found = read(counts, **reading)
    steps = found.clock.horizon(horizon)
    reach = None if history is None else found.clock.steps_in(history, "history")
    starts = rolling_origins(found, steps, origins, test_share)
    if not len(starts):
        raise InputError(f"{found} are too few to test {steps} steps ahead; give more history or a shorter horizon.")

    scored = np.ones(len(found.areas), bool) if held_out is None else _held_out(found, held_out)
    before = found.between(0, int(starts[0]))
    sets = [before] if protocol == "supervised" else [] if held_out is None else [before.of_areas(~scored)]
    sets += [] if train is None else read_sets(train, {"step": reading.get("step")})
    chosen = {label: copy.deepcopy(choice.model) if sets else choice.model for label, choice in choices.items()}
    for label, choice in choices.items():
        if sets:
            chosen[label].fit(sets, steps, max_minutes)
        elif choice.needs_fitting:
            raise InputError(f"{label} has to be fitted; give protocol 'supervised', or held_out or train.")
    return backtest(found.of_areas(scored), chosen, starts, steps, reach)


def rolling_origins(counts: Counts, horizon: int, most: int, test_share: float = TEST_SHARE) -> Array:
    """Steps in the test period at which the data is running, spread over its days and times of day."""
    first = max(round(counts.steps * (1 - test_share)), 1)
    if counts.steps >= 2 * horizon:
        first = min(first, counts.steps - horizon)
    sample = counts.values[:: len(counts.values) // 1000 + 1, :, first - 1 :]
    is_running = np.asarray(~np.isnan(sample).all((0, 1)))
    usable = first + np.flatnonzero(is_running[1:] & is_running[:-1])
    usable = usable[usable + horizon <= counts.steps]
    if len(usable) <= most:
        return usable
    # Even spacing could land on one time of day again and again; multiples of the golden ratio cannot.
    edges = np.arange(most + 1) * len(usable) // most
    return np.asarray(usable[edges[:-1] + (np.arange(most) * (5**0.5 - 1) / 2 % 1 * np.diff(edges)).astype(int)])


def backtest(
    counts: Counts, models: Mapping[str, Model], origins: Array, horizon: int, history: int | None = None
) -> pl.DataFrame:
    """Every model is scored on what `forecast` would have given at each origin, and so on the same counts."""
    tallies = {label: ErrorSums(len(counts.features), horizon) for label in models}
    for origin in progress(origins.tolist(), "Backtesting"):
        past = counts.between(0 if history is None else origin - history, origin)
        live = past.live_series()
        if not (has_rows := np.asarray(live.any(1))).any():
            continue
        truth = np.where(live[..., None], counts.values[:, :, origin : origin + horizon], np.float32("nan"))[has_rows]
        past = past.of_areas(has_rows)
        # A model that fills gaps in place would change the truth for the others.
        moment = Origin(replace(past, values=read_only(past.values)), horizon)
        for label, model in models.items():
            tallies[label].add(moment.predict(model), truth)
    rows = [
        (label, None if feature is None else counts.features[feature], *rest)
        for label, tally in tallies.items()
        for feature, *rest in tally.scores()
    ]
    return pl.DataFrame(rows, SCHEMA, orient="row").fill_nan(None)


def _held_out(counts: Counts, held_out: float | Sequence[str]) -> Array:
    ids = counts.areas["area"]
    if isinstance(held_out, int | float):
        require_between("held_out", held_out, 0, 1)
        mask = np.random.default_rng(0).permutation(len(ids)) < round(held_out * len(ids))
    else:
        named = parse_ids(pl.Series([held_out] if isinstance(held_out, str) else list(held_out)))
        if len(unknown := named.filter(~named.is_in(ids.implode()))):
            raise InputError(f"held_out names {unknown[0]!r}, which is no area; ids look like {ids[0]!r}.")
        mask = ids.is_in(named.implode()).to_numpy()
    if mask.all() or not mask.any():
        raise InputError(f"held_out takes {mask.sum()} of {len(ids)} areas; leave some to fit on and some to score.")
    return mask
