"""A seeded, simulated city as plain tables, for the demo, tests and benchmarks."""

from citycast.simulate.days import City, city

__all__ = ["City", "city"]
