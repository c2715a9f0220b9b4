"""A place for compiled kernels where Numba has none: beside a read-only install, with a read-only home."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

is_temporary = False
"""Whether the kernels that this process compiles are gone when it ends."""


def ensure_folder() -> None:
    """Must run before any kernel is defined, since that is when Numba looks for its folder, or raises."""
    global is_temporary
    package = Path(__file__).parent
    bytecode = package / "__pycache__"
    if os.access(bytecode if bytecode.is_dir() else package, os.W_OK):
        return  # without the time that importing Numba takes
    import numba

    try:
        numba.njit(cache=True)(lambda: None)
    except RuntimeError:
        # The cache holds pickles, so a folder that another user could have made or filled would run their code.
        numba.config.CACHE_DIR = folder = tempfile.mkdtemp(prefix="citycast-kernels-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        is_temporary = True
