"""Compiled kernels on every core.

Plain threads over kernels that release the GIL compile several times faster than Numba's `parallel=True`, and are safe
to start from several threads at once. `NUMBA_NUM_THREADS` limits them.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from numba import config
from numba.core import event

from citycast import kernel_cache
from citycast.messages import log

RANGES_PER_THREAD = 8
Result = TypeVar("Result")


class _FirstCompilation(event.Listener):
    """Explains the wait. A kernel that is loaded from the cache raises no event."""

    is_said = False

    def on_start(self, started: Any) -> None:
        if not self.is_said and started.data["dispatcher"].__module__.startswith("citycast."):
            self.is_said = True
            if kernel_cache.is_temporary:
                log.info("Compiling for this processor. To spare later runs the wait, set NUMBA_CACHE_DIR to a folder.")
            else:
                log.info("Compiling for this processor. Later runs will not wait for it.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _FirstCompilation())


def in_threads(kernel: Callable[..., Result], count: int, *arguments: Any) -> list[Result]:
    """Call `kernel(first, last, *arguments)` on ranges that cover `range(count)`; the results come in order."""
    threads = min(config.NUMBA_NUM_THREADS, count)
    if threads <= 1:
        return [kernel(0, count, *arguments)]
    ranges = min(threads * RANGES_PER_THREAD, count)
    edges = [count * part // ranges for part in range(ranges + 1)]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda first, last: kernel(first, last, *arguments), edges[:-1], edges[1:]))
