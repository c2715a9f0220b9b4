import logging
import os
from pathlib import Path

import pytest
from hypothesis import settings

if worker := os.environ.get("PYTEST_XDIST_WORKER"):
    # Processes that run side by side must not write one cache of compiled code, nor spin on each other's cores.
    os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).parent.parent / "build" / "numba" / worker)
    os.environ["OMP_WAIT_POLICY"] = "PASSIVE"

from citycast import people, simulate
from citycast.messages import log

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def small_city():
    return simulate.city(people=60, days=28, seed=1)


@pytest.fixture(scope="session")
def small_timelines(small_city):
    return people.timelines(small_city.pings)


@pytest.fixture(autouse=True)
def _library_logging():
    """A command run in this process sets up the logger for a terminal, which would hide it from later tests."""
    yield
    log.handlers, log.propagate = [], True
    log.setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def dask_client(tmp_path_factory):
    from tests.loopback import started_cluster

    with started_cluster(tmp_path_factory.mktemp("dask")) as client:
        yield client
