"""From a table of places to a `Gazetteer`, and to and from its folder."""

from pathlib import Path

import polars as pl
import pyarrow as pa

from citycast.errors import InputError
from citycast.messages import progress
from citycast.places.geoparsing.gazetteer import CELLS_A_DEGREE, CELLS_A_ROW, LEVELS, Gazetteer, Kind
from citycast.places.geoparsing.spellings import GENERIC_ENDS, Match, keys_of
from citycast.tables.output import replacing_files

SCHEMA: dict[str, pl.DataType | type[pl.DataType]] = {
    "geonameid": pl.Int64,
    "name": pl.String,
    "alternate_names": pl.List(pl.String),
    "demonyms": pl.List(pl.String),
    "lat": pl.Float64,
    "lon": pl.Float64,
    "feature_class": pl.String,
    "feature_code": pl.String,
    "country": pl.String,
    "admin1": pl.String,
    "admin2": pl.String,
    "population": pl.Int64,
}
ENTRIES_AT_A_TIME = 500_000
FILES = ("entries.arrow", "keys.arrow")
_KINDS = {
    "CONT": Kind.CONTINENT,
    **dict.fromkeys(("PCL", "PCLI", "PCLD", "PCLF", "PCLS", "PCLIX", "TERR"), Kind.COUNTRY),
    "ADM1": Kind.ADMIN1,
    "ADM2": Kind.ADMIN2,
    "PPLC": Kind.CAPITAL,
    "PPLA": Kind.ADMIN1_SEAT,
    "PPLA2": Kind.ADMIN2_SEAT,
    **dict.fromkeys(("PPLX", "PPLQ", "PPLH", "PPLW"), Kind.MINOR),
}
_KINDS_OF_LEVELS = (Kind.COUNTRY, Kind.ADMIN1, Kind.ADMIN2)
# Seas and ranges have no population, yet are meant more often than the hamlets named after them.
_FAMOUS_CODES, _FAMOUS_POPULATION = ["OCN", "SEA", "GULF", "DSRT", "MTS"], 1_000_000


def in_schema(places: pl.DataFrame) -> pl.DataFrame:
    return places.select(
        (pl.col(n) if n in places.columns else pl.lit(None)).cast(t).alias(n) for n, t in SCHEMA.items()
    )


def index(places: pl.DataFrame, *, is_own: bool = False) -> Gazetteer:
    """`places` has `geonameid`, `name`, and any other columns of `SCHEMA`."""
    places = in_schema(places)
    if places.is_empty():
        raise InputError("The gazetteer has no named places; give a table with names and coordinates.")
    otherwise = pl.when(pl.col("feature_class") == "P").then(int(Kind.TOWN)).otherwise(int(Kind.MINOR))
    kind = pl.col("feature_code").replace_strict(list(_KINDS), list(map(int, _KINDS.values())), default=otherwise)
    floor = pl.when(pl.col("feature_code").is_in(_FAMOUS_CODES)).then(_FAMOUS_POPULATION).otherwise(0)
    entries = places.select(
        "geonameid",
        "name",
        pl.col("lat", "lon").fill_nan(None),
        *(_region_number(depth).alias(level) for depth, level in enumerate(LEVELS, 1)),
        country_code="country",
        kind=kind.cast(pl.UInt8),
        population=pl.max_horizontal("population", floor).cast(pl.Float32),
        given=pl.int_range(pl.len(), dtype=pl.UInt32),
    )
    entries = _anchored(entries)
    cell = ((pl.col("y") + 90) * CELLS_A_DEGREE).floor() * CELLS_A_ROW + ((pl.col("x") + 180) * CELLS_A_DEGREE).floor()
    entries = entries.with_columns(cell=cell.cast(pl.Int32).fill_null(-1)).sort("cell", "geonameid")
    entries = entries.with_row_index("row")
    for level, own_kind in zip(LEVELS, _KINDS_OF_LEVELS, strict=True):
        regions = entries.filter(pl.col(level) > 0, kind=own_kind).sort("population").unique(level, keep="last")
        found = pl.col(level).replace_strict(regions[level], regions["row"].cast(pl.Int32), default=-1)
        entries = entries.with_columns(found.cast(pl.Int32).alias(f"{level}_row"))
    places = places.select("name", "alternate_names", "demonyms", row=entries["given"].arg_sort())
    parts = progress(range(0, len(places), ENTRIES_AT_A_TIME), "Indexing names")
    keys = pl.concat(_keys(places.slice(first, ENTRIES_AT_A_TIME), is_own) for first in parts).sort("key")
    entries = entries.drop("row", "given").with_columns(pl.col("lat", "lon", "y", "x").fill_null(float("nan")))
    return Gazetteer(_whole(entries), _whole(keys), is_own)


def write(gazetteer: Gazetteer, folder: Path) -> None:
    with replacing_files(folder) as draft:
        for table, name in zip((gazetteer.entries, gazetteer.keys), FILES, strict=True):
            with pa.ipc.new_file(str(draft / name), table.schema) as file:
                file.write_table(table)


def mapped(folder: Path) -> Gazetteer:
    entries, keys = (pa.ipc.open_file(pa.memory_map(str(folder / name))).read_all() for name in FILES)
    return Gazetteer(entries, keys, is_own=False)


def _region_number(depth: int) -> pl.Expr:
    """Codes repeat from country to country, so a region is told by its own and those above it."""
    path = pl.concat_str([pl.col(level).replace("", None) for level in LEVELS[:depth]], separator=".")
    return pl.when(path.is_not_null()).then(path.hash(0)).otherwise(0)


def _anchored(entries: pl.DataFrame) -> pl.DataFrame:
    """A region without a position gets the centre of its towns. `y` and `x` fall back on the region around it."""
    lat, lon, weight = pl.col("lat").radians(), pl.col("lon").radians(), pl.col("population").sqrt() + 1
    centre = {
        "centre_y": ((lat * weight).sum() / weight.sum()).degrees(),
        "centre_x": pl.arctan2((lon.sin() * weight).sum(), (lon.cos() * weight).sum()).degrees(),
    }
    towns = entries.filter(pl.col("kind") > Kind.ADMIN2).drop_nulls(["lat", "lon"]).drop("name")
    entries = entries.with_columns(y="lat", x="lon")
    for level, own_kind in list(zip(LEVELS, _KINDS_OF_LEVELS, strict=True))[::-1]:
        centres = towns.filter(pl.col(level) > 0).group_by(level).agg(**centre)
        is_itself = pl.col("kind") == own_kind
        entries = entries.join(centres, on=level, how="left", maintain_order="left").with_columns(
            lat=pl.coalesce("lat", pl.when(is_itself).then(pl.col("centre_y").round(5))),
            lon=pl.coalesce("lon", pl.when(is_itself).then(pl.col("centre_x").round(5))),
            y=pl.coalesce("y", pl.col("centre_y").round(5)),
            x=pl.coalesce("x", pl.col("centre_x").round(5)),
        )
        entries = entries.drop(*centre)
    return entries


def _keys(places: pl.DataFrame, is_own: bool) -> pl.DataFrame:
    bare = places.select("row", pl.col("name").str.replace_all(GENERIC_ENDS, ""))
    spellings = {
        Match.OWN: places.select("row", "name"),
        Match.DEMONYM: places.select("row", name="demonyms").explode("name"),
        Match.ALTERNATE: places.select("row", name="alternate_names").explode("name"),
        Match.BARE: bare.filter((bare["name"] != places["name"]) & (not is_own)),
    }
    keys = pl.concat(
        names.filter(pl.col("name").str.contains(r"\w")).select(
            key=keys_of(pl.col("name")), row="row", match=pl.lit(int(match), pl.UInt8)
        )
        for match, names in spellings.items()
    )
    return keys.group_by("key", "row").agg(pl.col("match").min())


def _whole(table: pl.DataFrame) -> pa.Table:
    """One chunk a column, so that NumPy can read it in place."""
    return table.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
