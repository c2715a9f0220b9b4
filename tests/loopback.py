"""A real Dask scheduler and two worker processes, on this machine's loopback address."""

import os
import signal
from contextlib import contextmanager
from pathlib import Path

from distributed import Client, LocalCluster, get_worker


@contextmanager
def started_cluster(folder):
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": 0, "local_directory": str(folder)}
    quiet = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}, "silence_logs": 50}
    with LocalCluster(host="127.0.0.1", **options, **quiet) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def kill_this_worker_once(marker):
    """The file `marker` shows afterwards that it happened. The worker's nanny starts another."""
    try:
        get_worker()
        Path(marker).touch(exist_ok=False)
    except (ValueError, FileExistsError):
        return
    os.kill(os.getpid(), signal.SIGKILL)
