"""Where each person goes: stays, timelines, forecasts, and what follows from them."""

from citycast.people.evaluation import evaluate
from citycast.people.forecasting import Forecast, fit, forecast, load
from citycast.people.gridding import timelines
from citycast.people.models.protocol import Model, Prediction
from citycast.people.stay_tables import home_and_work, stays
from citycast.people.timeline import Timelines

__all__ = [
    "Forecast",
    "Model",
    "Prediction",
    "Timelines",
    "evaluate",
    "fit",
    "forecast",
    "home_and_work",
    "load",
    "stays",
    "timelines",
]
