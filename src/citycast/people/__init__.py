"""Where each person goes: stays, timelines, forecasts, and what follows from them."""

from citycast.people.analysis.od import od, od_matrix
from citycast.people.analysis.patterns import departures, distances, motifs
from citycast.people.analysis.presence import presence
from citycast.people.analysis.privacy import release
from citycast.people.epidemics.outcomes import Epidemic
from citycast.people.epidemics.scenarios import Scenario
from citycast.people.epidemics.simulation import epidemic
from citycast.people.forecasting import Forecast, fit, forecast, load
from citycast.people.models.protocol import Model, Prediction
from citycast.people.scoring.city_metrics import od_scores
from citycast.people.scoring.evaluation import evaluate
from citycast.people.slots.building import timelines
from citycast.people.slots.timelines import Timelines
from citycast.people.staypoints.home_and_work import home_and_work
from citycast.people.staypoints.stays import stays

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
