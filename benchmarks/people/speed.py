"""The speed of stays beside fastmob (`pip install fastmob`), and of `routine` and the main job as the city grows.

python -m benchmarks.people.speed stays PINGS.parquet     # uid, time, lat, lon; repeated five times
python -m benchmarks.people.speed routine PEOPLE
python -m benchmarks.people.speed job PEOPLE
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from benchmarks.measuring import CITYCAST, gib, measured
from citycast import people, simulate


def seconds(work, runs=1):
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def stays(path):
    from fastmob.preprocessing import stay_locations

    one = pl.read_parquet(path).filter(pl.col("lat").abs() <= 90)
    pings = pl.concat(one.with_columns(pl.col("uid").cast(pl.Int64) * 5 + copy) for copy in range(5)).rechunk()
    theirs = pings.rename({"lon": "lng", "time": "datetime"})
    peer = seconds(lambda: stay_locations(theirs, minutes_for_a_stop=20, spatial_radius_km=0.2), 5)
    ours = seconds(lambda: people.stays(pings, radius_m=200, min_minutes=20), 5)
    print(f"{len(pings) / ours / 1e6:.0f} M pings/s, fastmob {len(pings) / peer / 1e6:.0f}: {peer / ours:.1f} times")


def routine(count):
    timelines = people.timelines(simulate.city(people=int(count)).pings)
    model = people.fit(timelines, max_minutes=0)
    forecast = people.forecast(timelines, model=model)
    print(f"fit {seconds(lambda: people.fit(timelines)):.1f} s")
    print(f"best guess for a week {seconds(lambda: people.forecast(timelines, model=model).best_cells):.2f} s")
    print(f"one sampled week {seconds(lambda: forecast.sample_cells(0), 3):.3f} s")
    print(f"peak {gib(resource.getrusage(resource.RUSAGE_SELF)):.2f} GiB")


def job(count):
    """The whole command, from a Parquet file of simulated pings to a forecast of one day, beside one group-by."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "records.parquet")
        # In a process of its own, since a child's peak memory starts from its parent's.
        code = f"from citycast.simulate import city; city(people={int(count)}).pings.write_parquet({str(path)!r})"
        subprocess.run([sys.executable, "-c", code], check=True)
        ours = measured([CITYCAST, "-q", "people", "forecast", path, "--days", "1", "-o", Path(folder, "out")])
        cell, slot = (pl.col("lat", "lon") * 100).floor(), pl.col("time").dt.hour()
        visits = pl.scan_parquet(path).group_by("person", cell, slot).len()
        peer = seconds(
            lambda: visits.group_by("person", "time").agg(pl.col("lat", "lon").get(pl.col("len").arg_max())).collect()
        )
    print(f"{ours}; the commonest cell by one Polars group-by {peer:.1f} s")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    {"stays": stays, "routine": routine, "job": job}[sys.argv[1]](sys.argv[2])
