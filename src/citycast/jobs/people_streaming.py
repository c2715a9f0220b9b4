"""Records of any size as the subject of an analysis. People go through in groups, as in the main job."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Unpack

from citycast.cluster import Scheduler, workers_at
from citycast.learning.choice import Chosen, Options
from citycast.messages import log
from citycast.people.analysis.panel import Panel
from citycast.people.analysis.subjects import forecast_panel, observed_panel, sizes_for
from citycast.people.forecasting import ModelChoice, Origin, fit, require_days
from citycast.people.models import CATALOGUE, DEFAULT
from citycast.people.models.protocol import Model
from citycast.people.slots.building import Groups, Sizes, TimelineOptions, grouped_timelines
from citycast.people.slots.timelines import Timelines
from citycast.tables.drafts import spill_folder
from citycast.tables.sources import Source


@contextmanager
def streamed_panel(
    records: Source,
    out: Path,
    *,
    forecast_days: int | None = None,
    start: date | str | None = None,
    model: ModelChoice = DEFAULT,
    options: Options | None = None,
    max_minutes: float | None = None,
    samples: int | None = None,
    scheduler: Scheduler = None,
    sizes: Sizes | None = None,
    **reading: Unpack[TimelineOptions],
) -> Iterator[Panel]:
    """The observed days, or so many `forecast_days`. Until the block ends, groups wait on the disk of `out`."""
    if forecast_days is not None:
        require_days(forecast_days)
        chosen = CATALOGUE.choose(model, options)
    # A folder that is already there, so that a refusal leaves no new one behind.
    beside = next(folder for folder in (out, *out.parents) if folder.is_dir())
    with spill_folder(beside) as spill, workers_at(scheduler, spill) as workers:
        groups = grouped_timelines(records, workers, sizes or sizes_for(forecast_days or 0), **reading)
        if forecast_days is None:
            panel = observed_panel(groups)
        else:
            origin = Origin.of(groups.sample, start, groups.volume > 0)
            past = groups.sample.before(origin.day)
            if not chosen.is_made:
                fit_on_sample(chosen, groups, past, max_minutes)
            panel = forecast_panel(groups, origin, past, chosen.model, forecast_days, samples)
            if origin.is_chosen:
                # As in `people.forecast`, those first seen later lend their spots to nobody.
                panel = replace(panel, timelines=past.take(past.seen_before(past.days)))
        del groups
        yield panel


def fit_on_sample(
    chosen: Chosen[Model], groups: Groups, past: Timelines, max_minutes: float | None, held_out_days: int = 0
) -> None:
    of_all = f", a sample of the {groups.people:,}" if len(past.people) < groups.people else ""
    log.info("Fitting %s on %s%s", chosen.label, past, of_all)
    fit(past.before(past.days - held_out_days), chosen.model, max_minutes=max_minutes)
