"""What one command or job reads, so that the writer can spare it wherever the two are called from."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Scope:
    sources: dict[Path, None] = field(default_factory=dict)
    """Files, folders and globs, as the user gave them."""
    read: set[Path] = field(default_factory=set)
    """The files that were listed for a reader."""
    results: set[Path] = field(default_factory=set)
    """An earlier run's files that this one will replace. The paths are resolved."""


_CURRENT: ContextVar[Scope | None] = ContextVar("scope", default=None)


def current_scope() -> Scope:
    """Outside any command or job, an empty one that nobody keeps."""
    return _CURRENT.get() or Scope()


@contextmanager
def sparing(*inputs: Any) -> Iterator[None]:
    """Until the outermost such block ends, no output replaces one of `inputs`, or a file that is listed for reading.

    An input is a file, folder or glob, or a list of them. Anything else, such as a frame or None, is passed over.
    """
    scope = current_scope()
    for source in inputs:
        for given in source if isinstance(source, list | tuple) else [source]:
            if isinstance(given, str | os.PathLike):
                scope.sources[Path(os.path.expanduser(given))] = None  # noqa: PTH111 - "~x" may be no path at all
    token = _CURRENT.set(scope)
    try:
        yield
    finally:
        _CURRENT.reset(token)
