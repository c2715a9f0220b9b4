"""Pages in headless Chromium."""

import os
import re
import shutil
import subprocess
import tempfile

import pytest

FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync --enable-logging=stderr --dump-dom"


def opened(path):
    """The page after its script has run. Its policy turns any attempt at a request into a message on the console."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [chromium, *FLAGS.split(), *as_root, f"--user-data-dir={profile}", path.as_uri()]
        run = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    console = [line for line in run.stderr.splitlines() if ":CONSOLE" in line]
    assert not console, console
    assert "default-src 'none'" in run.stdout
    assert not re.search(r"""<[^<>]*\s(src|href)="(?!data:|#)""", run.stdout)
    return run.stdout
