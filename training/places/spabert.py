"""Train the adapters and the typing head of `spabert`, the default model of places.

    python -m training.places.spabert POIS -o trial --leave-out washington_dc
    python -m training.places.spabert POIS -o src/citycast/places/encoder/weights/spabert \\
        --start-from trial --steps 160 --even

POIS has a Parquet file for each region: name, lat, lon and, where known, OpenStreetMap's `tag`. Settings are chosen on
the region that the first command leaves out. The head learns the tags, which teach more than the nine classes do.
"""

import argparse
import logging
from pathlib import Path

import polars as pl

from citycast.learning.loop import Plan
from citycast.places.classification import spabert
from citycast.places.encoder.model import Model, load
from citycast.places.reading.classes import CLASS_OF_TAG
from citycast.places.reading.places import read_places

BACKBONE = "intfloat/e5-small-v2"
FEWEST_NAMES_A_TAG = 25
ROWS_OF_A_CITY = 7000
OTHER = "other"


def labelled_regions(folder: Path) -> tuple[dict[str, pl.DataFrame], dict[str, str | None]]:
    """Each region with its labels as `type`, and each label's class. A rare tag goes by its class."""
    rows = pl.concat(
        [pl.read_parquet(path).with_columns(region=pl.lit(path.stem)) for path in sorted(folder.glob("*.parquet"))],
        how="diagonal",
    ).with_columns(group=pl.col("tag").replace_strict(CLASS_OF_TAG, default=None))
    is_common = pl.col("name").n_unique().over("tag") >= FEWEST_NAMES_A_TAG
    label = pl.when(is_common).then("tag").otherwise(pl.col("group").fill_null(OTHER))
    rows = rows.with_columns(type=pl.when(pl.col("tag").is_not_null()).then(label))
    regions = {name: part.select("name", "lat", "lon", "type") for (name,), part in rows.group_by("region")}
    return dict(sorted(regions.items())), dict(rows.drop_nulls("type").select("type", "group").rows())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pois", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--backbone", default=BACKBONE)
    parser.add_argument("--leave-out", nargs="*", default=[], metavar="REGION")
    parser.add_argument("--start-from", type=Path, metavar="FOLDER", help="a model to go on tuning")
    parser.add_argument("--pretraining-steps", type=int, default=150)
    parser.add_argument("--steps", type=int, default=900)
    parser.add_argument("--even", action="store_true", help="use no more of a large region than of a city")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    tables, classes = labelled_regions(options.pois)
    if options.even:
        kept = pl.when(pl.int_range(pl.len()).shuffle(0) < ROWS_OF_A_CITY).then("type")
        tables = {name: table.with_columns(type=kept) for name, table in tables.items()}
    regions = [read_places(table) for name, table in tables.items() if name not in options.leave_out]
    if options.start_from:
        model = load(options.start_from)
    else:
        plan = Plan(max_steps=options.pretraining_steps, learning_rate=5e-4, validate_every=75)
        model = spabert.pretrain(Model.untrained(options.backbone), regions, plan)
    plan = Plan(
        max_steps=options.steps,
        learning_rate=7e-4 if options.start_from else 1.5e-3,
        validate_every=150,
        seed=int(options.start_from is not None),
        checkpoint=options.output.with_suffix(".checkpoint"),
    )
    spabert.tune_types(model, regions, plan, classes=classes).save(options.output)


if __name__ == "__main__":
    main()
