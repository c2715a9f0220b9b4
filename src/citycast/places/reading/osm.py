"""The named nodes and ways of an OpenStreetMap extract, as a table."""

from collections.abc import Collection, Iterator
from typing import Any

import polars as pl

from citycast.extras import from_extra
from citycast.places.reading.classes import CLASS_OF_TAG
from citycast.tables.files import File
from citycast.tables.formats import Contents

KIND_KEYS = (
    *("amenity", "shop", "tourism", "leisure", "office", "craft", "healthcare", "historic", "railway"),
    *("public_transport", "place", "natural", "waterway", "highway", "man_made", "landuse", "building"),
)
SCHEMA = pl.Schema(
    {"osm": pl.String, "name": pl.String, "lat": pl.Float64, "lon": pl.Float64}
    | dict.fromkeys(("tag", "type", "address", "postcode"), pl.String)
)


def open_osm(file: File, names: Collection[str]) -> Contents:
    """`tag` says what a place is, and `type` is the class of its `amenity`. A way lies at the mean of its nodes."""
    osmium = from_extra("osmium", "text")
    source = osmium.io.FileBuffer(file.read_bytes(), file.ending[1:]) if file.members else str(file.path)
    try:
        objects = osmium.FileProcessor(source, osmium.osm.NODE | osmium.osm.WAY).with_locations()
        rows = list(_rows(objects.with_filter(osmium.filter.KeyFilter("name"))))
        return Contents(pl.LazyFrame(rows, SCHEMA, orient="row"))
    except RuntimeError as error:
        raise ValueError(str(error)) from error


def _rows(objects: Any) -> Iterator[tuple[Any, ...]]:
    for item in objects:
        tags = item.tags
        nodes = [item] if item.is_node() else item.nodes
        # A ring repeats its first node, and an extract lacks the nodes past its edge.
        spots = {(node.location.lat, node.location.lon) for node in nodes if node.location.valid()}
        lat, lon = (sum(axis) / len(spots) for axis in zip(*spots, strict=True)) if spots else (None, None)
        yield (
            f"{'node' if item.is_node() else 'way'}/{item.id}",
            tags["name"],
            lat,
            lon,
            next((tags[key] for key in KIND_KEYS if key in tags), None),
            CLASS_OF_TAG.get(tags.get("amenity")),
            " ".join(filter(None, (tags.get("addr:housenumber"), tags.get("addr:street")))) or None,
            tags.get("addr:postcode"),
        )
