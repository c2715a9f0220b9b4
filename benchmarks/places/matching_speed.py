"""Processor time and peak memory of `places.match` and `describe`, on simulated cities laid side by side.

python -m benchmarks.places.matching_speed 1000000
"""

import argparse
import logging
import resource
import time

import polars as pl

from citycast import simulate
from citycast.messages import log
from citycast.places.describing import describe
from citycast.places.matching import match
from citycast.places.matching.scores import match_scores

CITIES_IN_A_ROW = 30


def country(size):
    """At least `size` rows in each table. Every city spells its names with its own letters, to keep words rare."""
    maps, listings, rows, listed = [], [], 0, 0
    while listed < size:
        number = len(maps)
        city = simulate.city(people=1, days=1, seed=number)
        letters = {old: chr(ord("a") + number // 26**place % 26) + old for place, old in enumerate("ld")}
        moved = [pl.col("lat") - 0.2 * (number // CITIES_IN_A_ROW), pl.col("lon") + 0.3 * (number % CITIES_IN_A_ROW)]
        moved.append(pl.col("name", "address").str.replace_many(letters | {k.upper(): v for k, v in letters.items()}))
        maps.append(city.places.with_columns(moved))
        listings.append(city.listings.with_columns(*moved, pl.col("place") + rows))
        rows, listed = rows + len(city.places), listed + len(city.listings)
    return pl.concat(maps), pl.concat(listings)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int)
    parser.add_argument("--max-encoded", type=int, default=2000)
    arguments = parser.parse_args()
    log.setLevel(logging.ERROR)
    left, right = country(arguments.size)
    describe(left[:100]), match(left[:100], left[:100], max_encoded=0)
    jobs = {
        "describe": (len(left), lambda: describe(left, zones="500m")),
        "match": (len(left) + len(right), lambda: match(left, right.drop("place"), max_encoded=arguments.max_encoded)),
    }
    for name, (rows, job) in jobs.items():
        began = time.process_time()
        found = job()
        seconds, peak = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{name}: {rows:,} places, {seconds:.1f} s, {rows / seconds:,.0f} a second, peak {peak:.2f} GiB")
    print(
        f"{len(left):,} against {len(right):,}:",
        match_scores(found, right.with_row_index("right").rename({"place": "left"})),
    )


if __name__ == "__main__":
    main()
