"""The main job: from a file of phone records to everyone's next days, and a folder that is safe to send."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, time
from importlib.metadata import version
from pathlib import Path
from typing import Any

from citycast import people
from citycast.cluster import Scheduler, workers_at
from citycast.errors import require_between
from citycast.jobs.people_groups import SPARE_DAYS_PER_DAY, YJMOB_FILE, forecast_groups
from citycast.jobs.people_outputs import OPTIONAL_FILES, Choices, write_aggregates
from citycast.jobs.people_share import outdated_files
from citycast.jobs.people_warnings import collected_warnings
from citycast.messages import counted, log
from citycast.people.analysis.panel import MAX_SAMPLES
from citycast.people.analysis.periods import periods_of
from citycast.people.analysis.population import read_population
from citycast.people.analysis.privacy import MIN_PEOPLE
from citycast.people.analysis.zoning import Zoning
from citycast.people.forecasting import DAYS_AHEAD, ModelChoice, is_unfitted, past_of, require_days
from citycast.people.models import CATALOGUE, DEFAULT
from citycast.people.scoring.backtest import backtest, held_out_days
from citycast.people.slots.building import Sizes, grouped_timelines
from citycast.report.parts import percent
from citycast.report.text import people_backtest
from citycast.space.zones import ZoneChoice
from citycast.tables.drafts import replacing_files, spill_folder
from citycast.tables.output import write_json
from citycast.tables.scope import sparing
from citycast.tables.sources import Source

FILES = (
    *(f"private/{name}" for name in ("forecast.parquet", "od.parquet", "presence.parquet")),
    *(f"share/{name}" for name in ("od.parquet", "od.csv", "presence.parquet", "presence.csv", "report.html")),
    *(f"{part}/{name}" for part in ("private", "share") for name in ("zones.geojson", "README.txt")),
    *("run.json", YJMOB_FILE, *OPTIONAL_FILES),
)
"""Named beforehand, so that a clash with one of the user's files shows before the work."""


def forecast_people(
    records: Source,
    out: str | Path,
    reading: Mapping[str, Any] | None = None,
    *,
    days: int = DAYS_AHEAD,
    start: str | None = None,
    model: ModelChoice = DEFAULT,
    max_minutes: float | None = None,
    zones: ZoneChoice = None,
    zone_columns: Mapping[str, str] | None = None,
    scheduler: Scheduler = None,
    sizes: Sizes | None = None,
    **aggregates: Any,
) -> str:
    """Write the folder `out`, and return what to tell the user.

    `reading` holds the options of `people.timelines`, and `aggregates` the rest of `Choices`. People go through in
    groups of `sizes`, here or on the Dask cluster of `scheduler`. The model is fitted and tested here, on a sample.
    """
    require_days(days)
    chosen, out = CATALOGUE.resolve(model), Path(out)
    # A folder's path is no business of those who get the report.
    name = getattr(chosen, "name", type(chosen).__name__)
    label = str(model) if isinstance(model, str | Path) else name
    sizes = sizes or Sizes(spare_days=SPARE_DAYS_PER_DAY * days)
    with (
        sparing(records, zones, aggregates.get("population")),
        replacing_files(out, stale=[*FILES, *outdated_files(out, aggregates.get("min_people", MIN_PEOPLE))]) as draft,
        spill_folder(out) as spill,
        workers_at(scheduler, spill) as workers,
    ):
        groups = grouped_timelines(records, workers, sizes, **(reading or {}))
        timelines = groups.sample
        with collected_warnings(timelines.summary):
            past = past_of(timelines, start)
            choices = _checked(Choices(**aggregates), past, zones, zone_columns)
            held = held_out_days(past)
            if is_unfitted(model):
                of_all = f", a sample of the {groups.people:,}" if len(past.people) < groups.people else ""
                log.info("Fitting %s on %s%s", label, past, of_all)
                # One fit serves both the backtest and the forecast, which still reads the held-out days as history.
                people.fit(past.before(past.days - held), model=chosen, max_minutes=max_minutes)
            else:
                log.warning("If the saved model was fitted on these last days, the backtest flatters it.")
            scores = backtest(past, chosen, label, days)
            last_day = timelines.date_of(min(past.days, timelines.days) - 1)
            observed_slots = groups.volume[: past.days].sum() / (groups.people * past.days * past.slots)

            (draft / "private").mkdir(mode=0o700)
            crowd, observed = forecast_groups(groups, past, start is not None, chosen, days, choices, draft)
            written = write_aggregates(crowd, observed, choices, name, scores, held, draft)
        begins, forecast = datetime.combine(crowd.first_day, time()), len(crowd.counted)
        settings = {"days": days, "start": begins, "model": label, "country": past.country}
        run = {
            "citycast": version("citycast"),
            "settings": {**settings, "cell_m": past.grid.cell_m, "slot_minutes": past.slot_minutes},
            "data": {
                "first_day": past.first_day,
                "last_day": last_day,
                "people": forecast,
                "observed_share": float(observed_slots),
                **timelines.summary.as_dict(),
            },
            "aggregates": written,
            "backtest": scores.to_dicts(),
        }
        write_json(run, draft / "run.json")
    return (
        f"{people_backtest(scores, held)}\n"
        f"Forecast {counted(forecast, 'person', 'people')} for {counted(days, 'day')} "
        f"from {begins:%Y-%m-%d}. Complete, and for you alone: {out / 'private'}\n"
        f"Safe to send, with {percent(written['withheld_share']['trips'])} of the trips between "
        f"{written['shared_zones']} (period {written['period']}) withheld: {out / 'share'}\n"
        f"Open {out / 'share/report.html'}"
    )


def _checked(choices: Choices, past: people.Timelines, zones: ZoneChoice, columns: Mapping[str, str] | None) -> Choices:
    """With its files read, so that a mistake in them shows before any time goes into fitting."""
    require_between("min_people", choices.min_people, MIN_PEOPLE, 10**9)
    require_between("samples", 1 if choices.samples is None else choices.samples, 1, MAX_SAMPLES)
    periods_of(choices.period or "day", 1, past.slots)
    found = Zoning(past, zones, columns).zones
    return replace(
        choices, zones=None if zones is None else found, population=read_population(choices.population, found)
    )
