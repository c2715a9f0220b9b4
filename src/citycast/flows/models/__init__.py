"""The built-in models. A new one is a file here and a line below."""

from citycast.flows.models.protocol import Model
from citycast.learning.choice import Catalogue

DEFAULT = "analog"
SIMPLE_RULES = ("last-value", "last-week", "weekly-median", "historical-rate")

CATALOGUE: Catalogue[Model] = Catalogue(
    part="flows",
    classes={
        "analog": f"{__name__}.analog.model:Analog",
        "urbangpt": f"{__name__}.urbangpt.model:UrbanGPT",
        "urbangpt-encoder": f"{__name__}.urbangpt.model:UrbanGPT",
        "last-value": f"{__name__}.rules:LastValue",
        "last-week": f"{__name__}.rules:LastWeek",
        "weekly-median": f"{__name__}.rules:WeeklyMedian",
        "historical-rate": f"{__name__}.rules:HistoricalRate",
    },
    protocol=Model,
    presets={"urbangpt-encoder": {"language_model": False}},
    simple_rules=SIMPLE_RULES,
)
