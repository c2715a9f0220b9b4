"""A small gazetteer in GeoNames' columns. Positions and sizes are rounded, and the ids are its own."""

import re

import polars as pl

COLUMNS = ("geonameid", "name", "lat", "lon", "feature_code", "country", "admin1", "admin2", "population")
ROWS = [
    (1, "France", 46, 2, "PCLI", "FR", None, None, 67_000_000),
    (2, "United States", 39, -98, "PCLI", "US", None, None, 330_000_000),
    (3, "Texas", 31, -99, "ADM1", "US", "TX", None, 29_000_000),
    (4, "Ohio", 40, -83, "ADM1", "US", "OH", None, 11_000_000),
    (5, "Paris", 48.85, 2.35, "PPLC", "FR", "11", "75", 2_100_000),
    (6, "Paris", 33.66, -95.56, "PPLA2", "US", "TX", "277", 25_000),
    (7, "Lamar County", None, None, "ADM2", "US", "TX", "277", 50_000),
    (8, "Blossom", 33.66, -95.39, "PPL", "US", "TX", "277", 1500),
    (9, "Dallas", 32.78, -96.8, "PPLA2", "US", "TX", "113", 1_300_000),
    (10, "Saint Paul", 44.94, -93.09, "PPLA", "US", "MN", "123", 300_000),
    (11, "São Paulo", -23.55, -46.64, "PPLA", "BR", "27", None, 12_000_000),
    (12, "Springfield", 39.92, -83.81, "PPLA2", "US", "OH", "023", 59_000),
    (13, "Springfield", 37.22, -93.3, "PPLA2", "US", "MO", "077", 170_000),
    (14, "Dayton", 39.76, -84.19, "PPLA2", "US", "OH", "113", 137_000),
    (15, "Xenia", 39.68, -83.93, "PPLA2", "US", "OH", "057", 26_000),
    (16, "West Virginia", 38.5, -80.5, "ADM1", "US", "WV", None, 1_800_000),
]


def gazetteer():
    table = pl.DataFrame(ROWS, COLUMNS, orient="row")
    is_town = pl.col("feature_code").str.starts_with("PPL")
    return table.with_columns(
        feature_class=pl.when(is_town).then(pl.lit("P")).otherwise(pl.lit("A")),
        alternate_names=pl.when(geonameid=5).then(["Parigi", "Париж"]),
    )


def marked(*texts):
    """Texts with names in [brackets] -> the plain texts, and their spans."""
    spans = [
        (doc, found.start() - 2 * number, found.end() - 2 * number - 2)
        for doc, text in enumerate(texts)
        for number, found in enumerate(re.finditer(r"\[.*?\]", text))
    ]
    return [re.sub(r"[\[\]]", "", text) for text in texts], pl.DataFrame(spans, ["doc", "start", "end"], orient="row")
