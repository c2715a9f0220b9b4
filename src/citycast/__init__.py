"""Forecast a city's next day or week. The parts are imported by name: `from citycast import flows, people`."""

from citycast import kernel_cache
from citycast.errors import InputError

__all__ = ["InputError"]

kernel_cache.ensure_folder()
