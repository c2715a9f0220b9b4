"""A forecast by the network: it runs once, and every sample is then drawn from its kept scores."""

from statistics import NormalDist

import numpy as np
import torch

from citycast.arrays import Array
from citycast.learning.device import side_by_side
from citycast.people.models.routine.chains import SCORE_STEP, draw_days
from citycast.people.models.routine.city import City
from citycast.people.models.routine.memory import CANDIDATES, CHOICES, ELSEWHERE, MEMORY, PLACES
from citycast.people.models.routine.moves import KNOWN_MOVE_FEATURE, MOVE_FEATURES, OWN_MOVE_FEATURES, RETURN_FEATURE
from citycast.people.models.routine.network import Batch, Network, calendar_of
from citycast.people.slots.timelines import Timelines
from citycast.rng import day_keys, uniforms
from citycast.threads import in_threads

SLOTS_PER_BATCH = 1536
NEARNESS_WEIGHT = 0.07
"""How much chance of being right the best guess gives up to be less far off when it is wrong."""
# Drawn just as the network has it, a day is spread over all that the model is unsure of, and so is less like the person
# than their own last week. These lean it towards their routine; `City.unrest` then restores the number of trips.
STAY_LEAN = 1.2
ELSEWHERE_LEAN = -0.35
MOVE_SCALE, MOVE_LEAN = np.ones(MOVE_FEATURES, np.float32), np.zeros(MOVE_FEATURES, np.float32)
MOVE_SCALE[OWN_MOVE_FEATURES], MOVE_LEAN[KNOWN_MOVE_FEATURE] = 1.7, 0.5
# Known moves are mostly there and back, so favouring them would turn round trips into shuttles.
MOVE_LEAN[RETURN_FEATURE] = -0.3
MOOD_PER_SPREAD = 2.0
LASTING_MOOD_SHARE = 0.3


class RoutinePrediction:
    def __init__(self, network: Network, city: City, past: Timelines, days: int) -> None:
        self.past, self.city, self.days = past, city, days
        shape = (len(past.people), days, past.slots)
        self.cells, self.probability = np.empty(shape, np.int64), np.empty(shape, np.float32)
        self.memories, self.scores = np.empty(shape[0], MEMORY), np.empty((*shape, 2, CHOICES), np.int8)
        staying, moving = (w.detach().cpu().numpy().copy() for w in (network.stay_weights, network.move_weights))
        self.weights = (staying, moving * MOVE_SCALE + MOVE_LEAN)
        calendar, size = calendar_of(past, days), max(SLOTS_PER_BATCH // (days * past.slots), 1)

        def score(first: int) -> None:
            people = np.arange(first, min(first + size, shape[0]))
            origins = np.full(len(people), past.days)
            batch = Batch.of(past, calendar, people, origins, origins[:, None] + np.arange(days))
            with torch.inference_mode():
                self._keep(people, batch.memories, network(batch).cpu())

        side_by_side(score, range(0, shape[0], size), "Forecasting")

    def _keep(self, people: Array, memories: Array, scores: torch.Tensor) -> None:
        being, stay, go = scores
        chance = being.softmax(-1)
        self.cells[people], self.probability[people] = _best_guess(memories, chance)
        chance[..., ELSEWHERE] = 0
        stay += STAY_LEAN * (chance - chance.square().sum(-1, keepdim=True))
        go[..., ELSEWHERE] += ELSEWHERE_LEAN
        kept = torch.stack([stay, go - go.amax(-1, keepdim=True) + 6], -2)
        self.scores[people] = (kept / SCORE_STEP).round().clamp(-127, 127).to(torch.int8).numpy()
        self.memories[people] = memories

    def best(self) -> tuple[Array, Array]:
        return self.cells, self.probability

    def sample(self, seed: int) -> Array:
        first_day, grid = self.past.date_of(self.past.days).toordinal(), self.past.grid
        cells, lasting = np.empty_like(self.cells), day_keys(self.past.keys, seed, 0, 1).ravel()
        keys = (day_keys(self.past.keys, seed, first_day, self.days), lasting, first_day)
        people = (self.memories, self.scores, self.cells[:, 0, 0].copy(), self.weights, keys)
        city = (self._moods(seed, first_day), (self.city.cells, self.city.pull), float(grid.cell_m), grid.geographic)
        in_threads(draw_days, len(cells), *people, *city, self.city.unrest, cells)
        return cells

    def _moods(self, seed: int, first_day: int) -> Array:
        """One for each day, shared by everyone. Part of it lasts for the whole future, as a drifting city's would.

        Seeds come in pairs of opposite moods, so that the mean of a few futures is not itself in a mood.
        """
        city, pair, sign = np.zeros(1, np.int64), seed // 2, 1 - 2 * (seed % 2)
        keys = np.append(day_keys(city, pair, first_day, self.days), day_keys(city, pair, 0, 1))
        *daily, lasting = (NormalDist().inv_cdf(max(chance, 1e-9)) for chance in uniforms(keys, 0))
        mixed = np.sqrt(1 - LASTING_MOOD_SHARE) * np.array(daily) + np.sqrt(LASTING_MOOD_SHARE) * lasting
        return np.asarray(sign * MOOD_PER_SPREAD * self.city.day_spread * mixed)


def _best_guess(memories: Array, chance: torch.Tensor) -> tuple[Array, Array]:
    """The likeliest place in each slot, but for a near tie, which goes to the place that is less far off on average."""
    spots = torch.from_numpy(memories["east"] + 1j * memories["north"])
    apart = (spots[:, :, None] - spots[:, None, :CANDIDATES]).abs()
    # Elsewhere lies where the person's rarer places do.
    visits = torch.from_numpy(
        memories["arrivals"][:, :PLACES] * np.where(np.arange(PLACES) < CANDIDATES, 1, 30)
    ).float()
    elsewhere = visits[:, None] @ apart / visits.sum(1).clamp(min=1)[:, None, None]
    slots = chance.flatten(1, 2)
    miss = slots @ torch.cat([apart[:, :CANDIDATES], elsewhere], 1)
    miss.masked_fill_(torch.from_numpy(memories["cell"][:, None, :CANDIDATES] < 0), torch.inf)
    best = (slots[..., :CANDIDATES] - NEARNESS_WEIGHT * miss / (miss.amin(-1, keepdim=True) + 1).sqrt()).argmax(-1)
    cells, probability = np.take_along_axis(memories["cell"], best.numpy(), 1), slots.gather(2, best[..., None]).numpy()
    return cells.reshape(chance.shape[:3]), probability.reshape(chance.shape[:3])
