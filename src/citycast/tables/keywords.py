"""Groups of keywords that a function passes on, each declared as a `TypedDict`."""

from collections.abc import Iterable

from citycast.errors import InputError


def require_known(keywords: Iterable[str], group: type, taker: str) -> None:
    """Python does not check `**keywords: Unpack[group]`, and the error would name a function that nobody called."""
    if unknown := [name for name in keywords if name not in group.__annotations__]:
        raise InputError(
            f"{taker} has no option {unknown[0]!r}; leave it out. Besides its own, it takes: "
            f"{', '.join(group.__annotations__)}."
        )
