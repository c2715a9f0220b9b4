"""Forecast a city's next day or week. The parts are imported by name: `from citycast import flows, people`."""

from importlib import import_module
from typing import TYPE_CHECKING

from citycast import kernel_cache
from citycast.errors import InputError

__all__ = ["InputError", "forecast_flows", "forecast_people", "zones_from"]

kernel_cache.ensure_folder()

if TYPE_CHECKING:
    from citycast.jobs.flows_forecast import forecast_flows
    from citycast.jobs.people_forecast import forecast_people
    from citycast.space.zones import zones_from
else:
    # Each is imported on first use, so that `import citycast` and `citycast --help` stay instant.
    _HOMES = {
        "forecast_flows": "jobs.flows_forecast",
        "forecast_people": "jobs.people_forecast",
        "zones_from": "space.zones",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
