"""`citycast places ...`"""

from pathlib import Path
from typing import Annotated

import typer

from citycast.cli import options as o
from citycast.cli import places_match

app = typer.Typer(help="What places are, and where the names in a text lie.", no_args_is_help=True)

Places = Annotated[str, typer.Argument(help=places_match.PLACES_HELP)]
Model = Annotated[str | None, typer.Option(help="spabert, geolm, a saved folder, or a backbone to use untrained.")]
Gazetteer = Annotated[
    Path | None, typer.Option(help="A GeoNames dump, or any table of names and coordinates.", show_default="built in")
]
Method = Annotated[str | None, typer.Option(help="ranker, or the published cosine alone.", show_default="ranker")]
Neighbours = Annotated[int | None, typer.Option(help="How many the encoder reads beside each name.")]
_MENTIONS = "doc or doc_id, start, end"


@app.command()
def classify(
    table: Places,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out",
            "-o",
            help=f"The table to write: {o.LAYER_FORMATS}.",
            show_default="TABLE's name, with .classified.csv",
        ),
    ] = None,
    model: Model = None,
    neighbours: Neighbours = None,
    column: o.Columns = None,
) -> None:
    """Fill in the missing types: the table's own categories if some rows have one, or else nine general classes."""
    from citycast import places
    from citycast.jobs.places_positions import positions_of
    from citycast.messages import counted
    from citycast.places.reading.places import read_places
    from citycast.tables.output import check_table_path, write_table

    out = out or Path(f"{Path(table).name.split('.')[0]}.classified.csv")
    check_table_path(out)
    given = read_places(table, columns=o.pairs("--column", column))
    found = places.classify(given, **o.given(model=model, neighbours=neighbours))
    write_table(found, out, positions=positions_of(given))
    print(f"Wrote {counted(len(found), 'place')} to {out}, {found['probability'].count():,} of them with a new type")


@app.command()
def embed(
    table: Places, out: o.OutLayer, model: Model = None, neighbours: Neighbours = None, column: o.Columns = None
) -> None:
    """Give each place a vector, from its name and its surroundings."""
    from citycast import places
    from citycast.jobs.places_positions import positions_of
    from citycast.messages import counted
    from citycast.places.reading.places import read_places
    from citycast.tables.output import check_table_path, write_table

    check_table_path(out)
    given = read_places(table, columns=o.pairs("--column", column))
    found = places.embed(given, **o.given(model=model, neighbours=neighbours))
    write_table(found, out, positions=positions_of(given))
    print(f"Wrote {counted(len(found), 'place')} to {out}")


app.command()(places_match.match)
app.command()(places_match.describe)


@app.command()
def geoparse(
    texts: Annotated[list[Path], typer.Argument(help="Text files, a folder of them, or a table with a column text.")],
    out: Annotated[Path, typer.Option("--out", "-o", help=f"An .html report with maps, or {o.LAYER_FORMATS}.")],
    gazetteer: Gazetteer = None,
    near: Annotated[str | None, typer.Option(help="Favour this region: a place's name, or LAT,LON.")] = None,
    spans: Annotated[Path | None, typer.Option(help=f"Link these names alone: a table of {_MENTIONS}.")] = None,
    method: Annotated[
        str | None, typer.Option(help="ranker, or geolm: its cosine alone.", show_default="ranker")
    ] = None,
    top_k: Annotated[int | None, typer.Option(help="List this many candidates of each name, to review.")] = None,
    zones: Annotated[str | None, typer.Option(help="Say which lies in which: polygons, h3:8, or 500m.")] = None,
    model: Model = None,
    column: o.Columns = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Find the place names in texts, and link each to a gazetteer."""
    from citycast.jobs.places_geoparse import geoparse_texts
    from citycast.messages import counted

    options = o.given(near=near, method=method, top_k=top_k, model=model, scheduler=scheduler)
    found = geoparse_texts(texts, out, o.pairs("--column", column), gazetteer, spans, zones, **options)
    print(f"Found {counted(found.names, 'name')} in {counted(found.texts, 'text')}, and linked {found.linked:,}: {out}")


@app.command()
def fit(
    table: Annotated[Path, typer.Argument(help="Places; or, with --mentions, texts.")],
    out: o.OutFolder,
    mentions: Annotated[Path | None, typer.Option(help=f"Every name in the texts: {_MENTIONS}, geonameid.")] = None,
    gazetteer: Gazetteer = None,
    model: Annotated[str | None, typer.Option(help="The model to go on from.", show_default="the shipped one")] = None,
    backbone: Annotated[str | None, typer.Option(help="Start from this BERT-family model instead.")] = None,
    max_minutes: Annotated[float | None, typer.Option(help="A limit on training.", show_default="10")] = None,
    max_steps: Annotated[int | None, typer.Option(help="Of each stage.", show_default="1000")] = None,
    seed: int | None = None,
    column: o.Columns = None,
) -> None:
    """Train SpaBERT on a region's places, or GeoLM on linked texts, and save it for --model FOLDER."""
    from citycast import places
    from citycast.tables.output import replacing_files

    limits = o.given(max_minutes=max_minutes, max_steps=max_steps, seed=seed, columns=o.pairs("--column", column))
    with replacing_files(out) as draft:
        places.fit(table, model, mentions=mentions, gazetteer=gazetteer, backbone=backbone, **limits).save(draft)
    print(f"Saved the model to {out}")


@app.command()
def evaluate(
    table: Annotated[Path, typer.Argument(help="Places with types; places, with --right; or texts, with --truth.")],
    task: Annotated[
        str | None, typer.Option(help="types, matches or texts.", show_default="the one that takes the tables given")
    ] = None,
    right: Annotated[Path | None, typer.Option(help="The places to match them with.")] = None,
    truth: Annotated[
        Path | None, typer.Option(help=f"True pairs (left, right), or names ({_MENTIONS}, geonameid, lat, lon).")
    ] = None,
    out: o.OutScores = None,
    hidden: Annotated[
        float | None, typer.Option(help="The share of names whose type is hidden.", show_default="0.2")
    ] = None,
    gazetteer: Gazetteer = None,
    method: Method = None,
    model: Model = None,
    column: o.Columns = None,
) -> None:
    """Score typing, matching or geoparsing against known answers."""
    from citycast import places
    from citycast.report.places import places_scores
    from citycast.tables.output import check_table_path, write_table

    if out:
        check_table_path(out, has_positions=False)
    options = o.given(task=task, hidden=hidden, gazetteer=gazetteer, method=method, columns=o.pairs("--column", column))
    scores = places.evaluate(table, right=right, truth=truth, model=model, **options)
    print(places_scores(scores))
    if out:
        write_table(scores, out)
