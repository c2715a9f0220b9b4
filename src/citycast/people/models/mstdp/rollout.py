"""Forecasts: each day's chains are decoded in turn, and that day then joins the week behind the next."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from citycast.arrays import Array
from citycast.learning.device import side_by_side
from citycast.messages import log, progress
from citycast.people.models.mstdp.chains import ABSENT, Chains, couple, fill_day
from citycast.people.models.mstdp.network import Encoded, Network
from citycast.people.models.mstdp.transformers import Decoding
from citycast.people.models.mstdp.vocabulary import Vocabulary
from citycast.people.models.mstdp.windows import latest_weeks
from citycast.people.slots.timelines import Timelines
from citycast.rng import day_keys, uniforms

PEOPLE_AT_ONCE = 512
KEPT_SLOTS = 2**26
"""The draws behind `probability` are kept for `sample`, as long as they hold no more slots than this."""
STRANGE_SHARE = 0.25


class Rollout:
    """`probability` is the share of the samples of seeds 0 to `draws - 1` that agree with the greedy guess."""

    def __init__(self, network: Network, places: Tensor, vocabulary: Vocabulary, past: Timelines, days: int) -> None:
        self._network, self._places, self._past, self._days = network, places, past, days
        cells = latest_weeks(past)
        self._weeks = vocabulary.tokens(cells)
        self._read = vocabulary.reader(cells, self._weeks)
        self._kept: dict[int, Array] = {}
        strange = (vocabulary.cells[self._weeks] != cells)[self._weeks != ABSENT].mean()
        if strange > STRANGE_SHARE:
            log.warning(
                "%.0f%% of the last week was spent in cells that this model never saw; fit it on these records.",
                100 * strange,
            )

    def best(self) -> tuple[Array, Array]:
        shape, draws = (len(self._weeks), self._days, self._past.slots), self._network.settings.draws
        best, probability = np.empty(shape, np.int32), np.empty(shape, np.float32)
        kept = np.empty((min(draws, KEPT_SLOTS // best.size), *shape), np.int32)

        def take(people: slice, futures: Array) -> None:
            best[people], kept[:, people] = futures[0], futures[1 : 1 + len(kept)]
            probability[people] = (futures[1:] == futures[0]).mean(0)

        self._decode([None, *range(draws)], take)
        self._kept = dict(enumerate(kept))
        return self._read(best), probability

    def sample(self, seed: int) -> Array:
        return self._read(self._kept[seed]) if seed in self._kept else self.future(seed)

    def future(self, seed: int | None) -> Array:
        """The cells of one sample or, for None, of greedy decoding."""
        tokens = np.empty((len(self._weeks), self._days, self._past.slots), np.int32)
        self._decode([seed], lambda people, futures: np.copyto(tokens[people], futures[0]))
        return self._read(tokens)

    def _decode(self, seeds: Sequence[int | None], take: Callable[[slice, Array], None]) -> None:
        """Hand each batch of people's futures to `take`, so that all the draws of a city are never held at once."""
        first_day, person_keys = self._past.date_of(self._past.days).toordinal(), self._past.keys

        def work(first: int) -> None:
            people = slice(first, first + PEOPLE_AT_ONCE)
            keys = [None if s is None else day_keys(person_keys[people], s, first_day, self._days) for s in seeds]
            take(people, roll_out(self._network, self._places, self._weeks[people], self._days, keys))

        batches = range(0, len(self._weeks), PEOPLE_AT_ONCE)
        if self._network.settings.is_wide:
            for first in progress(batches, "Forecasting"):
                work(first)
        else:
            side_by_side(work, batches, "Forecasting")


@torch.inference_mode()
def roll_out(network: Network, places: Tensor, weeks: Array, days: int, keys: Sequence[Array | None]) -> Array:
    """[future, person, day, slot] tokens. A future is drawn by its [person, day] keys, or greedy without them."""
    futures = np.empty((len(keys), len(weeks), days, network.slots), np.int32)
    known_days, known_weeks = network.encode_days(places, weeks)
    first_history = network.encode_weeks(known_days, known_weeks)
    for future, own_keys in zip(futures, keys, strict=True):
        encoded, week, history = known_days, known_weeks, first_history
        for day in range(days):
            future[:, day] = _next_day(network, places, history, None if own_keys is None else own_keys[:, day])
            if day + 1 < days:
                new, numbers = network.encode_days(places, future[:, day])
                week = np.column_stack([week[:, 1:], len(encoded.location) + numbers])
                encoded = Encoded(*map(torch.cat, zip(encoded, new, strict=True)))
                history = network.encode_weeks(encoded, week)
    return futures


def choose(logits: Tensor, keys: Array | None, draw: int) -> Array:
    """The likeliest token of each row or, with keys, one drawn."""
    if keys is None:
        return logits.cpu().numpy().argmax(1)  # type: ignore[no-any-return]
    cumulative = logits.softmax(1).cumsum(1)
    # Short of the total even after rounding, so that the draw never lands on a banned token at the end.
    quantile = cumulative.new_tensor(uniforms(np.ascontiguousarray(keys), draw) * (1 - 1e-6))[:, None]
    return torch.searchsorted(cumulative, quantile * cumulative[:, -1:], right=True)[:, 0].cpu().numpy()


def _next_day(network: Network, places: Tensor, history: Encoded, keys: Array | None) -> Array:
    locations = _location_chains(network, places, history.location, keys)
    if not network.is_decoupled:
        return locations
    is_stay, asked = locations != ABSENT, np.zeros(locations.shape)
    durations = network.temporal_decoder.generate(places, network.duration_words(), locations, history.duration)
    asked[is_stay] = durations.cpu().numpy()
    return couple(Chains(locations, fill_day(asked, is_stay, network.slots)))


def _location_chains(network: Network, places: Tensor, history: Tensor, keys: Array | None) -> Array:
    """Equation 9, until the end token or a stay in every slot."""
    locations = np.full((len(history), network.slots), ABSENT)
    decoding = Decoding(network.spatial_decoder, history)
    unfinished, previous = np.arange(len(history)), np.full(len(history), network.start)
    for position in range(network.slots):
        decoded = decoding.step(places[torch.as_tensor(previous, device=places.device)])
        chosen = choose(network.logits(places, decoded, previous), None if keys is None else keys[unfinished], position)
        goes_on = chosen != network.end
        unfinished, previous = unfinished[goes_on], chosen[goes_on]
        if not len(unfinished):
            return locations[:, :position]
        locations[unfinished, position] = previous
        decoding.keep(goes_on)
    return locations
