"""`analog` on the `flows.Model` protocol."""

import copy
import functools
from collections.abc import Iterator, Mapping, Sequence
from operator import methodcaller
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from citycast.arrays import Array, read_only
from citycast.flows.counts import Counts
from citycast.flows.models.analog.calendar import Calendar
from citycast.flows.models.analog.inputs import city_total, history_steps, past_days_in, read, stack
from citycast.flows.models.analog.network import Network, Outputs
from citycast.flows.models.analog.regression.features import regress
from citycast.flows.models.protocol import QUANTILES, Job, Prediction
from citycast.learning.device import best_device, one_core, side_by_side
from citycast.learning.folders import SavedModel
from citycast.learning.weights import load_weights, weights_of

SHIPPED = Path(__file__).with_name("weights")
SERIES_AT_A_TIME = 96
STEPS_AT_A_TIME = 48
LAYERS_SINCE_FORMAT_2 = ("from_fitted", "from_city_fitted", "trust", "series.traits")
"""They read the regressions. With weights of zero, a network of format 1 forecasts as it did."""


class _Request(NamedTuple):
    """What all the jobs of one forecast share."""

    city_total: Array
    calendar: Calendar
    origin: int
    horizon: int
    is_whole: bool


class Analog:
    """The default model of areas: a pretrained network that weighs past days by how like the present they are.

    Without `saved` it has the shipped weights, which forecast any city as they are.
    """

    name = "analog"
    is_ready = True

    def __init__(self, saved: SavedModel | None = None) -> None:
        self.sizes, self.network = _shipped() if saved is None else _restored(saved)
        self.is_tuned = bool(saved and saved.settings.get("tuned"))

    def __repr__(self) -> str:
        return f"Analog({'tuned' if self.is_tuned else 'pretrained'}, ready to forecast)"

    def fit(self, sets: Sequence[Counts], horizon: int, max_minutes: float | None) -> None:
        """Tune a copy on the sets, and keep it only if it does better on their last fifth."""
        from citycast.flows.models.analog.tuning import tune

        network = copy.deepcopy(self.network)
        if tune(network, sets, horizon, max_minutes):
            self.network, self.is_tuned = network, True

    def predict(self, past: Counts, horizon: int) -> Prediction:
        [(_, job)] = self.jobs(past, horizon, 1)
        return job(self)

    def jobs(self, past: Counts, horizon: int, most: int) -> Iterator[tuple[Array, Job]]:
        calendar = Calendar.of(past, horizon)
        history = past.values[:, :, -history_steps(calendar) :]
        total = city_total(read_only(history))
        # Areas attend to those of their block, so each block is spread over the whole city.
        blocks = min(-(-history.shape[0] * history.shape[1] // SERIES_AT_A_TIME), len(history))
        request = _Request(total, calendar, past.clock.minute_of(past.steps), horizon, past.is_whole)
        for job in range(min(most, blocks)):
            mask = np.arange(len(history)) % blocks % most == job
            own = history if mask.all() else history[mask]
            yield mask, methodcaller("_predict", own, len(range(job, blocks, most)), request)

    def _predict(self, history: Array, blocks: int, request: _Request) -> Prediction:
        total, calendar, origin, horizon, is_whole = request
        past_days = past_days_in(history.shape[2], calendar)
        device = next(self.network.parameters()).device
        ahead = np.arange(horizon)
        outputs = np.empty((len(Outputs._fields), *history.shape[:2], horizon), np.float32)

        @torch.inference_mode()
        def forecast_block(block: int) -> None:
            group = np.concatenate([history[block::blocks], total])
            regressed = regress(group, origin, ahead, calendar)
            for first in range(0, horizon, STEPS_AT_A_TIME):
                steps = slice(first, first + STEPS_AT_A_TIME)
                inputs = read(group, origin, ahead[steps], calendar, past_days, regressed.of_steps(steps))
                found = self.network(stack([inputs], device))
                found = found._replace(any_logit=found.any_logit.sigmoid())
                outputs[:, block::blocks, :, steps] = torch.cat(found)[:, :-1].cpu().numpy()

        if blocks > 1:
            side_by_side(forecast_block, range(blocks), "Forecasting")
        else:
            with one_core():
                forecast_block(0)
        return _as_counts(outputs) if is_whole else Prediction(*outputs.clip(0))

    def save(self, folder: str | Path) -> None:
        self._as_saved().write(folder)

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker gets plain arrays, and puts them on a device of its own."""
        return self.restore, (self._as_saved(),)

    def _as_saved(self) -> SavedModel:
        return SavedModel("flows", self.name, {"sizes": self.sizes, "tuned": self.is_tuned}, weights_of(self.network))

    @classmethod
    def restore(cls, saved: SavedModel) -> Self:
        return cls(saved)


def _as_counts(outputs: Array) -> Prediction:
    """A quantile of a whole number is whole, and is zero exactly if no event is at least that likely."""
    mean, *quantiles, p_any = outputs
    p_any = np.minimum(p_any, mean)
    for quantile, share in zip(quantiles, QUANTILES.values(), strict=True):
        quantile[:] = np.where(p_any > 1 - share, quantile.round().clip(1), 0)
    return Prediction(mean, quantiles[0], quantiles[1], quantiles[2], p_any)


@functools.cache
def _shipped() -> tuple[Mapping[str, int], Network]:
    return _restored(SavedModel.read(SHIPPED, "flows"))


def _restored(saved: SavedModel) -> tuple[Mapping[str, int], Network]:
    sizes = saved.settings.get("sizes", {})
    # Making a network draws random weights, which must not disturb the caller's generator.
    with torch.random.fork_rng(devices=[]):
        network = Network(**sizes)
    names = [f"{layer}.weight" for layer in LAYERS_SINCE_FORMAT_2] if saved.format < 2 else []
    added = {name: np.zeros(network.get_parameter(name).shape, np.float32) for name in names}
    load_weights(network, {**added, **saved.arrays})
    return sizes, network.to(best_device())
