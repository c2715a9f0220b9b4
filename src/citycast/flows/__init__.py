"""How busy each area will be: counts, forecasts and their scores."""

from citycast.flows.counts import Counts
from citycast.flows.evaluation import evaluate
from citycast.flows.forecasting import fit, forecast, load
from citycast.flows.models.protocol import Model, Prediction
from citycast.flows.reading import count, read

__all__ = ["Counts", "Model", "Prediction", "count", "evaluate", "fit", "forecast", "load", "read"]
