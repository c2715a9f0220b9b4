"""Where and in what precision networks run."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import torch

from citycast.messages import progress


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without instructions of its own, bfloat16 is emulated and far slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def mixed_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    """A context that runs matrix products in bfloat16 where the hardware makes that pay."""
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and has_fast_bfloat16(device))


def side_by_side(work: Callable[[int], None], batches: Sequence[int], doing: str) -> None:
    """Give each core batches of its own, which for a small network is much faster than sharing out each product."""
    cores = torch.get_num_threads()
    pool = ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,))
    try:
        for job in progress([pool.submit(work, batch) for batch in batches], doing):
            job.result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)
