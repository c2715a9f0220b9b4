"""`citycast places match` and `describe`, and `citycast demo places`."""

from pathlib import Path
from typing import Annotated

import typer

from citycast.cli import options as o

PLACES_HELP = "A table, GeoJSON, GeoPackage, Shapefile or .osm.pbf of places."
Encoder = Annotated[str | None, typer.Option(help="The encoder: a saved folder or a backbone.", show_default="spabert")]
SideColumns = Annotated[list[str] | None, typer.Option(metavar="OURS=YOURS", help="Of that table alone.")]


def match(
    left: Annotated[str, typer.Argument(help=PLACES_HELP)],
    right: Annotated[str, typer.Argument(help="Another source's places.")],
    out: o.OutLayer,
    method: Annotated[str | None, typer.Option(help="ranker or cosine.", show_default="ranker")] = None,
    top_k: Annotated[int | None, typer.Option(help="List this many candidates for each left row, to review.")] = None,
    min_score: Annotated[float | None, typer.Option(help="The least probability.", show_default="0.5")] = None,
    max_distance_m: Annotated[float | None, typer.Option(help="The widest gap.", show_default="2000")] = None,
    by_layout: Annotated[bool, typer.Option("--by-layout", help="The two tables' x and y differ in scale.")] = False,
    max_encoded: Annotated[
        int | None, typer.Option(help="The most pairs that the encoder reads; 0 for none.", show_default="2000")
    ] = None,
    model: Encoder = None,
    column: o.Columns = None,
    left_column: SideColumns = None,
    right_column: SideColumns = None,
) -> None:
    """Find the same places in two sources, and write each pair with the columns of both."""
    from citycast.jobs.places_match import match_places
    from citycast.messages import counted

    both = o.pairs("--column", column) or {}
    columns = [
        both | (o.pairs(f"--{s}-column", own) or {}) for s, own in (("left", left_column), ("right", right_column))
    ]
    limits = o.given(top_k=top_k, min_score=min_score, max_distance_m=max_distance_m, max_encoded=max_encoded)
    found = match_places(
        [left, right], out, columns, by_layout=by_layout, **limits, **o.given(method=method, model=model)
    )
    sides = " and ".join(
        f"{found.pairs[side].n_unique():,} of the {rows:,} {side}" for side, rows in found.rows.items()
    )
    print(f"Wrote {counted(len(found.pairs), 'pair' if top_k is None else 'candidate')} to {out}: {sides} rows")


def describe(
    table: Annotated[list[str], typer.Argument(help=PLACES_HELP)],
    out: o.OutLayer,
    zones: Annotated[
        str | None, typer.Option(help="A file of polygons, h3:8, or squares such as 500m.", show_default="1km")
    ] = None,
    column: o.Columns = None,
    zone_column: Annotated[list[str] | None, typer.Option(metavar="OURS=YOURS", help="As in area=GEOID.")] = None,
) -> None:
    """Count each zone's places by type, and say so in a sentence, for --areas and --places."""
    from citycast.messages import counted
    from citycast.places import describing
    from citycast.tables.output import check_table_path, write_table

    check_table_path(out)
    columns = o.given(columns=o.pairs("--column", column), zone_columns=o.pairs("--zone-column", zone_column))
    areas = describing.describe(table[0] if len(table) == 1 else table, **o.given(zones=zones), **columns)
    write_table(areas, out)
    print(f"Wrote {counted(len(areas), 'area')} to {out}")


def demo(out: o.OutFolder = Path("out/demo-places"), seed: int = 0, model: Encoder = None) -> None:
    """Classify, match and describe the places of a simulated city."""
    from citycast.jobs.places_demo import demo_places
    from citycast.report.parts import percent

    found = demo_places(out, seed, model)
    filled, scores = len(found.is_right), found.pair_scores
    busiest = found.areas.row(found.areas["places"].arg_max(), named=True)
    print(
        f"This city is simulated, and its names are easier than real ones.\n"
        f"Filled in {filled:,} missing types, {percent(int(found.is_right.sum()) / filled)} of them rightly: "
        f"{out / 'classified.csv'}\n"
        f"Matched {len(found.pairs):,} listings to the map, with precision {scores['precision']:.2f} and recall "
        f"{scores['recall']:.2f}: {out / 'matches.csv'}\n"
        f"Described {len(found.areas)} districts: {out / 'areas.csv'}\n"
        f"{busiest['name']}: {busiest['description']}"
    )
