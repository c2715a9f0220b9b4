"""What a model of any part may offer besides `fit` and `predict`. Ask with `isinstance`; none of it is required."""

from pathlib import Path
from typing import Protocol, runtime_checkable


@runtime_checkable
class Saveable(Protocol):
    def save(self, folder: str | Path) -> None:
        """Write the model to `folder`."""
        ...


@runtime_checkable
class Named(Protocol):
    @property
    def name(self) -> str:
        """What reports and tables of scores call the model. Without it, they use the name of its class."""
        ...


@runtime_checkable
class MayBeReady(Protocol):
    @property
    def is_ready(self) -> bool:
        """Whether the model can forecast without being fitted first. Without it, it cannot."""
        ...
