"""The built-in models. A new one is a file here and a line below."""

from citycast.learning.choice import Catalogue
from citycast.people.models.protocol import Model

DEFAULT = "routine"
SIMPLE_RULES = ("habit", "last-week", "markov")

CATALOGUE: Catalogue[Model] = Catalogue(
    part="people",
    classes={
        "routine": f"{__name__}.routine:Routine",
        "habit": f"{__name__}.habit:Habit",
        "last-week": f"{__name__}.last_week:LastWeek",
        "markov": f"{__name__}.markov:Markov",
        **dict.fromkeys(("mstdp", "mstdp-d", "mstdp-h", "mstdp-g", "mstdp-ld"), f"{__name__}.mstdp:Mstdp"),
    },
    protocol=Model,
    presets={f"mstdp-{ablation}": {"ablation": ablation} for ablation in ("d", "h", "g", "ld")},
    simple_rules=SIMPLE_RULES,
)
