"""Places and texts a second, once the models are loaded.

python -m benchmarks.places.speed places PLACES
python -m benchmarks.places.speed texts TEXTS [GAZETTEER]    # beside the stock BERT tagger, which only finds
python -m benchmarks.places.speed gazetteer ROWS             # a simulated GeoNames dump
"""

import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from citycast import places
from citycast.places.geoparsing.corpus import read_texts
from citycast.places.geoparsing.gazetteers import open_gazetteer
from citycast.places.geoparsing.geonames import DUMP_COLUMNS
from citycast.places.reading.places import read_places


def timed(label, count, job):
    began, worked = time.perf_counter(), time.process_time()
    job()
    seconds, worked = time.perf_counter() - began, time.process_time() - worked
    print(f"{label}: {seconds:.2f} s, {count / seconds:,.1f} a second; {count / worked:,.1f} a processor second")
    return seconds


def of_places(source):
    table = read_places(source).rows
    places.classify(
        table.drop_nulls("type").with_columns(type=pl.when(pl.int_range(pl.len()) > 9).then("type")).head(60)
    )
    timed("embed", len(table), lambda: places.embed(table))
    timed("embed, names alone", len(table), lambda: places.embed(table, neighbours=0))
    timed("classify, no labels", len(table), lambda: places.classify(table.drop("type")))
    timed("classify, own labels", len(table), lambda: places.classify(table))


def of_texts(source, gazetteer=None):
    from transformers import pipeline

    texts = read_texts(Path(source)).texts[:60]
    tagger = pipeline("ner", "dslim/bert-base-NER", aggregation_strategy="first", stride=64, device="cpu")
    places.geoparse("Snow fell in Springfield.", gazetteer)
    ours = timed("geoparse", len(texts), lambda: places.geoparse(texts, gazetteer))
    print(f"{timed('stock tagger', len(texts), lambda: tagger(texts)) / ours:.1f} times the stock tagger's speed")


def of_gazetteer(rows):
    rows, generator = int(rows), np.random.default_rng(0)
    names = "Place " + pl.Series(generator.integers(rows // 2, size=rows)).cast(pl.String)
    columns = dict.fromkeys(DUMP_COLUMNS.split()) | {
        "geonameid": np.arange(1, rows + 1),
        "name": names,
        "ascii_name": names,
        "alternate_names": (names + " Öst,Old " + names).set(pl.Series(generator.random(rows) < 0.3), None),
        "lat": generator.uniform(-50, 70, rows).round(5),
        "lon": generator.uniform(-180, 180, rows).round(5),
        "feature_class": "P",
        "feature_code": "PPL",
        "country": generator.integers(250, size=rows),
        "admin1": generator.integers(20, size=rows),
        "population": generator.lognormal(3, 3, rows).astype(int),
    }
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CITYCAST_CACHE"], dump = folder, Path(folder, "allCountries.txt")
        pl.DataFrame(columns).write_csv(dump, separator="\t", include_header=False, quote_style="never")
        del columns, names
        timed("index", rows, lambda: open_gazetteer(dump))
        timed("open and look up", 1, lambda: open_gazetteer(dump).candidates(["Place 7"]))
        size = sum(file.stat().st_size for file in Path(folder).rglob("*.arrow"))
    print(f"Index {size / 2**30:.2f} GiB; peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB")


if __name__ == "__main__":
    {"places": of_places, "texts": of_texts, "gazetteer": of_gazetteer}[sys.argv[1]](*sys.argv[2:])
