"""`routine` as a model: its shipped weights, their adaptation to the user's data, saving and restoring."""

from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from citycast.learning.device import best_device, one_core
from citycast.learning.folders import SavedModel
from citycast.learning.loop import Plan, train
from citycast.learning.weights import load_weights, weights_of
from citycast.messages import counted, log
from citycast.people.models.amenities import Amenities
from citycast.people.models.routine.city import PRIOR_UNREST, CityProfile
from citycast.people.models.routine.departures import with_departures_matched
from citycast.people.models.routine.network import Network
from citycast.people.models.routine.prediction import RoutinePrediction
from citycast.people.models.routine.training_data import PersonDays
from citycast.people.slots.timelines import Timelines
from citycast.tables.sources import Source

SHIPPED = Path(__file__).with_name("weights")
PEOPLE_LEARNED_FROM = 4000
FEWEST_PERSON_DAYS = 70
ADAPTING_STEPS = 120
SLOTS_PER_STEP = 1152
VALIDATION_BATCHES = 8
LEAST_GAIN = 0.002
"""A share of the validation loss. A smaller gain may well be noise."""
PEOPLE_MATCHED = 500
CITY_ARRAYS = ("cells", "pull", "hourly_unrest")


class Routine:
    """The default model of people: a small pretrained network that chooses among each person's own places."""

    name = "routine"
    is_ready = True
    replays_past_days = True

    def __init__(self, *, places: Source = None) -> None:
        """`places`, from `places.describe` on the same cells, guides the choice of somewhere new, once fitted."""
        self.network, self.city, self._places = Network(), CityProfile(), places
        load_weights(self.network, SavedModel.read(SHIPPED, "people").arrays)

    def __repr__(self) -> str:
        if self.city.unrest == PRIOR_UNREST and not len(self.city.cells):
            return "Routine(pretrained, ready to forecast)"
        return f"Routine(fitted, with {counted(len(self.city.cells), 'well-visited cell')})"

    def fit(self, timelines: Timelines, max_minutes: float | None) -> None:
        """The effort is bounded, whatever the size of the data."""
        self.city = CityProfile.of(timelines, Amenities.read(self._places, timelines))
        with one_core():
            self._adapt(timelines, max_minutes)
        self.city = with_departures_matched(self.city, timelines.at_most(PEOPLE_MATCHED), self.predict)

    def _adapt(self, timelines: Timelines, max_minutes: float | None) -> None:
        """A few steps of training, kept only if the last days validate better."""
        sample = timelines.at_most(PEOPLE_LEARNED_FROM)
        split = sample.days - max(sample.days // 7, 1)
        training, held_out = PersonDays(sample, 0, split), PersonDays(sample, split, sample.days)
        if min(len(training), len(held_out)) < FEWEST_PERSON_DAYS:
            log.info("There is too little data to adapt routine to, so its weights stay as they are")
            return
        network, before = self.network.to(best_device()), weights_of(self.network)

        def validation_loss() -> float:
            generator = np.random.default_rng(0)
            return float(sum(held_out.loss(network, generator, SLOTS_PER_STEP) for _ in range(VALIDATION_BATCHES)))

        plan = Plan(max_steps=ADAPTING_STEPS, max_minutes=max_minutes, validate_every=ADAPTING_STEPS // 2)
        outcome = train(
            network, lambda generator: training.loss(network, generator, SLOTS_PER_STEP), validation_loss, plan
        )
        gain = 1 - outcome.best_loss / outcome.first_loss
        if gain < LEAST_GAIN:
            load_weights(network, before)
            log.info("Adapting routine did not validate better, so its weights stay as they are")
        else:
            log.info("Adapting routine lowered its validation loss by %.1f%%", 100 * gain)

    def predict(self, past: Timelines, days: int) -> RoutinePrediction:
        return RoutinePrediction(self.network.to(best_device()), self.city, past, days)

    def save(self, folder: str | Path) -> None:
        arrays = weights_of(self.network) | {f"city.{name}": getattr(self.city, name) for name in CITY_ARRAYS}
        settings = {"day_spread": self.city.day_spread, "unrest": self.city.unrest}
        SavedModel("people", self.name, settings, arrays).write(folder)

    @classmethod
    def restore(cls, saved: SavedModel) -> Self:
        model = cls()
        load_weights(model.network, saved.arrays)
        if "city.cells" in saved.arrays:
            model.city = CityProfile(saved.arrays["city.cells"], saved.arrays["city.pull"], **saved.settings)
        # Earlier releases did not match the hours.
        if "city.hourly_unrest" in saved.arrays:
            model.city = replace(model.city, hourly_unrest=saved.arrays["city.hourly_unrest"])
        return model
