"""The main job on a simulated city, whose records and districts are kept as examples of the input."""

from pathlib import Path

from citycast import simulate
from citycast.jobs.people_forecast import PeopleRun, forecast_people
from citycast.messages import log
from citycast.tables.output import write_table


def demo_people(out: Path, **city_options: int) -> PeopleRun:
    records, districts = out / "simulated_records.csv", out / "simulated_districts.csv"
    log.info("Simulating a city into %s", records)
    city = simulate.city(**city_options)  # type: ignore[arg-type]
    write_table(city.pings, records)
    write_table(city.districts, districts)
    return forecast_people(records, out, zones=districts, population=districts)
