"""The array type of every signature; shapes and element types are stated where they matter."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
