"""UrbanGPT gives a point, or the odds of any event. This is the rest of a forecast."""

import numpy as np
import torch
from scipy.stats import poisson

from citycast.arrays import Array
from citycast.flows.models.protocol import QUANTILES
from citycast.flows.models.urbangpt.windows import STEPS, Series, log_counts

FEWEST_ERRORS = 30
DEFAULT_MARGINS = np.repeat(np.float32([[-0.6], [0.6]]), STEPS, 1)  # type: ignore[arg-type]


def margins_of(outputs: torch.Tensor, series: Series, truth: torch.Tensor, otherwise: Array) -> Array:
    """[q10 and q90, step ahead]: those quantiles of the errors, on the scale of square roots."""
    point = log_counts(outputs, series.scale).exp()
    errors = ((truth.sqrt() - point.sqrt()) / _unit(point, series))[~series.is_rare[:, 0]].cpu().numpy()
    if np.isfinite(errors).sum(0).min() < FEWEST_ERRORS:
        return otherwise
    return np.asarray(np.nanquantile(errors, [QUANTILES["q10"], QUANTILES["q90"]], 0), np.float32)


def distribution(outputs: torch.Tensor, series: Series, margins: Array) -> Array:
    """[mean, q10, q50, q90 and p_any; row; step ahead]. Rare events are taken to come independently."""
    logs = log_counts(outputs, series.scale)
    point, rate = logs.exp(), torch.nn.functional.softplus(logs)
    low, high = (point.sqrt() + torch.tensor(margins)[:, None] * _unit(point, series)).clamp(min=0).square()
    found = torch.stack([point, low.minimum(point), point, high.maximum(point), -(-point).expm1()]).numpy()
    rare = series.is_rare[:, 0].numpy()
    rates = rate.numpy()[rare]
    found[:, rare] = [rates, *(poisson.ppf(share, rates) for share in QUANTILES.values()), logs.sigmoid().numpy()[rare]]
    return found


def _unit(point: torch.Tensor, series: Series) -> torch.Tensor:
    """Poisson noise sets the error of a small count; that of a large one grows in proportion to it."""
    return (1 + (point + series.scale) / 16).sqrt()
