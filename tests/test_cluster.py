import os
from functools import partial

import pytest

from citycast import InputError
from citycast.cluster import map_parts, workers_at
from tests.loopback import kill_this_worker_once


@pytest.fixture(params=["here", "client", "address"])
def scheduler(request):
    client = None if request.param == "here" else request.getfixturevalue("dask_client")
    return client.scheduler.address if request.param == "address" else client


def test_results_come_in_order(scheduler):
    assert map_parts(partial(pow, 2), range(20), scheduler, "Powers") == [2**part for part in range(20)]
    assert map_parts(len, [["a", "b"], (1,), []], scheduler, "Lengths") == [2, 1, 0]
    assert map_parts(len, [], scheduler, "Nothing") == []
    assert (map_parts(lambda _: os.getpid(), [0], scheduler, "Asking") == [os.getpid()]) == (scheduler is None)


def test_bad_input_on_a_worker_is_bad_input_here(scheduler):
    def refuse(part):
        raise InputError(f"{part} is wrong")

    with pytest.raises(InputError, match="7 is wrong"):
        map_parts(refuse, [7], scheduler, "Refusing")


@pytest.mark.parametrize("is_here", [True, False])
def test_kept_values_outlast_a_worker_and_leave_no_file(request, tmp_path, is_here):
    marker = tmp_path / "killed"

    def total(values):
        kill_this_worker_once(marker)
        return sum(values)

    with workers_at(None if is_here else request.getfixturevalue("dask_client"), tmp_path) as workers:
        counts, kept = zip(*workers.keep(lambda n: (n, range(n)), ((n,) for n in range(9)), "Counting"), strict=True)
        assert list(workers.map(total, [(values,) for values in kept], "Adding")) == [sum(range(n)) for n in counts]
        assert list(tmp_path.iterdir()) == ([] if is_here else [marker])


@pytest.mark.parametrize("scheduler", [8786, " ", "nothing://at-all"])
def test_what_is_no_scheduler_is_refused(scheduler):
    with pytest.raises(InputError, match="tcp://host:8786"):
        map_parts(abs, [1], scheduler, "Nothing")
