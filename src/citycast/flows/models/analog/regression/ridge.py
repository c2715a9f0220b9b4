"""Ridge regression with a dozen terms, for use inside compiled loops."""

import numba
import numpy as np
from numba.extending import register_jitable

from citycast.arrays import Array

RIDGE, RIDGE_STEPS = 0.1, 15

kernel = numba.njit(cache=True, nogil=True, error_model="numpy")
inner = register_jitable(error_model="numpy")
"""For what only kernels call: it compiles sooner, having no door to Python."""


# Reordering lets the sum use vector instructions. With `fastmath` in the kernels too, a first run and a run from
# Numba's cache round differently.
@register_jitable(fastmath={"reassoc"})
def dot(left: Array, right: Array) -> float:
    """`right` may run on past `left`."""
    total = np.float32(0)
    for i in range(len(left)):
        total += left[i] * right[i]
    return float(total)


@inner
def inverse_gram(terms: Array, samples: float, negligible: float) -> Array:
    """The inverse of the terms' Gram matrix, whose diagonal is raised the more, the fewer the samples.

    A term whose sum of squares is `negligible` gets little weight.
    """
    count = len(terms)
    matrix = np.empty((count, count))
    for i in range(count):
        for j in range(i + 1):
            matrix[i, j] = matrix[j, i] = dot(terms[i], terms[j])
        matrix[i, i] = matrix[i, i] * (1 + RIDGE + RIDGE_STEPS / (samples + 1)) + negligible
    # Gauss-Jordan in place, since Numba's own inverse needs SciPy. A positive definite matrix needs no pivoting.
    for i in range(count):
        pivot, matrix[i, i] = matrix[i, i], 1
        for k in range(count):
            matrix[i, k] /= pivot
        for j in range(count):
            if j != i:
                factor, matrix[j, i] = matrix[j, i], 0
                for k in range(count):
                    matrix[j, k] -= factor * matrix[i, k]
    return matrix


@inner
def solve(inverse: Array, terms: Array, target: Array, weights: Array) -> float:
    """Fills `weights`, and gives the sum of squares that they explain. The terms may run on past the target."""
    products, explained = np.empty(len(terms)), 0.0
    for i in range(len(terms)):
        products[i] = dot(target, terms[i])
    for i in range(len(terms)):
        weight = 0.0
        for j in range(len(terms)):
            weight += inverse[i, j] * products[j]
        weights[i] = weight
        explained += weight * products[i]
    return explained
