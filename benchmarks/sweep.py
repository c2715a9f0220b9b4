"""Every public function and command on a small and a large simulated city: processor time and peak memory.

python -m benchmarks.sweep FOLDER functions [PATTERN]   # in one process: the first call, the second, and the large city
python -m benchmarks.sweep FOLDER commands [PATTERN]    # each in a new process, start-up included
python -m benchmarks.sweep FOLDER first [PATTERN]       # the same on the small city, with nothing compiled yet

The inputs are made in FOLDER, and kept. PATTERN is a regular expression that picks cases by name.
"""

import inspect
import logging
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from benchmarks.measuring import CITYCAST, measured
from benchmarks.sweep_cases import COMMANDS, SIZES, Inputs, function_cases, uncovered


def functions(folder, pattern):
    logging.disable(logging.WARNING)
    small, large = (Inputs(folder / size) for size in SIZES)
    print_row("function", "first call, s", "small, s", "large, s", "large, MiB more", is_header=True)
    for name, call in function_cases().items():
        if re.search(pattern, name):
            costs = [cost_of(call, inputs) for inputs in (small, small, large)]
            print_row(f"`{name}`", *(f"{seconds:.2f}" for seconds, _ in costs), f"{costs[-1][1] / 2**20:.0f}")
    if missing := uncovered():
        sys.exit(f"There is no case for {', '.join(missing)}.")


def cost_of(call, inputs):
    """Processor seconds, and the most by which memory rose. A case names the inputs that it takes."""
    import psutil

    arguments = [getattr(inputs, name) for name in inspect.signature(call).parameters]
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    began = time.process_time()
    call(*arguments)
    done.set()
    return time.process_time() - began, max(sizes) - sizes[0]


def commands(folder, pattern):
    print_row("command", "small, s", "small, GiB", "large, s", "large, GiB", is_header=True)
    for name in filter(re.compile(pattern).search, COMMANDS):
        takes_input = any("." in word for word in COMMANDS[name].split())
        costs = [run(name, folder / size) for size in list(SIZES)[: 1 + takes_input]]
        print_row(f"`{name}`", *(text for c in costs for text in (f"{c.processor_seconds:.1f}", f"{c.gib:.2f}")))


def first(folder, pattern):
    print_row("command", "first run, s", "first run, GiB", "next run, s", is_header=True)
    for name in filter(re.compile(pattern).search, COMMANDS):
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (run(name, folder / "small", NUMBA_CACHE_DIR=cache) for _ in range(2))
        print_row(f"`{name}`", f"{cold.processor_seconds:.1f}", f"{cold.gib:.2f}", f"{warm.processor_seconds:.1f}")


def run(name, folder, **variables):
    command = [CITYCAST, "--quiet", *name.split(), *COMMANDS[name].split()]
    return measured(command, cwd=folder, env=os.environ | variables, stdout=subprocess.DEVNULL)


def print_row(*cells, is_header=False):
    print(f"| {' | '.join(cells)} |" + ("\n|" + "---|" * len(cells)) * is_header, flush=True)


def main(folder, job, pattern=""):
    for size in SIZES:
        if not Path(folder, size).exists():
            # In a process of its own, since a child's peak memory starts from its parent's.
            subprocess.run([sys.executable, "-m", "benchmarks.sweep_cases", folder, size], check=True)
    {"functions": functions, "commands": commands, "first": first}[job](Path(folder), pattern)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
