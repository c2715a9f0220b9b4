"""The array type of every signature. Shapes and element types are stated where they matter."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


def read_only(array: Array) -> Array:
    """Polars lends read-only arrays, and Numba would compile a kernel again for each mix of the two kinds."""
    view = array.view()
    view.flags.writeable = False
    return view
