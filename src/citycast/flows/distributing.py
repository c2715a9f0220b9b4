"""A model's prediction on a Dask cluster, in as many parts as leave it unchanged."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np

from citycast.arrays import Array
from citycast.cluster import Scheduler, workers_at
from citycast.flows.counts import Counts
from citycast.flows.models.protocol import Job, MayHaveIndependentAreas, Model, Prediction, SplitsIntoJobs

PARTS_PER_THREAD = 2
VALUES_PER_PART = 50_000_000


def predict_on(scheduler: Scheduler, model: Model, past: Counts, horizon: int) -> Any:
    """What `model.predict` gives."""
    with workers_at(scheduler) as workers:
        most = max(PARTS_PER_THREAD * workers.threads, past.values.size // VALUES_PER_PART)
        split = model.jobs if isinstance(model, SplitsIntoJobs) else partial(_by_areas, model)
        masks, jobs = zip(*split(past, horizon, most), strict=True)
        found = list(workers.map(partial(_run, model), [(job,) for job in jobs], "Forecasting"))
    if len(found) == 1 or not isinstance(found[0], Prediction):
        return found[0]
    order = np.argsort(np.concatenate([np.flatnonzero(mask) for mask in masks]))
    given = [name for name, values in vars(found[0]).items() if values is not None]
    return Prediction(**{name: np.concatenate([getattr(part, name) for part in found])[order] for name in given})


def _by_areas(model: Model, past: Counts, horizon: int, most: int) -> Iterator[tuple[Array, Job]]:
    can_split = isinstance(model, MayHaveIndependentAreas) and model.areas_are_independent
    parts = min(most, len(past.areas)) if can_split else 1
    for part in range(parts):
        mask = np.arange(len(past.areas)) % parts == part
        some = replace(past.of_areas(mask), city_is_whole=past.is_whole)
        yield mask, methodcaller("predict", some, horizon)


def _run(model: Model, job: Job) -> Prediction:
    return job(model)
