"""How busy each area will be: counts, forecasts and their scores."""

from citycast.flows.counts import Counts
from citycast.flows.forecasting import fit, forecast, load
from citycast.flows.models.protocol import Model, Prediction
from citycast.flows.reading.sources import count, read
from citycast.flows.scoring.evaluation import evaluate

__all__ = ["Counts", "Model", "Prediction", "count", "evaluate", "fit", "forecast", "load", "read"]
