"""The one error that users are meant to see."""

from numbers import Real


class InputError(ValueError):
    """A file, table or option cannot be used. The message names the value and the fix."""


def require_between(name: str, value: float, low: float, high: float) -> None:
    """Refuse an option outside its stated limits, NaN included."""
    if not isinstance(value, Real) or not low <= value <= high:
        raise InputError(f"{name} is {value!r}; give a number from {low:,} to {high:,}.")
