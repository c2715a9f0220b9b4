"""The main job: from a file of phone records to everyone's next days."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from citycast import people
from citycast.messages import log
from citycast.people.backtest import backtest, held_out_days
from citycast.people.forecasting import DAYS_AHEAD, is_unfitted, past_of, require_days
from citycast.people.models import CATALOGUE, DEFAULT
from citycast.report.text import people_backtest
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
) -> str:
    """Write the folder `out`, and return what to tell the user. `reading` holds the options of `people.timelines`."""
    require_days(days)
    chosen = CATALOGUE.resolve(model)
    with replacing_files(out, stale=[YJMOB_FILE]) as draft:
        timelines = people.timelines(records, **reading)
        past = past_of(timelines, start)
        held = held_out_days(past)
        if is_unfitted(model):
            log.info("Fitting %s on %s", model, past)
            # One fit serves both the backtest and the forecast, which still reads the held-out days as history.
            people.fit(past.before(past.days - held), model=chosen, max_minutes=max_minutes)
        else:
            timelines.summary.warn("If the saved model was fitted on these last days, the backtest flatters it.")
            log.warning("%s", timelines.summary.warnings[-1])
        scores = backtest(past, chosen, model, days)
        forecast = people.forecast(timelines, days=days, model=chosen, start=start)

        (draft / "private").mkdir(mode=0o700)
        write_table(forecast.best(), draft / "private/forecast.parquet", private=True)
        if timelines.hidden is not None:
            write_table(forecast.to_yjmob(), draft / YJMOB_FILE, private=True)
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
            "backtest": scores.to_dicts(),
        }
        write_json(run, draft / "run.json")
    return (
        f"{people_backtest(scores, held)}\n"
        f"Forecast {len(forecast.past.people):,} people for {days} {'day' if days == 1 else 'days'} "
        f"from {forecast.start:%Y-%m-%d}: {out / 'private/forecast.parquet'}"
    )
