"""Optional dependencies, imported only by the calls that need them."""

import importlib
from typing import Any

from citycast.errors import InputError


def from_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs {error.name}, which is not installed; run: pip install 'citycast[{extra}]'"
        ) from error
