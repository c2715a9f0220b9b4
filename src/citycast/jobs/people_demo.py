"""The main job on a simulated city, whose records are kept as an example of the input."""

from pathlib import Path

from citycast import simulate
from citycast.jobs.people_forecast import forecast_people
from citycast.messages import log
from citycast.tables.output import write_table


def demo_people(out: Path, **city_options: int) -> str:
    records = out / "simulated_records.csv"
    log.info("Simulating a city into %s", records)
    write_table(simulate.city(**city_options).pings, records)  # type: ignore[arg-type]
    return forecast_people(records, out, {})
