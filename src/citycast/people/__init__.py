"""Where each person goes: stays, timelines, forecasts, and what follows from them."""

from citycast.people.aggregates import od, od_matrix, presence
from citycast.people.city_scores import od_scores
from citycast.people.epidemics.outcomes import Epidemic
from citycast.people.epidemics.scenarios import Scenario
from citycast.people.epidemics.simulation import epidemic
from citycast.people.evaluation import evaluate
from citycast.people.forecasting import Forecast, fit, forecast, load
from citycast.people.gridding import timelines
from citycast.people.models.protocol import Model, Prediction
from citycast.people.patterns import departures, distances, motifs
from citycast.people.privacy import release
from citycast.people.stay_tables import home_and_work, stays
from citycast.people.timeline import Timelines

__all__ = [
    "Epidemic",
    "Forecast",
    "Model",
    "Prediction",
    "Scenario",
    "Timelines",
    "departures",
    "distances",
    "epidemic",
    "evaluate",
    "fit",
    "forecast",
    "home_and_work",
    "load",
    "motifs",
    "od",
    "od_matrix",
    "od_scores",
    "presence",
    "release",
    "stays",
    "timelines",
]
