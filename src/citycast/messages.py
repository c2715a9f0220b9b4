"""How the library speaks: warnings always reach the user, and progress does when the `citycast` logger is at INFO."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

log = logging.getLogger("citycast")

SECONDS_BETWEEN_REPORTS = 5.0
Item = TypeVar("Item")


def progress(items: Sequence[Item], doing: str) -> Iterator[Item]:
    """Yield the items, and say how far along the work is once it has turned out to be long."""
    reported = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - reported > SECONDS_BETWEEN_REPORTS:
            log.info("%s: %d%%", doing, 100 * done // len(items))
            reported = time.monotonic()
        yield item


def counted(count: int, one: str, many: str = "") -> str:
    """`1 day`, `2,000 people`."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


@contextmanager
def silenced() -> Iterator[None]:
    """For work whose caller says for itself what was found."""

    def never(record: logging.LogRecord) -> bool:
        return False

    log.addFilter(never)
    try:
        yield
    finally:
        log.removeFilter(never)
