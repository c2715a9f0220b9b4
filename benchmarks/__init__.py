"""Measurements beside peers. Run each from the repository root as `python -m benchmarks.PART.NAME`."""
