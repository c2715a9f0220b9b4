"""The speed of `flows.forecast` beside Chronos-2, and its time and memory as the city grows, on simulated counts.

python -m benchmarks.flows.speed peer             # 154 series, 28 days of hours, 12 steps ahead
python -m benchmarks.flows.speed library SERIES   # a day ahead, from a Parquet file
python -m benchmarks.flows.speed command SERIES   # the same with its backtest and report
python -m benchmarks.flows.speed count PEOPLE     # five weeks of their trips, from a CSV file
"""

import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measuring import CITYCAST, measured
from benchmarks.people.speed import seconds
from citycast import flows

HOURS = pl.datetime_range(datetime(2024, 9, 2), datetime(2024, 9, 29, 23), "1h", eager=True).alias("time")
AREAS_A_PART = 2000


def simulated(first, areas, features):
    generator = np.random.default_rng(first)
    rates = generator.lognormal(2, 1.5, (areas, 1)) * (1.1 - np.cos(np.arange(len(HOURS)) * np.pi / 12))
    rows = pl.DataFrame({"area": [f"a{first + area}" for area in range(areas)]}).join(HOURS.to_frame(), how="cross")
    return rows.with_columns(pl.Series(name, generator.poisson(rates).ravel()) for name in features)


def peer():
    from benchmarks.flows.accuracy import Chronos2

    table, chronos = simulated(0, 77, ("inflow", "outflow")), Chronos2()
    counts = flows.read(table)
    theirs = seconds(lambda: chronos.predict(counts, 12))
    ours = seconds(lambda: flows.forecast(table, 12), 9)
    print(f"{ours * 1e3:.0f} ms, Chronos-2 {theirs:.1f} s: {theirs / ours:.0f} times")


def write_counts(series, path):
    import pyarrow.parquet as pq

    with pq.ParquetWriter(path, simulated(0, 1, ["trips"]).to_arrow().schema) as writer:
        for first in range(0, series, AREAS_A_PART):
            writer.write_table(simulated(first, min(AREAS_A_PART, series - first), ["trips"]).to_arrow())


def main(job, size=0):
    with tempfile.TemporaryDirectory() as folder:
        counts, trips = Path(folder, "counts.parquet"), Path(folder, "trips.csv")
        if job == "peer":
            peer()
        elif job == "count":
            # A child's peak starts from its parent's size, so the large simulation runs elsewhere.
            write = f"from citycast.simulate import city; city(people={size}).trips.write_csv({str(trips)!r})"
            subprocess.run([sys.executable, "-c", write], check=True)
            print(measured([CITYCAST, "flows", "count", trips, "--zones", "500m", "-o", counts]))
        else:
            write_counts(size, counts)
            library = "import sys; from citycast import flows; flows.forecast(sys.argv[1], '24h')"
            command = [CITYCAST, "-q", "flows", "forecast", counts, "--horizon", "24h", "-o", Path(folder, "out")]
            print(measured({"library": [sys.executable, "-c", library, counts], "command": command}[job]))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
