"""What the writer needs to know of the positions in a table of places."""

from citycast.places.reading.places import Places
from citycast.tables.geometry import DEGREES
from citycast.tables.shapes import Positions


def positions_of(places: Places, prefix: str = "") -> Positions:
    """A result keeps the user's own columns, and only the reader knows what it took them for."""
    columns = {role: prefix + name for role, name in places.columns.items()}
    return Positions(columns, DEGREES if places.geographic else None)
