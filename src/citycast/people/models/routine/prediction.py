"""A forecast by the network: it runs once, and every sample is then drawn from its kept scores."""

from statistics import NormalDist

import numpy as np
import torch

from citycast.arrays import Array
from citycast.learning.device import side_by_side
from citycast.people.models.routine.chains import SCORE_STEP, Randomness, Scored, Surroundings, draw_days
from citycast.people.models.routine.city import CityProfile
from citycast.people.models.routine.columns import MOVE_FEATURES, Move
from citycast.people.models.routine.features import Features, History
from citycast.people.models.routine.memory import CANDIDATES, CHOICES, ELSEWHERE, MEMORY, PLACES
from citycast.people.models.routine.network import Network
from citycast.people.slots.timelines import Timelines
from citycast.rng import day_keys, uniforms
from citycast.threads import in_threads

SLOTS_PER_BATCH = 1536
NEARNESS_WEIGHT = 0.07
"""How much probability of being right the best guess gives up to be less far off when it is wrong."""
# Drawn just as the network has it, a day is spread over all that the model is unsure of, and so is less like the person
# than their own last week. These lean it towards their routine; `CityProfile.unrest` then restores the number of trips.
STAY_LEAN = 1.2
ELSEWHERE_LEAN = -0.35
MOVE_SCALE, MOVE_LEAN = np.ones(MOVE_FEATURES, np.float32), np.zeros(MOVE_FEATURES, np.float32)
MOVE_SCALE[[Move.MADE_BEFORE, Move.MADE_AT_THIS_HOUR]], MOVE_LEAN[Move.IS_KNOWN] = 1.7, 0.5
# Known moves are mostly there and back, so favouring them would turn round trips into shuttles.
MOVE_LEAN[Move.IS_RETURN] = -0.3
EFFECT_PER_SPREAD = 2.0
LASTING_EFFECT_SHARE = 0.3


class RoutinePrediction:
    def __init__(self, network: Network, city: CityProfile, past: Timelines, days: int) -> None:
        self.past, self.city, self.days = past, city, days
        self.days_off = past.days_off(days)[past.days :]
        shape = (len(past.people), days, past.slots)
        self.cells, self.probability = np.empty(shape, np.int64), np.empty(shape, np.float32)
        self.memories, self.scores = np.empty(shape[0], MEMORY), np.empty((*shape, 2, CHOICES), np.int8)
        staying, moving = (w.detach().cpu().numpy().copy() for w in (network.stay_weights, network.move_weights))
        self.stay_weights, self.move_weights = staying, moving * MOVE_SCALE + MOVE_LEAN
        history, size = History.of(past, days), max(SLOTS_PER_BATCH // (days * past.slots), 1)

        def score(first: int) -> None:
            people = np.arange(first, min(first + size, shape[0]))
            origins = np.full(len(people), past.days)
            batch = Features.of(history, people, origins, origins[:, None] + np.arange(days))
            with torch.inference_mode():
                self._keep(people, batch.memories, network(batch).cpu())

        side_by_side(score, range(0, shape[0], size), "Forecasting")

    def _keep(self, people: Array, memories: Array, scores: torch.Tensor) -> None:
        being, stay, go = scores
        shares = being.softmax(-1)
        self.cells[people], self.probability[people] = _best_guess(memories, shares)
        shares[..., ELSEWHERE] = 0
        stay += STAY_LEAN * (shares - shares.square().sum(-1, keepdim=True))
        go[..., ELSEWHERE] += ELSEWHERE_LEAN
        kept = torch.stack([stay, go - go.amax(-1, keepdim=True) + 6], -2)
        self.scores[people] = (kept / SCORE_STEP).round().clamp(-127, 127).to(torch.int8).numpy()
        self.memories[people] = memories

    def best(self) -> tuple[Array, Array]:
        return self.cells, self.probability

    def sample(self, seed: int) -> Array:
        first_day, grid, city = self.past.date_of(self.past.days).toordinal(), self.past.grid, self.city
        scored = Scored(self.memories, self.scores, self.cells[:, 0, 0].copy(), self.stay_weights, self.move_weights)
        randomness = Randomness(
            day_keys=day_keys(self.past.keys, seed, first_day, self.days),
            lasting_keys=day_keys(self.past.keys, seed, 0, 1).ravel(),
            first_day=first_day,
            day_effects=self._day_effects(seed, first_day),
        )
        unrest = city.unrest_on(self.days_off, self.past.slots)
        surroundings = Surroundings(city.cells, city.pull, unrest, float(grid.cell_m), grid.geographic)
        cells = np.empty_like(self.cells)
        in_threads(draw_days, len(cells), scored, randomness, surroundings, cells)
        return cells

    def _day_effects(self, seed: int, first_day: int) -> Array:
        """A random effect of each day, shared by everyone. Part of it lasts throughout, as a drifting city's would.

        Seeds come in pairs of opposite effects (antithetic sampling), so that they cancel in the mean of a few futures.
        """
        city, pair, sign = np.zeros(1, np.int64), seed // 2, 1 - 2 * (seed % 2)
        keys = np.append(day_keys(city, pair, first_day, self.days), day_keys(city, pair, 0, 1))
        *daily, lasting = (NormalDist().inv_cdf(max(draw, 1e-9)) for draw in uniforms(keys, 0))
        mixed = np.sqrt(1 - LASTING_EFFECT_SHARE) * np.array(daily) + np.sqrt(LASTING_EFFECT_SHARE) * lasting
        return np.asarray(sign * EFFECT_PER_SPREAD * self.city.day_spread * mixed)


def _best_guess(memories: Array, shares: torch.Tensor) -> tuple[Array, Array]:
    """The likeliest place in each slot, but for a near tie, which goes to the place that is less far off on average."""
    spots = torch.from_numpy(memories["east"] + 1j * memories["north"])
    apart = (spots[:, :, None] - spots[:, None, :CANDIDATES]).abs()
    # Elsewhere lies where the person's rarer places do.
    visits = torch.from_numpy(
        memories["arrivals"][:, :PLACES] * np.where(np.arange(PLACES) < CANDIDATES, 1, 30)
    ).float()
    elsewhere = visits[:, None] @ apart / visits.sum(1).clamp(min=1)[:, None, None]
    slots = shares.flatten(1, 2)
    miss = slots @ torch.cat([apart[:, :CANDIDATES], elsewhere], 1)
    miss.masked_fill_(torch.from_numpy(memories["cell"][:, None, :CANDIDATES] < 0), torch.inf)
    best = (slots[..., :CANDIDATES] - NEARNESS_WEIGHT * miss / (miss.amin(-1, keepdim=True) + 1).sqrt()).argmax(-1)
    cells, probability = np.take_along_axis(memories["cell"], best.numpy(), 1), slots.gather(2, best[..., None]).numpy()
    return cells.reshape(shares.shape[:3]), probability.reshape(shares.shape[:3])
