"""Drawing one of several outcomes inside a compiled loop."""

from numba import njit

from citycast.arrays import Array


@njit(cache=True)
def drawn_index(weights: Array, draw: float) -> int:
    """`draw` is uniform between 0 and the sum of `weights`. Rounding never leads to an index without weight."""
    drawn = 0
    for i in range(len(weights)):
        if weights[i] > 0:
            draw, drawn = draw - weights[i], i
            if draw < 0:
                break
    return drawn
