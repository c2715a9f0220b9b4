"""What a model of areas is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, runtime_checkable

from citycast.arrays import Array
from citycast.flows.counts import Counts

QUANTILES = {"q10": 0.1, "q50": 0.5, "q90": 0.9}


@dataclass(frozen=True)
class Prediction:
    """Arrays of [area, feature, step ahead]. A model that gives only a point gives it as `mean`."""

    mean: Array
    q10: Array | None = None
    q50: Array | None = None
    q90: Array | None = None
    p_any: Array | None = None
    """The probability of at least one event."""


Job: TypeAlias = Callable[[Any], Prediction]
"""Given the model, it forecasts some of the areas."""


@runtime_checkable
class Model(Protocol):
    """A model that can forecast without fitting says so with an attribute `is_ready = True`.

    On a cluster it runs on one worker, unless it sets `areas_are_independent = True` or has a method `jobs`.
    """

    def fit(self, sets: Sequence[Counts], horizon: int, max_minutes: float | None) -> None:
        """Learn to forecast `horizon` steps from the sets, holding out its own validation data.

        The sets may differ in their areas, features and step.
        """
        ...

    def predict(self, past: Counts, horizon: int) -> Prediction:
        """The `horizon` steps that follow the last of `past`, whose areas may be new to the model.

        Any value of `past` may be NaN. What is predicted for a series with no value at all is not used.
        """
        ...


@runtime_checkable
class MayHaveIndependentAreas(Protocol):
    @property
    def areas_are_independent(self) -> bool:
        """Whether an area's forecast is the same whichever other areas are given, so that workers can share them."""
        ...


@runtime_checkable
class SplitsIntoJobs(Protocol):
    def jobs(self, past: Counts, horizon: int, most: int) -> Iterator[tuple[Array, Job]]:
        """Up to `most` pairs of a mask of areas and the job that forecasts them, for the workers of a cluster."""
        ...


@runtime_checkable
class LimitsBacktest(Protocol):
    @property
    def most_backtested_values(self) -> int:
        """How many values a slow model forecasts in the backtest of `forecast_flows`, at most."""
        ...


@runtime_checkable
class Prompted(Protocol):
    def prompt(self, past: Counts, area: str) -> str:
        """The instruction from which a language model forecasts the area's next steps."""
        ...
