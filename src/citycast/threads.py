"""Compiled kernels on every core.

Plain threads over kernels that release the GIL compile several times faster than Numba's `parallel=True`, and are safe
to start from several threads at once. `NUMBA_NUM_THREADS` limits them.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from numba import config

RANGES_PER_THREAD = 8
Result = TypeVar("Result")


def in_threads(kernel: Callable[..., Result], count: int, *arguments: Any) -> list[Result]:
    """Call `kernel(first, last, *arguments)` on ranges that cover `range(count)`; the results come in order."""
    threads = min(config.NUMBA_NUM_THREADS, count)
    if threads <= 1:
        return [kernel(0, count, *arguments)]
    ranges = min(threads * RANGES_PER_THREAD, count)
    edges = [count * part // ranges for part in range(ranges + 1)]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda first, last: kernel(first, last, *arguments), edges[:-1], edges[1:]))
