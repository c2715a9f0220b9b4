"""Scores of area forecasts. Every observed count is scored, zeros too; only missing truth is left out."""

from collections.abc import Iterator

import numpy as np

from citycast.arrays import Array
from citycast.flows.models.protocol import QUANTILES, Prediction

METRICS = ("MAE", "RMSE", "pinball", "coverage", "macro-F1", "recall", "Brier")
LARGE_COUNT = 5
"""Coverage is taken where the median is at least this, since smaller counts tie with the interval's ends."""
_SUMS = ("n", "absolute", "squared", "pinball", "large", "covered", "hit", "miss", "false_alarm", "brier")


class ErrorSums:
    """Sums over areas and origins, as [feature, step ahead]. What a model does not give is NaN."""

    def __init__(self, features: int, horizon: int) -> None:
        self.sums = {name: np.zeros((features, horizon)) for name in _SUMS}

    def add(self, prediction: Prediction, truth: Array) -> None:
        """`truth` is NaN where it is not to be scored."""
        absent = np.full(truth.shape, np.nan, np.float32)
        mean, low, middle, high, p_any = (absent if part is None else part for part in vars(prediction).values())
        errors = [
            (truth - quantile, share) for quantile, share in zip((low, middle, high), QUANTILES.values(), strict=True)
        ]
        happened, expected = truth > 0, (mean if prediction.p_any is None else p_any) >= 0.5
        terms = {
            "n": np.ones_like(truth),
            "absolute": np.abs(truth - middle),
            "squared": np.square(truth - mean, dtype=float),
            "pinball": sum(np.maximum(share * error, (share - 1) * error) for error, share in errors) / len(errors),
            "large": middle >= LARGE_COUNT,
            "covered": ((low <= truth) & (truth <= high) & (middle >= LARGE_COUNT)) + 0 * (low + high),
            "hit": happened & expected,
            "miss": happened & ~expected,
            "false_alarm": ~happened & expected,
            "brier": np.square(p_any - happened),
        }
        for name, values in terms.items():
            self.sums[name] += np.sum(values, 0, float, where=~np.isnan(truth))

    def scores(self) -> Iterator[tuple[int | None, int | None, str, float, int]]:
        """Feature, steps ahead, metric, value and the counts scored. None stands for all features or steps."""
        features, horizon = self.sums["n"].shape
        for feature in (None, *range(features)):
            by_step = {name: sums.sum(0) if feature is None else sums[feature] for name, sums in self.sums.items()}
            sums = {name: np.append(values.sum(), values) for name, values in by_step.items()}
            for metric, values in _metrics(sums).items():
                for step in range(horizon + 1):
                    yield feature, step or None, metric, float(values[step]), int(sums["n"][step])


def _metrics(sums: dict[str, Array]) -> dict[str, Array]:
    n, hit, wrong = sums["n"], sums["hit"], sums["miss"] + sums["false_alarm"]
    calm = n - hit - wrong
    with np.errstate(invalid="ignore"):
        of_events, of_calm = 2 * hit / (2 * hit + wrong), 2 * calm / (2 * calm + wrong)
        values = (
            sums["absolute"] / n,
            np.sqrt(sums["squared"] / n),
            sums["pinball"] / n,
            sums["covered"] / sums["large"],
            # As scikit-learn does, a class that is neither seen nor forecast is left out.
            np.where(np.isnan(of_events + of_calm), np.fmax(of_events, of_calm), (of_events + of_calm) / 2),
            hit / (hit + sums["miss"]),
            sums["brier"] / n,
        )
    return dict(zip(METRICS, values, strict=True))
