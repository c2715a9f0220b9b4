"""Values inside nested columns, as Overture, Foursquare and OpenStreetMap's APIs give them."""

import polars as pl

from citycast.tables.columns import plain

_PATHS = {
    "name": ("names.primary", "tags.name", "displayName.text"),
    "type": ("categories.primary", "taxonomy.primary", "categories.name", "tags.amenity"),
    "address": ("addresses.freeform", "location.address", "tags.addr:street"),
    "postcode": ("addresses.postcode", "location.postcode", "tags.addr:postcode"),
}


def nested_fields(rows: pl.DataFrame) -> dict[str, tuple[str, pl.Series]]:
    """Role -> the column that holds it, and its values."""
    columns = {plain(name): name for name in rows.columns}
    found: dict[str, tuple[str, pl.Series]] = {}
    for role, paths in _PATHS.items():
        for outer, inner in (path.split(".") for path in paths):
            if role not in found and (name := columns.get(plain(outer))):
                values = _field(rows[name], inner)
                if values is not None and values.count():
                    found[role] = name, values
    return found


def first_of(column: pl.Series) -> pl.Series:
    """The first of each row's several categories, from a list or from one written out: `['Bar', 'Pub']`, `Bar, Pub`."""
    if isinstance(column.dtype, pl.List):
        return column.list.first()
    if column.dtype != pl.String:
        return column
    quoted = column.str.extract(r"""^\[\s*(?:"([^"]*)"|'[^']*')""").fill_null(column.str.extract(r"^\[\s*'([^']*)'"))
    return quoted.fill_null(column.str.extract(r"^\[?([^,;|\]]*)"))


def _field(column: pl.Series, name: str) -> pl.Series | None:
    """Of a struct, of a list's first struct, or of either as JSON, which GIS formats and CSV make of them."""
    if column.dtype == pl.String:
        if not column.str.contains(r"^\[?\s*\{").any():
            return None
        return column.str.json_path_match(f"$['{name}']").fill_null(column.str.json_path_match(f"$[0]['{name}']"))
    column = column.list.first() if isinstance(column.dtype, pl.List) else column
    return column.struct.field(name) if isinstance(column.dtype, pl.Struct) and name in column.struct.fields else None
