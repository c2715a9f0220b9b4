import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import citycast

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows does not go by a folder's mode")

PROGRAM = """
import os, numba, citycast
from citycast import rng

rng.subkey(1, 2)
print(citycast.__file__, numba.config.CACHE_DIR, sep="\\n")
if numba.config.CACHE_DIR:
    print(os.stat(numba.config.CACHE_DIR).st_mode)
"""


@pytest.fixture
def run_read_only(tmp_path):
    """Runs `PROGRAM` on a copy of the package that it cannot write to, and gives what it prints."""
    package = tmp_path / "site/citycast"
    package.mkdir(parents=True)
    for module in Path(citycast.__file__).parent.glob("*.py"):
        shutil.copy(module, package)
    package.chmod(0o555)
    # Root writes anywhere, until it gives up that right.
    as_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
    if as_user and not shutil.which("setpriv"):
        pytest.skip("root needs setpriv to be held to a folder's mode")

    def run(home_mode):
        (tmp_path / "home").mkdir(home_mode)
        environment = {"PATH": os.environ["PATH"], "HOME": tmp_path / "home", "PYTHONPATH": package.parent}
        ended = subprocess.run(
            [*as_user, sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True, cwd=tmp_path
        )
        assert ended.returncode == 0, ended.stderr
        imported, *printed = ended.stdout.splitlines()
        assert Path(imported).parent == package
        return printed

    yield run
    package.chmod(0o755)


def test_with_nowhere_to_keep_them_kernels_go_to_a_private_folder_for_this_run(run_read_only):
    folder, mode = run_read_only(home_mode=0o555)
    assert stat.S_IMODE(int(mode)) == 0o700
    assert not Path(folder).exists()


def test_a_read_only_install_keeps_its_kernels_in_a_writable_home(run_read_only, tmp_path):
    assert run_read_only(home_mode=0o755) == [""]
    assert list((tmp_path / "home").rglob("rng.subkey*.nbc"))
