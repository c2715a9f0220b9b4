"""The main job: from a file of phone records to everyone's next days, and a folder that is safe to send."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from citycast import people
from citycast.errors import require_between
from citycast.jobs.people_outputs import OPTIONAL_FILES, Choices, write_aggregates
from citycast.jobs.people_warnings import collected_warnings
from citycast.messages import counted, log
from citycast.people.backtest import backtest, held_out_days
from citycast.people.census import read_population
from citycast.people.forecasting import DAYS_AHEAD, is_unfitted, past_of, require_days
from citycast.people.models import CATALOGUE, DEFAULT
from citycast.people.panel import MAX_SAMPLES
from citycast.people.periods import periods_of
from citycast.people.privacy import MIN_PEOPLE
from citycast.people.zoning import Zoning
from citycast.report.parts import percent
from citycast.report.text import people_backtest
from citycast.space.zones import ZoneChoice
from citycast.tables.output import replacing_files, write_json, write_table
from citycast.tables.sources import Source

YJMOB_FILE = "private/forecast_yjmob.csv"


def forecast_people(
    records: Source,
    out: Path,
    reading: Mapping[str, Any],
    *,
    days: int = DAYS_AHEAD,
    start: str | None = None,
    model: str = DEFAULT,
    max_minutes: float | None = None,
    zones: ZoneChoice = None,
    zone_columns: Mapping[str, str] | None = None,
    **aggregates: Any,
) -> str:
    """Write the folder `out`, and return what to tell the user.

    `reading` holds the options of `people.timelines`, and `aggregates` the rest of `Choices`.
    """
    require_days(days)
    chosen = CATALOGUE.resolve(model)
    with replacing_files(out, stale=[YJMOB_FILE, *OPTIONAL_FILES]) as draft:
        timelines = people.timelines(records, **reading)
        with collected_warnings(timelines.summary):
            past = past_of(timelines, start)
            choices = _checked(Choices(**aggregates), past, zones, zone_columns)
            held = held_out_days(past)
            if is_unfitted(model):
                log.info("Fitting %s on %s", model, past)
                # One fit serves both the backtest and the forecast, which still reads the held-out days as history.
                people.fit(past.before(past.days - held), model=chosen, max_minutes=max_minutes)
            else:
                log.warning("If the saved model was fitted on these last days, the backtest flatters it.")
            scores = backtest(past, chosen, model, days)
            forecast = people.forecast(timelines, days=days, model=chosen, start=start)

            (draft / "private").mkdir(mode=0o700)
            write_table(forecast.best(), draft / "private/forecast.parquet", private=True)
            if timelines.hidden is not None:
                write_table(forecast.to_yjmob(), draft / YJMOB_FILE, private=True)
            # A folder's path is no business of those who get the report.
            written = write_aggregates(
                forecast, choices, getattr(chosen, "name", type(chosen).__name__), scores, held, draft
            )
        settings = {"days": days, "start": forecast.start, "model": model, "country": past.country}
        run = {
            "citycast": version("citycast"),
            "settings": {**settings, "cell_m": past.grid.cell_m, "slot_minutes": past.slot_minutes},
            "data": {
                "first_day": past.first_day,
                "last_day": timelines.date_of(min(past.days, timelines.days) - 1),
                "people": len(forecast.past.people),
                "observed_share": float(past.observed.mean()),
                **timelines.summary.as_dict(),
            },
            "aggregates": written,
            "backtest": scores.to_dicts(),
        }
        write_json(run, draft / "run.json")
    return (
        f"{people_backtest(scores, held)}\n"
        f"Forecast {counted(len(forecast.past.people), 'person', 'people')} for {counted(days, 'day')} "
        f"from {forecast.start:%Y-%m-%d}. Complete, and for you alone: {out / 'private'}\n"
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
