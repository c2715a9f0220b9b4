"""The main job: from a file of phone records to everyone's next days, and a folder that is safe to send."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Unpack

from citycast.cluster import Scheduler, workers_at
from citycast.errors import require_between
from citycast.jobs.people_files import MAIN_FILES, PRIVATE, SHARE, MainFile, outdated_files
from citycast.jobs.people_guesses import best_guess_files
from citycast.jobs.people_outputs import Choices, write_aggregates
from citycast.jobs.people_streaming import fit_on_sample
from citycast.jobs.people_warnings import collected_warnings
from citycast.jobs.results import Run, files_in, warnings_in
from citycast.learning.choice import Options
from citycast.messages import counted, log
from citycast.people.analysis.periods import periods_of
from citycast.people.analysis.population import Population, read_population, with_choices
from citycast.people.analysis.population_parts import RowChoice
from citycast.people.analysis.rounding import MIN_PEOPLE
from citycast.people.analysis.subjects import announced_panel, forecast_panel, sizes_for
from citycast.people.analysis.trip_rates import require_trips_per_day
from citycast.people.analysis.zoning import Zoning
from citycast.people.forecasting import DAYS_AHEAD, ModelChoice, Origin, require_days, require_samples
from citycast.people.models import CATALOGUE, DEFAULT
from citycast.people.scoring.backtest import backtest, held_out_days
from citycast.people.slots.building import Sizes, TimelineOptions, grouped_timelines
from citycast.report.parts import percent
from citycast.space.zones import ZoneChoice
from citycast.tables.drafts import replacing_files, spill_folder
from citycast.tables.keywords import require_known
from citycast.tables.output import write_json
from citycast.tables.scope import sparing
from citycast.tables.sources import Source


@dataclass(frozen=True, repr=False)
class PeopleRun(Run):
    """What `forecast_people` wrote. `report` is the page in `share/`, and `scores` are like `people.evaluate`'s."""

    verdict: str
    """The backtest in plain words."""
    people: int
    """How many were forecast."""
    start: datetime
    days: int
    shared_zones: str
    """The zones of the tables in `share/`, in words."""
    period: str
    """Of the flows."""
    withheld_share: float
    """Of the trips, those that are not in `share/`. It is exact, and so not to be passed on."""

    def __str__(self) -> str:
        return (
            f"{self.verdict}\n"
            f"Forecast {counted(self.people, 'person', 'people')} for {counted(self.days, 'day')} "
            f"from {self.start:%Y-%m-%d}. Complete, and for you alone: {self.folder / PRIVATE}\n"
            f"Safe to send, with {percent(self.withheld_share)} of the trips between "
            f"{self.shared_zones} (period {self.period}) withheld: {self.folder / SHARE}\n"
            f"Open {self.report}"
        )


def forecast_people(
    records: Source,
    out: str | Path,
    reading: TimelineOptions | None = None,
    *,
    days: int = DAYS_AHEAD,
    start: date | str | None = None,
    model: ModelChoice = DEFAULT,
    options: Options | None = None,
    max_minutes: float | None = None,
    zones: ZoneChoice = None,
    zone_columns: Mapping[str, str] | None = None,
    period: str | None = None,
    population: Population = None,
    population_columns: Mapping[str, str] | None = None,
    population_rows: RowChoice | None = None,
    trips_per_day: float | None = None,
    samples: int | None = None,
    min_people: int = MIN_PEOPLE,
    scheduler: Scheduler = None,
    sizes: Sizes | None = None,
    **more_reading: Unpack[TimelineOptions],
) -> PeopleRun:
    """Forecast everyone's next `days`, test the model on the last ones, and write both into the folder `out`.

    This is `citycast people forecast`. `private/` gets each person's forecast and the complete flows and presence.
    `share/` gets a report and the figures that rest on `min_people` people or more. Without `zones` or a `period`, it
    takes the finest at which most trips can be shared.

    The options of `people.timelines`, such as `cell_m`, are given as keywords or in the mapping `reading`. `start`,
    `model` and `options` are as for `people.forecast`, and `population`, `trips_per_day` and `samples` as for
    `people.od`. People go through in groups of `sizes`, here or on the Dask cluster of `scheduler`. The model is
    fitted and tested here, on as many of them as fit in memory.
    """
    reading = {**(reading or {}), **more_reading}
    require_known(reading, TimelineOptions, forecast_people, "forecast_people")
    require_days(days)
    require_samples(samples)
    require_trips_per_day(trips_per_day)
    require_between("min_people", min_people, MIN_PEOPLE, 10**9)
    chosen, out = CATALOGUE.choose(model, options), Path(out)
    label = chosen.name if isinstance(model, type) else chosen.label
    with (
        sparing(records, zones, population),
        replacing_files(out, stale=[*MAIN_FILES, *outdated_files(out, min_people)]) as draft,
        spill_folder(out) as spill,
        workers_at(scheduler, spill) as workers,
    ):
        groups = grouped_timelines(records, workers, sizes or sizes_for(days), **reading)
        timelines = groups.sample
        with collected_warnings(timelines.summary):
            origin = Origin.of(timelines, start, groups.volume > 0)
            past = timelines.before(origin.day)

            # A mistake in these shows before any time goes into fitting.
            population = with_choices(population, population_columns, population_rows)
            periods_of(period or "day", 1, past.slots)
            found = Zoning(past, zones, zone_columns).zones
            choices = Choices(
                None if zones is None else found, period, read_population(population, found), min_people, trips_per_day
            )

            held = held_out_days(past)
            if chosen.is_made:
                log.warning("If the saved model was fitted on these last days, the backtest flatters it.")
            else:
                # One fit serves both the backtest and the forecast, which still reads the held-out days as history.
                fit_on_sample(chosen, groups, past, max_minutes, held)

            (draft / PRIVATE).mkdir(mode=0o700)
            with best_guess_files(groups, draft) as files:
                panel = forecast_panel(groups, origin, past, chosen.model, days, samples, files)
            tested = partial(backtest, past, chosen.model, label, days, samples=panel.futures, people=groups.people)
            written = write_aggregates(announced_panel(panel), choices, chosen.name, tested, draft)
        begins, people = datetime.combine(panel.first_day, time()), len(panel.counted)
        settings = {"days": days, "start": begins, "model": label, **({"options": options} if options else {})}
        settings |= {"country": past.country, "cell_m": past.grid.cell_m, "slot_minutes": past.slot_minutes}
        data = {
            "first_day": past.first_day,
            "last_day": timelines.date_of(min(past.days, timelines.days) - 1),
            "people": people,
            "observed_share": float(groups.volume[: past.days].sum() / (groups.people * past.days * past.slots)),
            **timelines.summary.as_dict(),
        }
        run = {"citycast": version("citycast"), "settings": settings, "data": data, "aggregates": written.facts}
        write_json({**run, "verdict": written.verdict, "backtest": written.scores.to_dicts()}, draft / MainFile.RECORD)
        paths = files_in(draft, out)
    return PeopleRun(
        out,
        report=paths[MainFile.SHARED_REPORT],
        files=paths,
        scores=written.scores,
        warnings=warnings_in(timelines.summary),
        verdict=written.verdict,
        people=people,
        start=begins,
        days=days,
        shared_zones=written.facts["shared_zones"],
        period=written.facts["period"],
        withheld_share=written.facts["withheld_share"]["trips"],
    )
