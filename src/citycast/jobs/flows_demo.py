"""An area forecast of the simulated city, whose trips and districts are kept as examples of the input."""

from pathlib import Path

from citycast import simulate
from citycast.jobs.flows_forecast import FlowsRun, forecast_flows
from citycast.messages import log
from citycast.tables.output import write_table


def demo_flows(out: Path, **city_options: int) -> FlowsRun:
    trips, districts = out / "simulated_trips.csv", out / "simulated_districts.csv"
    log.info("Simulating a city into %s", trips)
    city = simulate.city(**city_options)  # type: ignore[arg-type]
    write_table(city.trips, trips)
    write_table(city.districts, districts)
    return forecast_flows(trips, out, zones=districts, horizon="24h", banner="This city is simulated.")
