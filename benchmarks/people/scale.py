"""Time and peak memory of the main job as the city grows. The inputs are simulated, and tiled to size.

python -m benchmarks.people.scale FOLDER CASE [OPTION ...]

CASE is demo-1, demo-10, demo-100, yjmob or boston. Its input is made in FOLDER, and kept. Options go to the command.
"""

import subprocess
import sys
from pathlib import Path

from benchmarks.measuring import CITYCAST, measured

TILE_PEOPLE = 2000
# The file, its people and days, and the command's options.
CASES = {
    "demo-1": ("demo-1.parquet", 2000, 35, []),
    "demo-10": ("demo-10.parquet", 20_000, 35, []),
    "demo-100": ("demo-100.parquet", 200_000, 35, []),
    "yjmob": ("yjmob.csv.gz", 100_000, 75, ["--cell-m", "500", "--slot-minutes", "30"]),
    "boston": ("boston.parquet", 50_000, 39, ["--slot-minutes", "30"]),
}
YJMOB_ROWS_A_DAY = 14.8


def tiles(case):
    """Copies of one city, each with its own people, and moved so that together they cover about 100 km."""
    import polars as pl

    from citycast import simulate

    _, people, days, _ = CASES[case]
    city = simulate.city(people=TILE_PEOPLE, days=days)
    one = city.stays.select("person", "start", "end", "lat", "lon") if case == "boston" else city.pings
    one = as_yjmob(one) if case == "yjmob" else one
    for tile in range(people // TILE_PEOPLE):
        east, north = tile % 10, tile // 10
        if case == "yjmob":
            yield one.with_columns(
                pl.col("uid") + tile * TILE_PEOPLE, pl.col("x") + east * 13, pl.col("y") + north * 27
            )
        else:
            moved = (pl.col("lon") + east * 0.083, pl.col("lat") + north * 0.061)
            yield one.with_columns(pl.format(f"{tile}-{{}}", "person").alias("person"), *moved)


def as_yjmob(pings):
    """At most one row in a half-hour, and as many in a day as the real set has."""
    import numpy as np
    import polars as pl

    half_hours = (pl.col("time") - pl.col("time").min().dt.truncate("1d")).dt.total_minutes() // 30
    north, east = ((pl.col(axis) - pl.col(axis).median()) * 111_000 / 500 for axis in ("lat", "lon"))
    east = east * pl.col("lat").median().radians().cos()
    rows = pings.select(
        uid=pl.col("person").rank("dense").cast(pl.Int64) - 1,
        d=half_hours // 48,
        t=half_hours % 48,
        x=(east + 40).cast(pl.Int64).clip(1, 80),
        y=(north + 40).cast(pl.Int64).clip(1, 80),
    ).unique(["uid", "d", "t"], maintain_order=True)
    wanted = YJMOB_ROWS_A_DAY * TILE_PEOPLE * rows["d"].n_unique()
    return rows.filter(np.random.default_rng(0).random(len(rows)) < wanted / len(rows))


def write_input(case, path):
    from pyarrow.parquet import ParquetWriter

    draft, parquet, rows = path.with_name("draft"), None, 0
    with draft.open("wb") as file:
        for tile in tiles(case):
            if case == "yjmob":
                tile.write_csv(
                    file, include_header=not rows, compression="gzip", compression_level=1, check_extension=False
                )
            else:
                parquet = parquet or ParquetWriter(file, tile.to_arrow().schema)
                parquet.write_table(tile.to_arrow())
            rows += len(tile)
        if parquet:
            parquet.close()
    draft.rename(path)
    print(f"Wrote {rows:,} rows to {path}")


def main(folder, case, *options):
    name, _, _, usual = CASES[case]
    path = Path(folder, name)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        # In a process of its own, since a child's peak memory starts from its parent's.
        code = (
            "import sys, pathlib, benchmarks.people.scale as s; s.write_input(sys.argv[1], pathlib.Path(sys.argv[2]))"
        )
        subprocess.run([sys.executable, "-c", code, case, path], check=True)
    print(case, measured([CITYCAST, "people", "forecast", path, *usual, *options, "-o", Path(folder, f"{case}-out")]))


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[2] not in CASES:
        sys.exit(__doc__)
    main(*sys.argv[1:])
