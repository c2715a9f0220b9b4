"""Keeping a run's warnings for its `run.json`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from citycast.messages import log
from citycast.tables.summary import Summary


@contextmanager
def collected_warnings(summary: Summary) -> Iterator[None]:
    """Each warning goes into `summary`, and is said only once."""

    def is_new(record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        was_said = record.getMessage() in summary.warnings
        summary.warn(record.getMessage())
        return not was_said

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)
