"""What a command costs, as the operating system counts it."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

CITYCAST = Path(sys.executable).with_name("citycast")


@dataclass(frozen=True)
class Cost:
    seconds: float
    processor_seconds: float
    gib: float

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.processor_seconds:.1f} s of processor time, {self.gib:.2f} GiB"


def gib(usage):
    return usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)


def measured(command, **options):
    """A child's peak memory starts from its parent's, so call this from a process that has stayed small."""
    began, process = time.perf_counter(), subprocess.Popen(command, **options)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if status:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, gib(usage))
