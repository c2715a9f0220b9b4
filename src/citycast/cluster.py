"""One function over many parts: one after another in this process, or side by side on a Dask cluster."""

import logging
import pickle
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from itertools import islice
from operator import getitem
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypeVar

from citycast.errors import InputError
from citycast.extras import from_extra
from citycast.messages import log, progress


class DaskClient(Protocol):
    def submit(self, func: Callable[..., Any], *args: Any) -> Any: ...


Scheduler: TypeAlias = str | DaskClient | None
"""A Dask scheduler's address, a Dask client, or None for this process."""
Kept: TypeAlias = Any
"""A value left with the workers. As an argument of later work, alone or in a list, it arrives as the value."""
Result = TypeVar("Result")

CONNECT_SECONDS = 10
PARTS_AHEAD_PER_THREAD = 3


def map_parts(work: Callable[[Any], Result], parts: Sequence[Any], scheduler: Scheduler, doing: str) -> list[Result]:
    """`work(part)` for each part, in order. What is bound to `work` by `partial`, such as a model, travels once."""
    with workers_at(scheduler) as workers:
        return list(workers.map(work, [(part,) for part in parts], doing))


@contextmanager
def workers_at(scheduler: Scheduler, scratch: Path | None = None) -> Iterator["Workers"]:
    """Without a scheduler, kept values wait in `scratch` until the block ends. A client that is given stays open."""
    if scheduler is None:
        with closing(Workers(scratch)) as workers:
            yield workers
        return
    distributed = from_extra("distributed", "cluster")
    if isinstance(scheduler, distributed.Client):
        yield _DaskWorkers(scheduler)
        return
    if not isinstance(scheduler, str) or not scheduler.strip():
        raise InputError(f"scheduler is {scheduler!r}; give an address such as 'tcp://host:8786', or a Dask client.")
    try:
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler!r} ({error}); check the address, such as 'tcp://host:8786'."
        ) from error
    with client:
        yield _DaskWorkers(client)


class Workers:
    """This process alone. A part is a tuple of arguments, and results come in the parts' order, a few at a time."""

    is_cluster = False
    threads = 1

    def __init__(self, scratch: Path | None = None) -> None:
        self._scratch = scratch
        self._shelves: weakref.WeakSet[_Shelf] = weakref.WeakSet()

    def close(self) -> None:
        """Windows cannot remove a folder while a file in it is open."""
        for shelf in self._shelves:
            shelf.close()

    def map(self, work: Callable[..., Result], parts: Iterable[tuple[Any, ...]], doing: str) -> Iterator[Result]:
        is_counted = isinstance(parts, Sequence) and len(parts) > 1
        for part in progress(parts, doing) if isinstance(parts, Sequence) else parts:
            with _warnings_only() if is_counted else nullcontext():
                results = [work(*loaded(list(part)))]
            # Held by no name here, a result is freed as soon as the caller is done with it.
            yield results.pop()

    def keep(
        self,
        work: Callable[..., tuple[Result, Iterable[Any]]],
        parts: Iterable[tuple[Any, ...]],
        doing: str,
        *,
        is_small: bool = False,
    ) -> Iterator[tuple[Result, list[Kept]]]:
        """`work` gives a result and values to keep. They last while they are referred to; on disk, unless small."""
        put = None
        if not is_small:
            self._shelves.add(shelf := _Shelf(self._scratch))
            put = shelf.put

        def shelved(*part: Any) -> tuple[Result, list[Kept]]:
            result, values = work(*part)
            return result, list(map(put, values) if put else values)

        return self.map(shelved, parts, doing)


@contextmanager
def _warnings_only() -> Iterator[None]:
    """One part's progress would be taken for that of the whole."""

    def is_warning(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.WARNING

    log.addFilter(is_warning)
    try:
        yield
    finally:
        log.removeFilter(is_warning)


class _Shelf:
    """A file that no kill can leave behind with people's records in it. It has no name, except on Windows."""

    def __init__(self, folder: Path | None) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.raw.close)

    def put(self, value: Any) -> "Deferred":
        offset = self._file.seek(0, 2)
        pickle.dump(value, self._file, protocol=5)
        return Deferred(self.get, offset)

    def get(self, offset: int) -> Any:
        self._file.seek(offset)
        return pickle.load(self._file)


class Deferred(partial[Any]):
    """A kept value of this process, which is read or made anew whenever it is needed."""


def loaded(argument: Kept) -> Any:
    if isinstance(argument, list):
        return [loaded(item) for item in argument]
    return argument() if isinstance(argument, Deferred) else argument


class _DaskWorkers(Workers):
    """Everything is a task and nothing is scattered, so Dask can make again whatever a lost worker held."""

    is_cluster = True

    def __init__(self, client: Any) -> None:
        self._submit = partial(client.submit, pure=False)
        if not client.nthreads():
            log.warning("The cluster has no workers yet; waiting for one.")
            client.wait_for_workers(1)
        self.threads = sum(client.nthreads().values())

    def map(self, work: Callable[..., Result], parts: Iterable[tuple[Any, ...]], doing: str) -> Iterator[Result]:
        return (_result(task) for task in self._tasks(work, parts, doing))

    def keep(
        self,
        work: Callable[..., tuple[Result, Iterable[Any]]],
        parts: Iterable[tuple[Any, ...]],
        doing: str,
        *,
        is_small: bool = False,
    ) -> Iterator[tuple[Result, list[Kept]]]:
        for task in self._tasks(partial(_listed, work), parts, doing):
            result, count = _result(self._submit(getitem, task, 0))
            yield result, [self._submit(getitem, task, 1 + number) for number in range(count)]

    def _tasks(self, work: Callable[..., Any], parts: Iterable[tuple[Any, ...]], doing: str) -> Iterator[Any]:
        import cloudpickle
        import dask

        # Dask would advise scattering a large model, which a lost worker would take with it.
        def submit(*call: Any) -> Any:
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
                return self._submit(*call)

        held = submit(_ForEachThread, cloudpickle.dumps(work))
        tasks = (submit(_ForEachThread.run, held, *part) for part in parts)
        started = deque(islice(tasks, PARTS_AHEAD_PER_THREAD * self.threads))
        for _ in progress(parts, doing) if isinstance(parts, Sequence) else iter(lambda: bool(started), False):
            yield started.popleft()
            started.extend(islice(tasks, 1))


class _ForEachThread:
    """A copy of the work for each of a worker's threads, since tokenizers and prepared shapes cannot be shared."""

    def __init__(self, pickled: bytes) -> None:
        self._pickled, self._own = pickled, threading.local()

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return type(self), (self._pickled,)

    def run(self, *arguments: Any) -> Any:
        if not hasattr(self._own, "work"):
            self._own.work = pickle.loads(self._pickled)
        return self._own.work(*arguments)


def _listed(work: Callable[..., tuple[Any, Iterable[Any]]], *arguments: Any) -> list[Any]:
    result, values = work(*arguments)
    kept = list(values)
    return [(result, len(kept)), *kept]


def _result(task: Any) -> Any:
    from distributed import KilledWorker

    try:
        return task.result()
    except KilledWorker as error:
        raise InputError("Several workers died on one part of the work; give each worker more memory.") from error
