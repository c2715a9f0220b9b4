"""Groups of keywords that a function passes on, each declared as a `TypedDict`."""

import difflib
import inspect
from collections.abc import Callable, Iterable, Sequence

from citycast.errors import InputError


def require_known(keywords: Iterable[str], group: type, taker: Callable[..., object], called: str) -> None:
    """Python does not check `**keywords: Unpack[group]`, and the error would name a function that nobody called."""
    if unknown := [name for name in keywords if name not in group.__annotations__]:
        raise InputError(f"{called} {no_option(unknown[0], taker, list(group.__annotations__))}")


def no_option(name: str, taker: Callable[..., object], passed_on: Sequence[str]) -> str:
    """The end of a sentence about `taker`: what may have been meant, and every keyword that it takes."""
    own = [each.name for each in inspect.signature(taker).parameters.values() if each.kind != each.VAR_KEYWORD]
    known = list(dict.fromkeys([*own, *passed_on]))
    close = difflib.get_close_matches(name, known, n=1)
    hint = f"; did you mean {close[0]!r}?" if close else "."
    return f"has no option {name!r}{hint} It takes: {', '.join(known)}."
