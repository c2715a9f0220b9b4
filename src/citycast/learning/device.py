"""Where and in what precision networks run."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

from citycast.messages import progress


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without instructions of its own, bfloat16 is emulated and far slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # The public `get_capabilities` is missing from the older releases of PyTorch that we support.
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def mixed_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    """A context that runs matrix products in bfloat16 where the hardware makes that pay."""
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and has_fast_bfloat16(device))


@contextmanager
def one_core() -> Iterator[int]:
    """Gives the usual number of cores. Sharing out a small network's products gains little on an idle machine, and on a
    busy one is tens of times slower, as the threads wait for each other."""
    cores = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield cores
    finally:
        torch.set_num_threads(cores)


@contextmanager
def same_first_weights(seed: int = 0) -> Iterator[None]:
    """Networks made within start alike in every run, and leave the caller's generator as it was."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


def side_by_side(work: Callable[[int], None], batches: Sequence[int], doing: str) -> None:
    """Give each core batches of its own."""
    with one_core() as cores:
        pool = ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,))
        try:
            for job in progress([pool.submit(work, batch) for batch in batches], doing):
                job.result()
        finally:
            pool.shutdown(cancel_futures=True)
